package machine_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

const (
	anyModeCases = "registered_atomics managed_atomics shared_file private_file forks forks_beside_a_kernel maps_again discards remaps sleepers many_buffers advice"
	xnackCases   = "heap stack arguments globals made_writable reallocations"
)

// expectCases runs some cases of a program, each after the same words.
func expectCases(t *testing.T, label, cases string, words ...string) {
	for name := range strings.FieldsSeq(cases) {
		t.Run(label+" "+name, func(t *testing.T) {
			t.Parallel()
			expectOutput(t, run(t, append(words[:len(words):len(words)], name)...), "ok\n")
		})
	}
}

func TestTheProgramsOwnPages(t *testing.T) {
	t.Parallel()
	old, program := hip52.build(t, "pages.hip"), hip63.build(t, "pages.hip")
	expectCases(t, hip52.name, anyModeCases, old)
	expectCases(t, "HSA_XNACK", anyModeCases+" "+xnackCases, "--gpu=mi300a", "env", "HSA_XNACK=1", program)
	expectCases(t, "xnack+", "heap stack", "--gpu=gfx90a:xnack+", "--engine=interp", old)
	for _, environment := range []string{"-i", "HSA_USERPTR_FOR_PAGED_MEM=1", "HSA_USE_SVM=0"} {
		expectCases(t, environment, "registered_atomics managed_atomics maps_again", "--gpu=gfx942", "env", environment, program)
	}
}

func TestPagesThatAreGoneFault(t *testing.T) {
	t.Parallel()
	program := hip52.build(t, "pages.hip")
	for name, c := range map[string]struct{ gpu, why string }{
		"after_munmap":   {"gfx90a", "read 4 bytes"},
		"after_mprotect": {"gfx90a", "wrote 4 bytes .* unmapped or protected"},
		"heap":           {"gfx90a", "4 bytes .*, which is not GPU memory"},
		"unmapped":       {"gfx90a:xnack+", `read 4 bytes`},
	} {
		r := run(t, "--gpu", c.gpu, program, name)
		if expectMatches(t, r.Stderr, c.why, "Memory access fault"); r.Code != 134 {
			t.Errorf("%s: %v", name, r)
		}
	}
}

func TestToolsOnTheProgramsOwnPages(t *testing.T) {
	t.Parallel()
	program := hip63.build(t, "pages.hip")
	for name, want := range map[string]string{
		"after_unregister": "out-of-bounds: .* in host memory that is not registered",
		"past_registered":  "out-of-bounds: .* past the end of a 100-byte buffer",
		"past_managed":     "out-of-bounds: .* past the end of a 4096-byte buffer",
	} {
		if r := testkit.Run(t, "check", program, name); r.Code != 66 {
			t.Errorf("%s: %v", name, r)
		} else {
			expectMatches(t, r.Stderr, want)
		}
	}
	for _, name := range []string{"advice", "forks", "remaps"} {
		recording := filepath.Join(t.TempDir(), "run.swr")
		for _, words := range [][]string{{"check", "--tools=memory,race,uninitialized", program, name}, {"record", "--output", recording, program, name}, {"replay", recording}} {
			if r := testkit.Run(t, words...); r.Code != 0 {
				t.Errorf("%v: %v", words, r)
			}
		}
	}
}

func TestWithoutPtraceThePagesStayWhereTheyAre(t *testing.T) {
	program := hip52.build(t, "pages.hip")
	t.Setenv("SOFTWAVE_PTRACE", "0")
	if r := run(t, program, "discards"); r.Stdout != "ok\n" || strings.Count(r.Stderr, "not atomic against the host's (softwave cannot stop the program to move them: SOFTWAVE_PTRACE is 0)") != 1 {
		t.Error(r)
	}
}

func TestXNACKIsWhereLinuxOffersIt(t *testing.T) {
	t.Parallel()
	expectOutput(t, run(t, hip{hip52.name, "gfx90a:xnack+", hip52.compile}.build(t, "pages.hip"), "heap"), "ok\n")
	older := hip{hip52.name, "gfx906", hip52.compile}.build(t, "pages.hip")
	expectOutput(t, run(t, "--gpu=gfx906:xnack+", older, "made_writable"), "ok\n")
	expectMatches(t, run(t, "--gpu=gfx906", "env", "HSA_XNACK=1", older, "discards").Stderr, `XNACK stays off, .* --gpu gfx906:xnack\+`)
}
