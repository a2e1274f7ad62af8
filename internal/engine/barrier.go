package engine

import (
	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file keeps the barriers that only gfx1250 has: the named ones, and the cluster's. The rules are those of LLVM's
// "AMDGPU Execution Synchronization". Where that is silent they are rocjitsu's, and what it leaves undefined is refused.

const maxNamedBarriers = 16

// tally is how many signals complete a barrier, and how many it has had.
type tally struct{ members, signals uint8 }

// barriers is a group's part in them. Its masks have a bit for each wave.
type barriers struct {
	cluster *cluster // nil if it is in none
	rank    uint32   // its number there

	named  [1 + maxNamedBarriers]tally
	joined [wave.MaxWaves]uint8 // the one that each wave waits for
	passes uint32               // the waves that have a completion of that one yet to wait for
	held   uint32               // those that have come to a wait, and not passed
}

// useBarrier does what the running wave asks.
func (w *worker) useBarrier(r lift.BarrierRequest) lift.Answer {
	g, me, id := w.current, w.context.Machine.Wave.Number(), r.ID()
	if action := r.Action(); action == lift.LeaveBarrier || action == lift.AwaitBarrier && id > isa.NullBarrier {
		id = int(g.joined[me])
	}
	state := func(t tally) lift.Answer {
		return lift.Answer{Value: 1 | uint32(t.members)<<4 | uint32(t.signals)<<16 | uint32(w.job.barriers/amdhsa.BarrierUnit)<<24}
	}
	switch action := r.Action(); {
	case id < isa.NullBarrier && id != isa.GroupBarrier && id != isa.ClusterBarrier:
		return lift.Answer{Objection: lift.TrapBarrier}
	case id > w.job.barriers:
		return lift.Answer{Objection: lift.NoSuchBarrier}
	case id < isa.NullBarrier && (action == lift.InitBarrier || action == lift.JoinBarrier):
		return lift.Answer{Objection: lift.NotNamed}
	case id == isa.ClusterBarrier && g.cluster == nil, id != isa.ClusterBarrier && len(g.waves) == 1: // the hardware allocates none
		return lift.Answer{Unchanged: action != lift.ReadBarrier}
	case id == isa.ClusterBarrier && action == lift.SignalBarrier:
		return g.cluster.signal(g)
	case id == isa.ClusterBarrier && action == lift.AwaitBarrier:
		return w.await(&g.cluster.passes[g.rank], me)
	case id == isa.ClusterBarrier:
		return state(g.cluster.count())
	case id == isa.GroupBarrier:
		return state(g.count(me, r.Arrivals()))
	case action == lift.JoinBarrier:
		g.join(me, id)
	case id == isa.NullBarrier:
		return lift.Answer{Unchanged: action != lift.ReadBarrier}
	case action == lift.AwaitBarrier:
		return w.await(&g.passes, me)
	case action == lift.ReadBarrier:
		return state(g.named[id])
	default:
		return g.update(action, id, r.Members(), me)
	}
	return lift.Answer{}
}

// await lets a wave pass if its barrier has completed. If not, the wave runs out of fuel as it goes round to ask again, and others run.
func (w *worker) await(passes *uint32, me int) lift.Answer {
	g, mine := w.current, uint32(1)<<me
	if *passes&mine == 0 {
		g.held, w.context.Fuel = g.held|mine, 0
		return lift.Answer{Waits: true}
	}
	g.held, *passes = g.held&^mine, *passes&^mine
	return lift.Answer{}
}

func (b *barriers) join(me, id int) { b.joined[me], b.passes = uint8(id), b.passes&^(1<<me) }

// update initialises, signals or leaves a named barrier.
func (b *barriers) update(action lift.BarrierAction, id int, members uint8, me int) (a lift.Answer) {
	t := &b.named[id]
	if members != 0 {
		t.members = members
	}
	switch {
	case action == lift.InitBarrier:
		t.signals = 0
		return a
	case t.members == 0:
		return lift.Answer{Objection: lift.NoMembers}
	case t.signals >= t.members:
		return lift.Answer{Objection: lift.TooFewMembers}
	case action == lift.LeaveBarrier:
		b.join(me, isa.NullBarrier)
		t.members--
		a.Value = bit(t.members == 0)
	default:
		t.signals++
		a.Value = bit(t.signals == 1)
	}
	if t.signals == t.members {
		t.signals = 0
		for number, joined := range b.joined {
			b.passes |= bit(int(joined) == id) << number
		}
	}
	return a
}

// count gives the state of the group's own barrier, for a running wave that has signalled it so often.
func (g *group) count(me int, mine uint32) (t tally) {
	least := mine
	var all []uint32
	for i, w := range g.waves {
		arrivals := w.Scalars().Arrivals
		if i == me {
			arrivals = mine
		}
		if w.Scalars().Status != wave.Ended {
			if all = append(all, arrivals); int32(arrivals-least) < 0 {
				least = arrivals
			}
		}
	}
	for _, arrivals := range all {
		t.members, t.signals = t.members+1, t.signals+uint8(bit(arrivals != least))
	}
	return t
}
