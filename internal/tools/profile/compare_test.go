package profile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestCompare(t *testing.T) {
	const card, untimed = `"model":{"name":"A","digest":"1"},`, ""
	kernel := func(name string, microseconds, instructions int) string {
		return fmt.Sprintf(`{"kernel":%q,"modelled_seconds":%de-6,"counters":{"instructions":%d}}`, name, microseconds, instructions)
	}
	file := func(model string, kernels ...string) string {
		path := filepath.Join(t.TempDir(), jsonName)
		if err := os.WriteFile(path, fmt.Appendf(nil, `{"version":1,"target":"gfx942","sample":1,%s"kernels":[%s]}`, model, strings.Join(kernels, ",")), 0o666); err != nil {
			t.Fatal(err)
		}
		return path
	}
	one := kernel("k", 100, 1000)
	base, two := file(card, one), file(card, one, kernel("other", 50, 500))
	for name, c := range map[string]struct {
		old, now, thresholds string
		worse                bool
		want                 string
	}{
		"slower":                       {base, file(card, kernel("k", 103, 900)), "", true, "WORSE  k: time 100 µs -> 103 µs (+3.00%)"},
		"a little slower":              {base, file(card, kernel("k", 101, 1000)), "", false, "ok     k: time"},
		"within a threshold":           {base, file(card, kernel("k", 103, 2000)), "4", false, "ok     k: time"},
		"time by its name":             {base, file(card, kernel("k", 101, 1000)), "4 modelled_seconds=0", true, "WORSE  k: time"},
		"faster, with more work":       {base, file(card, kernel("k", 50, 2000)), "", false, "       k: instructions 1000 -> 2000"},
		"a counter that is named":      {base, file(card, kernel("k", 50, 2000)), "instructions=10", true, "WORSE  k: instructions"},
		"renamed and slower":           {base, file(card, kernel("new", 110, 1000)), "", true, "WORSE  (all kernels): time"},
		"joined and faster":            {two, file(card, kernel("k", 120, 1400)), "", false, "gone   other"},
		"renamed, beside a slower one": {two, file(card, kernel("k", 103, 1000), kernel("new", 49, 500)), "1.5", true, "WORSE  k: time"},
		"no times, and the same":       {file(untimed, one), base, "", false, "has no modelled times, so counters are judged"},
		"no times, and more work":      {file(untimed, one), file(card, kernel("k", 50, 1015)), "", true, "WORSE  k: instructions"},
		"no times, within a threshold": {base, file(untimed, kernel("k", 500, 1015)), "2", false, "ok     k: instructions"},
		"no times, though asked for":   {file(untimed, one), base, "modelled_seconds=2", false, "modelled_seconds cannot be compared"},
		"another card":                 {base, file(`"model":{"name":"B","digest":"2"},`, kernel("k", 200, 1000)), "", false, "of A and the other of B, so counters"},
		"other parameters":             {base, file(`"model":{"name":"A","digest":"2"},`, kernel("k", 200, 1000)), "", false, "different models of A"},
		"another release":              {base, file(`"model":{"name":"A","digest":"1","softwave":"9"},`, kernel("k", 200, 1000)), "", true, "may model time differently"},
		"unmeasured":                   {base, file(`"model":{"name":"A","digest":"1","unmeasured":"a guess"},`, kernel("k", 50, 1000)), "", false, "100 µs* -> 50 µs* (-50.00%)\n* a guess"},
		"other kernels picked":         {base, file(card+`"kernel_pattern":"k",`, one), "", false, "make both the same way"},
	} {
		changes, worse, err := Compare(c.old, c.now, testkit.Must[Thresholds](t)(ParseThresholds(strings.Fields(c.thresholds))))
		if said := fmt.Sprintln(strings.Join(changes, "\n"), err); worse != c.worse || !strings.Contains(said, c.want) {
			t.Errorf("%s: worse is %t, and it says:\n%s", name, worse, said)
		}
	}
}
