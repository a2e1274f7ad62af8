package ir

import (
	"math"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// Element names one lane of one of an operation's vectors.
type Element struct{ Vector, Lane int }

// Product describes a MatMul. Its arguments are the vectors of the addend, and
// then for each of one or more terms those of a left and of a right factor. Its
// results are laid out as the addend is. Each result element starts as its
// addend, and takes Depth steps of MultiplyAdd for each term, in order.
type Product struct {
	Left, Right, Sums int // how many vectors of each
	Depth             int
	Integer           bool
	// Factors gives the two elements that step k multiplies for an element of the result.
	Factors func(sum Element, k int) (left, right Element)
}

// MaxProductVectors bounds the arguments and results of a MatMul of several terms.
const MaxProductVectors = 512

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

// MatMul is a matrix product. The same *Product should be used for the same
// shape: the engines keep what they derive from it.
func (b *Builder) MatMul(p *Product, addend, left, right []*Value) []*Value {
	return b.results(b.add(&Value{Op: MatMul, Args: b.splats(slices.Concat(addend, left, right)), Aux: p}), p.Sums)
}
