package engine

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
)

// This file drops a region whose checks often fail, so that it is made anew.

// missed drops the region of a check whose node has run out of credit.
func (w *worker) missed(m jit.Miss) {
	p := w.job.program
	check := p.unit.Check(m)
	w.context.Credits[m%jit.CreditCount] = 0
	p.drop(check.Owner.(*region), check.PC, check.Guess)
}

// drop goes back to plain code, in which a region's blocks are observed again.
func (p *program) drop(r *region, pc uint64, wrong guess.Kind) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.dropped {
		return
	}
	p.guessed.Strike(pc, wrong)
	p.engine.noteDrop(r.root.pc, pc, wrong)
	for _, n := range r.members {
		if other := p.nodes[n.pc].region; other != nil && !other.dropped {
			p.unlink(other)
		}
		if n.hot != nil && slices.Contains(n.hot.Origins, pc) {
			n.hot = nil
		}
		if n.pc == r.root.pc {
			n.enter(restarting, 0)
		} else {
			n.enter(armed, 0)
		}
	}
}

// unlink sends the waves that reach a region's root to plain code. Those that are in the region may stay there.
func (p *program) unlink(r *region) {
	r.dropped = true
	p.lead(r.root)
}
