// Package debug steps through a recording, forwards and backwards.
//
// A dispatch runs on one thread, in an order that is the same every time, so a
// moment in it is a count of instructions. To go back, it is run again.
package debug

import (
	"context"
	"errors"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/tools/record"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// run is one pass through a dispatch. It has a goroutine, which takes turns
// with the session's: all of a run may be used while it is paused.
type run struct {
	index    int // of the dispatch
	catalog  report.Catalog
	sources  report.Sources
	dispatch *engine.Dispatch
	code     *code
	groups   []*engine.Group // those that have started and not ended

	time uint64 // counts instructions; the one that the wave is at has not run
	wave *wavefront
	// store is set while the wave is looked at again, for a write that its instruction is about to make.
	store      *store
	visit      func() bool // says whether to pause
	ended      bool
	failure    string
	failedLane int // or -1
	err        error

	abandon        context.CancelFunc
	paused, resume chan struct{}
}

// store is the places that an instruction writes.
type store struct {
	engine.Addresses
	data [][]uint32 // nil for an atomic
}

func newRun(t *record.Timeline, index int) *run {
	ctx, abandon := context.WithCancel(context.Background())
	r := &run{index: index, abandon: abandon, paused: make(chan struct{}), resume: make(chan struct{})}
	r.catalog.Locate, r.sources = t.Locator(), t.Sources()
	go func() {
		<-r.resume
		r.failure, r.err = t.Run(ctx, index, r)
		r.ended = true
		r.paused <- struct{}{}
	}()
	return r
}

// until goes on until a visit says to pause, and says whether one did.
func (r *run) until(visit func() bool) bool {
	if r.visit = visit; !r.ended {
		r.resume <- struct{}{}
		<-r.paused
	}
	return !r.ended
}

func (r *run) close() {
	r.abandon()
	r.until(func() bool { return false })
}

func (r *run) offer() {
	if r.visit() {
		r.paused <- struct{}{}
		<-r.resume
	}
}

// Observe implements engine.Observer.
func (r *run) Observe(d *engine.Dispatch) *engine.Observation {
	r.dispatch, r.code = d, newCode(r.catalog.Kernel(d), d, r.sources)
	return &engine.Observation{Pass: r, Stepwise: true, Watch: func(int) engine.Watcher { return r }, End: r.end}
}

func (r *run) end(err error) {
	r.failedLane = -1
	if f, ok := errors.AsType[*engine.Fault](err); ok && r.wave != nil {
		r.failedLane = r.wave.laneOf(f.Thread)
	}
}

// Turn implements engine.Watcher.
func (r *run) Turn(g *engine.Group) {
	if g.Fresh {
		waves := make([]*wavefront, len(g.Waves))
		for i := range waves {
			waves[i] = &wavefront{run: r, group: g, number: i, id: waveID{g.Index, i}}
		}
		g.State, r.groups = waves, append(r.groups, g)
	}
	r.wave = wavesOf(g)[0]
}

// Finished implements engine.Watcher.
func (r *run) Finished(g *engine.Group) {
	r.groups = slices.DeleteFunc(r.groups, func(other *engine.Group) bool { return other == g })
}

// Leave implements engine.Watcher.
func (r *run) Leave() {}

// Rewrite implements engine.Pass: each instruction is visited before it runs, and again before each of its writes.
func (r *run) Rewrite(block *engine.Block) {
	b, pc := block.Reopen(), block.PC
	r.code.target = block.Source.Target
	var in *isa.Inst
	if len(block.Instructions) > 0 {
		in = &block.Instructions[0].Inst
	}
	again := in != nil && block.Instructions[0].Again
	b.Probe(engine.Probe(func(call engine.Call) {
		if r.wave = wavesOf(r.wave.group)[call.Wave()]; !again {
			r.arrive(pc, in)
		}
	}), b.Int(1), 0, true)
	for _, v := range block.Values {
		if v.Op == ir.Store || v.Op == ir.Atomic {
			b.Probe(engine.Probe(func(call engine.Call) { r.write(call, v) }), v.Args[0], 0, true, v.Args[1:]...)
		}
		b.Keep(v)
	}
	b.Finish(block.Block)
}

func (r *run) arrive(pc uint64, in *isa.Inst) {
	r.time++
	r.wave.arrive(pc, in)
	r.offer()
}

func (r *run) write(call engine.Call, v *ir.Value) {
	r.store = new(store)
	call.Locate(&r.store.Addresses, v)
	for i := ir.ArgData; i < len(v.Args) && v.Op == ir.Store; i++ {
		r.store.data = append(r.store.data, call.Argument(i))
	}
	r.offer()
	r.store = nil
}
