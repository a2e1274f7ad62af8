package timing

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// unit simulates one compute unit, or one pair, as it runs some groups. The wave that is furthest behind always takes the next step.
type unit struct {
	hierarchy
	simds   []simd
	waiting []*groupTrace // that have not started
	// starts holds the time at which each of the others did.
	starts []float64
	// interval is the least time between two starts, by the dispatcher's pace.
	interval float64
	ready    []*wave // a heap, by time
	spare    []*wave
	end      float64
	// progress is the work done so far. The time is noted when that passes halfway.
	progress, halfway uint64
	timeAtHalfway     float64
	// spent, if it is not nil, sums the waves' cycles by instruction.
	spent map[uint64]*[Activities]float64
}

type simd struct {
	vector, matrix, scalar server
	waves                  int
}

// resident is a group that has started.
type resident struct {
	live    int
	end     float64
	arrived []*wave // at a barrier
}

// run gives the time at which the last of some groups ends. They are a part of the dispatch's work.
func (u *unit) run(s *survey, groups []*groupTrace, share float64) float64 {
	u.start(s, slices.Grow(u.states[:0], len(s.lines))[:len(s.lines)], share)
	for _, a := range s.arrays {
		a.l2Credit, a.l3Credit, a.warmCredit = 0, 0, 0
	}
	traced, _ := work(groups)
	u.simds, u.waiting, u.starts, u.end = make([]simd, s.width*s.SIMDsPerCU), groups, u.starts[:0], 0
	u.progress, u.halfway, u.timeAtHalfway = 0, traced/2, 0
	perMicrosecond := min(float64(s.GroupsPerMicrosecond), float64(s.WavesPerMicrosecond)/float64(s.waves))
	u.interval = float64(s.PeakEngineMHz()) / perMicrosecond / share
	for range s.slots {
		u.startGroup(0)
	}
	for len(u.ready) > 0 {
		w := u.ready[0]
		if u.progress < u.halfway {
			u.timeAtHalfway = w.time
		}
		in := w.next()
		switch {
		case in == nil:
			u.retire(u.pop())
		case in.kind == barrierOp:
			w.barrier = in
			u.advance(w, in)
			w.group.arrived = append(w.group.arrived, u.pop())
			u.release(w.group)
		default:
			u.step(w, in)
			u.sink(0)
		}
	}
	return u.end
}

// startGroup starts the next group, if there is one, in a slot that has been free since a time.
func (u *unit) startGroup(free float64) {
	if len(u.waiting) == 0 {
		return
	}
	g, at := u.waiting[0], max(free, u.servers[Dispatcher].serve(0, u.interval))
	u.waiting, u.starts = u.waiting[1:], append(u.starts, at)
	group := &resident{live: len(g.waves)}
	for i := range g.waves {
		emptiest := &u.simds[0]
		for j := range u.simds {
			if u.simds[j].waves < emptiest.waves {
				emptiest = &u.simds[j]
			}
		}
		emptiest.waves++
		if len(u.spare) == 0 {
			u.spare = append(u.spare, new(wave))
		}
		w := u.spare[len(u.spare)-1]
		u.spare, w.position = u.spare[:len(u.spare)-1], position{waveTrace: &g.waves[i], group: group, simd: emptiest, time: at + float64(u.StartCycles)}
		u.push(w)
	}
}

// release lets a group's waves go on if all have come to their barrier.
func (u *unit) release(g *resident) {
	if len(g.arrived) < g.live {
		return
	}
	last := g.end
	for _, w := range g.arrived {
		last = max(last, w.time)
	}
	if len(g.arrived) > 1 {
		last += float64(u.BarrierCycles)
	}
	for _, w := range g.arrived {
		u.stall(w, w.barrier, WaitingAtBarrier, last)
		u.push(w)
	}
	g.arrived = g.arrived[:0]
}

// retire ends a wave, once its accesses are complete.
func (u *unit) retire(w *wave) {
	for counter := range w.issued {
		u.wait(w, isa.Wait{Counter: isa.Counter(counter)})
	}
	g := w.group
	w.simd.waves--
	g.live, g.end, u.end = g.live-1, max(g.end, w.time), max(u.end, w.time)
	w.position, u.spare = position{}, append(u.spare, w)
	if u.release(g); g.live == 0 {
		u.inFirstRound = false
		u.startGroup(g.end)
	}
}

func (u *unit) push(w *wave) {
	u.ready = append(u.ready, w)
	for i := len(u.ready) - 1; i > 0 && u.ready[(i-1)/2].time > w.time; i = (i - 1) / 2 {
		u.ready[i], u.ready[(i-1)/2] = u.ready[(i-1)/2], w
	}
}

func (u *unit) pop() *wave {
	first, last := u.ready[0], len(u.ready)-1
	u.ready[0], u.ready = u.ready[last], u.ready[:last]
	u.sink(0)
	return first
}

// sink moves a wave whose time has risen to its place. It runs at every step, so it does without container/heap's interface calls.
func (u *unit) sink(i int) {
	for heap := u.ready; 2*i+1 < len(heap); {
		child := 2*i + 1
		if child+1 < len(heap) && heap[child+1].time < heap[child].time {
			child++
		}
		if heap[child].time >= heap[i].time {
			return
		}
		heap[i], heap[child], i = heap[child], heap[i], child
	}
}
