package lift

import (
	"fmt"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

func init() {
	family(scalarArithmetic)
	family(scalarMoves)
}

// flagged also sets SCC to whether f's result is not zero.
func flagged(f binaryFunc) binaryFunc {
	return func(l *lifter, a, b value) value { return l.flag(f(l, a, b)) }
}

func (l *lifter) flag(v value) value {
	l.setScalar(wave.SCC, l.NonZero(v))
	return v
}

func (l *lifter) immediate(signed bool) value {
	if signed {
		return l.Int(uint32(int16(l.in.Imm)))
	}
	return l.Int(uint32(l.in.Imm))
}

// carried is the last s_add_u32, which an s_addc_u32 may continue.
type carried struct{ a, b, sum, carry value }

// addCarrying is a + b + carry, where carry is a truth value.
func (l *lifter) addCarrying(a, b, carry value) (sum, carryOut value) {
	part := l.Add(a, b)
	sum = l.Sub(part, carry)
	return sum, l.Or(l.LtU(part, b), l.LtU(sum, part))
}

func (l *lifter) subBorrowing(a, b, borrow value) (difference, borrowOut value) {
	part := l.Sub(a, b)
	difference = l.Add(part, borrow)
	return difference, l.Or(l.LtU(a, b), l.LtU(part, difference))
}

func (l *lifter) negative(v value) value { return l.LtS(v, l.Const(v.Type, 0)) }

func (l *lifter) addOverflows(a, b, sum value) value {
	return l.negative(l.AndNot(l.Xor(sum, a), l.Xor(a, b)))
}

func (l *lifter) subOverflows(a, b, difference value) value {
	return l.negative(l.And(l.Xor(difference, a), l.Xor(a, b)))
}

func (l *lifter) absolute(v value) value { return l.MaxS(v, l.Sub(l.Int(0), v)) }

func addFlaggingOverflow(l *lifter, a, b value) value {
	sum := l.Add(a, b)
	l.setScalar(wave.SCC, l.addOverflows(a, b, sum))
	return sum
}

// addHighHalf is s_addc_u32. After an s_add_u32 it makes the two one 64-bit sum.
func addHighHalf(l *lifter, a, b value) value {
	sum, carry := l.addCarrying(a, b, l.scalar(wave.SCC))
	l.setScalar(wave.SCC, carry)
	if low := l.lastSum; low.carry == l.scalar(wave.SCC) {
		wide := l.Add(l.Pack(low.a, a), l.Pack(low.b, b))
		for word, v := range l.scalars[:wave.TTMP] {
			if v == low.sum && l.changed[word] {
				l.scalars[word] = l.Lo(wide)
			}
		}
		return l.Hi(wide)
	}
	return sum
}

func scalarArithmetic(t table) {
	t.binary("s_add_u32 s_add_co_u32", u32, u32, u32, func(l *lifter, a, b value) value {
		sum := l.Add(a, b)
		carry := l.LtU(sum, b)
		if l.setScalar(wave.SCC, carry); carry.Op != ir.Const {
			l.lastSum = carried{a, b, sum, carry}
		}
		return sum
	})
	t.binary("s_addc_u32 s_add_co_ci_u32", u32, u32, u32, addHighHalf)
	t.binary("s_sub_u32 s_sub_co_u32", u32, u32, u32, func(l *lifter, a, b value) value {
		l.setScalar(wave.SCC, l.LtU(a, b))
		return l.Sub(a, b)
	})
	t.binary("s_subb_u32 s_sub_co_ci_u32", u32, u32, u32, func(l *lifter, a, b value) value {
		difference, borrow := l.subBorrowing(a, b, l.scalar(wave.SCC))
		l.setScalar(wave.SCC, borrow)
		return difference
	})
	t.binary("s_add_i32 s_add_co_i32", i32, i32, i32, addFlaggingOverflow)
	t.binary("s_sub_i32 s_sub_co_i32", i32, i32, i32, func(l *lifter, a, b value) value {
		l.setScalar(wave.SCC, l.subOverflows(a, b, l.Sub(a, b)))
		return l.Sub(a, b)
	})
	t.def("s_addk_i32 s_addk_co_i32", func(l *lifter) {
		l.result(i32, addFlaggingOverflow(l, l.accumulator(i32), l.immediate(true)))
	})
	t.def("s_mulk_i32", func(l *lifter) { l.result(i32, l.Mul(l.accumulator(i32), l.immediate(true))) })
	t.binary("s_add_nc_u64", u64, u64, u64, (*lifter).Add)
	t.binary("s_sub_nc_u64", u64, u64, u64, (*lifter).Sub)
	for n := uint32(1); n <= 4; n++ {
		t.binary(fmt.Sprintf("s_lshl%d_add_u32", n), u32, u32, u32, func(l *lifter, a, b value) value {
			sum := l.Add(l.Shl(l.Extend(a), l.Int(n)), l.Extend(b))
			l.setScalar(wave.SCC, l.NonZero(l.Hi(sum)))
			return l.Add(l.Shl(a, l.Int(n)), b)
		})
	}
	for _, k := range []kind{i32, u32} {
		t.binary("s_min_"+k.name, k, k, k, func(l *lifter, a, b value) value {
			l.setScalar(wave.SCC, l.less(k, a, b))
			return l.minimum(k, a, b)
		})
		t.binary("s_max_"+k.name, k, k, k, func(l *lifter, a, b value) value {
			if l.arch.Has(isa.MaxPrefersFirst) {
				l.setScalar(wave.SCC, l.Not(l.less(k, a, b)))
			} else {
				l.setScalar(wave.SCC, l.less(k, b, a))
			}
			return l.maximum(k, a, b)
		})
	}
	t.unary("s_abs_i32", i32, i32, func(l *lifter, a value) value { return l.flag(l.absolute(a)) })
	t.binary("s_absdiff_i32", i32, i32, i32, func(l *lifter, a, b value) value { return l.flag(l.absolute(l.Sub(a, b))) })
}

// logic is the bitwise functions of two values, by the names that mnemonics give them.
var logic = map[string]binaryFunc{
	"and":            (*lifter).And,
	"or":             (*lifter).Or,
	"xor":            (*lifter).Xor,
	"andn2 and_not1": (*lifter).AndNot,
	"andn1 and_not0": reversed((*lifter).AndNot),
	"orn2 or_not1":   func(l *lifter, a, b value) value { return l.Or(a, l.Not(b)) },
	"orn1 or_not0":   func(l *lifter, a, b value) value { return l.Or(l.Not(a), b) },
	"nand":           func(l *lifter, a, b value) value { return l.Not(l.And(a, b)) },
	"nor":            func(l *lifter, a, b value) value { return l.Not(l.Or(a, b)) },
	"xnor":           func(l *lifter, a, b value) value { return l.Not(l.Xor(a, b)) },
}

func scalarMoves(t table) {
	for _, k := range []kind{b32, b64} {
		t.unary("s_mov_"+k.name, k, k, same)
		t.unary("s_cmov_"+k.name, k, k, func(l *lifter, a value) value { return l.Select(l.scalar(wave.SCC), a, l.accumulator(k)) })
		t.binary("s_cselect_"+k.name, k, k, k, func(l *lifter, a, b value) value { return l.Select(l.scalar(wave.SCC), a, b) })
	}
	t.def("s_movk_i32", func(l *lifter) { l.result(i32, l.immediate(true)) })
	t.def("s_cmovk_i32", func(l *lifter) { l.result(i32, l.Select(l.scalar(wave.SCC), l.immediate(true), l.accumulator(i32))) })

	// Each takes M0 to how far its source and its destination are moved.
	for names, offsets := range map[string]func(m0 uint32) (from, to uint32){
		"movrels":    func(m0 uint32) (uint32, uint32) { return m0, 0 },
		"movreld":    func(m0 uint32) (uint32, uint32) { return 0, m0 },
		"movrelsd":   func(m0 uint32) (uint32, uint32) { return m0, m0 },
		"movrelsd_2": func(m0 uint32) (uint32, uint32) { return m0, m0 >> 16 },
	} {
		for _, k := range []kind{b32, b64} {
			t.def("s_"+names+"_"+k.name+" v_"+names+"_"+k.name, func(l *lifter) {
				l.displace(offsets(l.assume(wave.M0, 0x03ff03ff)))
				l.result(k, l.src(0, k))
			})
		}
	}
	t.def("v_swaprel_b32", func(l *lifter) {
		m0 := l.assume(wave.M0, 0x03ff03ff)
		l.displace(m0, m0>>16)
		l.swap(b32)
	})
}

// displace makes the current instruction use registers further on.
func (l *lifter) displace(from, to uint32) {
	moved := *l.in
	l.in, l.opaque = &moved, true
	for o, by := range map[*isa.Operand]uint32{&moved.Src[0]: from & 0x3ff, &moved.Dst: to & 0x3ff} {
		if by == 0 {
			continue
		}
		limit := uint32(wave.VCC)
		if isVector(o) {
			limit = l.source.Registers
		}
		// Past the last register, a source is the first, and nothing is written.
		switch o.Index += uint16(by); {
		case uint32(o.Index)+uint32(o.Dwords) <= limit:
		case o == &moved.Dst:
			o.Kind = isa.Null
		default:
			o.Index = 0
		}
	}
}
