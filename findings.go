package softwave

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/check"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Finding is a bug at one place, as it was first seen in a launch.
type Finding struct {
	// Kind is out-of-bounds, uninitialized, race, barrier, missing-wait, hazard, nan, deadlock or fault.
	// It is unchecked if softwave could not check something.
	Kind    string `json:"kind"`
	Kernel  string `json:"kernel"`
	Message string `json:"message"` // one sentence
	Place
	Count uint64 `json:"count"` // how often it happened
	// Text is the whole finding, in the lines that `softwave check` prints.
	Text string `json:"text"`
}

func (f Finding) String() string { return f.Text }

// ofRuntime is the kinds of finding that only a program's calls of HIP can cause.
var ofRuntime = []finding.Kind{finding.UseAfterFree, finding.Leak, finding.APIError, finding.IgnoredAtomic}

func (g *GPU) newChecker() (*check.Checker, error) {
	names := g.options.Tools
	switch {
	case !g.options.Check && len(names)+len(g.options.Suppress) > 0:
		return nil, errors.New("tools or suppressions are given, but checking is off")
	case !g.options.Check:
		return nil, nil
	case names == nil:
		names = []string{"all"}
	case len(names) == 0:
		return nil, errors.New("the list of tools names no kind of finding; leave it out to look for all")
	}
	tools, err := check.ParseTools(names)
	if err != nil {
		return nil, err
	}
	for _, kind := range ofRuntime {
		delete(tools, kind)
	}
	if len(tools) == 0 {
		return nil, fmt.Errorf("%s are found only in a whole program; use `softwave check`", finding.List(ofRuntime))
	}
	o := check.Options{Tools: tools, Sources: report.AllSources(), Locate: g.locate}
	for _, path := range g.options.Suppress {
		rules, err := finding.ReadRules(path)
		if err != nil {
			return nil, err
		}
		o.Rules = append(o.Rules, rules...)
	}
	return check.New(o), nil
}

func (g *GPU) locate(address uint64) (*codeobject.Object, uint64) { return g.device.Locate(address) }

// loans lists all that a launch can reach, which may be more than its arguments point to.
func (k *Kernel) loans(args []any) (loans []check.Loan) {
	g := k.module.gpu
	for _, b := range g.buffers {
		name := "one that no argument points to"
		if i := slices.IndexFunc(args, b.isIn); i >= 0 {
			name = k.label(i)
		}
		if b.region.Size > 0 {
			loans = append(loans, check.Loan{Region: b.region, Name: cmp.Or(b.Name, name)})
		}
	}
	for _, r := range g.device.OutputRegions() {
		loans = append(loans, check.Loan{Region: r})
	}
	return loans
}

func (b *Buffer) isIn(arg any) bool {
	switch arg := arg.(type) {
	case *Buffer:
		return arg == b
	case Pointer:
		return arg.Buffer == b
	}
	return false
}

func (r *Result) setFindings(found *finding.Report) {
	r.report = found
	for _, f := range found.Findings {
		nowhere := new([3]uint32)
		place := placeOf(f.At.Frames, *cmp.Or(f.At.Group, nowhere), *cmp.Or(f.At.Thread, nowhere))
		r.Findings = append(r.Findings, Finding{string(f.Kind), f.Kernel, f.Message, place, f.Count.Load(), f.Text(found.Sources)})
	}
}

// Checked says whether the kernel started under [Options.Check].
func (r Result) Checked() bool { return r.report != nil && r.report.KernelsChecked > 0 }

// Summary is one line on what was checked and found.
func (r Result) Summary() string {
	if !r.Checked() {
		return "the launch was not checked"
	}
	return r.report.Summary()
}

// WriteReport writes the findings as `softwave check` does. The format is text, json or sarif.
func (r Result) WriteReport(w io.Writer, format string) error {
	switch {
	case finding.Formats[format] == nil:
		return fmt.Errorf("there is no format %q; give text, json or sarif", format)
	case !r.Checked():
		return errors.New(r.Summary())
	}
	return finding.Formats[format](r.report, w)
}
