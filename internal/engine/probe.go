package engine

import (
	"hash/maphash"
	"math/rand/v2"
	"time"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file finds out whether a worker's waves only go round in circles. deadlock.go judges by that.
//
// Once none of its groups has ended for a while, the worker keeps a digest of each state that it sees a wave, or a group's memory, in.
// A round gives every wave a turn. After a round that shows no new state, it watches the global memory that they write too.
// Each further such round is a quiet one.

const (
	probeAfter = 500 * time.Millisecond
	// A probe is given up, for probeAfter, once so many rounds have shown something new.
	maxLivelyRounds = 256
	// Writes are watched by the page. Waves that write more pages than this are taken to be at work.
	watchedPage, maxWatchedPages = 4096, 1024
	// seededPasses are as good as one pass through a group, of which a seed picks only some waves each time.
	seededPasses = 8
)

// probe is that search.
type probe struct {
	since time.Time // when done last changed
	done  uint64

	seen   map[uint64]bool // nil while there is no search
	passes map[*group]int  // in this round
	passed int             // the groups that have had enough of those
	lively int
	spare  []uint32 // room for a copy of a wave's
	// moved says that the round has shown something new, or something that cannot be watched.
	moved bool
	// epoch is the engine's at the start of the round.
	epoch uint64
	quiet bool // the last round was, and the engine has not been told

	watch *watch // nil until a round shows nothing new
}

// watch is the global memory that stalled waves use.
type watch struct {
	pages map[uint64][]byte // written, by address
	// shared says of each region that the host may write, by its base, whether the waves write it too.
	shared map[uint64]bool
	blind  bool // they write what cannot be watched
}

// Read implements interp.Watch.
func (w *watch) Read(r *vm.Region) {
	if _, known := w.shared[r.Base]; !known && (r.Shared || r.Remote != nil) {
		w.shared[r.Base] = false
	}
}

// Write implements interp.Watch.
func (w *watch) Write(r *vm.Region, address uint64) *vm.Region {
	if w.blind = w.blind || r.Host == nil || len(w.pages) > maxWatchedPages; w.blind {
		return r
	}
	w.shared[r.Base] = true
	page := r.Part(address&^(watchedPage-1), watchedPage)
	w.pages[page.Base] = page.Host
	return page
}

// listensToHost says whether the waves read memory that is there for the host to write.
func (w *watch) listensToHost() bool {
	for _, written := range w.shared {
		if !written {
			return true
		}
	}
	return false
}

func (w *worker) setWatch(to *watch) {
	if w.probe.watch == nil && to == nil {
		return
	}
	if w.probe.watch, w.context.Machine.Watch = to, nil; to != nil {
		w.context.Machine.Watch = to
	}
	w.context.ForgetMemory()
}

// endProbe ends the search, if there is one.
func (w *worker) endProbe() {
	if w.probe.seen != nil {
		w.setWatch(nil)
		w.engine.stir()
	}
	w.probe = probe{since: w.lastSafepoint, done: w.done}
}

// considerProbe starts or ends the search. It is called at each safepoint.
func (w *worker) considerProbe() {
	switch p := &w.probe; {
	case w.done != p.done, p.lively > maxLivelyRounds:
		w.endProbe()
	case p.seen == nil && w.engine.options.Host != nil && w.lastSafepoint.Sub(p.since) > probeAfter:
		p.seen, p.passes = map[uint64]bool{}, map[*group]int{}
	}
}

var digestSeed = maphash.MakeSeed()

// see notes the state of one thing, which a key names.
func (p *probe) see(key [3]uint64, parts ...[]byte) {
	var h maphash.Hash
	h.SetSeed(digestSeed)
	maphash.WriteComparable(&h, key)
	for _, part := range parts {
		_, _ = h.Write(part) // it cannot fail
	}
	if digest := h.Sum64(); !p.seen[digest] {
		p.seen[digest], p.moved = true, true
	}
}

func bytesOf(words []uint32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 4*len(words))
}

// examine looks at a group after its turn.
func (w *worker) examine(g *group) {
	p, j := &w.probe, w.job
	if g.interrupted != nil && g.streak != 0 { // some waves have not run, and none has come to a barrier
		return
	}
	// What tools keep, and the count of barriers, change even in a circle. A parked wave has copies of that count in its spare words.
	registers := wave.VectorWord(j.program.source.Registers, j.lanes)
	for i, s := range g.waves {
		p.spare = append(p.spare[:0], s[j.spareWord:j.waveWords]...)
		for at, x := range p.spare {
			if apart := x - s.Scalars().Arrivals; apart+1 <= 2 {
				p.spare[at] = apart
			}
		}
		p.see([3]uint64{g.index, uint64(i), uint64(s.Scalars().Resume)}, bytesOf(s[:wave.Arrivals]), bytesOf(s[wave.ScalarWords:registers]), bytesOf(p.spare))
	}
	// A kernel's own counter may look like such a copy. It shows when its wave is the one to run out of fuel, so each must be that in turn.
	if p.watch != nil && g.interrupted != nil {
		w.context.Fuel -= rand.Int32N(fuel / 2)
	}
	p.see([3]uint64{g.index}, g.shared, g.private)
	if p.passes[g]++; p.passes[g] == 1+seededPasses*int(bit(w.random != nil)) {
		p.passed++
	}
	if p.passed >= len(w.resident) {
		w.endRound()
	}
}

func (w *worker) endRound() {
	p := &w.probe
	if p.watch != nil {
		for address, page := range p.watch.pages {
			p.see([3]uint64{address, watchedPage}, page)
		}
	}
	// The waves may be waiting, in a way that the rotation has not recognised, for groups that would fit.
	had := len(w.resident)
	for !p.moved && len(w.resident) < 2*had && w.Start() != nil {
	}
	switch {
	case p.moved || w.done != p.done || len(w.resident) > had || !w.job.roomForMore(had) || p.watch != nil && p.watch.blind:
		p.lively++
		w.setWatch(nil)
		w.engine.stir()
	case p.watch == nil:
		w.setWatch(&watch{pages: map[uint64][]byte{}, shared: map[uint64]bool{}})
	default:
		p.quiet = true
	}
	clear(p.passes)
	p.passed, p.moved = 0, false
}
