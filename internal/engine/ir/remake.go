package ir

import "slices"

// Remake makes a value again from new arguments, and simplifies it as if it were made for the first time.
// It is not for a Phi or a Result: the new value's Results stand for the old one's. It gives nil for a check that cannot fail.
func (b *Builder) Remake(v *Value, args []*Value) *Value {
	b.PC, b.Guess = v.PC, v.Guess
	var x, y *Value
	if len(args) > 0 {
		x, y = args[0], args[len(args)-1]
	}
	switch v.Op {
	case Table:
		return b.Table(func(lane int) uint32 { return v.Aux.(*[64]uint32)[lane] })
	case Splat:
		return b.Splat(x)
	case Pack:
		return b.Pack(x, y)
	case Lo, Hi:
		return b.half(v.Op, x)
	case Add:
		return b.Add(x, y)
	case Sub:
		return b.Sub(x, y)
	case Mul:
		return b.Mul(x, y)
	case MulWideU, MulWideS, MinU, MaxU, MinS, MaxS:
		return b.commuting(v.Op, v.Type, x, y)
	case And, Or, Xor, AndNot:
		return b.bitwise(v.Op, x, y)
	case Shl, Shr, Sar:
		return b.shift(v.Op, x, y)
	case Eq:
		return b.Eq(x, y)
	case LtS:
		return b.LtS(x, y)
	case LeU:
		return b.LeU(x, y)
	case Select:
		return b.Select(x, args[1], y)
	case Merge:
		return b.Merge(x, args[1], y)
	case PickBytes:
		return b.PickBytes(x, y)
	case Call:
		return b.Call(v.Type, v.Aux.(LaneFunc), slices.Clone(args)...)
	case Ballot:
		return b.Ballot(x)
	case Unballot:
		return b.Unballot(x)
	case ReadLane:
		return b.ReadLane(x, y)
	case Shuffle:
		return b.Shuffle(x, y)
	case Patch:
		return b.Patch(x, args[1], v.Aux.(LaneFunc), args[2:]...)
	case Require:
		return b.Require(x)
	case Room:
		return b.Room(x)
	case RangeCheck:
		return b.RangeCheck(x, *v.Aux.(*Range))
	}
	if v.Op.Homed() || v.Op.Elementwise() {
		return b.pure(v.Op, v.Type, v.Imm, args...)
	}
	return b.clone(v, args)
}

// clone is Remake for an operation that is not pure. Its arguments stay as varying as they were.
func (b *Builder) clone(v *Value, args []*Value) *Value {
	args = slices.Clone(args)
	next := &Value{Op: v.Op, Type: v.Type, Uniform: v.Uniform, Imm: v.Imm, Args: args, Aux: v.Aux}
	if a, ok := v.Aux.(*Access); ok && !v.Args[ArgHigh].Uniform {
		a = new(*a)
		next.Aux = a
		args[ArgBase], args[ArgLow], args[ArgHigh] = b.address(a, args[ArgBase], args[ArgLow], args[ArgHigh])
	}
	for i, a := range v.Args {
		if !a.Uniform && (!v.Op.Accesses() || i != ArgHigh) {
			args[i] = b.Splat(args[i])
		}
	}
	b.results(b.add(next), len(v.Results))
	for i, r := range v.Results {
		if r != nil {
			next.Results[i].Seen = r.Seen
		}
	}
	return next
}

// Phi is a value of the current node that takes the argument for the edge by which a wave has come.
// The caller gives it those. It stands for a register, whose index is a hint.
func (b *Builder) Phi(t Type, uniform bool, register uint32) *Value {
	return b.add(&Value{Op: Phi, Type: t, Uniform: uniform, Imm: uint64(register)})
}

// Twin makes a pure value again in the current node, even if one like it could be used.
func (b *Builder) Twin(v *Value, args []*Value) *Value {
	twin := b.add(new(valueWithArgs).set(v.Op, v.Type, v.Imm, args))
	twin.Aux, twin.Uniform = v.Aux, v.Uniform || v.Op.Elementwise() && v.Op != Splat && allUniform(args)
	return twin
}
