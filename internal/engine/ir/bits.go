package ir

import (
	"math"
	"math/bits"
)

// Machine code keeps bytes and halves in parts of registers, so it packs and masks at every step. This file
// knows which bits of an I32 may be set, and drops the steps that make only bits which are not wanted.

// MayBeSet has every bit that an I32 may have, and perhaps more. The undefined lanes of a load may have any.
func (v *Value) MayBeSet() uint32 { return ^v.clear }

// upTo has the bits of all numbers up to one.
func upTo(n uint64) uint32 { return uint32(uint64(1)<<min(bits.Len64(n), 32) - 1) }

// findBits gives MayBeSet, from that of the arguments.
func (v *Value) findBits() uint32 {
	arg := func(i int) uint32 { return v.Args[i].MayBeSet() }
	if v.Type != I32 {
		return math.MaxUint32
	}
	switch v.Op {
	case Const:
		return uint32(v.Imm)
	case Table:
		var all uint32
		for _, x := range v.Aux.(*[64]uint32) {
			all |= x
		}
		return all
	case Result:
		if from := v.Args[0]; from.Op == Load {
			return uint32(uint64(1)<<(8*from.Aux.(*Access).Size) - 1)
		}
	case OnesCount:
		return upTo(v.Args[0].Type.Bits())
	case ToHalf:
		return math.MaxUint16
	case Splat, AndNot:
		return arg(0)
	case And:
		return arg(0) & arg(1)
	case Or, Xor:
		return arg(0) | arg(1)
	case Select:
		return arg(1) | arg(2)
	case Add: // a carry goes no further than it does when every bit is set
		return arg(0) | arg(1) | (arg(0) + arg(1))
	case Mul:
		return upTo(uint64(arg(0))*uint64(arg(1))) &^ uint32(uint64(1)<<min(bits.TrailingZeros32(arg(0))+bits.TrailingZeros32(arg(1)), 32)-1)
	case MinU:
		return upTo(uint64(min(arg(0), arg(1)))) & (arg(0) | arg(1))
	case Shl, Shr, PickBytes:
		if v.Args[1].Op == Const {
			return uint32(v.Func()(uint64(arg(0)), v.Args[1].Imm, 0))
		}
	default:
	}
	return math.MaxUint32
}

// Within gives a value that agrees with an I32 in some bits, without the last steps that made only the others.
func (b *Builder) Within(v *Value, wanted uint32) *Value {
	for v.Type == I32 && b.sees(v) {
		switch x := v.Args; {
		case v.Op == And && x[1].Op == Const && wanted&x[0].MayBeSet()&^uint32(x[1].Imm) == 0:
			v = x[0]
		case v.Op != Or && v.Op != Xor:
			return v
		case x[1].MayBeSet()&wanted == 0:
			v = x[0]
		case x[0].MayBeSet()&wanted == 0:
			v = x[1]
		default:
			return v
		}
	}
	return v
}

// narrowed is Within, and also goes past such steps in the arguments of an operation whose low bits come from their low bits.
func (b *Builder) narrowed(v *Value, wanted uint32) *Value {
	if v = b.Within(v, wanted); v.Uniform || v.Type != I32 || !b.sees(v) || v.Op != Add && v.Op != Sub && v.Op != Mul && !v.Op.Bitwise() {
		return v
	}
	if !v.Op.Bitwise() {
		wanted = upTo(uint64(wanted))
	}
	x, y := b.Within(v.Args[0], wanted), b.Within(v.Args[1], wanted)
	if x == v.Args[0] && y == v.Args[1] {
		return v
	}
	pc, guess := b.PC, b.Guess
	v = b.Remake(v, []*Value{x, y})
	b.PC, b.Guess = pc, guess
	return v
}

// masked is x & mask, for an I32.
func (b *Builder) masked(x *Value, mask uint32) *Value {
	switch x = b.narrowed(x, mask); {
	case x.MayBeSet()&mask == 0:
		return b.Int(0)
	case x.MayBeSet()&^mask == 0:
		return x
	case x.Op == And && x.Args[1].Op == Const:
		return b.masked(x.Args[0], mask&uint32(x.Args[1].Imm))
	}
	return b.pure(And, I32, 0, x, b.Int(mask))
}

// shiftedBy shifts an I32 by from 1 to 31 bits.
func (b *Builder) shiftedBy(op Op, x *Value, n uint32) *Value {
	kept := uint32(math.MaxUint32) << n
	if op == Shl {
		kept = math.MaxUint32 >> n
	}
	x = b.Within(x, kept)
	switch twice := x.Op.Shifts() && x.Args[1].Op == Const && b.sees(x); {
	case x.MayBeSet()&kept == 0:
		return b.Int(0)
	case twice && op == Shr && x.Op == Shl && x.Args[1].IsConst(uint64(n)):
		return b.masked(x.Args[0], math.MaxUint32>>n)
	case twice && op == x.Op && n+uint32(x.Args[1].Imm) < 32 && !x.Uniform && op != Sar:
		return b.shiftedBy(op, x.Args[0], n+uint32(x.Args[1].Imm))
	}
	return b.pure(op, I32, 0, x, b.Int(n))
}
