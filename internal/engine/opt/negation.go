package opt

import "github.com/softwave-gpu/softwave/internal/engine/ir"

// Machine code subtracts by adding a negated operand, which gives the same bits unless the result is a NaN. A NaN stays
// one through all further arithmetic. So this file subtracts instead, and checks that no NaN comes out at the far end.

// negated gives x for a varying -x, or else nil.
func negated(v *ir.Value) *ir.Value {
	if v.Op == ir.Xor && !v.Uniform && v.Args[1].IsConst(1<<(v.Type.Bits()-1)) {
		return v.Args[0]
	}
	return nil
}

// subtracts says that a value adds a negation which its own node makes.
func subtracts(v *ir.Value) bool {
	own := func(a *ir.Value) bool { return negated(a) != nil && a.Node == v.Node }
	return v.Op == ir.FAdd && (own(v.Args[0]) || own(v.Args[1]))
}

// keepsNaN says that a value is a NaN if it takes one from an argument.
func keepsNaN(v *ir.Value, argument int) bool {
	switch v.Op {
	case ir.FAdd, ir.FSub, ir.FMul, ir.FDiv, ir.FMA, ir.FSqrt, ir.FRound, ir.Widen, ir.Narrow:
		return true
	case ir.Select:
		return argument > 0
	case ir.And:
		return v.Args[1].IsConst(v.Type.Ones() >> 1)
	default:
		return negated(v) != nil
	}
}

// mayBeUnsure says that a value can be checked later on, and is not replaced in any other way.
func (s *shaper) mayBeUnsure(v *ir.Value) bool {
	return v.Node.Deopt != nil && !s.late[v.ID] && (s.shapes[v] == nil || !s.shapes[v].wanted)
}

// findSubtractions picks the nodes in which that saves work, and the values that they must check.
func (s *shaper) findSubtractions() {
	s.subtracting, s.outcomes = map[*ir.Node]bool{}, map[*ir.Value]bool{}
	if s.forTools || s.Doubted(wholeKernel, ir.Ordinary) {
		return
	}
	gain, unsure := map[*ir.Node]int{}, make([]bool, len(s.region.Values))
	seen := func(v *ir.Value) {
		if unsure[v.ID] && !s.outcomes[v] {
			s.outcomes[v], gain[v.Node] = true, gain[v.Node]-2
		}
	}
	for _, v := range s.region.Values {
		early := s.mayBeUnsure(v)
		for i, a := range v.Args {
			switch {
			case v.Op == ir.Phi:
			case a.Node == v.Node && early && keepsNaN(v, i):
				unsure[v.ID] = unsure[v.ID] || unsure[a.ID]
			case v.Op != ir.FCmp && v.Op != ir.FloatToInt:
				seen(a)
			}
		}
		if early && subtracts(v) {
			unsure[v.ID], gain[v.Node] = true, gain[v.Node]+1
		}
	}
	for _, n := range s.region.Nodes {
		n.Roots(func(v **ir.Value) { seen(*v) })
		for _, phi := range n.Phis {
			for _, a := range phi.Args {
				seen(a)
			}
		}
	}
	for n, saved := range gain {
		s.subtracting[n] = saved > 2
	}
}

// subtracted makes a value of such a node again.
func (s *shaper) subtracted(v *ir.Value) (next *ir.Value) {
	switch {
	case !subtracts(v) || !s.mayBeUnsure(v):
		next = s.remake(v)
	case negated(v.Args[1]) != nil:
		next = s.FSub(s.of(v.Args[0]), s.of(negated(v.Args[1])))
	default:
		next = s.FSub(s.of(v.Args[1]), s.of(negated(v.Args[0])))
	}
	if s.outcomes[v] {
		s.requireNever(s.IsNaN(next))
	}
	return next
}
