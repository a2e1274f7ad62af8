package lift

import "github.com/softwave-gpu/softwave/internal/engine/ir"

// This file is the minimum, the maximum and the median of floats.

func init() { family(floatExtremes) }

// nanRule is what min and max do with a NaN.
type nanRule uint8

const (
	byMode     nanRule = iota // it is ignored, unless it signals in IEEE mode
	ignored                   // _num
	propagated                // minimum and maximum
)

// knownNumber is the value of a constant that is no NaN.
func knownNumber(v value) (x float64, ok bool) {
	return v.Type.Format().Value(v.Imm), v.Op == ir.Const && !v.Type.Format().IsNaN(v.Imm)
}

// firstBy is the one of two floats that stands in a relation to the other. It orders -0 before +0, and ignores a NaN.
func (l *lifter) firstBy(r ir.Relation, a, b value) value {
	if _, ok := knownNumber(a); ok {
		a, b = b, a
	}
	if x, ok := knownNumber(b); ok {
		if negative := b.Imm != 0; x == 0 && negative == (r == ir.Greater) { // the other zero would win
			r |= ir.Equal
		}
		return l.Select(l.FCmp(r, a, b), a, b)
	}
	first := l.Select(l.FCmp(r, a, b), a, b)
	switch equal := l.FCmp(ir.Equal, a, b); { // two that are equal differ at most in the signs of zeros
	case a.Type == ir.I64 && r == ir.Less:
		first = l.Select(equal, l.Or(a, b), first)
	case a.Type == ir.I64:
		first = l.Select(equal, l.And(a, b), first)
	case r == ir.Less:
		first = l.Or(first, l.And(a, equal))
	default:
		first = l.AndNot(first, l.AndNot(equal, a))
	}
	return l.Select(l.IsNaN(b), a, first)
}

// extremum is min (for Less) or max.
func extremum(r ir.Relation, rule nanRule) binaryFunc {
	return func(l *lifter, a, b value) value {
		l.selects = true
		v := l.firstBy(r, a, b)
		switch quiets := rule != byMode || l.ieee(); {
		case a == b && quiets:
			return l.canonical(a)
		case a == b:
			return a
		case !quiets:
			return v
		case rule == propagated:
			v = l.Select(l.IsNaN(a), l.quieted(a), l.Select(l.IsNaN(b), l.quieted(b), v))
		case rule == byMode:
			v = l.unlessSignalling(a, l.unlessSignalling(b, v))
		case !l.isQuiet(a): // which is the result if both are NaNs
			v = l.canonical(v)
		}
		if l.quiet == nil {
			l.quiet = map[value]bool{}
		}
		l.quiet[v] = true
		return v
	}
}

// extremeNames gives, for each rule, the words for min and max and what follows them.
var extremeNames = []struct {
	rule           nanRule
	min, max, tail string
}{{byMode, "min", "max", ""}, {ignored, "min", "max", "_num"}, {propagated, "minimum", "maximum", ""}}

func floatExtremes(t table) {
	for _, k := range floats {
		for _, n := range extremeNames {
			s, lower, higher := n.tail+"_"+k.name, extremum(ir.Less, n.rule), extremum(ir.Greater, n.rule)
			t.binary("v_"+n.min+s+" s_"+n.min+s, k, k, k, lower)
			t.binary("v_"+n.max+s+" s_"+n.max+s, k, k, k, higher)
			t.ternary("v_"+n.min+"3"+s, k, k, k, k, then(lower, lower))
			t.ternary("v_"+n.max+"3"+s, k, k, k, k, then(higher, higher))
			t.ternary("v_"+n.min+n.max+s, k, k, k, k, then(lower, higher))
			t.ternary("v_"+n.max+n.min+s, k, k, k, k, then(higher, lower))
			if n.rule == propagated {
				continue
			}
			t.ternary("v_med3"+s, k, k, k, k, func(l *lifter, a, b, c value) value {
				least, isLeast := knownNumber(b)
				if most, isMost := knownNumber(c); isLeast && isMost && least < most {
					return lower(l, higher(l, a, b), c)
				}
				low := lower(l, a, b)
				anyNaN := l.Or(l.FCmp(ir.Unordered, a, b), l.IsNaN(c))
				return l.Select(anyNaN, lower(l, low, c), higher(l, low, lower(l, higher(l, a, b), c)))
			})
		}
	}
}
