// Package jit holds and runs compiled code: the memory that it lies in, the links
// between its pieces, and the state that it shares with Go. Package lower writes that code.
//
// Compiled code holds the addresses of Go objects: links, callouts, contexts and
// wave state. Go's heap does not move, and their owners keep them alive for as
// long as that code may run. All use of unsafe here and in lower rests on that.
package jit

import (
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// The sizes of a Context's tables.
const (
	JumpCount = 256
	// CreditCount is how many nodes can count their runs. More share their counters.
	CreditCount = 1 << 10
	// TrailCount is how many accesses can note where each wave last was. More share their notes.
	TrailCount = 128
	// SpillBytes is the room for the spills of a region. Those of a routine follow them.
	SpillBytes, RoutineSpillBytes = 1 << 19, 1 << 14
)

// A node gains a credit each time that it runs, up to MaxCredit, and a check that fails costs it MissCost.
// The wave then goes on in plain code, and pauses as wave.Deoptimised only if the node owes more than MaxDebt.
const MissCost, MaxDebt, MaxCredit = 8, 256, 2048

// Miss names a check. Its remainder by CreditCount is the index of its node's credit.
type Miss uint32

// Jump is an indirect jump whose target is known.
type Jump struct {
	PC   uint64
	Link *Link
}

// Context is one host thread's state. Compiled code reads and writes its exported fields.
type Context struct {
	Frame  [interp.FrameWords]uint32 // first, and so aligned to a page
	Spills [SpillBytes + RoutineSpillBytes]byte
	// Panel holds the unpacked factors of matrix products. It has room for twice what one may need.
	Panel [4 * ir.MaxProductDepth][64]uint32
	// Conditions holds, for each byte, its eight bits as conditions.
	Conditions [256][8]uint32

	wave.Queue
	// Words is the size of a wave.
	Words int

	Next  uintptr // where to enter
	Pause wave.Pause
	// Missed is the check that has paused as wave.Deoptimised. It is 0 if fuel has run out instead.
	Missed Miss
	// Target is the address of the jump that has paused as wave.UnknownTarget.
	Target uint64

	Callout *Callout
	Outcome Outcome

	// Shared and Private are the host addresses of the group's LDS and scratch. PrivateSize is in bytes a wave.
	Shared, Private         uintptr
	SharedSize, PrivateSize uint64

	// Repeat describes the groups that may follow this one without a return.
	Repeat Repeat

	Jumps   [JumpCount]Jump
	anyJump bool

	// Machine runs what is not compiled. Set its memories through Bind.
	Machine interp.Machine

	unit        *Unit   // whose accesses the windows belong to
	filled      []int32 // windows
	reach       uint64  // see Expect
	groupWindow bool    // some window is on the group's own memory

	// Vectors holds the addresses of a matrix product's vectors, while it runs.
	Vectors [2 * ir.MaxProductVectors]uintptr
	Trails  [TrailCount][wave.MaxWaves]uintptr
	Credits [CreditCount]int64
	Windows [windowCount]Window
}

// Repeat lets compiled code start further groups in the memory of one that has
// ended. They must differ from it only in one number, which goes up by one.
// The queue's Live must hold all the group's waves.
type Repeat struct {
	Left uint32 // how many may yet be started
	// ID is the number, as the last group had it. It goes in the wave's words at the byte offset At.
	ID uint32
	At uint64
	// Images holds the state that each wave starts with: Head bytes for the
	// start of its scalar file, and Tail bytes from TailWord on.
	Images     []uint32
	Head, Tail uint64 // multiples of HeadUnit and TailUnit words
}

// The layout of Repeat.Images.
const (
	HeadUnit = 8
	TailUnit = 32
	TailWord = 112
)

// NewContext makes a context.
func NewContext() *Context {
	c := new(Context)
	c.Machine.Frame = c.Frame[:]
	for bits := range c.Conditions {
		for lane := range c.Conditions[bits] {
			c.Conditions[bits][lane] = -uint32(bits >> lane & 1)
		}
	}
	return c
}

// Bind sets the memories of the waves in the queue.
func (c *Context) Bind(shared, private []byte) {
	same := func(a, b []byte) bool { return hostAddress(a) == hostAddress(b) && len(a) == len(b) }
	if c.groupWindow && (!same(shared, c.Machine.Shared) || !same(private, c.Machine.Backing)) {
		c.ForgetMemory()
	}
	c.Shared, c.SharedSize, c.Private = hostAddress(shared), uint64(len(shared)), hostAddress(private)
	c.Machine.Shared, c.Machine.Backing = shared, private
}

func hostAddress(p []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(p))) }

// Select points Machine at the current wave.
func (c *Context) Select() wave.State {
	c.Machine.Wave = c.Current.State(c.Words)
	c.Machine.Private = c.Machine.Backing[c.Current.ScratchOffset:][:c.PrivateSize]
	return c.Machine.Wave
}

// Remember tells compiled code where an indirect jump to pc leads.
func (c *Context) Remember(pc uint64, l *Link) {
	if l.Compiled() {
		c.Jumps[pc/4%JumpCount], c.anyJump = Jump{pc, l}, true
	}
}

// ForgetJumps undoes every Remember.
func (c *Context) ForgetJumps() {
	if c.anyJump {
		clear(c.Jumps[:])
	}
	c.anyJump = false
}

// CallsOut is the pause with which compiled code asks Run, and not the scheduler, for a callout.
const CallsOut = wave.Pauses

// Run runs the queue from the current wave on, whose Resume must be compiled.
func (c *Context) Run() (wave.Pause, error) {
	c.Next = Resume(c.Current).entry.Load()
	for {
		enter(c)
		if c.unit.arena.installs.Load(); c.Pause != CallsOut {
			return c.Pause, nil
		}
		if c.Select(); c.Callout.CallsTool() {
			if c.Outcome = Done; !c.Machine.CallTool(&c.Callout.Operation) {
				c.Outcome = Failed
			}
		} else if err := c.do(c.Callout); err != nil {
			return 0, err
		}
	}
}
