package engine

import (
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// group is a work-group that has started, and the memory that it runs in.
type group struct {
	id, size        [3]uint32
	index           uint64 // in the grid, with x changing fastest
	waves           []wave.State
	words           []uint32
	shared, private []byte
	padded          []byte // shared, with the slack around it
	fresh, ended    bool   // no wave has run; all have ended
	// interrupted is the queue, if the last turn ended in the middle of it.
	interrupted *wave.Queue
	saved       wave.Queue // what that points to
	// streak counts such turns since a wave last came to a barrier, and arrivals is that wave's.
	streak, arrivals uint32
	// digest sums up the waves' scalars at the end of the last turn.
	digest uint32
	barriers
	shown [interp.MaxTools]Group // to each tool
}

// Index implements Resident.
func (g *group) Index() uint64 { return g.index }

// Ended implements Resident.
func (g *group) Ended() bool { return g.ended }

// resized gives s a length, keeping its memory if that is enough. Its contents are
// whatever the last user left, as on the hardware.
func resized[T any](s []T, n int) []T {
	if cap(s) < n {
		// Allocations of a power of two are aligned to it, which vector code likes.
		size := 4096
		for size < n && size < 1<<15 {
			size *= 2
		}
		return make([]T, n, max(size, n))
	}
	return s[:n]
}

func threadID(size [3]uint32, n uint32) [3]uint32 {
	return [3]uint32{n % size[0], n / size[0] % size[1], n / size[0] / size[1]}
}

// enqueue lists the waves that can go on, releasing those whose barrier every
// live wave has reached, and says whether any is live.
func (g *group) enqueue(q *wave.Queue) bool {
	if was := g.interrupted; was != nil {
		was.Fuel, was.Polled = q.Fuel, q.Polled
		*q, g.interrupted = *was, nil
		return true
	}
	if q.Head, q.Tail, q.Rejoins, g.streak = 0, 0, 1, 0; g.fresh {
		for i, w := range g.waves {
			q.Live[i] = w.Scalars()
			q.Push(w.Scalars())
		}
		g.fresh, q.Count, q.Absent = false, q.Tail, q.Tail
		return true
	}
	var least uint32
	live, level := uint64(0), true
	for _, w := range g.waves {
		if w.Scalars().Status == wave.Ended {
			continue
		}
		arrivals := w.Scalars().Arrivals
		level = level && (live == 0 || arrivals == least)
		if live == 0 || int32(arrivals-least) < 0 {
			least = arrivals
		}
		q.Live[live] = w.Scalars()
		live++
	}
	if live == 0 {
		return false
	}
	for _, w := range g.waves {
		if status := w.Scalars().Status; status == wave.Runnable || status == wave.Waiting && w.Scalars().Arrivals == least {
			w.Scalars().Status = wave.Runnable
			q.Push(w.Scalars())
		}
	}
	if q.Count, q.Absent = live, live; !level {
		q.Absent++
	}
	return true
}

// stuck says whether the waves' scalars are as they were when last asked.
func (g *group) stuck() bool {
	var digest uint32
	for _, w := range g.waves {
		for _, x := range w[:wave.LiftedWords] {
			digest = digest*31 + x
		}
	}
	same := digest == g.digest
	g.digest = digest
	return same
}

// place is where a lane of one of the group's waves is.
func (g *group) place(w wave.State, lanes, lane int, pc uint64) Place {
	return Place{PC: pc, Group: g.id, Thread: threadID(g.size, uint32(w.Number()*lanes+lane))}
}
