package undefined

import (
	"math/rand/v2"
	"testing"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// evaluate gives a scalar value of a block, in a wave whose first words are these.
func evaluate(v *ir.Value, words [4]uint32) uint64 {
	switch v.Op {
	case ir.Const:
		return v.Imm
	case ir.GetScalar:
		return uint64(words[v.Imm])
	}
	var args [3]uint64
	for i, arg := range v.Args {
		args[i] = evaluate(arg, words)
	}
	return v.Func()(args[0], args[1], args[2]) & v.Type.Ones()
}

// A bit of a result is undefined if some values of the operands' undefined bits make it differ. The test tries them all.
// A shadow must cover those bits. For the operations that compilers apply to garbage on purpose, it must cover no others.
func TestShadowsCoverWhatUndefinedBitsCanChange(t *testing.T) {
	for name, c := range map[string]struct {
		build func(b *ir.Builder, x, y *ir.Value) *ir.Value
		apply func(x, y uint32) uint32
		exact bool
	}{
		"and":      {(*ir.Builder).And, func(x, y uint32) uint32 { return x & y }, true},
		"or":       {(*ir.Builder).Or, func(x, y uint32) uint32 { return x | y }, true},
		"xor":      {(*ir.Builder).Xor, func(x, y uint32) uint32 { return x ^ y }, true},
		"and not":  {(*ir.Builder).AndNot, func(x, y uint32) uint32 { return x &^ y }, true},
		"equal":    {(*ir.Builder).Eq, func(x, y uint32) uint32 { return -(1 - min(x^y, 1)) }, true},
		"shift 7":  {func(b *ir.Builder, x, _ *ir.Value) *ir.Value { return b.Shl(x, b.Int(7)) }, func(x, _ uint32) uint32 { return x << 7 }, true},
		"shift":    {(*ir.Builder).Sar, func(x, y uint32) uint32 { return uint32(int32(x) >> (y % 32)) }, false},
		"add":      {(*ir.Builder).Add, func(x, y uint32) uint32 { return x + y }, false},
		"subtract": {(*ir.Builder).Sub, func(x, y uint32) uint32 { return x - y }, false},
		"multiply": {(*ir.Builder).Mul, func(x, y uint32) uint32 { return x * y }, false},
	} {
		b := ir.NewBuilder(64)
		result := c.build(b, b.GetScalar(0), b.GetScalar(1))
		p := NewPropagator(b, 0, 2)
		for _, v := range b.Values() {
			p.Follow(v)
		}
		random := rand.New(rand.NewPCG(1, 2))
		fewBits := func() uint32 {
			first, second := random.IntN(48), random.IntN(48) // a third of them shift out
			return 1<<first | 1<<second
		}
		for range 500 {
			x, undefinedX, undefinedY := random.Uint32(), fewBits(), fewBits()
			y := []uint32{random.Uint32(), x, x ^ undefinedY, 0}[random.IntN(4)]
			var want uint32
			for _, flipX := range subsets(undefinedX) {
				for _, flipY := range subsets(undefinedY) {
					want |= c.apply(x, y) ^ c.apply(x^flipX, y^flipY)
				}
			}
			got := uint32(evaluate(p.Of(result), [4]uint32{x, y, undefinedX, undefinedY}))
			if want&^got != 0 || got != want && (c.exact || undefinedX|undefinedY == 0) {
				t.Fatalf("%s of %#x and %#x, with %#x and %#x undefined: got %#x, want %#x", name, x, y, undefinedX, undefinedY, got, want)
			}
		}
	}
}

func subsets(bits uint32) []uint32 {
	all := []uint32{0}
	for some := bits; some != 0; some = (some - 1) & bits {
		all = append(all, some)
	}
	return all
}
