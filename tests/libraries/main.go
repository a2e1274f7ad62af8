// Command libraries runs samples of the ROCm libraries' own test suites, as
// Debian builds them, and prints a table. `make test-libraries` sets it up and
// starts it, from the top of the repository.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	logs          = "build/libraries"
	progressEvery = 30 * time.Second
	exitTimeout   = 124
	longestLine   = 16 << 20
	// stalled is how long a suite may say nothing before its time ends, and still count as sampled.
	stalled = 5 * time.Minute
)

func main() {
	budget := flag.Duration("time", 30*time.Minute, "how long to run in all")
	only := flag.String("only", "", "a regular expression for the suites to run, such as 'rocFFT gfx942'")
	seed := flag.Int("seed", 1, "which sample to take, from 1 to 99999")
	flag.Parse()
	if err := runAll(*budget, *only, *seed); err != nil {
		fmt.Fprintln(os.Stderr, "test-libraries:", err)
		os.Exit(1)
	}
}

func runAll(budget time.Duration, only string, seed int) error {
	pattern, err := regexp.Compile("(?i)" + only)
	if err := errors.Join(err, os.MkdirAll(logs, 0o755)); err != nil {
		return err
	}
	chosen := slices.DeleteFunc(suites(), func(s suite) bool { return !pattern.MatchString(s.title()) })
	if len(chosen) == 0 {
		return fmt.Errorf("no suite matches %q; tests/libraries/suites.go lists them", only)
	}
	shares := 0
	for _, s := range chosen {
		shares += s.share
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	const row = "| %-34v | %6v | %6v | %7v | %6v | %s\n"
	table, end := fmt.Sprintf(row, "suite", "passed", "failed", "skipped", "time", "end"), time.Now().Add(budget)
	var problem error
	for _, s := range chosen {
		// What one suite does not use goes to the rest.
		start, limit := time.Now(), max(time.Until(end)/time.Duration(shares)*time.Duration(s.share), time.Second).Round(time.Second)
		shares -= s.share
		t, ending, ok := s.run(ctx, limit, seed)
		table += fmt.Sprintf(row, s.title(), t.passed, t.failed, t.skipped, time.Since(start).Round(time.Second), ending)
		if !ok {
			problem = errors.New("not all is well; the logs are in " + logs)
		}
		if ctx.Err() != nil {
			break
		}
	}
	fmt.Print("\n", table)
	return problem
}

func (s suite) title() string {
	if s.gpus > 1 {
		return fmt.Sprintf("%s %s, %d GPUs", s.name, s.gpu, s.gpus)
	}
	return s.name + " " + s.gpu
}

// run runs a suite until it ends or its time does, and says which.
func (s suite) run(ctx context.Context, limit time.Duration, seed int) (t tally, ending string, ok bool) {
	work := filepath.Join(logs, strings.NewReplacer(" ", "-", ",", "", "'", "").Replace(s.title()))
	fmt.Printf("%s, for up to %v; see %s.log\n", s.title(), limit, work)
	flags := append([]string{"run", "--gpu", s.gpu, fmt.Sprint("--gpus=", max(s.gpus, 1)), fmt.Sprint("--timeout=", limit)}, s.flags...)
	cmd := exec.CommandContext(ctx, "bin/softwave", append(flags, "--", "scripts/debian-root", "rocm72", "bash", "-o", "pipefail", "-c", s.script)...)
	// Host threads that spin would take the CPUs from the GPU.
	cmd.Env = append(os.Environ(), fmt.Sprint("SEED=", seed), "WORK="+work, "OMP_WAIT_POLICY=passive")
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	output, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	log, err2 := os.Create(work + ".log")
	if err := errors.Join(err, err2, os.MkdirAll(work, 0o755)); err != nil {
		return t, err.Error(), false
	}
	defer func() { _ = log.Close() }()
	if err := cmd.Start(); err != nil {
		return t, err.Error(), false
	}
	lines, shown, counted := bufio.NewScanner(output), time.Now(), time.Now()
	lines.Buffer(nil, longestLine)
	for lines.Scan() {
		_, _ = fmt.Fprintln(log, lines.Text()) // the table does not depend on the log
		before := t
		if t.add(lines.Text()) {
			fmt.Printf("  %.200s\n", lines.Text())
		}
		if t != before {
			counted = time.Now()
		}
		if time.Since(shown) > progressEvery {
			fmt.Printf("  %d passed, %d failed, %d skipped\n", t.passed, t.failed, t.skipped)
			shown = time.Now()
		}
	}
	err = cmd.Wait()
	switch timedOut := cmd.ProcessState.ExitCode() == exitTimeout; {
	case err != nil && !timedOut:
		return t, err.Error(), false
	case t.passed == 0:
		return t, "no case passed", false
	case timedOut && time.Since(counted) > stalled:
		return t, "stalled in one case", false
	case timedOut:
		return t, "out of time", t.failed == 0
	}
	return t, "complete", t.failed == 0
}
