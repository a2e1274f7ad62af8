// Package ir is a small lane-parallel SSA form. It knows nothing of AMD.
//
// The unit is a Block: guards on the state, straight-line values, the writes
// to the state, and an exit. The state is a file of scalar words and a file of
// vector registers, both of 32 bits. A value has one element a lane, unless it
// is Uniform. Values carry no float types: the operation gives the meaning.
// Truth is all ones, and falsehood zero, in an I32.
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

// Op is an operation.
type Op uint8

// The operations. Those from Splat to Unballot are lane-local.
const (
	Const     Op = iota // Imm
	GetScalar           // scalar word Imm, and the next for an I64, on entry
	GetVector           // vector register Imm, on entry

	Splat // a uniform value, held in every lane
	Table // Aux is a *[64]uint32 with each lane's element
	Pack  // low and high halves to an I64
	Lo
	Hi
	Add
	Sub
	Mul
	MulWideU // two I32 to an I64
	MulWideS
	And
	Or
	Xor
	AndNot // a &^ b
	Shl    // the count is an I32, taken modulo the width
	Shr
	Sar
	MinU
	MaxU
	MinS
	MaxS
	Eq
	LtS
	LeU
	Select // condition, if true, if false
	LeadingZeros
	TrailingZeros
	OnesCount

	// Float results are rounded to nearest even. A NaN result is the first NaN
	// argument made quiet or, if there is none, the quiet NaN with the sign set.
	FAdd
	FSub
	FMul
	FDiv
	FMA
	FSqrt
	FRound     // to an integer; Imm is a Rounding
	FCmp       // Imm is a set of Relations
	IntToFloat // from a signed I32
	FloatToInt // towards zero, to a signed I32; 1<<31 if out of range
	Widen      // f32 to f64
	Narrow     // f64 to f32
	FromHalf   // the f16 in the low bits to f32
	ToHalf     // f32 to f16; Imm is a Rounding
	PickBytes  // see Builder, for these three
	SarHalves
	DotHalves
	Call     // Aux is a LaneFunc
	Ballot   // the truth of each lane as a bit of a uniform I64
	Unballot // the reverse

	ReadLane // vector, uniform lane number
	Shuffle  // vector, lane number for each lane; both modulo the lane count
	Patch    // uniform mask, value, arguments: the value, but Aux (a LaneFunc) of the arguments in the mask's lanes
	WaveCall // Aux is a WaveFunc
	MatMul   // Aux is a *Product
	Reach    // a uniform address, as the base of accesses with a Pattern; Aux is a *Range
	Require  // abandons the block unless its argument is true in every lane
	Consult  // abandons the block unless a tool agrees; see Builder.Consult
	Load     // Aux is an *Access, for these three
	Store
	Atomic
	Fence
	Probe  // calls a tool; see Builder.Probe
	Tally  // adds its argument to counter Imm
	Host   // asks the host for service Imm, with a uniform argument
	Result // result Imm of the argument
)

// LaneLocal says that a lane of the result depends on that lane of the arguments alone.
func (o Op) LaneLocal() bool { return o >= Splat && o <= Unballot }

// Effect says that the operation must be run, in order, even if its result is unused.
func (o Op) Effect() bool { return o >= Require && o <= Host }

// Checks says that the operation may abandon its block. That must come before
// anything that Changes, so that a plainer block can be run in its place.
func (o Op) Checks() bool { return o >= Reach && o <= Consult }

// Changes says that the operation does what cannot be undone or done twice.
func (o Op) Changes() bool { return o > Load && o <= Host }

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
	ID      int32 // the index in Block.Values
	Imm     uint64
	Args    []*Value
	Results []*Value // of an operation with several; nil where unused
	Aux     any
}

// IsConst says whether v is the constant c.
func (v *Value) IsConst(c uint64) bool { return v.Op == Const && v.Imm == c }

// ScalarWords is the size of the scalar file. In a wave's state the vector
// registers follow it, each of as many words as there are lanes. A tool may
// keep scalar words of its own after those.
const ScalarWords = 144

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
}

// ExitKind says what a wave does at the end of a block.
type ExitKind uint8

// The exits.
const (
	Jump     ExitKind = iota // to Next
	Branch                   // to Taken if Value is true, else to Next
	Indirect                 // to the address Value
	Wait                     // to Next, once the scheduler releases the wave
	Yield                    // to Next, after others have had a turn if the wave seems to wait for them
	GiveWay                  // to Next, after the rest of its group has; it is not waiting for anything
	End
	Fail // with Err
)

// Exit is the end of a block.
type Exit struct {
	Kind        ExitKind
	Value       *Value
	Taken, Next uint64
	Err         error
	// Together says, of a Wait, that it may end as soon as every live wave of
	// the group has come to such a Wait.
	Together bool
}

// Block is the unit that both engines run.
type Block struct {
	PC     uint64
	Lanes  int
	Guards []Guard
	Values []*Value // each after its arguments
	Puts   []Put
	Exit   Exit
	// Active, if set, is a mask of lanes outside which no vector value matters
	// and every vector Put leaves its register as it was.
	Active *Value
	// AllPutsLive says that no Put may be dropped as unread.
	AllPutsLive bool
	// Hot says that the block is run often, and is worth longer code.
	Hot bool
	// Polls says that the block reads memory as a wave does that waits for another.
	Polls bool
}
