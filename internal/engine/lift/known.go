package lift

import (
	"math"
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file finds what is known of a value from the way that it was made, so that an instruction can do less.

// searchDepth is how many operations back a search goes.
const searchDepth = 5

// mayBeSet has every bit that an I32 may have, and perhaps more.
func mayBeSet(v value) uint32 { return possibleBits(v, searchDepth) }

func possibleBits(v value, depth int) uint32 {
	arg := func(i int) uint32 { return possibleBits(v.Args[i], depth-1) }
	upTo := func(n uint64) uint32 { return uint32(uint64(1)<<min(bits.Len64(n), 32) - 1) }
	switch {
	case v.Op == ir.Const:
		return uint32(v.Imm)
	case v.Op == ir.ToHalf:
		return math.MaxUint16
	case v.Op == ir.Result && v.Args[0].Op == ir.Load:
		return uint32(uint64(1)<<(8*v.Args[0].Aux.(*ir.Access).Size) - 1)
	case depth == 0:
	case v.Op == ir.And:
		return arg(0) & arg(1)
	case v.Op == ir.Or, v.Op == ir.Xor:
		return arg(0) | arg(1)
	case v.Op == ir.Select:
		return arg(1) | arg(2)
	case v.Op == ir.Shr && v.Args[1].Op == ir.Const:
		return arg(0) >> (v.Args[1].Imm % 32)
	case v.Op == ir.Shl && v.Args[1].Op == ir.Const:
		return arg(0) << (v.Args[1].Imm % 32)
	case v.Op == ir.Add: // a carry goes no further than it does when every bit is set
		x, y := arg(0), arg(1)
		return x | y | (x + y)
	case v.Op == ir.Mul:
		return upTo(uint64(arg(0)) * uint64(arg(1)))
	case v.Op == ir.MinU:
		return upTo(uint64(min(arg(0), arg(1))))
	case v.Op == ir.PickBytes && v.Args[1].Op == ir.Const:
		return uint32(v.Func()(uint64(arg(0)), v.Args[1].Imm, 0))
	}
	return math.MaxUint32
}

// masked is some bits of an I32.
func (l *lifter) masked(v value, mask uint32) value {
	if v = within(v, mask); mayBeSet(v)&^mask == 0 {
		return v
	}
	return l.And(v, l.Int(mask))
}

// within gives a value that agrees with an I32 in some bits, without the steps that made only the others.
func within(v value, wanted uint32) value {
	for {
		switch x := v.Args; {
		case v.Op == ir.And && x[1].Op == ir.Const && wanted&^uint32(x[1].Imm) == 0, v.Op == ir.Or && mayBeSet(x[1])&wanted == 0:
			v = x[0]
		case v.Op == ir.Or && mayBeSet(x[0])&wanted == 0:
			v = x[1]
		default:
			return v
		}
	}
}

// lowHalf gives a value with the same low 16 bits, from before they were packed with others.
func (l *lifter) lowHalf(v value) value {
	if v = within(v, 0xffff); v.Op != ir.Shr || !v.Args[1].IsConst(16) {
		return v
	}
	high := within(v.Args[0], 0xffff0000)
	if high.Op == ir.Shl && high.Args[1].IsConst(16) {
		return l.lowHalf(high.Args[0])
	}
	return l.Shr(high, l.Int(16))
}

// isCondition says that each lane of a value is surely all ones or all zeros.
func isCondition(v value, depth int) bool {
	switch v.Op {
	case ir.FCmp, ir.Eq, ir.LtS, ir.LeU, ir.Unballot:
		return true
	case ir.Const:
		return v.IsConst(math.MaxUint32)
	}
	return depth > 0 && v.Op.Bitwise() && isCondition(v.Args[0], depth-1) && isCondition(v.Args[1], depth-1)
}

// choice takes apart what Builder.Select has made. The condition is nil for anything else.
func (l *lifter) choice(v value) (condition, ifTrue, ifFalse value) {
	switch x := v.Args; {
	case v.Op == ir.Select:
		return x[0], x[1], x[2]
	case v.Op == ir.And && isCondition(x[1], 2):
		return x[1], x[0], l.Int(0)
	case v.Op == ir.And && isCondition(x[0], 2):
		return x[0], x[1], l.Int(0)
	case v.Op == ir.AndNot && isCondition(x[1], 2):
		return x[1], l.Int(0), x[0]
	}
	return nil, nil, nil
}

// inActiveLanes gives a condition that agrees with one from a mask wherever EXEC is set.
func (l *lifter) inActiveLanes(c value) value {
	switch active := l.Unballot(l.exec()); {
	case c.Op == ir.And && c.Args[1] == active:
		return c.Args[0]
	case c.Op == ir.And && c.Args[0] == active:
		return c.Args[1]
	case c.Op == ir.AndNot && c.Args[0] == active:
		return l.Not(c.Args[1])
	}
	return c
}

// constantOperand is an operand as a constant, if it is one or, in hot code, seems to be. Otherwise it is as it was.
func (l *lifter) constantOperand(v value) value {
	if v.Op == ir.Pack {
		return l.Pack(l.constantOperand(v.Args[0]), l.constantOperand(v.Args[1]))
	}
	return l.speculated(guess.Operand, v)
}

// usually says whether hot code may take a condition to hold in every active lane. If so, the code checks that it does.
func (l *lifter) usually(c value) bool {
	if c.Op == ir.Const || !l.guessing() {
		return c.IsConst(math.MaxUint32)
	}
	holds := l.Or(l.Ballot(c), l.Xor(l.exec(), l.Long(l.AllLanes())))
	seen, known := l.hot.Uniform(holds)
	return known && seen == l.AllLanes() && l.speculated(guess.Operand, holds).Op == ir.Const
}
