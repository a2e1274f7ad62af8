package engine

import (
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file stops waves at the instructions that a tool's Scheduler picks.

// gateAt says whether the instruction at pc is a gate, and gives its size, or zero. The caller holds mu.
func (p *program) gateAt(pc uint64) (gate bool, size uint64) {
	in, err := isa.Decode(p.source.Target, p.fetch(pc))
	if err != nil {
		return false, 0
	}
	return p.isGate(&in), uint64(in.Size)
}

// gate gives, for a node at a gate, what lets a wave through to the block there.
// It is never compiled, so every jump to it comes back to Go.
func (p *program) gate(n *node) *lifted {
	if !p.tools.gated || n.pastGate {
		return nil
	}
	if gate, _ := p.gateAt(n.pc); !gate {
		return nil
	}
	l := &lifted{gate: true, next: p.newNode(n.pc)}
	l.next.pastGate = true
	return l
}

// blockLimit is the most instructions that the block at pc may hold, so that a gate is always the first of one.
func (p *program) blockLimit(pc uint64) (most int) {
	const farthest = 256
	for ; p.tools.gated && most < farthest; most++ {
		gate, size := p.gateAt(pc)
		if gate && most > 0 {
			break
		}
		pc += size
	}
	return most
}

// pass lets a wave through a gate, if it is its turn. One that must first give way has not reached the gate yet.
func (w *worker) pass(gate *lifted, state wave.State) (wave.Pause, error) {
	n := gate.next
	l, err := w.job.program.lift(n, state)
	for ; err == nil && !interp.Admits(l.guards, state); l, err = w.job.program.lift(n, state) {
		n = l.otherwise
	}
	switch {
	case err != nil:
		return 0, err
	case (l.instructions > 0 || l.exit != ir.GiveWay) && !w.job.scheduler.Pass(w.current.index, state.Number()):
		return wave.Gated, nil
	}
	jit.SetResume(state.Scalars(), &n.plain)
	return wave.Continues, nil
}
