// Package wave owns the layout of a wave's state. The lifter, the interpreter,
// compiled code, the scheduler and the tools all take their offsets from here.
//
// A wave is an array of 32-bit words:
//
//	| Scalars: 144 words | vector registers: one word a lane each | what tools keep | spare room for compiled code |
//
// Go code sees the first part as a Scalars. The IR names a scalar word by its
// index, such as Exec; layout.go makes the build fail if the two disagree.
package wave

import "unsafe"

// State is all the words of one wave. It has at least ScalarWords, and is aligned to 8 bytes.
type State []uint32

// Scalars is the part of a wave that its lanes share.
type Scalars struct {
	// The registers that instructions name. Those up to Exec have their operand numbers as their indices.
	SGPR        [VCC]uint32
	VCC         uint64
	TTMP        [16]uint32
	M0          uint32
	Discard     uint32 // takes the group's coordinates that a kernel has not asked for; nothing reads it
	Exec        uint64
	SCC         uint32
	Mode        uint32
	FlatScratch uint64
	XnackMask   uint64

	// Arrivals counts the wave's signals at the barrier. A wave that waits is
	// released when no other of its group has a lower count.
	Arrivals uint32
	// Settings holds the wave's priority and SCHED_MODE, which change nothing but can be read back.
	Settings uint32
	// Progress is not zero while the wave is within an instruction that takes several rounds, such as a wait at the grid's barrier.
	Progress uint32
	// ScratchOffset is the byte at which the wave's part of its group's scratch starts.
	ScratchOffset uint32
	// Exceptions holds the sticky flags of arithmetic exceptions, and which of them are unknown.
	Exceptions uint32
	// Touched says which kinds of memory the wave has read and written since it last let the others catch up.
	Touched uint32

	// Resume is the address of the link at which a wave that is not running goes on.
	// The garbage collector does not see it: the kernel's translation keeps the link alive.
	Resume uintptr
	Status Status
	// Number is the wave's place in its group, from zero.
	Number uint32
}

// Status is what a wave is doing.
type Status uint32

// The statuses.
const (
	Runnable Status = iota
	Waiting         // at a barrier
	Ended
)

func (s Status) String() string {
	return [...]string{Runnable: "ready", Waiting: "at a barrier", Ended: "ended"}[s]
}

// Scalars gives the wave's first words their types.
func (s State) Scalars() *Scalars {
	return (*Scalars)(unsafe.Pointer((*[ScalarWords]uint32)(s)))
}

// Number is the wave's place in its group.
func (s State) Number() int { return int(s[Number]) }

// Active is the mask of the lanes that EXEC enables, in a wave of so many.
func (s State) Active(lanes int) uint64 { return s.Scalars().Exec & AllLanes(lanes) }

// Vector is the lanes of a vector register, in a wave of so many.
func (s State) Vector(register, lanes int) []uint32 {
	return s[VectorWord(uint32(register), lanes):][:lanes]
}

// AllLanes is the mask with a bit for each of so many lanes.
func AllLanes(lanes int) uint64 { return ^uint64(0) >> (64 - lanes) }

// Words is the reverse of State.Scalars: a wave with no vector registers.
func (s *Scalars) Words() State { return (*[ScalarWords]uint32)(unsafe.Pointer(s))[:] }

// State is the whole wave that the scalars begin, which has so many words.
func (s *Scalars) State(words int) State { return unsafe.Slice((*uint32)(unsafe.Pointer(s)), words) }
