package opt

import (
	"math"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// An access with no pattern is most often to an array that starts at a uniform base. That base then needs one range
// check, which can leave a loop, and each lane's index only has to be compared with the room that follows it.

// maxScale is the largest shift of an index that hosts do within an address.
const maxScale = 3

// indexes says whether an access should be made in that way.
func (s *shaper) indexes(v *ir.Value) bool {
	a, base, low := v.Aux.(*ir.Access), v.Args[ir.ArgBase], v.Args[ir.ArgLow]
	switch {
	case s.forTools, low.Uniform, a.Limited, s.lateFor(v.Args[ir.ArgMask], v), v.Node.Deopt == nil:
		return false
	case s.Doubted(a.PC, ir.Indexed), s.Doubted(a.PC, ir.InRange) && a.Space == ir.Global, s.Doubted(a.PC, ir.Unnamed):
		return false
	case a.Space == ir.Private && !aligned(a), v.Op == ir.Atomic && (a.Space == ir.Private || !a.Update.Compiles()):
		return false
	case !v.Args[ir.ArgHigh].IsConst(0):
		if s.pointerIn(v) == nil {
			return false
		}
	case a.Space == ir.Global && highOnly(base):
		return false
	}
	if v.Op != ir.Load && s.inARow(v) { // the routine for any access looks for that
		return false
	}
	seen, active := s.sample(low), s.sample(v.Args[ir.ArgMask])
	if seen == nil || active == nil || !v.Args[ir.ArgHigh].IsConst(0) {
		return true
	}
	from, to := a.Span()
	limit := uint32(math.MaxInt32)
	switch a.Space {
	case ir.Shared:
		limit = uint32(max(s.SharedSize-int(to-from), 0))
	case ir.Global:
		from = 0
	default:
	}
	for lane := range s.Lanes {
		if active[0]>>lane&1 != 0 && uint32(seen[lane])+uint32(from) > limit {
			return false
		}
	}
	return true
}

// inARow says that most of an access's lanes were seen to lie just after their neighbours.
func (s *shaper) inARow(v *ir.Value) bool {
	a, seen, following := v.Aux.(*ir.Access), s.sample(v.Args[ir.ArgLow]), 0
	from, to := a.Span()
	for lane := 1; seen != nil && lane < s.Lanes; lane++ {
		if int32(seen[lane]-seen[lane-1])<<a.Shift == to-from {
			following++
		}
	}
	return a.Space != ir.Private && int(to-from) == a.Size*len(a.Offsets) && 4*following >= 3*s.Lanes
}

// pointerIn finds a uniform pointer that an access's 64-bit addresses seem to have been made from, as when a loop advances one for each lane.
func (s *shaper) pointerIn(v *ir.Value) *ir.Value {
	const least, most, steps = 1 << 32, 1 << 47, 8
	low, high := v.Args[ir.ArgLow], v.Args[ir.ArgHigh]
	if low.Op != ir.Lo || high.Op != ir.Hi || low.Args[0] != high.Args[0] || v.Args[ir.ArgBase].Op != ir.Const {
		return nil
	}
	for x, i := low.Args[0], 0; i < steps && !x.Uniform; i++ {
		switch x.Op {
		case ir.Add:
			if y := x.Args[1]; y.Uniform && y.Node.Dominates(v.Node) && !s.lateFor(y, v) && s.sample(y) != nil && s.sample(y)[0]-least < most {
				return y
			}
			x = x.Args[0]
		case ir.Phi:
			x = x.Args[0]
		case ir.Merge:
			x = x.Args[1]
		default:
			return nil
		}
	}
	return nil
}

// highOnly says that the base of an access is only the high half of its addresses.
func highOnly(base *ir.Value) bool {
	return base.Op == ir.Const || base.Op == ir.Pack && base.Args[0].IsConst(0)
}

// aligned says that the elements of an access are whole dwords apart.
func aligned(a *ir.Access) bool {
	for _, offset := range a.Offsets {
		if (offset-a.Offsets[0])%4 != 0 {
			return false
		}
	}
	return true
}

// indexed makes an access again, from the start of its array or of its space. Lanes that do not take part get the first index.
func (s *shaper) indexed(v *ir.Value) *ir.Value {
	a, args := *v.Aux.(*ir.Access), s.args(v)
	from, to := a.Span()
	s.PC, s.Guess = a.PC, ir.Indexed
	start, index, most := s.Long(0), args[ir.ArgLow], uint32(math.MaxInt32)
	r := ir.Range{Space: a.Space, High: to - from, Write: v.Op != ir.Load, Avoids: a.Weak.Grains()}
	if !v.Args[ir.ArgHigh].IsConst(0) {
		pointer := s.of(s.pointerIn(v))
		distance := s.Add(s.Pack(index, args[ir.ArgHigh]), s.Sub(args[ir.ArgBase], pointer))
		index, args[ir.ArgBase], args[ir.ArgHigh] = s.Lo(distance), pointer, s.Int(0)
		s.Require(s.Eq(s.And(s.Hi(distance), s.Unballot(args[ir.ArgMask])), s.Int(0)))
	}
	if a.Space == ir.Global {
		var offset int32
		start, offset = s.split(args[ir.ArgBase], s.Long(0), a.Space)
		skipped := max(-(offset+from)+1<<a.Shift-1, 0) >> a.Shift // the indices that lie before the base
		index, r.Low = s.Sub(index, s.Int(uint32(skipped))), offset+from+skipped<<a.Shift
		r.High, most = r.Low+to-from, (most-uint32(skipped))>>max(a.Shift, maxScale)<<maxScale
	} else if index = s.Add(index, s.Add(s.Lo(args[ir.ArgBase]), s.Int(uint32(from)))); a.Space == ir.Private {
		r.High = (r.High + 3) &^ 3
	}
	index = s.And(index, s.Unballot(args[ir.ArgMask]))
	bounded := a.Space == ir.Shared && args[ir.ArgMask].IsConst(s.AllLanes()) && int(index.MayBeSet())+int(r.High) <= s.SharedSize
	if bounded {
		r.High += int32(index.MayBeSet())
	}
	base := s.RangeCheck(start, r)
	if !bounded {
		room := s.Shr(s.Sub(s.Room(base), s.Long(uint64(r.Low+to-from))), s.Int(uint32(a.Shift)))
		s.Require(s.LeU(index, s.Lo(s.Select(s.LeU(room, s.Long(uint64(most))), room, s.Long(uint64(most))))))
	}
	s.requireAligned(v, base, index, r.Low)
	if a.Space == ir.Private {
		inWord := s.And(index, s.Int(uint32(4-a.Size)))
		index = s.Add(s.Or(s.Mul(s.Xor(index, inWord), s.Int(uint32(s.Lanes))), inWord), s.Shl(s.Lane(), s.Int(2)))
	} else if a.Shift > maxScale {
		index, a.Shift = s.Shl(index, s.Int(uint32(a.Shift-maxScale))), maxScale
	}
	a.Indexed, a.InARow, a.Signed, a.Offsets = true, s.inARow(v), false, nil
	for _, offset := range v.Aux.(*ir.Access).Offsets {
		a.Offsets = append(a.Offsets, offset-from+r.Low)
	}
	next := *v
	next.Aux, next.Args, args[ir.ArgBase], args[ir.ArgLow] = &a, slices.Clone(v.Args), base, index
	next.Args[ir.ArgHigh] = args[ir.ArgHigh]
	return s.Remake(&next, args)
}

// requireAligned checks the addresses of private memory, whose dwords lie apart, and those of a locked update.
func (s *shaper) requireAligned(v, base, index *ir.Value, offset int32) {
	switch a := v.Aux.(*ir.Access); {
	case a.Space == ir.Private:
		s.Require(s.Eq(s.And(index, s.Int(uint32(a.Size-1))), s.Int(0)))
	case a.Space == ir.Global && v.Op == ir.Atomic:
		odd := s.Int(uint32(a.Size*len(a.Offsets) - 1))
		s.Require(s.Eq(s.And(s.Add(s.Lo(base.Args[0]), s.Int(uint32(offset))), odd), s.Int(0)))
		s.Require(s.Eq(s.And(s.Shl(index, s.Int(uint32(a.Shift))), odd), s.Int(0)))
	}
}
