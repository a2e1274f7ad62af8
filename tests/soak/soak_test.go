package soak

import (
	"bufio"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/host/supervisor"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

var percent = flag.Int("percent", 1, "how much of the whole soak to run")

// script runs a shell script under softwave, with churn as $0. temp is softwave's TMPDIR.
// The script has another, since HIP leaves files there when it is killed.
func script(t *testing.T, text string) (cmd *exec.Cmd, temp string) {
	t.Helper()
	temp = t.TempDir()
	cmd = exec.CommandContext(t.Context(), testkit.Softwave(t), "run", "--gpu=gfx90a", "--",
		"env", "TMPDIR="+t.TempDir(), "sh", "-c", text, testkit.HIP52(t, "gfx90a", "testdata/churn.hip"))
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "TMPDIR="+temp), &syscall.SysProcAttr{Setpgid: true}
	return cmd, temp
}

type use struct{ kib, descriptors, files int }

func measure(pid int, temp string) (u use) {
	u.kib, _ = strconv.Atoi(strings.TrimSuffix(supervisor.Status(pid, "RssAnon"), " kB"))
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	u.descriptors = len(open)
	_ = filepath.WalkDir(temp, func(string, fs.DirEntry, error) error {
		u.files++
		return nil
	})
	return u
}

// expectNoGrowth measures softwave at a script's two pauses.
func expectNoGrowth(t *testing.T, text string) {
	t.Helper()
	cmd, temp := script(t, text)
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if cmd.Stderr = os.Stderr; cmd.Start() != nil {
		t.Fatal("cannot start softwave")
	}
	var uses []use
	for lines := bufio.NewScanner(out); lines.Scan(); {
		time.Sleep(time.Second) // a process that has ended is let go in the background
		uses = append(uses, measure(cmd.Process.Pid, temp))
		_, _ = fmt.Fprintln(in)
	}
	if err := cmd.Wait(); err != nil || len(uses) != 2 || uses[0].kib == 0 {
		t.Fatalf("%v, after %+v", err, uses)
	}
	collectorSlack := 32 << 10
	if strings.Contains(os.Getenv("GOFLAGS"), "-race") {
		collectorSlack *= 5 // the detector shadows each byte of the heap with several
	}
	t.Logf("%+v", uses)
	if a, b := uses[0], uses[1]; b.kib > a.kib+collectorSlack || b.descriptors > a.descriptors || b.files > a.files {
		t.Error("softwave has grown")
	}
}

func TestLaunches(t *testing.T) {
	t.Parallel()
	expectNoGrowth(t, fmt.Sprintf(`exec "$0" %d pause`, 10000**percent))
}

func TestProcesses(t *testing.T) {
	t.Parallel()
	expectNoGrowth(t, fmt.Sprintf(`for n in %d %d; do for _ in $(seq $n); do "$0" 50 || exit; done; echo pause; read _; done`, 2**percent, 8**percent))
}

// survivors lists the live processes that have a word in their environment.
func survivors(word string) (pids []int) {
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		if text, _ := os.ReadFile(file); strings.Contains(string(text), word) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestKills(t *testing.T) {
	t.Parallel()
	if signal.Ignored(syscall.SIGHUP) { // as under nohup; a child inherits that, but not a handler
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	kills := []struct {
		whom   string
		signal syscall.Signal
	}{
		{"softwave", syscall.SIGKILL}, {"program", syscall.SIGKILL}, {"group", syscall.SIGKILL},
		{"softwave", syscall.SIGTERM}, {"softwave", syscall.SIGHUP},
	}
	for round := range max(2**percent, len(kills)) {
		kill, wait := kills[round%len(kills)], rand.N(600*time.Millisecond)
		text := `setsid sleep 1000 & "$0" 1000000000 & exec "$0" 1000000000`
		if kill.whom == "program" {
			text = fmt.Sprintf("(sleep %f; kill -9 $$) & %s", wait.Seconds(), text)
		}
		cmd, temp := script(t, text)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		pid := cmd.Process.Pid
		hang := time.AfterFunc(time.Minute, func() { _ = syscall.Kill(-pid, syscall.SIGKILL) })
		if kill.whom != "program" {
			time.Sleep(wait)
			_ = syscall.Kill(map[string]int{"softwave": pid, "group": -pid}[kill.whom], kill.signal)
		}
		_ = cmd.Wait()
		hung := !hang.Stop()
		// The TMPDIRs of softwave, its guardian and the program are all in this folder.
		orphans := survivors(filepath.Dir(temp))
		for end := time.Now().Add(time.Minute); !cmd.ProcessState.Exited() && len(orphans) > 0 && time.Now().Before(end); {
			time.Sleep(10 * time.Millisecond) // the guardian is at work
			orphans = survivors(filepath.Dir(temp))
		}
		for _, orphan := range orphans {
			_ = syscall.Kill(orphan, syscall.SIGKILL)
		}
		if files, _ := os.ReadDir(temp); hung || len(orphans) > 0 || len(files) > 0 {
			t.Fatalf("%v for the %s after %v: hung %v, orphans %v, files %v", kill.signal, kill.whom, wait, hung, orphans, files)
		}
	}
}
