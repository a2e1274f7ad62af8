package race

import (
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// flags holds what has been released through global memory. Addresses share
// channels, and an instruction that releases through many uses the common one.
type flags struct {
	newest   atomic.Uint32 // no entry of any channel is higher
	common   channel
	channels [1 << channelBits]channel
}

const (
	channelBits = 12
	fewRuns     = 4
)

type channel struct {
	newest atomic.Uint32
	mu     sync.Mutex
	known  *knowledge
}

func (f *flags) at(address uint64) *channel {
	return &f.channels[address/8*0x9e3779b97f4a7c15>>(64-channelBits)]
}

func (f *flags) clear() {
	f.common.known = nil
	for i := range f.channels {
		f.channels[i].known = nil
	}
}

func raise(newest *atomic.Uint32, to uint32) {
	for old := newest.Load(); old < to && !newest.CompareAndSwap(old, to); {
		old = newest.Load()
	}
}

func (r *Run) send(c *channel, k *knowledge) {
	raise(&r.detector.flags.newest, r.end-1)
	raise(&c.newest, r.end-1)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		c.known = new(knowledge)
	}
	c.known.dropBefore(r.horizon) // to know of r is to know of those
	c.known.join(k)
}

func (r *Run) receive(c *channel, k *knowledge) {
	if c.newest.Load() < r.horizon {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known != nil {
		k.join(c.known)
	}
}

// implied is what a plain store tells whoever sees it: before gfx942 an atomic
// store is no different, and only the wait ahead of it makes it a release.
func (w *Wave) implied(s *Shadow, c cell) entry {
	if w.stampIn(s) != w.stamp {
		c |= lastPhase << phaseShift
	}
	e := entry{c.serial(), c.serial(), 1 << c.wave(), c.clock() + 1, c.clock()}
	if c.clock()&lastTick == lastTick {
		e.flushed++
	}
	return e
}

// progress is the entry for the wave itself, at an instruction that may be a release.
func (w *Wave) progress() entry {
	g := w.group
	e := entry{g.serial, g.serial, 1 << w.stamp.wave(), w.tick(), max(w.flushed, g.flushed)}
	if !w.dirty && !g.thread.run.code.WritesBack() {
		e.flushed = e.issued // compilers drop a fence's wait if there is nothing to wait for
	}
	return e
}

// release leaves k, and what the wave has learned, at the addresses of an access.
func (w *Wave) release(a *Access, k *knowledge) {
	k.join(&w.seen)
	k.join(&w.group.learned.seen)
	r := w.group.thread.run
	few := len(a.Runs) <= fewRuns
	for i := 0; few && i < len(a.Runs); i++ {
		few = a.Runs[i].Size <= 8
	}
	switch {
	case k.count == 0:
	case a.Shadow == w.group.LDS:
		w.group.flags.join(k)
	case few:
		for i := range a.Runs {
			r.send(r.detector.flags.at(a.Base+a.Runs[i].At), k)
		}
	default:
		r.send(&r.detector.flags.common, k)
	}
}

// keepFlag comes before the cell of a plain store is replaced by that of a store to other bytes of its word.
// The first may have set a flag, which only its cell would have told of.
func (w *Wave) keepFlag(a *Access, word uint64, c cell) {
	var k knowledge
	k.add(w.implied(a.Shadow, c))
	switch r := w.group.thread.run; {
	case !a.Shadow.shared:
		r.send(r.detector.flags.at(a.Base+4*word), &k)
	case !w.followsPlainly(a.Shadow, c):
		w.group.flags.join(&k)
	}
}

// Acquire learns what has been left at the addresses of an access, which has just read them.
func (w *Wave) Acquire(a *Access) {
	w.catchUp()
	if g := w.group; a.Shadow == g.LDS && g.sketch.changes == Store {
		g.recordSketch()
	}
	r, learned := w.group.thread.run, &w.seen
	direct := a.Shadow == nil
	if direct {
		learned = &w.acquired
	}
	switch f := &r.detector.flags; {
	case a.Shadow == w.group.LDS:
		learned.join(&w.group.flags)
	case f.newest.Load() >= r.horizon:
		r.receive(&f.common, learned)
		for _, run := range a.Runs {
			for at := (a.Base + run.At) &^ 7; at < a.Base+run.At+uint64(run.Size); at += 8 {
				r.receive(f.at(at), learned)
			}
		}
	}
	if a.Shadow != nil {
		if c := w.learnFromStores(a.Shadow, a.Runs, learned); c != 0 && (a.Site.Kind == Load || a.Site.Locks) && c != w.group.observed[0] {
			copy(w.group.observed[1:], w.group.observed[:])
			w.group.observed[0] = c
		}
	}
	if direct {
		w.seen.join(learned)
	}
}

// learnFromStores takes the plain stores that some words hold for flags, and gives the last, if any.
func (w *Wave) learnFromStores(s *Shadow, runs []span.Run, k *knowledge) (last cell) {
	floor := w.floor(s)
	if s.writes.newest.Load() < uint64(floor) {
		return 0
	}
	for i := range runs {
		first, end := runs[i].Words()
		for _, c := range s.writes.Items[first:end] {
			if c >= floor && c&atomicBit == 0 && (c^last)>>tickShift != 0 && !w.followsPlainly(s, c) {
				k.add(w.implied(s, c))
				last = c
			}
		}
	}
	return last
}

// GridArrive and GridPass surround the hardware's barrier for a whole grid.
func (w *Wave) GridArrive() {
	w.catchUp()
	var k knowledge
	k.add(w.progress())
	w.release(&gridBarrier, &k)
}

// GridPass follows GridArrive.
func (w *Wave) GridPass() { w.Acquire(&gridBarrier) }

var gridBarrier = Access{Site: new(Site), Runs: []span.Run{{Size: 4}}}
