package engine

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/gpu/memory"
)

// worker is the state with which one goroutine runs groups of a job.
//
// It runs a group to its end before it starts the next, which keeps one group's
// registers in cache. A group that seems to wait for another is set aside, and
// more are started, until as many are resident as on the largest device.
type worker struct {
	engine  *Engine
	job     *job
	context *jit.Context
	starter starter
	random  *rand.Rand // nil unless seeded
	watcher Watcher    // nil unless observed

	next, end       uint64   // groups claimed and not started
	order           []uint64 // the same, shuffled, if seeded
	resident        []*group
	spare           []*group
	round           int // how many of resident get a turn before the first does again
	current         *group
	done, announced uint64 // groups

	paused, slept bool // during the current group's turn
	pauses        uint
	idleTurns     int // since a wave took a step or ran out of fuel
	interrupts    []uint32

	space      *memory.Space
	generation uint64
	lookedUp   time.Time
}

const (
	maxResident = 16384
	// maxRepeat bounds the groups that compiled code starts by itself.
	maxRepeat = 31
	// slice is how long a worker keeps its thread and its pin.
	slice = 500 * time.Microsecond
	// alone is how long a dispatch runs before other threads are woken for it.
	alone = 20 * time.Microsecond
)

func newWorker(p *Engine) *worker {
	w := &worker{engine: p, context: jit.NewContext()}
	m := &w.context.Machine
	m.Serve, m.SharedWindow, m.PrivateWindow = w.serve, SharedAperture>>32, PrivateAperture>>32
	m.BackingWindow = lift.ScratchBase >> 32
	return w
}

func (w *worker) pin() {
	space := w.job.Space
	if generation := space.Pin(); space != w.space || generation != w.generation {
		w.space, w.generation, w.context.Machine.Global = space, generation, space
		w.context.ForgetMemory()
	}
	w.lookedUp = time.Now()
}

func (w *worker) unpin() {
	w.job.Space.Unpin()
	w.announce()
	for _, m0 := range w.interrupts {
		w.job.Interrupt(m0)
	}
	w.interrupts = w.interrupts[:0]
}

// run works on a job until it has no more groups, fails or is stopped. If
// recruit is not nil it is called once, if the job proves long enough to share.
func (w *worker) run(j *job, recruit func()) {
	w.job, w.done, w.announced, w.next, w.end, w.order = j, 0, 0, 0, 0, w.order[:0]
	c := w.context
	c.Machine.Lanes, c.PrivateSize, c.Fuel = j.lanes, uint64(j.privateBytes), fuel
	c.Machine.StrictShared = j.LacksLDS
	c.ForgetJumps()
	c.Use(&j.program.unit)
	if w.engine.options.Seeded {
		w.random = rand.New(rand.NewPCG(w.engine.options.Seed, 0))
	}
	w.watch()
	w.pin()
	defer w.leave()
	if j.Order != nil {
		if recruit = nil; !w.follow() {
			return
		}
	}
	for at, waiting := 0, 0; at < len(w.resident) || w.admit(); {
		finished, err := w.turn(w.resident[at])
		switch {
		case err != nil:
			j.fail(err)
			return
		case finished:
			w.retire(w.resident[at])
			w.resident = slices.Delete(w.resident, at, at+1)
			waiting = 0
		case w.waits(w.resident[at]):
			if waiting++; j.roomForMore(len(w.resident)) && w.admit() {
				waiting = 0
			}
			// Those just admitted run in the next round, so that rounds end.
			at++
		default:
			at, waiting = at+1, 0
		}
		if at >= len(w.resident) || at >= w.round {
			at, w.round = 0, len(w.resident)
		}
		elapsed := time.Since(w.lookedUp)
		if recruit != nil && elapsed > alone {
			recruit()
			recruit = nil
		}
		idle := waiting > 2*len(w.resident)+64
		if idle { // which holds again after another round
			waiting -= len(w.resident)
		}
		if (elapsed > slice || idle || len(w.interrupts) > 0) && !w.lookUp(idle) {
			return
		}
	}
}

// retire counts a group that has finished, and keeps its memory for another.
func (w *worker) retire(g *group) {
	if w.done++; w.watcher != nil {
		w.watcher.Finished(&g.shown)
	}
	w.spare = append(w.spare, g)
}

// waits guesses, after a turn, whether a group is waiting for another.
func (w *worker) waits(g *group) bool {
	w.pauses++
	return w.slept || w.context.Polled != 0 && (g.stuck() || w.pauses%64 == 0)
}

// lookUp lets others use the address space and the thread, and says whether to go on.
func (w *worker) lookUp(idle bool) bool {
	w.unpin()
	w.engine.yield(idle)
	w.pin()
	return !w.job.failed.Load() && w.job.ctx.Err() == nil
}

// admit starts one more group, if any is left.
func (w *worker) admit() bool {
	if w.next == w.end && len(w.order) == 0 {
		w.next, w.end = w.job.claim(w.engine.options.Threads)
	}
	for ; w.random != nil && len(w.order) < 64 && w.next < w.end; w.next++ {
		w.order = append(w.order, w.next)
		if w.next+1 == w.end {
			first, end := w.job.claim(1)
			w.next, w.end = first-1, end
		}
	}
	n := w.next
	switch {
	case len(w.order) > 0:
		i := w.random.IntN(len(w.order))
		n = w.order[i]
		w.order = slices.Delete(w.order, i, i+1)
	case n == w.end:
		return false
	default:
		w.next++
	}
	if len(w.spare) == 0 {
		w.spare = append(w.spare, new(group))
	}
	g := w.spare[len(w.spare)-1]
	w.spare = w.spare[:len(w.spare)-1]
	w.starter.start(g, w.job, w.job.sample.index(n))
	w.resident = append(w.resident, g)
	return true
}

// turn runs a group until it ends, or one of its waves runs out of fuel or sleeps.
func (w *worker) turn(g *group) (finished bool, err error) {
	c := w.context
	w.current, w.paused, w.slept, c.Polled = g, false, false, 0
	if w.watcher != nil {
		w.showTurn(g)
	}
	c.Bind(g.shared, g.private)
	for {
		c.Repeat = jit.Repeat{}
		// The longer the job has gone on, the longer until the worker looks up.
		if g.fresh && len(w.resident) == 1 && w.watcher == nil && w.random == nil && (!w.job.Clean || len(g.shared)+len(g.private) == 0) {
			c.Repeat = w.starter.following(g, min(w.end-w.next, w.done, maxRepeat, w.job.sample.adjacent(w.next-1)))
		}
		if live := g.enqueue(c); !live || w.paused {
			return !live, nil
		}
		if w.random != nil {
			w.random.Shuffle(int(c.Count), func(a, b int) { c.Queue[a], c.Queue[b] = c.Queue[b], c.Queue[a] })
			c.Absent++ // so that each barrier is followed by a new order
		}
		if err := w.runQueue(); err != nil {
			return false, err
		}
	}
}

// leave reports what the worker did, and where the waves that it abandons were.
func (w *worker) leave() {
	w.unpin()
	w.unwatch()
	j := w.job
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, g := range w.resident {
		for _, wave := range g.waves {
			if status := wave[jit.StatusWord]; status != jit.Ended {
				place := g.place(wave, j.lanes, 0, nodeOf(jit.Resume(wave)).pc)
				j.stopped.Waves = append(j.stopped.Waves, WaveState{place, status == jit.Waiting})
			}
		}
	}
	w.resident, w.job, w.starter.job, w.current = nil, nil, nil, nil
	if len(w.spare) > 1 {
		w.spare = []*group{w.spare[0]}
	}
}
