package ir

// Op is an operation. Its number means nothing: all that is known of it stands in the table below.
type Op uint8

// The operations.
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
	Shl    // the count is taken modulo the width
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
	Merge  // a Select of the new contents of a register, in the active lanes, or the old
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
	FMin       // a < b ? a : b, with no NaN made quiet
	FMax       // a > b ? a : b, likewise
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
	Ballot   // each lane's condition as a bit of a uniform I64
	Unballot // the reverse

	ReadLane   // vector, uniform lane number
	Shuffle    // vector, lane number for each lane; the builder takes both modulo the lane count
	Patch      // uniform mask, value, arguments: the value, but Aux (a LaneFunc) of the arguments in the mask's lanes
	WaveCall   // Aux is a WaveFunc
	MatMul     // Aux is a *Product
	RangeCheck // a uniform address, as the base of accesses that have a Pattern or are Indexed; Aux is a *Range
	Room       // how many bytes of memory there are from the address of a RangeCheck on
	Require    // deoptimises unless its argument is true in every lane
	Consult    // deoptimises unless tool Imm agrees; see Builder.Consult
	Load       // Aux is an *Access, for these three
	Store
	Atomic
	Fence
	Probe  // calls tool Imm; see Builder.Probe
	Tally  // adds its argument to a tool's counter; see Value.Counter
	Host   // asks the host for service Imm, with a uniform argument
	Result // result Imm of the argument
	Phi    // see Builder.Phi

	opCount
)

// trait is a set of things that may be true of an operation. The methods of Op explain them.
type trait uint16

const (
	homed trait = 1 << iota
	laneLocal
	float
	quiets
	bitwise
	shift
	access
	effect
	checks
	changes
)

// slot is the type that a result or an argument must have.
type slot uint8

const (
	none slot = iota // Void
	i32
	i64
	same   // I32 or I64, and the same for every such slot of the operation
	either // I32 or I64
	several

	uniform  slot = 0x40 // added to one of those: the value must be uniform
	repeated slot = 0x80 // added to the last argument: there may be any number of them
)

type row struct {
	name    string
	result  slot
	args    []slot
	traits  trait
	meaning func(*Value) LaneFunc // for an operation that computes each lane from the same lane of up to three values
}

func of(args ...slot) []slot { return args }

var accessArgs = of(i64|uniform, i64|uniform, i64|uniform, i32, i32, i32|repeated)

var table = [opCount]row{
	Const:     {"const", either | uniform, nil, homed, nil},
	GetScalar: {"scalar", either | uniform, nil, homed, nil},
	GetVector: {"vector", i32, nil, homed, nil},

	Splat:         {"splat", same, of(same | uniform), laneLocal, integerMeaning},
	Table:         {"table", i32, nil, laneLocal, nil},
	Pack:          {"pack", i64, of(i32, i32), laneLocal, integerMeaning},
	Lo:            {"lo", i32, of(i64), laneLocal, integerMeaning},
	Hi:            {"hi", i32, of(i64), laneLocal, integerMeaning},
	Add:           {"add", same, of(same, same), laneLocal, integerMeaning},
	Sub:           {"sub", same, of(same, same), laneLocal, integerMeaning},
	Mul:           {"mul", same, of(same, same), laneLocal, integerMeaning},
	MulWideU:      {"mulwideu", i64, of(i32, i32), laneLocal, integerMeaning},
	MulWideS:      {"mulwides", i64, of(i32, i32), laneLocal, integerMeaning},
	And:           {"and", same, of(same, same), laneLocal | bitwise, integerMeaning},
	Or:            {"or", same, of(same, same), laneLocal | bitwise, integerMeaning},
	Xor:           {"xor", same, of(same, same), laneLocal | bitwise, integerMeaning},
	AndNot:        {"andnot", same, of(same, same), laneLocal | bitwise, integerMeaning},
	Shl:           {"shl", same, of(same, i32), laneLocal | shift, integerMeaning},
	Shr:           {"shr", same, of(same, i32), laneLocal | shift, integerMeaning},
	Sar:           {"sar", same, of(same, i32), laneLocal | shift, integerMeaning},
	MinU:          {"minu", i32, of(i32, i32), laneLocal, integerMeaning},
	MaxU:          {"maxu", i32, of(i32, i32), laneLocal, integerMeaning},
	MinS:          {"mins", i32, of(i32, i32), laneLocal, integerMeaning},
	MaxS:          {"maxs", i32, of(i32, i32), laneLocal, integerMeaning},
	Eq:            {"eq", i32, of(same, same), laneLocal, integerMeaning},
	LtS:           {"lts", i32, of(same, same), laneLocal, integerMeaning},
	LeU:           {"leu", i32, of(same, same), laneLocal, integerMeaning},
	Select:        {"select", same, of(i32, same, same), laneLocal, integerMeaning},
	Merge:         {"merge", same, of(i32, same, same), laneLocal, integerMeaning},
	LeadingZeros:  {"clz", i32, of(either), laneLocal, integerMeaning},
	TrailingZeros: {"ctz", i32, of(either), laneLocal, integerMeaning},
	OnesCount:     {"popcount", i32, of(either), laneLocal, integerMeaning},

	FAdd:       {"fadd", same, of(same, same), laneLocal | float | quiets, floatMeaning},
	FSub:       {"fsub", same, of(same, same), laneLocal | float | quiets, floatMeaning},
	FMul:       {"fmul", same, of(same, same), laneLocal | float | quiets, floatMeaning},
	FDiv:       {"fdiv", same, of(same, same), laneLocal | float | quiets, floatMeaning},
	FMA:        {"fma", same, of(same, same, same), laneLocal | float | quiets, floatMeaning},
	FSqrt:      {"fsqrt", same, of(same), laneLocal | float | quiets, floatMeaning},
	FMin:       {"fmin", same, of(same, same), laneLocal | float, floatMeaning},
	FMax:       {"fmax", same, of(same, same), laneLocal | float, floatMeaning},
	FRound:     {"fround", same, of(same), laneLocal | float | quiets, floatMeaning},
	FCmp:       {"fcmp", i32, of(same, same), laneLocal | float | quiets, floatMeaning},
	IntToFloat: {"itof", either, of(i32), laneLocal | float | quiets, floatMeaning},
	FloatToInt: {"ftoi", i32, of(either), laneLocal | float | quiets, floatMeaning},
	Widen:      {"widen", i64, of(i32), laneLocal | float | quiets, floatMeaning},
	Narrow:     {"narrow", i32, of(i64), laneLocal | float | quiets, floatMeaning},
	FromHalf:   {"fromhalf", i32, of(i32), laneLocal | float | quiets, floatMeaning},
	ToHalf:     {"tohalf", i32, of(i32), laneLocal | float, floatMeaning},
	PickBytes:  {"pickbytes", i32, of(i32, i32), laneLocal, packedMeaning},
	SarHalves:  {"sarhalves", i32, of(i32), laneLocal, packedMeaning},
	DotHalves:  {"dothalves", i32, of(i32, i32), laneLocal, packedMeaning},
	Call:       {"call", either, of(either | repeated), laneLocal, calledMeaning},
	Ballot:     {"ballot", i64 | uniform, of(i32), laneLocal, nil},
	Unballot:   {"unballot", i32, of(i64 | uniform), laneLocal, nil},

	ReadLane:   {"readlane", i32 | uniform, of(i32, i32|uniform), 0, nil},
	Shuffle:    {"shuffle", i32, of(i32, i32), 0, nil},
	Patch:      {"patch", same, of(i64|uniform, same, either|repeated), 0, nil},
	WaveCall:   {"wavecall", none, of(i32 | repeated), 0, nil},
	MatMul:     {"matmul", none, of(i32 | repeated), 0, nil},
	RangeCheck: {"rangecheck", i64 | uniform, of(i64 | uniform), checks, nil},
	Room:       {"room", i64 | uniform, of(i64 | uniform), 0, nil},
	Require:    {"require", none, of(i32), effect | checks, nil},
	Consult:    {"consult", none, of(either|uniform, either|repeated), effect | checks, nil},
	Load:       {"load", none, accessArgs, access | effect, nil},
	Store:      {"store", none, accessArgs, access | effect | changes, nil},
	Atomic:     {"atomic", none, accessArgs, access | effect | changes, nil},
	Fence:      {"fence", none, nil, effect | changes, nil},
	Probe:      {"probe", none, of(either|uniform, either|repeated), effect | changes, nil},
	Tally:      {"tally", none, of(i64 | uniform), effect | changes, nil},
	Host:       {"host", i64 | uniform, of(either | uniform), effect | changes, nil},
	Result:     {"result", i32, of(several), 0, nil},
	Phi:        {"phi", same, of(same | repeated), 0, nil},
}

func (o Op) String() string { return table[o].name }

func (o Op) has(t trait) bool { return table[o].traits&t != 0 }

// Homed says that the value needs no computing: it is a constant, or lies in the wave's state.
func (o Op) Homed() bool { return o.has(homed) }

// LaneLocal says that a lane of the result depends on that lane of the arguments alone.
func (o Op) LaneLocal() bool { return o.has(laneLocal) }

// Elementwise says that Value.Func gives the operation's meaning.
func (o Op) Elementwise() bool { return table[o].meaning != nil }

// Float says that the operation reads or makes floats.
func (o Op) Float() bool { return o.has(float) }

// Quiets says that the result, read as an f32 or an f64, is not a signalling NaN that an argument was.
func (o Op) Quiets() bool { return o.has(quiets) }

// Bitwise says that each bit of the result depends on that bit of the arguments alone.
func (o Op) Bitwise() bool { return o.has(bitwise) }

// Shifts says that the operation moves the bits of its first argument by its second.
func (o Op) Shifts() bool { return o.has(shift) }

// Accesses says that the operation is a Load, a Store or an Atomic.
func (o Op) Accesses() bool { return o.has(access) }

// Effect says that the operation must be run, in order, even if its result is unused.
func (o Op) Effect() bool { return o.has(effect) }

// Checks says that the operation may deoptimise: leave its block for a plainer one,
// which starts again from the same state. That must come before anything that Changes.
func (o Op) Checks() bool { return o.has(checks) }

// Changes says that the operation does what cannot be undone or done twice.
func (o Op) Changes() bool { return o.has(changes) }

// Half is 0 for Lo and 1 for Hi.
func (o Op) Half() int {
	if o == Hi {
		return 1
	}
	return 0
}
