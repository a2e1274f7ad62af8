package engine

import (
	"math/rand/v2"
	"time"

	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// worker is the state with which one goroutine runs groups of a job. No other goroutine touches it meanwhile.
type worker struct {
	engine   *Engine
	job      *job
	program  *program  // that waves are in: the job's, or one of stepping's
	stepping *stepping // nil unless the job has had a debugger
	context  *jit.Context
	starter  starter
	random   *rand.Rand // nil unless seeded
	watchers []watching

	next, end       uint64   // groups claimed and not started
	order           []uint64 // the same, shuffled, if seeded
	resident        []*group
	filling         *cluster // the one whose groups have not all started, if any
	rotation        rotation
	spare           []*group
	current         *group
	last            turn
	refuelled       uint64 // how often, in this job
	done, announced uint64 // groups
	interrupts      []uint32
	probe           probe

	memory        vm.Memory
	held          vm.Hold // the last
	lastSafepoint time.Time
}

const (
	// timeSlice is how long a worker keeps its thread and holds its memory, give or take one turn.
	timeSlice = 500 * time.Microsecond
	// alone is how long a dispatch runs before other threads are woken for it.
	alone = 20 * time.Microsecond
)

func newWorker(e *Engine) *worker {
	w := &worker{engine: e, context: jit.NewContext()}
	m := &w.context.Machine
	m.Serve, m.SharedWindow, m.PrivateWindow = w.serve, SharedAperture>>32, PrivateAperture>>32
	m.BackingWindow = lift.ScratchBase >> 32
	m.Weak = w.fellShort
	return w
}

func (w *worker) hold() {
	memory, before := w.job.global(), w.held.Generation
	w.held, w.lastSafepoint = memory.Hold(), time.Now()
	if memory != w.memory || w.held.Generation != before {
		w.memory, w.context.Machine.Global = memory, memory
		w.context.ForgetMemory()
		w.endProbe() // its pages may be gone
	}
}

func (w *worker) release() {
	w.held.Release()
	w.announce()
	for _, m0 := range w.interrupts {
		w.job.Interrupt(m0)
	}
	w.interrupts = w.interrupts[:0]
}

// safepoint lets others use the memory and the thread, and says whether to go on.
func (w *worker) safepoint(idle bool) bool {
	w.release()
	if w.probe.quiet {
		w.testify()
	}
	w.engine.yield(idle)
	w.attend(idle)
	if w.hold(); w.stepping == nil { // a wave that waits for a debugger is not deadlocked
		w.considerProbe()
	}
	return !w.job.failed.Load() && w.job.ctx.Err() == nil
}

// run works on a job until it has no more groups, fails or is stopped. If
// recruit is not nil it is called once, if the job proves long enough to share.
func (w *worker) run(j *job, recruit func()) {
	w.join(j)
	defer w.leave()
	for {
		g, rotates, err := w.choose()
		if g != nil {
			err = w.turn(g)
		}
		if err != nil {
			j.fail(err)
		}
		if g == nil || err != nil {
			return
		}
		if g.ended {
			w.retire(g)
		} else if rotates && w.probe.seen != nil {
			w.examine(g)
		}
		idle, elapsed := rotates && w.rotate(g), time.Since(w.lastSafepoint)
		if recruit != nil && elapsed > alone && w.stepping == nil {
			recruit()
			recruit = nil
		}
		if (elapsed > timeSlice || idle || len(w.interrupts) > 0 || w.probe.quiet) && !w.safepoint(idle) {
			return
		}
	}
}

func (w *worker) join(j *job) {
	w.job, w.done, w.announced, w.next, w.end, w.order = j, 0, 0, 0, 0, w.order[:0]
	w.rotation, w.last, w.filling = rotation{}, turn{}, nil
	c := w.context
	c.Machine.Lanes, c.PrivateSize, c.Fuel = j.lanes, uint64(j.privateBytes), fuel
	c.Machine.StrictShared, c.Words = j.LacksLDS, j.waveWords
	w.use(j.program)
	w.refuelled = 0
	w.expect()
	if w.engine.options.Seeded {
		w.random = rand.New(rand.NewPCG(w.engine.options.Seed, 0))
	}
	w.watch()
	if j.debuggable() {
		j.Debugger.workers.Add(1)
	}
	w.attend(false)
	w.hold()
	w.endProbe()
}

func (w *worker) use(p *program) {
	if w.program != p {
		w.program = p
		w.context.ForgetJumps()
		w.context.Use(p.unit)
	}
}

// expect guesses how much memory the job uses, from the number of its threads and how long it has looped.
func (w *worker) expect() {
	const bytesAThread, bytesAJump = 256, 1024
	grid := w.job.Grid
	threads := min(uint64(grid[0])*uint64(grid[1])*uint64(grid[2]), 1<<40)
	w.context.Expect(threads*bytesAThread + w.refuelled*fuel*bytesAJump)
}

// leave reports what the worker did, and where the waves that it abandons were.
func (w *worker) leave() {
	w.endProbe()
	w.release()
	w.unwatch()
	j := w.job
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, g := range w.resident {
		for _, state := range g.waves {
			if status := state.Scalars().Status; status != wave.Ended {
				place := g.place(state, j.lanes, 0, w.pcOf(g, state))
				j.stopped.Waves = append(j.stopped.Waves, WaveState{place, status == wave.Waiting || g.held>>state.Number()&1 != 0})
			}
		}
	}
	if w.stepping.release(); j.debuggable() {
		j.Debugger.workers.Add(-1)
	}
	w.resident, w.job, w.starter.job, w.current, w.program, w.stepping = nil, nil, nil, nil, nil, nil
	if len(w.spare) > 1 {
		w.spare = []*group{w.spare[0]}
	}
}
