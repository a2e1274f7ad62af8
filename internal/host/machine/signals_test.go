package machine_test

import (
	"errors"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestSignals(t *testing.T) {
	t.Parallel()
	program := host(t, "signals.cpp", "-static") // so that nothing in the process can be of help
	for name := range strings.FieldsSeq(`storm storm_with_restart storm_in_a_child storm_in_threads flags_are_kept waits_are_interrupted
		ignored_signals_interrupt_nothing job_control debuggers untraced exec_from_a_thread`) {
		t.Run(name, func(t *testing.T) {
			if runtime.GOARCH == "arm64" && strings.HasPrefix(name, "ignored") {
				t.Skip("on arm64, a tracer cannot restart epoll_wait")
			}
			t.Parallel()
			expectOutput(t, testkit.Exec(t, program, name), "ok\n") // Linux is the reference
			expectOutput(t, run(t, "env", "-i", program, name), "ok\n")
		})
	}
}

func TestChildSignalsDoNotFailFileCalls(t *testing.T) {
	t.Parallel()
	expectOutput(t, run(t, "sh", "-c", `for i in $(seq 1000); do true & test -d / && test -r / || echo wrong; done; wait`), "")
}

func TestLeakSanitizer(t *testing.T) {
	t.Parallel()
	expectMatches(t, run(t, host(t, "signals.cpp", "-fsanitize=leak"), "leak").Stderr, `LeakSanitizer: detected memory leaks`)
}

func TestWithoutPtrace(t *testing.T) {
	t.Parallel()
	const script = `trap : USR1; grep -q 'TracerPid:.0' /proc/$$/status && cat /sys/module/amdgpu/initstate && cd /dev/dri`
	r := testkit.Exec(t, "env", "SOFTWAVE_PTRACE=0", testkit.Softwave(t), "run", "--", "sh", "-c", script)
	if r.Stdout != "live\n" || r.Code == 0 {
		t.Error(r)
	}
	expectMatches(t, r.Stderr, `softwave: cannot change to the folder /dev/dri: that needs ptrace`)

	refused := func(command string) testkit.Result {
		return testkit.Exec(t, "env", "COMMAND="+testkit.Softwave(t)+" "+command, host(t, "signals.cpp", "-static"), "refuse_ptrace")
	}
	expectOutput(t, refused(`run -- sh -c 'trap : USR1; cat /sys/module/amdgpu/initstate'`), "live\n")
	expectMatches(t, refused(`run -- sh -c 'trap : USR1; false'`).Stderr, `cannot trace sh .* EINTR`)
	expectMatches(t, refused("doctor").Stdout, `note +driver .*allow ptrace`)
}

func TestSuspendAndResume(t *testing.T) {
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), testkit.Softwave(t), "run", "--timeout=20s", host(t, "signals.cpp", "-static"), "suspends_itself")
	start(t, cmd, "ready")
	time.Sleep(50 * time.Millisecond) // softwave itself may still be starting
	var status syscall.WaitStatus
	err := syscall.Kill(-cmd.Process.Pid, syscall.SIGTSTP)
	_, waitErr := syscall.Wait4(cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
	if err := errors.Join(err, waitErr, syscall.Kill(-cmd.Process.Pid, syscall.SIGCONT), cmd.Wait()); err != nil || status.StopSignal() != syscall.SIGTSTP {
		t.Errorf("want a stop by SIGTSTP, and then a clean exit; got status %#x, and %v", status, err)
	}
}
