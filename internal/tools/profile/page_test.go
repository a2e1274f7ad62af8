package profile

import (
	"encoding/csv"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/report"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
)

func TestThePageAndTheCSVKeepNamesAsText(t *testing.T) {
	t.Parallel()
	const name, line, runs = `=1+2,"</script><img src=x onerror=alert(1)><!--`, "y = <b>x</b> & 1;", 100_000
	dir := t.TempDir()
	source := filepath.Join(dir, "<i>a,b.hip")
	m, _ := model.Named("gfx1100")
	some, at := count.Counters{count.Instructions: 5, count.F32: 64}, Place{File: source, Line: 1}
	k := &Kernel{Name: name, Short: name, Metadata: new(codeobject.Kernel), Counters: some}
	k.Instructions = []*Instruction{{Text: "v_add_f32 v0, v0, v1", Frames: []codeobject.Frame{{File: source, Line: 1}}, Cost: Cost{some, Spent{timing.WaitingForLDS: 0.05}}}}
	p := &Profile{Model: m, Sample: 1, Queues: []Queue{{Name: "queue 1"}}, Kernels: []*Kernel{k}, Advice: []Advice{{Kind: "spills", Kernel: name, Short: name, Place: at}}}
	p.sources = report.AllSources()
	for i := range runs {
		time := timing.Estimate{Start: float64(i) * 1e-6, Seconds: 1e-6, Bound: timing.L2, Busy: [timing.Units]float64{timing.L2: 0.75e-6}, Bytes: [timing.Units]float64{timing.L2: 120}}
		k.Largest = &Dispatch{Work: Work{Time: time}, Kernel: k, LaunchedAt: []Place{at}}
		p.Dispatches, p.Ranges = append(p.Dispatches, k.Largest), append(p.Ranges, &Range{Name: "<b>step", KernelSeconds: 1e-6, Spans: []*Span{{}}})
	}
	k.Runs = p.Dispatches
	k.settle()
	if err := os.WriteFile(source, []byte(line), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := p.Write(dir); err != nil {
		t.Fatal(err)
	}
	table, _ := os.ReadFile(dir + "/kernels.csv")
	if rows, err := csv.NewReader(strings.NewReader(string(table))).ReadAll(); err != nil || len(rows) != runs+1 || rows[0][2] != "Kernel_Name" || rows[1][2] != "'"+name {
		t.Errorf("%v: %.600s", err, table)
	}

	// The page's own policy lets it load nothing, so this is also how it looks offline.
	r := testkit.Exec(t, testkit.Tool(t, "chromium", "chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
		"--user-data-dir="+t.TempDir(), "--dump-dom", "file://"+dir+"/report.html")
	page, _, _ := strings.Cut(r.Stdout, `<script id="data"`)
	page = regexp.MustCompile(` title="[^"]*"`).ReplaceAllString(page, "")
	if strings.Contains(page, "<img") || strings.Contains(page, "<b>") || strings.Contains(page, "<i>") || !strings.Contains(page, "<circle") {
		t.Errorf("the page has markup from a name, or no roofline:\n%s\n%s", page, r.Stderr)
	}
	for text, times := range map[string]int{
		name: 5, line: 1, source: 1, "v_add_f32": 1, "100000 dispatches": 1, "<b>step": 1, "launched at <i>a,b.hip:1": 1,
		"would take 100 ms*": 1, timing.Unmeasured(m): 1, "L2, 75%": 2, "12 MB": 1, "120 MB/s": 1, "stall: LDS": 1, "vector f32: ": 1,
	} {
		if got := strings.Count(html.UnescapeString(page), text); got != times {
			t.Errorf("the page shows %q %d times, want %d", text, got, times)
		}
	}
	if elements := strings.Count(page, "</"); elements > 500 {
		t.Errorf("the page has %d elements, so it grows with the dispatches", elements)
	}
}
