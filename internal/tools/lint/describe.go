package lint

import (
	"fmt"
	"path/filepath"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// This file puts findings into words.

// placed is a kind of finding at an address. Each is reported once, however many kernels reach it.
type placed struct {
	kind finding.Kind
	pc   uint64
}

// mostFindings is how many of each kind one kernel may have.
const mostFindings = 1000

func (o *object) describe(r *routine, g *cfg.Graph, waits []cfg.MissingWait, hazards []cfg.Hazard) {
	for _, w := range waits[:min(len(waits), mostFindings)] {
		o.missingWait(r, g, &w)
	}
	for _, h := range hazards[:min(len(hazards), mostFindings)] {
		if f := o.pair(finding.Hazard, r, g, h.PC, h.Deed(), finding.Earlier, h.Earlier); f != nil {
			f.Advice = h.Remedy(f.At.Instruction)
			o.add(f)
		}
	}
	for _, gap := range g.Gaps[:min(len(g.Gaps), mostFindings)] {
		o.unchecked(r, gap.PC, gap.Why)
	}
	if max(len(waits), len(hazards), len(g.Gaps)) > mostFindings {
		o.unchecked(r, r.entry, fmt.Sprintf("has more than %d findings of one kind, and the rest are left out", mostFindings))
	}
}

func (o *object) missingWait(r *routine, g *cfg.Graph, w *cfg.MissingWait) {
	did, role := finding.BeforeLoad(w.Register.String(), w.Misuse == cfg.Overwrites), "loaded"
	switch w.Misuse {
	case cfg.Uses, cfg.Overwrites:
	case cfg.Signals:
		did, role = "came to a barrier before waiting for its write to LDS", "written"
	case cfg.Returns:
		did = fmt.Sprintf("returned before waiting for its load of %v", w.Register)
	case cfg.Calls:
		if !o.conventional {
			o.unchecked(r, w.PC, fmt.Sprintf("calls through a pointer while %v is being loaded, and not every function begins with a wait", w.Register))
		}
		return
	}
	if f := o.pair(finding.MissingWait, r, g, w.PC, did, role, w.Earlier); f != nil {
		f.Advice = finding.WaitFor(w.Wait.Counter.Name(o.arch), w.Wait.Left, f.At.Instruction)
		o.add(f)
	}
}

// pair begins a finding about two instructions. It is nil if the place already has one of that kind.
func (o *object) pair(kind finding.Kind, r *routine, g *cfg.Graph, pc uint64, did, role string, earlier uint64) *finding.Finding {
	f := o.finding(kind, r, pc, did)
	if f != nil {
		other := o.place(role, r, earlier)
		f.Other, f.At.Instruction, other.Instruction = &other, text(g, pc), text(g, earlier)
	}
	return f
}

func text(g *cfg.Graph, pc uint64) string {
	i, _ := g.At(pc)
	return g.Target.Print(&g.Ops[i].Inst)
}

// finding begins one in the routine that holds an address. It is nil if the place already has one of that kind.
func (o *object) finding(kind finding.Kind, from *routine, pc uint64, did string) *finding.Finding {
	if o.said[placed{kind, pc}] {
		return nil
	}
	o.said[placed{kind, pc}] = true
	r, noun := o.routineAt(pc, from), "kernel"
	if r.kernel == nil {
		noun = "function"
	}
	name := codeobject.Demangle(r.name)
	return &finding.Finding{Kind: kind, Kernel: name, Message: fmt.Sprint(noun, " ", name, " ", did), At: o.place("", from, pc)}
}

func (o *object) place(role string, from *routine, pc uint64) finding.Place {
	r := o.routineAt(pc, from)
	return finding.Place{Role: role, Frames: report.WithLines(o.Frames(pc)), Code: report.OffsetIn(r.name, pc-r.entry)}
}

func (o *object) add(f *finding.Finding) {
	f.Program, f.Target, f.Unit = o.path, o.id, "place"
	if f.Kind == finding.Unchecked {
		f.Message, f.Tools = f.Message+"; not checked for "+finding.List(tools), tools
	}
	o.found.Add(f).Count.Add(1)
}

// unchecked is about a place from which the code could not be followed. The reason follows the routine's name.
func (o *object) unchecked(r *routine, pc uint64, why string) {
	if f := o.finding(finding.Unchecked, r, pc, why); f != nil {
		o.add(f)
	}
}

// uncheckedWhole is about the code object.
func (o *object) uncheckedWhole(why, advice string) {
	o.add(&finding.Finding{Kind: finding.Unchecked, Message: why, At: finding.Place{Code: filepath.Base(o.path)}, Advice: advice})
}
