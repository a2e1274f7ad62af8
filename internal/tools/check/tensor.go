package check

import (
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/waits"
)

// This file holds what gfx1250 adds: tensor instructions, and barriers other than the group's. The order that those barriers
// give is not followed. So a run that uses one says so, and from then on makes no finding that the order could disprove.

// noteUnfollowed adds a probe for each of the block's instructions that is not wholly checked.
func (r *rewriter) noteUnfollowed() {
	for i := range r.Instructions {
		switch in := &r.Instructions[i]; {
		case in.Again:
		case in.UsesOtherBarrier():
			r.noteOtherBarrier()
		case in.Is(isa.MovesTensor) && in.Is(isa.FromLDS):
			r.noteGap(tensorStore, "stored a tensor, and softwave does not follow for how long that reads LDS", finding.MissingWait)
		}
	}
}

func (r *rewriter) noteOtherBarrier() {
	r.noteGap(otherBarrier, "used a named barrier, its cluster's, or one in LDS, and softwave does not follow the order that those give",
		finding.Race, finding.Barrier, finding.MissingWait)
}

func (r *rewriter) noteGap(g gap, why string, tools ...finding.Kind) {
	r.call(r.Int(1), 0, true, nil, func(w *watcher, _ engine.Call) {
		if w.first(g) {
			w.uncheckedRun(why, tools...)
		}
	})
}

// followTensor is for a tensor instruction's write to LDS. All of its rounds make one write, which may be empty.
func (r *rewriter) followTensor(a *access) {
	if a.value.Op == ir.Atomic {
		a.route = waits.NoRoute
		r.noteOtherBarrier()
	} else if a.continues = true; r.kernel.waits != nil && !r.Instructions[r.next].Again {
		r.call(r.Int(1), 0, true, nil, func(w *watcher, _ engine.Call) { w.group.waits.Waves[w.wave].Wrote(a.site.PC, a.route, nil, false) })
	}
}
