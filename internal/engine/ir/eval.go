package ir

import (
	"math"
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

func maskOf(c bool) uint64 {
	if c {
		return I32.Ones()
	}
	return 0
}

// Func is the meaning of an Elementwise operation. Its arguments hold no bits above their types; its result may.
func (v *Value) Func() LaneFunc { return table[v.Op].meaning(v) }

func calledMeaning(v *Value) LaneFunc { return v.Aux.(LaneFunc) }

func integerMeaning(v *Value) LaneFunc {
	if v.Args[0].Type == I64 && funcs64[v.Op] != nil {
		return funcs64[v.Op]
	}
	return integerFuncs[v.Op]
}

var integerFuncs = [opCount]LaneFunc{
	Splat:         func(a, _, _ uint64) uint64 { return a },
	Pack:          func(a, b, _ uint64) uint64 { return a | b<<32 },
	Lo:            func(a, _, _ uint64) uint64 { return a },
	Hi:            func(a, _, _ uint64) uint64 { return a >> 32 },
	Add:           func(a, b, _ uint64) uint64 { return a + b },
	Sub:           func(a, b, _ uint64) uint64 { return a - b },
	Mul:           func(a, b, _ uint64) uint64 { return a * b },
	MulWideU:      func(a, b, _ uint64) uint64 { return a * b },
	MulWideS:      func(a, b, _ uint64) uint64 { return uint64(int64(int32(a)) * int64(int32(b))) },
	And:           func(a, b, _ uint64) uint64 { return a & b },
	Or:            func(a, b, _ uint64) uint64 { return a | b },
	Xor:           func(a, b, _ uint64) uint64 { return a ^ b },
	AndNot:        func(a, b, _ uint64) uint64 { return a &^ b },
	Shl:           func(a, b, _ uint64) uint64 { return a << (b % 32) },
	Shr:           func(a, b, _ uint64) uint64 { return a >> (b % 32) },
	Sar:           func(a, b, _ uint64) uint64 { return uint64(int32(a) >> (b % 32)) },
	MinU:          func(a, b, _ uint64) uint64 { return min(a, b) },
	MaxU:          func(a, b, _ uint64) uint64 { return max(a, b) },
	MinS:          func(a, b, _ uint64) uint64 { return uint64(min(int32(a), int32(b))) },
	MaxS:          func(a, b, _ uint64) uint64 { return uint64(max(int32(a), int32(b))) },
	Eq:            func(a, b, _ uint64) uint64 { return maskOf(a == b) },
	LtS:           func(a, b, _ uint64) uint64 { return maskOf(int32(a) < int32(b)) },
	LeU:           func(a, b, _ uint64) uint64 { return maskOf(a <= b) },
	LeadingZeros:  func(a, _, _ uint64) uint64 { return uint64(bits.LeadingZeros32(uint32(a))) },
	TrailingZeros: func(a, _, _ uint64) uint64 { return uint64(bits.TrailingZeros32(uint32(a))) },
	OnesCount:     func(a, _, _ uint64) uint64 { return uint64(bits.OnesCount64(a)) },
	Select:        choose,
	Merge:         choose,
}

func choose(c, a, b uint64) uint64 {
	if c != 0 {
		return a
	}
	return b
}

// funcs64 holds the operations whose meaning differs for an I64.
var funcs64 = [opCount]LaneFunc{
	Shl:           func(a, b, _ uint64) uint64 { return a << (b % 64) },
	Shr:           func(a, b, _ uint64) uint64 { return a >> (b % 64) },
	Sar:           func(a, b, _ uint64) uint64 { return uint64(int64(a) >> (b % 64)) },
	LtS:           func(a, b, _ uint64) uint64 { return maskOf(int64(a) < int64(b)) },
	LeadingZeros:  func(a, _, _ uint64) uint64 { return uint64(bits.LeadingZeros64(a)) },
	TrailingZeros: func(a, _, _ uint64) uint64 { return uint64(bits.TrailingZeros64(a)) },
}

// Format is the float format of a type.
func (t Type) Format() *softfloat.Format {
	if t == I64 {
		return softfloat.F64
	}
	return softfloat.F32
}

// Mode is the same direction, for package softfloat.
func (r Rounding) Mode() softfloat.Rounding { return softfloat.Rounding(r) }

var toInteger = [...]func(float64) float64{
	Nearest: math.RoundToEven, Down: math.Floor, Up: math.Ceil, TowardZero: math.Trunc,
}

func floatMeaning(v *Value) LaneFunc {
	t := v.Args[0].Type
	from, to, imm := t.Format(), v.Type.Format(), v.Imm
	switch v.Op {
	case FAdd:
		return arithmetic(from, func(x, y, _ float64) float64 { return x + y })
	case FSub:
		return arithmetic(from, func(x, y, _ float64) float64 { return x - y })
	case FMul:
		return arithmetic(from, func(x, y, _ float64) float64 { return x * y })
	case FDiv:
		return arithmetic(from, func(x, y, _ float64) float64 { return x / y })
	case FSqrt:
		return arithmetic(from, func(x, _, _ float64) float64 { return math.Sqrt(x) })
	case FMin:
		return func(a, b, _ uint64) uint64 { return choose(maskOf(from.Value(a) < from.Value(b)), a, b) }
	case FMax:
		return func(a, b, _ uint64) uint64 { return choose(maskOf(from.Value(a) > from.Value(b)), a, b) }
	case FRound:
		return arithmetic(from, func(x, _, _ float64) float64 { return toInteger[imm](x) })
	case FMA:
		if t == I64 {
			return arithmetic(from, math.FMA)
		}
		return arithmetic(from, func(x, y, z float64) float64 { return softfloat.SumToOdd(x*y, z) })
	case FCmp:
		return func(a, b, _ uint64) uint64 {
			return maskOf(relate(from.Value(a), from.Value(b))&Relation(imm) != 0)
		}
	case IntToFloat:
		return func(a, _, _ uint64) uint64 { return to.Round(float64(int32(a)), softfloat.Nearest) }
	case FloatToInt:
		return func(a, _, _ uint64) uint64 {
			if x := from.Value(a); math.Abs(x) < 1<<31 {
				return uint64(int32(x))
			}
			return 1 << 31
		}
	case FromHalf:
		from = softfloat.F16
	case ToHalf:
		to = softfloat.F16
	}
	return func(a, _, _ uint64) uint64 { return to.Convert(from, a, Rounding(imm).Mode()) }
}

// arithmetic works in f64, which has bits enough that rounding an f32 sum,
// product, quotient or root twice does no harm.
func arithmetic(f *softfloat.Format, op func(x, y, z float64) float64) LaneFunc {
	return func(a, b, c uint64) uint64 {
		r := op(f.Value(a), f.Value(b), f.Value(c))
		if math.IsNaN(r) {
			return f.Propagate(a, b, c)
		}
		return f.Round(r, softfloat.Nearest)
	}
}

func relate(x, y float64) Relation {
	switch {
	case x < y:
		return Less
	case x > y:
		return Greater
	case x == y:
		return Equal
	}
	return Unordered
}
