package rewriting

import (
	"encoding/binary"
	"flag"
	"os"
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
