// Package softfloat converts between binary float formats, from 4 to 64 bits,
// in any direction of rounding and with the same bits on every host.
package softfloat

import "math"

// Rounding is a direction of rounding.
type Rounding uint8

// The directions.
const (
	Nearest Rounding = iota
	Down
	Up
	TowardZero
)

// Specials says which encodings of a format are not numbers.
type Specials uint8

// The conventions.
const (
	IEEE       Specials = iota // the top exponent holds the infinities and NaNs
	TopNaN                     // no infinity; all ones is NaN
	SignNaN                    // no infinity; negative zero's encoding is NaN
	FiniteOnly                 // every encoding is a number
)

// Format is a sign, an exponent and a fraction.
type Format struct {
	ExponentBits, FractionBits uint
	Bias                       int
	Specials                   Specials
}

// The formats.
var (
	F64      = &Format{11, 52, 1023, IEEE}
	F32      = &Format{8, 23, 127, IEEE}
	F16      = &Format{5, 10, 15, IEEE}
	BF16     = &Format{8, 7, 127, IEEE}
	E5M2     = &Format{5, 2, 15, IEEE}
	E4M3     = &Format{4, 3, 7, TopNaN}
	E5M2FNUZ = &Format{5, 2, 16, SignNaN}
	E4M3FNUZ = &Format{4, 3, 8, SignNaN}
	E3M2     = &Format{3, 2, 3, FiniteOnly}
	E2M3     = &Format{2, 3, 1, FiniteOnly}
	E2M1     = &Format{2, 1, 1, FiniteOnly}
)

// LargestHalf is the largest finite f16.
const LargestHalf = 65504

// Bits is the width of an encoding.
func (f *Format) Bits() uint { return 1 + f.ExponentBits + f.FractionBits }

// Sign is the sign bit.
func (f *Format) Sign() uint64 { return 1 << (f.ExponentBits + f.FractionBits) }

// Infinity is the exponent's bits, which in an IEEE format encode infinity.
func (f *Format) Infinity() uint64 { return f.Sign() - 1<<f.FractionBits }

// Quiet is the bit that makes an IEEE NaN quiet.
func (f *Format) Quiet() uint64 { return 1 << (f.FractionBits - 1) }

// Largest encodes the largest finite number.
func (f *Format) Largest() uint64 {
	switch f.Specials {
	case IEEE:
		return f.Infinity() - 1
	case TopNaN:
		return f.Sign() - 2
	}
	return f.Sign() - 1
}

// NaN is the result of an invalid operation.
func (f *Format) NaN() uint64 {
	switch f.Specials {
	case IEEE:
		return f.Sign() | f.Infinity() | f.Quiet()
	case SignNaN:
		return f.Sign()
	}
	return 2*f.Sign() - 1
}

// IsNaN says whether x encodes a NaN.
func (f *Format) IsNaN(x uint64) bool {
	magnitude := x & (f.Sign() - 1)
	switch f.Specials {
	case IEEE:
		return magnitude > f.Infinity()
	case TopNaN:
		return magnitude == f.Sign()-1
	case SignNaN:
		return x&(2*f.Sign()-1) == f.Sign()
	}
	return false
}

// Propagate is the NaN that an operation gives: its first NaN argument, made
// quiet, or else the default.
func (f *Format) Propagate(args ...uint64) uint64 {
	for _, a := range args {
		if f.IsNaN(a) {
			return a | f.Quiet()
		}
	}
	return f.NaN()
}

// Flush replaces a subnormal by the zero of its sign.
func (f *Format) Flush(x uint64) uint64 {
	if x&f.Infinity() == 0 {
		return x & f.Sign()
	}
	return x
}

// Value is the number that the low bits of x encode. NaNs lose their payloads.
func (f *Format) Value(x uint64) float64 {
	switch {
	case f == F32:
		return float64(math.Float32frombits(uint32(x)))
	case f == F64:
		return math.Float64frombits(x)
	case f.IsNaN(x):
		return math.NaN()
	}
	exponent, fraction := int(x&f.Infinity()>>f.FractionBits), x&(1<<f.FractionBits-1)
	if exponent > 0 {
		fraction |= 1 << f.FractionBits
	}
	v := float64(fraction) * power(max(exponent, 1)-f.Bias-int(f.FractionBits))
	if f.Specials == IEEE && x&(f.Sign()-1) == f.Infinity() {
		v = math.Inf(1)
	}
	if x&f.Sign() != 0 {
		return -v
	}
	return v
}

// power is 2^n, for n within the normal range of f64.
func power(n int) float64 { return math.Float64frombits(uint64(n+1023) << 52) }

// Round encodes v. A number too large for a format with no infinity becomes
// NaN or, if it has none, the largest.
func (f *Format) Round(v float64, r Rounding) uint64 {
	switch {
	case f == F64:
		return math.Float64bits(v)
	case math.IsNaN(v):
		return f.NaN()
	case f == F32 && r == Nearest:
		return uint64(math.Float32bits(float32(v)))
	}
	var sign uint64
	if math.Signbit(v) {
		sign = f.Sign()
	}
	v = math.Abs(v)
	toInteger, inward := math.RoundToEven, false
	if r != Nearest {
		toInteger = math.Ceil
		if inward = r == TowardZero || (r == Down) == (sign == 0); inward {
			toInteger = math.Floor
		}
	}
	magnitude := f.Sign()
	if !math.IsInf(v, 0) {
		exponent := max(int(math.Float64bits(v)>>52)-1023, 1-f.Bias)
		units := toInteger(v * power(int(f.FractionBits)-exponent))
		magnitude = uint64(exponent+f.Bias-1)<<f.FractionBits + uint64(units)
	}
	switch {
	case magnitude == 0 && f.Specials == SignNaN:
		return 0
	case magnitude <= f.Largest():
		return sign | magnitude
	case f.Specials == FiniteOnly, inward && !math.IsInf(v, 0):
		return sign | f.Largest()
	case f.Specials == SignNaN:
		return f.NaN()
	}
	return sign | (f.Largest() + 1)
}

// Convert encodes x, which is in another format. Between IEEE formats a NaN
// keeps its sign and what fits of its payload.
func (f *Format) Convert(from *Format, x uint64, r Rounding) uint64 {
	if !from.IsNaN(x) || from.Specials != IEEE || f.Specials != IEEE {
		return f.Round(from.Value(x), r)
	}
	payload := x << (64 - from.FractionBits) >> (64 - f.FractionBits)
	sign := x >> (from.Bits() - 1) & 1 * f.Sign()
	return sign | f.Infinity() | f.Quiet() | payload
}
