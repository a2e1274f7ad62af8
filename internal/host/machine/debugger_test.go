package machine_test

import (
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestDebugger(t *testing.T) {
	t.Parallel()
	for _, target := range []string{"gfx942", "gfx1100"} {
		program := testkit.HIP63(t, target, "testdata/debugger.hip", "-std=c++17")
		debug := func(name string, check func(*testing.T, testkit.Result), flags ...string) {
			t.Run(target+"/"+name, func(t *testing.T) {
				t.Parallel()
				check(t, run(t, append(flags, "--gpu="+target, program, name)...))
			})
		}
		passes := func(t *testing.T, r testkit.Result) { expectOutput(t, r, "ok\n") }
		for name := range strings.FieldsSeq("state scratch_while_running steps rewritten_code watchpoints watched_loads illegal_instruction attach_to_hot_code refusals ending") {
			debug(name, passes)
		}
		debug("state", passes, "--engine=interp")
		ends := func(name string, code int, stdout string, stderr ...string) {
			debug(name, func(t *testing.T, r testkit.Result) {
				if expectMatches(t, r.Stderr, stderr...); r.Code != code || r.Stdout != stdout {
					t.Errorf("want exit code %d and %q, got %v", code, stdout, r)
				}
			})
		}
		const aborted = 134
		ends("fault", aborted, "stopped\n", `kernel faults.* wrote 4 bytes at address 0x1000`, `the line of the fault`)
		ends("left_stopped", aborted, "", `kernel counts.* trap 1`)
		ends("spoilt_stack", 0, "the other went on\n", `kernel counts.*control stack of its context save area.* was overwritten`)
		ends("spoilt_pc", 0, "the other went on\n", `kernel counts.*program counter of wave 0 .* not a multiple of 4`)
	}
}
