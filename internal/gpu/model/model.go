// Package model describes GPUs as data. The built-in models are the files in
// builtin/; a user's file has the same keys, and takes those that it leaves out
// from the built-in model of its target.
package model

import (
	"embed"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Default is the target to use when nothing suggests another.
const Default = "gfx90a"

// Model is one kind of GPU. docs/models.md explains each key.
type Model struct {
	Target   string   `toml:"target" json:"target"`
	Products []string `toml:"products" json:"products"`
	Name     string   `toml:"name" json:"name"`
	DeviceID int      `toml:"device_id" json:"device_id"`
	Link     string   `toml:"link" json:"link"`
	SRAMECC  bool     `toml:"sramecc" json:"sramecc"`
	// The link to the host, as management tools see it.
	PCIeGeneration int `toml:"pcie_generation" json:"pcie_generation"`
	PCIeLanes      int `toml:"pcie_lanes" json:"pcie_lanes"`
	// Integrated says that the GPU is coherent with the host, and treats that one's memory as its own.
	Integrated bool `toml:"integrated" json:"integrated"`

	ComputeUnits    int `toml:"compute_units" json:"compute_units"`
	SIMDsPerCU      int `toml:"simds_per_cu" json:"simds_per_cu"`
	ShaderEngines   int `toml:"shader_engines" json:"shader_engines"`
	ArraysPerEngine int `toml:"arrays_per_engine" json:"arrays_per_engine"`
	Dies            int `toml:"dies" json:"dies"`

	// Vector registers are counted for waves of WaveSize lanes. SGPRsPerSIMD is
	// zero where scalar registers never limit occupancy. LDS sizes are in bytes.
	WaveSize     int `toml:"wave_size" json:"wave_size"`
	WavesPerSIMD int `toml:"waves_per_simd" json:"waves_per_simd"`
	VGPRsPerSIMD int `toml:"vgprs_per_simd" json:"vgprs_per_simd"`
	VGPRGranule  int `toml:"vgpr_granule" json:"vgpr_granule"`
	SGPRsPerSIMD int `toml:"sgprs_per_simd" json:"sgprs_per_simd"`
	LDSPerCU     int `toml:"lds_per_cu" json:"lds_per_cu"`
	LDSPerGroup  int `toml:"lds_per_group" json:"lds_per_group"`
	LDSGranule   int `toml:"lds_granule" json:"lds_granule"`

	MemoryMiB     int `toml:"memory_mib" json:"memory_mib"`
	MemoryBusBits int `toml:"memory_bus_bits" json:"memory_bus_bits"`
	L1KiB         int `toml:"l1_kib" json:"l1_kib"`
	L2KiB         int `toml:"l2_kib" json:"l2_kib"`
	L3KiB         int `toml:"l3_kib" json:"l3_kib"`
	CacheLine     int `toml:"cache_line" json:"cache_line"`

	// The peaks of a roofline. Flops are those of a compute unit in a cycle, for f16, f32 and f64.
	VectorFlops []int `toml:"vector_flops" json:"vector_flops"`
	MatrixFlops []int `toml:"matrix_flops" json:"matrix_flops"`
	MemoryGBps  int   `toml:"memory_gb_per_s" json:"memory_gb_per_s"`

	// Clock levels rise; the last is the peak.
	EngineMHz          []int `toml:"engine_mhz" json:"engine_mhz"`
	MemoryMHz          []int `toml:"memory_mhz" json:"memory_mhz"`
	PowerWatts         int   `toml:"power_watts" json:"power_watts"`
	PowerCapWatts      int   `toml:"power_cap_watts" json:"power_cap_watts"`
	TemperatureCelsius int   `toml:"temperature_celsius" json:"temperature_celsius"`

	Timing

	// Arch is the instruction set of Target.
	Arch isa.Arch `toml:"-" json:"-"`
	// Features is those that the user has named after the target, such as ":sramecc-". SRAMECC follows them.
	Features string `toml:"-" json:"-"`
}

//go:embed builtin/*.toml
var files embed.FS

var builtin = sync.OnceValue(func() []*Model {
	entries, err := files.ReadDir("builtin")
	if err != nil {
		panic(err)
	}
	var all []*Model
	for _, e := range entries {
		m := new(Model)
		text, err := files.ReadFile("builtin/" + e.Name())
		if err == nil {
			err = toml.Unmarshal(text, m)
		}
		if err != nil {
			panic(fmt.Sprintf("built-in model %s: %v", e.Name(), err))
		}
		m.Arch, _ = isa.ArchOf(m.Target)
		all = append(all, m)
	}
	slices.SortStableFunc(all, func(a, b *Model) int { return a.TargetVersion() - b.TargetVersion() })
	return all
})

// All lists the built-in models, oldest target first. The first of a target is the one that its name means. They must not be changed.
func All() []*Model { return builtin() }

// Named finds a built-in model by target or product, in any letter case.
func Named(name string) (*Model, bool) {
	name = strings.NewReplacer(" ", "", "-", "", "_", "").Replace(strings.ToLower(name))
	for _, m := range All() {
		if m.Target == name || slices.Contains(m.Products, name) {
			return m, true
		}
	}
	return nil, false
}

// Find resolves what a user may give to --gpu: a target, a product or a model file.
// The first two may have features, as in gfx90a:sramecc-.
func Find(name string) (*Model, error) {
	target, features := isa.SplitID(strings.ToLower(name))
	if m, ok := Named(target); ok {
		return m.With(features)
	}
	if _, err := os.Stat(name); err == nil || strings.ContainsAny(name, "/.") {
		return Load(name)
	}
	return nil, fmt.Errorf("there is no GPU named %q; give one of %s, a product that `softwave gpus` lists, or a model file",
		name, strings.Join(Targets(), ", "))
}

// Targets lists the targets of the built-in models.
func Targets() []string {
	var names []string
	for _, m := range All() {
		names = append(names, m.Target)
	}
	return slices.Compact(names)
}

// TargetVersion is the target as the driver numbers it: 90010 for gfx90a.
func (m *Model) TargetVersion() int {
	digits := strings.TrimPrefix(m.Target, "gfx")
	major, _ := strconv.Atoi(digits[:len(digits)-2])
	rest, _ := strconv.ParseUint(digits[len(digits)-2:], 16, 8)
	return major*10000 + int(rest>>4)*100 + int(rest&15)
}

// Chip is what a wave can observe of the model.
func (m *Model) Chip() isa.Chip {
	return isa.Chip{
		SRAMECC: m.SRAMECC, Dies: uint16(m.Dies), Engines: uint16(m.ShaderEngines), Arrays: uint16(m.ArraysPerEngine),
		Units: uint16(m.ComputeUnits), Slots: uint16(m.WavesPerSIMD), LDSGranule: uint16(m.LDSGranule),
	}
}

// MemoryBytes is the size of device memory.
func (m *Model) MemoryBytes() uint64 { return uint64(m.MemoryMiB) << 20 }

// PeakEngineMHz is the highest level of the shader clock.
func (m *Model) PeakEngineMHz() int { return m.EngineMHz[len(m.EngineMHz)-1] }

// PeakMemoryMHz is the highest level of the memory clock.
func (m *Model) PeakMemoryMHz() int { return m.MemoryMHz[len(m.MemoryMHz)-1] }
