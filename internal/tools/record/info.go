package record

import (
	"fmt"
	"io"
	"strings"

	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Info lists some dispatches, and checks the whole file as it goes.
func (r *Reader) Info(s Selection, out io.Writer) error {
	const row = "%8v  %-18s  %-11s  %10v  %11v  %-8s  %s\n"
	arithmetic := ""
	if r.Start.Hardware() {
		arithmetic = ", with --arithmetic hardware"
	}
	_, err := fmt.Fprintf(out, "command: %s\ntarget:  %s%s\nmade by: softwave %s, in format %d\n\n"+row,
		report.OneLine(strings.Join(r.Start.Command, " ")), report.OneLine(r.Start.Target), arithmetic, report.OneLine(r.Start.Softwave), r.version,
		"dispatch", "threads", "block", "KiB seen", "KiB changed", "outcome", "kernel")
	if err != nil {
		return err
	}
	return r.each(s, func(d *Dispatch) error {
		var seen, changed uint64
		for _, a := range d.Memory {
			seen += a.Before.Pages.count()
			for _, e := range a.After {
				changed += e.Pages.count()
			}
		}
		name := d.name()
		if d.Order != nil {
			name += " [ordered]"
		}
		_, err := fmt.Fprintf(out, row, d.Number, fmt.Sprintf("%d,%d,%d", d.Grid[0], d.Grid[1], d.Grid[2]),
			fmt.Sprintf("%d,%d,%d", d.Block[0], d.Block[1], d.Block[2]), seen*pageSize>>10, changed*pageSize>>10, report.OneLine(string(d.Outcome)), name)
		return err
	})
}
