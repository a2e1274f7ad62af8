package model

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/pelletier/go-toml/v2"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/binary/textfile"
)

const maxFileMiB = 1

// Load reads a user's model file.
func Load(path string) (*Model, error) {
	text, err := textfile.Read(path, maxFileMiB)
	if err != nil {
		return nil, fmt.Errorf("cannot read the model file: %w", err)
	}
	return Parse(path, text)
}

// Parse reads the text of a model file. Errors begin with path and the line.
func Parse(path string, text []byte) (*Model, error) {
	text, err := textfile.Decode(path, text)
	if err != nil {
		return nil, err
	}
	var given Model
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&given); err != nil {
		return nil, explain(path, text, err)
	}
	if given.Target == "" {
		return nil, fmt.Errorf("%s names no target; add a line such as: target = %q", path, Default)
	}
	target, features := isa.SplitID(strings.ToLower(given.Target))
	base, ok := Named(target)
	if !ok {
		return nil, fmt.Errorf("%s: there is no target %q; give one of %s",
			place(path, text, "target"), given.Target, strings.Join(Targets(), ", "))
	}
	m := *base
	m.SRAMECC = m.SuitedTo(features).SRAMECC
	m.Products, m.EngineMHz, m.MemoryMHz = nil, slices.Clone(m.EngineMHz), slices.Clone(m.MemoryMHz)
	m.VectorFlops, m.MatrixFlops = slices.Clone(m.VectorFlops), slices.Clone(m.MatrixFlops)
	if err := toml.Unmarshal(text, &m); err != nil {
		return nil, explain(path, text, err)
	}
	m.Target, m.Link = base.Target, strings.ToLower(m.Link)
	if key, why := m.impossible(base); key != "" {
		return nil, fmt.Errorf("%s: %s %s", place(path, text, key), key, why)
	}
	return &m, nil
}

func explain(path string, text []byte, err error) error {
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok && len(strict.Errors) > 0 {
		first := &strict.Errors[0]
		line, _ := first.Position()
		key := strings.Join(first.Key(), ".")
		if near := nearestKey(key); near != "" {
			return fmt.Errorf("%s:%d: there is no key %q; did you mean %q?", path, line, key, near)
		}
		return fmt.Errorf("%s:%d: there is no key %q; `softwave gpus %s` prints a file with every key", path, line, key, Default)
	}
	decode, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %s", path, strings.TrimPrefix(err.Error(), "toml: "))
	}
	line, _ := decode.Position()
	why := strings.TrimPrefix(decode.Error(), "toml: ")
	lines := strings.Split(string(text), "\n")
	source := strings.TrimSpace(lines[min(max(line, 1), len(lines))-1])
	key, _, _ := strings.Cut(source, "=")
	if want, ok := keys()[strings.TrimSpace(key)]; ok && !strings.Contains(why, "already") {
		why = strings.TrimSpace(key) + " takes " + want
	}
	return fmt.Errorf("%s:%d: cannot read `%.80s`: %s", path, line, source, why)
}

// keys maps each key to a description of the values that it takes.
func keys() map[string]string {
	all := map[string]string{}
	for _, f := range reflect.VisibleFields(reflect.TypeFor[Model]()) {
		key := f.Tag.Get("toml")
		if key == "-" {
			continue
		}
		switch f.Type {
		case reflect.TypeFor[int]():
			all[key] = "a whole number, without quotes or a unit"
		case reflect.TypeFor[bool]():
			all[key] = "true or false, without quotes"
		case reflect.TypeFor[string]():
			all[key] = `text in "straight quotes"`
		case reflect.TypeFor[[]int]():
			all[key] = "a list of whole numbers, such as [500, 1700]"
		case reflect.TypeFor[[]string]():
			all[key] = `a list of names, such as ["mi210"]`
		}
	}
	return all
}

func nearestKey(key string) string {
	best, least := "", len(key)/3+2
	for k := range keys() {
		d := editDistance(strings.ToLower(key), k)
		if d < least || d == least && best != "" && k < best {
			best, least = k, d
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// place is path and the line that sets key.
func place(path string, text []byte, key string) string {
	at := regexp.MustCompile(`(?mi)^[ \t]*["']?` + key + `["']?[ \t]*=`).FindIndex(text)
	if at == nil {
		return path
	}
	return fmt.Sprintf("%s:%d", path, 1+bytes.Count(text[:at[0]], []byte("\n")))
}

// limit is the values that a key may have.
type limit struct {
	key              string
	value, low, high int
}

// impossible finds a key whose value no GPU of base's target could have.
func (m *Model) impossible(base *Model) (key, why string) {
	for _, r := range append([]limit{
		{"device_id", m.DeviceID, 1, 0xffff},
		{"pcie_generation", m.PCIeGeneration, 1, 6},
		{"pcie_lanes", m.PCIeLanes, 1, 16},
		{"compute_units", m.ComputeUnits, 1, 1024},
		{"simds_per_cu", m.SIMDsPerCU, base.SIMDsPerCU, base.SIMDsPerCU},
		{"shader_engines", m.ShaderEngines, 1, 64},
		{"arrays_per_engine", m.ArraysPerEngine, 1, 2},
		{"dies", m.Dies, 1, 8},
		{"wave_size", m.WaveSize, base.WaveSize, base.WaveSize},
		{"waves_per_simd", m.WavesPerSIMD, 1, 32},
		{"vgprs_per_simd", m.VGPRsPerSIMD, 256, 4096},
		{"vgpr_granule", m.VGPRGranule, 1, 64},
		{"sgprs_per_simd", m.SGPRsPerSIMD, 0, 4096},
		{"lds_per_cu", m.LDSPerCU, 1024, 1 << 20},
		{"lds_per_group", m.LDSPerGroup, 1024, base.LDSPerGroup},
		{"lds_granule", m.LDSGranule, 4, 4096},
		{"memory_mib", m.MemoryMiB, 64, 4 << 20},
		{"memory_bus_bits", m.MemoryBusBits, 32, 1 << 16},
		{"memory_gb_per_s", m.MemoryGBps, 1, 1 << 20},
		{"l1_kib", m.L1KiB, 1, 1 << 10},
		{"l2_kib", m.L2KiB, 1, 1 << 20},
		{"l3_kib", m.L3KiB, 0, 1 << 21},
		{"cache_line", m.CacheLine, 16, 1024},
		{"power_cap_watts", m.PowerCapWatts, 1, 4000},
		{"power_watts", m.PowerWatts, 0, 4000},
		{"temperature_celsius", m.TemperatureCelsius, 0, 150},
	}, m.limits()...) {
		switch {
		case r.low <= r.value && r.value <= r.high:
		case r.low == r.high:
			return r.key, fmt.Sprintf("is %d, but on %s it is always %d", r.value, m.Target, r.low)
		default:
			return r.key, fmt.Sprintf("is %d, but must be from %d to %d", r.value, r.low, r.high)
		}
	}
	const levels = "must list 1 to 16 rising clock levels, each from 1 to 10000"
	switch {
	case m.Name == "" || len(m.Name) > 63 || strings.ContainsFunc(m.Name, unicode.IsControl):
		return "name", "must be one line of 1 to 63 bytes"
	case m.Link != "pcie" && m.Link != "xgmi":
		return "link", fmt.Sprintf(`is %q, but must be "pcie" or "xgmi"`, m.Link)
	case m.SRAMECC && !m.Arch.Has(isa.SRAMECC):
		return "sramecc", fmt.Sprintf("is true, but %s has no such feature", m.Target)
	case m.ShaderEngines%m.Dies != 0:
		return "shader_engines", fmt.Sprintf("is %d, but must be a multiple of dies (%d)", m.ShaderEngines, m.Dies)
	case m.LDSPerCU < m.LDSPerGroup:
		return "lds_per_cu", fmt.Sprintf("is %d, less than lds_per_group (%d)", m.LDSPerCU, m.LDSPerGroup)
	case m.LDSPerGroup%1024 != 0:
		return "lds_per_group", fmt.Sprintf("is %d, but must be a multiple of 1024 bytes", m.LDSPerGroup)
	case len(m.VectorFlops) != 3 || slices.Min(m.VectorFlops) < 1:
		return "vector_flops", "must list three numbers above zero: for f16, f32 and f64"
	case len(m.MatrixFlops) != 3 || slices.Min(m.MatrixFlops) < 0:
		return "matrix_flops", "must list three numbers, for f16, f32 and f64; 0 stands for none"
	case !clockLevels(m.EngineMHz):
		return "engine_mhz", levels
	case !clockLevels(m.MemoryMHz):
		return "memory_mhz", levels
	}
	return "", ""
}

func clockLevels(mhz []int) bool {
	return len(mhz) >= 1 && len(mhz) <= 16 && slices.IsSorted(mhz) && mhz[0] >= 1 && mhz[len(mhz)-1] <= 10000
}

// File gives the model as the text of a model file.
func (m *Model) File() ([]byte, error) { return toml.Marshal(m) }
