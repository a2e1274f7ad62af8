package check_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

// wantLines looks in a text report for each word before the line of a file that ends in a comment.
func wantLines(t *testing.T, r testkit.Result, file string, marks map[string]string) {
	t.Helper()
	lines := strings.Split(string(testkit.Must[[]byte](t)(os.ReadFile(file))), "\n")
	for comment, words := range marks {
		line := 1 + slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, " "+comment) })
		if want := fmt.Sprintf("%s %s:%d ", words, file, line); !strings.Contains(r.Stderr, want) || r.Code != 66 {
			t.Errorf("want %q\n%v", want, r)
		}
	}
}

func TestAnUninitializedValueLeadsToWhereItCameFrom(t *testing.T) {
	t.Parallel()
	r := testkit.Run(t, "check", "--", testkit.HIP63(t, "gfx942", "testdata/origin.hip", "-std=c++17"))
	wantLines(t, r, "testdata/origin.hip", map[string]string{
		"the first read": "uninitialized global memory was read at", "the allocation": "from", "the launch": "launched at",
	})
}

func TestCallsFromPythonHaveItsLines(t *testing.T) {
	t.Parallel()
	r := testkit.Run(t, "check", "--gpu=gfx942", "--", testkit.Tool(t, "python3", "python3"), "testdata/caller.py",
		filepath.Join(testkit.ROCm63(t), "lib/libamdhip64.so.6"), module(t, "gfx942"))
	wantLines(t, r, "testdata/caller.py", map[string]string{"the allocation": "allocated at", "its caller": "from", "the launch": "launched at"})
}

func TestOpenMPsArraysAreToldApart(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "x86_64-linux-gnu-accel-amdgcn-amdhsa-gcc-12", "gcc-12-offload-amdgcn")
	program := testkit.Compile(t, testkit.Tool(t, "gcc-12", "gcc-12"), "testdata/offload.c",
		"-O2", "-g", "-fopenmp", "-foffload=amdgcn-amdhsa", "-no-pie", "-foffload-options=-march=gfx906")
	o := runCheck(t, "--gpu=gfx906", "--tools=memory", "--", program)
	if wantFindings(t, o); o.Stdout != "1998\n" {
		t.Error(o.Result)
	}
	wantFindings(t, runCheck(t, "--gpu=gfx906", "--tools=memory", "--", program, "over"), "out-of-bounds: the end of a 40")
}

func TestDeadlocksAreFindings(t *testing.T) {
	t.Parallel()
	all := marks(t, "testdata/deadlocks.hip")
	for _, target := range []string{"gfx942", "gfx1100"} {
		program, gpu := testkit.HIP63(t, target, "testdata/deadlocks.hip", "-std=c++17"), filepath.Join(t.TempDir(), "small.toml")
		units := map[string]string{"gfx942": "compute_units = 4\nshader_engines = 1\ndies = 1", "gfx1100": "compute_units = 8\nshader_engines = 1"}[target]
		if err := os.WriteFile(gpu, fmt.Appendf(nil, "target = %q\n%s\n", target, units), 0o666); err != nil {
			t.Fatal(err)
		}
		for name, mark := range all {
			t.Run(target+" "+name, func(t *testing.T) {
				t.Parallel()
				flags := []string{"--gpu", gpu, "--timeout=1m", "--", program}
				expect(t, runCheck(t, append(flags, "buggy", name)...), mark)
				expect(t, runCheck(t, append(flags, "fixed", name)...))
			})
		}
	}
}
