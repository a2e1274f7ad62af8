package finding

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Formats holds the ways to write a report, by name.
var Formats = map[string]func(*Report, io.Writer) error{"text": (*Report).writeText, "json": (*Report).writeJSON, "sarif": (*Report).writeSARIF}

// Summary is one line on what was checked and found.
func (r *Report) Summary() string {
	found := "no findings"
	if len(r.Findings) > 0 {
		found = report.Count(len(r.Findings), "finding")
	}
	checked, tools := report.Count(r.KernelsChecked, "kernel run"), append(slices.Clip(r.Tools), Fault)
	if r.Static {
		checked, tools = fmt.Sprintf("%s (%s of code)", report.Count(r.KernelsChecked, "kernel"), report.Count(r.CodeBytes, "byte")), r.Tools
	}
	text := found + " in " + checked
	if r.Suppressed > 0 {
		text += fmt.Sprintf(", and %d suppressed", r.Suppressed)
	}
	text += "; checked for " + List(tools)
	if r.KernelsLeftOut > 0 {
		text += "; --kernel or --exclude left out " + report.Count(r.KernelsLeftOut, "run")
	}
	if r.Note != "" {
		text += "; " + r.Note
	}
	return text
}

// List puts kinds into a sentence.
func List(kinds []Kind) string {
	var text string
	for i, k := range kinds {
		switch {
		case i == 0:
		case i == len(kinds)-1:
			text += " and "
		default:
			text += ", "
		}
		text += string(k)
	}
	return text
}

func (r *Report) writeText(w io.Writer) error {
	var lines []string
	for _, f := range r.Findings {
		lines = append(append(lines, f.lines(r.Sources)...), "")
	}
	for _, line := range append(lines, "softwave: "+r.Summary()) {
		if _, err := fmt.Fprintln(w, report.OneLine(line)); err != nil {
			return err
		}
	}
	return nil
}

// Text is the finding as a report in text shows it, with no newline at the end.
func (f *Finding) Text(sources report.Sources) string {
	lines := f.lines(sources)
	for i, line := range lines {
		lines[i] = report.OneLine(line)
	}
	return strings.Join(lines, "\n")
}

func (f *Finding) lines(sources report.Sources) []string {
	lines := []string{fmt.Sprintf("softwave: %s: %s", f.Kind, report.Shorten(f.Message))}
	for _, p := range f.places() {
		lines = append(lines, p.lines(sources)...)
	}
	var facts []string
	switch b := f.Buffer; {
	case b == nil:
	case b.Space == "global":
		facts = append(facts, fmt.Sprintf("offset %d of the %d-byte buffer %#x", b.Offset, b.Size, b.Address))
	default:
		facts = append(facts, fmt.Sprintf("offset %d of %d bytes of %s", b.Offset, b.Size, strings.Replace(b.Space, "lds", "LDS", 1)))
	}
	if f.Target != "" {
		facts = append(facts, fmt.Sprintf("in the code for %s in %s", f.Target, report.ShortPath(f.Program)))
	}
	count := strings.Replace(report.Count(f.Count.Load(), f.Unit), "sss", "sses", 1)
	lines = append(lines, "  "+strings.Join(append(facts, count+" in all"), "; "))
	if f.Advice != "" {
		lines = append(lines, "  "+f.Advice)
	}
	return lines
}

func (p *Place) lines(sources report.Sources) (lines []string) {
	if p.Role == Passed {
		return []string{"  the buffer is " + p.Code}
	}
	word := strings.TrimSpace(p.Role + " at")
	for frames := p.ownFrames(); len(frames) > 0; {
		f, indent := frames[0], "    from"
		if len(lines) == 0 {
			indent = "  " + word
		}
		if folded, n := fold(frames); n > 0 && len(lines) > 0 {
			lines, frames = append(lines, "    through "+folded), frames[n:]
		} else if len(lines) >= mostFrames {
			lines, frames = append(lines, "    and "+report.Count(len(frames), "more frame")), nil
		} else {
			lines, frames = append(lines, strings.TrimRight(fmt.Sprintf("%s %s:%d    %s", indent, report.ShortPath(f.File), f.Line, sources.Line(f)), " ")), frames[1:]
		}
	}
	if len(p.Frames) == 0 {
		lines = append(lines, strings.TrimRight(fmt.Sprintf("  %s %s    %s", word, report.Shorten(p.Code), p.Instruction), " "))
	}
	switch {
	case p.Group != nil && p.Wave:
		lines = append(lines, fmt.Sprintf("    group %s, the wave of thread %s", report.Triple(*p.Group), report.Triple(*p.Thread)))
	case p.Group != nil:
		lines = append(lines, fmt.Sprintf("    group %s, thread %s", report.Triple(*p.Group), report.Triple(*p.Thread)))
	}
	return lines
}

// mostFrames bounds the lines of a place. JSON has them all.
const mostFrames = 5

// fold describes the frames of libraries that some begin with, and counts them.
func fold(frames []codeobject.Frame) (text string, n int) {
	var names []string
	for ; n < len(frames) && report.OfLibrary(frames[n].File); n++ {
		if name := report.LibraryOf(frames[n].File); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return report.Count(n, "frame") + " of " + strings.Join(names[:min(len(names), 4)], ", "), n
}
