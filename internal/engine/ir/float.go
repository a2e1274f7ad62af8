package ir

import "math"

// Float is a constant f32 (for I32) or f64.
func (b *Builder) Float(t Type, c float64) *Value {
	if t == I64 {
		return b.Long(math.Float64bits(c))
	}
	return b.Int(math.Float32bits(float32(c)))
}

// Arithmetic is FAdd, FSub, FMul, FDiv, FMA, FSqrt, FMin or FMax.
func (b *Builder) Arithmetic(op Op, args ...*Value) *Value {
	return b.pure(op, args[0].Type, 0, args...)
}

// FAdd is x + y.
func (b *Builder) FAdd(x, y *Value) *Value { return b.Arithmetic(FAdd, x, y) }

// TwoSum gives x + y, and what its rounding has lost.
func (b *Builder) TwoSum(x, y *Value) (sum, lost *Value) {
	sum = b.FAdd(x, y)
	part := b.FSub(sum, x)
	return sum, b.FAdd(b.FSub(x, b.FSub(sum, part)), b.FSub(y, part))
}

// FSub is x - y.
func (b *Builder) FSub(x, y *Value) *Value { return b.Arithmetic(FSub, x, y) }

// FMul is x * y.
func (b *Builder) FMul(x, y *Value) *Value { return b.Arithmetic(FMul, x, y) }

// FDiv is x / y.
func (b *Builder) FDiv(x, y *Value) *Value { return b.Arithmetic(FDiv, x, y) }

// FMA is x*y + z, rounded once.
func (b *Builder) FMA(x, y, z *Value) *Value { return b.Arithmetic(FMA, x, y, z) }

// FSqrt is the square root of x.
func (b *Builder) FSqrt(x *Value) *Value { return b.Arithmetic(FSqrt, x) }

// FRound rounds x to an integer.
func (b *Builder) FRound(x *Value, r Rounding) *Value { return b.pure(FRound, x.Type, uint64(r), x) }

// FCmp says whether x stands to y in one of the relations r.
func (b *Builder) FCmp(r Relation, x, y *Value) *Value { return b.pure(FCmp, I32, uint64(r), x, y) }

// extreme gives the FMin or FMax that a selection in a region amounts to, or nil.
func (b *Builder) extreme(c, x, y *Value) *Value {
	if b.Node == nil || c.Op != FCmp || c.Uniform || Relation(c.Imm) != Less && Relation(c.Imm) != Greater {
		return nil
	}
	switch less := Relation(c.Imm) == Less; {
	case c.Args[0] == x && c.Args[1] == y && less, c.Args[0] == y && c.Args[1] == x && !less:
		return b.Arithmetic(FMin, x, y)
	case c.Args[0] == x && c.Args[1] == y, c.Args[0] == y && c.Args[1] == x:
		return b.Arithmetic(FMax, x, y)
	}
	return nil
}

// IsNaN says whether x is not a number.
func (b *Builder) IsNaN(x *Value) *Value { return b.FCmp(Unordered, x, x) }

// IntToFloat converts a signed I32 to the float of type t.
func (b *Builder) IntToFloat(t Type, x *Value) *Value { return b.pure(IntToFloat, t, 0, x) }

// FloatToInt converts x to a signed I32.
func (b *Builder) FloatToInt(x *Value) *Value { return b.pure(FloatToInt, I32, 0, x) }

// Widen converts f32 to f64.
func (b *Builder) Widen(x *Value) *Value { return b.pure(Widen, I64, 0, x) }

// Narrow converts f64 to f32.
func (b *Builder) Narrow(x *Value) *Value { return b.pure(Narrow, I32, 0, x) }

// FromHalf converts the f16 in the low bits of x to f32.
func (b *Builder) FromHalf(x *Value) *Value {
	return b.pure(FromHalf, I32, 0, b.And(x, b.Int(0xffff)))
}

// ToHalf converts f32 to f16.
func (b *Builder) ToHalf(x *Value, r Rounding) *Value { return b.pure(ToHalf, I32, uint64(r), x) }
