package opt

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// A Merge has to wait for its mask, which is often the last thing that a round of a loop computes. This
// file reads past merges where only the active lanes matter, so that the next round need not wait.

// inLanes gives a value that agrees with a register's in the lanes of a condition. It makes nothing new.
func (s *stitcher) inLanes(v, lanes *ir.Value) *ir.Value {
	switch {
	case v.Node != s.Node:
	case v.Op == ir.Merge && ir.Implies(lanes, v.Args[0]):
		return s.inLanes(v.Args[1], lanes)
	case v.Op == ir.Merge && ir.Excludes(lanes, v.Args[0]):
		return s.inLanes(v.Args[2], lanes)
	case (v.Op == ir.Lo || v.Op == ir.Hi) && v.Args[0].Op == ir.Merge:
		return s.Remake(v, []*ir.Value{s.inLanes(v.Args[0], lanes)})
	}
	return v
}

// unmerged is inLanes, and turns the merges that are left into selections whose conditions do without that one.
func (s *stitcher) unmerged(v, lanes *ir.Value) *ir.Value {
	switch v = s.inLanes(v, lanes); {
	case v.Node != s.Node:
	case v.Op == ir.Merge:
		c := s.assuming(v.Args[0], lanes, 4)
		return s.Select(c, s.unmerged(v.Args[1], lanes), s.unmerged(s.inLanes(v.Args[2], s.AndNot(lanes, v.Args[0])), lanes))
	case (v.Op == ir.Lo || v.Op == ir.Hi) && v.Args[0].Op == ir.Merge:
		return s.Remake(v, []*ir.Value{s.unmerged(v.Args[0], lanes)})
	}
	return v
}

// assuming gives a condition that agrees with c in some lanes.
func (s *stitcher) assuming(c, lanes *ir.Value, depth int) *ir.Value {
	switch {
	case ir.Implies(lanes, c):
		return s.Bool(true)
	case ir.Excludes(lanes, c):
		return s.Bool(false)
	case depth == 0 || !c.Op.Bitwise() || c.Node != s.Node:
		return c
	}
	return s.Remake(c, []*ir.Value{s.assuming(c.Args[0], lanes, depth-1), s.assuming(c.Args[1], lanes, depth-1)})
}

// unmerge does that for the registers whose inactive lanes are not read after a block.
func (s *stitcher) unmerge(v *vertex, e *edge) {
	targets, mask := v.Exit.Targets(), s.mask(e.state)
	if len(targets) == 0 || mask.Op == ir.Const || e.node.Active != nil && !within(mask, e.node.Active, 8) {
		return
	}
	for i, r := range s.list {
		if x := e.state[i]; x != nil && r.vector && x.Node == s.Node && (x.Op == ir.Merge || x.Op == ir.Lo || x.Op == ir.Hi) && !s.readsInactive(targets, r.index) {
			e.state[i] = s.unmerged(x, s.Unballot(mask))
		}
	}
}

func (s *stitcher) readsInactive(targets []uint64, register uint32) bool {
	return slices.ContainsFunc(targets, func(pc uint64) bool { return s.live[pc].Inactive(register) })
}
