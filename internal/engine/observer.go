package engine

import (
	"context"
	"errors"
	"math"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// Observer is a tool. It is asked before each dispatch what it wants to see,
// and may answer nil. It may also change the dispatch, until the End that it gives.
type Observer interface {
	Observe(d *Dispatch) *Observation
}

// Observation is what a tool wants of one dispatch. Any field may be left out.
type Observation struct {
	// Pass adds to the kernel's blocks. Dispatches with equal passes share them,
	// and so must agree on the next three fields.
	Pass Pass
	// Words is how many scalar words each wave has for the tool, and Shadows
	// whether it also has a second set of vector registers. They start with any contents.
	Words   int
	Shadows bool
	// Stepwise makes each instruction a block, and keeps every register up to date.
	Stepwise bool
	// Every, if above one, leaves all but one group in so many unobserved.
	Every uint64
	// Watch is called by each host thread that joins the dispatch.
	Watch func(m *interp.Machine) Watcher
	// End is given the dispatch's result, before anything else learns of it.
	End func(err error)
}

// Pass rewrites a block before any wave runs it; see ir.Reopen. Its probes are
// of type interp.Probe, and find their thread's Watcher in Machine.Tool.
type Pass interface {
	Rewrite(b *Block)
}

// TracePass is a Pass that can also rewrite traces, or refuse to. A trace's accesses may have
// patterns. Its checks will be moved first, so they must not depend on a probe.
type TracePass interface {
	RewriteTrace(b *Block) bool
}

// Block has just been lifted.
type Block struct {
	*lift.Listing
	// Source is the kernel. The shadow of vector register r is Source.Registers + r.
	Source *lift.Source
	// FirstWord is the index, as a scalar word, of the first of the tool's.
	FirstWord uint32
	// Wave is the state of the wave that has reached the block.
	Wave []uint32
}

// Watcher follows one host thread's part of a dispatch. If it is also an
// interp.Guard, it is the thread's, and LDS has its exact size.
type Watcher interface {
	// Turn says that the waves of g run next. It is called again whenever they go on.
	Turn(g *Group)
	// Finished says that all the waves of g have ended.
	Finished(g *Group)
	// Leave says that the thread has no more to do with the dispatch.
	Leave()
}

// Group is a work-group that has started.
type Group struct {
	Index    uint64 // in the grid, with x changing fastest
	ID, Size [3]uint32
	Lanes    int
	// Waves holds each wave's scalar words and vector registers, and last the tool's.
	Waves [][]uint32
	// Private is the waves' scratch, in equal parts; see interp.Machine.
	Shared, Private []byte
	// Fresh says that no wave has run yet.
	Fresh bool
	// State is the watcher's.
	State any
}

// Place is where a lane of one of the group's waves is.
func (g *Group) Place(wave, lane int, pc uint64) Place {
	return Place{PC: pc, Group: g.ID, Thread: threadID(g.Size, uint32(wave*g.Lanes+lane))}
}

// State is what a wave is doing.
type State uint32

// The states, but for waiting at a barrier.
const (
	Ready State = jit.Runnable
	Ended State = jit.Ended
)

func (s State) String() string {
	return [...]string{jit.Runnable: "ready", jit.Waiting: "at a barrier", jit.Ended: "ended"}[s]
}

// Resume says where a wave that is not running will go on.
func (g *Group) Resume(wave int) (pc uint64, state State) {
	return nodeOf(jit.Resume(g.Waves[wave])).pc, State(g.Waves[wave][jit.StatusWord])
}

// instrumentation is the part of an Observation that translations depend on.
type instrumentation struct {
	pass      Pass
	stepwise  bool
	firstWord uint32
}

// runObserved is Run for a dispatch that a tool has asked to see.
func (p *Engine) runObserved(ctx context.Context, d *Dispatch, o *Observation) (err error) {
	if o.End != nil {
		defer func() { o.End(err) }()
	}
	j, err := newJob(ctx, d, p.programs(d.Space), o)
	if err != nil {
		return err
	}
	if o.Every <= 1 || j.groups <= 1 || d.Order != nil {
		return p.run(j)
	}
	// The other groups are a job of their own, which runs alongside in case groups wait for each other.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	rest, err := newJob(ctx, d, p.programs(d.Space), nil)
	if err != nil {
		j.program.release()
		return err
	}
	j.ctx, rest.gridArrivals = ctx, j.gridArrivals
	j.sample, rest.sample = sample{o.Every, j.groups, true}, sample{o.Every, j.groups, false}
	j.groups = (j.groups + o.Every - 1) / o.Every
	rest.groups -= j.groups
	results := make(chan error, 2)
	for _, part := range []*job{j, rest} {
		go func() { results <- p.run(part) }()
	}
	if err = <-results; err != nil {
		stop()
	}
	if other := <-results; err == nil || other != nil && errors.As(err, new(*Stopped)) {
		err = other
	}
	return err
}

// sample divides a grid into runs of every groups, and picks one group from each.
type sample struct {
	every, groups uint64
	picked        bool // the job has those, or else the others
}

// index is the place in the grid of a job's nth group.
func (s sample) index(n uint64) uint64 {
	if s.every == 0 {
		return n
	}
	// The pick varies, so that it does not fall in step with the grid's rows.
	pick := func(run uint64) uint64 {
		return (run + 1) * 0x9e3779b97f4a7c15 >> 32 % min(s.every, s.groups-run*s.every)
	}
	if s.picked {
		return n*s.every + pick(n)
	}
	run, at := n/(s.every-1), n%(s.every-1)
	if at >= pick(run) {
		at++
	}
	return run*s.every + at
}

// adjacent is how many of a job's groups after the nth follow it in the grid, at least.
func (s sample) adjacent(n uint64) uint64 {
	switch {
	case s.every == 0:
		return math.MaxUint64
	case s.picked:
		return 0
	}
	at := s.index(n)
	run := at / s.every
	next := sample{s.every, s.groups, true}.index(run)
	if next < at {
		next = min((run+1)*s.every, s.groups)
	}
	return next - at - 1
}

// instrument makes room in a job's waves for its tool.
func (j *job) instrument(o *Observation) instrumentation {
	if j.observation = o; o == nil || o.Pass == nil {
		return instrumentation{}
	}
	if o.Shadows {
		j.waveWords += j.waveWords - ir.ScalarWords
	}
	first := j.waveWords
	j.waveWords += roundUp(uint32(o.Words), 16)
	return instrumentation{o.Pass, o.Stepwise, uint32(first)}
}

func (p *program) observed() bool { return p.tool.pass != nil || p.order != nil }

// traceable says whether the program's hot blocks may become traces.
func (p *program) traceable() bool {
	_, agrees := p.tool.pass.(TracePass)
	return !p.observed() || agrees && p.order == nil && !p.tool.stepwise
}

// tracePass is what a trace for a wave must go through, if anything.
func (p *program) tracePass(wave []uint32) func(*lift.Listing) bool {
	if p.tool.pass == nil {
		return nil
	}
	return func(l *lift.Listing) bool {
		return p.tool.pass.(TracePass).RewriteTrace(&Block{l, &p.source, p.tool.firstWord, wave})
	}
}

// observedBlock lifts a block and has the tool, if any, add to it.
func (p *program) observedBlock(pc uint64, wave []uint32) *ir.Block {
	var l *lift.Listing
	if p.tool.stepwise {
		l = p.source.List(pc, wave, 1)
	} else {
		l = p.source.List(pc, wave, p.blockLimit(pc))
		p.source.DropDeadWrites(l.Block)
	}
	l.AllPutsLive = true
	if p.tool.pass != nil {
		p.tool.pass.Rewrite(&Block{l, &p.source, p.tool.firstWord, wave})
	}
	return l.Block
}

// watch introduces the worker to its job's tool, if it has one.
func (w *worker) watch() {
	o, m := w.job.observation, &w.context.Machine
	if o == nil || o.Watch == nil {
		return
	}
	w.watcher = o.Watch(m)
	m.Tool = w.watcher
	if m.Guard, _ = w.watcher.(interp.Guard); m.Guard != nil {
		w.context.ForgetMemory()
	}
}

// unwatch undoes watch.
func (w *worker) unwatch() {
	if w.watcher == nil {
		return
	}
	w.watcher.Leave()
	m := &w.context.Machine
	if m.Guard != nil {
		w.context.ForgetMemory()
	}
	w.watcher, m.Tool, m.Guard, m.Tallies = nil, nil, nil, nil
}

// showTurn tells the watcher that g is about to run.
func (w *worker) showTurn(g *group) {
	if g.shown.Fresh = g.fresh; g.fresh {
		j := w.job
		if w.context.Machine.Guard != nil {
			g.shared = g.shared[:j.GroupSize]
		}
		g.shown = Group{g.index(j), g.id, g.size, j.lanes, g.waves, g.shared, g.private, true, nil}
	}
	w.watcher.Turn(&g.shown)
}
