package check_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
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
	}
	args := []launch.Argument{{Buffer: make([]byte, 1<<16)}, {Buffer: make([]byte, 1<<16)}, {Value: binary.LittleEndian.AppendUint32(nil, n)}}
	if err := program.Run(t.Context(), k, launch.Line(1, 256), args...); err != nil {
		t.Fatal(err)
	}
	return checker.Report(true).Findings
}

// spare says whether an instruction is a barrier that the program does not need, or the wait before one.
// In a tree of 256 values, the nth barrier follows the step in which 256>>n threads write. Once those are
// all in one wave, which also does the next step, it orders nothing. But all of softmax's waves read the root.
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
	tree := strings.Contains(k.Name, "reduce") || strings.Contains(k.Name, "softmax") && 256>>n > 1
	return code[i].Name == "s_barrier" && tree && 256>>n <= k.WaveSize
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
			// The benchmark's other kernels have code that small inputs do not reach.
			basic := string(testkit.Must[[]byte](t)(os.ReadFile(filepath.Join(testkit.Root(), "bench/kernels.inc"))))
			for _, k := range o.Kernels {
				if name := regexp.MustCompile(`^_Z\d+([a-z0-9_]+)`).FindStringSubmatch(k.Name); name == nil || !strings.Contains(basic, "KERNEL "+name[1]+"(") {
					continue
				}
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
			if t.Logf("caught %d; %d were not needed", caught, spared); caught < 50 {
				t.Errorf("only %d deletions were caught", caught)
			}
		})
	}
}
