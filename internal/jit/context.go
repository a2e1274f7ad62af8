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

	"github.com/softwave-gpu/softwave/internal/interp"
	"github.com/softwave-gpu/softwave/internal/ir"
)

// Link is a place that a wave can be sent to.
type Link struct {
	entry atomic.Uintptr // 0 until something jumps here; see Unit.Compile
	ready atomic.Bool
	// Owner is for the caller.
	Owner any
}

// Compiled says whether the link leads to compiled code.
func (l *Link) Compiled() bool { return l.ready.Load() }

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
	Lost                    // it jumps to Target, which Remember has not been told of
	needsStep
)

// window is a range of global memory that one access site has used.
type window struct {
	base, size uint64
	host       uintptr // less base
	_          uint64
}

type jump struct {
	pc   uint64
	link *Link
}

const (
	windowCount = 512 // the first half for loads; the second for writes
	jumpCount   = 256
	// MaxWaves is the length of a Context's queue.
	MaxWaves = 32
	// PollCost is the fuel that a block burns if it polls; a backward jump burns 1.
	PollCost = 64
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
	Polled      uint32 // set by each block that polls
	Target      uint64
	PrivateSize uint64 // bytes a wave

	shared, private uintptr
	sharedSize      uint64
	first, end      uint64     // the first slice and the last lane that a sparse block's loops cover
	saved           [16]uint64 // general registers, across a step
	next            uintptr    // where to enter
	step            *step
	reason          Reason
	retry           uint32 // the step only filled a window: run its code again
	vectors         [maxProductVectors]uintptr

	windows            [windowCount]window
	jumps              [jumpCount]jump
	anyWindow, anyJump bool
	groupWindow        bool // some window is on the group's own memory

	// Machine runs what is not compiled. Set its memories through Bind.
	Machine interp.Machine
}

// step is an operation that compiled code hands to the interpreter.
type step struct {
	interp.Step
	window int // the window that its code tries first, or -1
}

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

// ForgetMemory must be called when the address space, or its generation, changes.
func (c *Context) ForgetMemory() {
	if c.anyWindow {
		clear(c.windows[:])
	}
	c.anyWindow, c.groupWindow = false, false
	c.Machine.Forget()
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
		if c.reason != needsStep {
			return c.reason, nil
		}
		c.Select()
		if c.retry = 0; c.step.window >= 0 && c.refill(c.step) {
			c.retry = 1
		} else if err := c.Machine.Do(&c.step.Step); err != nil {
			return 0, err
		}
	}
}

// refill points a site's window at the memory that it is trying to reach, and
// says whether that changed it.
func (c *Context) refill(s *step) bool {
	address, ok := c.Machine.FirstAddress(&s.Step)
	if !ok {
		return false
	}
	var w window
	r := c.Machine.Region(address)
	switch {
	case r != nil && r.Host != nil && (!r.ReadOnly || s.Value.Op == ir.Load):
		w = window{base: r.Base, size: r.Size, host: hostAddress(r.Host)}
	case uint32(address>>32) == c.Machine.SharedWindow:
		w = window{base: address >> 32 << 32, size: c.sharedSize, host: c.shared}
		c.groupWindow = true
	case uint32(address>>32) == c.Machine.BackingWindow:
		w = window{base: address >> 32 << 32, size: uint64(len(c.Machine.Backing)), host: c.private}
		c.groupWindow = true
	default:
		return false
	}
	w.host -= uintptr(w.base)
	changed := c.windows[s.window] != w
	c.windows[s.window], c.anyWindow = w, true
	return changed
}
