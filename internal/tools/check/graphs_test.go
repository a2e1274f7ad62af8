package check_test

import (
	"fmt"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

const randomGraphs = "testdata/random_graphs.hip"

func TestRandomGraphsRaceExactlyWhereAnEdgeIsMissing(t *testing.T) {
	t.Parallel()
	program := testkit.HIP63(t, "gfx90a", randomGraphs, "-std=c++17")
	for _, way := range []string{"buggy", "fixed"} {
		o, lanes := runCheck(t, "--", program, way), 0
		for _, f := range o.Findings {
			if lanes += f.Count; f.Kind != "race" {
				t.Errorf("%s: %s", way, f.Message)
			}
		}
		if o.Stdout != fmt.Sprintln(lanes) || (lanes > 0) != (way == "buggy") {
			t.Errorf("%s: %d lanes race, and the program has planted %q", way, lanes, o.Stdout)
		}
	}
}

// HIP 5.2 numbers the kinds of node from one, so its fills look like later versions' host nodes.
func TestAFillBesideAKernelIsUncheckedUnderHIP5(t *testing.T) {
	t.Parallel()
	o := runCheck(t, "--", testkit.HIP52(t, "gfx90a", randomGraphs, "-std=c++17"), "fill")
	wantFindings(t, o, "unchecked: nodes that may run at once")
}
