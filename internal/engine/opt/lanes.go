package opt

import "github.com/softwave-gpu/softwave/internal/engine/ir"

// A comparison of the threads' numbers with a bound gives a mask that is a run of lanes. It is made without any vector.

// stride gives the distance between neighbouring lanes, if that is always the same.
func (s *shape) stride() (int64, bool) {
	for lane, offset := range s.offsets {
		if offset != int64(lane)*s.offsets[1] {
			return 0, false
		}
	}
	return s.offsets[1], true
}

// counted gives the argument of a comparison whose lanes count up by one, if the other is uniform. It is -1 for none.
func (s *shaper) counted(c *ir.Value) int {
	if c.Op != ir.Eq && c.Op != ir.LtS && c.Op != ir.LeU || c.Args[0].Type != ir.I32 || !s.mayCheck(c, ir.Unwrapped) {
		return -1
	}
	for i, a := range c.Args {
		if !a.Uniform && c.Args[1-i].Uniform && s.free(a, 4) {
			if stride, even := s.shapeOf(a).stride(); even && stride == 1 {
				return i
			}
		}
	}
	return -1
}

// runOfLanes gives the Ballot of such a comparison, or nil.
func (s *shaper) runOfLanes(ballot *ir.Value) *ir.Value {
	c := ballot.Args[0]
	which := s.counted(c)
	if which < 0 || s.anchor(c.Args[which]) == nil || c.Node != ballot.Node {
		return nil
	}
	anchor, bound, widen := s.anchor(c.Args[which]), s.of(c.Args[1-which]), s.Extend
	if c.Op == ir.Eq {
		lane := s.Sub(bound, anchor)
		return s.Select(s.LeU(lane, s.Int(uint32(s.Lanes-1))), s.Shl(s.Long(1), lane), s.Long(0))
	}
	if c.Op == ir.LtS {
		widen = s.ExtendSigned
	}
	// The run is of the lanes that are below the bound or, if the comparison counts it among them, no more than it.
	length := s.Sub(widen(bound), s.extended(c, anchor, s.shapeOf(c.Args[which]), c.Op == ir.LtS))
	if c.Op == ir.LeU == (which == 0) {
		length = s.Add(length, s.Long(1))
	}
	all := s.Long(s.AllLanes())
	below := s.Select(s.LeU(length, s.Long(uint64(s.Lanes-1))), s.Sub(s.Shl(s.Long(1), s.Lo(length)), s.Long(1)), s.AndNot(all, s.Sar(length, s.Int(63))))
	if which == 1 {
		return s.Xor(below, all)
	}
	return below
}
