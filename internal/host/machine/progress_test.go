package machine_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

// TestFaults shows that the same run prints no progress to a pipe.
func TestALongKernelShowsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{"run": "run", "record": "record --force -o '" + t.TempDir() + "/r.swr'"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runFor := func(timeout string) testkit.Result {
				line := "'" + testkit.Softwave(t) + "' " + command + " --threads 1 --timeout " + timeout + " -- '" + testkit.HIP63(t, "gfx942", "testdata/faults.hip") + "' hang"
				return testkit.Exec(t, testkit.Tool(t, "env", "coreutils"), "TERM=xterm", testkit.Tool(t, "script", "bsdutils"), "-qec", line, "/dev/null")
			}
			r := runFor("4s")
			if !strings.Contains(r.Stdout, "\x1b[K") { // the program was slow to start
				r = runFor("10s")
			}
			if !regexp.MustCompile(`softwave: \ds, 0 of 2 groups of forever\(.*\r\x1b\[K\rsoftwave: timed out`).MatchString(r.Stdout) || r.Code != 124 {
				t.Error(r)
			}
		})
	}
}
