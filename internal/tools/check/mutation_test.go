package check_test

import (
	"encoding/binary"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/check"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
)

// checkKernel runs one of the benchmark's kernels, with a size that reaches its loops or, if empty, skips them.
func checkKernel(t *testing.T, m *model.Model, o *codeobject.Object, k *codeobject.Kernel, empty bool) []*finding.Finding {
	t.Helper()
	tools, _ := check.ParseTools([]string{"all"})
	checker := check.New(check.Options{Tools: tools})
	eng, err := engine.New(engine.Options{Threads: 1, Backend: "interp", Observers: []engine.Observer{checker}})
	if err != nil {
		t.Fatal(err)
	}
	program, err := launch.Load(eng, m, o)
	if err != nil {
		t.Fatal(err)
	}
	n := uint32(32)
	if empty {
		n = 0
	} else if strings.Contains(k.Name, "softmax") {
		n = 512
	} else if strings.Contains(k.Name, "nbody") {
		n = 35 // more than one round of the unrolled loop, and a remainder
	} else if strings.Contains(k.Name, "nearest") {
		n = 11 << 10 // likewise
	}
	input := make([]byte, 1<<17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input) // it cannot fail
	args := []launch.Argument{{Buffer: make([]byte, 1<<16)}, {Buffer: input}, {Value: binary.LittleEndian.AppendUint32(nil, n)}}
	if err := program.Run(t.Context(), k, launch.Line(1, 256), args...); err != nil {
		t.Fatal(err)
	}
	return checker.Report(true).Findings
}

// spare says whether an instruction is a barrier that the program does not need, or the wait before one.
// A barrier orders nothing if the steps before and after it share memory only within each wave.
func spare(k *codeobject.Kernel, code []isa.Inst, i int) bool {
	if code[i].Name != "s_barrier" {
		i++
	}
	n := 0
	for _, in := range code[:i] {
		if in.Name == "s_barrier" {
			n++
		}
	}
	switch has := func(name string) bool { return strings.Contains(k.Name, name) }; {
	case code[i].Name != "s_barrier":
		return false
	case has("reduce"): // the nth barrier follows the step in which 256>>n threads write
		return 256>>n <= k.WaveSize
	case has("softmax"): // likewise, but all waves read the root
		return 256>>n <= k.WaveSize && 256>>n > 1
	case has("scan"): // nothing uses LDS after the last
		return n == 15
	case has("bitonic"):
		distances := []int{0} // between the keys that each step compares
		for size := 2; size <= 256; size *= 2 {
			for d := size / 2; d > 0; d /= 2 {
				distances = append(distances, d)
			}
		}
		return slices.Max(append(distances, 0)[n:n+2]) < k.WaveSize
	}
	return false
}

func TestDeletingAWaitOrABarrierFromTheBenchmarkIsCaught(t *testing.T) {
	for _, target := range []string{"gfx942", "gfx1100"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			m, _ := model.Named(target)
			entries, err := codeobject.FindInFile(testkit.HIP63(t, target, filepath.Join(testkit.Root(), "bench/bench.cpp"), "--cuda-device-only"))
			if err != nil {
				t.Fatal(err)
			}
			o, _, err := launch.Select(entries, m, "saxpy")
			if err != nil {
				t.Fatal(err)
			}
			caught, spared := 0, 0
			for _, k := range o.Kernels {
				if found := checkKernel(t, m, o, k, false); len(found) > 0 {
					t.Errorf("%s as compiled: %s", k.Name, found[0].Message)
				}
				target := isa.Target{Arch: m.Arch, Lanes: k.WaveSize}
				nop, _ := target.Assemble("s_nop 0")
				var code []isa.Inst
				var places [][]byte
				for rest := o.BytesAt(k.Entry)[:k.CodeSize]; len(rest) > 0; rest = rest[code[len(code)-1].Size:] {
					in, err := isa.Decode(target, rest)
					if err != nil {
						t.Fatal(err)
					}
					code, places = append(code, in), append(places, rest[:4])
				}
				for i, in := range code {
					if in.Name != "s_waitcnt" && in.Name != "s_barrier" {
						continue
					}
					want := map[string]finding.Kind{"s_waitcnt": finding.MissingWait, "s_barrier": finding.Race}[in.Name]
					noticed := func(empty bool) bool {
						return slices.ContainsFunc(checkKernel(t, m, o, k, empty), func(f *finding.Finding) bool { return f.Kind == want })
					}
					saved := slices.Clone(places[i])
					copy(places[i], nop)
					found := noticed(false) || noticed(true)
					copy(places[i], saved)
					switch needed := !spare(k, code, i); {
					case found && needed:
						caught++
					case !found && !needed:
						spared++
					default:
						var around []string
						for _, near := range code[max(i-7, 0):min(i+7, len(code))] {
							around = append(around, target.Print(&near))
						}
						t.Errorf("%s without instruction %d, %s; %s found: %v, in\n%s", k.Name, i, target.Print(&in), want, found, strings.Join(around, "; "))
					}
				}
			}
			if t.Logf("caught %d; %d were not needed", caught, spared); caught < 300 {
				t.Errorf("only %d deletions were caught", caught)
			}
		})
	}
}
