package engine

import (
	"errors"
	"math/bits"
	"time"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// fuel is how many backward jumps a thread makes before it looks up.
const fuel = 4096

// runQueue gives each wave of the queue a turn.
func (w *worker) runQueue() error {
	c := w.context
	for c.Position = 0; c.Position < c.Count; {
		wave := c.Queue[c.Position]
		var reason jit.Reason
		var err error
		if link := jit.Resume(wave); link.Compiled() {
			reason, err = c.Run()
			w.catchUp()
		} else {
			reason, err = w.interpret(nodeOf(link))
		}
		if err != nil {
			return w.locate(err)
		}
		switch reason {
		case jit.Hot, jit.Misled:
			n := nodeOf(jit.Resume(c.Select()))
			if err := w.job.program.trace(n, &c.Machine, w.engine.options.Heat, reason == jit.Misled); err != nil {
				return w.locate(err)
			}
		case jit.GaveWay:
			c.Position++
		case jit.Lost:
			link := &w.job.program.find(c.Target).link
			c.Remember(c.Target, link)
			jit.SetResume(c.Queue[c.Position], link)
			if c.Fuel--; c.Fuel > 0 {
				break
			}
			fallthrough
		case jit.OutOfFuel, jit.Yielded:
			w.paused, w.slept = true, w.slept || reason == jit.Yielded
			if reason != jit.Yielded {
				w.idleTurns = 0
			}
			c.Fuel = fuel
			c.Position++
		}
	}
	return nil
}

// catchUp counts the groups that compiled code has started by itself.
func (w *worker) catchUp() {
	r := &w.context.Repeat
	if started := r.ID - w.current.id[0]; r.Images != nil && started != 0 {
		w.current.id[0], w.next, w.done = r.ID, w.next+uint64(started), w.done+uint64(started)
	}
}

// interpret runs one block of the wave at the queue's position, or compiles it
// once it has been run often enough to be worth that.
func (w *worker) interpret(n *node) (jit.Reason, error) {
	c, p := w.context, w.job.program
	wave := c.Select()
	l := n.lifted.Load()
	if l == nil {
		l = p.lift(n, wave)
	}
	if l.gate {
		return w.pass(l, wave), nil
	}
	if l.exit != ir.Fail && w.engine.compiles(w.job, n.runs.Add(1)) {
		if err := p.compile(n, w.engine.options.Heat); err != nil || n.link.Compiled() {
			return jit.Unlinked, err
		}
	}
	steps := l.steps.Load()
	if steps == nil {
		steps = p.prepare(l)
	}
	if steps == nil { // another thread has just compiled it
		return jit.Unlinked, nil
	}
	if !steps.Admits(wave) {
		jit.SetResume(wave, &l.otherwise.link)
		return jit.Unlinked, nil
	}
	value, err := c.Machine.Run(steps)
	if err != nil {
		return 0, err
	}
	if l.polls {
		c.Polled, c.Fuel = c.Polled|jit.Looked, c.Fuel-jit.PollCost
	}
	next := l.next
	switch l.exit {
	case ir.Fail:
		return 0, l.err
	case ir.Indirect:
		c.Target = value
		return jit.Lost, nil
	case ir.End:
		wave[jit.StatusWord] = jit.Ended
		c.Position++
		return jit.Finished, nil
	case ir.Branch:
		if value != 0 {
			next = l.taken
		}
	}
	jit.SetResume(wave, &next.link)
	switch l.exit {
	case ir.Wait:
		wave[jit.StatusWord] = jit.Waiting
		c.Position++
		return jit.Finished, nil
	case ir.Yield:
		if c.Polled |= jit.Slept; c.Polled != jit.Slept {
			return jit.Yielded, nil
		}
		if c.Fuel -= jit.SleepCost; c.Fuel < 0 {
			return jit.OutOfFuel, nil
		}
	case ir.GiveWay:
		return jit.GaveWay, nil
	}
	if next.pc <= n.pc {
		if c.Fuel--; c.Fuel < 0 {
			return jit.OutOfFuel, nil
		}
	}
	return jit.Unlinked, nil
}

// locate says which thread an error of the current wave belongs to.
func (w *worker) locate(err error) error {
	wave := w.context.Queue[w.context.Position]
	at := func(pc uint64) Place {
		lane := bits.TrailingZeros64(uint64(wave[lift.Exec]) | uint64(wave[lift.Exec+1])<<32)
		return w.current.place(wave, w.job.lanes, lane%w.job.lanes, pc)
	}
	if f, ok := errors.AsType[*interp.Fault](err); ok {
		place := w.current.place(wave, w.job.lanes, f.Lane, f.PC)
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
	return &Unsupported{at(nodeOf(jit.Resume(wave)).pc), "this code", err.Error()}
}

var segments = [...]Segment{ir.Global: Global, ir.Shared: Shared, ir.Private: Private}

var epoch = time.Now()

// serve answers what lifted code asks of its host.
func (w *worker) serve(service, arg uint64) uint64 {
	switch service {
	case lift.Interrupt:
		if w.job.Interrupt != nil {
			// The receiver may use the address space, and pins do not nest.
			w.interrupts = append(w.interrupts, uint32(arg))
			w.context.Fuel = 0
		}
	case lift.ReadClock, lift.ReadCycles:
		w.context.Polled |= jit.Looked
		now := uint64(time.Since(epoch)) // as if the shader ran at 1 GHz
		if clock := w.job.Device.Clock; clock != nil && service == lift.ReadClock {
			now = clock()
		}
		if w.job.Order != nil {
			return w.job.Order.Clock(now)
		}
		return now
	case lift.GridBarrier:
		ticket := &w.context.Machine.Wave[lift.GridTicket]
		if *ticket == 0 {
			// The count of arrivals that completes this round.
			*ticket = uint32(roundUp(w.job.gridArrivals.Add(1), max(uint32(arg)+1, 1)))
		}
		if w.job.gridArrivals.Load() >= *ticket {
			*ticket = 0
			return 1
		}
		w.slept, w.context.Fuel = true, 0
	case lift.ReadFact:
		w.catchUp()
		return uint64(w.fact(lift.Fact(arg)))
	case lift.FirstArrival:
		for _, other := range w.current.waves {
			if &other[0] != &w.context.Machine.Wave[0] && int32(other[lift.Arrivals]-uint32(arg)) >= 0 {
				return 0
			}
		}
		return 1
	}
	return 0
}
