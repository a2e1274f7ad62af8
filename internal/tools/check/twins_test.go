package check_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

var (
	apart      = flag.Bool("apart", false, "also run each case as a program of its own")
	exhaustive = flag.Bool("exhaustive", false, "run the cases of each target in every way, not only in one")
)

type place struct {
	Role, File string
	Line       int
}

type found struct {
	Kind, Kernel, Message string
	place
	Count         int
	Group, Thread [3]int
	Buffer        struct{ Size, Offset int }
	Related       []place
}

type outcome struct {
	testkit.Result
	Kernels  int `json:"kernels_checked"`
	Findings []found
}

// runCheck runs softwave check, with flags up to and including --, and reads its JSON.
func runCheck(t *testing.T, args ...string) outcome {
	t.Helper()
	file := filepath.Join(t.TempDir(), "report.json")
	o := outcome{Result: testkit.Run(t, append([]string{"check", "--format", "json", "--output", file}, args...)...)}
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &o)
	}
	if err != nil {
		t.Fatalf("%v\n%v", err, o.Result)
	}
	return o
}

// marks gives "kind file:line" for each case's bug.
func marks(t *testing.T, pattern string) map[string]string {
	all := map[string]string{}
	files, _ := filepath.Glob(pattern)
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		// A mark belongs to the case that it is in, or else to the next.
		var inside, mark string
		for i, line := range strings.Split(string(text), "\n") {
			if m := regexp.MustCompile(`^CASE\((\w+)\)`).FindStringSubmatch(line); m != nil {
				inside = m[1]
			}
			if _, kind, ok := strings.Cut(line, "  //! "); ok {
				mark = fmt.Sprintf("%s %s:%d", kind, filepath.Base(file), i+1)
			}
			if inside != "" && (line == "}" || strings.HasPrefix(line, "CASE") && strings.HasSuffix(line, "}")) {
				all[inside], inside, mark = mark, "", ""
			}
		}
	}
	return all
}

// expect wants exactly the marked findings. A race or a missing wait may also
// make a wave use a value before it is there.
func expect(t *testing.T, o outcome, want ...string) {
	t.Helper()
	want = slices.DeleteFunc(want, func(s string) bool { return s == "" })
	missing := slices.Clone(want)
	for _, f := range o.Findings {
		at := fmt.Sprintf(" %s:%d", filepath.Base(f.File), f.Line)
		missing = slices.DeleteFunc(missing, func(s string) bool { return s == f.Kind+at })
		if !slices.Contains(want, f.Kind+at) && (f.Kind != "uninitialized" || !slices.Contains(want, "race"+at)) {
			t.Errorf("unexpected %s%s: %s", f.Kind, at, f.Message)
		}
	}
	if code := min(len(want), 1) * 66; len(missing) > 0 || o.Code != code || !strings.HasPrefix(o.Stdout, "ran ") {
		t.Errorf("missing %q; wanted exit code %d\n%v", missing, code, o.Result)
	}
}

func TestSeededBugsAreFoundAndTheirTwinsAreClean(t *testing.T) {
	all := marks(t, "testdata/*.h")
	bugs := slices.DeleteFunc(slices.Collect(maps.Values(all)), func(s string) bool { return s == "" })
	if len(bugs) < 60 {
		t.Fatalf("there are only %d marks", len(bugs))
	}
	builds := map[string]func(testing.TB, string, string, ...string) string{
		"gfx90a": testkit.HIP52, "gfx1030": testkit.HIP52, "gfx942": testkit.HIP63, "gfx1100": testkit.HIP63, "gfx1201": testkit.HIP63,
	}
	old := map[string]bool{"gfx90a": true, "gfx1030": true}
	ways := [][]string{{"--threads=4"}, {"--seed=1", "--engine=avx2"}, {"--heat=2", "--engine=avx2"}}
	for i, target := range slices.Sorted(maps.Keys(builds)) {
		build, ways := builds[target], ways
		if !*exhaustive {
			ways = ways[i%len(ways):][:1]
		}
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			program := build(t, target, "testdata/bugs.hip", "-std=c++17")
			bugs := slices.DeleteFunc(slices.Clone(bugs), func(mark string) bool { return old[target] && strings.Contains(mark, "graphs.h") })
			for _, how := range ways {
				if !testkit.Compiles() {
					how = how[:1:1]
				}
				expect(t, runCheck(t, append(how, "--", program, "buggy")...), slices.Clone(bugs)...)
				expect(t, runCheck(t, append(how, "--", program, "fixed")...))
			}
			for name, mark := range all {
				if *apart && slices.Contains(bugs, mark) {
					expect(t, runCheck(t, "--", program, "buggy", name), mark)
					expect(t, runCheck(t, "--", program, "fixed", name))
				}
			}
		})
	}
}
