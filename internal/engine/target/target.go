// Package target is the interface between the compiler's lowering and a host's instruction set.
//
// Lowering writes code for an abstract machine, with any number of scalar and vector
// registers. A back end chooses host instructions, allocates real registers and encodes.
// A vector register holds a slice: as many lanes of a wave as the host computes at once.
package target

import "github.com/softwave-gpu/softwave/internal/engine/ir"

// Reg is a virtual register. The zero Reg is none. A scalar I32 has its upper half clear.
//
// A result is written once. A variable may be assigned again, and has a home in memory: the
// back end keeps it in a host register while it can, and writes it home when it must.
type Reg int32

// The registers that all code shares. Code may assign the last two.
const (
	Context Reg = 1 + iota // the host thread's state
	Wave                   // the running wave's state
	Lane                   // the first lane of the slice that a loop over slices is at
	Fixed   = Lane
)

// Slice is the registers of some lanes of a value. An I64 has two, in an order of the back end's choosing.
type Slice [2]Reg

// Label is a place in the code. The zero Label is none.
type Label int32

// Mem is the address Base + Index*Scale + Disp. Scale is 1, 2, 4 or 8.
type Mem struct {
	Base, Index Reg
	Scale       uint8
	Disp        int32
}

// At is the address base + disp.
func At(base Reg, disp int32) Mem { return Mem{Base: base, Disp: disp} }

// Plus adds a constant to an address.
func (m Mem) Plus(disp int32) Mem {
	m.Disp += disp
	return m
}

// Indexed gives an address that has none an index.
func (m Mem) Indexed(index Reg, scale uint8) Mem {
	m.Index, m.Scale = index, scale
	return m
}

// Condition is ir.Eq, ir.LtS or ir.LeU of two scalars or, with Not, its opposite.
type Condition struct {
	Op   ir.Op
	Type ir.Type
	X, Y Reg
	Not  bool
}

// Negated is the opposite condition.
func (c Condition) Negated() Condition {
	c.Not = !c.Not
	return c
}

// Places is an address for each lane of a slice.
type Places struct {
	Mem
	// Offsets, if set, is each lane's distance from Mem. All the bytes from Low up to High may then be read.
	Offsets   []int32
	Low, High int32
	// Aligned says that the memory has just been written in slices, from Low on, and is best read in the same way.
	Aligned bool
	// Otherwise Mem has no index, and each lane's distance is an unsigned dword at Indices, times Scale.
	Indices Mem
}

// Frame is the parts of the Context that a back end may use, as offsets.
type Frame struct {
	// Next gets the address at which suspended code goes on.
	Next int32
	// Conditions holds, for each byte, eight dwords with its bits as conditions.
	Conditions int32
	// Spills is the start of SpillBytes that are the code's own. It is aligned to 64.
	Spills, SpillBytes int32
}

// Host is an instruction set.
type Host interface {
	Name() string
	// Lanes is the size of a slice, and Registers how many the host holds at once.
	Lanes() int
	Registers() int
	NewCode(f Frame) Code
}

// Code collects one piece of code. Its paths are written in the order that they should lie in.
type Code interface {
	Flow
	Scalars
	Vectors
	// Finish allocates registers and encodes. The Code must not be used afterwards.
	Finish() Object
}

// Object is code that has been encoded.
type Object interface {
	Len() int
	// Offset is where an Entry's label lies.
	Offset(l Label) int
	// Bytes gives the code for running at an address, which is aligned to 64. It may be called once.
	Bytes(address uintptr) []byte
}

// Flow is the transfers of control. Addresses of other code must be within 1 GiB.
type Flow interface {
	NewLabel() Label
	Bind(l Label)
	// BindLoop is Bind for the top of a loop, which reaches to the last jump to it before Rarely.
	BindLoop(l Label)
	// Rarely says that all the code from here on is seldom run.
	Rarely()
	Jump(l Label)
	JumpIf(c Condition, l Label)
	// Leave jumps to other code, and LeaveThrough to the address that lies in memory.
	Leave(address uintptr)
	LeaveThrough(m Mem)
	// Return goes back from a Call, or to Go.
	Return()

	// These three keep no value in a host register.

	// Call runs other code, which must not Call or Suspend.
	Call(address uintptr)
	// Suspend returns to Go, which may enter again at Frame.Next.
	Suspend()
	// Entry gives the label of the next instruction, at which other code may enter. It follows a Leave,
	// and variables are taken to live from a Settle before that. Only those whose home is in the Wave survive.
	Entry() Label
	// Settle writes every variable home.
	Settle()
}

// Scalars is the operations on scalar registers.
type Scalars interface {
	Const(c uint64) Reg
	// Variable makes one whose home is given or, for the zero Mem, is the back end's choice. It starts with what is at home.
	Variable(t ir.Type, home Mem) Reg
	Assign(variable, x Reg)
	// Advance adds a constant to an I64 variable.
	Advance(variable Reg, by int32)
	// Copy gives the present value of a scalar or a vector register.
	Copy(x Reg) Reg
	// Scalar is an integer operation of the IR, whose first argument has type t. It gives 0 for one that only Lanewise has.
	Scalar(op ir.Op, t ir.Type, args ...Reg) Reg
	// Choose is x if a condition holds, else y.
	Choose(c Condition, t ir.Type, x, y Reg) Reg
	// ExtendSigned widens an I32 with its sign, and LowestCleared is x & (x - 1) of an I64.
	ExtendSigned(x Reg) Reg
	LowestCleared(x Reg) Reg
	Address(m Mem) Reg
	// Table gives the address of constant words.
	Table(words []uint32) Reg

	// Sizes are 1, 2, 4 or 8 bytes. Loads extend with zeros.
	Read(m Mem, size int) Reg
	Write(m Mem, size int, x Reg)
	// AddTo adds to memory, with no lock.
	AddTo(m Mem, t ir.Type, x Reg)
	// These two are atomic, and give what was in memory.
	FetchAdd(m Mem, t ir.Type, x Reg) Reg
	CompareSwap(m Mem, t ir.Type, old, next Reg) Reg
	// Move copies 4, 8, 16 or 32 bytes, with one load and one store.
	Move(to, from Mem, size int)
	Fence()
	Prefetch(m Mem)
}

// Vectors is the operations on slices.
type Vectors interface {
	// Constant has the given lanes, and Broadcast a scalar in each.
	Constant(lanes []uint32) Reg
	Broadcast(t ir.Type, x Reg) Slice
	// First is the scalar in lane 0.
	First(t ir.Type, x Slice) Reg
	// Has says whether Lanewise can do an operation.
	Has(op ir.Op) bool
	// Lanewise is an elementwise operation of the IR. Its result has type t, and its last argument type from.
	Lanewise(op ir.Op, t, from ir.Type, imm uint64, args ...Slice) Slice
	// Bits gives a bit for each lane of a condition. Condition is the reverse, for the bits of a scalar from the first on.
	Bits(condition Reg) Reg
	Condition(bits Reg, first int) Reg

	// VectorVariable is Variable for one register of a slice. Assign sets it. Flush writes it home, and Forget says that its home has been written.
	VectorVariable(home Mem) Reg
	Flush(variable Reg)
	Forget(variable Reg)
	// Stored is the register that Spill has written at an address, and Repeated a scalar there, in each lane.
	// The address has only fixed registers, and the memory must not change while they are in use.
	Stored(m Mem) Reg
	Repeated(t ir.Type, m Mem) Slice
	Spill(m Mem, x Reg)

	// Load and Store move one element of 1 or 2 bytes for each lane, or 1, 2 or 4 dwords that lie end to end.
	// A lane's dwords move in one access if there is more than one place. Higher lanes store later.
	Load(at Places, size int, results []Reg)
	Store(at Places, size int, data []Reg)
	// StoreMasked is Store for the lanes whose bits are set, if they lie end to end. The places of the others must exist.
	// It is available just if HasStoreMasked says so.
	HasStoreMasked(size, count int) bool
	StoreMasked(m Mem, size int, data []Reg, bits Reg)
	// Permute gives each lane one of so many dwords at an address: the one that its dword at indices names.
	Permute(from Mem, lanes int, indices Mem) Reg
}
