package lift

import (
	"encoding/binary"
	"math"
	"math/big"
	"sync"

	"github.com/softwave-gpu/softwave/internal/engine/datapath"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// The manuals only bound the error of these functions. Each has one fast formula
// here, of basic operations, so every engine and host gives the same bits.

func init() { family(transcendentals) }

// transcendental is one of them.
type transcendental struct {
	bound string
	fast  func(l *lifter, a value) value
	// flushes says that the fast form needs its f32 subnormals made zeros.
	flushes bool
	// single and half are the cards' own, where those are known. Without half, an f16 is rounded from single.
	single, half func(datapath.Unit, value) value
}

var (
	reciprocal = transcendental{bound: "0.5 ULP", fast: (*lifter).reciprocal, flushes: true, single: datapath.Unit.Reciprocal}
	squareRoot = transcendental{bound: "0.5 ULP", fast: (*lifter).FSqrt, flushes: true, single: datapath.Unit.Root}
)

func transcendentals(t table) {
	const ulp = "1 ULP"
	for names, f := range map[string]transcendental{
		"rcp rcp_iflag": reciprocal,
		"sqrt":          squareRoot,
		"rsq":           {bound: "1.5 ULP", fast: (*lifter).reciprocalRoot, flushes: true, single: datapath.Unit.ReciprocalRoot},
		"exp":           {bound: ulp, fast: (*lifter).exp2, single: datapath.Unit.Exp, half: datapath.Unit.HalfExp},
		"log":           {bound: ulp, fast: (*lifter).log2, single: datapath.Unit.Log, half: datapath.Unit.HalfLog},
		"exp_legacy":    {bound: ulp, fast: (*lifter).exp2},
		"log_legacy":    {bound: ulp, fast: (*lifter).log2},
		"sin":           {bound: ulp, fast: (*lifter).sine, single: datapath.Unit.Sine},
		"cos":           {bound: ulp, fast: (*lifter).cosine, single: datapath.Unit.Cosine},
		"tanh":          {bound: ulp, fast: (*lifter).tanh},
	} {
		for _, k := range []kind{f16, bf16, f32, f64} {
			s := "_" + k.name
			t.unary(prefixed("v_", named(names, s))+" "+prefixed("v_s_", named(names, s)), k, k, func(l *lifter, a value) value {
				if l.bound, l.nearest, l.alwaysScales = f.bound, true, k == f32; k.bits == 16 {
					l.bound = ulp
				}
				l.modelled = l.unitFunction(k, f) != nil
				return l.estimate(k, f, a)
			})
		}
	}
	t.binary("v_trig_preop_f64", f64, f64, u32, func(l *lifter, a, n value) value { return l.Call(ir.I64, segmentOfTwoOverPi, a, n) })
}

// estimate is a transcendental function of an operand.
func (l *lifter) estimate(k kind, f transcendental, a value) value {
	var v value
	switch model := l.unitFunction(k, f); {
	case model != nil:
		v = model(l.unit(), a)
	case f.flushes && k == f32:
		v = f.fast(l, l.flushedOperand(a))
	default:
		v = f.fast(l, a)
	}
	if l.saturates(k) { // here, even a pole gives the largest number
		pole := l.And(l.is(l.abs(v), ir.Equal, math.Inf(1)), l.is(l.abs(a), ir.Less, math.Inf(1)))
		return l.Select(pole, l.withSign(l.like(v, softfloat.LargestHalf), v), v)
	}
	return v
}

func (l *lifter) reciprocalRoot(a value) value { return l.FDiv(l.like(a, 1), l.FSqrt(a)) }

func (l *lifter) sine(a value) value {
	return l.Select(l.is(a, ir.Equal, 0), a, l.sineOfTurns(l.partOfTurn(a)))
}

func (l *lifter) cosine(a value) value {
	turn := l.partOfTurn(a)
	return l.sineOfTurns(l.FSub(l.like(turn, 0.25), l.Select(l.IsNaN(turn), turn, l.abs(turn))))
}

func (l *lifter) reciprocal(a value) value {
	v := l.FDiv(l.like(a, 1), a)
	if a.Type == ir.I32 && a.Op != ir.IntToFloat && a.Op != ir.FromHalf && a.Op != ir.FSqrt { // which are too small to give a subnormal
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

// fitted is a polynomial with given coefficients, the lowest first. Those here have the least largest relative error.
func (l *lifter) fitted(x value, coefficients ...float64) value {
	return l.polynomial(x, len(coefficients)-1, func(i int) float64 { return coefficients[i] })
}

func (l *lifter) exp2(x value) value {
	// Adding this rounds x to an integer, which is then in the low bits.
	shifter := l.like(x, 3<<22)
	whole := l.FAdd(x, shifter)
	near := l.fitted(l.FSub(x, l.FSub(whole, shifter)), 1, 0.693147182, 0.240226477, 0.0555035956, 0.00961850025, 0.00133909739, 0.000153289337)
	v := l.AndNot(l.Add(near, l.Shl(whole, l.Int(23))), l.is(x, ir.Less, -126))
	// The sum is infinity, or x if that is a NaN.
	return l.Select(l.is(x, ir.Less, 128), v, l.FAdd(x, l.like(x, math.Inf(1))))
}

func (l *lifter) log2(x value) value {
	// x is (1 + f) * 2^e, with 1 + f within a factor of the root of two of 1.
	e := l.Sar(l.Sub(x, l.like(x, math.Sqrt2/2)), l.Int(23))
	f := l.FSub(l.Sub(x, l.Shl(e, l.Int(23))), l.like(x, 1))
	rest := l.fitted(f, 2.01707682e-08, -0.721347511, 0.480897933, -0.360674471, 0.2885741, -0.240458369,
		0.205072463, -0.179022864, 0.171963051, -0.168513715, 0.0966509208)
	v := l.FAdd(l.FMA(f, l.like(x, math.Log2E), l.FMul(f, rest)), l.IntToFloat(ir.I32, e))
	const leastNormal, infinity = 1 << 23, 0xff << 23
	ordinary := l.LeU(l.Sub(x, l.Int(leastNormal)), l.Int(infinity-leastNormal-1))
	if l.usually(ordinary) {
		return v
	}
	// Subnormals count as zeros. Infinity and NaNs are their own logarithms.
	other := l.Select(l.is(x, ir.Less, 0), l.Const(ir.I32, f32.format.NaN()), l.canonical(x))
	return l.Select(ordinary, v, l.Select(l.is(l.abs(x), ir.Less, 0x1p-126), l.like(x, math.Inf(-1)), other))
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
