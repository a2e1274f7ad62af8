package opt

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// simplify drops the phis that have only one value, makes scalars of vectors whose lanes are all alike,
// and computes in 32 bits the 64-bit values of which only the low half is used.
func simplify(r *ir.Region, o *Options) {
	b, same, high := newRebuilder(r, o), trivialPhis(r), needHigh(r)
	alike := findAlike(r)
	var low func(v *ir.Value) *ir.Value
	low = func(v *ir.Value) *ir.Value {
		x, y := v.Args, len(v.Args)-1
		switch {
		case high[v.ID] || !narrows(v):
			return b.Lo(b.of(v))
		case v.Op == ir.MulWideU || v.Op == ir.MulWideS:
			return b.Mul(b.of(x[0]), b.of(x[y]))
		case v.Op == ir.Shl:
			return b.Shl(low(x[0]), b.of(x[y]))
		}
		return b.Remake(&ir.Value{Op: v.Op, PC: v.PC}, []*ir.Value{low(x[0]), low(x[y])})
	}
	b.replace = func(v *ir.Value) (*ir.Value, bool) {
		switch {
		case same[v] != nil:
			return b.of(same[v]), true
		case v.Op == ir.Phi && alike[v.ID]:
			phi := b.newPhi(v, true, b.of)
			phi.Seen = v.Seen
			return phi, true
		case v.Op == ir.Phi && v.Type == ir.I64 && !v.Uniform && !slices.ContainsFunc(v.Args[1:], (*ir.Value).Whole):
			return b.Pack(halfPhi(b, v, ir.Lo), halfPhi(b, v, ir.Hi)), true
		case v.Op == ir.Splat && alike[v.ID]:
			return b.of(v.Args[0]), true
		case v.Op == ir.Lo:
			return low(v.Args[0]), true
		}
		return nil, false
	}
	b.run()
}

// trivialPhis finds those whose arguments are all one value, or else themselves.
func trivialPhis(r *ir.Region) map[*ir.Value]*ir.Value {
	same := map[*ir.Value]*ir.Value{}
	resolve := func(v *ir.Value) *ir.Value {
		for same[v] != nil {
			v = same[v]
		}
		return v
	}
	for changed := true; changed; {
		changed = false
		for _, v := range r.Values {
			if v.Op != ir.Phi || same[v] != nil {
				continue
			}
			var others []*ir.Value
			for _, a := range v.Args {
				if a = resolve(a); a != v && !slices.Contains(others, a) {
					others = append(others, a)
				}
			}
			if len(others) == 1 {
				same[v], changed = others[0], true
			}
		}
	}
	for v := range same {
		same[v] = resolve(v)
	}
	return same
}

// halfPhi makes one for half of a phi whose two registers have turned out to have nothing to do with each other.
func halfPhi(b *rebuilder, v *ir.Value, half ir.Op) *ir.Value {
	like := *v
	like.Type, like.Imm = ir.I32, v.Imm+uint64(half.Half())
	phi := b.newPhi(&like, false, func(old *ir.Value) *ir.Value {
		whole := b.of(old)
		b.Node = whole.Node
		return b.Remake(&ir.Value{Op: half, PC: v.PC}, []*ir.Value{whole})
	})
	if v.Seen != nil {
		phi.Seen = new([64]uint64)
		for lane, x := range v.Seen {
			phi.Seen[lane] = x >> (32 * half.Half()) & ir.I32.Ones()
		}
	}
	return phi
}

// findAlike says of each value whether it comes from uniform ones alone, as a loop's counter in a vector register does.
func findAlike(r *ir.Region) []bool {
	alike := make([]bool, len(r.Values))
	for _, v := range r.Values {
		alike[v.ID] = v.Uniform || v.Op == ir.Phi || v.Op.Elementwise() && len(v.Args) > 0
	}
	for changed := true; changed; {
		changed = false
		for _, v := range r.Values {
			if alike[v.ID] && !v.Uniform && slices.ContainsFunc(v.Args, func(a *ir.Value) bool { return !alike[a.ID] }) {
				alike[v.ID], changed = false, true
			}
		}
	}
	return alike
}

// narrows says that the low half of a varying I64 depends only on the low halves of its arguments.
func narrows(v *ir.Value) bool {
	switch v.Op {
	case ir.Add, ir.Sub, ir.Mul, ir.MulWideU, ir.MulWideS:
		return v.Whole()
	default:
		return v.Op == ir.Shl && v.Whole() && v.Args[1].Op == ir.Const && v.Args[1].Imm < 32
	}
}

// needHigh says of each value whether anything but its low half is used.
func needHigh(r *ir.Region) []bool {
	high := make([]bool, len(r.Values))
	for _, n := range r.Nodes {
		n.Roots(func(v **ir.Value) { high[(*v).ID] = true })
		for _, phi := range n.Phis {
			for _, a := range phi.Args {
				high[a.ID] = true
			}
		}
	}
	for _, v := range slices.Backward(r.Values) {
		for _, a := range v.Args {
			high[a.ID] = high[a.ID] || v.Op != ir.Lo && (high[v.ID] || !narrows(v))
		}
	}
	return high
}
