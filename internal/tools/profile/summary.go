package profile

import (
	"fmt"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/report"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
)

// briefLine is the most characters of a name or a place in a message.
const briefLine = 80

func scaled(n uint64) string {
	x, unit := float64(n), 0
	for ; x >= 999.5; unit++ {
		x /= 1000
	}
	return strings.TrimSpace(fmt.Sprintf("%.3g%c", x, " kMGTPE"[unit]))
}

// duration gives a modelled time. It has a star if the caveat is not empty, and footnote then explains that.
func duration(seconds float64, caveat string) string {
	units, star := []string{"s", "ms", "µs", "ns"}, ""
	for ; seconds < 0.9995 && len(units) > 1; units = units[1:] {
		seconds *= 1000
	}
	if caveat != "" {
		star = "*"
	}
	if seconds >= 100 {
		return fmt.Sprintf("%.0f %s%s", seconds, units[0], star)
	}
	return fmt.Sprintf("%.3g %s%s", seconds, units[0], star)
}

func footnote(caveat string) string { return "* " + report.OneLine(caveat) }

// bound says what bounds some work and, if that is a unit, how near its peak that is.
func bound(t *timing.Estimate) string {
	if t.Bound >= timing.Units {
		return t.Bound.String()
	}
	return fmt.Sprintf("%v (%.0f%% of peak)", t.Bound, 100*t.Busy[t.Bound]/t.Seconds)
}

// costliestLine names the kernel's line that has most time, and what its waves mostly do there.
func (k *Kernel) costliestLine() string {
	var worst Line
	for _, l := range k.Lines() {
		if l.Line != 0 && l.Spent.total() > worst.Spent.total() {
			worst = *l
		}
	}
	if worst.Line == 0 {
		return ""
	}
	most := timing.Issuing
	for activity := range timing.Activities {
		if worst.Spent[activity] > worst.Spent[most] {
			most = activity
		}
	}
	return fmt.Sprintf("%s (%.0f%%, %v)", worst.brief(), 100*worst.Spent.total()/k.Time.Seconds, most)
}

// Summary is a few lines for the terminal.
func (p *Profile) Summary(dir string) string {
	const most = 5
	var text strings.Builder
	fmt.Fprintf(&text, "softwave: %s on %s", report.Count(len(p.Dispatches), "kernel run"), report.OneLine(p.Model.Name))
	if kernels, _ := p.seconds(); kernels > 0 {
		fmt.Fprintf(&text, ", modelled at %s", duration(kernels, p.caveat()))
	}
	if p.Sample > 1 {
		fmt.Fprintf(&text, ", estimated from one group in %d", p.Sample)
	}
	fmt.Fprintf(&text, "; see %s\n", filepath.Join(dir, "report.html"))
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for i, k := range p.Kernels[:min(len(p.Kernels), most)] {
		if i == 0 {
			_, _ = fmt.Fprintln(table, "  kernel\truns\ttime\tbound by\tinstructions\tflops\tbytes\tcostliest line")
		}
		_, _ = fmt.Fprintf(table, "  %s\t%d\t%s\t%s\t%s\t%s\t%s\t%s\n", cut(k.Short, briefLine), len(k.Runs), duration(k.Time.Seconds, p.caveat()), bound(&k.Time),
			scaled(k.Counters[count.Instructions]), scaled(k.Flops()), scaled(k.Counters[count.BytesRead]+k.Counters[count.BytesWritten]), k.costliestLine())
	}
	_ = table.Flush() // a strings.Builder does not fail
	for _, a := range p.Advice[:min(len(p.Advice), most)] {
		gain := "saves no modelled time at this size"
		if a.Saved > 0 {
			gain = "saves up to " + duration(a.Saved, p.caveat())
		}
		where := cut(a.String(), briefLine)
		if a.Short != "" {
			where += " in " + cut(a.Short, briefLine)
		}
		fmt.Fprintf(&text, "  %s at %s: %s\n    %s (%s)\n", a.Kind, where, a.Evidence, a.Change, gain)
	}
	if len(p.Kernels) > most || len(p.Advice) > most {
		fmt.Fprintf(&text, "  the page has all %s and %s of advice\n", report.Count(len(p.Kernels), "kernel"), report.Count(len(p.Advice), "piece"))
	}
	if p.caveat() != "" && len(p.Kernels)+len(p.Advice) > 0 {
		fmt.Fprintf(&text, "  %s\n", footnote(p.caveat()))
	}
	if p.Unpicked > 0 {
		fmt.Fprintf(&text, "softwave: --kernel left out %s\n", report.Count(p.Unpicked, "kernel run"))
	}
	for _, what := range p.Uncounted {
		fmt.Fprintf(&text, "softwave: not counted: %s\n", report.OneLine(what))
	}
	return text.String()
}
