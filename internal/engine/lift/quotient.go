package lift

import (
	"cmp"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// Compilers divide with one sequence for each width, which rounds correctly.
// So where a hot block holds the whole of it, the host's division gives the same bits.

type fraction struct{ numerator, denominator value }

// term is one of a fraction's two, before v_div_scale, and the flag that that gave.
type term struct {
	value value
	of    fraction
	flag  value
}

func (l *lifter) noteTerm(scaled value, t term) {
	if l.hot != nil {
		l.hot.terms[scaled] = t
	}
}

// factorBeside is the other factor of a product or an FMA that has a given one, or nil.
func factorBeside(v value, op ir.Op, factor value) value {
	switch {
	case v == nil || v.Op != op:
	case v.Args[0] == factor:
		return v.Args[1]
	case v.Args[1] == factor:
		return v.Args[0]
	}
	return nil
}

// addendOf is the addend of an FMA, as its instruction had it.
func (h *hotState) addendOf(fma value) value { return cmp.Or(h.addends[fma.Args[2]], fma.Args[2]) }

// noteQuotient looks at the operands of v_div_fmas, which has given v.
func (l *lifter) noteQuotient(v, flag, remainder, inverse, estimate value) {
	minusD := factorBeside(remainder, ir.FMA, estimate)
	if l.hot == nil || minusD == nil {
		return
	}
	n, d := l.hot.addendOf(remainder), l.neg(minusD)
	// refined gives the x of x + by*(target - d*x), where by is x itself if nil.
	refined := func(next, by, target value) value {
		if next == nil || next.Op != ir.FMA {
			return nil
		}
		x := l.hot.addendOf(next)
		if by == nil {
			by = x
		}
		if miss := factorBeside(next, ir.FMA, by); factorBeside(miss, ir.FMA, x) != minusD || l.hot.addendOf(miss) != target {
			return nil
		}
		return x
	}
	first, seed := estimate, refined(inverse, nil, l.like(d, 1))
	if d.Type == ir.I32 {
		first = refined(estimate, inverse, n)
		if seed != l.estimate(f32, reciprocal, d) {
			return
		}
	} else if refined(seed, nil, l.like(d, 1)) != l.reciprocal(d) {
		return
	}
	top, bottom := l.hot.terms[n], l.hot.terms[d]
	if factorBeside(first, ir.FMul, inverse) == n && top.flag == flag && top.of == bottom.of &&
		top.value == top.of.numerator && bottom.value == top.of.denominator {
		l.hot.quotients[v] = top.of
	}
}
