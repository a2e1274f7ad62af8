package guess

import (
	"math"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// Most accesses find their lanes at the same distances from each other in every
// wave. Such an access needs one address and one range check, and which host
// instructions move its data can be settled when it is compiled.

// shape is a varying I32 as the sum of a uniform one and a constant for each lane.
type shape struct {
	anchor  *ir.Value
	offsets []int32
}

// maxSpan bounds the bytes around an address that a pattern covers.
const maxSpan = 1 << 28

// Finish gives a finished block's accesses their patterns. The block must then be hoisted.
func (g *Guesser) Finish(block *ir.Block) {
	g.scan()
	values, b := block.Values, ir.Reopen(block)
	p := patterner{Guesser: g, Builder: b, shapes: map[*ir.Value]shape{}}
	for _, v := range values {
		// Loads that watch other waves must stay in order.
		if (v.Op == ir.Load || v.Op == ir.Store || v.Op == ir.Atomic) && !block.Polls {
			p.access(v)
		}
		b.Keep(v)
	}
	b.FinishApart(block)
	block.Hot = true
}

type patterner struct {
	*Guesser
	*ir.Builder
	shapes map[*ir.Value]shape
}

func (p *patterner) access(v *ir.Value) {
	a, low, high := v.Aux.(*ir.Access), v.Args[ir.ArgLow], v.Args[ir.ArgHigh]
	if v.Uniform || a.Space == ir.Private || !v.Args[ir.ArgMask].IsConst(p.AllLanes()) {
		return
	}
	lanes := p.Preview.Lanes(low)
	if lanes == nil {
		a.Scattered = fromLoad(low, 4)
		return
	}
	a.Scattered = scattered(lanes, uint32(a.Size>>a.Shift))
	if v.Op == ir.Atomic {
		return
	}
	pattern, lowest, r, ok := p.pattern(v, lanes)
	if !p.Steady(a.PC, addresses, digest(pattern)) || !ok {
		return
	}

	s := p.shape(low)
	first := p.Add(s.anchor, p.Int(uint32(s.offsets[lowest])))
	base, offset := p.base(v, first, slices.Max(pattern)), int32(0)
	if !high.Uniform {
		top := p.ReadLane(high, p.Int(0))
		p.Require(p.Eq(high, top))
		base = p.Add(base, p.Pack(p.Int(0), top))
	}
	if a.Limited {
		p.Require(p.LtS(p.Add(p.Extend(first), p.Long(uint64(r.High-1))), v.Args[ir.ArgLimit]))
	}
	// Accesses that differ by a constant share their RangeCheck.
	if c := base.Args; base.Op == ir.Add && c[1].Op == ir.Const && c[1].Imm+1<<16 < 1<<17 {
		base, offset = c[0], int32(c[1].Imm)
	}
	r.Low, r.High = r.Low+offset, r.High+offset
	for lane := range pattern {
		pattern[lane] += offset
	}
	a.Pattern, a.Limited, a.Signed, a.Shift = pattern, false, false, 0
	v.Args[ir.ArgBase], v.Args[ir.ArgLimit] = p.RangeCheck(base, r), p.Long(0)
	v.Args[ir.ArgLow], v.Args[ir.ArgHigh] = p.Int(0), p.Int(0)
}

// base is the address of the lane whose index is first, without any high half.
// It requires that no index, up to so many bytes further on, wraps.
func (p *patterner) base(v, first *ir.Value, bytes int32) *ir.Value {
	a, extended := v.Aux.(*ir.Access), p.Extend(first)
	switch reach := uint32(bytes >> a.Shift); {
	case a.Space == ir.Shared: // its RangeCheck wraps as the lanes do
	case a.Signed:
		p.Require(p.Not(p.LtS(p.Int(math.MaxInt32-reach), first)))
		extended = p.ExtendSigned(first)
	default:
		p.Require(p.LeU(first, p.Int(math.MaxUint32-reach)))
	}
	base, constant := v.Args[ir.ArgBase], p.Long(0)
	if base.Op == ir.Add && base.Args[1].Op == ir.Const {
		base, constant = base.Args[0], base.Args[1]
	}
	return p.Add(p.Add(p.Shl(extended, p.Int(uint32(a.Shift))), base), constant)
}

// pattern is how far each lane of this wave is from the lowest, if they are
// regular and the access is in plain memory.
func (p *patterner) pattern(v *ir.Value, lanes []uint32) (pattern []int32, lowest int, r ir.Range, ok bool) {
	a := v.Aux.(*ir.Access)
	index := func(lane int) int64 {
		if a.Signed || a.Space == ir.Shared {
			return int64(int32(lanes[lane]))
		}
		return int64(lanes[lane])
	}
	for lane := range lanes {
		if index(lane) < index(lowest) {
			lowest = lane
		}
	}
	for lane := range lanes {
		pattern = append(pattern, int32(min((index(lane)-index(lowest))<<a.Shift, maxSpan)))
	}
	base, known := p.Uniform(v.Args[ir.ArgBase])
	limit, limitKnown := p.Uniform(v.Args[ir.ArgLimit])
	high := p.Preview.Lanes(v.Args[ir.ArgHigh])
	if !known || !limitKnown || high == nil || slices.Min(high) != slices.Max(high) || slices.Max(pattern) == maxSpan || !regular(lanes) {
		return nil, 0, r, false
	}
	r = ir.Range{Space: a.Space, Write: v.Op != ir.Load}
	r.Low, r.High = a.Span()
	r.High += slices.Max(pattern)
	if !p.Holds(base+uint64(high[0])<<32+uint64(index(lowest)<<a.Shift), r) || a.Limited && index(lowest)+int64(r.High) > int64(limit) {
		return nil, 0, r, false
	}
	return pattern, lowest, r, true
}

// shape finds that of a value whose lanes are known. Where it does not follow
// from the value's arguments, it is guessed.
func (p *patterner) shape(v *ir.Value) shape {
	if s, ok := p.shapes[v]; ok {
		return s
	}
	lanes := p.Preview.Lanes(v)
	s := shape{offsets: make([]int32, len(lanes))}
	for lane := range lanes {
		s.offsets[lane] = int32(lanes[lane] - lanes[0])
	}
	switch x := v.Args; {
	case v.Op == ir.Splat:
		s.anchor = x[0]
	case v.Op == ir.Table:
		s.anchor = p.Int(lanes[0])
	case v.Op == ir.Add && x[1].Uniform:
		s.anchor = p.Add(p.shape(x[0]).anchor, x[1])
	case v.Op == ir.Sub && x[1].Uniform:
		s.anchor = p.Sub(p.shape(x[0]).anchor, x[1])
	case v.Op == ir.Shl && x[1].Op == ir.Const && x[1].Imm <= 4:
		s.anchor = p.Shl(p.shape(x[0]).anchor, x[1])
	default:
		s.anchor = p.ReadLane(v, p.Int(0))
		p.Require(p.Eq(p.Sub(v, p.Table(func(lane int) uint32 { return uint32(s.offsets[lane]) })), s.anchor))
	}
	p.shapes[v] = s
	return s
}

// regular says that lanes are at few different distances from their neighbours,
// as they are when they were computed from the threads' numbers.
func regular(lanes []uint32) bool {
	var gaps []uint32
	for i := range lanes[1:] {
		if gap := lanes[i+1] - lanes[i]; !slices.Contains(gaps, gap) {
			gaps = append(gaps, gap)
		}
	}
	return len(gaps) <= len(lanes)/4
}

// scattered says that no eight lanes lie end to end, or in one place.
func scattered(lanes []uint32, stride uint32) bool {
	for run := range slices.Chunk(lanes, 8) {
		if gap := run[7] - run[0]; gap == 0 || gap == 7*stride {
			return false
		}
	}
	return true
}

// fromLoad says that a value is computed, in a few steps, from each lane's own loaded data.
func fromLoad(v *ir.Value, depth int) bool {
	if v.Uniform || v.Op == ir.Result {
		return !v.Uniform
	}
	return depth > 0 && slices.ContainsFunc(v.Args, func(a *ir.Value) bool { return fromLoad(a, depth-1) })
}
