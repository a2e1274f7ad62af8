package translation

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/lint"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
	"github.com/softwave-gpu/softwave/internal/tools/translate"
)

var (
	libraries = flag.Bool("libraries", false, "run the tests, which need the ROCm 7.2 root of scripts/debian-root")
	from      = flag.String("from", "gfx90a", "the target of the libraries' code")
	to        = flag.String("to", "gfx942", "the target that it is translated to")
	every     = flag.Int("every", 1, "translate one code object in so many")
	llvmEvery = flag.Int("llvm-every", 16, "have LLVM read one in so many of the outputs that are under 4 MB")
)

// inRoot gives the files that match a pattern in the ROCm 7.2 root.
func inRoot(t *testing.T, pattern string) []string {
	t.Helper()
	if !*libraries {
		t.Skip("`make test-translation` runs this")
	}
	paths, _ := filepath.Glob(filepath.Join(testkit.Must[string](t)(os.UserCacheDir()), "softwave/rocm72", pattern))
	if paths == nil {
		t.Fatalf("there is no %s; run `scripts/debian-root rocm72 --install`", pattern)
	}
	return paths
}

// TestKernels translates the code that a GPU without XNACK would load. The libraries' own code for the new target is not used.
func TestKernels(t *testing.T) {
	const lib = "usr/lib/x86_64-linux-gnu/"
	for _, library := range []struct{ name, pattern string }{
		{"rocBLAS", lib + "librocblas.so.5"},
		{"ggml", lib + "ggml/backends0/libggml-hip.so"},
		{"Tensile", lib + "rocblas/5/library/*" + *from + "*co"},
	} {
		t.Run(library.name, func(t *testing.T) {
			s := survey{reasons: map[string]int{}}
			for _, path := range inRoot(t, library.pattern) {
				for i, e := range testkit.Must[[]codeobject.Entry](t)(codeobject.FindInFile(path)) {
					if e.Target == *from && !strings.Contains(e.Features, "xnack+") {
						if s.seen++; s.seen%*every == 0 {
							s.add(t, fmt.Sprintf("%s, object %d", filepath.Base(path), i), e)
						}
					}
				}
			}
			s.report(t)
		})
	}
}

// survey is what has become of a library's code objects.
type survey struct {
	rewrite.Tally
	seen, objects, small, held int
	oldBytes, newBytes         uint64
	wall, cpu                  time.Duration
	findings                   int
	reasons                    map[string]int // of refusals
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

var number = regexp.MustCompile(`\b(0x[0-9a-f]+|\d+)\b`)

func (s *survey) add(t *testing.T, name string, e codeobject.Entry) {
	start, used := time.Now(), cpuTime()
	r, err := translate.Object(testkit.Must[*codeobject.Object](t)(codeobject.Parse(e.Data)), *to)
	if err != nil {
		t.Errorf("%s: %v", name, err)
		return
	}
	s.wall, s.cpu, s.oldBytes = s.wall+time.Since(start), s.cpu+cpuTime()-used, s.oldBytes+r.CodeBytes
	s.objects++
	s.Add(r)
	for _, k := range r.Kernels {
		if reason := number.ReplaceAllString(k.Refusal, "N"); reason != "" {
			if s.reasons[reason]++; s.reasons[reason] == 1 {
				t.Logf("%s: refused %.200s: it %s", name, k.Name(), k.Refusal)
			}
		}
	}
	s.lint(t, name, e, codeobject.Entry{Target: *to, Features: e.Features, Data: r.Data})
	if r.CodeBytes == 0 || len(r.Data) > 4<<20 {
		return
	}
	if s.small++; (s.small-1)%*llvmEvery == 0 {
		path := filepath.Join(t.TempDir(), "translated.co")
		if err := os.WriteFile(path, r.Data, 0o666); err != nil {
			t.Fatal(err)
		}
		testkit.HoldToLLVM(t, path, *to)
		s.held++
	}
}

// findings gives what lint says of each kernel, by kind.
func findings(t *testing.T, name string, e codeobject.Entry) (all map[string][]string, bytes uint64) {
	var l lint.Linter
	if err := l.Add(name, e); err != nil {
		t.Error(err)
	}
	r, all := l.Report(nil), map[string][]string{}
	for _, f := range r.Findings {
		key := fmt.Sprintf("%s in %s", f.Kind, f.Kernel)
		all[key] = append(all[key], f.At.Instruction+": "+f.Message)
	}
	return all, r.CodeBytes
}

func (s *survey) lint(t *testing.T, name string, input, output codeobject.Entry) {
	after, bytes := findings(t, name, output)
	if s.newBytes += bytes; len(after) == 0 {
		return
	}
	before, _ := findings(t, name, input)
	said := false
	for key, found := range after {
		if s.findings += len(found); len(found) > len(before[key]) && !said {
			t.Errorf("%s: lint finds %d of %.200s, and found %d before; the first is %s", name, len(found), key, len(before[key]), found[0])
			said = true
		}
	}
}

func (s *survey) report(t *testing.T) {
	megabytes := float64(s.oldBytes) / 1e6
	t.Logf("%d of %d code objects: translated %v", s.objects, s.seen, s.Tally)
	for _, reason := range slices.Sorted(maps.Keys(s.reasons)) {
		t.Logf("  refused %d: it %s", s.reasons[reason], reason)
	}
	t.Logf("%.1f MB of code in %.1f s, and %.1f s of CPU: %.2f MB a second, and %.2f MB a second of CPU",
		megabytes, s.wall.Seconds(), s.cpu.Seconds(), megabytes/s.wall.Seconds(), megabytes/s.cpu.Seconds())
	t.Logf("lint has %d findings in %.1f MB of new code; LLVM has read %d of the code objects", s.findings, float64(s.newBytes)/1e6, s.held)
	if s.Written == 0 || s.Written < 99*s.Refused {
		t.Error("less than 99% of the kernels were translated")
	}
}
