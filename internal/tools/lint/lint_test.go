package lint_test

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/asm"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/lint"
)

// places runs a command, and gives "kind line" for each finding, sorted. None may be in a twin that has no bug.
func places(t *testing.T, command string, args ...string) (all []string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "report.json")
	r := testkit.Run(t, append([]string{command, "--format=json", "--output", file}, args...)...)
	var report struct {
		Findings []struct {
			Kind, Kernel string
			Line         int
		}
	}
	if err := json.Unmarshal(testkit.Must[[]byte](t)(os.ReadFile(file)), &report); err != nil || r.Code != 66*min(len(report.Findings), 1) {
		t.Fatal(err, r)
	}
	for _, f := range report.Findings {
		if all = append(all, fmt.Sprint(f.Kind, " ", f.Line)); !strings.Contains(f.Kernel, "<true>") {
			t.Errorf("%s finds %s in %s", command, f.Kind, f.Kernel)
		}
	}
	slices.Sort(all)
	return all
}

func TestSeededHazardsAreFoundAndTheirTwinsAreClean(t *testing.T) {
	for target, source := range map[string]string{"gfx90a": "testdata/cdna.hip", "gfx1100": "testdata/rdna.hip"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			var want []string
			for i, line := range strings.Split(string(testkit.Must[[]byte](t)(os.ReadFile(source))), "\n") {
				if strings.HasSuffix(line, "//!") {
					want = append(want, fmt.Sprint("hazard ", i+1))
				}
			}
			if slices.Sort(want); len(want) < 5 {
				t.Fatalf("there are only %d marks", len(want))
			}
			program := testkit.HIP63(t, target, source, "-std=c++17")
			for name, got := range map[string][]string{
				"lint":          places(t, "lint", program),
				"check":         places(t, "check", "--", program, "buggy"),
				"check, if hot": places(t, "check", "--tools=hazard", "--heat=1", "--", program, "buggy"),
			} {
				if !slices.Equal(got, want) {
					t.Errorf("%s finds %q, want %q", name, got, want)
				}
			}
			if got := slices.Concat(places(t, "check", "--", program, "fixed"), places(t, "check", "--tools=missing-wait", "--", program, "buggy")); got != nil {
				t.Errorf("without the bugs, or without the tool, check finds %q", got)
			}
		})
	}
}

// At -O0 nothing is inlined, so addresses are spilled and calls are nested. The small range of branches makes clang use long jumps.
func TestCompiledCallsAndJumpsAreFollowed(t *testing.T) {
	for target, flags := range map[string][]string{"gfx942": {"-O0"}, "gfx1201": {"-mllvm", "-amdgpu-s-branch-bits=6"}} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			object := testkit.HIP63(t, target, "testdata/calls.hip", append(flags, "--cuda-device-only", "--no-gpu-bundle-output")...)
			r := testkit.Run(t, "lint", object)
			// Two functions have a bug: one that is called by name, and one that only a pointer leads to.
			if r.Code != 66 || !strings.Contains(r.Stdout, "2 findings in 1 kernel") || strings.Count(r.Stdout, "missing-wait: function int careless<") != 2 {
				t.Error(r)
			}
			stripped := filepath.Join(t.TempDir(), "stripped")
			if r := testkit.Exec(t, testkit.Tool(t, "llvm-objcopy-22", "llvm-22"), "--strip-symbol=_Z8carelessILi1EEiPi", object, stripped); r.Code != 0 {
				t.Fatal(r)
			}
			if r := testkit.Run(t, "lint", stripped); r.Code != 66 || !strings.Contains(r.Stdout, "unchecked: kernel calls(int*, int) calls through a pointer") {
				t.Error(r)
			}
		})
	}
}

func FuzzFile(f *testing.F) {
	const source = `.text
.type k,@function
k: s_load_dword s4, s[0:1], 0
s_call_b64 s[30:31], f
s_swappc_b64 s[30:31], s[4:5]
s_endpgm
.size k, 20
.type f,@function
f: v_mov_b32 v1, s4
v_mov_b32_dpp v2, v1 row_shr:1
s_setpc_b64 s[30:31]
.size f, 16
.rodata
.amdhsa_kernel k
.amdhsa_next_free_vgpr 4
.amdhsa_next_free_sgpr 32
.end_amdhsa_kernel
`
	good := testkit.Must[[]byte](f)(asm.Assemble("gfx906", "k.s", []byte(source)))
	f.Add(good)
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _ := codeobject.Find(data)
		var l lint.Linter
		for _, e := range entries {
			if err := l.Add("file", e); err != nil && !strings.HasPrefix(err.Error(), "file: ") {
				t.Errorf("the error does not name the file: %v", err)
			}
		}
		r := l.Report(nil)
		if slices.Equal(data, good) && len(r.Findings) != 2 {
			t.Errorf("the seed has %d findings, not a missing wait and a hazard", len(r.Findings))
		}
		for name, write := range finding.Formats {
			if err := write(r, io.Discard); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}
