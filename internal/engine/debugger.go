package engine

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file is how a driver gives a debugger, such as gdb, the waves of a queue. stepping.go runs them meanwhile.

// Debugger is the way to the waves of one queue's dispatches. In the zero value none is attached, and workers only count themselves.
type Debugger struct {
	settings atomic.Pointer[DebugSettings]
	workers  atomic.Int32 // on the queue's dispatches

	mu        sync.Mutex // guards the rest, and the groups of the workers that rest
	suspended atomic.Bool
	resting   []*worker
	resumed   chan struct{} // closed, if there is one, by Resume
}

// DebugSettings is what a debugger has asked for. It is not changed once it has been given to Attach.
type DebugSettings struct {
	// Stopped is told of each wave that halts itself, and says whether the debugger takes it. If not, an error ends the dispatch as usual.
	Stopped     func(d *Dispatch, stop Stop) bool
	Watchpoints [MaxWatchpoints]Watchpoint
	// Watches is the first value of each wave's.
	Watches bool
	// HoldsLaunch keeps further groups from starting.
	HoldsLaunch bool
}

// MaxWatchpoints is how many a GPU has.
const MaxWatchpoints = 4

// Watchpoint matches the addresses that equal its own in the bits of its mask. The zero value matches no access.
type Watchpoint struct {
	Address, Mask          uint64
	Loads, Stores, Atomics bool
}

// Stop is why a wave has halted itself.
type Stop struct {
	// Err is a *Trap, a *Fault, an *Unsupported for a word that is no instruction, or nil.
	Err     error
	Stepped bool
	Watched uint8 // a bit for each watchpoint
}

// HeldGroup is a work-group under a debugger.
type HeldGroup struct {
	Dispatch *Dispatch
	Kernel   *amdhsa.Descriptor
	ID       [3]uint32
	Shared   []byte
	Waves    []*HeldWave // those that have not ended

	next int // the number of the wave whose turn was cut short
}

// HeldWave is a wave under a debugger, which may change any of it while the queue is suspended.
type HeldWave struct {
	State   wave.State
	Private []byte
	PC      uint64
	// A wave that Steps halts after each instruction, and one that Watches after each that meets a watchpoint.
	Halted, Steps, Watches bool
	// Stop is set when the wave halts itself. It is the driver's to clear.
	Stop *Stop
	// Stale says that the wave is parked in a region. Its registers are then out of date, and must not be changed.
	Stale bool
	// Driver is the driver's.
	Driver any

	owed    *Stop // once its barrier lets it go
	failure error // of its last Stop, for as long as it stays halted
}

// Attach begins debugging, or changes the settings. Dispatches under way are taken over at their next safepoint.
func (d *Debugger) Attach(s *DebugSettings) { d.settings.Store(s) }

// Detach ends it. A wave that is still halted then fails its dispatch.
func (d *Debugger) Detach() { d.settings.Store(nil) }

// Attached says whether there is a debugger. d may be nil.
func (d *Debugger) Attached() bool { return d != nil && d.settings.Load() != nil }

// Suspended says whether the queue is to start no more work.
func (d *Debugger) Suspended() bool { return d.suspended.Load() }

// Suspend stops every wave between two instructions, and shows their groups to save. A debugger must be attached.
func (d *Debugger) Suspend(save func([]*HeldGroup) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.suspended.Store(true)
	for len(d.resting) < int(d.workers.Load()) {
		d.mu.Unlock()
		time.Sleep(20 * time.Microsecond)
		d.mu.Lock()
	}
	return save(d.groups())
}

// Resume shows restore the same groups, but for those of a dispatch that has been cancelled, and lets them go on.
func (d *Debugger) Resume(restore func([]*HeldGroup) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := restore(d.groups())
	for _, w := range d.resting {
		if w.stepping.checked = (time.Time{}); err != nil {
			w.job.fail(err)
		}
	}
	if d.suspended.Store(false); d.resumed != nil {
		close(d.resumed)
		d.resumed = nil
	}
	return err
}

func (d *Debugger) groups() (all []*HeldGroup) {
	for _, w := range d.resting {
		for _, g := range w.resident {
			if held := w.stepping.groups[g]; held != nil && len(held.Waves) > 0 {
				all = append(all, held)
			}
		}
	}
	return all
}

// rest lends a worker's groups to the debugger, and its thread to others, for a while or else until the queue is resumed.
func (d *Debugger) rest(w *worker) {
	const nap = 10 * time.Millisecond
	<-w.engine.threads
	defer w.engine.takeThread()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.resting = append(d.resting, w)
	for again := true; again; again = d.Suspended() && w.job.ctx.Err() == nil {
		if d.resumed == nil {
			d.resumed = make(chan struct{})
		}
		resumed := d.resumed
		d.mu.Unlock()
		select {
		case <-resumed:
		case <-time.After(nap):
		}
		d.mu.Lock()
	}
	d.resting = slices.DeleteFunc(d.resting, func(other *worker) bool { return other == w })
}
