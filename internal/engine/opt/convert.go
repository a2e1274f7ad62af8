package opt

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// Compilers branch round code whose lanes are all inactive. Such code changes no vector register, so if it is
// short it is quicker to run it anyway: its conditions then stay in vectors, and no branch is mispredicted.

// The most varying values that such code may have: always, and if it is seldom skipped.
const alwaysConverted, oftenConverted = 16, 400

// skipped gives the size of the code that a vertex's branch skips, from a vertex on, if it is plain enough.
// A branch in it must itself skip code that is.
func (v *vertex) skipped(from *vertex, depth int) (size int, ok bool) {
	for at := from; at == nil || at.PC != v.Exit.Taken; {
		if at == nil || at.loop != v.loop || at.number >= v.number || at.next[otherwise] != nil || depth == 0 || at.Active == nil && at.vectors() > 0 || at.leaves() {
			return 0, false
		}
		// A uniform load would be made though no lane wants it, and might fault.
		if slices.ContainsFunc(at.Values, func(x *ir.Value) bool { return x.Op.Changes() || x.Op == ir.Consult || x.Op == ir.Load && x.Uniform }) {
			return 0, false
		}
		switch size += at.vectors(); {
		case at.Exit.Kind == ir.Jump && at.Exit.Next == v.Exit.Taken:
			return size, true
		case at.Exit.Kind == ir.Jump:
			at = at.next[0]
		case at.Exit.Kind == ir.Branch && at.Exit.Skips:
			inner, ok := at.skipped(at.next[0], depth-1)
			if size += inner; !ok || at.Exit.Taken == v.Exit.Taken {
				return size, ok
			}
			at = at.next[1]
		default:
			return 0, false
		}
	}
	return size, true
}

// convert puts the code that a vertex's branch skips on its edge, if it should. It says whether it has.
func (s *stitcher) convert(v *vertex, e *edge, exit ir.Exit) bool {
	if !exit.Skips || e.changed || s.Doubted(v.lastPC(), ir.Converted) {
		return false
	}
	size, ok := v.skipped(v.next[0], 4)
	if !ok || size > alwaysConverted && (size > oftenConverted || 4*v.Taken > v.Runs || e.node.Active == nil && v.next[0].sparse()) {
		return false
	}
	s.run(v, e, exit.Value)
	return true
}

// run inlines the code that a vertex skips if a condition holds.
func (s *stitcher) run(v *vertex, e *edge, skips *ir.Value) {
	before, mask, live := slices.Clone(e.state), s.mask(e.state), s.live[v.Exit.Taken]
	for at := v.next[0]; at != nil && at.PC != v.Exit.Taken; {
		s.PC, s.Guess = v.lastPC(), ir.Converted
		for _, g := range at.Guards {
			x := s.And(s.read(e.state, register{index: g.Word}, g.Type), s.Const(g.Type, g.Mask))
			s.Require(s.Xor(s.Eq(x, s.Const(g.Type, g.Want)), s.Bool(!g.Equal)))
		}
		if active := e.node.Active; active != nil && !within(s.mask(e.state), active, 8) {
			e.node.Active = nil
		}
		exit := s.inline(at, e)
		if exit.Kind == ir.Branch {
			s.run(at, e, exit.Value)
		}
		if last := len(exit.Targets()) - 1; exit.Targets()[last] == v.Exit.Taken {
			break
		} else {
			at = at.next[last]
		}
	}
	empty := map[*ir.Value]*ir.Value{mask: s.Long(0)}
	if mask.Op == ir.Pack {
		empty[mask.Args[0]], empty[mask.Args[1]] = s.Int(0), s.Int(0)
	}
	for i, r := range s.list {
		switch old, now := s.get(before, r), e.state[i]; {
		case now == before[i] || !s.isLive(nil, v.Exit.Taken, r):
		case r.vector && live.Inactive(r.index) && !s.keeps(now, old, mask, empty):
			e.state[i], e.node.Active = s.Select(skips, old, now), nil
		case !r.vector && !r.sticky() && s.given(now, empty, 12) != old:
			e.state[i] = s.Select(skips, old, now)
		}
	}
}

// keeps says that a vector is its old self if a mask is empty.
func (s *stitcher) keeps(now, old, mask *ir.Value, empty map[*ir.Value]*ir.Value) bool {
	for now.Op == ir.Merge && now != old && (ir.Implies(now.Args[0], s.Unballot(mask)) || s.given(now.Args[0], empty, 12).IsConst(0)) {
		now = now.Args[2]
	}
	return now == old
}

// given computes a mask, or a condition that comes from masks, with some values replaced.
func (s *stitcher) given(v *ir.Value, replaced map[*ir.Value]*ir.Value, depth int) *ir.Value {
	if known := replaced[v]; known != nil {
		return known
	}
	if depth == 0 || v.Node != s.Node || !v.Op.Bitwise() && v.Op != ir.Lo && v.Op != ir.Hi && v.Op != ir.Pack && v.Op != ir.Unballot && v.Op != ir.Select {
		return v
	}
	args := make([]*ir.Value, len(v.Args))
	for i, a := range v.Args {
		args[i] = s.given(a, replaced, depth-1)
	}
	replaced[v] = s.Remake(v, args)
	return replaced[v]
}
