package rewrite

import (
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Name is the kernel's, for a message.
func (o *Outcome) Name() string { return report.OneLine(codeobject.Demangle(o.Kernel.Name)) }

// Rounding says how the kernel's results may differ. It is empty if they may not.
func (o *Outcome) Rounding() string { return o.joined(true) }

func (o *Outcome) joined(rounding bool) string {
	var texts []string
	for _, n := range o.Notes {
		if n.Rounding == rounding {
			texts = append(texts, n.Text)
		}
	}
	return strings.Join(texts, "; ")
}

// Messages gives a line for the kernel's refusal, or else one for each kind of note that it has.
func (o *Outcome) Messages() (lines []string) {
	if o.Refusal != "" {
		return []string{fmt.Sprintf("refused %s: it %s", o.Name(), report.OneLine(o.Refusal))}
	}
	if text := o.Rounding(); text != "" {
		lines = append(lines, fmt.Sprintf("rounding may differ in %s: %s", o.Name(), text))
	}
	if text := o.joined(false); text != "" {
		lines = append(lines, fmt.Sprintf("note on %s: it %s", o.Name(), strings.ReplaceAll(text, "; ", "; it ")))
	}
	return lines
}

// Tally counts the kernels of any number of results.
type Tally struct{ Written, Refused, Rounding int }

// Add counts those of one.
func (t *Tally) Add(r *Result) {
	for i := range r.Kernels {
		switch k := &r.Kernels[i]; {
		case k.Refusal != "":
			t.Refused++
		case k.Rounding() != "":
			t.Rounding++
			fallthrough
		default:
			t.Written++
		}
	}
}

func (t Tally) String() string {
	text := fmt.Sprintf("%d of %d kernels", t.Written, t.Written+t.Refused)
	if t.Rounding > 0 {
		text += fmt.Sprintf(", of which %d may round otherwise", t.Rounding)
	}
	return text
}
