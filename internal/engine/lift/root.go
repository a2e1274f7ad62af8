package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// Compilers take a square root with one sequence for each width. It scales a small operand up, refines an
// estimate, scales back, and keeps zeros and infinity as they are. Each gives the bits that the host's root gives.

// zeroOrInfinity is the classes that are their own roots.
const zeroOrInfinity = 0x260

// selected is v_cndmask: x where c is true, else y.
func (l *lifter) selected(c, x, y value) value {
	c = l.inActiveLanes(c)
	switch {
	case l.hot == nil:
	case y.Op == ir.Select && y.Type == ir.I32:
		if radicand := l.radicand(f32, c, x, y); radicand != nil {
			return l.FSqrt(radicand)
		}
	case y.Op == x.Op && (y.Op == ir.Lo || y.Op == ir.Hi):
		if radicand := l.radicand(f64, c, x.Args[0], y.Args[0]); radicand != nil {
			return [...]func(value) value{l.Lo, l.Hi}[y.Op.Half()](l.FSqrt(radicand))
		}
	}
	return l.Select(c, x, y)
}

// equals says whether an operand is a certain float.
func (l *lifter) equals(v value, c float64) bool {
	return v != nil && l.constantOperand(v) == l.like(v, c)
}

// radicand is the operand of the sequence that ends by choosing between two values, or nil if they are something else.
func (l *lifter) radicand(k kind, c, scaled, root value) value {
	up, down := l.scalingOf(scaled), l.scalingOf(root)
	refines, bound, scale := l.correctsRoot, 0x1p-96, 0x1p32
	if k == f64 {
		refines, bound, scale = l.iteratesRoot, 0x1p-767, 0x1p256
	}
	if up.bound() == nil || down.condition != up.condition || !refines(down.of, scaled) || c != l.inClass(k, scaled, l.Int(zeroOrInfinity)) ||
		!l.equals(up.bound(), bound) || !l.equals(up.factor, scale) || !l.equals(down.factor, 1/math.Sqrt(scale)) {
		return nil
	}
	return up.of
}

// correctsRoot says whether an f32 is v_sqrt of x, moved to either neighbour if the remainder asks for that.
func (l *lifter) correctsRoot(v, x value) bool {
	root := l.estimate(f32, squareRoot, x)
	// step gives what a value is where it has not moved to a neighbour, which it does if the remainder stands so to zero.
	step := func(v value, by int32, r, mirrored ir.Relation) value {
		neighbour, zero := l.Add(root, l.Int(uint32(by))), l.Int(0)
		remainder := l.FMA(l.neg(neighbour), root, x)
		if v == nil || v.Op != ir.Select || v.Args[1] != neighbour ||
			v.Args[0] != l.FCmp(mirrored, zero, remainder) && v.Args[0] != l.FCmp(r, remainder, zero) {
			return nil
		}
		return v.Args[2]
	}
	return step(step(v, 1, ir.Greater, ir.Less), -1, ir.Less|ir.Equal, ir.Greater|ir.Equal) == root
}

// iteratesRoot says whether an f64 is the root of x, from v_rsq by one step of Goldschmidt's and two of Newton's.
// The order of each FMA's operands decides the sign of a NaN, so only one order counts.
func (l *lifter) iteratesRoot(v, x value) bool {
	inverse, half := l.reciprocalRoot(x), l.like(x, 0.5)
	for _, g := range []value{l.FMul(x, inverse), l.FMul(inverse, x)} {
		for _, h := range []value{l.FMul(inverse, half), l.FMul(half, inverse)} {
			miss := l.FMA(l.neg(h), g, half)
			root, slope := l.FMA(g, miss, g), l.FMA(h, miss, h)
			for range 2 {
				root = l.FMA(l.FMA(l.neg(root), root, x), slope, root)
			}
			if root == v {
				return true
			}
		}
	}
	return false
}
