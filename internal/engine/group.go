package engine

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// group is a work-group that has started, and the memory that it runs in.
type group struct {
	id, size        [3]uint32
	waves           [][]uint32
	words           []uint32
	shared, private []byte
	fresh           bool // no wave has run
	// digest sums up the waves' scalars at the end of the last turn.
	digest uint32
	shown  Group // to a tool
}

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
func (g *group) enqueue(c *jit.Context) bool {
	if g.fresh {
		g.fresh, c.Count = false, uint64(copy(c.Queue[:], g.waves))
		c.Absent = c.Count
		return true
	}
	var least uint32
	live, count, level := uint64(0), uint64(0), true
	for _, w := range g.waves {
		if w[jit.StatusWord] == jit.Ended {
			continue
		}
		arrivals := w[lift.Arrivals]
		level = level && (live == 0 || arrivals == least)
		if live == 0 || int32(arrivals-least) < 0 {
			least = arrivals
		}
		live++
	}
	if live == 0 {
		return false
	}
	for _, w := range g.waves {
		if status := w[jit.StatusWord]; status == jit.Runnable || status == jit.Waiting && w[lift.Arrivals] == least {
			w[jit.StatusWord], c.Queue[count] = jit.Runnable, w
			count++
		}
	}
	if c.Count, c.Absent = count, live; !level {
		c.Absent++
	}
	return true
}

// stuck says whether the waves' scalars are as they were when last asked.
func (g *group) stuck() bool {
	var digest uint32
	for _, w := range g.waves {
		for _, x := range w[:lift.Words] {
			digest = digest*31 + x
		}
	}
	same := digest == g.digest
	g.digest = digest
	return same
}

// numberOf is the number of one of the group's waves.
func (g *group) numberOf(wave []uint32) int {
	return slices.IndexFunc(g.waves, func(w []uint32) bool { return &w[0] == &wave[0] })
}

// place is where a lane of one of the group's waves is.
func (g *group) place(wave []uint32, lanes, lane int, pc uint64) Place {
	return Place{PC: pc, Group: g.id, Thread: threadID(g.size, uint32(g.numberOf(wave)*lanes+lane))}
}
