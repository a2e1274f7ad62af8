package lift

import (
	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

func init() { family(byteOperations) }

func (l *lifter) byteOf(v value, i uint32) value { return l.field(v, 8*i, 8, false) }

// permuteBytes is v_perm_b32: each byte of the selector picks a byte of hi:lo,
// the sign of one of its halves, 0 or 0xff.
func permuteBytes(l *lifter, hi, lo, selector value) value {
	each := func(b uint32) value { return l.Int(b * 0x01010101) }
	selector = l.speculated(guess.Operand, selector)
	if v := l.pickedHalves(hi, lo, selector); v != nil {
		return v
	}
	// A set of bytes has the top bit of each.
	atLeast := func(n uint32) value {
		if selector.MayBeSet()&0xf8f8f8f8 == 0 {
			return l.Int(0)
		}
		return l.And(l.Or(l.Add(l.And(selector, each(0x7f)), each(0x80-n)), selector), each(ir.NoByte))
	}
	not := func(tops value) value { return l.Xor(tops, each(ir.NoByte)) }
	spread := func(tops value) value { return l.Sub(l.Shl(tops, l.Int(1)), l.Shr(tops, l.Int(7))) }
	pick := func(from, unwanted value) value { return l.PickBytes(from, l.Or(selector, unwanted)) }
	upper := l.And(l.Shl(selector, l.Int(5)), each(ir.NoByte))
	bytes := l.Or(pick(lo, l.Or(upper, atLeast(8))), pick(hi, l.Or(not(upper), atLeast(8))))
	if atLeast(8).IsConst(0) {
		return bytes
	}
	signs := l.Or(l.PickBytes(lo, l.Int(0x80800301)), l.PickBytes(hi, l.Int(0x03018080)))
	signs = pick(spread(l.And(signs, each(0x80))), l.Or(not(atLeast(8)), atLeast(12)))
	return l.Or(l.Or(bytes, signs), spread(atLeast(13)))
}

// pickedHalves is permuteBytes for a constant that picks a whole half of each source, as compilers
// do to pack 16-bit values. Later instructions can then find the halves again. It is nil for other selectors.
func (l *lifter) pickedHalves(hi, lo, selector value) value {
	const whole, either = 0x05040100, 0x02020202
	picks := uint32(selector.Imm)
	if selector.Op != ir.Const || picks&^either != whole || picks>>8&0x00020002 != picks&0x00020002 {
		return nil
	}
	if picks&2 != 0 {
		lo = l.Shr(lo, l.Int(16))
	}
	if picks>>16&2 == 0 {
		hi = l.Shl(l.lowHalf(hi), l.Int(16))
	}
	return l.Or(l.And(l.lowHalf(lo), l.Int(0xffff)), l.And(hi, l.Int(0xffff0000)))
}

// differences adds to sum the absolute differences of the fields of a and b.
// If masked, those where b's is zero are left out.
func (l *lifter) differences(a, b value, width uint32, masked bool) value {
	sum := l.Int(0)
	for offset := uint32(0); offset < 32; offset += width {
		x, y := l.field(a, offset, width, false), l.field(b, offset, width, false)
		d := l.Sub(l.MaxU(x, y), l.MinU(x, y))
		if masked {
			d = l.And(d, l.NonZero(y))
		}
		sum = l.Add(sum, d)
	}
	return sum
}

func byteOperations(t table) {
	t.ternary("v_perm_b32", b32, b32, b32, b32, permuteBytes)
	t.ternary("v_lerp_u8", b32, b32, b32, b32, func(l *lifter, a, b, c value) value {
		odd := l.Xor(a, b)
		mean := l.Add(l.And(a, b), l.And(l.Shr(odd, l.Int(1)), l.Int(0x7f7f7f7f)))
		return l.Add(mean, l.And(l.And(odd, c), l.Int(0x01010101)))
	})
	sad := func(name string, width, shift uint32, masked bool) {
		t.ternary(name, u32, u32, u32, u32, func(l *lifter, a, b, c value) value {
			return l.add(u32, l.Shl(l.differences(a, b, width, masked), l.Int(shift)), c)
		})
	}
	sad("v_sad_u8", 8, 0, false)
	sad("v_sad_hi_u8", 8, 16, false)
	sad("v_sad_u16", 16, 0, false)
	sad("v_sad_u32", 32, 0, false)
	sad("v_msad_u8", 8, 0, true)
	quad := func(name string, k kind, masked bool) {
		t.def(name, func(l *lifter) {
			a, b, out := l.src(0, b64), l.src(1, b32), make([]value, k.bits/8)
			for i := range uint32(4) {
				word, offset := i*k.bits/32, i*k.bits%32
				addends := l.dword(&l.in.Src[2], 2, word)
				if k.bits == 16 { // a 64-bit source, which may be a constant
					addends = []func(value) value{l.Lo, l.Hi}[word](l.src(2, b64))
				}
				c := l.field(addends, offset, k.bits, false)
				sum := l.add(k, l.differences(l.funnel(l.Hi(a), l.Lo(a), l.Int(8*i)), b, 8, masked), c)
				if offset != 0 {
					sum = l.halves(out[word], sum)
				}
				out[word] = sum
			}
			l.write(&l.in.Dst, out...)
		})
	}
	quad("v_qsad_pk_u16_u8", u16, false)
	quad("v_mqsad_pk_u16_u8", u16, true)
	quad("v_mqsad_u32_u8", u32, true)

	narrow := func(l *lifter, a, b value, width uint32, signed bool) value {
		low, high := int32(0), int32(1<<width-1)
		if signed {
			low, high = -1<<(width-1), 1<<(width-1)-1
		}
		return l.insert(l.field(l.limit(a, low, high), 0, width, false), l.limit(b, low, high), width, width)
	}
	t.unary("v_sat_pk_u8_i16", b16, b32, func(l *lifter, a value) value {
		return narrow(l, l.field(a, 0, 16, true), l.field(a, 16, 16, true), 8, false)
	})
	t.binary("v_cvt_pk_i16_i32", b32, i32, i32, func(l *lifter, a, b value) value { return narrow(l, a, b, 16, true) })
	t.binary("v_cvt_pk_u16_u32", b32, u32, u32, func(l *lifter, a, b value) value {
		return l.halves(l.MinU(a, l.Int(0xffff)), l.MinU(b, l.Int(0xffff)))
	})
	for sign, signed := range map[string]bool{"i": true, "u": false} {
		t.ternary("v_ashr_pk_"+sign+"8_i32", b16, i32, i32, u32, func(l *lifter, a, b, n value) value {
			return narrow(l, l.Sar(a, n), l.Sar(b, n), 8, signed)
		})
		t.unary("v_sat_pk4_"+sign+"4_"+sign+"8", b16, b32, func(l *lifter, a value) value {
			at := func(i uint32) value { return l.field(a, 8*i, 8, signed) }
			return l.insert(narrow(l, at(0), at(1), 4, signed), narrow(l, at(2), at(3), 4, signed), 8, 8)
		})
	}
}
