package machine_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// marked is a pattern for the report of the line of a file that ends with a comment.
func marked(t *testing.T, file, comment string) string {
	t.Helper()
	source, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	before, _, found := strings.Cut(string(source), "// "+comment)
	if !found {
		t.Fatalf("no line is marked %q", comment)
	}
	return fmt.Sprintf(`testdata/%s:%d +\S.*// %s`, file, strings.Count(before, "\n")+1, comment)
}

func TestFaults(t *testing.T) {
	t.Parallel()
	const aborted = 134
	eachHIP(t, func(t *testing.T, h hip) {
		program := h.build(t, "faults.hip")
		for _, c := range []struct {
			args   []string
			code   int
			stderr []string
		}{
			{[]string{program, "write"}, aborted, []string{
				`^softwave: kernel wild\(int\*, int\*\) wrote 4 bytes at address 0x123456780, which is not GPU memory\n`,
				`at ` + marked(t, "faults.hip", "the store"), `from ` + marked(t, "faults.hip", "the call"), `group \(3,0,0\), thread \(70,0,0\)\n`,
				`Memory access fault by GPU node-1 .* on address 0x123456000`,
			}},
			{[]string{program, "null"}, aborted, []string{`read 4 bytes at address 0x0, through a null pointer`, marked(t, "faults.hip", "the load"), `and 63 more threads`}},
			{[]string{program, "freed"}, aborted, []string{`kernel load\(.* read 4 bytes`}},
			{[]string{program, "assertion"}, aborted, []string{`threadIdx.x != n`, `kernel insist\(int\) aborted`, `thread \(5,0,0\)`}},
			{[]string{program, "unknown_instruction"}, 125, []string{`kernel strange\(int\) reached an instruction .*(?i:bfff0000)`, `offset 0x[0-9a-f]+ of strange\(int\)`}},
			{[]string{program, "unknown_instruction_not_reached"}, 0, []string{`^$`}},
			{[]string{"--timeout=4s", program, "hang"}, 124, []string{`timed out after \d+s`, `kernel forever\(.* had finished 0 of 2 groups`, marked(t, "faults.hip", "the loop")}},
			{[]string{"--gpu=gfx1030", program, "write"}, 125, []string{`no code for gfx1030, only for ` + h.target + `; run it with --gpu ` + h.target}},
		} {
			t.Run(c.args[len(c.args)-1], func(t *testing.T) {
				t.Parallel()
				r := run(t, c.args...)
				if strings.Contains(r.Stderr, "no kernel was running") { // on a busy host, the program had yet to start
					r = run(t, append([]string{"--timeout=59s"}, c.args[1:]...)...)
				}
				if r.Code != c.code {
					t.Errorf("want exit code %d, got %v", c.code, r)
				}
				expectMatches(t, r.Stderr, c.stderr...)
				if strings.Contains(r.Stderr, "driver refused") {
					t.Errorf("an ioctl is blamed: %v", r)
				}
			})
		}
	})
}

func TestOneProcessFaultsAndOthersGoOn(t *testing.T) {
	t.Parallel()
	r := run(t, "sh", "-c", `"$1" threads & "$0" write; wait $! && "$1" graph`, hip52.build(t, "faults.hip"), hip52.build(t, "runtime.hip"))
	if r.Code != 0 || r.Stdout != "ok\nok\n" || !strings.Contains(r.Stderr, "kernel wild") {
		t.Error(r)
	}
}
