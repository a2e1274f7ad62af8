package lift

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file does packed 16-bit integer arithmetic on both halves of a dword at once.

// halfCarry is the bit that a carry out of the low half goes into.
const halfCarry = 1 << 16

// bothHalves is source i of a packed instruction, with the halves that it selects.
func (l *lifter) bothHalves(i int) value {
	v := l.packedBits(i, b16, 0)
	low, high := uint32(l.in.OpSel>>i&1), uint32(l.in.OpSelHi>>i&1)
	return l.PickBytes(v, l.Int(0x01000100+low*0x0202+high*0x02020000))
}

// onDwords lets a packed instruction use a function of its whole sources, unless it clamps or the function gives nil.
func (t table) onDwords(names string, f binaryFunc) {
	for name := range strings.FieldsSeq(prefixed("v_pk_", names)) {
		apart := t[name]
		t[name] = func(l *lifter) {
			if l.in.Clamp {
				apart(l)
			} else if v := f(l, l.bothHalves(0), l.bothHalves(1)); v != nil {
				l.write(&l.in.Dst, v)
			} else {
				apart(l)
			}
		}
	}
}

func (l *lifter) addHalves(a, b value) value {
	sum := l.Add(a, b)
	if a.MayBeSet()&0xffff+b.MayBeSet()&0xffff < halfCarry {
		return sum
	}
	return l.Sub(sum, l.And(l.Xor(l.Xor(a, b), sum), l.Int(halfCarry)))
}

func (l *lifter) subHalves(a, b value) value {
	difference := l.Sub(a, b)
	return l.Add(difference, l.And(l.Xor(l.Xor(a, b), difference), l.Int(halfCarry)))
}

func (l *lifter) mulHalves(a, b value) value {
	if b.Op == ir.Const && b.Imm>>16 == b.Imm&0xffff {
		a, b = b, a
	}
	if n := a.Imm & 0xffff; a.Op == ir.Const && a.Imm>>16 == n && uint64(b.MayBeSet()&0xffff)*n < halfCarry {
		return l.Mul(b, l.Int(uint32(n)))
	}
	return l.Or(l.And(l.Mul(a, b), l.Int(0xffff)), l.Mul(l.And(a, l.Int(0xffff0000)), l.Shr(b, l.Int(16))))
}

// extremeOfHalves applies a minimum or maximum. The high halves decide it for whole dwords.
func extremeOfHalves(f binaryFunc) binaryFunc {
	return func(l *lifter, a, b value) value {
		width := l.Int(16)
		return l.Or(l.Shr(f(l, l.Shl(a, width), l.Shl(b, width)), width), l.And(f(l, a, b), l.Int(0xffff0000)))
	}
}

// shiftOfHalves applies a shift of both halves by one count, for counts that are constant.
func shiftOfHalves(shift func(l *lifter, v value, count uint32) value) binaryFunc {
	return func(l *lifter, counts, v value) value {
		if counts = l.constantOperand(counts); counts.Op != ir.Const {
			return nil
		}
		low, high := shift(l, v, uint32(counts.Imm&15)), shift(l, v, uint32(counts.Imm>>16&15))
		if low == high {
			return low
		}
		return l.Or(l.And(low, l.Int(0xffff)), l.And(high, l.Int(0xffff0000)))
	}
}

// packedOnDwords adds the faster forms to the meanings that packedArithmetic has given.
func packedOnDwords(t table) {
	t.onDwords("add_u16 add_i16", (*lifter).addHalves)
	t.onDwords("sub_u16 sub_i16", (*lifter).subHalves)
	t.onDwords("mul_lo_u16", (*lifter).mulHalves)
	t.onDwords("mad_u16 mad_i16", func(l *lifter, a, b value) value { return l.addHalves(l.mulHalves(a, b), l.bothHalves(2)) })
	t.onDwords("min_u16", extremeOfHalves((*lifter).MinU))
	t.onDwords("max_u16", extremeOfHalves((*lifter).MaxU))
	t.onDwords("min_i16", extremeOfHalves((*lifter).MinS))
	t.onDwords("max_i16", extremeOfHalves((*lifter).MaxS))
	t.onDwords("ashrrev_i16", shiftOfHalves((*lifter).SarHalves))
	t.onDwords("lshrrev_b16", shiftOfHalves(func(l *lifter, v value, count uint32) value {
		return l.And(l.Shr(v, l.Int(count)), l.Int(0xffff>>count*0x10001))
	}))
	t.onDwords("lshlrev_b16", shiftOfHalves(func(l *lifter, v value, count uint32) value {
		return l.And(l.Shl(v, l.Int(count)), l.Int(0xffff<<count&0xffff*0x10001))
	}))
}
