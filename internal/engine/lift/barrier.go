package lift

import (
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// The group's barrier is a count in each wave, which the scheduler compares. The host keeps the named barriers and the cluster's.

func init() {
	family(barriers)
	family(sharedBarriers)
}

// BarrierAction is what a wave does to a barrier that the host keeps.
type BarrierAction uint8

// The actions.
const (
	InitBarrier BarrierAction = iota
	JoinBarrier
	LeaveBarrier
	SignalBarrier
	AwaitBarrier
	ReadBarrier
)

// BarrierRequest is the argument of the service UseBarrier.
type BarrierRequest uint64

// Action is what the wave does.
func (r BarrierRequest) Action() BarrierAction { return BarrierAction(r >> 24) }

// ID is the barrier that it names.
func (r BarrierRequest) ID() int { return int(int16(r)) }

// Members is how many the barrier is to have from now on, or zero for no change.
func (r BarrierRequest) Members() uint8 { return uint8(r >> 16) }

// Arrivals is the wave's count of that name, which may be newer than the one in its state.
func (r BarrierRequest) Arrivals() uint32 { return uint32(r >> 32) }

// Answer is the result of that service.
type Answer struct {
	Value     uint32 // for the destination, or for SCC
	Unchanged bool   // SCC stays as it is
	Waits     bool   // the wave must ask again
	Objection Objection
}

const unchanged = 2

// Word packs an answer: its value, and above that the wave's next Progress.
func (a Answer) Word() uint64 {
	switch {
	case a.Objection != 0:
		return (objects | uint64(a.Objection)) << 32
	case a.Waits:
		return 1 << 32
	case a.Unchanged:
		return unchanged
	}
	return uint64(a.Value)
}

// barrierID is the barrier that the first source names. M0 has only five bits for it.
func (l *lifter) barrierID() int {
	o := &l.in.Src[0]
	if o.Kind != isa.M0 {
		return int(int16(o.Value))
	}
	const most = 16
	if id := int(l.assume(wave.M0, 31)); id > most {
		return id - 32
	} else {
		return id
	}
}

// useBarrier lifts an instruction on a barrier that the host keeps. If counted, M0 may give it a number of members.
func (l *lifter) useBarrier(action BarrierAction, id int, counted bool) {
	if !l.arch.Has(isa.NamedBarriers) {
		l.refuse("%v has no barrier but the group's", l.arch)
	}
	l.inRounds(func(value) value {
		request := l.Int(uint32(action)<<24 | uint32(uint16(id)))
		if counted {
			request = l.Or(request, l.And(l.scalar(wave.M0), l.Int(0x7f<<16)))
		}
		answer := l.Host(UseBarrier, l.Pack(request, l.scalar(wave.Arrivals)))
		switch v := l.Lo(answer); {
		case action == ReadBarrier:
			l.result(b32, v)
		case l.in.Is(isa.AsksBarrier):
			l.setScalar(wave.SCC, l.Select(l.Eq(v, l.Int(unchanged)), l.scalar(wave.SCC), l.NonZero(v)))
		}
		return l.Hi(answer)
	})
}

// isGroups says whether a barrier is the group's. Only the instructions' examples name others on a target that has none.
func (l *lifter) isGroups(id int) bool {
	return id == isa.GroupBarrier || l.typical && !l.arch.Has(isa.NamedBarriers)
}

func (l *lifter) arrive() value {
	count := l.Add(l.scalar(wave.Arrivals), l.Int(1))
	l.setScalar(wave.Arrivals, count)
	return count
}

func barriers(t table) {
	t.def("s_barrier", func(l *lifter) {
		l.arrive()
		l.exit(ir.Exit{Kind: ir.Wait, Next: l.next(), Together: true})
	})
	t.def("s_barrier_signal s_barrier_signal_isfirst", func(l *lifter) {
		if id := l.barrierID(); !l.isGroups(id) {
			l.useBarrier(SignalBarrier, id, l.in.Src[0].Kind == isa.M0)
		} else if count := l.arrive(); l.in.Is(isa.AsksBarrier) {
			l.setScalar(wave.SCC, l.NonZero(l.Host(FirstArrival, count)))
		}
	})
	t.def("s_barrier_wait", func(l *lifter) {
		if id := int(int16(l.in.Imm)); !l.isGroups(id) {
			l.useBarrier(AwaitBarrier, id, false)
			return
		}
		l.exit(ir.Exit{Kind: ir.Wait, Next: l.next(), Together: l.changed[wave.Arrivals]})
	})
	t.def("s_barrier_init", func(l *lifter) { l.useBarrier(InitBarrier, l.barrierID(), true) })
	t.def("s_barrier_join", func(l *lifter) { l.useBarrier(JoinBarrier, l.barrierID(), false) })
	t.def("s_barrier_leave", func(l *lifter) { l.useBarrier(LeaveBarrier, isa.NullBarrier, false) })
	t.def("s_get_barrier_state", func(l *lifter) { l.useBarrier(ReadBarrier, l.barrierID(), false) })
}

// countDown is an arrival at a barrier in LDS. The low dword of that holds a phase above 29 bits of pending arrivals, which
// borrow from the phase as they pass zero. They then start again from the low half of the high dword.
var countDown = atomic{}.onIntegers(b64, func(l *lifter, m, a, _ value) value {
	const pendingBits = 29
	left := l.Sub(l.Lo(m), l.Lo(a))
	reloaded := l.insert(left, l.field(l.Hi(m), 0, 16, false), 0, pendingBits)
	return l.Pack(l.Select(l.NonZero(l.field(left, pendingBits-1, 1, false)), reloaded, left), l.Hi(m))
})

func sharedBarriers(t table) {
	t.def("ds_atomic_barrier_arrive_rtn_b64", func(l *lifter) { l.atomic(l.sharedLocation(), countDown, l.dwords(&l.in.Data, 1, 2)) })
	t.def("ds_atomic_async_barrier_arrive_b64", func(l *lifter) { l.atomic(l.sharedLocation(), countDown, []value{l.Int(1), l.Int(0)}) })
}
