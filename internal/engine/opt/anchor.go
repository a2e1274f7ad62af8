package opt

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file computes the anchor of each value whose shape is wanted, and replaces the value by the anchor plus a table.

type shaper struct {
	*rebuilder
	*Options
	// forTools keeps to the accesses whose patterns tools understand.
	forTools bool
	flat     *shape
	shapes   map[*ir.Value]*shape
	samples  map[*ir.Value]*[64]uint64
	// unruly holds the phis whose arguments differ in shape. Finding one means starting again.
	unruly map[*ir.Value]bool
	retry  bool
	// late says of each value that it needs the result of a change in its own node.
	late     []bool
	anchors  map[*ir.Value]*ir.Value
	patterns map[*ir.Value]*pattern
	// subtracting holds the nodes whose negations go, and outcomes the values in them that must be no NaN.
	subtracting map[*ir.Node]bool
	outcomes    map[*ir.Value]bool
}

func findPatterns(r *ir.Region, o *Options) { newShaper(r, o, false).run() }

func newShaper(r *ir.Region, o *Options, forTools bool) *shaper {
	s := &shaper{
		rebuilder: newRebuilder(r, o), Options: o, forTools: forTools, flat: &shape{offsets: make([]int64, r.Lanes)},
		samples: map[*ir.Value]*[64]uint64{}, unruly: map[*ir.Value]bool{}, late: make([]bool, len(r.Values)), anchors: map[*ir.Value]*ir.Value{},
	}
	for _, n := range r.Nodes {
		changed := false
		for _, v := range n.Values {
			changed = changed || v.Op.Changes()
			s.late[v.ID] = v.Op.Changes() || v.Op == ir.Load && (changed || n.Polls)
			for _, a := range v.Args {
				s.late[v.ID] = s.late[v.ID] || s.lateFor(a, v)
			}
		}
	}
	return s
}

// lateFor says that a check in the node of one value cannot use another.
func (s *shaper) lateFor(v, user *ir.Value) bool { return v.Node == user.Node && s.late[v.ID] }

func (s *shaper) run() {
	for s.retry = true; s.retry; {
		s.retry, s.shapes, s.patterns = false, map[*ir.Value]*shape{}, map[*ir.Value]*pattern{}
		for _, v := range s.region.Values {
			if s.checkable(v) {
				s.findPattern(v)
			} else if v.Op == ir.Require && (v.Guess == ir.Shape || v.Guess == ir.Recurring) {
				s.wantChecked(v.Args[0])
			}
		}
		for _, v := range s.region.Values {
			if v.Op == ir.Require && !v.Uniform {
				s.eachBound(v.Args[0], false, func(compared *ir.Value, _ bool) { s.want(compared.Args[0]); s.want(compared.Args[1]) })
				s.wantFlat(v.Args[0])
			} else if v.Op == ir.Ballot && s.counted(v.Args[0]) >= 0 {
				s.want(v.Args[0].Args[s.counted(v.Args[0])])
			}
		}
	}
	s.findSubtractions()
	s.replace = s.replacement
	s.rebuilder.run()
}

// wantChecked follows a check of a shape that one block has made for a tool. Its value's shape may come by rule from an earlier block's.
func (s *shaper) wantChecked(c *ir.Value) {
	switch {
	case c.Uniform:
	case c.Op == ir.And:
		s.wantChecked(c.Args[0])
		s.wantChecked(c.Args[1])
	case c.Op == ir.Eq && s.shapeOf(c) != nil && !s.shapeOf(c).checked:
		s.want(c)
	}
}

// wantFlat turns the comparisons in a condition into scalar ones, if their lanes are alike by rule.
func (s *shaper) wantFlat(c *ir.Value) {
	switch {
	case c.Uniform:
	case c.Op.Bitwise():
		s.wantFlat(c.Args[0])
		s.wantFlat(c.Args[1])
	case c.Op == ir.Eq && s.free(c, 6):
		s.want(c)
	}
}

func (s *shaper) require(v *ir.Value, kind ir.Guess, c *ir.Value) {
	s.PC, s.Guess = v.PC, kind
	s.Require(c)
}

func (s *shaper) replacement(v *ir.Value) (*ir.Value, bool) {
	switch found := s.shapes[v]; {
	case found != nil && found.wanted:
		s.anchors[v] = s.newAnchor(v, found)
		return s.Add(s.table(v.Type, found.offsets), s.anchors[v]), true
	case v.Op == ir.ReadLane && v.Args[1].IsConst(0) && s.anchors[v.Args[0]] != nil:
		return s.anchors[v.Args[0]], true
	case s.patterns[v] != nil:
		return s.patterned(v, s.patterns[v]), true
	case s.checkable(v) && s.indexes(v):
		return s.indexed(v), true
	case s.findsTiny(v):
		s.requireNever(s.remake(v))
		return s.Bool(false), true
	case s.subtracting[v.Node] && (subtracts(v) || s.outcomes[v]):
		return s.subtracted(v), true
	case v.Op == ir.Ballot:
		mask := s.runOfLanes(v)
		return mask, mask != nil
	case v.Op == ir.Require && !v.Uniform:
		return nil, s.requireBounds(v)
	case v.Op == ir.Patch && !s.forTools && !s.lateFor(v.Args[0], v) && !s.Doubted(v.PC, ir.Unpatched):
		s.requireNone(v, s.of(v.Args[0]))
		return s.of(v.Args[1]), true
	}
	return nil, false
}

// requireNone checks that the mask of a Patch is empty.
func (s *shaper) requireNone(v, mask *ir.Value) {
	if lanes := s.Unballot(mask); lanes.Op != ir.Unballot {
		s.require(v, ir.Unpatched, s.Not(lanes))
	} else {
		s.require(v, ir.Unpatched, s.Eq(mask, s.Long(0)))
	}
}

func (s *shaper) table(t ir.Type, offsets []int64) *ir.Value {
	half := func(shift int) *ir.Value {
		return s.Table(func(lane int) uint32 { return uint32(offsets[lane] >> shift) })
	}
	if t == ir.I32 {
		return half(0)
	}
	return s.Pack(half(0), half(32))
}

// anchor is that of a value which has been passed, or is uniform.
func (s *shaper) anchor(v *ir.Value) *ir.Value {
	if v.Uniform {
		return s.of(v)
	}
	return s.anchors[v]
}

// laneOf reads one lane of a value of either type.
func (s *shaper) laneOf(v, lane *ir.Value) *ir.Value {
	if v.Type == ir.I32 {
		return s.ReadLane(v, lane)
	}
	return s.Pack(s.ReadLane(s.Lo(v), lane), s.ReadLane(s.Hi(v), lane))
}

func (s *shaper) newAnchor(v *ir.Value, found *shape) *ir.Value {
	switch {
	case found.checked:
		raw := s.remake(v)
		s.raw[v] = raw
		anchor := s.laneOf(raw, s.Int(0))
		s.require(v, sightOf(v), s.Eq(raw, s.Add(s.table(v.Type, found.offsets), anchor)))
		return anchor
	case v.Op == ir.Phi:
		anchor := s.newPhi(v, true, s.anchor)
		s.raw[v] = s.Add(s.table(v.Type, found.offsets), anchor)
		return anchor
	case v.Op == ir.Table:
		return s.Int(v.Aux.(*[64]uint32)[0])
	case v.Op == ir.Splat:
		return s.anchor(v.Args[0])
	}
	operands := s.operands(v)
	args, x := make([]*ir.Value, len(v.Args)), s.shapeOf(operands[0])
	for i, a := range operands {
		args[i] = s.anchor(a)
	}
	last := len(args) - 1
	mask := x.bits() | s.shapeOf(operands[len(operands)-1]).bits()
	switch {
	case found.byEnds:
		at := func(offset int64) *ir.Value {
			return s.Remake(v, append([]*ir.Value{s.Add(args[0], s.Const(args[0].Type, uint64(offset)))}, args[1:]...))
		}
		s.require(v, ir.Unwrapped, s.Eq(at(x.least()), at(x.most())))
		return at(x.least())
	case v.ExtendsSign():
		return s.extended(v, args[0], x, true)
	case v.Op == ir.Pack && len(operands) == 1:
		return s.Add(s.extended(v, args[0], x, false), s.Pack(s.Int(0), s.of(v.Args[1])))
	case mask == 0:
	case v.Op == ir.Mul, v.Op == ir.MulWideU, v.Op == ir.MulWideS:
		c, _ := s.constant(v, v.Args[last])
		factor := s.Const(v.Args[last].Type, c)
		s.require(v, ir.Operand, s.Eq(args[last], factor))
		if args[last] = factor; v.Op != ir.Mul {
			return s.Mul(s.extended(v, args[0], x, v.Op == ir.MulWideS), s.Long(c))
		}
	case v.Op.Bitwise(), v.Op == ir.Shr, v.Op == ir.Sar:
		anchors := args[0]
		if v.Args[last].Op != ir.Const {
			anchors = s.Or(anchors, args[last])
		}
		s.require(v, ir.Unwrapped, s.Eq(s.And(anchors, s.Int(uint32(mask))), s.Int(0)))
	}
	return s.Remake(v, args)
}

// extended widens the anchor of an I32, and requires that none of its lanes wraps around.
func (s *shaper) extended(v, anchor *ir.Value, of *shape, signed bool) *ir.Value {
	bias, wide := int64(0), s.Extend(anchor)
	if signed {
		bias, wide = 1<<31, s.ExtendSigned(anchor)
	}
	if span := of.most() - of.least(); span > 0 {
		s.require(v, ir.Unwrapped, s.LeU(s.Add(anchor, s.Int(uint32(bias+of.least()))), s.Int(uint32(math.MaxUint32-span))))
	}
	return wide
}

// eachBound visits the comparisons that a condition is the conjunction of, if each is of a value whose shape is free and a uniform one.
func (s *shaper) eachBound(c *ir.Value, not bool, visit func(compared *ir.Value, not bool)) bool {
	switch x := c.Args; {
	case c.Op == ir.Xor && x[1].IsConst(ir.I32.Ones()):
		return s.eachBound(x[0], !not, visit)
	case c.Op == ir.And && !not, c.Op == ir.Or && not:
		nothing := func(*ir.Value, bool) {}
		return s.eachBound(x[0], not, nothing) && s.eachBound(x[1], not, nothing) && s.eachBound(x[0], not, visit) && s.eachBound(x[1], not, visit)
	case (c.Op == ir.LtS || c.Op == ir.LeU) && x[0].Uniform != x[1].Uniform && s.free(x[0], 4) && s.free(x[1], 4) && !s.Doubted(c.PC, ir.Unwrapped):
		visit(c, not)
		return true
	}
	return false
}

// requireBounds makes such a check on the least and the greatest lane alone, and says whether it could.
func (s *shaper) requireBounds(v *ir.Value) bool {
	missing := false
	if !s.eachBound(v.Args[0], false, func(c *ir.Value, _ bool) {
		missing = missing || s.anchor(c.Args[0]) == nil || s.anchor(c.Args[1]) == nil
	}) || missing {
		return false
	}
	return s.eachBound(v.Args[0], false, func(c *ir.Value, not bool) {
		varying := map[bool]int{true: 1}[c.Args[0].Uniform]
		of, anchor := s.shapeOf(c.Args[varying]), s.anchor(c.Args[varying])
		ends := [...]*ir.Value{s.Add(anchor, s.Const(anchor.Type, uint64(of.least()))), s.Add(anchor, s.Const(anchor.Type, uint64(of.most())))}
		if anchor.Type == ir.I32 {
			s.extended(c, anchor, of, c.Op == ir.LtS)
		} else {
			s.require(c, ir.Unwrapped, s.Remake(c, ends[:]))
		}
		args := s.args(c)
		if args[varying] = ends[0]; varying == 0 != not {
			args[varying] = ends[1]
		}
		s.require(v, v.Guess, s.Xor(s.Remake(c, args), s.Bool(not)))
	})
}
