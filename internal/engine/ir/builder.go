package ir

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// Builder makes the values of a block or a region. It folds constants, shares equal
// values, and takes those that a loop does not change out of it.
type Builder struct {
	Lanes int
	// Tool is the number of the tool that the probes and tallies made here are for.
	Tool uint32
	// PC and Guess go into the values that are made.
	PC    uint64
	Guess Guess
	// These are for a region: the node that is being built, the first, and which checks must stay in their loops.
	Node, Entry *Node
	Unhoisted   func(check *Value) bool

	values []*Value
	known  known
	tables map[[64]uint32]*Value
	folded valueWithArgs // room for one whose meaning is needed
}

// NewBuilder starts a block for waves of 32 or 64 lanes.
func NewBuilder(lanes int) *Builder {
	return &Builder{Lanes: lanes}
}

// Values is those made so far.
func (b *Builder) Values() []*Value { return b.values }

// Len is the number of values made so far.
func (b *Builder) Len() int { return len(b.values) }

// Undo cancels the changes that were asked for since there were so many values.
func (b *Builder) Undo(length int) {
	for _, v := range b.values[length:] {
		if v.Op.Changes() {
			v.Op = WaveCall // which is dropped, as nothing uses it
		}
	}
}

// AllLanes is the mask with a bit for each lane.
func (b *Builder) AllLanes() uint64 { return wave.AllLanes(b.Lanes) }

func (b *Builder) add(v *Value) *Value {
	v.ID, v.PC, v.Guess, v.Node = int32(len(b.values)), b.PC, b.Guess, b.Node
	v.clear = ^v.findBits()
	b.values = append(b.values, v)
	return v
}

func allUniform(args []*Value) bool {
	for _, a := range args {
		if !a.Uniform {
			return false
		}
	}
	return true
}

// constants gives the arguments' values if all are constant.
func constants(args []*Value) (c [3]uint64, ok bool) {
	for i, a := range args {
		if a.Op != Const {
			return c, false
		}
		c[i] = a.Imm
	}
	return c, len(args) > 0
}

// tabled says that each argument is a constant or a Table.
func tabled(args []*Value) bool {
	return !slices.ContainsFunc(args, func(a *Value) bool { return a.Op != Const && a.Op != Table })
}

// inLane is a lane of a constant or a Table.
func (v *Value) inLane(lane int) uint64 {
	if v.Op == Table {
		return uint64(v.Aux.(*[64]uint32)[lane])
	}
	return v.Imm
}

// folds says that the builder computes an operation whose arguments it knows.
func folds(op Op) bool { return op.Elementwise() && op != Splat }

// pure finds or makes a value that depends on its arguments alone.
func (b *Builder) pure(op Op, t Type, imm uint64, args ...*Value) *Value {
	if c, ok := constants(args); ok && folds(op) {
		return b.Const(t, b.folded.set(op, t, imm, args).Func()(c[0], c[1], c[2]))
	}
	if t == I32 && folds(op) && tabled(args) {
		f := b.folded.set(op, t, imm, args).Func()
		return b.Table(func(lane int) uint32 {
			var c [3]uint64
			for i, a := range args {
				c[i] = a.inLane(lane)
			}
			return uint32(f(c[0], c[1], c[2]))
		})
	}
	found := b.known.find(op, t, imm, args)
	if v := found.value; v != nil && b.usable(v) {
		return v
	}
	v := b.add(new(valueWithArgs).set(op, t, imm, args))
	switch op {
	case GetVector, Splat, Unballot:
	case Ballot, ReadLane:
		v.Uniform = true
	default:
		v.Uniform = allUniform(args)
	}
	found.value = v
	b.place(v)
	return v
}

// valueWithArgs is a value and its few arguments, in one allocation.
type valueWithArgs struct {
	Value
	args [3]*Value
}

func (v *valueWithArgs) set(op Op, t Type, imm uint64, args []*Value) *Value {
	v.Op, v.Type, v.Imm, v.Args = op, t, imm, v.args[:len(args):len(args)]
	copy(v.Args, args)
	return &v.Value
}

func (b *Builder) results(v *Value, n int) []*Value {
	out := make([]*Value, n)
	for i := range out {
		out[i] = b.add(&Value{Op: Result, Type: I32, Uniform: v.Uniform, Imm: uint64(i), Args: []*Value{v}})
	}
	v.Results = append([]*Value(nil), out...)
	return out
}

// Const is a constant of either type.
func (b *Builder) Const(t Type, c uint64) *Value { return b.pure(Const, t, c&t.Ones()) }

// Int is a constant I32.
func (b *Builder) Int(c uint32) *Value { return b.Const(I32, uint64(c)) }

// Long is a constant I64.
func (b *Builder) Long(c uint64) *Value { return b.Const(I64, c) }

// Bool is a constant condition.
func (b *Builder) Bool(c bool) *Value { return b.Const(I32, maskOf(c)) }

// GetScalar is a word of the scalar file on entry.
func (b *Builder) GetScalar(word uint32) *Value { return b.pure(GetScalar, I32, uint64(word)) }

// GetVector is a vector register on entry.
func (b *Builder) GetVector(register uint32) *Value { return b.pure(GetVector, I32, uint64(register)) }

// Splat is v, held a lane at a time.
func (b *Builder) Splat(v *Value) *Value {
	if !v.Uniform {
		return v
	}
	return b.pure(Splat, v.Type, 0, v)
}

func (b *Builder) splats(args []*Value) []*Value {
	out := make([]*Value, len(args))
	for i, a := range args {
		out[i] = b.Splat(a)
	}
	return out
}

// Table is a constant that depends on the lane.
func (b *Builder) Table(element func(lane int) uint32) *Value {
	var t [64]uint32
	same := true
	for lane := range b.Lanes {
		t[lane] = element(lane)
		same = same && t[lane] == t[0]
	}
	if same {
		return b.Int(t[0])
	}
	v := b.tables[t]
	if v == nil {
		if b.tables == nil {
			b.tables = map[[64]uint32]*Value{}
		}
		v = b.add(&Value{Op: Table, Type: I32, Aux: new(t)})
		b.tables[t] = v
		b.place(v)
	}
	return v
}

// Lane is each lane's number.
func (b *Builder) Lane() *Value { return b.Table(func(lane int) uint32 { return uint32(lane) }) }

// Call applies f to up to three values.
func (b *Builder) Call(t Type, f LaneFunc, args ...*Value) *Value {
	if c, ok := constants(args); ok {
		return b.Const(t, f(c[0], c[1], c[2]))
	}
	return b.add(&Value{Op: Call, Type: t, Uniform: allUniform(args), Args: args, Aux: f})
}

// Patch is v, except in the lanes of a mask, where it is f of up to three
// values. It is for rare cases: it costs little when the mask is empty.
func (b *Builder) Patch(mask, v *Value, f LaneFunc, args ...*Value) *Value {
	if mask.IsConst(0) {
		return v
	}
	return b.add(&Value{Op: Patch, Type: v.Type, Args: append([]*Value{mask, b.Splat(v)}, args...), Aux: f})
}

// WaveCall applies f to whole vectors of I32, for n results.
func (b *Builder) WaveCall(n int, f WaveFunc, args ...*Value) []*Value {
	return b.results(b.add(&Value{Op: WaveCall, Args: b.splats(args), Aux: f}), n)
}

// Host asks for a service, which gives a uniform I64.
func (b *Builder) Host(service uint64, arg *Value) *Value {
	return b.add(&Value{Op: Host, Type: I64, Uniform: true, Imm: service, Args: []*Value{arg}})
}

// Ballot gathers the condition of each lane as a bit.
func (b *Builder) Ballot(c *Value) *Value {
	switch {
	case c.Op == Splat:
		return b.Ballot(c.Args[0])
	case c.Uniform:
		return b.Select(c, b.Long(b.AllLanes()), b.Long(0))
	case c.Op == Table:
		var mask uint64
		for lane := range b.Lanes {
			mask |= c.inLane(lane) >> 31 << lane
		}
		return b.Long(mask)
	case c.Op == Unballot && b.Lanes == 64:
		return c.Args[0]
	case c.isNot():
		return b.Xor(b.Ballot(c.Args[0]), b.Long(b.AllLanes()))
	}
	return b.pure(Ballot, I64, 0, c)
}

// Unballot gives each lane its bit of a uniform mask as a condition. The mask may be of either type.
func (b *Builder) Unballot(m *Value) *Value {
	switch {
	case m.IsConst(b.AllLanes()), m.IsConst(0):
		return b.Bool(m.Imm != 0)
	case m.Op == Const:
		return b.Table(func(lane int) uint32 { return -uint32(m.Imm >> lane & 1) })
	case m.Op == Ballot && m.Node == b.Node:
		return m.Args[0]
	case b.Lanes == 32 && (m.Op == Lo || m.Op == Pack):
		return b.Unballot(m.Args[0])
	case m.Op.Bitwise() && b.fromBallot(m, ballotDepth):
		// Staying in vectors spares the wait for every lane's bit.
		return b.bitwise(m.Op, b.Unballot(m.Args[0]), b.Unballot(m.Args[1]))
	case m.Type == I32:
		m = b.Extend(m)
	}
	return b.pure(Unballot, I32, 0, m)
}

// ballotDepth is how far a mask is searched for the conditions that it was made of.
const ballotDepth = 8

// fromBallot says whether a mask has been made of conditions in the current node.
func (b *Builder) fromBallot(m *Value, depth int) bool {
	switch {
	case m.Node != b.Node || depth == 0:
		return false
	case m.Op.Bitwise():
		return b.fromBallot(m.Args[0], depth-1) || b.fromBallot(m.Args[1], depth-1)
	case b.Lanes == 32 && (m.Op == Lo || m.Op == Pack):
		return b.fromBallot(m.Args[0], depth-1)
	}
	return m.Op == Ballot
}

// ReadLane is one lane of an I32.
func (b *Builder) ReadLane(v, lane *Value) *Value {
	switch {
	case v.Uniform:
		return v
	case v.Op == Splat:
		return v.Args[0]
	case v.Op == Table && lane.Op == Const:
		return b.Int(uint32(v.inLane(int(lane.Imm) % b.Lanes)))
	}
	return b.pure(ReadLane, I32, 0, v, b.And(lane, b.Int(uint32(b.Lanes-1))))
}

// Shuffle gives each lane the element of v from the lane that it names.
func (b *Builder) Shuffle(v, lane *Value) *Value {
	if lane = b.And(lane, b.Int(uint32(b.Lanes-1))); v.Uniform || lane.Uniform {
		return b.ReadLane(v, lane)
	}
	return b.pure(Shuffle, I32, 0, v, lane)
}
