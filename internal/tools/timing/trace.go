package timing

import (
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/tools/banks"
)

// groupTrace is what a group of the sample has done. Only the thread that runs it writes to it.
type groupTrace struct {
	index uint64
	limit uint32 // of each wave's work
	waves []waveTrace
	ended bool
}

// waveTrace is the first part of a wave's run, or all of it.
type waveTrace struct {
	blocks   []*block
	accesses []access // in the order of their instructions
	// lines holds the cache lines of the accesses. They begin as addresses, divided by the line's size; arrays.go numbers them anew.
	lines []uint64
	// length counts the instructions, and work sums theirs. whole is the work of all the wave's run.
	length      uint32
	work, whole uint64
}

// access is one run of a site.
type access struct {
	*instruction
	at          uint32 // how many instructions the wave has run before it
	first, end  uint32 // in lines
	bytes       uint32
	cycles      uint16 // of LDS, or of the first cache
	repeats     uint16 // how often the lanes of an atomic go to the L2, one after another
	space       space
	writes      bool
	late        bool   // it is in the second half of the trace
	fingerprint uint32 // of the addresses
	array       *array
}

// space is the memory of an access. The lines of each are numbered apart.
type space uint8

const (
	globalSpace space = iota
	sharedSpace
	scratchSpace
	scalarSpace
	argumentSpace
)

// allocated says whether the space's addresses lie in the program's allocations.
func (s space) allocated() bool { return s == globalSpace || s == scalarSpace }

// tracer is one thread's engine.Watcher.
type tracer struct {
	*run
	group *groupTrace // nil unless the running one is traced
	index uint64      // of the running one
	state *any        // likewise; see readsClock
	sum   totals
	// reading is the cycles since the dispatch began, for the wave that is reading a clock.
	reading uint64

	banks     banks.Rules
	at        engine.Addresses
	wave      int // that is making an access
	addresses [64]uint64
}

// totals is the work of all the groups that have been seen.
type totals struct {
	groups, work, longest uint64 // the last is a wave's
}

func tracerOf(c engine.Call) *tracer {
	return c.Watcher().(interface{ own() *tracer }).own()
}

func (t *tracer) own() *tracer { return t }

// Turn implements engine.Watcher.
func (t *tracer) Turn(g *engine.Group) {
	if t.index, t.group, t.state = g.Index, t.traces[g.Index], &g.State; !g.Fresh {
		return
	}
	limit := uint32(0)
	if t.group != nil {
		limit, t.group.waves = t.group.limit, make([]waveTrace, len(g.Waves))
	}
	for i := range g.Waves {
		*(*[words]uint32)(g.Words(i)) = [words]uint32{limitWord: limit}
	}
}

// Finished implements engine.Watcher.
func (t *tracer) Finished(g *engine.Group) {
	trace := t.traces[g.Index]
	for i := range g.Waves {
		own := g.Words(i)
		work := uint64(own[workWord]) | uint64(own[workWord+1])<<32
		if t.sum.work, t.sum.longest = t.sum.work+work, max(t.sum.longest, work); trace != nil {
			trace.waves[i].finish(uint64(trace.limit), work)
			trace.ended = true
		}
	}
	t.sum.groups++
}

// Leave implements engine.Watcher.
func (t *tracer) Leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen = totals{t.seen.groups + t.sum.groups, t.seen.work + t.sum.work, max(t.seen.longest, t.sum.longest)}
}

// block ends a run of one. The call has the anchors of its patterns.
func (t *tracer) block(in *block, patterns []*site, c engine.Call) {
	t.wave = c.Wave()
	w := &t.group.waves[t.wave]
	for i, s := range patterns {
		t.pattern(w, s, c.Uniform(1+i))
	}
	w.blocks, w.length = append(w.blocks, in), w.length+uint32(len(*in))
}

// add puts an access in its place. Those with patterns are noted after the others of their block.
func (w *waveTrace) add(a access) {
	i := len(w.accesses)
	for w.accesses = append(w.accesses, a); i > 0 && w.accesses[i-1].at > a.at; i-- {
		w.accesses[i], w.accesses[i-1] = w.accesses[i-1], a
	}
}

// finish cuts the trace at the very instruction that reaches the limit, wherever its block ended.
func (w *waveTrace) finish(limit, whole uint64) {
	w.whole, w.length = whole, 0
	for _, b := range w.blocks {
		for i := 0; i < len(*b) && w.work < limit; i++ {
			w.work, w.length = w.work+uint64((*b)[i].work), w.length+1
		}
	}
	for len(w.accesses) > 0 && w.accesses[len(w.accesses)-1].at >= w.length {
		w.accesses = w.accesses[:len(w.accesses)-1]
	}
	for i := range w.accesses {
		w.accesses[i].late = w.accesses[i].at >= w.length/2
	}
}

// cutOf is how many times as long as their traces some groups are.
func cutOf(groups []*groupTrace) float64 {
	traced, whole := work(groups)
	return float64(max(whole, 1)) / float64(max(traced, 1))
}

// work sums that of the traces, and of the waves' whole runs.
func work(groups []*groupTrace) (traced, whole uint64) {
	for _, g := range groups {
		for i := range g.waves {
			traced, whole = traced+g.waves[i].work, whole+g.waves[i].whole
		}
	}
	return traced, whole
}
