package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

func init() { family(comparisons) }

// The names of the relations, in the order of their bits.
var (
	integerRelations = []string{"f", "lt", "eq", "le", "gt", "ne lg", "ge", "t"}
	floatRelations   = []string{"f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru t"}
)

func (l *lifter) compare(k kind, r ir.Relation, a, b value) value {
	switch {
	case k.format != nil:
		return l.FCmp(r, a, b)
	case r == 0:
		return l.Bool(false)
	case r == ir.Less:
		return l.less(k, a, b)
	case r == ir.Equal:
		return l.Eq(a, b)
	case r == ir.Greater:
		return l.less(k, b, a)
	}
	return l.Not(l.compare(k, r^(ir.Less|ir.Equal|ir.Greater), a, b))
}

// vectorCompare defines the v_cmp and v_cmpx forms of a test.
func (t table) vectorCompare(names string, test func(*lifter) value) {
	t.def(prefixed("v_cmp_", names), func(l *lifter) { l.writeMask(&l.in.SDst, test(l)) })
	t.def(prefixed("v_cmpx_", names), func(l *lifter) {
		c := test(l)
		l.writeMask(&l.in.SDst, c)
		l.writeMask(&isa.Operand{Kind: isa.EXEC}, c)
	})
}

func comparisons(t table) {
	for _, k := range []kind{i16, u16, i32, u32, i64, u64, f16, f32, f64} {
		relations := integerRelations
		if k.format != nil {
			relations = floatRelations
			t.vectorCompare("class_"+k.name, func(l *lifter) value {
				classes := u32
				if k.bits == 16 {
					classes = u16
				}
				return l.inClass(k, l.src(0, k.encoded()), l.src(1, classes))
			})
		}
		for r, names := range relations {
			names, relation := named(names, "_"+k.name), ir.Relation(r)
			test := func(l *lifter) value { return l.compare(k, relation, l.src(0, k), l.src(1, k)) }
			t.vectorCompare(names, test)
			t.def(prefixed("s_cmp_", names), func(l *lifter) { l.setScalar(wave.SCC, test(l)) })
			t.def(prefixed("s_cmpk_", names), func(l *lifter) {
				l.setScalar(wave.SCC, l.compare(k, relation, l.accumulator(k), l.immediate(k.signed)))
			})
		}
	}
}

// inClass says whether the class of an encoded float is in a set. The classes
// are the two kinds of NaN, then from minus infinity up to plus infinity.
func (l *lifter) inClass(k kind, x, set value) value {
	f, drop := k.format, uint64(0)
	if set = l.speculated(guess.Operand, set); set.Op == ir.Const && k != f16 {
		if member := l.inCommonClasses(x, set.Imm&0x3ff); member != nil {
			return member
		}
	}
	if x.Type == ir.I64 {
		x, drop = l.Or(l.Hi(x), l.MinU(l.Lo(x), l.Int(1))), 32
	}
	if set.Op == ir.Const {
		return l.inKnownClasses(f, drop, x, uint32(set.Imm))
	}
	at := func(c uint64) value { return l.Int(uint32(c >> drop)) }
	magnitude := l.AndNot(x, at(f.Sign()))
	below := func(c uint64) value { return l.LtS(magnitude, at(c)) }
	above := func(c uint64) value { return l.LtS(at(c), magnitude) }
	// 0 for zero, 1 for subnormal, 2 for normal, 3 for infinity.
	rank := l.Add(l.Add(l.Add(l.Int(3), l.Eq(magnitude, l.Int(0))), below(1<<f.FractionBits)), below(f.Infinity()))
	class := l.Select(l.Eq(x, magnitude), l.Add(rank, l.Int(6)), l.Sub(l.Int(5), rank))
	class = l.Select(above(f.Infinity()), l.Add(below(f.Infinity()|f.Quiet()), l.Int(1)), class)
	return l.negative(l.Shl(l.Shr(set, class), l.Int(31)))
}

// inCommonClasses is inClass for the sets that comparisons of an f32 or f64 tell apart, and nil for others.
func (l *lifter) inCommonClasses(x value, set uint64) value {
	const nans, zeros, infinities, finite = 0x3, 0x60, 0x204, 0x1f8
	var unordered ir.Relation
	if set&nans == nans {
		set, unordered = set&^nans, ir.Unordered
	}
	switch infinity := math.Inf(1); set {
	case 0:
		return l.FCmp(unordered, x, x)
	case zeros:
		return l.is(x, ir.Equal|unordered, 0)
	case infinities:
		return l.is(l.abs(x), ir.Equal|unordered, infinity)
	case finite:
		return l.is(l.abs(x), ir.Less|unordered, infinity)
	case zeroOrInfinity:
		return l.Or(l.is(x, ir.Equal|unordered, 0), l.is(x, ir.Equal, infinity))
	}
	return nil
}

// inKnownClasses is inClass for a constant set, of a float that has lost some low bits.
func (l *lifter) inKnownClasses(f *softfloat.Format, drop uint64, x value, set uint32) value {
	// The classes in order of magnitude: where each starts, and its bit for each sign.
	starts := [...]uint64{0, 1 << drop, 1 << f.FractionBits, f.Infinity(), f.Infinity() + 1<<drop, f.Infinity() | f.Quiet(), f.Sign()}
	positive, negative := [...]uint32{6, 7, 8, 9, 0, 1}, [...]uint32{5, 4, 3, 2, 0, 1}
	sign, member := uint32(f.Sign()>>drop), l.Bool(false)
	for signs, v := range []value{1: x, 2: l.Xor(x, l.Int(sign)), 3: l.AndNot(x, l.Int(sign))} {
		has := func(class int) bool {
			return class < len(positive) && int(set>>positive[class]&1|set>>negative[class]&1<<1) == signs
		}
		for class := 0; v != nil && class < len(positive); class++ {
			if !has(class) {
				continue
			}
			first := uint32(starts[class] >> drop)
			for has(class + 1) {
				class++
			}
			if last := uint32(starts[class+1]>>drop) - 1; first == last {
				member = l.Or(member, l.Eq(v, l.Int(first)))
			} else {
				member = l.Or(member, l.LeU(l.Sub(v, l.Int(first)), l.Int(last-first)))
			}
		}
	}
	return member
}
