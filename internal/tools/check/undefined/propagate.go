package undefined

import (
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// shadow has a bit set for each undefined bit of a value: its low half, and its high.
type shadow [2]*ir.Value

// Propagator adds to a block the code that computes each value's shadow. Where
// compilers leave garbage on purpose (masks, shifts, selects, carries that run
// only upwards) it is exact. Elsewhere one undefined bit spoils a full result.
type Propagator struct {
	*ir.Builder
	// Registers and Words are what to add to a vector register's or a scalar word's index to get its shadow's.
	Registers, Words uint32

	shadows map[*ir.Value]shadow
	masks   map[*ir.Value]bool // shadows that are all ones or all zeros

	doubted *registers         // those that are not guessed to be defined; nil for all
	guessed map[*ir.Value]bool // shadows of registers
	doubts  [2]*ir.Value       // their sums: of the scalar ones, and of the vector ones
}

// NewPropagator starts a block.
func NewPropagator(b *ir.Builder, registers, words uint32) *Propagator {
	return &Propagator{Builder: b, Registers: registers, Words: words, shadows: map[*ir.Value]shadow{}, masks: map[*ir.Value]bool{}}
}

// Guess takes the registers that are defined in a wave, and in all that have been seen at its address, to be so in every wave. Most shadows then fold away.
func (p *Propagator) Guess(seen wave.State, pc uint64, h *History) {
	p.doubted, p.guessed, p.doubts = h.note(pc, seen, p), map[*ir.Value]bool{}, [2]*ir.Value{p.Int(0), p.Int(0)}
}

// CheckGuesses deoptimises for a wave in which they are not.
func (p *Propagator) CheckGuesses() {
	for _, sum := range p.doubts {
		p.Require(p.Eq(sum, p.Int(0)))
	}
}

// onEntry is a shadow register, or zero if it is guessed to be.
func (p *Propagator) onEntry(s *ir.Value) *ir.Value {
	if p.doubted == nil {
		return s
	}
	kind, set, first := 0, p.doubted.scalars[:], p.Words
	if s.Op == ir.GetVector {
		kind, set, first = 1, p.doubted.vectors[:], p.Registers
	}
	if has(set, uint32(s.Imm)-first) {
		return s
	}
	p.guessed[s], p.doubts[kind] = true, p.Or(p.doubts[kind], s)
	return p.Int(0)
}

func (p *Propagator) of(v *ir.Value) shadow {
	s := p.shadows[v]
	for i := range s {
		if s[i] == nil {
			s[i] = p.Int(0)
		}
	}
	return s
}

// Of is the shadow of an I32.
func (p *Propagator) Of(v *ir.Value) *ir.Value { return p.of(v)[0] }

// Set gives an I32 its shadow.
func (p *Propagator) Set(v, s *ir.Value) {
	if v != nil {
		p.shadows[v] = shadow{s}
	}
}

func (p *Propagator) spread(s *ir.Value) *ir.Value {
	if !p.masks[s] {
		s = p.NonZero(s)
		p.masks[s] = true
	}
	return s
}

// Any says whether any bit of some values is undefined.
func (p *Propagator) Any(values ...*ir.Value) *ir.Value {
	full, partial := p.Int(0), p.Int(0)
	for _, v := range values {
		for _, s := range p.of(v) {
			if p.masks[s] {
				full = p.Or(full, s)
			} else {
				partial = p.Or(partial, s)
			}
		}
	}
	sum := p.Or(full, p.spread(partial))
	p.masks[sum] = true
	return sum
}

func (p *Propagator) half(v *ir.Value, i int) *ir.Value {
	switch {
	case v.Type == ir.I32 && i == 0:
		return v
	case v.Type == ir.I32:
		return p.Int(0)
	case i == 0:
		return p.Lo(v)
	}
	return p.Hi(v)
}

func (p *Propagator) split(v *ir.Value) shadow { return shadow{p.half(v, 0), p.half(v, 1)} }

// Joined is a value's shadow, in the value's type.
func (p *Propagator) Joined(v *ir.Value) *ir.Value {
	if s := p.of(v); v.Type == ir.I64 {
		return p.Pack(s[0], s[1])
	}
	return p.Of(v)
}

// upwards makes every bit above an undefined one undefined.
func (p *Propagator) upwards(x, y *ir.Value) shadow {
	smear := func(s *ir.Value) *ir.Value {
		if p.masks[s] {
			return s
		}
		return p.Or(s, p.Sub(p.Int(0), s))
	}
	a, b := p.of(x), p.of(y)
	low := smear(p.Or(a[0], b[0]))
	if x.Type == ir.I32 {
		return shadow{low}
	}
	return shadow{low, p.Or(smear(p.Or(a[1], b[1])), p.Sar(low, p.Int(31)))}
}

// mayBeSet says whether a value is anything but a defined zero.
func (p *Propagator) mayBeSet(v *ir.Value) *ir.Value { return p.Or(p.NonZero(v), p.Any(v)) }

// Follow computes the shadow of a value that has just been kept, unless it is an access.
func (p *Propagator) Follow(v *ir.Value) {
	var x, y *ir.Value
	if n := len(v.Args); n > 0 {
		x, y = v.Args[0], v.Args[n-1]
	}
	var s shadow
	switch v.Op {
	case ir.Const, ir.Table, ir.Host, ir.Fence, ir.WaveCall, ir.Result:
		return
	case ir.GetVector:
		s[0] = p.onEntry(p.GetVector(p.Registers + uint32(v.Imm)))
	case ir.GetScalar:
		for i := range uint32(v.Type) {
			if word := uint32(v.Imm) + i; word-wave.Exec > 1 { // an undefined EXEC is reported where it is made, and then counts as defined
				s[i] = p.onEntry(p.GetScalar(p.Words + word))
			}
		}
	case ir.Splat:
		s = p.of(x)
	case ir.Patch:
		s = p.of(v.Args[1])
	case ir.Pack:
		s = shadow{p.Of(x), p.Of(y)}
	case ir.Lo, ir.Hi:
		s[0] = p.of(x)[v.Op.Half()]
	case ir.Add, ir.Sub:
		s = p.upwards(x, y)
	case ir.Mul, ir.MulWideU, ir.MulWideS:
		if s = p.upwards(x, y); v.Op != ir.Mul {
			s[1] = p.Any(x, y)
		}
		for i := range int(v.Type) {
			s[i] = p.And(s[i], p.And(p.mayBeSet(x), p.mayBeSet(y)))
		}
	case ir.And, ir.Or, ir.Xor, ir.AndNot:
		for i := range int(v.Type) {
			s[i] = p.bitwise(v.Op, p.half(x, i), p.half(y, i), p.of(x)[i], p.of(y)[i])
		}
	case ir.Shl, ir.Shr, ir.Sar:
		s = p.split(p.shift(v.Op, p.Joined(x), y))
		for i := range int(v.Type) {
			s[i] = p.Or(s[i], p.spread(p.And(p.Of(y), p.Int(uint32(x.Type.Bits()-1)))))
		}
	case ir.Eq:
		differs := p.Int(0)
		for i := range int(x.Type) {
			differs = p.Or(differs, p.AndNot(p.Xor(p.half(x, i), p.half(y, i)), p.Or(p.of(x)[i], p.of(y)[i])))
		}
		s[0] = p.And(p.Any(x, y), p.Eq(differs, p.Int(0)))
		p.masks[s[0]] = true
	case ir.Select:
		for i := range int(v.Type) {
			a, b := p.of(v.Args[1])[i], p.of(y)[i]
			either := p.Or(p.Or(a, b), p.Xor(p.half(v.Args[1], i), p.half(y, i)))
			s[i] = p.Or(p.Select(x, a, b), p.And(either, p.Any(x)))
		}
	case ir.Merge: // the lanes that are not active must keep their shadows, in the same way
		a, b := p.of(v.Args[1])[0], p.of(y)[0]
		s[0] = p.Merge(x, p.Or(a, p.And(p.Or(b, p.Xor(v.Args[1], y)), p.Any(x))), b)
	case ir.TrailingZeros:
		if s[0] = p.Any(x); x.Uniform {
			s[0] = p.LtU(p.Count(v.Op, p.Joined(x)), p.Count(v.Op, p.AndNot(x, p.Joined(x))))
		}
	case ir.Ballot:
		s = p.split(p.Ballot(p.Any(x)))
	case ir.Unballot:
		s[0] = p.Unballot(p.Joined(x))
		p.masks[s[0]] = true
	case ir.ReadLane, ir.Shuffle:
		s[0] = p.Or(p.Shuffle(p.Of(x), y), p.spread(p.And(p.Of(y), p.Int(uint32(p.Lanes-1)))))
	case ir.PickBytes:
		s[0] = p.Or(p.PickBytes(p.Of(x), y), p.Any(y))
	case ir.SarHalves:
		s[0] = p.SarHalves(p.Of(x), uint32(v.Imm))
	case ir.DotHalves:
		s[0] = p.Int(0)
		for _, half := range []uint32{0xffff, 0xffff0000} {
			in := func(a, b *ir.Value) *ir.Value { return p.NonZero(p.And(p.Or(a, b), p.Int(half))) }
			s[0] = p.Or(s[0], p.And(in(p.Of(x), p.Of(y)), p.And(in(x, p.Of(x)), in(y, p.Of(y)))))
		}
	case ir.ToHalf:
		s[0] = p.And(p.Any(x), p.Int(0xffff))
	case ir.MatMul:
		p.product(v)
		return
	default:
		for i := range int(v.Type) {
			s[i] = p.Any(v.Args...)
		}
	}
	p.shadows[v] = s
}

func (p *Propagator) shift(op ir.Op, x, n *ir.Value) *ir.Value {
	switch op {
	case ir.Shl:
		return p.Shl(x, n)
	case ir.Shr:
		return p.Shr(x, n)
	}
	return p.Sar(x, n)
}

// bitwise is the shadow of an operation on x and y, whose shadows are a and b.
func (p *Propagator) bitwise(op ir.Op, x, y, a, b *ir.Value) *ir.Value {
	switch op {
	case ir.Xor:
		return p.Or(a, b)
	case ir.Or:
		x, y = p.Not(x), p.Not(y)
	case ir.AndNot:
		y = p.Not(y)
	}
	return p.Or(p.And(a, p.Or(y, b)), p.And(b, x))
}

// Computed is the part of an I32's shadow that arithmetic of this block has made, rather than moved.
func (p *Propagator) Computed(v *ir.Value) *ir.Value { return p.computed(v, 8) }

func (p *Propagator) computed(v *ir.Value, depth int) *ir.Value {
	switch {
	case depth == 0, v.Op.Homed(), v.Op == ir.Splat, v.Op == ir.Table, v.Op == ir.Result && v.Args[0].Op != ir.MatMul, v.Op == ir.ReadLane, v.Op == ir.Shuffle:
		return p.Int(0)
	case v.Op.Shifts():
		return p.shift(v.Op, p.computed(v.Args[0], depth-1), v.Args[1])
	case v.Op == ir.PickBytes:
		return p.PickBytes(p.computed(v.Args[0], depth-1), v.Args[1])
	case v.Op == ir.Select, v.Op == ir.Merge, v.Op.Bitwise():
		sum := p.Int(0)
		for _, a := range v.Args {
			sum = p.Or(sum, p.computed(a, depth-1))
		}
		return p.And(sum, p.Of(v))
	}
	return p.Of(v)
}

// Puts gives the writes to the shadows of the registers that puts write.
func (p *Propagator) Puts(puts []ir.Put) (shadows []ir.Put) {
	add := func(register, s *ir.Value) {
		if !p.guessed[register] || !s.IsConst(0) {
			shadows = append(shadows, ir.Put{Vector: register.Op == ir.GetVector, Index: uint32(register.Imm), Value: s})
		}
	}
	for _, put := range puts {
		s := p.of(put.Value)
		if put.Vector {
			add(p.GetVector(p.Registers+put.Index), s[0])
			continue
		}
		for i := range uint32(put.Value.Type) {
			add(p.GetScalar(p.Words+put.Index+i), s[i])
		}
	}
	return shadows
}

// product follows a matrix product, in Go, if any of its inputs is undefined.
func (p *Propagator) product(v *ir.Value) {
	shape, args := v.Aux.(*ir.Product), make([]*ir.Value, len(v.Args))
	for i, a := range v.Args {
		args[i] = p.Splat(p.Of(a))
	}
	follow := engine.Probe(func(call engine.Call) {
		undefined := func(first int, packing ir.Packing, e ir.Element) uint64 {
			return packing.Bits(func(vector int) []uint32 { return call.Argument(1 + first + vector) }, e)
		}
		for vector := range shape.Sums {
			out := call.Result(vector)
			for lane := range out {
				sum := ir.Element{Item: vector / int(shape.Type()), Lane: lane}
				bad := undefined(0, shape.SumPacking(), sum)
				for k := 0; k < shape.Depth && bad == 0; k++ {
					a, b := shape.Factors(sum, k)
					bad = undefined(shape.Sums, shape.Packings[0], a) | undefined(shape.Sums+shape.Left, shape.Packings[1], b)
				}
				out[lane] = -uint32(min(bad, 1))
			}
		}
	})
	when := p.Ballot(p.Any(v.Args...))
	for i, s := range p.Probe(follow, when, shape.Sums, false, args...) {
		p.Set(v.Results[i], p.And(s, p.NonZero(when)))
	}
}
