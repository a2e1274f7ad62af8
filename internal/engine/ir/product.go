package ir

import (
	"math"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// Element names one of the numbers that a lane holds of a matrix.
type Element struct{ Item, Lane int }

// Packing says how a lane holds the elements of a matrix: end to end, in one vector after another.
type Packing struct {
	// Size is 1, 2, 4 or 8 bytes.
	Size int
	// Decode, for a Size below 4, makes of an element's bits the I32 that is multiplied.
	Decode *Formula
}

// Bits gives those of an element.
func (p Packing) Bits(vector func(int) []uint32, e Element) uint64 {
	at := e.Item * p.Size
	if p.Size == 8 {
		return uint64(vector(at / 4)[e.Lane]) | uint64(vector(at/4 + 1)[e.Lane])<<32
	}
	return uint64(vector(at / 4)[e.Lane]) >> (at % 4 * 8) & (1<<(8*p.Size) - 1)
}

// Product describes a MatMul. Its arguments are the vectors of the addend, and
// then for each of one or more terms those of a left and of a right factor. Its
// results are laid out as the addend is. Each result element starts as its
// addend, and adds Depth products for each term, in order.
type Product struct {
	Left, Right, Sums int // how many vectors of each
	Depth             int
	Integer           bool
	// Unit, if set, adds Together products at once. Its arguments are their left factors, their right ones, and the sum.
	// Otherwise each is one Step.
	Unit     *Formula
	Together int
	// Packings are those of the left and the right factor. The sums are f64 if those are, and otherwise dwords.
	Packings [2]Packing
	// Factors gives the two elements that step k multiplies for an element of the result.
	Factors func(sum Element, k int) (left, right Element)
}

// These bound a MatMul of several terms: its arguments and results, and its steps.
const MaxProductVectors, MaxProductDepth = 512, 128

// Type is that of the sums, and of the factors once they are decoded.
func (p *Product) Type() Type {
	if p.Packings[0].Size == 8 {
		return I64
	}
	return I32
}

// SumPacking is that of the addend and the results.
func (p *Product) SumPacking() Packing { return Packing{Size: 4 * int(p.Type())} }

// Terms is how many a MatMul with so many arguments has.
func (p *Product) Terms(args int) int { return (args - p.Sums) / (p.Left + p.Right) }

// MultiplyAdd is a fused f32 one or, for integers, adds the products of both signed halves.
func MultiplyAdd(integer bool, a, b, c uint32) uint32 {
	if integer {
		return uint32(int32(int16(a))*int32(int16(b))+int32(a)>>16*(int32(b)>>16)) + c
	}
	double := func(x uint32) float64 { return float64(math.Float32frombits(x)) }
	sum := softfloat.SumToOdd(double(a)*double(b), double(c))
	if math.IsNaN(sum) {
		return uint32(softfloat.F32.Propagate(uint64(a), uint64(b), uint64(c)))
	}
	return math.Float32bits(float32(sum))
}

var fusedWide = (&Value{Op: FMA, Type: I64, Args: []*Value{{Type: I64}}}).Func()

// Step is one MultiplyAdd, or the fused one of f64. The right factor goes first, and so its NaN wins,
// because a host may be able to broadcast only its second operand from memory.
func (p *Product) Step(left, right, sum uint64) uint64 {
	if p.Type() == I64 {
		return fusedWide(right, left, sum)
	}
	return uint64(MultiplyAdd(p.Integer, uint32(right), uint32(left), uint32(sum)))
}

// MatMul is a matrix product. The same *Product should be used for the same
// shape: the engines keep what they derive from it.
func (b *Builder) MatMul(p *Product, addend, left, right []*Value) []*Value {
	return b.results(b.add(&Value{Op: MatMul, Args: b.splats(slices.Concat(addend, left, right)), Aux: p}), p.Sums)
}
