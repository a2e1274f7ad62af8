package ir

import "slices"

// Machine code computes many 64-bit results in halves. This file finds the whole operation again when the halves
// are packed, so that a chain of 64-bit operations is not taken apart and put together at each link.

// Whole says that a value is a varying I64 which was not made from halves.
func (v *Value) Whole() bool { return v.Type == I64 && !v.Uniform && v.Op != Pack && v.Op != Splat }

const pairDepth = 4

// Joins says whether packing two values gives one that is Whole.
func Joins(lo, hi *Value) bool { return joins(lo, hi, pairDepth) }

func joins(lo, hi *Value, depth int) bool {
	// beside says that a pair costs nothing more as an operand of a whole operation.
	beside := func(i int) bool {
		return lo.Args[i].Uniform && hi.Args[i].Uniform || joins(lo.Args[i], hi.Args[i], depth-1)
	}
	switch {
	case lo.Op == Lo && hi.Op == Hi:
		return lo.Args[0] == hi.Args[0] && lo.Args[0].Whole()
	case depth == 0 || lo.Uniform && hi.Uniform:
	case hi.Op == Hi:
		return hi.Args[0].Whole() && isLow(lo, hi.Args[0], depth)
	case funnels(lo, hi):
		return joins(lo.Args[0].Args[0], hi.Args[0], depth-1)
	case lo.Op == hi.Op && (lo.Op == Select || lo.Op == Merge):
		return lo.Args[0] == hi.Args[0] && (joins(lo.Args[1], hi.Args[1], depth-1) || joins(lo.Args[2], hi.Args[2], depth-1))
	case lo.Op == hi.Op && lo.Op.Bitwise():
		return beside(0) && beside(1)
	case hi.Op.Bitwise() && hi.Op != AndNot && hi.Args[1].Op == Const: // such as a change of sign
		return joins(lo, hi.Args[0], depth-1)
	}
	return false
}

// funnels says that two values are x >> n | y << (32 - n), and y >> n.
func funnels(lo, hi *Value) bool {
	if lo.Op != Or || hi.Op != Shr || hi.Args[1].Op != Const {
		return false
	}
	down, up := lo.Args[0], lo.Args[1]
	return down.Op == Shr && down.Args[1] == hi.Args[1] && up.Op == Shl && up.Args[0] == hi.Args[0] && up.Args[1].IsConst(32-hi.Args[1].Imm)
}

// isLow says that an I32 is the low half of an I64, as when an addition has been made again with its carry.
func isLow(lo, whole *Value, depth int) bool {
	both := func(i int) bool {
		return isLow(lo.Args[0], whole.Args[i], depth-1) && isLow(lo.Args[1], whole.Args[1-i], depth-1)
	}
	switch {
	case lo.Op == Lo && lo.Args[0] == whole, whole.Op == Pack && whole.Args[0] == lo:
		return true
	case lo.Op == Const || lo.Op == GetScalar:
		return whole.Op == lo.Op && lo.Imm == whole.Imm&I32.Ones()
	}
	return depth > 0 && lo.Op == Add && whole.Op == Add && (both(0) || both(1))
}

// Pack joins two I32 into an I64.
func (b *Builder) Pack(lo, hi *Value) *Value {
	arg := func(i int) *Value { return b.Pack(lo.Args[i], hi.Args[i]) }
	switch {
	case lo.Op == Lo && hi.Op == Hi && lo.Args[0] == hi.Args[0]:
		return lo.Args[0]
	case lo.Op == GetScalar && hi.Op == GetScalar && lo.Imm%2 == 0 && hi.Imm == lo.Imm+1:
		return b.pure(GetScalar, I64, lo.Imm)
	case lo.Op == Select && hi.Op == Select && lo.Uniform && hi.Uniform && lo.Args[0] == hi.Args[0]:
		return b.Select(lo.Args[0], arg(1), arg(2))
	case b.Node != nil && b.Node.Active != nil && (lo.Node != b.Node || hi.Node != b.Node):
		return b.pure(Pack, I64, 0, lo, hi) // the whole would be computed for this node's lanes alone
	case !Joins(lo, hi) || !b.sees(lo) || !b.sees(hi):
		if product := b.product(lo, hi); product != nil {
			return product
		}
		return b.pure(Pack, I64, 0, lo, hi)
	case hi.Op == Hi:
		return hi.Args[0]
	case lo.Op == hi.Op && !lo.Op.Bitwise():
		return b.pure(lo.Op, I64, 0, lo.Args[0], arg(1), arg(2))
	}
	var x, y *Value
	switch {
	case funnels(lo, hi):
		x, y = b.Pack(lo.Args[0].Args[0], hi.Args[0]), hi.Args[1]
	case lo.Op == hi.Op:
		x, y = arg(0), arg(1)
	default:
		x, y = b.Pack(lo, hi.Args[0]), b.Pack(b.Bool(hi.Op == And), hi.Args[1])
	}
	switch {
	case !x.Whole() && !y.Whole(): // the operation would be taken apart again
		return b.pure(Pack, I64, 0, lo, hi)
	case hi.Op == Shr:
		return b.Shr(x, y)
	}
	return b.bitwise(hi.Op, x, y)
}

// sees says whether a value's arguments are as good as the value itself in the current node. Those of a Merge
// from a node that skips slices are not, nor is it worth keeping those of any value from an earlier era.
func (b *Builder) sees(v *Value) bool {
	return v.Node == b.Node || v.Node.Active == nil && v.Node.Era == b.Node.Era
}

// terms lists what a varying sum adds up, as far as a few.
func terms(v *Value, depth int) []*Value {
	if v.Op != Add || v.Uniform || depth == 0 {
		return []*Value{v}
	}
	return append(terms(v.Args[0], depth-1), terms(v.Args[1], depth-1)...)
}

// product recognises x*y + z, which compilers make of the whole product of the low halves, and of two
// 32-bit products that go into the high half. It gives nil for anything else.
func (b *Builder) product(lo, hi *Value) *Value {
	if lo.Op != Lo || lo.Uniform || hi.Op != Add || !b.sees(hi) {
		return nil
	}
	sum := lo.Args[0]
	low, addend := sum, b.Long(0)
	if sum.Op == Add {
		low, addend = sum.Args[0], sum.Args[1]
	}
	rest := terms(hi, 2)
	// take removes a term, and gives the other factor if it is a product with one.
	take := func(op Op, with *Value) *Value {
		for i, t := range rest {
			if at := slices.Index(t.Args, with); t.Op == op && at >= 0 {
				rest = slices.Delete(rest, i, i+1)
				return t.Args[len(t.Args)-1-at]
			}
		}
		return nil
	}
	if low.Op != MulWideU || take(Hi, sum) == nil {
		return nil
	}
	x, y := low.Args[0], low.Args[1]
	xHigh, yHigh := take(Mul, y), take(Mul, x)
	if len(rest) > 0 || xHigh == nil {
		return nil
	}
	if yHigh == nil {
		yHigh = b.Int(0)
	}
	return b.Add(b.Mul(b.Pack(x, xHigh), b.Pack(y, yHigh)), addend)
}
