package count

import (
	"sync"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/tools/banks"
)

// watcher is one thread's counts.
type watcher struct {
	run     *dispatch
	at      engine.Addresses
	counts  []accessCounts
	cache   cache
	banks   banks.Rules
	recent  [256]sharedAccess
	group   uint64 // that had the last turn
	groups  uint64
	lines   []uint64
	tallies *[maxTallies]uint64
}

// Watchers keeps idle watchers, which are large, for the later dispatches of any kernel. Its zero value is ready.
type Watchers struct{ idle sync.Pool }

func (all *Watchers) take() *watcher {
	if w, ok := all.idle.Get().(*watcher); ok {
		return w
	}
	return &watcher{tallies: new([maxTallies]uint64)}
}

func (d *dispatch) watch(int) engine.Watcher {
	w := d.watchers.take()
	w.run, w.groups, w.counts = d, 0, w.counts[:0]
	w.banks.Follow(d.model.Arch)
	w.cache.start(d.model.CacheLine)
	return w
}

// Tallies implements engine.Tallier.
func (w *watcher) Tallies() []uint64 { return w.tallies[:] }

// Turn implements engine.Watcher.
func (w *watcher) Turn(g *engine.Group) {
	if g.Fresh || g.Index != w.group {
		w.group = g.Index
		w.cache.nextGroup()
	}
}

// Finished implements engine.Watcher.
func (w *watcher) Finished(*engine.Group) { w.groups++ }

// Leave implements engine.Watcher.
func (w *watcher) Leave() {
	d := w.run
	d.mu.Lock()
	defer d.mu.Unlock()
	used := w.tallies[:len(d.tallies)]
	d.sums = append(d.sums, make([]uint64, len(used)-len(d.sums))...)
	for i, n := range used {
		d.sums[i] += n
	}
	clear(used)
	d.counts = append(d.counts, make([]accessCounts, len(d.accesses)-len(d.counts))...)
	for i := range w.counts {
		for j, n := range w.counts[i] {
			d.counts[i][j] += n
		}
	}
	d.groups, d.requests = d.groups+w.groups, d.requests+w.cache.requests
	w.cache.finish(d.traffic)
	d.watchers.idle.Put(w)
}

func (w *watcher) countsOf(a *access) *accessCounts {
	if a.index >= len(w.counts) {
		w.counts = append(w.counts, make([]accessCounts, a.index+1-len(w.counts))...)
	}
	return &w.counts[a.index]
}
