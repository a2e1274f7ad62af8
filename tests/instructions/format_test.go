package instructions

import "math"

// format is a binary floating-point format.
type format struct {
	bits, fraction, bias int
	specials             specials
}

type specials int

const (
	ieee      specials = iota
	onlyNaN            // all ones is NaN; there is no infinity
	fnuz               // minus zero is NaN; there is no infinity
	allFinite          // every code is a number
)

var (
	f16, bf16, f32, f64 = &format{16, 10, 15, ieee}, &format{16, 7, 127, ieee}, &format{32, 23, 127, ieee}, &format{64, 52, 1023, ieee}

	formats = map[string]*format{
		"f16": f16, "bf16": bf16, "f32": f32, "f64": f64, "fp8": {8, 3, 7, onlyNaN}, "bf8": {8, 2, 15, ieee},
		"fp6": {6, 3, 1, allFinite}, "bf6": {6, 2, 3, allFinite}, "fp4": {4, 1, 1, allFinite},
	}
	fnuzFormats = map[string]*format{"fp8": {8, 3, 8, fnuz}, "bf8": {8, 2, 16, fnuz}}
)

func (f *format) sign() uint64 { return 1 << (f.bits - 1) }

// largest is the code of the greatest finite number.
func (f *format) largest() uint64 {
	return f.sign() - [...]uint64{ieee: 1<<f.fraction + 1, onlyNaN: 2, fnuz: 1, allFinite: 1}[f.specials]
}

func (f *format) smallestNormal() float64 { return math.Ldexp(1, 1-f.bias) }

func (f *format) subnormal(x float64) bool { return x != 0 && math.Abs(x) < f.smallestNormal() }

func (f *format) flush(x float64) float64 {
	if f.subnormal(x) {
		return math.Copysign(0, x)
	}
	return x
}

func (f *format) exponent(code uint64) int { return int(code & (f.sign() - 1) >> f.fraction) }

func (f *format) signalling(code uint64) bool {
	return math.IsNaN(f.decode(code)) && code>>(f.fraction-1)&1 == 0
}

func (f *format) decode(code uint64) float64 {
	code &= ones(f.bits)
	magnitude := code &^ f.sign()
	x := math.Ldexp(float64(magnitude&ones(f.fraction)|bit(f.exponent(code) > 0)<<f.fraction), max(f.exponent(code), 1)-f.bias-f.fraction)
	switch {
	case f.specials == ieee && magnitude == f.largest()+1:
		x = math.Inf(1)
	case magnitude > f.largest(), f.specials == fnuz && code == f.sign():
		x = math.NaN()
	}
	if code != magnitude {
		return -x
	}
	return x
}

// encodeBy rounds with a function that rounds to an integer. Overflow gives infinity, or else NaN, or else the largest number.
func (f *format) encodeBy(x float64, round func(float64) float64) uint64 {
	if f == f64 {
		return math.Float64bits(x)
	}
	sign := bit(math.Signbit(x)) * f.sign()
	magnitude := f.largest() + 1
	if x != x && f.specials == ieee {
		magnitude |= 1 << (f.fraction - 1)
	} else if x == x && !math.IsInf(x, 0) {
		exponent := max(math.Ilogb(x), 1-f.bias)
		steps := uint64(math.Abs(round(math.Ldexp(x, f.fraction-exponent))))
		magnitude = min(uint64(exponent+f.bias-1)<<f.fraction+steps, magnitude)
		if magnitude > f.largest() && round(math.Copysign(0.75, x)) == 0 { // rounding toward zero never overflows
			magnitude--
		}
	}
	switch {
	case f.specials == allFinite:
		magnitude = min(magnitude, f.largest())
	case f.specials == fnuz && (magnitude == 0 || magnitude > f.largest()):
		return magnitude
	}
	return sign | magnitude
}

func (f *format) encode(x float64) uint64 { return f.encodeBy(x, math.RoundToEven) }
func (f *format) round(x float64) float64 { return f.decode(f.encode(x)) }

func (f *format) close(got, want, ulps uint64, absolute float64) bool {
	x, y := f.decode(got), f.decode(want)
	if x != x || y != y {
		return x != x && y != y
	}
	return max(got, want)-min(got, want) <= ulps || absolute > 0 && math.Abs(x-y) <= absolute
}

// sumToOdd is a+b with the last bit set if it is inexact, so that rounding it to a narrower format rounds once.
func sumToOdd(a, b float64) float64 {
	sum := a + b
	part := sum - a
	lost := (a - (sum - part)) + (b - part)
	if lost == 0 || lost != lost || math.Float64bits(sum)&1 != 0 {
		return sum
	}
	return math.Nextafter(sum, math.Copysign(math.Inf(1), lost))
}

func (f *format) fma(a, b, c float64) float64 {
	if f == f64 {
		return math.FMA(a, b, c)
	}
	return sumToOdd(float64(a*b), c)
}
