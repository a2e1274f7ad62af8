package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// tools is what all the Observations of one dispatch come to. The zero value is none.
type tools struct {
	// observers holds those that have a pass or watchers. A tool's number is its index here.
	observers []*Observation
	every     uint64 // the sample that they all allow
	narrows   bool
	scheduler Scheduler
	clock     func(now uint64) uint64
	memory    vm.Memory
	zeroed    bool
	writes    func(address uint64)
	weak      func(at Place, address uint64, message string)
	room      func() uint64
}

func combine(all []*Observation) (t tools, err error) {
	var shadows, narrowers, schedulers, clocks, memories uint32
	for _, o := range all {
		switch {
		case o.Shadows:
			t.observers = slices.Insert(t.observers, 0, o)
		case o.Pass != nil || o.Watch != nil:
			t.observers = append(t.observers, o)
		}
		if o.Pass != nil || o.Watch != nil {
			t.every = min(cmp.Or(t.every, math.MaxUint64), max(o.Every, 1))
		}
		if o.Clock != nil {
			t.clock, clocks = o.Clock, clocks+1
		}
		if o.Writes != nil {
			t.writes = o.Writes
		}
		if o.Weak != nil {
			t.weak = o.Weak
		}
		if o.Room != nil {
			t.room = o.Room
		}
		shadows, narrowers = shadows+bit(o.Shadows), narrowers+bit(o.Narrows)
		t.scheduler, schedulers = cmp.Or(t.scheduler, o.Scheduler), schedulers+bit(o.Scheduler != nil)
		t.memory, memories = cmp.Or(t.memory, o.Memory), memories+bit(o.Memory != nil)
		t.narrows, t.zeroed = t.narrows || o.Narrows, t.zeroed || o.Zeroed
	}
	for _, rule := range [...]struct {
		broken bool
		why    string
	}{
		{len(t.observers) > interp.MaxTools, "too many of them watch waves"},
		{shadows > 1, "two of them want shadow registers"},
		{narrowers+memories > 1, "two of them stand between waves and memory"},
		{schedulers > 1, "two of them schedule waves"},
		{clocks > 1, "two of them set the clock"},
	} {
		if rule.broken {
			return t, &Invalid{fmt.Sprint("its tools cannot be combined: ", rule.why)}
		}
	}
	return t, nil
}

// instrumentation is the part of a dispatch's tools that translations depend on.
type instrumentation struct {
	passes    [interp.MaxTools]Pass
	firstWord [interp.MaxTools]uint32
	// scalarShadows is the first word that shadows the scalar ones, or 0.
	scalarShadows uint32
	stepwise      bool
	gated         bool
}

// instrument makes room in a job's waves for its tools.
func (j *job) instrument() (in instrumentation) {
	for i, o := range j.observers {
		if o.Shadows {
			j.waveWords += j.waveWords - wave.ScalarWords
			if o.Words >= wave.ScalarWords {
				in.scalarShadows = uint32(j.waveWords + o.Words - wave.ScalarWords)
			}
		}
		in.passes[i], in.firstWord[i], in.stepwise = o.Pass, uint32(j.waveWords), in.stepwise || o.Stepwise
		j.waveWords += roundUp(uint32(o.Words), 16) // so that the next wave is aligned
	}
	in.gated = j.scheduler != nil
	return in
}

func (in *instrumentation) observed() bool { return in.gated || in.passes != [interp.MaxTools]Pass{} }

// allowRegions says whether hot blocks may become regions.
func (in *instrumentation) allowRegions() bool {
	return !in.gated && !in.stepwise && !slices.ContainsFunc(in.passes[:], func(p Pass) bool {
		_, agrees := p.(HotPass)
		return p != nil && !agrees
	})
}

// rewrite takes a block through each tool's pass. It says no if one refuses a block that makes guesses.
func (p *program) rewrite(l *lift.Listing, w wave.State, guesses bool) bool {
	for i, pass := range p.tools.passes {
		if pass == nil {
			continue
		}
		b := &Block{l, &p.source, p.tools.firstWord[i], w, uint32(i)}
		if !guesses {
			pass.Rewrite(b)
		} else if !pass.(HotPass).RewriteHot(b) {
			return false
		}
		if p.source.AfterPass != nil {
			p.source.AfterPass(fmt.Sprint("tool ", i), l.Block)
		}
	}
	return true
}

// watch introduces the worker to its job's tools.
func (w *worker) watch() {
	m := &w.context.Machine
	if m.Writes = w.job.writes; m.Writes != nil || w.job.weak != nil {
		w.context.ForgetMemory()
	}
	for i, o := range w.job.observers {
		if o.Watch == nil {
			continue
		}
		watcher := o.Watch(w.job.lanes)
		w.watchers, m.Tools[i].Watcher = append(w.watchers, watching{watcher, i}), watcher
		if t, counts := watcher.(Tallier); counts {
			m.Tools[i].Tallies = t.Tallies()
		}
		if o.Narrows {
			m.Bounds = watcher.(Bounds)
			w.context.ForgetMemory()
		}
	}
}

// fellShort implements interp.Machine's Weak.
func (w *worker) fellShort(pc, address uint64, lane int, message string) {
	if w.job.weak == nil {
		w.engine.notify(message)
		return
	}
	w.job.weak(w.current.place(w.context.Machine.Wave, w.job.lanes, lane, pc), address, message)
}

// watching is a Watcher, and the number of its tool.
type watching struct {
	Watcher
	tool int
}

// unwatch undoes watch.
func (w *worker) unwatch() {
	m := &w.context.Machine
	for _, watcher := range w.watchers {
		watcher.Leave()
		m.Tools[watcher.tool] = interp.Tool{}
	}
	if w.watchers = nil; m.Bounds != nil {
		m.Bounds = nil
		w.context.ForgetMemory()
	}
}

// showTurn tells the watchers that g is about to run.
func (w *worker) showTurn(g *group) {
	j := w.job
	if g.fresh && j.narrows {
		g.shared = g.shared[:j.GroupSize]
	}
	for _, watcher := range w.watchers {
		shown := &g.shown[watcher.tool]
		if shown.Fresh = g.fresh; g.fresh {
			*shown = Group{
				Index: g.index, ID: g.id, Size: g.size, Lanes: j.lanes, Registers: int(j.program.source.Registers),
				Waves: g.waves, Shared: g.shared, Private: g.private, Fresh: true,
				firstWord: int(j.program.tools.firstWord[watcher.tool]), words: j.observers[watcher.tool].Words,
			}
		}
		watcher.Turn(shown)
	}
}
