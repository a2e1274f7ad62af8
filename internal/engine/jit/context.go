// Package jit compiles IR blocks to x86-64 vector code, and runs them.
//
// A block becomes a sequence of steps. Uniform values are computed once, in
// general registers. A stretch of lane-local values becomes one loop over
// slices of lanes, with the values in vector registers. Memory operations are
// steps of their own, since every lane's must be done before the next begins.
// What has no compiled form, and any access that fails its bounds check, is
// handed to the interpreter, which shares the frame.
//
// Go cannot preempt compiled code, so it burns fuel on each backward jump and
// returns when that runs out.
//
// Compiled code holds the addresses of Go objects: links, steps, contexts and
// wave state. Go's heap does not move, and their owners keep them alive for as
// long as that code may run. All use of unsafe here rests on that.
package jit

import (
	"sync/atomic"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// Link is a place that a wave can be sent to.
type Link struct {
	entry atomic.Uintptr // see prime
	ready atomic.Bool
	// Owner is for the caller.
	Owner any
}

// Compiled says whether the link leads to compiled code.
func (l *Link) Compiled() bool { return l.ready.Load() }

// Lead makes l lead where another link, which is compiled, does.
func (l *Link) Lead(to *Link) {
	l.entry.Store(to.entry.Load())
	l.ready.Store(true)
}

// prime makes a link fit for compiled code to jump through.
func (l *Link) prime() {
	if l.entry.Load() == 0 {
		l.entry.CompareAndSwap(0, unlinked.Load())
	}
}

// The words at the end of a wave's scalar file that belong to its scheduler.
const (
	resumeWord = ir.ScalarWords - 4
	// StatusWord holds Runnable, Waiting or Ended.
	StatusWord = ir.ScalarWords - 2
	// PrivateWord holds where the wave's part of its group's private memory starts.
	PrivateWord = ir.ScalarWords - 1
)

// The states of a wave.
const (
	Runnable = iota
	Waiting
	Ended
)

// Resume is where a wave that is not running will go on.
func Resume(wave []uint32) *Link { return *(**Link)(unsafe.Pointer(&wave[resumeWord])) }

// SetResume sets that. The caller keeps the link alive.
func SetResume(wave []uint32, l *Link) {
	l.prime()
	*(*uintptr)(unsafe.Pointer(&wave[resumeWord])) = uintptr(unsafe.Pointer(l))
}

// Reason says why Run returned.
type Reason uint32

// The reasons. For all but Finished, the wave concerned is the one at Position.
const (
	Finished  Reason = iota // each wave of the queue has ended, or waits
	Unlinked                // its Resume is not compiled
	OutOfFuel               // it can go on from its Resume
	Yielded                 // likewise
	GaveWay                 // likewise
	Hot                     // likewise; its Resume is Linker.Plain, which has been run often
	Misled                  // likewise, but the block that stands in for that one has often been abandoned
	Lost                    // it jumps to Target, which Remember has not been told of
	needsStep
)

// The bits of Context.Polled.
const (
	Looked = 1 << iota // a block has polled
	Slept              // one has ended with a Yield
)

type jump struct {
	pc   uint64
	link *Link
}

const (
	jumpCount = 256
	// MaxWaves is the length of a Context's queue.
	MaxWaves = 32
	// PollCost is the fuel that a block burns if it polls; a backward jump burns 1.
	PollCost = 64
	// SleepCost is what a Yield burns if no wave has Looked, so that there is nothing to wait for.
	SleepCost = 16
)

// Context is one host thread's state.
type Context struct {
	frame [interp.FrameWords]uint32 // first, and so aligned to a page
	// scratch is a vector for use within a step, and laneBytes is four times each lane's number.
	scratch, laneBytes [64]uint32

	// Queue[:Count] are run in turn, from Position on, each until it ends or waits.
	Queue           [MaxWaves][]uint32
	Position, Count uint64
	// Absent counts the live waves of the group that have yet to come to a
	// Together wait. If it is 0 at the end of the queue, the queue runs again.
	Absent      uint64
	Fuel        int32
	Polled      uint32 // Looked and Slept
	Target      uint64
	PrivateSize uint64 // bytes a wave

	shared, private uintptr
	sharedSize      uint64
	first, end      uint64     // the first slice and the last lane that a sparse block's loops cover
	saved           [16]uint64 // general registers, across a step
	next            uintptr    // where to enter
	step            *step
	reason          Reason
	outcome         outcome // of the last step
	vectors         [ir.MaxProductVectors]uintptr
	productEnd      uintptr

	// Repeat describes the groups that may follow this one without a return.
	Repeat Repeat

	jumps       [jumpCount]jump
	anyJump     bool
	unit        *Unit   // whose sites the windows belong to
	filled      []int32 // windows
	groupWindow bool    // some window is on the group's own memory

	// Machine runs what is not compiled. Set its memories through Bind.
	Machine interp.Machine

	trails  [trailCount][MaxWaves]uintptr
	heat    [scoreCount]uint32
	credit  [scoreCount]int64
	windows [windowCount]window
}

// step is an operation that compiled code hands to the interpreter.
type step struct {
	interp.Step             // with no Value, for an ir.Reach
	window      int         // the window that its code tries first, or -1
	exact       *ir.Range   // if set, the window holds the addresses around which this range fits
	noted       atomic.Bool // in Unit.interpreted
	tentative   bool        // the block may yet be abandoned
}

// outcome is what became of a step.
type outcome uint32

const (
	interpreted outcome = iota
	refilled            // nothing was done but to fill its window
	abandoned
)

// NewContext makes a context.
func NewContext() *Context {
	c := new(Context)
	c.Machine.Frame = c.frame[:]
	for lane := range c.laneBytes {
		c.laneBytes[lane] = uint32(4 * lane)
	}
	return c
}

// Bind sets the memories of the waves in the queue.
func (c *Context) Bind(shared, private []byte) {
	same := func(a, b []byte) bool { return hostAddress(a) == hostAddress(b) && len(a) == len(b) }
	if c.groupWindow && (!same(shared, c.Machine.Shared) || !same(private, c.Machine.Backing)) {
		c.ForgetMemory()
	}
	c.shared, c.sharedSize, c.private = hostAddress(shared), uint64(len(shared)), hostAddress(private)
	c.Machine.Shared, c.Machine.Backing = shared, private
}

func hostAddress(p []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(p))) }

// Select points Machine at the wave at Position.
func (c *Context) Select() []uint32 {
	wave := c.Queue[c.Position]
	c.Machine.Wave = wave
	c.Machine.Private = c.Machine.Backing[wave[PrivateWord]:][:c.PrivateSize]
	return wave
}

// Remember tells compiled code where an indirect jump to pc leads.
func (c *Context) Remember(pc uint64, l *Link) {
	if l.Compiled() {
		c.jumps[pc/4%jumpCount], c.anyJump = jump{pc, l}, true
	}
}

// ForgetJumps undoes every Remember.
func (c *Context) ForgetJumps() {
	if c.anyJump {
		clear(c.jumps[:])
	}
	c.anyJump = false
}

// Run runs the queue from Position, whose Resume must be compiled.
func (c *Context) Run() (Reason, error) {
	c.next = Resume(c.Queue[c.Position]).entry.Load()
	for {
		enter(c, unsafe.SliceData(c.Queue[c.Position]))
		if installs.Load(); c.reason != needsStep {
			return c.reason, nil
		}
		c.Select()
		if err := c.do(c.step); err != nil {
			return 0, err
		}
	}
}

func (c *Context) do(s *step) error {
	switch {
	case s.window >= 0 && c.refill(s):
		c.outcome = refilled
	case s.Value == nil, s.tentative && s.Value.Op == ir.Load && c.Machine.Guard != nil: // the guard must see it only once
		c.outcome = abandoned
	default:
		c.outcome = interpreted
		if s.window >= 0 && c.unit != nil && !s.noted.Load() {
			s.noted.Store(true)
			c.unit.interpreted.Store(s.Value.Aux.(*ir.Access).PC, true)
		}
		if err := c.Machine.Do(&s.Step); err != nil {
			if c.outcome = abandoned; !s.tentative {
				return err
			}
		}
	}
	return nil
}
