package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
)

// Order follows, or dictates, the order in which waves take steps. A step is an
// instruction through which a wave may see what others, or the host, have done.
// A dispatch with an Order runs on one thread.
type Order interface {
	// IsStep says which instructions are steps. All the Orders of an address space must agree.
	IsStep(in *isa.Inst) bool
	// Next names the group that must take the next step, unless any may.
	Next() (group uint64, dictated bool)
	// Begin says whether a wave may take a step now. Groups are numbered with x changing fastest.
	Begin(group uint64, wave int) bool
	// Clock gives what a wave reads, for what the clock says.
	Clock(now uint64) uint64
}

// ErrOutOfOrder is the result of a dispatch whose waves cannot step as its Order dictates.
var ErrOutOfOrder = errors.New("the waves cannot take their steps in the order given")

// maxIdleTurns is more turns than a group needs to pass barriers on its way to a step.
const maxIdleTurns = 64

// stepAt says whether the instruction at pc is a step, and gives its size, or zero. The caller holds mu.
func (p *program) stepAt(pc uint64) (step bool, size uint64) {
	in, err := isa.Decode(p.source.Target, p.fetch(pc))
	if err != nil {
		return false, 0
	}
	return p.order.IsStep(&in), uint64(in.Size)
}

// gate gives, for a node at a step, what lets a wave through to the step's block.
// A gate is never compiled, so every jump to it comes back to Go.
func (p *program) gate(n *node) *lifted {
	if p.order == nil || n.pastGate {
		return nil
	}
	if step, _ := p.stepAt(n.pc); !step {
		return nil
	}
	l := &lifted{gate: true, next: newNode(n.pc)}
	l.next.pastGate = true
	return l
}

// blockLimit is the most instructions that the block at pc may hold, so that a step is always the first of one.
func (p *program) blockLimit(pc uint64) (most int) {
	const farthest = 256
	for ; p.order != nil && most < farthest; most++ {
		step, size := p.stepAt(pc)
		if step && most > 0 {
			break
		}
		pc += size
	}
	return most
}

// index is the group's place in the grid.
func (g *group) index(j *job) uint64 {
	return uint64(g.id[0]) + uint64(j.counts[0])*(uint64(g.id[1])+uint64(j.counts[1])*uint64(g.id[2]))
}

// roomForMore says whether a thread may start another group beside so many. Clean
// groups take all their memory at once, and come from files that are not trusted.
func (j *job) roomForMore(resident int) bool {
	const cleanBytes = 4 << 30
	waves := (int(j.Block[0])*int(j.Block[1])*int(j.Block[2]) + j.lanes - 1) / j.lanes
	return resident < maxResident && (!j.Clean || resident*(waves*(4*j.waveWords+j.privateBytes)+j.sharedBytes) < cleanBytes)
}

// pass lets a wave through a gate, if it is its turn.
func (w *worker) pass(gate *lifted, wave []uint32) jit.Reason {
	g := w.current
	if !w.job.Order.Begin(g.index(w.job), slices.IndexFunc(g.waves, func(x []uint32) bool { return &x[0] == &wave[0] })) {
		return jit.Yielded
	}
	w.idleTurns = 0
	jit.SetResume(wave, &gate.next.link)
	return jit.Unlinked
}

// follow runs groups as the job's Order dictates, and says whether to go on with what is left.
func (w *worker) follow() bool {
	j := w.job
	started := map[uint64]*group{}
	defer func() {
		for _, g := range started {
			w.resident = append(w.resident, g)
		}
		slices.SortFunc(w.resident, func(a, b *group) int { return int(a.index(j) - b.index(j)) })
	}()
	for w.idleTurns = 0; ; w.idleTurns++ {
		index, dictated := j.Order.Next()
		if !dictated {
			return true
		}
		g := started[index]
		if g == nil && j.roomForMore(len(started)) && w.admit() {
			g, w.resident, w.idleTurns = w.resident[0], w.resident[:0], 0
			started[g.index(j)] = g
		}
		if g == nil || w.idleTurns > maxIdleTurns {
			j.fail(ErrOutOfOrder)
			return false
		}
		finished, err := w.turn(g)
		if err != nil {
			j.fail(err)
			return false
		}
		if finished {
			w.retire(g)
			delete(started, g.index(j))
		}
		if (time.Since(w.lookedUp) > slice || len(w.interrupts) > 0) && !w.lookUp(false) {
			return false
		}
	}
}
