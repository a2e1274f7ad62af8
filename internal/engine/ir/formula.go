package ir

import "slices"

// Formula is a pure function of some uniform values of one type, such as what an Atomic does to memory.
// The same *Formula should be used for the same function: the compiler keeps what it derives from it.
type Formula struct {
	Type Type
	// Values are each after their arguments. A GetScalar of word 2*i is the formula's argument i.
	Values []*Value
	Result *Value
	funcs  []LaneFunc
}

// NewFormula makes one of three arguments, from a function that builds its result.
func NewFormula(t Type, build func(b *Builder, x, y, z *Value) *Value) *Formula {
	return FormulaOf(t, 3, func(b *Builder, args []*Value) *Value { return build(b, args[0], args[1], args[2]) })
}

// FormulaOf is NewFormula for any number of arguments.
func FormulaOf(t Type, count int, build func(b *Builder, args []*Value) *Value) *Formula {
	b, args := NewBuilder(64), make([]*Value, count)
	for i := range args {
		args[i] = b.pure(GetScalar, t, uint64(2*i))
	}
	block := &Block{Puts: []Put{{Value: build(b, args)}}}
	b.Finish(block)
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

// Apply is Of as a LaneFunc.
func (f *Formula) Apply(x, y, z uint64) uint64 { return f.Of(x, y, z) }

// Of computes the formula.
func (f *Formula) Of(arguments ...uint64) uint64 {
	var room [128]uint64
	results := slices.Grow(room[:0], len(f.Values))[:len(f.Values)]
	for i, v := range f.Values {
		switch v.Op {
		case Const:
			results[i] = v.Imm
		case GetScalar:
			results[i] = arguments[v.Imm/2] >> (v.Imm % 2 * 32)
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
