package model

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

func TestBuiltInModelsAreValidFiles(t *testing.T) {
	for _, m := range All() {
		text, err := m.File()
		if err != nil {
			t.Fatal(err)
		}
		again, err := Parse(m.Target, text)
		if err != nil || !reflect.DeepEqual(again, m) {
			t.Errorf("%s: got %+v, %v", m.Target, again, err)
		}
		if _, ok := isa.ArchOf(m.Target); !ok {
			t.Errorf("%s has no instruction set", m.Target)
		}
	}
}

func TestNames(t *testing.T) {
	for name, version := range map[string]int{"GFX90A": 90010, "gfx90a:xnack-": 90010, "MI300X": 90402, "RX 7900 XTX": 110000, "gfx1151": 110501} {
		if m, err := Find(name); err != nil || m.TargetVersion() != version {
			t.Errorf("%s: got %+v, %v", name, m, err)
		}
	}
	m, _ := Named("gfx1151")
	if !m.Runs("gfx11-generic") || m.Runs("gfx1150") || m.Runs("gfx12-generic") {
		t.Error("gfx1151 runs its own code and gfx11-generic, and no other")
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const plain = "# mine\ntarget = \"gfx942\"\nname = \"Café\"\nengine_mhz = [100, 200]\n"
	windows := strings.ReplaceAll(plain, "\n", "\r\n")
	wide := []byte{0xff, 0xfe}
	for _, u := range utf16.Encode([]rune(windows)) {
		wide = append(wide, byte(u), byte(u>>8))
	}
	for _, text := range []string{plain, windows, "\ufeff" + windows, string(wide), strings.ReplaceAll(windows, "é", "\xe9")} {
		m, err := Parse("card.toml", []byte(text))
		if err != nil || m.Name != "Café" || m.PeakEngineMHz() != 200 || m.ComputeUnits != 304 {
			t.Errorf("%q: got %+v, %v", text, m, err)
		}
	}
	if m, _ := Named("gfx942"); m.PeakEngineMHz() != 2100 {
		t.Error("reading a file changed the built-in model")
	}
}

func TestBadFiles(t *testing.T) {
	const head = "target = 'gfx90a'\n\n"
	for text, want := range map[string]string{
		"":                               "card.toml names no target",
		"\ntarget = 'gfx1'":              `card.toml:2: there is no target "gfx1"`,
		head + "compute_unit = 4":        `card.toml:3: there is no key "compute_unit"; did you mean "compute_units"?`,
		head + "compute_units = 0":       "card.toml:3: compute_units is 0, but must be from 1 to 1024",
		head + "alu_percent = 101":       "card.toml:3: alu_percent is 101, but must be from 1 to 100",
		head + "l2_latency = 0":          "card.toml:3: l2_latency is 0, but must be from 1 to 1000000",
		head + "wave_size = 32":          "card.toml:3: wave_size is 32, but on gfx90a it is always 64",
		head + "memory_mib = '8 GB'":     "card.toml:3: cannot read `memory_mib = '8 GB'`: memory_mib takes a whole number",
		head + "engine_mhz = [900, 500]": "card.toml:3: engine_mhz must list",
		head + "engine_mhz = []":         "card.toml:3: engine_mhz must list",
		head + "name = My Card":          "card.toml:3: cannot read",
	} {
		if _, err := Parse("card.toml", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: want %s, got %v", text, want, err)
		}
	}
}

// Whatever is accepted must still be, once it has been written out.
func FuzzParse(f *testing.F) {
	for _, m := range All() {
		text, _ := m.File()
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := Parse("card.toml", text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "card.toml") {
				t.Errorf("the error names no file: %v", err)
			}
			return
		}
		written, _ := m.File()
		if _, err := Parse("again.toml", written); err != nil {
			t.Error(err)
		}
	})
}
