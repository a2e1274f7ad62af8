package ir

import "slices"

// Formula is a small pure function of three uniform values of one type: what an Atomic does to memory.
// The same *Formula should be used for the same function: the compiler keeps what it derives from it.
type Formula struct {
	Type Type
	// Values are each after their arguments. A GetScalar of word 2*i is the formula's argument i.
	Values []*Value
	Result *Value
	funcs  []LaneFunc
}

// maxFormula bounds the values of a formula.
const maxFormula = 128

// NewFormula makes one from a function that builds its result.
func NewFormula(t Type, build func(b *Builder, x, y, z *Value) *Value) *Formula {
	b := NewBuilder(64)
	argument := func(i uint64) *Value { return b.pure(GetScalar, t, 2*i) }
	block := &Block{Puts: []Put{{Value: build(b, argument(0), argument(1), argument(2))}}}
	if b.Finish(block); len(block.Values) > maxFormula {
		panic("a formula is too long")
	}
	f := &Formula{t, block.Values, block.Puts[0].Value, make([]LaneFunc, len(block.Values))}
	for i, v := range f.Values {
		if v.Op.Elementwise() {
			f.funcs[i] = v.Func()
		}
	}
	return f
}

// Compiles says that the formula calls no Go code.
func (f *Formula) Compiles() bool {
	return !slices.ContainsFunc(f.Values, func(v *Value) bool { return v.Op == Call })
}

// Apply computes the formula.
func (f *Formula) Apply(x, y, z uint64) uint64 {
	var results [maxFormula]uint64
	for i, v := range f.Values {
		switch v.Op {
		case Const:
			results[i] = v.Imm
		case GetScalar:
			results[i] = [...]uint64{x, y, z}[v.Imm/2] >> (v.Imm % 2 * 32)
		default:
			var args [3]uint64
			for j, a := range v.Args {
				args[j] = results[a.ID]
			}
			results[i] = f.funcs[i](args[0], args[1], args[2])
		}
		results[i] &= v.Type.Ones()
	}
	return results[f.Result.ID]
}
