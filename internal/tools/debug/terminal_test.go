package debug_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

const source = "testdata/wrong.hip"

// line is the number of the line of the source that ends with a comment.
func line(t *testing.T, comment string) int {
	t.Helper()
	return lineIn(t, source, comment)
}

func lineIn(t *testing.T, file, comment string) int {
	t.Helper()
	text, err := os.ReadFile(file)
	before, _, found := strings.Cut(string(text), "// "+comment+"\n")
	if !found {
		t.Fatalf("no line says %q: %v", comment, err)
	}
	return strings.Count(before, "\n") + 1
}

func at(t *testing.T, comment string) string {
	t.Helper()
	return fmt.Sprintf(` at \S*wrong.hip:%d\n`, line(t, comment))
}

func recording(t *testing.T, target, optimize string, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "wrong.swr")
	r := testkit.Run(t, append([]string{"record", "--output", path, "--", testkit.HIP63(t, target, source, optimize)}, args...)...)
	if _, err := os.Stat(path); err != nil {
		t.Fatal(r)
	}
	return path
}

// converse gives the debugger commands, each followed by a pattern for what it answers.
func converse(t *testing.T, args []string, script ...string) {
	t.Helper()
	const separator = "error: there is no command \"====\"; help lists them\n"
	var input strings.Builder
	for i := 0; i < len(script); i += 2 {
		input.WriteString(script[i] + "\n====\n")
	}
	cmd := exec.CommandContext(t.Context(), testkit.Softwave(t), append([]string{"debug"}, args...)...)
	cmd.Stdin = strings.NewReader(input.String())
	out, _ := cmd.CombinedOutput()
	answers := strings.Split(string(out), separator)
	if len(answers) != len(script)/2+1 || cmd.ProcessState.ExitCode() != 1 { // the separator fails
		t.Fatalf("exit code %d:\n%s", cmd.ProcessState.ExitCode(), out)
	}
	for i := 0; i < len(script); i += 2 {
		if !regexp.MustCompile("(?s)" + script[i+1]).MatchString(answers[i/2]) {
			t.Fatalf("%s: want `%s`, got:\n%s", script[i], script[i+1], answers[i/2])
		}
	}
}

func TestBackToTheWrongStore(t *testing.T) {
	t.Parallel()
	for target, optimize := range map[string]string{"gfx942": "-O0", "gfx1100": "-O2", "gfx90a": "-O2", "gfx1201": "-O0"} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			converse(t, []string{recording(t, target, optimize)},
				"run", "end of the recording",
				"print $arg1[131]", `= 999\n`,
				"x/4dw &$arg1[128]", `\t256\t258\t260\t999\n`,
				"who $arg1[131]", `Old value = 262\nNew value = 999\n.*group \(2,0,0\).*thread \(2,0,0\).*`+at(t, "the wrong store"),
				"who $arg1[131]", `Old value = -1\nNew value = 262\n.*thread \(3,0,0\).*`+at(t, "the right store"),
				"who $arg1[131]", `New value = -1\n.*fill\(int\*, int\)`+at(t, "the first store"),
				"watch $arg1[131] if threadIdx.x == 2", "Watchpoint 1",
				"continue", `New value = 999\n.*`+at(t, "the wrong store"),
			)
		})
	}
}

func TestStepsAndVariables(t *testing.T) {
	t.Parallel()
	converse(t, []string{"--", testkit.HIP63(t, "gfx942", source, "-O0")},
		"next", "no kernel is running",
		"break compute if blockIdx.x == 2 && threadIdx.x == 2", "Breakpoint 1",
		"run", `group \(2,0,0\), wave 0, lane 2.*`+at(t, "the first line"),
		"info args", `n = 256\npair = \{first = 7, second = 1.5\}`,
		"next", at(t, "the call"),
		"step", `^twice\(int\)`+at(t, "in twice"),
		"backtrace", `#0  twice\(int\)`+at(t, "in twice")+`#1  compute.*`+at(t, "the call"),
		"print x + 1", `= 131\n`,
		"up", at(t, "the call"),
		"print/x i", `= 0x82\n`,
		"finish", at(t, "the call"),
		"next", at(t, "the LDS store"),
		"info locals", `i = 130\nvalue = 260\n`,
		"lane 5", `thread \(5,0,0\)`,
		"print value", `= 266\n`,
		"reverse-next", at(t, "the call"),
		"watch lds[5]", "Watchpoint 2",
		"continue", `New value = 273\n.*`+at(t, "the LDS store"),
		"print nothing", "there is no nothing here",
		"print 1 / 0", "error: ",
		"print *(", "error: ",
		"lane 64", "the lanes are 0 to 63",
	)
}

// out[i] is 2*i, but for out[131].
func TestExpressions(t *testing.T) {
	t.Parallel()
	converse(t, []string{recording(t, "gfx942", "-O2")},
		"run", "end of the recording",
		"print *(&$arg1[10] - 3)", `= 14\n`,
		"print *(4 + $arg1)", `= 8\n`,
		"print &$arg1[10] - $arg1", `= 10\n`,
		"print &lds[3] - (lds + 1)", `= 2\n`,
		"print *(unsigned*)$arg1 + 1", `= 1\n`,
		"print float(3)", "does not evaluate",
		"print lane = 3", "does not evaluate",
		"print 1 +", "ends too soon",
		"print (1 2)", "2 is out of place",
		"print 1.5 % 2", "takes whole numbers",
		"print "+strings.Repeat("(", 2000), "too long",
		// These values are those that a C compiler gives.
		"print 1 << 2 + 1", `= 8\n`,
		"print 6 & 3 == 2", `= 0\n`,
		"print 4 | 1 + 4", `= 5\n`,
		"print 1 | 2 ^ 3 & 6", `= 1\n`,
		"print 0 == 1 < 0", `= 1\n`,
		"print 1 || 0 && 0", `= 1\n`,
		"print 20 - 4 - 3 * -2", `= 22\n`,
		"print 0 ? 1 / 0 : 0 ? 2 : 3", `= 3\n`,
		"print ~5u & 0xfL", `= 10\n`,
		"print !'a' + 'a'", `= 97\n`,
		"print (int)2.75 + (float)1 / 4", `= 2.25\n`,
		"print (unsigned char)511", `= 255\n`,
		"print 0.1f == 0.1 || 1e+2 != 100", `= 0\n`,
		"print -$arg1[2] * *(int*)($arg1 + 3)", `= -24\n`,
		"print $v144115188075855872", "the wave has no",
	)
}

func TestLiveProgram(t *testing.T) {
	t.Parallel()
	program := testkit.HIP63(t, "gfx942", source, "-O2")
	endless := []string{"--gpu=gfx942", "--", "sh", "-c", `"$0"; exec sleep 1000`, program}
	const notPrinted = `^Breakpoint 1: compute\n\[` // the program prints after compute
	converse(t, endless, "start", `fill\(`, "start x", "there is no dispatch x")
	converse(t, endless,
		"break compute", "", "run", notPrinted, "delete", "^$",
		"kill", "^$",
		"continue", "^This is the end of the recording",
		"who $arg1[131]", `New value = 999\n`,
	)
	converse(t, []string{"--", program}, "run", "^260 999\nThis is the end of the recording")
	converse(t, []string{"--timeout=1m", "--", program}, "start", `^260 999\n.*fill\(`)
	if r := testkit.Exec(t, "sh", "-c", `echo run | "$0" debug -- true`, testkit.Softwave(t)); r.Code != 125 || !strings.Contains(r.Stderr, "no dispatch") {
		t.Errorf("a program with no kernel: %v", r)
	}
}

func TestWavesAndInlinedFrames(t *testing.T) {
	t.Parallel()
	converse(t, []string{recording(t, "gfx1100", "-O2")},
		"start", `fill\(int\*, int\)`,
		"break twice if threadIdx.x == 40", "Breakpoint 1",
		"continue", `wave 1, lane 8`,
		"backtrace", `#0  twice\(int\)`+at(t, "in twice")+`#1  compute.*`+at(t, "the call"),
		"info threads", `  1  group \(0,0,0\), wave 0, at a barrier.*\* 2  group \(0,0,0\), wave 1, ready`,
		"print/x $exec", `= 0xffffffff\n`,
		"thread 1", `wave 0, lane 0`,
		"thread 3", "there is no wave 3",
	)
}

func TestStopsAtFaultsAndFindings(t *testing.T) {
	t.Parallel()
	converse(t, []string{recording(t, "gfx942", "-O2", "wild")},
		"run", `wrote 4 bytes.*`+at(t, "the wild store"),
		"print $arg2", `= -1\n`,
	)
	converse(t, []string{"--check", recording(t, "gfx942", "-O2", "early", "read")},
		"run", `Finding, .*`+at(t, "the unwritten load"),
	)
}

func TestRecordingNamesNoFileOutsideSource(t *testing.T) {
	t.Parallel()
	path, stop := recording(t, "gfx942", "-O0"), "break compute\nrun"
	converse(t, []string{path}, stop, `// the first line\n`)
	converse(t, []string{"--source", t.TempDir(), path}, stop, at(t, "the first line")+"$", "list", "the source is not here")
}
