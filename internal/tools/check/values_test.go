package check_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestNaNsAndValuesFromInactiveLanes(t *testing.T) {
	const source = "testdata/values.hip"
	marked := map[string][]string{}
	for i, line := range strings.Split(string(testkit.Must[[]byte](t)(os.ReadFile(source))), "\n") {
		if _, kind, ok := strings.Cut(line, "  //! "); ok {
			marked[kind] = append(marked[kind], fmt.Sprintf("%s values.hip:%d", kind, i+1))
		}
	}
	nans, lanes := marked["nan"], marked["uninitialized"]
	if len(nans) < 5 || len(lanes) < 5 {
		t.Fatalf("there are only %d and %d marks", len(nans), len(lanes))
	}
	targets := []string{"gfx942", "gfx1100"}
	if *exhaustive {
		targets = append(targets, "gfx90a", "gfx1030", "gfx1201")
	}
	for _, target := range targets {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			program := testkit.HIP63(t, target, source, "-std=c++17")
			expect(t, runCheck(t, "--", program, "buggy"), lanes...)
			expect(t, runCheck(t, "--heat=1", "--", program, "buggy"), lanes...)
			expect(t, runCheck(t, "--tools=nan", "--", program, "buggy"), nans...)
			expect(t, runCheck(t, "--tools=all,nan", "--heat=1", "--", program, "buggy"), append(nans[:len(nans):len(nans)], lanes...)...)
			expect(t, runCheck(t, "--tools=all,nan", "--", program, "fixed"))
		})
	}
}
