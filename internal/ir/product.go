package ir

// Element names one lane of one of an operation's vectors.
type Element struct{ Vector, Lane int }

// Product describes a MatMul. Its arguments are the vectors of the left
// factor, of the right factor and of the addend; its results are laid out as
// the addend is. Each result element starts as its addend and takes Depth
// multiply-adds, in order: fused f32 ones, or wrapping integer ones.
type Product struct {
	Left, Right, Sums int // how many vectors of each
	Depth             int
	Integer           bool
	// Factors gives the two elements that step k multiplies for an element of the result.
	Factors func(sum Element, k int) (left, right Element)
}

// MatMul is a matrix product. The same *Product should be used for the same
// shape: the engines keep what they derive from it.
func (b *Builder) MatMul(p *Product, args []*Value) []*Value {
	return b.results(b.add(&Value{Op: MatMul, Args: b.splats(args), Aux: p}), p.Sums)
}
