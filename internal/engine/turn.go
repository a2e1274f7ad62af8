package engine

import (
	"cmp"
	"errors"
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

const (
	// fuel is how many backward jumps a thread makes before its group's turn ends.
	fuel = 4096
	// sleepCost is the fuel that s_sleep burns if no wave has polled, so that there is nothing to wait for.
	sleepCost = 16
	// maxRepeat bounds the groups that compiled code starts by itself.
	maxRepeat = 31
	// A wave that runs out of fuel is the first to go on, so that its group stays in step. After so many
	// turns, or fewer if it polls, it may be waiting for another wave of the group, and is set aside.
	patience, patienceIfPolled = 16, 2
)

// turn is what has happened since a group was last chosen.
type turn struct {
	over   bool // no wave is to be queued again
	looped bool // a wave has run out of fuel
	slept  bool // one has run s_sleep
	waited bool // one has slept after a poll, or stands at a gate or the grid's barrier
	barred bool // one waits at a named barrier, or the cluster's
}

// turn runs a group until it ends, or one of its waves runs out of fuel or waits for another group.
func (w *worker) turn(g *group) error {
	if w.stepping != nil {
		return w.steppingTurn(g)
	}
	c := w.context
	w.beginTurn(g)
	for {
		c.Repeat = jit.Repeat{}
		// The longer the job has gone on, the longer until the next safepoint.
		if g.fresh && w.repeats(g) {
			c.Repeat = w.starter.following(g, min(w.end-w.next, w.done, maxRepeat, w.job.sample.adjacent(w.next-1)))
		}
		resumes := g.interrupted != nil
		if g.ended = !g.enqueue(&c.Queue); g.ended || w.last.over {
			return nil
		}
		if w.random != nil && !resumes {
			w.shuffle()
		}
		if !resumes {
			c.Advance()
		}
		if err := w.runQueue(); err != nil {
			return w.locate(err)
		} else if g.interrupted != nil {
			return nil
		}
	}
}

func (w *worker) beginTurn(g *group) {
	w.current, w.last, w.context.Polled = g, turn{}, 0
	if len(w.watchers) > 0 {
		w.showTurn(g)
	}
	w.context.Bind(g.shared, g.private)
}

// shuffle picks some of the queue's waves, in any order, and has each come back to the scheduler when it gives way or waits.
func (w *worker) shuffle() {
	q := &w.context.Queue
	w.random.Shuffle(int(q.Tail), func(a, b int) { q.Ring[a], q.Ring[b] = q.Ring[b], q.Ring[a] })
	q.Tail, q.Rejoins, q.Absent = 1+w.random.Uint64N(q.Tail), 0, q.Absent+1
}

// repeats says whether compiled code may start the groups that follow g, unseen and in its memory.
func (w *worker) repeats(g *group) bool {
	j := w.job
	return len(w.resident) == 1 && len(w.watchers) == 0 && w.random == nil && j.scheduler == nil && j.together == 1 && j.barriers == 0 &&
		(!j.zeroed || len(g.shared)+len(g.private) == 0)
}

// runQueue runs each wave of the queue, compiled or interpreted, until it ends, waits or must let others run.
func (w *worker) runQueue() (err error) {
	c := w.context
	for c.Current != nil && w.current.interrupted == nil && err == nil {
		var pause wave.Pause
		if link := jit.Resume(c.Current); link.Compiled() {
			pause, err = c.Run()
			w.catchUp()
		} else {
			pause, err = w.interpret(nodeOf(link))
		}
		if err == nil {
			err = w.paused(pause)
		}
	}
	return err
}

// paused is the scheduler's answer to each pause of the current wave.
func (w *worker) paused(why wave.Pause) error {
	c, spent := w.context, false
	switch why {
	case wave.Hot:
		return w.program.heated(resumeOf(c.Select()), &c.Machine)
	case wave.Deoptimised:
		if spent = c.Missed == 0; spent {
			jit.SetResume(c.Current, &resumeOf(c.Select()).link)
		} else {
			w.missed(c.Missed)
			c.Fuel--
			spent = c.Fuel < 0
		}
	case wave.UnknownTarget:
		link := &w.program.find(c.Target).link
		c.Remember(c.Target, link)
		jit.SetResume(c.Current, link)
		c.Fuel--
		spent = c.Fuel <= 0
	case wave.Sleeps:
		if w.last.slept = true; c.Polled != 0 {
			w.last.waited = true
			w.setAside()
			break
		}
		c.Fuel -= sleepCost
		spent = c.Fuel < 0
	case wave.Gated:
		w.last.waited = true
		w.setAside()
	case wave.OutOfFuel:
		spent = true
	default:
	}
	if spent {
		w.outOfFuel()
	}
	return nil
}

// outOfFuel ends the turn.
func (w *worker) outOfFuel() {
	c, g := w.context, w.current
	if g.held>>c.Current.Number&1 != 0 {
		w.last.barred = true
		w.setAside()
		return
	}
	if g.streak++; g.arrivals != c.Current.Arrivals {
		g.streak, g.arrivals = 0, c.Current.Arrivals
	}
	w.last.looped, c.Fuel = true, fuel
	if w.refuelled++; w.refuelled&(w.refuelled-1) == 0 {
		w.expect()
	}
	if g.streak >= patience || g.streak >= patienceIfPolled && (c.Polled != 0 || w.last.slept) || w.random != nil {
		g.streak = 0
		w.setAside()
	} else {
		g.saved, g.interrupted = c.Queue, &g.saved
	}
}

// setAside goes on with the next wave, and makes this pass through the queue the last of the turn.
func (w *worker) setAside() {
	c := w.context
	w.last.over, c.Fuel, c.Current.Status = true, fuel, wave.Runnable
	c.Advance()
}

// catchUp counts the groups that compiled code has started by itself.
func (w *worker) catchUp() {
	r := &w.context.Repeat
	if started := r.ID - w.current.id[0]; r.Images != nil && started != 0 {
		w.current.index += uint64(started)
		w.current.id[0], w.next, w.done = r.ID, w.next+uint64(started), w.done+uint64(started)
	}
}

// interpret runs one block of the wave at the queue's position, or compiles it
// once it has been run often enough to be worth that.
func (w *worker) interpret(n *node) (wave.Pause, error) {
	c, p := w.context, w.program
	state := c.Select()
	l, err := p.lift(n, state)
	switch {
	case err != nil:
		return 0, err
	case l.gate:
		return w.pass(l, state)
	case l.exit != ir.Fail && !p.interpreted && w.engine.compiles(w.job, l, n.interpreted.Add(1)):
		return wave.Continues, p.compile(n)
	}
	program := p.prepare(l)
	if program == nil { // another thread has just compiled it
		return wave.Continues, nil
	}
	if !interp.Admits(l.guards, state) {
		jit.SetResume(c.Current, &l.otherwise.plain)
		return wave.Continues, nil
	}
	value, err := c.Machine.Run(program)
	if err = cmp.Or(err, l.err); err != nil {
		return 0, err
	}
	next := l.next
	switch {
	case l.exit == ir.Indirect:
		c.Leave(l.handover, 0, 1) // as if forward: the jump burns its fuel once its target is known
		c.Target = value
		return wave.UnknownTarget, nil
	case l.exit == ir.Branch && value != 0:
		next = l.taken
	case next == nil:
		next = n
	}
	jit.SetResume(c.Current, &next.link)
	return c.Leave(l.handover, n.pc, next.pc), nil
}

// locate says which thread an error of the current wave belongs to.
func (w *worker) locate(err error) error {
	state, lanes := w.context.Select(), w.job.lanes
	at := func(pc uint64) Place {
		return w.current.place(state, lanes, bits.TrailingZeros64(state.Active(lanes))%lanes, pc)
	}
	if f, ok := errors.AsType[*interp.Fault](err); ok {
		place := w.current.place(state, lanes, f.Lane, f.PC)
		return &Fault{place, segments[f.Space], f.Address, uint32(f.Size), f.Write, f.Others}
	}
	if r, ok := errors.AsType[*lift.Refusal](err); ok {
		return &Unsupported{at(r.PC), r.Instruction, r.Reason}
	}
	if t, ok := errors.AsType[*lift.Trap](err); ok {
		return &Trap{at(t.PC), t.ID}
	}
	if n, ok := errors.AsType[*lift.NoCode](err); ok {
		return &Fault{Place: at(n.PC), Segment: Code, Address: n.PC, Size: 4}
	}
	return &Unsupported{at(resumeOf(state).pc), "this code", err.Error()}
}

var segments = [...]Segment{ir.Global: Global, ir.Shared: Shared, ir.Private: Private}
