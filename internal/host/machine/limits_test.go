package machine_test

import (
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

var rdna3 = hip{hip63.name, "gfx1100", testkit.HIP63}

// limit is a case of limits.hip, with the flags before its name. Unless it has patterns, it must pass in silence.
type limit struct {
	words  string
	code   int
	stderr []string
}

func (h hip) expectLimits(t *testing.T, limits ...limit) {
	program := h.build(t, "limits.hip")
	for _, l := range limits {
		t.Run(h.target+" "+l.words, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(l.words)
			r := run(t, append(words[:len(words)-1:len(words)-1], program, words[len(words)-1])...)
			if l.stderr == nil {
				expectOutput(t, r, "ok\n")
			} else if expectMatches(t, r.Stderr, l.stderr...); r.Code != l.code {
				t.Errorf("want exit code %d, got %v", l.code, r)
			}
		})
	}
}

// HIP's own calculation says how many groups fit.
func TestResidency(t *testing.T) {
	t.Parallel()
	tooMany := func(words, fit string) limit {
		return limit{words, 124, []string{`^softwave: kernel .*meet.* is in a deadlock, and had finished 0 of \d+[79] groups`, `holds only ` + fit + ` of its groups`, marked(t, "limits.hip", "the meeting"), `waiting at a barrier`}}
	}
	lds := tooMany("too_much_lds", "608")
	lds.stderr = lds.stderr[:3]
	hip63.expectLimits(t, limit{words: "all_fit"}, limit{words: "neighbours"}, lds, tooMany("too_many_registers", "608"))
	hip52.expectLimits(t, limit{words: "--seed=1 all_fit"}, limit{words: "--seed=2 neighbours"}, tooMany("too_many_waves", "208"))
	rdna3.expectLimits(t, limit{words: "--threads=5 all_fit"}, tooMany("too_many_for_rdna", "96"))
}

func TestDeadlocks(t *testing.T) {
	t.Parallel()
	const stuck = `^softwave: kernel .* is in a deadlock, and had finished 0 of \d groups\n +nothing is left`
	lock := []string{stuck, marked(t, "limits.hip", "the lock")}
	hip63.expectLimits(t, limit{words: "waves_contend"}, limit{"lanes_contend", 124, lock}, limit{"--engine=interp never_set", 124, []string{stuck}},
		limit{words: "late_kernel"}, limit{words: "waits_for_clock"}, limit{"never_set", 124, []string{stuck}},
		limit{"--timeout=6s counts_barriers", 124, []string{`^softwave: timed out`}})
	hip52.expectLimits(t, limit{"lanes_contend_in_lds", 124, lock}, limit{"--seed=1 never_set", 124, []string{stuck}},
		limit{words: "late_thread"}, limit{"--timeout=6s counts_for_ever", 124, []string{`^softwave: timed out`}})
}

func TestRights(t *testing.T) {
	t.Parallel()
	const aborted = 134
	for _, h := range []hip{hip52, hip63} {
		h.expectLimits(t, limit{words: "--gpus=2 peer_enabled"}, limit{words: "--gpus=2 peer_copies"},
			limit{"--gpus=2 peer_not_enabled", aborted, []string{`kernel set.* wrote 4 bytes .*, which GPU 1 has no access to; call hipDeviceEnablePeerAccess`, `Memory access fault by GPU node-2`}})
	}
	hip63.expectLimits(t, limit{"misaligned_atomic", aborted, []string{`an atomic must be aligned to 4 bytes`}})
	if r := testkit.Run(t, "check", "--gpus=2", hip63.build(t, "limits.hip"), "peer_not_enabled"); r.Code != 66 || !strings.Contains(r.Stderr, "fault: kernel set") {
		t.Error(r)
	}
}

// The results are those of ROCm's "Hardware atomics operation support", with PCIe atomics.
func TestWeakAtomics(t *testing.T) {
	t.Parallel()
	const all, noFloats, onlySums = "1 1 1, ", "1 1 0, ", "1 0 0, "
	for target, want := range map[string]struct{ stdout, effect string }{
		"gfx90a":  {noFloats + onlySums, "does nothing"},
		"gfx1100": {noFloats + onlySums, "does nothing"},
		"gfx942":  {all + all, "is not atomic against the host"},
	} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			program := hip{hip63.name, target, testkit.HIP63}.build(t, "limits.hip")
			recording := t.TempDir() + "/run.swr"
			for _, command := range [][]string{{"run"}, {"run", "--engine=interp"}, {"check", "--tools=memory"}, {"record", "--output", recording}} {
				r := testkit.Run(t, append(command, program, "atomics")...)
				if r.Stdout != all+all+want.stdout+"ok\n" || strings.Count(r.Stderr, "global_atomic_add_f32 on fine-grained host memory "+want.effect) != 1 {
					t.Errorf("%v: %v", command, r)
				}
			}
			if r := testkit.Run(t, "replay", recording); r.Code != 0 {
				t.Error(r)
			}
		})
	}
}
