package engine

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/guess"
)

// This file drops a region whose checks often fail, so that it is made anew.

// A check that fails costs so many runs of its node. A node in debt by more than maxDebt has its region dropped.
const missCost, maxDebt, maxCredit = 24, 32 * missCost, 256 * missCost

// missed notes that a check has failed, and drops its region if that has happened too often.
func (w *worker) missed(number uint32) {
	p := w.job.program
	check := p.unit.Check(number)
	credit := &w.context.Credits[check.Credit]
	if *credit = min(*credit, maxCredit) - missCost; *credit < -maxDebt {
		*credit = 0
		p.drop(check.Owner.(*region), check.PC, check.Guess)
	}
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
