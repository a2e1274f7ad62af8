package compute

import (
	"github.com/softwave-gpu/softwave/internal/ir"
	"github.com/softwave-gpu/softwave/internal/jit"
	"github.com/softwave-gpu/softwave/internal/lift"
)

// group is a work-group that has started, and the memory that it runs in.
type group struct {
	id, size        [3]uint32
	waves           [][]uint32
	words           []uint32
	shared, private []byte
	scalars         [72]uint32 // the SGPRs that its waves start with
	// digest sums up the waves' scalars at the end of the last turn.
	digest uint32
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

// threadIDs is the first vector registers of each wave of a group of some size.
type threadIDs struct {
	size   [3]uint32
	lanes  int
	packed bool
	words  []uint32
}

func threadID(size [3]uint32, n uint32) [3]uint32 {
	return [3]uint32{n % size[0], n / size[0] % size[1], n / size[0] / size[1]}
}

// prepare fills t, and says how many words each wave takes from it.
func (t *threadIDs) prepare(size [3]uint32, lanes int, packed bool) (each int) {
	if each = 3 * lanes; packed {
		each = lanes
	}
	if t.size == size && t.lanes == lanes && t.packed == packed {
		return each
	}
	t.size, t.lanes, t.packed, t.words = size, lanes, packed, resized(t.words, 3*maxGroupThreads)
	for n := range int(size[0] * size[1] * size[2]) {
		id, at := threadID(size, uint32(n)), t.words[n/lanes*each+n%lanes:]
		if packed {
			at[0] = id[0] | id[1]<<10 | id[2]<<20
		} else {
			at[0], at[lanes], at[2*lanes] = id[0], id[1], id[2]
		}
	}
	return each
}

// start sets up the waves of the job's nth group.
func (g *group) start(j *job, n uint64, ids *threadIDs) {
	g.id = [3]uint32{uint32(n)}
	if across := uint64(j.counts[0]); n >= across {
		rows := n / across
		g.id = [3]uint32{uint32(n % across), uint32(rows % uint64(j.counts[1])), uint32(rows / uint64(j.counts[1]))}
	}
	for i, id := range g.id {
		g.size[i] = min(uint32(j.Block[i]), j.Grid[i]-id*uint32(j.Block[i]))
	}
	threads, arch := int(g.size[0]*g.size[1]*g.size[2]), j.Device.Arch
	count := (threads + j.lanes - 1) / j.lanes
	g.words = resized(g.words, count*j.waveWords)
	g.shared, g.private = resized(g.shared, j.sharedBytes), resized(g.private, count*j.privateBytes)
	g.waves = g.waves[:0]
	each := ids.prepare(g.size, j.lanes, packedThreadIDs(arch))
	user, wanted := j.kernel.userScalars(arch), j.kernel.Resources2>>7
	first := append(g.scalars[:0], j.scalars[:user]...)
	for axis, id := range g.id {
		if wanted>>axis&1 != 0 {
			first = append(first, id)
		}
	}
	// Room for the wave's number, if wanted, and then its offset in scratch.
	first = append(first, 0, 0)[:len(first)+1+int(wanted>>3&1)]
	for i := range count {
		w := g.words[i*j.waveWords:][:j.waveWords]
		g.waves = append(g.waves, w)
		// The other registers keep what they held, as on the hardware.
		copy(w, first)
		*(*[lift.Words - lift.M0]uint32)(w[lift.M0:]) = [lift.Words - lift.M0]uint32(j.scalars[lift.M0:])
		if wanted&8 != 0 {
			w[len(first)-2] = uint32(count) | uint32(i)<<20 | ^min(uint32(i), 1)<<31
		}
		if arch.Generation() >= 12 {
			*(*[4]uint32)(w[lift.TTMP+6:]) = [4]uint32{0, g.id[1] | g.id[2]<<16, uint32(i)<<25 | 1<<30, g.id[0]}
		}
		exec := ^uint64(0) >> (64 - min(threads-i*j.lanes, j.lanes))
		jit.SetPair(w, lift.Exec, exec)
		scratch := uint32(i * j.privateBytes)
		w[len(first)-1], w[lift.ScratchOffset], w[lift.HardwareID] = scratch, scratch, uint32(i%16)
		w[jit.StatusWord], w[jit.PrivateWord] = jit.Runnable, scratch
		jit.SetResume(w, &j.program.start.link)
		copy(w[ir.ScalarWords:], ids.words[i*each:][:each])
	}
}

// enqueue lists the waves that can go on, releasing those whose barrier every
// live wave has reached, and says whether any is live.
func (g *group) enqueue(c *jit.Context) bool {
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
	for _, w := range g.waves {
		if status := w[jit.StatusWord]; status == jit.Runnable || status == jit.Waiting && w[lift.Arrivals] == least {
			w[jit.StatusWord], c.Queue[count] = jit.Runnable, w
			count++
		}
	}
	if c.Count, c.Absent = count, live; !level {
		c.Absent++
	}
	return live > 0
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

// place is where a lane of one of the group's waves is.
func (g *group) place(wave []uint32, lanes, lane int, pc uint64) Place {
	index := 0
	for &g.waves[index][0] != &wave[0] {
		index++
	}
	return Place{PC: pc, Group: g.id, Thread: threadID(g.size, uint32(index*lanes+lane))}
}
