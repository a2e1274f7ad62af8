package opt

import (
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// An access whose address has a shape needs one address and one range check, and
// which host instructions move its data can be settled when it is compiled.

type pattern struct {
	// of is the value whose shape it is: the access's Low, or the whole of which that is a half.
	of *ir.Value
	*shape
	// masked says that the shape is known only for the lanes that take part, and is checked at the access.
	masked bool
	// overhangs says that only the lanes that take part must be within LDS. The others go to the slack around it.
	overhangs bool
}

// checkable says that an access has yet to be given a range check, and that its address is known in time for one.
func (s *shaper) checkable(v *ir.Value) bool {
	return v.Op.Accesses() && !v.Uniform && v.Args[ir.ArgBase].Op != ir.RangeCheck && !v.Node.Polls &&
		!slices.ContainsFunc(v.Args[ir.ArgBase:ir.ArgData], func(x *ir.Value) bool { return s.lateFor(x, v) })
}

func (s *shaper) findPattern(v *ir.Value) {
	a, mask, low, high := v.Aux.(*ir.Access), v.Args[ir.ArgMask], v.Args[ir.ArgLow], v.Args[ir.ArgHigh]
	full := mask.IsConst(s.AllLanes())
	if v.Op == ir.Atomic || s.forTools && (!full || a.Space == ir.Private) {
		return
	}
	p := &pattern{of: low}
	if !high.Uniform {
		if p.of = nil; low.Op == ir.Lo && high.Op == ir.Hi && low.Args[0] == high.Args[0] {
			p.of = low.Args[0]
		}
	}
	if p.of != nil {
		p.shape = s.shapeOf(p.of)
	}
	if p.shape == nil && !s.lateFor(mask, v) && !s.Doubted(a.PC, ir.Recurring) {
		p.of, p.shape, p.masked = low, s.activeShape(low, mask), true
	}
	if p.shape == nil {
		return
	}
	if s.Doubted(a.PC, ir.InRange) || !s.fits(v, p) {
		if p.overhangs = true; full || !s.mayOverhang(v, p) {
			return
		}
	}
	if s.patterns[v] = p; !p.masked {
		s.want(p.of)
	}
}

func (s *shaper) mayOverhang(v *ir.Value, p *pattern) bool {
	a := v.Aux.(*ir.Access)
	low, high := a.Span()
	stride, even := p.stride()
	return a.Space == ir.Shared && even && max(stride, -stride)*int64(s.Lanes)+int64(high-low) <= ir.SharedSlack &&
		!s.lateFor(v.Args[ir.ArgMask], v) && !s.Doubted(a.PC, ir.Overhang)
}

// checkEnds checks the first and the last lane that take part in an access to LDS. With none, it checks the places just past both ends.
func (s *shaper) checkEnds(a *ir.Access, p *pattern, anchor, mask *ir.Value) {
	stride, _ := p.stride()
	r := ir.Range{Space: ir.Shared}
	r.Low, r.High = a.Span()
	first, last := s.MinU(s.Count(ir.TrailingZeros, mask), s.Int(uint32(s.Lanes))), s.Sub(s.Int(63), s.Count(ir.LeadingZeros, mask))
	for _, lane := range [...]*ir.Value{first, last} {
		s.PC, s.Guess = a.PC, ir.Overhang
		s.RangeCheck(s.Extend(s.Add(anchor, s.Mul(lane, s.Int(uint32(stride))))), r)
	}
}

// activeShape finds one that the active lanes of an I32 were seen to have.
func (s *shaper) activeShape(v, mask *ir.Value) *shape {
	seen, active := s.sample(v), s.sample(mask)
	if seen == nil {
		return nil
	}
	if all := s.newShape(ir.I32, func(lane int) int64 { return int64(seen[lane]) }); all != nil && guess.Regular(all.offsets) {
		return all
	}
	const enough = 4
	if active == nil || bits.OnesCount64(active[0]&s.AllLanes()) < enough {
		return nil
	}
	first, second := bits.TrailingZeros64(active[0]), bits.TrailingZeros64(active[0]&(active[0]-1))
	stride := int64(int32(seen[second]-seen[first])) / int64(second-first)
	for lane := range s.Lanes {
		if active[0]>>lane&1 != 0 && uint32(seen[lane]) != uint32(int64(seen[first])+stride*int64(lane-first)) {
			return nil
		}
	}
	return s.newShape(ir.I32, func(lane int) int64 { return stride * int64(lane) })
}

// fits says whether a pattern is of use, and whether all its lanes were in range when it was seen.
func (s *shaper) fits(v *ir.Value, p *pattern) bool {
	a := v.Aux.(*ir.Access)
	low, high := a.Span()
	if (p.most()-p.least())<<a.Shift >= maxOffset || a.Space == ir.Private && (a.Size != 4 || p.bits()%4 != 0 || low%4 != 0 || p.most()-p.least() > 1<<16) {
		return false
	}
	seen, limit := s.sample(v.Args[ir.ArgLow]), s.sample(v.Args[ir.ArgLimit])
	if seen == nil || p.masked && !v.Args[ir.ArgMask].IsConst(s.AllLanes()) {
		return true
	}
	first := int64(int32(seen[0]))
	switch {
	case a.Space == ir.Shared:
		return first+p.least()+int64(low) >= 0 && first+p.most()+int64(high) <= int64(s.SharedSize)
	case a.Limited && limit != nil:
		return int64(seen[0])+p.most()+int64(high) <= int64(limit[0])
	}
	return true
}

// patterned makes an access again, with its pattern.
func (s *shaper) patterned(v *ir.Value, p *pattern) *ir.Value {
	a, args := *v.Aux.(*ir.Access), s.args(v)
	at, anchor, base := &ir.Value{PC: a.PC}, s.anchor(p.of), args[ir.ArgBase]
	if p.masked {
		low, mask := args[ir.ArgLow], args[ir.ArgMask]
		first, table := s.Count(ir.TrailingZeros, mask), s.table(ir.I32, p.offsets)
		anchor = s.Sub(s.ReadLane(low, first), s.ReadLane(table, first))
		same := s.Eq(low, s.Add(table, anchor))
		if high := args[ir.ArgHigh]; !v.Args[ir.ArgHigh].Uniform {
			top := s.ReadLane(high, first)
			same, base = s.And(same, s.Eq(high, top)), s.Add(base, s.Pack(s.Int(0), top))
		}
		s.require(at, ir.Recurring, s.Or(same, s.Not(s.Unballot(mask))))
	}
	r := ir.Range{Space: a.Space, Write: v.Op != ir.Load, Unchecked: p.overhangs}
	if r.Low, r.High = a.Span(); p.overhangs {
		s.checkEnds(&a, p, s.Add(anchor, s.Lo(base)), args[ir.ArgMask])
	}
	switch {
	case a.Space != ir.Global: // its range check wraps as the lanes do
		anchor = s.Extend(anchor)
	case anchor.Type == ir.I32:
		anchor = s.extended(at, anchor, p.shape, a.Signed)
	}
	if a.Limited {
		s.require(at, ir.InRange, s.LtS(s.Add(anchor, s.Long(uint64(p.most()+int64(r.High)-1))), args[ir.ArgLimit]))
	}
	address, offset := s.split(s.Shl(anchor, s.Int(uint32(a.Shift))), base, a.Space)
	a.Pattern = make([]int32, s.Lanes)
	for lane, distance := range p.offsets {
		a.Pattern[lane] = int32(distance<<a.Shift) + offset
	}
	r.Low, r.High = r.Low+slices.Min(a.Pattern), r.High+slices.Max(a.Pattern)
	a.Limited, a.Signed, a.Shift = false, false, 0
	s.PC, s.Guess = a.PC, ir.InRange
	next := *v
	next.Aux, next.Args = &a, append([]*ir.Value{args[ir.ArgMask], s.RangeCheck(address, r), s.Long(0), s.Int(0), s.Int(0)}, v.Args[ir.ArgData:]...)
	copy(args, next.Args[:ir.ArgData])
	return s.Remake(&next, args)
}

// split gives the sum of two parts of an address, less a small constant. Accesses that differ only by that share their range check.
func (s *shaper) split(x, y *ir.Value, space ir.Space) (address *ir.Value, offset int32) {
	const near = 1 << 14
	peel := func(v *ir.Value) *ir.Value {
		inner := v
		if space != ir.Global && v.Op == ir.Pack {
			inner = v.Args[0]
		}
		c := inner.Args
		if inner.Op != ir.Add || c[1].Op != ir.Const || (c[1].Imm+near)&inner.Type.Ones() >= 2*near || space == ir.Private && c[1].Imm%4 != 0 {
			return v
		}
		if offset += int32(c[1].Imm); inner != v {
			return s.Extend(c[0])
		}
		return c[0]
	}
	address = s.Add(peel(x), peel(y))
	return address, offset
}
