package engine

import (
	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file is the interfaces that tools implement. tools.go combines several tools.

// Observer is a tool. It is asked before each dispatch what it wants to see, and may answer nil.
type Observer interface {
	Observe(d *Dispatch) *Observation
}

// Observation is what a tool wants of one dispatch. Any field may be left out.
// Several tools can observe a dispatch, but only one may set each of Shadows, Narrows, Scheduler, Clock and Memory.
// Of Writes, Weak and Room, the last tool's counts.
type Observation struct {
	// Pass adds to the kernel's blocks. Dispatches with equal passes share them,
	// and so must agree on the next three fields.
	Pass Pass
	// Words is how many scalar words each wave has for the tool, and Shadows
	// whether it also has a second set of vector registers. They start with any contents.
	// With Shadows, the last wave.ScalarWords of the words, if there are so many, shadow the scalar ones. A shadow is kept up to date only while its register may be read.
	// The pass of a tool with Shadows comes first, and so sees only the kernel's own values.
	Words   int
	Shadows bool
	// Stepwise makes each instruction a block, and keeps every register up to date.
	Stepwise bool
	// Every, if above one, lets the engine leave all but one group in so many unobserved.
	Every uint64

	// Begin is given the kernel's descriptor, before any group starts.
	Begin func(kernel *amdhsa.Descriptor)
	// Watch is called by each host thread that joins the dispatch, with the size of its waves.
	Watch func(lanes int) Watcher
	// Narrows says that the watchers are Bounds. LDS then has its exact size.
	Narrows bool

	// Scheduler has a say in the order of waves. The dispatch then runs on one thread.
	Scheduler Scheduler
	// Clock gives what a wave reads, for what a clock says.
	Clock func(now uint64) uint64

	// Memory stands in for the dispatch's Space. Translations belong to it, so it should be used again.
	Memory vm.Memory
	// Zeroed starts registers, LDS and scratch at zero.
	Zeroed bool

	// Writes is told of an address in each region, before the dispatch first writes that. It may be told of more.
	Writes func(address uint64)
	// Weak is told of an atomic that the target ignores or downgrades, in place of the user.
	Weak func(at Place, address uint64, message string)
	// Room says how many of the dispatch's groups fit beside those of other kernels. It does not start while none does.
	Room func() uint64

	// End is given the dispatch's result, before anything else learns of it.
	End func(err error)
}

// What a tool sees of a running wave.
type (
	// Probe is the function of an ir.Probe, and Consult that of an ir.Consult.
	Probe   = interp.Probe
	Consult = interp.Consult
	// Call is their argument.
	Call = interp.Call
	// Addresses is where the lanes of an access go.
	Addresses = interp.Addresses
	// Bounds is a Watcher that tightens the engine's range checks.
	Bounds = interp.Bounds
)

// Pass adds probes, tallies and values of its own to a block, before any wave runs it.
// It must keep every value that it finds, as some may be another tool's.
type Pass interface {
	Rewrite(b *Block)
}

// HotPass is a Pass that can also rewrite hot blocks, or refuse to: Rewrite is then given one that guesses nothing.
// A hot block's accesses may have patterns. Its checks will be moved first, so they must not depend on a probe.
type HotPass interface {
	RewriteHot(b *Block) bool
}

// Block has just been lifted.
type Block struct {
	*lift.Listing
	// Source is the kernel. The shadow of vector register r is Source.Registers + r.
	Source *lift.Source
	// FirstWord is the index, as a scalar word, of the first of the tool's.
	FirstWord uint32
	// Wave is the state of the wave that has reached the block. A pass must not change it.
	Wave wave.State

	tool uint32
}

// Reopen is ir.Reopen, for a builder whose probes and tallies go to the tool's own Watcher.
func (b *Block) Reopen() *ir.Builder {
	builder := ir.Reopen(b.Block)
	builder.Tool, builder.PC = b.tool, b.PC
	return builder
}

// Watcher follows one host thread's part of a dispatch.
type Watcher interface {
	// Turn says that the waves of g run next. It is called again whenever they go on.
	Turn(g *Group)
	// Finished says that all the waves of g have ended.
	Finished(g *Group)
	// Leave says that the thread has no more to do with the dispatch.
	Leave()
}

// Tallier is the Watcher of a tool whose pass makes tallies.
type Tallier interface {
	// Tallies gives the thread's counters: enough for all that the pass will ever name.
	Tallies() []uint64
}

// Timekeeper is a Watcher that stands in for the GPU's clocks. A Clock is given what it says.
type Timekeeper interface {
	// Now is what the running wave reads from the shader clock, or else from the constant-rate counter.
	Now(shader bool) uint64
}

// Scheduler follows, or dictates, the order in which waves pass gates. A gate is an
// instruction that it picks, such as one through which a wave may see what others have done.
type Scheduler interface {
	// IsGate says which instructions are gates. All the Schedulers of one memory must agree.
	IsGate(in *isa.Inst) bool
	// Pass says whether a wave may go through a gate now. If not, its group's turn ends soon.
	// Groups are numbered with x changing fastest.
	Pass(group uint64, wave int) bool
	// Next picks the group that has the next turn, or gives nil to leave that to the engine. An error ends the dispatch.
	Next(t Thread) (Resident, error)
}

// Thread is the host thread that a Scheduler directs.
type Thread interface {
	// Start starts the next group of the grid. It gives nil if none is left, or there is no room.
	Start() Resident
	// Looped says whether a wave ran out of fuel in the last turn, and so is at work.
	Looped() bool
}

// Resident is a group that a Thread has started. Once it has Ended, it must be dropped before the next Start.
type Resident interface {
	Index() uint64
	Ended() bool
}

// Group is a work-group that has started, as one tool sees it.
type Group struct {
	Index    uint64 // in the grid, with x changing fastest
	ID, Size [3]uint32
	// Lanes and Registers are how many lanes and vector registers each of the Waves has.
	Lanes, Registers int
	Waves            []wave.State
	// Private is the waves' scratch, in equal parts. In each, dword d of lane l is dword d*Lanes + l.
	Shared, Private []byte
	// Fresh says that no wave has run yet.
	Fresh bool
	// State is the watcher's.
	State any

	firstWord, words int
}

// Words is the scalar words that the tool has in a wave.
func (g *Group) Words(number int) []uint32 { return g.Waves[number][g.firstWord:][:g.words] }

// Shadows is the second set of vector registers of a wave, for the tool that has asked for it.
func (g *Group) Shadows(number int) []uint32 {
	return g.Waves[number][wave.VectorWord(uint32(g.Registers), g.Lanes):][:g.Registers*g.Lanes]
}

// Place is where a lane of one of the group's waves is.
func (g *Group) Place(number, lane int, pc uint64) Place {
	return Place{PC: pc, Group: g.ID, Thread: threadID(g.Size, uint32(number*g.Lanes+lane))}
}

// Resume says where a wave that is not running will go on.
func (g *Group) Resume(number int) (pc uint64, status wave.Status) {
	return resumeOf(g.Waves[number]).pc, g.Waves[number].Scalars().Status
}
