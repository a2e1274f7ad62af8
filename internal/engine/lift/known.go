package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file finds what is known of a value from the way that it was made, so that an instruction can do less.

// lowHalf gives a value with the same low 16 bits, from before they were packed with others.
func (l *lifter) lowHalf(v value) value {
	if v = l.Within(v, 0xffff); v.Op != ir.Shr || !v.Args[1].IsConst(16) {
		return v
	}
	high := l.Within(v.Args[0], 0xffff0000)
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
