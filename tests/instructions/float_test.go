package instructions

import (
	"math"
	"math/big"
	"slices"
	"strings"
	"sync"
)

// unfused is v_mad: it rounds the product, and has no subnormals.
func unfused(c *call) float64 {
	product := c.d.round(c.x * c.y)
	for _, v := range []float64{c.x, c.y, c.z, c.x * c.y, product + c.z} {
		c.open = c.open || c.d.subnormal(v)
	}
	return product + c.z
}

// number is min or max as IEEE 754-2008 has them: a quiet NaN loses, and -0 is less than +0.
func (c *call) number(pick func(x, y float64) float64, values ...float64) float64 {
	for _, raw := range c.raw {
		c.open = c.open || c.k.signalling(raw) && c.generation() < 12
	}
	result := math.NaN()
	for _, v := range values {
		if result != result {
			result = v
		} else if v == v {
			result = pick(result, v)
		}
	}
	return result
}

func (c *call) least(values ...float64) float64    { return c.number(math.Min, values...) }
func (c *call) greatest(values ...float64) float64 { return c.number(math.Max, values...) }

// approximate defines a transcendental instruction. The f32 forms have no subnormals.
func approximate(names string, f func(float64) float64) {
	define(names, "", func(c *call) float64 {
		x := f(c.x)
		if c.ulps = 1; c.d.format == f32 || c.d.format == bf16 {
			c.open = c.d.subnormal(c.x) || c.d.subnormal(x) || c.d.subnormal(x*(1-1e-6))
		}
		return x
	})
}

func turns(f func(float64) float64) func(c *call) float64 {
	return func(c *call) float64 {
		c.open = math.Abs(c.x) > 256 && !math.IsInf(c.x, 0) || c.d.subnormal(c.x)
		c.ulps, c.absolute = 1, 1e-7
		return f(2 * math.Pi * math.Remainder(c.x, 1))
	}
}

// cube gives a cube map's face, its two coordinates, and twice the major axis, whose zero is positive.
func cube(c *call) [4]float64 {
	x, y, z := c.x, c.y, c.z
	c.open = f32.subnormal(x) || f32.subnormal(y) || f32.subnormal(z) // the captures have those
	switch {
	case math.Abs(z) >= math.Abs(x) && math.Abs(z) >= math.Abs(y):
		return [][4]float64{{4, x, -y, 2*z + 0}, {5, -x, -y, 2 * z}}[bit(z < 0)]
	case math.Abs(y) >= math.Abs(x):
		return [][4]float64{{2, x, z, 2*y + 0}, {3, x, -z, 2 * y}}[bit(y < 0)]
	}
	return [][4]float64{{0, -z, -y, 2*x + 0}, {1, z, -y, 2 * x}}[bit(x < 0)]
}

// twoOverPi is 2/π times 2^1400, from Machin's formula.
var twoOverPi = sync.OnceValue(func() *big.Int {
	arctanOfInverse := func(n int64) *big.Int {
		sum, term := new(big.Int), new(big.Int).Lsh(big.NewInt(n), 1500)
		for k := int64(0); term.Quo(term, big.NewInt(n*n)).Sign() != 0; k++ {
			sum.Add(sum, new(big.Int).Quo(term, big.NewInt((2*k+1)*(1-k%2*2))))
		}
		return sum
	}
	pi := new(big.Int).Lsh(arctanOfInverse(5), 4)
	pi.Sub(pi, new(big.Int).Lsh(arctanOfInverse(239), 2))
	return pi.Quo(new(big.Int).Lsh(big.NewInt(2), 2900), pi)
})

func trigPreop(c *call) float64 {
	exponent := f64.exponent(c.raw[0])
	shift := int(c.b&31)*53 + max(exponent-1077, 0)
	if c.open = shift+53 > 1200 || shift > 960; c.open { // past the table, or subnormal
		return 0
	}
	segment := new(big.Int).Rsh(twoOverPi(), uint(1400-53-shift))
	return math.Ldexp(float64(segment.And(segment, big.NewInt(1<<53-1)).Int64()), -53-shift+128*int(bit(exponent >= 1968)))
}

func divFixup(c *call) float64 {
	denominator, numerator := c.y, c.z
	if q := numerator / denominator; q != q || denominator == 0 || numerator == 0 || math.IsInf(denominator, 0) || math.IsInf(numerator, 0) {
		return q
	}
	c.open = c.x != c.x || math.IsInf(c.x, 0) || c.d.bits > 16 && c.d.exponent(c.raw[2])-c.d.exponent(c.raw[1]) < -c.d.bias-c.d.fraction
	return math.Copysign(c.x, math.Copysign(1, numerator)*math.Copysign(1, denominator))
}

func init() {
	for names, f := range map[string]func(c *call) float64{
		"add":             func(c *call) float64 { return c.x + c.y },
		"sub":             func(c *call) float64 { return c.x - c.y },
		"subrev":          func(c *call) float64 { return c.y - c.x },
		"mul":             func(c *call) float64 { return c.x * c.y },
		"fma fmaak fmamk": func(c *call) float64 { return c.d.fma(c.x, c.y, c.z) },
		"mad madak madmk": unfused,
		"floor":           func(c *call) float64 { return math.Floor(c.x) },
		"ceil":            func(c *call) float64 { return math.Ceil(c.x) },
		"trunc":           func(c *call) float64 { return math.Trunc(c.x) },
		"rndne":           func(c *call) float64 { return math.RoundToEven(c.x) },
		"fract":           func(c *call) float64 { return min(c.x-math.Floor(c.x), c.d.decode(c.d.encode(1)-1)) },
		"frexp_mant":      func(c *call) float64 { fraction, _ := math.Frexp(c.x); return fraction },
		"min min3":        func(c *call) float64 { return c.least([]float64{c.x, c.y, c.z}[:c.sources()]...) },
		"max max3":        func(c *call) float64 { return c.greatest([]float64{c.x, c.y, c.z}[:c.sources()]...) },
		"minmax":          func(c *call) float64 { return c.greatest(c.least(c.x, c.y), c.z) },
		"maxmin":          func(c *call) float64 { return c.least(c.greatest(c.x, c.y), c.z) },
		"minimum":         func(c *call) float64 { return min(c.x, c.y) },
		"maximum":         func(c *call) float64 { return max(c.x, c.y) },
		"minimum3":        func(c *call) float64 { return min(c.x, c.y, c.z) },
		"maximum3":        func(c *call) float64 { return max(c.x, c.y, c.z) },
		"minimummaximum":  func(c *call) float64 { return max(min(c.x, c.y), c.z) },
		"maximumminimum":  func(c *call) float64 { return min(max(c.x, c.y), c.z) },
		"sin":             turns(math.Sin),
		"cos":             turns(math.Cos),
		"cubeid":          func(c *call) float64 { return cube(c)[0] },
		"cubesc":          func(c *call) float64 { return cube(c)[1] },
		"cubetc":          func(c *call) float64 { return cube(c)[2] },
		"cubema":          func(c *call) float64 { return cube(c)[3] },
		"div_fixup":       divFixup,
		"mul_legacy":      func(c *call) float64 { return c.legacy(0, c.x*c.y) },
		"fma_legacy": func(c *call) float64 {
			sum := f32.fma(c.x, c.y, c.z)
			c.open = slices.ContainsFunc([]float64{c.x, c.y, c.z, sum}, f32.subnormal) // the captures have those
			return c.legacy(c.z, sum)
		},
		"mad_legacy": func(c *call) float64 { return c.legacy(c.z, unfused(c)) },
		"med3": func(c *call) float64 {
			if least := c.least(c.x, c.y, c.z); c.x != c.x || c.y != c.y || c.z != c.z {
				return least
			}
			median := max(min(c.x, c.y), min(max(c.x, c.y), c.z))
			c.open = median == 0 // the manual's comparisons do not tell the zeros apart
			return median
		},
		"mullit": func(c *call) float64 {
			if !(c.y > -math.MaxFloat32 && c.z > 0) {
				return -math.MaxFloat32
			}
			c.open = c.x == 0 || c.y == 0
			return c.x * c.y
		},
		"div_fmas": func(c *call) float64 {
			c.open = c.vcc>>c.lane&1 != 0 // scaled results are checked by whole divisions, in the scenarios
			return c.d.fma(c.x, c.y, c.z)
		},
	} {
		define(strings.ReplaceAll(names+" ", " ", ":f "), "", f)
	}
	approximate("rcp:f rcp_iflag:f", func(x float64) float64 { return 1 / x })
	approximate("rsq:f", func(x float64) float64 { return 1 / math.Sqrt(x) })
	approximate("sqrt:f", math.Sqrt)
	approximate("exp:f exp_legacy:f", math.Exp2)
	approximate("log:f log_legacy:f", func(x float64) float64 { return math.Log(x) / math.Ln2 })
	approximate("tanh:f", math.Tanh)
	ldexp := func(c *call) float64 { return math.Ldexp(c.x, int(min(max(c.b, -4000), 4000))) }
	define("ldexp:f", "T T i32", ldexp)
	define("ldexp_f16", "T T i16", ldexp)
	define("trig_preop:f", "T T u32", trigPreop)
	define("frexp_exp:f", "", func(c *call) int64 { _, exponent := math.Frexp(c.x); return int64(exponent) })
	defineConversions()
}

func (c *call) sources() int { return 2 + int(bit(strings.Contains(c.in.Name, "3_"))) }

// legacy follows DX9, where zero times anything is zero.
func (c *call) legacy(ifZero, otherwise float64) float64 {
	if c.x != 0 && c.y != 0 {
		return otherwise
	}
	c.open = c.open || ifZero == 0 && math.Signbit(ifZero)
	return ifZero
}

func defineConversions() {
	pair := func(c *call, convert func(float64) int64) int64 { return convert(c.x)&0xffff | convert(c.y)<<16 }
	first := func(c *call) kind { _, kinds := splitName(c.in.Name); return kinds[0] }
	normalized := func(c *call) func(float64) int64 {
		return func(x float64) int64 {
			_, high := first(c).limits()
			scaled := min(max(x, -1), 1) * float64(high)
			c.open = c.open || math.Abs(math.Abs(scaled-math.Trunc(scaled))-0.5) < 0.01 // the rounding of ties is not given
			return first(c).truncate(math.Round(scaled))
		}
	}
	define(`cvt_f16_f32 cvt_f32_f16 cvt_f32_bf16 cvt_f32_f64 cvt_f64_f32 cvt_f16_i16 cvt_f16_u16
		cvt_f32_i32 cvt_f32_u32 cvt_f64_i32 cvt_f64_u32`, "", func(c *call) float64 { return c.x })
	define("cvt_hi_f32_f16", "f32 u32", func(c *call) float64 { return f16.decode(c.raw[0] >> 16) })
	define("cvt_off_f32_i4", "f32 u32", func(c *call) float64 { return float64(signExtend(c.raw[0], 4)) / 16 })
	define("cvt_f32_ubyte0 cvt_f32_ubyte1 cvt_f32_ubyte2 cvt_f32_ubyte3", "f32 u32", func(c *call) float64 {
		return float64(c.a >> (8 * (c.in.Name[len(c.in.Name)-1] - '0')) & 255)
	})
	define("cvt:f", "", func(c *call) int64 { return c.d.truncate(c.x) })
	define("cvt_flr:f cvt_floor:f", "", func(c *call) int64 { return c.d.truncate(math.Floor(c.xOrInfinity())) })
	define("cvt_rpi:f cvt_nearest:f", "", func(c *call) int64 { return c.d.truncate(math.Floor(c.xOrInfinity() + 0.5)) })
	define("cvt_norm:f", "", func(c *call) int64 { return normalized(c)(c.x) })
	define("cvt_pknorm:f cvt_pk_norm:f", "u32", func(c *call) int64 { return pair(c, normalized(c)) })
	define("cvt_pk_i16_f32 cvt_pk_u16_f32", "u32", func(c *call) int64 { return pair(c, first(c).truncate) })
	define("cvt_pk_f16_f32 cvt_pk_bf16_f32 cvt_pkrtz_f16_f32 cvt_pk_rtz_f16_f32", "u32", func(c *call) int64 {
		round := math.RoundToEven
		if strings.Contains(c.in.Name, "rtz") {
			round = math.Trunc
		}
		c.open = c.x != c.x || c.y != c.y
		return pair(c, func(x float64) int64 { return int64(first(c).encodeBy(x, round)) })
	})
	define("pack:f", "u32", func(c *call) int64 { c.open = c.x != c.x || c.y != c.y; return c.a | c.b<<16 })
	define("cvt_pk_u8_f32 cvt_pkaccum_u8_f32", "u32 f32 u32 u32", func(c *call) int64 {
		if c.in.Name == "v_cvt_pkaccum_u8_f32" {
			c.c = int64(c.get(c.in.Dst, c.lane))
		}
		return int64(insert(uint64(c.c), int(c.b&3*8), 8, uint64(kindNamed("u8").truncate(math.RoundToEven(c.x)))))
	})
}

// xOrInfinity is the first source, an f32, but takes a NaN for the infinity of its sign.
func (c *call) xOrInfinity() float64 {
	if c.x != c.x {
		return math.Inf(int(int32(c.a)))
	}
	return c.x
}
