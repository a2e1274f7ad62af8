package waits

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// Route is how an instruction writes LDS.
type Route uint8

// The routes. Each completes in order.
const (
	FromRegisters Route = iota
	FromMemory
	FromTensor
	NoRoute
)

// RouteOf says how an instruction writes LDS.
func RouteOf(in *isa.Inst) Route {
	switch {
	case in.Is(isa.MovesTensor) && in.Is(isa.FromLDS):
		return NoRoute
	case in.Is(isa.MovesTensor):
		return FromTensor
	case in.LDS:
		return FromMemory
	case cfg.StoresToLDS(in):
		return FromRegisters
	}
	return NoRoute
}

// Write is an instruction's write to LDS.
type Write struct {
	PC    uint64
	Wave  int
	Route Route
	runs  []span.Run
	// lanes, if it has any, stands for runs until they are needed.
	lanes *span.Scatter
}

// remembered is how many of a wave's writes by each route are kept: as many as can be pending.
const remembered = 64

// Wave is a wave's latest writes to LDS.
type Wave struct {
	writes [NoRoute][]Write // rings
	count  [NoRoute]int
	ahead  []Unfinished // in the block that it is running
}

// Group follows the writes to a group's LDS that are not waited for.
type Group struct {
	Waves []Wave
	// passed holds the writes that were pending at each of the last two barriers.
	passed [2]struct {
		barrier uint32
		writes  []Write
	}
}

// Start makes g a new group.
func (g *Group) Start(waves int) {
	g.Waves = slices.Grow(g.Waves[:0], waves)[:waves]
	for i := range g.Waves {
		g.Waves[i].count, g.Waves[i].ahead = [NoRoute]int{}, nil
	}
	g.passed[0].writes, g.passed[1].writes = nil, nil
}

// Enter tells a wave of a transition that is not quiet.
func (w *Wave) Enter(t *Transition) { w.ahead = t.Unfinished }

// Wrote records a write. If it continues the last, it is another part of the same instruction's.
func (w *Wave) Wrote(pc uint64, route Route, runs []span.Run, continues bool) {
	write := w.next(pc, route, continues)
	write.runs = append(write.runs, runs...)
}

// Scattered is Wrote for the first part of an instruction's write.
func (w *Wave) Scattered(pc uint64, route Route, lanes *span.Scatter) {
	write := w.next(pc, route, false)
	if write.lanes == nil {
		write.lanes = new(span.Scatter)
	}
	*write.lanes = *lanes
}

func (w *Wave) next(pc uint64, route Route, continues bool) *Write {
	if !continues || w.count[route] == 0 {
		w.count[route]++
	}
	i := (w.count[route] - 1) % remembered
	if i == len(w.writes[route]) {
		w.writes[route] = append(w.writes[route], Write{})
	}
	write := &w.writes[route][i]
	if !continues {
		if write.runs = write.runs[:0]; write.lanes != nil {
			write.lanes.Mask = 0
		}
	}
	write.PC, write.Route = pc, route
	return write
}

// pendingAt gives the wave's writes that may affect the instruction that it has reached.
func (w *Wave) pendingAt(pc uint64) (writes []Write) {
	for len(w.ahead) > 0 && w.ahead[0].PC < pc {
		w.ahead = w.ahead[1:]
	}
	if len(w.ahead) == 0 || w.ahead[0].PC != pc {
		return nil
	}
	for route, n := range w.ahead[0].Writes {
		for i := max(w.count[route]-n, 0); i < w.count[route]; i++ {
			write := &w.writes[route][i%remembered]
			if write.lanes != nil {
				write.runs, write.lanes.Mask = write.lanes.Runs(write.runs), 0
			}
			writes = append(writes, *write)
		}
	}
	w.ahead = w.ahead[1:]
	return writes
}

// Barrier says that a wave has come to its nth barrier.
func (g *Group) Barrier(wave int, n uint32, pc uint64) {
	passed := &g.passed[n%2]
	if passed.barrier != n {
		passed.barrier, passed.writes = n, passed.writes[:0]
	}
	if len(g.Waves[wave].ahead) == 0 {
		return
	}
	for _, write := range g.Waves[wave].pendingAt(pc) {
		write.Wave, write.runs = wave, slices.Clone(write.runs)
		passed.writes = append(passed.writes, write)
	}
}

// Busy says whether any write could be pending for a wave.
func (g *Group) Busy(wave int) bool {
	return len(g.passed[0].writes)+len(g.passed[1].writes)+len(g.Waves[wave].ahead) > 0
}

// Overtakes finds a pending write that an access to LDS touches, by a wave that has passed n barriers.
func (g *Group) Overtakes(wave int, n uint32, pc uint64, runs []span.Run) (write Write, at uint64, lanes uint64) {
	if passed := &g.passed[n%2]; passed.barrier == n {
		for _, write := range passed.writes {
			if at, lanes := overlap(runs, write.runs); lanes != 0 && write.Wave != wave {
				return write, at, lanes
			}
		}
	}
	for _, write := range g.Waves[wave].pendingAt(pc) {
		if at, lanes := overlap(runs, write.runs); lanes != 0 {
			write.Wave = wave
			return write, at, lanes
		}
	}
	return Write{}, 0, 0
}

func overlap(runs, others []span.Run) (first, lanes uint64) {
	for i := range runs {
		r := &runs[i]
		for _, other := range others {
			for at := max(r.At, other.At); at < min(r.At+uint64(r.Size), other.At+uint64(other.Size)); at++ {
				if lanes == 0 {
					first = at
				}
				lanes |= r.LanesAt(at/4, 1<<(at%4))
			}
		}
	}
	return first, lanes
}
