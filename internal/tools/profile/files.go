package profile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Prepare makes the folder for a profile, and fails if that cannot be written.
func Prepare(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("cannot make the folder for the profile: %w", err)
	}
	f, err := os.CreateTemp(dir, ".probe")
	if err != nil {
		return fmt.Errorf("cannot write in the folder for the profile: %w", err)
	}
	return errors.Join(f.Close(), os.Remove(f.Name()))
}

var writers = map[string]func(*Profile, io.Writer) error{
	jsonName: (*Profile).writeJSON, "kernels.csv": (*Profile).writeCSV, "trace.json": (*Profile).writeTrace,
	"profile.pb.gz": (*Profile).writePprof, "report.html": (*Profile).writePage,
}

// unfinished ends the name of a file that is being written.
const unfinished = ".new"

// Files lists the paths that Write replaces.
func Files(dir string) (paths []string) {
	for name := range writers {
		paths = append(paths, filepath.Join(dir, name), filepath.Join(dir, name+unfinished))
	}
	return paths
}

// Write puts the profile's files in a folder. Each replaces its forerunner only once it is whole.
func (p *Profile) Write(dir string) error {
	var errs []error
	for name, write := range writers {
		path := filepath.Join(dir, name)
		f, err := os.Create(path + unfinished)
		if err == nil {
			w := bufio.NewWriter(f)
			if err = errors.Join(write(p, w), w.Flush(), f.Close()); err == nil {
				err = os.Rename(f.Name(), path)
			} else {
				_ = os.Remove(f.Name())
			}
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("cannot write %s: %w", path, err))
		}
	}
	return errors.Join(errs...)
}

// brief keeps a name to one short line.
func brief(name string) string {
	const most = 60
	runes := []rune(report.OneLine(name))
	if len(runes) > most {
		return string(runes[:most-3]) + "..."
	}
	return string(runes)
}

func scaled(n uint64) string {
	x, unit := float64(n), 0
	for ; x >= 999.5; unit++ {
		x /= 1000
	}
	return strings.TrimSpace(fmt.Sprintf("%.3g%c", x, " kMGTPE"[unit]))
}

// Summary is a few lines for the terminal.
func (p *Profile) Summary(dir string) string {
	const most = 5
	var text strings.Builder
	fmt.Fprintf(&text, "softwave: %s on %s", report.Count(len(p.Dispatches), "kernel run"), p.Model.Name)
	if p.Sample > 1 {
		fmt.Fprintf(&text, ", estimated from one group in %d", p.Sample)
	}
	fmt.Fprintf(&text, "; see %s\n", filepath.Join(dir, "report.html"))
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for i, k := range p.Kernels[:min(len(p.Kernels), most)] {
		if i == 0 {
			_, _ = fmt.Fprintln(table, "  kernel\truns\tinstructions\tflops\tbytes")
		}
		_, _ = fmt.Fprintf(table, "  %s\t%d\t%s\t%s\t%s\n", brief(k.Name), k.Dispatches, scaled(k.Counters[count.Instructions]),
			scaled(k.Flops()), scaled(k.Counters[count.BytesRead]+k.Counters[count.BytesWritten]))
	}
	_ = table.Flush() // a strings.Builder does not fail
	for _, a := range p.Advice[:min(len(p.Advice), most)] {
		fmt.Fprintf(&text, "  %s at %s: %s\n    %s\n", a.Kind, brief(a.String()), a.Evidence, a.Change)
	}
	if len(p.Kernels) > most || len(p.Advice) > most {
		fmt.Fprintf(&text, "  the page has all %s and %s of advice\n", report.Count(len(p.Kernels), "kernel"), report.Count(len(p.Advice), "piece"))
	}
	for _, what := range p.Uncounted {
		fmt.Fprintf(&text, "softwave: not counted: %s\n", report.OneLine(what))
	}
	return text.String()
}
