package rewriting

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/translate"
)

var sample = flag.Int("sample", 5, "try one damaged file in so many")

var destinations = []string{instrumented, "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"}

// survive rewrites what may be no code object. Whatever is written must be one.
func survive(t *testing.T, data []byte, to string) {
	o, err := codeobject.Parse(data)
	if err != nil || to != instrumented && !translate.Covers(o.Target, to) {
		return
	}
	r, err := rewritten(o, to)
	if err != nil {
		return
	}
	written := 0
	for _, k := range r.Kernels {
		if k.Refusal == "" {
			written++
		}
	}
	if again, err := codeobject.Parse(r.Data); err != nil {
		t.Errorf("what was written for %s cannot be read: %v", to, err)
	} else if len(again.Kernels) != written {
		t.Errorf("%d kernels were written for %s, and %d are there", written, to, len(again.Kernels))
	}
}

// compiled gives a small code object with metadata, lines, variables and pointers to functions.
func compiled(t testing.TB, target string) []byte {
	path := testkit.HIP63(t, target, "testdata/small.hip", "--cuda-device-only", "--no-gpu-bundle-output", "-gline-tables-only")
	return testkit.Must[[]byte](t)(os.ReadFile(path))
}

func TestDamagedInput(t *testing.T) {
	t.Parallel()
	n := 0
	for data := range testkit.Spoiled(compiled(t, "gfx908")) {
		if n++; n%*sample == 0 {
			survive(t, data, destinations[n / *sample % 2 * 3])
		}
	}
}

// A loader reads segments, and a rewriter also reads sections. Where they disagree, it would rewrite what is not loaded.
func TestHeadersThatDisagreeAreRefused(t *testing.T) {
	t.Parallel()
	good := compiled(t, "gfx908")
	file := testkit.Must[*elf.File](t)(elf.NewFile(bytes.NewReader(good)))
	le := binary.LittleEndian
	section := func(name string) uint64 {
		return le.Uint64(good[40:]) + 64*uint64(slices.Index(file.Sections, file.Section(name)))
	}
	const address, offset = 16, 24 // in a section's header, and the first also in a segment's
	names := file.Section(".dynstr")
	writable := slices.IndexFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_LOAD && p.Flags&elf.PF_W != 0 })
	for name, test := range map[string]struct {
		words map[uint64]uint64
		want  string
	}{
		"relocations at another address": {map[uint64]uint64{section(".rela.dyn") + address: file.Section(".rodata").Addr}, "sh_addr and sh_offset of .rela.dyn"},
		"data at another offset":         {map[uint64]uint64{section(".rodata") + offset: names.Offset}, "sh_addr and sh_offset of .rodata"},
		"a table over the data": {map[uint64]uint64{
			section(".hash") + address: file.Section(".rodata").Addr, section(".hash") + offset: file.Section(".rodata").Offset, section(".hash") + offset + 8: 8,
		}, "overlap"},
		"a segment over another": {map[uint64]uint64{le.Uint64(good[32:]) + 56*uint64(writable) + address: 0}, "p_vaddr"},
	} {
		data := slices.Clone(good)
		for at, word := range test.words {
			le.PutUint64(data[at:], word)
		}
		for _, to := range []string{instrumented, "gfx942"} {
			if _, err := rewritten(parse(t, data), to); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("%s, %s: got %v, want %q", name, to, err, test.want)
			}
		}
	}
}

func FuzzFile(f *testing.F) {
	for target, to := range map[string]uint8{"gfx908": 3, "gfx942": 0, "gfx1030": 5, "gfx1100": 6} {
		f.Add(compiled(f, target), to)
	}
	f.Fuzz(func(t *testing.T, data []byte, to uint8) { survive(t, data, destinations[int(to)%len(destinations)]) })
}

// FuzzCode has a sound file around any instructions.
func FuzzCode(f *testing.F) {
	sources := []string{"gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100"}
	for from, target := range sources {
		seeds := [][]byte{compiled(f, target)}
		if steps[target] != nil {
			seeds = append(seeds, randomKernel(target, 1).assemble(f))
		}
		for _, seed := range seeds {
			for to := range destinations {
				f.Add(parse(f, seed).SectionData(".text"), uint8(from), uint8(to))
			}
		}
	}
	f.Fuzz(func(t *testing.T, code []byte, from, to uint8) {
		k := &kernel{target: sources[int(from)%len(sources)]}
		for ; len(code) >= 4; code = code[4:] {
			k.emit(".long %#x", binary.LittleEndian.Uint32(code))
		}
		survive(t, k.assemble(t), destinations[int(to)%len(destinations)])
	})
}
