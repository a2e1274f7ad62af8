package ir

import "math/bits"

// Lo is the low half of an I64.
func (b *Builder) Lo(v *Value) *Value { return b.half(Lo, v) }

// Hi is the high half of an I64.
func (b *Builder) Hi(v *Value) *Value { return b.half(Hi, v) }

func (b *Builder) half(op Op, v *Value) *Value {
	switch v.Op {
	case Splat:
		return b.Splat(b.half(op, v.Args[0]))
	case Pack:
		return v.Args[op.Half()]
	case GetScalar:
		return b.GetScalar(uint32(v.Imm) + uint32(op.Half()))
	}
	if v.Op.Bitwise() && v.Uniform && b.Lanes == 32 && b.sees(v) && (fits32(v.Args[0]) || fits32(v.Args[1])) { // a mask
		return b.bitwise(v.Op, b.half(op, v.Args[0]), b.half(op, v.Args[1]))
	}
	return b.pure(op, I32, 0, v)
}

// Extend widens an I32 with zeros.
func (b *Builder) Extend(v *Value) *Value { return b.Pack(v, b.Int(0)) }

// ExtendSigned widens an I32 with its sign.
func (b *Builder) ExtendSigned(v *Value) *Value { return b.Pack(v, b.Sar(v, b.Int(31))) }

// ExtendsSign says that v is what ExtendSigned gives.
func (v *Value) ExtendsSign() bool {
	return v.Op == Pack && v.Args[1].Op == Sar && v.Args[1].Args[0] == v.Args[0] && v.Args[1].Args[1].IsConst(31)
}

// ordered puts the more constant of two commuting arguments second.
func ordered(x, y *Value) (first, second *Value) {
	if x.Op == Const || x.Uniform && !y.Uniform {
		return y, x
	}
	return x, y
}

// inHalves says that two I64 are best worked on as I32: one is varying and has been packed, and neither is Whole.
func inHalves(x, y *Value) bool {
	return x.Type == I64 && (!x.Uniform || !y.Uniform) && !x.Whole() && !y.Whole()
}

// Add is x + y.
func (b *Builder) Add(x, y *Value) *Value {
	x, y = ordered(x, y)
	switch {
	case y.IsConst(0):
		return x
	case y.Op == Const && x.Op == Add && x.Args[1].Op == Const:
		return b.Add(x.Args[0], b.Const(x.Type, x.Args[1].Imm+y.Imm))
	case y.Uniform && x.Op == Add && (x.Cheap() || x.Whole() && x.Args[1].Uniform && b.Node != nil && x.Node == b.Node):
		return b.Add(x.Args[0], b.Add(x.Args[1], y))
	}
	return b.pure(Add, x.Type, 0, x, y)
}

// Sub is x - y.
func (b *Builder) Sub(x, y *Value) *Value {
	switch {
	case y.Op == Const:
		return b.Add(x, b.Const(x.Type, -y.Imm))
	case x == y:
		return b.Const(x.Type, 0)
	}
	return b.pure(Sub, x.Type, 0, x, y)
}

// Mul is the low half of x * y.
func (b *Builder) Mul(x, y *Value) *Value {
	x, y = ordered(x, y)
	switch {
	case y.IsConst(0):
		return y
	case y.Op == Const && bits.OnesCount64(y.Imm) == 1:
		return b.Shl(x, b.Int(uint32(bits.TrailingZeros64(y.Imm))))
	}
	return b.pure(Mul, x.Type, 0, x, y)
}

func (b *Builder) commuting(op Op, t Type, x, y *Value) *Value {
	x, y = ordered(x, y)
	return b.pure(op, t, 0, x, y)
}

// MulWideU is the whole product of two unsigned I32.
func (b *Builder) MulWideU(x, y *Value) *Value { return b.commuting(MulWideU, I64, x, y) }

// MulWideS is the whole product of two signed I32.
func (b *Builder) MulWideS(x, y *Value) *Value { return b.commuting(MulWideS, I64, x, y) }

// MinU is the unsigned minimum of two I32.
func (b *Builder) MinU(x, y *Value) *Value { return b.commuting(MinU, I32, x, y) }

// MaxU is the unsigned maximum of two I32.
func (b *Builder) MaxU(x, y *Value) *Value { return b.commuting(MaxU, I32, x, y) }

// MinS is the signed minimum of two I32.
func (b *Builder) MinS(x, y *Value) *Value { return b.commuting(MinS, I32, x, y) }

// MaxS is the signed maximum of two I32.
func (b *Builder) MaxS(x, y *Value) *Value { return b.commuting(MaxS, I32, x, y) }

// And is x & y.
func (b *Builder) And(x, y *Value) *Value { return b.bitwise(And, x, y) }

// Or is x | y.
func (b *Builder) Or(x, y *Value) *Value { return b.bitwise(Or, x, y) }

// Xor is x ^ y.
func (b *Builder) Xor(x, y *Value) *Value { return b.bitwise(Xor, x, y) }

// AndNot is x &^ y.
func (b *Builder) AndNot(x, y *Value) *Value { return b.bitwise(AndNot, x, y) }

// Not inverts every bit.
func (b *Builder) Not(x *Value) *Value { return b.Xor(x, b.Const(x.Type, ^uint64(0))) }

func (v *Value) isNot() bool { return v.Op == Xor && v.Args[1].IsConst(v.Type.Ones()) }

func (b *Builder) bitwise(op Op, x, y *Value) *Value {
	t := x.Type
	if op == AndNot && (y.Op == Const || y.isNot()) {
		op, y = And, b.Not(y)
	}
	if op != AndNot {
		x, y = ordered(x, y)
	}
	if b.Node != nil && (x.Op.Bitwise() || y.Op.Bitwise()) {
		if same := b.equivalent(op, x, y); same != nil {
			return same
		}
	}
	switch {
	case inHalves(x, y):
		return b.Pack(b.bitwise(op, b.Lo(x), b.Lo(y)), b.bitwise(op, b.Hi(x), b.Hi(y)))
	case op == And && y.IsConst(0), op == Or && y.IsConst(t.Ones()):
		return y
	case op == And && y.IsConst(t.Ones()), op != And && y.IsConst(0), x == y && (op == And || op == Or), op == AndNot && x.IsConst(0):
		return x
	case x == y:
		return b.Const(t, 0)
	case op == And && x.Op == And && (x.Args[0] == y || x.Args[1] == y):
		return x
	case op == AndNot && x.IsConst(t.Ones()):
		return b.Not(y)
	case op == And && y.Op == Const && t == I32:
		return b.masked(x, uint32(y.Imm))
	case y.Op == Const && x.Op == op && x.Args[1].Op == Const:
		return b.bitwise(op, x.Args[0], b.bitwise(op, x.Args[1], y))
	case op == And && y.isNot():
		return b.pure(AndNot, t, 0, x, y.Args[0])
	case op == And && x.isNot() && y.Op != Const:
		return b.pure(AndNot, t, 0, y, x.Args[0])
	}
	return b.pure(op, t, 0, x, y)
}

// Shl shifts x left.
func (b *Builder) Shl(x, n *Value) *Value { return b.shift(Shl, x, n) }

// Shr shifts x right, filling with zeros.
func (b *Builder) Shr(x, n *Value) *Value { return b.shift(Shr, x, n) }

// Sar shifts x right, filling with its sign.
func (b *Builder) Sar(x, n *Value) *Value { return b.shift(Sar, x, n) }

func (b *Builder) shift(op Op, x, n *Value) *Value {
	if n.Op == Const {
		n = b.Int(uint32(n.Imm % x.Type.Bits()))
	}
	switch {
	case n.IsConst(0), x.IsConst(0):
		return x
	case n.Op == Const && inHalves(x, x) && (op != Shl || n.Imm > maxShift):
		return b.shiftHalves(op, x, n)
	case n.Op == Const && x.Type == I32:
		return b.shiftedBy(op, x, uint32(n.Imm))
	}
	return b.pure(op, x.Type, 0, x, n)
}

func (b *Builder) shiftHalves(op Op, x, n *Value) *Value {
	// Bits leave one half and enter the other.
	leaves, enters, forward, back, fill := b.Hi(x), b.Lo(x), Shr, Shl, b.Int(0)
	switch op {
	case Shl:
		leaves, enters, forward, back = enters, leaves, Shl, Shr
	case Sar:
		fill = b.Sar(leaves, b.Int(31))
	}
	if shifted := b.shift(op, leaves, n); n.Imm < 32 {
		enters, leaves = b.Or(b.shift(forward, enters, n), b.shift(back, leaves, b.Int(uint32(-n.Imm)))), shifted
	} else {
		enters, leaves = shifted, fill
	}
	if op == Shl {
		return b.Pack(leaves, enters)
	}
	return b.Pack(enters, leaves)
}

// fits32 says that v is an I64 whose high half is zero.
func fits32(v *Value) bool {
	return v.Op == Pack && v.Args[1].IsConst(0) || v.Op == Const && v.Type == I64 && v.Imm>>32 == 0
}

// Eq is x == y.
func (b *Builder) Eq(x, y *Value) *Value {
	if x == y {
		return b.Bool(true)
	}
	if inHalves(x, y) || fits32(x) && fits32(y) {
		return b.And(b.Eq(b.Lo(x), b.Lo(y)), b.Eq(b.Hi(x), b.Hi(y)))
	}
	return b.commuting(Eq, I32, x, y)
}

// Ne is x != y.
func (b *Builder) Ne(x, y *Value) *Value { return b.Not(b.Eq(x, y)) }

// NonZero is x != 0.
func (b *Builder) NonZero(x *Value) *Value { return b.Ne(x, b.Const(x.Type, 0)) }

// LtS is x < y, signed.
func (b *Builder) LtS(x, y *Value) *Value {
	if inHalves(x, y) {
		return b.Select(b.Eq(b.Hi(x), b.Hi(y)), b.LtU(b.Lo(x), b.Lo(y)), b.LtS(b.Hi(x), b.Hi(y)))
	}
	return b.pure(LtS, I32, 0, x, y)
}

// LeU is x <= y, unsigned.
func (b *Builder) LeU(x, y *Value) *Value {
	switch {
	case x.IsConst(0), x == y, x.Type == I32 && y.Op == Const && uint64(x.MayBeSet()) <= y.Imm:
		return b.Bool(true)
	case inHalves(x, y):
		return b.Select(b.Eq(b.Hi(x), b.Hi(y)), b.LeU(b.Lo(x), b.Lo(y)), b.LeU(b.Hi(x), b.Hi(y)))
	}
	return b.pure(LeU, I32, 0, x, y)
}

// LtU is x < y, unsigned.
func (b *Builder) LtU(x, y *Value) *Value { return b.Not(b.LeU(y, x)) }

// Select is x where c is true, else y.
func (b *Builder) Select(c, x, y *Value) *Value {
	switch extreme := b.extreme(c, x, y); {
	case extreme != nil:
		return extreme
	case c.IsConst(0), x == y:
		return y
	case c.Op == Const:
		return x
	case c.isNot():
		return b.Select(c.Args[0], y, x)
	case x.Type == I64 && (inHalves(x, y) || !c.Uniform && x.Uniform && y.Uniform):
		return b.Pack(b.Select(c, b.Lo(x), b.Lo(y)), b.Select(c, b.Hi(x), b.Hi(y)))
	case x.Type == I32 && y.IsConst(0):
		return b.And(x, c)
	case x.Type == I32 && x.IsConst(0):
		return b.AndNot(y, c)
	}
	return b.pure(Select, x.Type, 0, c, x, y)
}

// Merge is a register's new contents where a condition says that lanes are active, and its old ones elsewhere.
func (b *Builder) Merge(active, next, old *Value) *Value {
	switch {
	case active.Uniform:
		return b.Select(active, next, old)
	case next == old:
		return old
	case old.Op == Merge && b.sees(old) && Implies(old.Args[0], active):
		return b.Merge(active, next, old.Args[2])
	case (old.Op == Lo || old.Op == Hi) && old.Args[0].Op == Merge && b.sees(old.Args[0]) && Implies(old.Args[0].Args[0], active):
		return b.Merge(active, next, b.half(old.Op, old.Args[0].Args[2]))
	case next.Op == Merge && b.sees(next) && Implies(active, next.Args[0]):
		return b.Merge(active, next.Args[1], old)
	}
	return b.pure(Merge, old.Type, 0, active, next, old)
}

// Count is LeadingZeros, TrailingZeros or OnesCount, as an I32. Zero has as
// many zeros as bits.
func (b *Builder) Count(op Op, x *Value) *Value {
	if x.Uniform || x.Type == I64 {
		return b.pure(op, I32, 0, x)
	}
	switch op {
	case TrailingZeros:
		return b.Count(OnesCount, b.AndNot(b.Add(x, b.Int(^uint32(0))), x))
	case LeadingZeros:
		// The exponent of the float nearest to x, with rounding up prevented.
		exponent := b.Shr(b.IntToFloat(I32, b.AndNot(x, b.Shr(x, b.Int(1)))), b.Int(23))
		return b.MinS(b.MaxS(b.Sub(b.Int(158), exponent), b.Int(0)), b.Int(32))
	}
	return b.pure(op, I32, 0, x)
}
