package check

import (
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
	"github.com/softwave-gpu/softwave/internal/tools/check/nonfinite"
	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
	"github.com/softwave-gpu/softwave/internal/tools/check/undefined"
	"github.com/softwave-gpu/softwave/internal/tools/check/waits"
)

// watcher is one host thread's part in checking a dispatch.
type watcher struct {
	*run
	thread *race.Thread      // nil unless races are looked for
	racing [scratch + 1]bool // in which spaces
	group  *group
	wave   int // the one that a probe is called for
	spare  []*group
	// start is the tool's words of a wave that starts.
	start [toolWords]uint32

	doubts map[doubt]*doubted // of its groups that have not ended
	loaded loaded

	// These are what it has done with the host's memory; see work.
	footprints []footprint
	talks      bool
	writes     []*writers // that it is one of

	// The rest is for the access under way.
	recent       [256]*buffer // by site
	addresses    engine.Addresses
	patterns     [2048]*pattern
	parts        []part
	runs         [64]span.Run
	narrowed     [64]span.Run
	scatter      span.Scatter
	data, shadow span.Vectors
	access       race.Access
	claims       claims
}

// group is the state of a work-group that has started.
type group struct {
	*engine.Group
	lds, scratch buffer
	races        *race.Group
	waits        waits.Group
	waves        []history
	marks        map[markedHalf]nonfinite.Mark
	barriers     uint32 // that its first wave has come to
}

// history is what a wave has done so far.
type history struct {
	pace
	callers *caller
	depth   int     // of its calls
	source  *source // of the last undefined bytes that it has loaded
	marks   nonfinite.Wave
	request *request // nil unless it is in the allocator
	// carried is the result that a copying kernel's wave has loaded, if any.
	carried   *result
	carriedAt source
	stores    siteSet // at which some lane has reached memory
}

// source is bytes that nothing has written, and the load that first read them, unless a copy did.
// Without a buffer, it is a shuffle that has read an inactive lane.
type source struct {
	kernel  *kernel
	pc      uint64
	buffer  *buffer
	address uint64
}

func newWatcher(r *run, lanes int) *watcher {
	w := &watcher{run: r}
	r.lanes.Store(int32(lanes))
	if r.races != nil {
		w.thread, w.access.Fleeting = r.races.Join(), r.fleeting()
		w.racing[lds], w.racing[global] = true, !r.races.Blind && (!r.fleeting() || !r.races.Alone())
	}
	w.start[kernargWord], w.start[kernargWord+1] = uint32(r.dispatch.Kernarg), uint32(r.dispatch.Kernarg>>32)
	for i := r.kernel.scalars; i < wave.TTMP; i++ {
		w.start[shadowWords+i] = ^uint32(0)
	}
	return w
}

// Turn implements engine.Watcher.
func (w *watcher) Turn(shown *engine.Group) {
	if shown.Fresh {
		if len(w.spare) == 0 {
			w.spare = append(w.spare, new(group))
		}
		w.group, w.spare = w.spare[len(w.spare)-1], w.spare[:len(w.spare)-1]
		w.group.Group, shown.State = shown, w.group
		w.begin(w.group)
	}
	if w.group = shown.State.(*group); w.group.races != nil {
		w.group.races.Resume()
	}
}

func (w *watcher) begin(g *group) {
	k, waves := w.kernel, len(g.Waves)
	g.lds.base, g.lds.size, g.lds.space, g.lds.bytes = engine.SharedAperture, uint64(w.dispatch.GroupSize), lds, g.Shared
	g.scratch.base, g.scratch.size, g.scratch.space = engine.PrivateAperture, uint64(len(g.Private)/(waves*g.Lanes)), scratch
	if !k.instrumented() {
		return
	}
	g.waves, g.barriers = slices.Grow(g.waves[:0], waves)[:waves], 0
	clear(g.waves)
	g.waits.Start(waves)
	if k.nans {
		g.marks = map[markedHalf]nonfinite.Mark{}
	}
	if w.thread != nil {
		g.races = w.thread.Start(g.Index, waves, g.lds.size)
		g.lds.races = g.races.LDS
	}
	for i := range g.Waves {
		copy(g.Words(i), w.start[:])
		if k.undefined {
			shadows := g.Shadows(i)
			inputs := min(k.vectors*g.Lanes, len(shadows))
			clear(shadows[:inputs])
			for rest := shadows[inputs:]; len(rest) > 0; {
				rest = rest[copy(rest, allOnes):]
			}
		}
	}
	if k.undefined {
		if g.lds.defined == nil {
			block := w.dispatch.Block
			threads := (uint64(block[0])*uint64(block[1])*uint64(block[2]) + 63) &^ 63
			g.lds.defined, g.scratch.defined = undefined.NewMemory(g.lds.size), undefined.NewMemory(g.scratch.size*threads)
		}
		g.lds.defined.Reset()
		g.scratch.defined.Reset()
	}
}

var allOnes = slices.Repeat([]uint32{^uint32(0)}, 2048)

// Finished implements engine.Watcher.
func (w *watcher) Finished(shown *engine.Group) {
	g := shown.State.(*group)
	w.finished.Add(1)
	w.progress.Add(1)
	if w.group = g; w.kernel.barriers {
		w.endBarriers()
	}
	w.settleDoubts(g)
	if w.spare = append(w.spare, g); g.races != nil {
		g.races.Finish()
	}
}

// Leave implements engine.Watcher.
func (w *watcher) Leave() {
	w.settleDoubts(nil)
	for _, all := range w.writes {
		all.ended.Add(1)
	}
	if w.leaveFootprints(); w.thread != nil {
		w.thread.Leave()
	}
}

// drained is the running wave, told how often it has waited for its stores. It is nil unless races are looked for.
func (w *watcher) drained(times uint32) *race.Wave {
	if w.thread == nil {
		return nil
	}
	racer := &w.group.races.Waves[w.wave]
	racer.Drained(times)
	return racer
}

// lane is the thread of the running wave's lowest lane in a mask.
func (w *watcher) lane(lanes uint64) *thread {
	who := &thread{Place: w.group.Place(w.wave, bits.TrailingZeros64(lanes)%w.group.Lanes, 0)}
	if w.kernel.instrumented() {
		who.callers = w.group.waves[w.wave].callers
	}
	return who
}

func (w *watcher) barrier(pc uint64, branches uint32, wave *race.Wave) {
	g, count := w.group, w.arrive(pc, branches)
	if w.kernel.undefined && w.wave == len(g.waves)-1 {
		g.lds.defined.Survey(g.lds.size)
	}
	g.waits.Barrier(w.wave, count, pc)
	if wave != nil {
		wave.Barrier()
	}
}

// enter takes the running wave through a block's waits.
func (w *watcher) enter(t *waits.Transition) {
	w.group.waits.Waves[w.wave].Enter(t)
	for i := range t.Early {
		w.reportEarlyUse(&t.Early[i])
	}
}
