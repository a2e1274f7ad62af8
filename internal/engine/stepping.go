package engine

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file runs the waves of a queue that has a debugger.
//
// Each instruction is then a block, so a wave's state is exact wherever it stops. A wave is known by its program counter, and
// each time that it runs it enters one of two translations of its kernel. One is compiled as usual. The other is only interpreted, so that
// the worker sees each instruction end. Both are made again when the debugger has rewritten the code.

const (
	// grace is how long a suspension waits, once in a dispatch, for waves that are at work. On a
	// card they would have run beside the first that stops, and so would be at its breakpoint too.
	grace = 50 * time.Millisecond
	// recheck is how soon waves that keep running see code that has been rewritten.
	recheck = 5 * time.Millisecond
)

// stepping is a worker's state from when it meets a debugger until its job ends.
type stepping struct {
	groups        map[*group]*HeldGroup
	free, careful *program
	checked       time.Time // when those were last compared with the code
	graceEnds     time.Time
	ran           bool // a wave has, since the last safepoint
}

// debuggable says whether a debugger can have the job's waves. One that a tool schedules or records is not stopped.
func (j *job) debuggable() bool {
	return j.Debugger != nil && j.scheduler == nil && j.memory == j.Space
}

// attend does what the job's debugger wants, if it has ever had one. The memory is not held.
func (w *worker) attend(idle bool) {
	j := w.job
	if w.stepping == nil && (!j.Debugger.Attached() || !w.beginStepping()) {
		return
	}
	s := w.stepping
	if stalled := idle && !s.ran; stalled || j.Debugger.Suspended() && time.Now().After(s.graceEnds) {
		j.Debugger.rest(w)
	}
	if s.ran = false; time.Since(s.checked) > recheck {
		cache, key := w.engine.programs(j.memory), j.key
		cache.announced.Add(1)
		key.tools.stepwise, key.debugged, key.layout = true, true, layout{}
		free := cache.acquire(w.engine, j.memory, key, nil)
		key.interpreted = true
		careful := cache.acquire(w.engine, j.memory, key, nil)
		s.release()
		s.free, s.careful, s.checked = free, careful, time.Now()
	}
}

func (w *worker) beginStepping() bool {
	if !w.job.debuggable() {
		w.engine.notify("a debugger cannot stop the waves of a dispatch that is being recorded; run it without `record`, or use `softwave debug` on the recording")
		return false
	}
	w.endProbe()
	w.stepping = &stepping{groups: map[*group]*HeldGroup{}}
	for _, g := range w.resident {
		if !g.fresh && slices.ContainsFunc(w.adopt(g).Waves, func(h *HeldWave) bool { return h.Stale }) {
			w.stepping.graceEnds = time.Now().Add(grace) // in which most leave their regions
		}
	}
	return true
}

func (s *stepping) release() {
	if s != nil && s.free != nil {
		s.free.release()
		s.careful.release()
	}
}

// adopt gives what the debugger sees of a group.
func (w *worker) adopt(g *group) *HeldGroup {
	if held := w.stepping.groups[g]; held != nil {
		return held
	}
	j, settings := w.job, w.debugSettings()
	held := &HeldGroup{Dispatch: j.Dispatch, Kernel: &j.kernel, ID: g.id, Shared: g.shared}
	for _, state := range g.waves {
		if state.Scalars().Status != wave.Ended {
			h := &HeldWave{State: state, Private: g.private[state.Scalars().ScratchOffset:][:j.privateBytes], Watches: settings.Watches}
			w.follow(h)
			held.Waves = append(held.Waves, h)
		}
	}
	w.stepping.groups[g] = held
	return held
}

// follow notes where a wave will go on.
func (w *worker) follow(h *HeldWave) {
	link := jit.Resume(h.State.Scalars())
	n := nodeOf(link)
	h.PC, h.Stale = n.pc, link != &n.link && link != &n.plain && link != &w.job.program.fresh
}

var detached = DebugSettings{Stopped: func(*Dispatch, Stop) bool { return false }}

func (w *worker) debugSettings() *DebugSettings {
	return cmp.Or(w.job.Debugger.settings.Load(), &detached)
}

// steppingTurn is turn under a debugger. Each wave that is not halted runs once, alone in the queue.
func (w *worker) steppingTurn(g *group) error {
	c, settings := w.context, w.debugSettings()
	if g.fresh && settings.HoldsLaunch {
		w.last = turn{waited: true}
		return nil
	}
	w.beginTurn(g)
	held, streak := w.adopt(g), g.streak
	c.Repeat, g.interrupted = jit.Repeat{}, nil
	if g.ended = !g.enqueue(&c.Queue); g.ended {
		delete(w.stepping.groups, g)
		return nil
	}
	defer func() {
		held.Waves = slices.DeleteFunc(held.Waves, func(h *HeldWave) bool { return h.State.Scalars().Status == wave.Ended })
	}()
	ready, first, ran := slices.Clone(c.Ring[:c.Tail]), held.next, false
	held.next, g.streak = 0, streak
	for _, h := range held.Waves {
		switch {
		case h.Halted && settings == &detached:
			return cmp.Or(h.failure, errors.New("its debugger has gone, and left a wave stopped"))
		case h.Halted || h.State.Number() < first || !slices.Contains(ready, h.State.Scalars()):
			continue
		}
		ran, w.stepping.ran = true, true
		if err := w.advance(h, settings); err != nil {
			return err
		} else if g.interrupted != nil {
			held.next = h.State.Number()
			return nil
		}
	}
	w.last.waited = w.last.waited || !ran
	return nil
}

// advance runs a wave until it halts, or for as long as runQueue would.
func (w *worker) advance(h *HeldWave, settings *DebugSettings) error {
	c, s := w.context, w.stepping
	if stop := h.owed; stop != nil {
		h.owed = nil
		return w.halt(h, *stop, settings)
	}
	// The barrier is never released from within the queue, which has no other wave.
	c.Current, c.Head, c.Tail, c.Rejoins, c.Absent = h.State.Scalars(), 0, 0, 0, wave.MaxWaves+1
	h.failure = nil
	var stop Stop
	var err error
	switch watches := h.Watches && settings.Watchpoints != detached.Watchpoints; {
	case h.Stale: // with no fuel, it leaves its region at the end of the loop's round
		w.use(w.job.program)
		c.Fuel = 0
		err, stop.Stepped = w.runQueue(), h.Steps
	case h.Steps || watches:
		w.enter(s.careful, h)
		stop, err = w.runCarefully(h.Steps, watches, settings)
	default:
		w.enter(s.free, h)
		err = w.runQueue()
	}
	if err != nil {
		c.Current = h.State.Scalars()
		return w.trap(h, w.locate(err), settings)
	}
	status := h.State.Scalars().Status
	if status == wave.Ended {
		return nil
	}
	switch w.follow(h); {
	case stop == Stop{}:
	case status == wave.Waiting:
		h.owed = &stop
	default:
		return w.halt(h, stop, settings)
	}
	return nil
}

func (w *worker) enter(p *program, h *HeldWave) {
	w.use(p)
	jit.SetResume(h.State.Scalars(), &p.find(h.PC).link)
}

// runCarefully is runQueue for a wave that may have to halt after any instruction.
func (w *worker) runCarefully(steps, watches bool, settings *DebugSettings) (stop Stop, err error) {
	c := w.context
	if watches {
		c.Machine.Accessed = func(a *Addresses) { stop.Watched |= settings.watching(a) }
		defer func() { c.Machine.Accessed = nil }()
	}
	for c.Current != nil && w.current.interrupted == nil && stop == (Stop{}) {
		state := c.Select()
		n := resumeOf(state)
		l, err := w.program.lift(n, state)
		if err != nil {
			return stop, err
		}
		stop.Stepped = steps && l.instructions > 0 && interp.Admits(l.guards, state)
		pause, err := w.interpret(n)
		if c.Fuel--; pause == wave.Continues && c.Current != nil && c.Fuel < 0 {
			pause = wave.OutOfFuel
		}
		if err != nil {
			return stop, err
		} else if err := w.paused(pause); err != nil {
			return stop, err
		}
	}
	return stop, nil
}

// watching has a bit for each watchpoint that an access meets.
func (s *DebugSettings) watching(a *Addresses) (met uint8) {
	for i, p := range s.Watchpoints {
		wanted := a.Op == ir.Load && p.Loads || a.Op == ir.Store && p.Stores || a.Op == ir.Atomic && p.Atomics
		if a.Space != ir.Global || !wanted {
			continue
		}
		for lanes := a.Mask; lanes != 0; lanes &= lanes - 1 {
			lane := bits.TrailingZeros64(lanes)
			for _, offset := range a.Offsets {
				for b := 0; b < a.Size && !a.Skips(lane, offset); b++ {
					if (a.At(lane)+uint64(offset)+uint64(b)^p.Address)&p.Mask == 0 {
						met |= 1 << i
					}
				}
			}
		}
	}
	return met
}

// trap halts a wave at an error for which a card would enter its trap handler. As there, the wave is then past an s_trap or an access that has faulted.
func (w *worker) trap(h *HeldWave, err error, settings *DebugSettings) error {
	switch e := err.(type) {
	case *Trap:
		h.PC = e.PC + w.program.sizeAt(e.PC)
	case *Fault:
		h.PC = e.PC + w.program.sizeAt(e.PC)
	case *Unsupported:
		if h.PC = e.PC; w.program.sizeAt(e.PC) != 0 {
			return err
		}
	}
	h.Stale = false
	return w.halt(h, Stop{Err: err}, settings)
}

func (w *worker) halt(h *HeldWave, stop Stop, settings *DebugSettings) error {
	if !settings.Stopped(w.job.Dispatch, stop) {
		if t, ok := stop.Err.(*Trap); ok && t.ID == lift.DebugTrap {
			return nil
		}
		return stop.Err
	}
	h.Halted, h.Stop, h.failure = true, &stop, stop.Err
	if s := w.stepping; s.graceEnds.IsZero() {
		s.graceEnds = time.Now().Add(grace)
	}
	return nil
}

// sizeAt is the size of the instruction at an address, or zero if there is none.
func (p *program) sizeAt(pc uint64) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	in, err := isa.Decode(p.source.Target, p.fetch(pc))
	if err != nil {
		return 0
	}
	return uint64(in.Size)
}

// pcOf is where a wave that is not running will go on. The link of a held wave may be in a translation that has been dropped.
func (w *worker) pcOf(g *group, state wave.State) uint64 {
	if w.stepping == nil || w.stepping.groups[g] == nil {
		return resumeOf(state).pc
	}
	waves := w.stepping.groups[g].Waves
	return waves[slices.IndexFunc(waves, func(h *HeldWave) bool { return h.State.Number() == state.Number() })].PC
}
