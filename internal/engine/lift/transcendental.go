package lift

import (
	"encoding/binary"
	"math"
	"math/big"
	"sync"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// The manuals only bound the error of these functions. Each has one formula
// here, of basic operations, so every engine and host gives the same bits.

func init() { family(transcendentals) }

func transcendentals(t table) {
	define := func(names, bound string, flushes bool, f func(*lifter, value) value) {
		for _, k := range []kind{f16, bf16, f32, f64} {
			s := "_" + k.name
			t.unary(prefixed("v_", named(names, s))+" "+prefixed("v_s_", named(names, s)), k, k, func(l *lifter, a value) value {
				if l.bound = bound; k.bits == 16 {
					l.bound = "1 ULP"
				}
				if k == f32 && flushes {
					a = l.flush(a, k.format)
				}
				return f(l, a)
			})
		}
	}
	define("rcp rcp_iflag", "0.5 ULP", true, (*lifter).reciprocal)
	define("sqrt", "0.5 ULP", true, (*lifter).FSqrt)
	define("rsq", "1.5 ULP", true, func(l *lifter, a value) value { return l.FDiv(l.like(a, 1), l.FSqrt(a)) })
	define("exp exp_legacy", "1 ULP", false, (*lifter).exp2)
	define("log log_legacy", "1 ULP", true, (*lifter).log2)
	define("sin", "1 ULP", false, func(l *lifter, a value) value {
		return l.Select(l.is(a, ir.Equal, 0), a, l.sineOfTurns(l.partOfTurn(a)))
	})
	define("cos", "1 ULP", false, func(l *lifter, a value) value {
		turn := l.partOfTurn(a)
		return l.sineOfTurns(l.FSub(l.like(turn, 0.25), l.Select(l.IsNaN(turn), turn, l.abs(turn))))
	})
	define("tanh", "1 ULP", false, (*lifter).tanh)
	t.binary("v_trig_preop_f64", f64, f64, u32, func(l *lifter, a, n value) value { return l.Call(ir.I64, segmentOfTwoOverPi, a, n) })
}

func (l *lifter) reciprocal(a value) value {
	v := l.FDiv(l.like(a, 1), a)
	if a.Type == ir.I32 {
		return l.flush(v, f32.format)
	}
	return v
}

// polynomial is the sum of coefficient(i) * x^i, up to a degree.
func (l *lifter) polynomial(x value, degree int, coefficient func(i int) float64) value {
	sum := l.like(x, coefficient(degree))
	for i := degree - 1; i >= 0; i-- {
		sum = l.FMA(sum, x, l.like(x, coefficient(i)))
	}
	return sum
}

// taylor is x^n / n!.
func taylor(x float64, n int) float64 {
	term := 1.0
	for i := 1; i <= n; i++ {
		term = term * x / float64(i)
	}
	return term
}

func (l *lifter) exp2(x value) value {
	whole := l.FRound(x, ir.Nearest)
	near := l.polynomial(l.FSub(x, whole), 7, func(i int) float64 { return taylor(math.Ln2, i) })
	v := l.Add(near, l.Shl(l.FloatToInt(whole), l.Int(23)))
	v = l.AndNot(v, l.is(x, ir.Less, -126))
	// The sum is infinity, or x if that is a NaN.
	return l.Select(l.is(x, ir.Less, 128), v, l.FAdd(x, l.like(x, math.Inf(1))))
}

func (l *lifter) log2(x value) value {
	// x is m * 2^e, with m within a factor of the root of two of 1.
	e := l.Sar(l.Sub(x, l.like(x, math.Sqrt2/2)), l.Int(23))
	m := l.Widen(l.Sub(x, l.Shl(e, l.Int(23))))
	s := l.FDiv(l.FSub(m, l.like(m, 1)), l.FAdd(m, l.like(m, 1)))
	series := l.polynomial(l.FMul(s, s), 5, func(i int) float64 { return 2 / math.Ln2 / float64(2*i+1) })
	v := l.Narrow(l.FMA(s, series, l.IntToFloat(ir.I64, e)))
	// The root is infinity for infinity, and NaN for what has no logarithm.
	ordinary := l.And(l.is(x, ir.Greater, 0), l.is(x, ir.Less, math.Inf(1)))
	return l.Select(l.is(x, ir.Equal, 0), l.like(x, math.Inf(-1)), l.Select(ordinary, v, l.FSqrt(x)))
}

// partOfTurn is an f32 less the nearest integer, as an f64.
func (l *lifter) partOfTurn(x value) value { return l.Widen(l.FSub(x, l.FRound(x, ir.Nearest))) }

// sineOfTurns is sin(2πx) as an f32, for an f64 within half a turn of zero.
func (l *lifter) sineOfTurns(x value) value {
	x = l.Select(l.is(l.abs(x), ir.Greater, 0.25), l.FSub(l.withSign(l.like(x, 0.5), x), x), x)
	series := l.polynomial(l.FMul(x, x), 6, func(i int) float64 { return float64(1-i%2*2) * taylor(2*math.Pi, 2*i+1) })
	return l.Narrow(l.FMul(x, series))
}

func (l *lifter) tanh(x value) value {
	// e^(2x) - 1 from a series at x/32 and six doublings, which lose nothing near zero.
	y := l.Widen(l.Select(l.is(l.abs(x), ir.Greater, 10), l.like(x, 10), l.abs(x)))
	e := l.FMul(y, l.polynomial(y, 9, func(i int) float64 { return taylor(1.0/32, i+1) }))
	for range 6 {
		e = l.FMul(e, l.FAdd(e, l.like(e, 2)))
	}
	return l.withSign(l.Narrow(l.FDiv(e, l.FAdd(e, l.like(e, 2)))), x)
}

// twoOverPiBits is how many bits of 2/π the hardware holds.
const twoOverPiBits = 1201

// twoOverPi is those bits, from Machin's formula. The first is the highest, and at least 64 zeros follow the last.
var twoOverPi = sync.OnceValue(func() []byte {
	const precision = twoOverPiBits + 64
	arctanOfInverse := func(n int64) *big.Int {
		sum, power := new(big.Int), new(big.Int).Lsh(big.NewInt(1), precision)
		power.Quo(power, big.NewInt(n))
		for i := int64(1); power.Sign() != 0; i += 2 {
			sum.Add(sum, new(big.Int).Quo(power, big.NewInt(i)))
			power.Quo(power, big.NewInt(-n*n))
		}
		return sum
	}
	quarterPi := new(big.Int).Lsh(arctanOfInverse(5), 2)
	quarterPi.Sub(quarterPi, arctanOfInverse(239))
	bits := quarterPi.Quo(new(big.Int).Lsh(big.NewInt(1), precision+twoOverPiBits-1), quarterPi)
	return bits.Lsh(bits, 64+(-twoOverPiBits&7)).Bytes()
})

// segmentOfTwoOverPi is the nth 53 bits of 2/π that matter when reducing x.
func segmentOfTwoOverPi(x, n, _ uint64) uint64 {
	exponent := int(x >> 52 & 0x7ff)
	shift := int(n&31)*53 + max(exponent-1077, 0)
	at := min(shift, twoOverPiBits)
	segment := binary.BigEndian.Uint64(twoOverPi()[at/8:]) << (at % 8) >> (64 - 53)
	scale := -53 - shift
	if exponent >= 1968 {
		scale += 128
	}
	return math.Float64bits(math.Ldexp(float64(segment), scale))
}
