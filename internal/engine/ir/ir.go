// Package ir is a small lane-parallel SSA form.
//
// The unit is a Block: guards on the state, straight-line values, the writes
// to the state, and an exit. The state is a wave's scalar words and vector
// registers, all of 32 bits. A value has one element a lane, unless it is
// Uniform. Values carry no float types: the operation gives the meaning.
// Hot blocks are joined into a Region, which has loops.
// A condition is an I32 that is all ones for true, and zero for false.
//
// The IR has no instruction, register name or target in it. It does have a GPU's shape:
// waves of 32 or 64 lanes, three spaces of memory, barriers, and matrix products.
package ir

// Type is the width of a value's elements.
type Type uint8

// The types. Void is for operations that have no result, or several.
const (
	Void Type = iota
	I32
	I64
)

// Ones is the element with every bit set.
func (t Type) Ones() uint64 {
	if t == I64 {
		return ^uint64(0)
	}
	return 1<<32 - 1
}

// Bits is the width of an element.
func (t Type) Bits() uint64 { return 32 * uint64(t) }

// Rounding is a direction of rounding.
type Rounding uint8

// The directions.
const (
	Nearest Rounding = iota
	Down
	Up
	TowardZero
)

// Relation is a set of the ways that two floats can compare.
type Relation uint8

// The relations.
const (
	Less Relation = 1 << iota
	Equal
	Greater
	Unordered
)

// LaneFunc computes one lane in Go. It must be pure.
type LaneFunc func(a, b, c uint64) uint64

// WaveFunc computes whole vectors of I32 in Go. It must be pure.
type WaveFunc func(in, out [][]uint32)

// Value is an operation and its result.
type Value struct {
	Op      Op
	Type    Type
	Uniform bool
	clear   uint32 // see MayBeSet
	ID      int32  // the index in Block.Values or Region.Values
	Imm     uint64
	Args    []*Value
	Results []*Value // of an operation with several; nil where unused
	Aux     any

	PC    uint64 // of the instruction that it was made for
	Guess Guess  // what a check has guessed of that instruction
	Node  *Node  // nil in a block
	// Seen, if set, is what the lanes held when a wave was watched. It is a hint.
	Seen *[64]uint64
}

// IsConst says whether v is the constant c.
func (v *Value) IsConst(c uint64) bool { return v.Op == Const && v.Imm == c }

// Guard is a condition on the scalar file under which a block is valid:
// that (word & Mask == Want) is Equal.
type Guard struct {
	Word       uint32
	Type       Type
	Mask, Want uint64
	Equal      bool
}

// Put is a write to the state. All of a block's happen at once, at its end.
type Put struct {
	Vector bool
	Index  uint32
	Value  *Value
	// ActiveOnly says, in a region, that nothing will read the lanes which are not active then.
	ActiveOnly bool
}

// Block is what the lifter makes, and the interpreter runs.
type Block struct {
	PC uint64
	// Origins holds the addresses of the instructions that it was lifted from, in the order that they run.
	Origins []uint64
	Lanes   int
	Guards  []Guard
	Values  []*Value // each after its arguments
	Puts    []Put
	Exit    Exit
	// Active, if set, is a mask of lanes outside which no vector value matters
	// and every vector Put leaves its register as it was.
	Active *Value
	// Hot says that the block has been lifted for a region, and may have checks.
	Hot bool
	// Polls says that the block reads memory as a wave does that waits for another.
	Polls bool
}
