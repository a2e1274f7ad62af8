package machine_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestExitCodes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		args   []string
		code   int
		stderr string
	}{
		{[]string{"sh", "-c", "exit 7"}, 7, `^$`},
		{[]string{"sh", "-c", "kill -USR1 $$"}, 138, `^$`},
		{[]string{"sh", "-c", "sleep 100 >/dev/null 2>&1 &"}, 0, `left running: sleep`},
		{[]string{"--timeout=100ms", "sleep", "100"}, 124, `no kernel was running`},
		{[]string{"./no-such-program"}, 127, `cannot run ./no-such-program`},
		{[]string{"./testdata/cases.h"}, 126, `permission denied`},
		{nil, 125, `name the program`},
		{[]string{"--gpu=gfx9", "true"}, 125, `no GPU named "gfx9"; give one of gfx900`},
		{[]string{"--gpus=9", "true"}, 125, `from 1 to 8`},
		{[]string{"--engine=fast", "true"}, 125, `no engine "fast"`},
		{[]string{"--frobnicate", "true"}, 125, `unknown flag`},
		{[]string{testkit.Softwave(t), "run", "true"}, 125, `already has a seccomp supervisor`},
	} {
		r := run(t, c.args...)
		if r.Code != c.code {
			t.Errorf("%q: want exit code %d, got %v", c.args, c.code, r)
		}
		expectMatches(t, r.Stderr, c.stderr)
	}
}

func TestStreamsAndVariables(t *testing.T) {
	t.Parallel()
	const script = `echo in | SOFTWAVE_GPU=MI300X SOFTWAVE_GPUS=3 "$0" run --gpus 2 -- sh -c \
		'cat; cat /sys/class/kfd/kfd/topology/nodes/*/name; stat -c %F /dev/kfd; echo three >&3' 3>&1`
	expectOutput(t, testkit.Exec(t, "sh", "-c", script, testkit.Softwave(t)), "in\n\ngfx942\ngfx942\ncharacter special file\nthree\n")
}

// start starts a command in a process group of its own, and waits for a line of its output.
func start(t *testing.T, cmd *exec.Cmd, line string) (stdin io.WriteCloser) {
	t.Helper()
	stdin, err := cmd.StdinPipe()
	stdout, err2 := cmd.StdoutPipe()
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(err, err2, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	if got, err := bufio.NewReader(stdout).ReadString('\n'); got != line+"\n" {
		t.Fatalf("want %q, got %q, %v", line, got, err)
	}
	return stdin
}

func TestInterruptLeavesNothing(t *testing.T) {
	t.Parallel()
	program := hip52.build(t, "faults.hip")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		temp := t.TempDir()
		cmd := exec.CommandContext(t.Context(), testkit.Softwave(t), "run", "--", "sh", "-c", `sleep 100 & exec "$0" hang`, program)
		cmd.Env = append(os.Environ(), "TMPDIR="+temp)
		start(t, cmd, "launched")
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 128+int(signal) {
			t.Errorf("after %v: %v", signal, err)
		}
		if err := syscall.Kill(-cmd.Process.Pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("after %v, processes remain", signal)
		}
		if files, err := os.ReadDir(temp); len(files) > 0 || err != nil {
			t.Errorf("after %v, files remain: %v %v", signal, files, err)
		}
	}
}

func TestWithoutRoot(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("all the other tests have run without root")
	}
	dir, err := os.MkdirTemp("", "unprivileged")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	expectOutput(t, testkit.Exec(t, "sh", "-c", `cp "$1" "$2" "$0" && chmod -R a+rX "$0"`, dir, testkit.Softwave(t), hip52.build(t, "runtime.hip")), "")
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "softwave"), "run", "--timeout=2m", "./runtime", "copies")
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); string(out) != "ok\n" || err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

// cpuTime sums the time that a process's threads have run.
func cpuTime(t *testing.T, pid int) (total time.Duration) {
	t.Helper()
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	if len(files) == 0 {
		t.Skip("this kernel keeps no scheduler statistics")
	}
	for _, file := range files {
		text, _ := os.ReadFile(file)
		ns, _, _ := strings.Cut(string(text), " ")
		d, _ := time.ParseDuration(ns + "ns")
		total += d
	}
	return total
}

func TestIdleCost(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), testkit.Softwave(t), "run", "--gpus=2", hip52.build(t, "runtime.hip"), "idle")
	stdin := start(t, cmd, "idle")
	least := time.Hour // of a few seconds, since other work on the machine adds noise
	for range 5 {
		before := cpuTime(t, cmd.Process.Pid)
		time.Sleep(time.Second)
		if least = min(least, cpuTime(t, cmd.Process.Pid)-before); least < 10*time.Millisecond {
			break
		}
	}
	t.Logf("an idle second costs %v", least)
	if least >= 200*time.Millisecond { // the figure depends on the host; spinning does not
		t.Error("an idle GPU keeps spinning")
	}
	if err := errors.Join(stdin.Close(), cmd.Wait()); err != nil {
		t.Error(err)
	}
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	r := testkit.Run(t, "doctor")
	expectMatches(t, r.Stdout, `(ok|note) +engine .* GFLOP/s`, `ok +driver`)
	broken := testkit.Exec(t, "env", "TMPDIR=/nonexistent", testkit.Softwave(t), "doctor")
	expectMatches(t, broken.Stdout, `FAIL +driver .*TMPDIR`)
	nested := run(t, testkit.Softwave(t), "doctor", "--engine=interp")
	expectMatches(t, nested.Stdout, `FAIL +driver .*seccomp supervisor`, `note +engine .*AVX2`)
	if r.Code != 0 || broken.Code != 125 {
		t.Errorf("want exit codes 0 and 125, got %d and %d", r.Code, broken.Code)
	}
}

func TestGPUs(t *testing.T) {
	t.Parallel()
	expectMatches(t, testkit.Run(t, "gpus").Stdout, `gfx942 +mi300x +AMD Instinct MI300X +304 +64 +64 KiB +192 GiB`)
	copied := modelFile(t, testkit.Run(t, "gpus", "MI100").Stdout)
	expectMatches(t, testkit.Run(t, "gpus", "--json", copied).Stdout, `"target": "gfx908"`, `"compute_units": 120`)
}
