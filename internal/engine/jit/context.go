// Package jit compiles IR blocks to x86-64 vector code, and runs them.
//
// A block becomes a sequence of stages. Uniform values are computed once, in
// general registers. A stretch of lane-local values becomes one loop over
// slices of lanes, with the values in vector registers. Each access is a stage
// of its own, since every lane's must be done before the next begins.
// What has no compiled form, and any access that fails its range check, is a
// callout: it is handed to the interpreter, which shares the frame.
//
// The listings in comments are in Intel's syntax. In them, ctx is R15 and wave
// is R13, and [ctx.Fuel] is that field of the Context. Any emitter may clobber
// the flags; its comment names the registers that it clobbers.
//
// Compiled code holds the addresses of Go objects: links, callouts, contexts and
// wave state. Go's heap does not move, and their owners keep them alive for as
// long as that code may run. All use of unsafe here rests on that.
package jit

import (
	"sync/atomic"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

type jump struct {
	pc   uint64
	link *Link
}

const jumpCount = 256

// Context is one host thread's state.
type Context struct {
	frame [interp.FrameWords]uint32 // first, and so aligned to a page
	// scratch is a vector for use within a stage, and laneBytes is four times each lane's number.
	scratch, laneBytes [64]uint32

	wave.Queue
	// Target is the address of the jump that has paused as wave.UnknownTarget.
	Target      uint64
	PrivateSize uint64 // bytes a wave

	shared, private uintptr
	sharedSize      uint64
	first, end      uint64     // the first slice and the last lane that a sparse block's loops cover
	saved           [16]uint64 // general registers, across a callout
	next            uintptr    // where to enter
	callout         *callout
	pause           wave.Pause
	outcome         outcome // of the last callout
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

	trails  [trailCount][wave.MaxWaves]uintptr
	heat    [scoreCount]uint32
	credit  [scoreCount]int64
	windows [windowCount]window
}

// callout is an operation that compiled code hands to the interpreter.
type callout struct {
	interp.Operation             // with no Value, for an ir.RangeCheck
	window           int         // the window that its code tries first, or -1
	exact            *ir.Range   // if set, the window holds the addresses around which this range fits
	noted            atomic.Bool // in Unit.interpreted
	tentative        bool        // the block may yet deoptimise
}

// outcome is what became of a callout.
type outcome uint32

const (
	interpreted outcome = iota
	refilled            // nothing was done but to fill its window
	deoptimised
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
func (c *Context) Select() wave.State {
	w := c.Current()
	c.Machine.Wave = w
	c.Machine.Private = c.Machine.Backing[w.Scalars().ScratchOffset:][:c.PrivateSize]
	return w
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

// callsOut is the pause with which compiled code asks Run, and not the scheduler, for a callout.
const callsOut = wave.Pauses

// Run runs the queue from Position, whose Resume must be compiled.
func (c *Context) Run() (wave.Pause, error) {
	c.next = Resume(c.Current()).entry.Load()
	for {
		enter(c, unsafe.SliceData(c.Current()))
		if c.unit.arena.installs.Load(); c.pause != callsOut {
			return c.pause, nil
		}
		c.Select()
		if err := c.do(c.callout); err != nil {
			return 0, err
		}
	}
}

func (c *Context) do(s *callout) error {
	switch {
	case s.window >= 0 && c.refill(s):
		c.outcome = refilled
	case s.Value == nil, s.tentative && s.Value.Op == ir.Load && c.Machine.Bounds != nil: // the bounds must see it only once
		c.outcome = deoptimised
	default:
		c.outcome = interpreted
		if s.window >= 0 && !s.noted.Load() {
			s.noted.Store(true)
			c.unit.interpreted.Store(s.Value.Aux.(*ir.Access).PC, true)
		}
		if err := c.Machine.Do(&s.Operation); err != nil {
			if c.outcome = deoptimised; !s.tentative {
				return err
			}
		}
	}
	return nil
}
