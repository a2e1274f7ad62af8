package opt

import (
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// Most addresses are computed from the threads' numbers, so their lanes are at the same distances from each other in
// every wave. Such a value has a shape: it is the sum of a uniform anchor and a constant for each lane. This file
// finds shapes by rules from those of a value's arguments, round loops too. Only where no rule applies, as for the
// threads' numbers themselves, is a shape taken from the lanes that a wave was seen to have, and checked.

type shape struct {
	offsets []int64 // from lane 0; those of an I32 are signed
	// checked says that the value itself is checked. If not, its anchor comes from those of its arguments.
	checked bool
	wanted  bool
	// byEnds says that the value is the top bits of another, and the same in that one's least and greatest lanes.
	byEnds bool
}

// maxOffset bounds the offsets of a shape.
const maxOffset = 1 << 28

func (s *shape) least() int64 { return slices.Min(s.offsets) }
func (s *shape) most() int64  { return slices.Max(s.offsets) }

// bits is those that any offset has.
func (s *shape) bits() (all uint64) {
	for _, offset := range s.offsets {
		all |= uint64(offset)
	}
	return all
}

// sample gives what the lanes of a value held when a wave was watched, or nil.
func (s *shaper) sample(v *ir.Value) *[64]uint64 {
	seen, known := s.samples[v]
	if known {
		return seen
	}
	switch seen = new([64]uint64); {
	case v.Seen != nil:
		*seen = *v.Seen
	case v.Op == ir.Const:
		seen[0] = v.Imm
	case v.Op == ir.Table:
		for lane, x := range v.Aux.(*[64]uint32) {
			seen[lane] = uint64(x)
		}
	default:
		seen = s.compute(v)
	}
	for lane := 0; seen != nil && v.Uniform && lane < len(seen); lane++ {
		seen[lane] = seen[0]
	}
	s.samples[v] = seen
	return seen
}

func (s *shaper) compute(v *ir.Value) *[64]uint64 {
	if !v.Op.Elementwise() && v.Op != ir.Ballot && v.Op != ir.Unballot && v.Op != ir.ReadLane {
		return nil
	}
	var zero, seen [64]uint64
	args := [...]*[64]uint64{&zero, &zero, &zero}
	for i, a := range v.Args {
		if args[i] = s.sample(a); args[i] == nil {
			return nil
		}
	}
	var f ir.LaneFunc
	if v.Op.Elementwise() {
		f = v.Func()
	}
	for lane := range s.Lanes {
		switch v.Op {
		case ir.Ballot:
			seen[0] |= args[0][lane] & 1 << lane
		case ir.Unballot:
			seen[lane] = -(args[0][0] >> lane & 1) & ir.I32.Ones()
		case ir.ReadLane:
			seen[0] = args[0][args[1][0]%64]
		default:
			seen[lane] = f(args[0][lane], args[1][lane], args[2][lane]) & v.Type.Ones()
		}
	}
	return &seen
}

// newShape makes one from each lane's value, if they are near enough.
func (s *shaper) newShape(t ir.Type, value func(lane int) int64) *shape {
	offsets := make([]int64, s.Lanes)
	for lane := range offsets {
		if offsets[lane] = value(lane) - value(0); t == ir.I32 {
			offsets[lane] = int64(int32(offsets[lane]))
		}
		if offsets[lane] >= maxOffset || offsets[lane] <= -maxOffset {
			return nil
		}
	}
	return &shape{offsets: offsets}
}

// shapeOf gives a value's, or nil. A phi's is taken on trust until its arguments have been seen.
func (s *shaper) shapeOf(v *ir.Value) *shape {
	known, ok := s.shapes[v]
	switch {
	case v.Uniform:
		return s.flat
	case ok:
		return known
	case v.Op == ir.Phi && !s.unruly[v]:
		s.shapes[v] = nil // for a cycle through the first argument
		if first := s.shapeOf(v.Args[0]); first != nil {
			s.shapes[v] = &shape{offsets: first.offsets}
			if !slices.ContainsFunc(v.Args[1:], func(a *ir.Value) bool {
				return s.shapeOf(a) == nil || !slices.Equal(s.shapeOf(a).offsets, first.offsets)
			}) {
				return s.shapes[v]
			}
		}
		s.unruly[v], s.retry = true, true
	default:
		known = s.byRule(v)
	}
	if known == nil {
		known = s.bySight(v)
	}
	s.shapes[v] = known
	return known
}

// mayCheck says whether a check of a value can be made where it is computed.
func (s *shaper) mayCheck(v *ir.Value, kind ir.Guess) bool {
	return !s.late[v.ID] && (v.Node.Deopt != nil || s.forTools) && !s.Doubted(v.PC, kind)
}

// sightOf is the kind of guess that a value has the shape that it was seen with.
func sightOf(v *ir.Value) ir.Guess {
	if v.Op == ir.GetVector || v.Op == ir.Phi || v.Op == ir.Pack {
		return ir.Shape
	}
	return ir.Recurring
}

func (s *shaper) bySight(v *ir.Value) *shape {
	if v.Node.Active != nil || !s.mayCheck(v, sightOf(v)) || s.sample(v) == nil {
		return nil
	}
	found := s.newShape(v.Type, func(lane int) int64 { return int64(s.sample(v)[lane]) })
	if found == nil || !guess.Regular(found.offsets) {
		return nil
	}
	found.checked = true
	return found
}

func (s *shaper) byRule(v *ir.Value) *shape {
	if v.Op == ir.Table {
		return s.newShape(ir.I32, func(lane int) int64 { return int64(v.Aux.(*[64]uint32)[lane]) })
	}
	if !v.Op.Elementwise() || v.Op == ir.Merge || v.Op.Float() || v.Op == ir.Call {
		return nil
	}
	operands := s.operands(v)
	shapes, flat := make([]*shape, len(operands)), true
	for i, a := range operands {
		if shapes[i] = s.shapeOf(a); shapes[i] == nil {
			return nil
		}
		flat = flat && shapes[i].bits() == 0
	}
	x, y := shapes[0], shapes[len(shapes)-1]
	each := func(f func(x, y int64) int64) *shape {
		return s.newShape(v.Type, func(lane int) int64 { return f(x.offsets[lane], y.offsets[lane]) })
	}
	last := v.Args[len(v.Args)-1]
	c, constant := s.constant(v, last)
	switch {
	case flat, v.Op == ir.Eq && slices.Equal(x.offsets, y.offsets):
		return &shape{offsets: s.flat.offsets}
	case v.Op == ir.Add:
		return each(func(x, y int64) int64 { return x + y })
	case v.Op == ir.Sub:
		return each(func(x, y int64) int64 { return x - y })
	case v.Op == ir.Lo, v.Op == ir.Pack && len(operands) == 1 && s.unwrapped(v, x, v.ExtendsSign()):
		return each(func(x, _ int64) int64 { return x })
	case v.Op == ir.Shl && last.Op == ir.Const && c < 32:
		return each(func(x, _ int64) int64 { return x << c })
	case v.Op == ir.Mul && constant && (v.Type == ir.I32 || c < maxOffset):
		return each(func(x, _ int64) int64 { return x * int64(int32(c)) })
	case (v.Op == ir.MulWideU || v.Op == ir.MulWideS) && constant && c < maxOffset && s.unwrapped(v, x, v.Op == ir.MulWideS):
		return each(func(x, _ int64) int64 { return x * int64(c) })
	case v.Type == ir.I32 && last.Op == ir.Const && (v.Op.Bitwise() || v.Op.Shifts()) && s.apart(v, 0, x.bits()):
		f := v.Func()
		return each(func(x, _ int64) int64 { return int64(f(uint64(x), c, 0)) })
	case v.Type == ir.I32 && v.Op == ir.Or && s.apart(v, 0, x.bits()|y.bits()) && s.apart(v, 1, x.bits()|y.bits()):
		return each(func(x, y int64) int64 { return x | y })
	case (v.Op == ir.Hi || (v.Op == ir.Shr || v.Op == ir.Sar) && last.Op == ir.Const) && s.mayCheck(v, ir.Unwrapped) && s.seenAlike(v):
		return &shape{offsets: s.flat.offsets, byEnds: true}
	}
	return nil
}

func (s *shaper) seenAlike(v *ir.Value) bool {
	seen := s.sample(v)
	return seen != nil && !slices.ContainsFunc(seen[:s.Lanes], func(x uint64) bool { return x != seen[0] })
}

// operands is the arguments whose shapes give a value's.
func (s *shaper) operands(v *ir.Value) []*ir.Value {
	if v.ExtendsSign() || v.Op == ir.Pack && v.Args[1].Uniform {
		return v.Args[:1]
	}
	return v.Args
}

// constant gives a uniform factor of v, which is guessed to be what it was seen to be.
func (s *shaper) constant(v, factor *ir.Value) (uint64, bool) {
	if factor.Op == ir.Const {
		return factor.Imm, true
	}
	if !factor.Uniform || !s.mayCheck(v, ir.Operand) || s.sample(factor) == nil {
		return 0, false
	}
	return s.sample(factor)[0], true
}

// unwrapped says that the lanes of v's first argument, an I32, were seen not to wrap around.
func (s *shaper) unwrapped(v *ir.Value, of *shape, signed bool) bool {
	seen := s.sample(v.Args[0])
	if !s.mayCheck(v, ir.Unwrapped) {
		return false
	}
	anchor := int64(0)
	switch {
	case seen == nil:
		return true
	case signed:
		anchor = int64(int32(seen[0])) + 1<<31
	default:
		anchor = int64(seen[0])
	}
	return anchor+of.least() >= 0 && anchor+of.most() < 1<<32
}

// apart says that the anchor of one of v's arguments was seen to have none of some bits, so that adding offsets with only those is an Or.
func (s *shaper) apart(v *ir.Value, argument int, mask uint64) bool {
	seen := s.sample(v.Args[argument])
	return bits.Len64(mask) < 32 && s.mayCheck(v, ir.Unwrapped) && seen != nil && seen[0]&mask == 0
}

// want marks a value that has a shape as one to be replaced, and all that its anchor comes from.
func (s *shaper) want(v *ir.Value) {
	if found := s.shapeOf(v); !v.Uniform && !found.wanted {
		if found.wanted = true; !found.checked {
			for _, a := range s.operands(v) {
				s.want(a)
			}
		}
	}
}

// free says that a value has a shape which needs no vector to be checked, but for those that are checked anyway.
func (s *shaper) free(v *ir.Value, depth int) bool {
	found := s.shapeOf(v)
	return v.Uniform || found != nil && (found.wanted || depth > 0 && !found.checked && v.Op != ir.Phi &&
		!slices.ContainsFunc(s.operands(v), func(a *ir.Value) bool { return !s.free(a, depth-1) }))
}
