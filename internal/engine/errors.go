package engine

import "fmt"

// Place is a thread of a dispatch and the instruction that it has reached.
type Place struct {
	PC            uint64
	Group, Thread [3]uint32
}

// Segment is a kind of memory.
type Segment uint8

// The segments.
const (
	Global Segment = iota
	Shared
	Private
	Code
)

// Fault is an access outside the memory that a kernel may use.
type Fault struct {
	Place
	Segment Segment
	Address uint64
	Size    uint32
	Write   bool
	Others  int // how many more threads of the wave failed at this instruction
}

// Unmapped says that the card's page tables would have refused the access. If not, it has left its wave's LDS or scratch.
func (f *Fault) Unmapped() bool { return f.Segment == Global || f.Segment == Code }

func (f *Fault) Error() string {
	return fmt.Sprintf("memory fault at address %#x, instruction %#x", f.Address, f.PC)
}

// Unsupported is an instruction that softwave cannot run, which a wave has reached.
// With no Instruction, it is a kernel descriptor that softwave cannot honour.
type Unsupported struct {
	Place
	Instruction string // its assembly, or its words if it has none
	Reason      string
}

func (u *Unsupported) Error() string {
	if u.Instruction == "" {
		return u.Reason
	}
	return fmt.Sprintf("cannot run %s at %#x: %s", u.Instruction, u.PC, u.Reason)
}

// Trap is an s_trap that ends the dispatch; ID 2 is abort or a failed assert.
type Trap struct {
	Place
	ID uint8
}

func (t *Trap) Error() string { return fmt.Sprintf("trap %d at %#x", t.ID, t.PC) }

// Invalid is a dispatch that the hardware would refuse to start.
type Invalid struct{ Reason string }

func (i *Invalid) Error() string { return "invalid dispatch: " + i.Reason }

// Stopped is the result of a dispatch whose context ended before it did, or that could never have ended.
type Stopped struct {
	Waves              []WaveState // those that had started and not ended
	GroupsDone, Groups uint64
	Deadlocked         bool
	// Resident is how many groups the GPU holds, if a deadlock has kept others from starting.
	Resident uint64
}

// WaveState says where a wave was stopped. Thread is that of its first lane.
type WaveState struct {
	Place
	AtBarrier bool
}

func (s *Stopped) Error() string {
	return fmt.Sprintf("stopped after %d of %d groups", s.GroupsDone, s.Groups)
}
