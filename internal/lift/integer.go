package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/ir"
)

func init() {
	family(integerArithmetic)
	family(integerProducts)
	family(bitOperations)
	family(byteOperations)
}

func (l *lifter) less(k kind, a, b value) value {
	if k.signed {
		return l.LtS(a, b)
	}
	return l.LtU(a, b)
}

func (l *lifter) minimum(k kind, a, b value) value {
	switch {
	case k.bits == 64:
		return l.Select(l.less(k, a, b), a, b)
	case k.signed:
		return l.MinS(a, b)
	}
	return l.MinU(a, b)
}

func (l *lifter) maximum(k kind, a, b value) value {
	switch {
	case k.bits == 64:
		return l.Select(l.less(k, a, b), b, a)
	case k.signed:
		return l.MaxS(a, b)
	}
	return l.MaxU(a, b)
}

// of fixes the kind that a function works in.
func of(k kind, f func(*lifter, kind, value, value) value) binaryFunc {
	return func(l *lifter, a, b value) value { return f(l, k, a, b) }
}

// limit confines a signed I32 to a range.
func (l *lifter) limit(v value, low, high int32) value {
	return l.MinS(l.MaxS(v, l.Int(uint32(low))), l.Int(uint32(high)))
}

// saturate16 confines a signed I32 to a 16-bit kind.
func (l *lifter) saturate16(k kind, v value) value {
	if k.signed {
		return l.limit(v, math.MinInt16, math.MaxInt16)
	}
	return l.limit(v, 0, math.MaxUint16)
}

// extreme is the largest value of a signed type, or the smallest if v is negative.
func (l *lifter) extreme(v value) value {
	return l.Xor(l.Sar(v, l.Int(uint32(v.Type.Bits()-1))), l.Const(v.Type, v.Type.Ones()>>1))
}

// add is a + b, saturated if the instruction clamps.
func (l *lifter) add(k kind, a, b value) value {
	sum := l.Add(a, b)
	switch {
	case !l.in.Clamp:
		return sum
	case k.bits == 16:
		return l.saturate16(k, sum)
	case k.signed:
		return l.Select(l.addOverflows(a, b, sum), l.extreme(a), sum)
	}
	return l.Select(l.LeU(b, sum), sum, l.Const(a.Type, a.Type.Ones()))
}

func (l *lifter) sub(k kind, a, b value) value {
	difference := l.Sub(a, b)
	switch {
	case !l.in.Clamp:
		return difference
	case k.bits == 16:
		return l.saturate16(k, difference)
	case k.signed:
		return l.Select(l.subOverflows(a, b, difference), l.extreme(a), difference)
	}
	return l.Select(l.LeU(b, a), difference, l.Const(a.Type, 0))
}

func (l *lifter) extend(k kind, v value) value {
	if k.signed {
		return l.ExtendSigned(v)
	}
	return l.Extend(v)
}

func (l *lifter) mulWide(k kind, a, b value) value {
	if k.signed {
		return l.MulWideS(a, b)
	}
	return l.MulWideU(a, b)
}

// mad is a*b + c in 16 or 32 bits, saturated if the instruction clamps.
func (l *lifter) mad(k kind, a, b, c value) value {
	switch {
	case !l.in.Clamp:
		return l.Add(l.Mul(a, b), c)
	case k == u16:
		return l.MinU(l.Add(l.Mul(a, b), c), l.Int(math.MaxUint16))
	case k == i16:
		return l.saturate16(k, l.Add(l.Mul(a, b), c))
	}
	return l.saturate32(k, l.Add(l.mulWide(k, a, b), l.extend(k, c)))
}

// saturate32 confines an I64 to a 32-bit kind.
func (l *lifter) saturate32(k kind, wide value) value {
	bound := l.Bool(true)
	if k.signed {
		bound = l.extreme(l.Hi(wide))
	}
	return l.Select(l.Eq(l.Hi(wide), l.Hi(l.extend(k, l.Lo(wide)))), l.Lo(wide), bound)
}

func integerArithmetic(t table) {
	for _, k := range []kind{u16, i16, u32, i32, u64, i64} {
		s := "_" + k.name
		add, sub := of(k, (*lifter).add), of(k, (*lifter).sub)
		lower, higher := of(k, (*lifter).minimum), of(k, (*lifter).maximum)
		t.binary(named("v_add v_add_nc", s), k, k, k, add)
		t.binary(named("v_sub v_sub_nc", s), k, k, k, sub)
		t.binary(named("v_subrev v_subrev_nc", s), k, k, k, reversed(sub))
		t.binary("v_min"+s, k, k, k, lower)
		t.binary("v_max"+s, k, k, k, higher)
		t.ternary("v_min3"+s, k, k, k, k, then(lower, lower))
		t.ternary("v_max3"+s, k, k, k, k, then(higher, higher))
		t.ternary("v_minmax"+s, k, k, k, k, then(lower, higher))
		t.ternary("v_maxmin"+s, k, k, k, k, then(higher, lower))
		t.ternary("v_add_min"+s, k, k, k, k, then(add, lower))
		t.ternary("v_add_max"+s, k, k, k, k, then(add, higher))
		t.ternary("v_med3"+s, k, k, k, k, func(l *lifter, a, b, c value) value {
			return higher(l, lower(l, a, b), lower(l, higher(l, a, b), c))
		})
	}
	withCarry := func(names string, carryIn, subtracts, swapped bool) {
		t.binary(names, u32, u32, u32, func(l *lifter, a, b value) value {
			if swapped {
				a, b = b, a
			}
			carry, step, bound := l.Bool(false), l.addCarrying, l.Bool(true)
			if carryIn {
				carry = l.condition(&l.in.Src[2])
			}
			if subtracts {
				step, bound = l.subBorrowing, l.Int(0)
			}
			v, carryOut := step(a, b, carry)
			switch low, continues := l.laneSums[carry]; {
			case subtracts:
			case continues:
				// As one 64-bit sum, the IR can see an address in it.
				if a.Uniform != low.a.Uniform {
					a, b = b, a
				}
				v = l.Hi(l.Add(l.Pack(low.a, a), l.Pack(low.b, b)))
			case !carryIn && !carryOut.Uniform:
				l.laneSums[l.Unballot(l.maskOf(carryOut))] = carried{a: a, b: b}
			}
			if l.writeMask(&l.in.SDst, carryOut); l.in.Clamp {
				return l.Select(carryOut, bound, v)
			}
			return v
		})
	}
	withCarry("v_add_co_u32", false, false, false)
	withCarry("v_sub_co_u32", false, true, false)
	withCarry("v_subrev_co_u32", false, true, true)
	withCarry("v_addc_co_u32 v_add_co_ci_u32", true, false, false)
	withCarry("v_subb_co_u32 v_sub_co_ci_u32", true, true, false)
	withCarry("v_subbrev_co_u32 v_subrev_co_ci_u32", true, true, true)

	t.ternary("v_add3_u32", u32, u32, u32, u32, then((*lifter).Add, (*lifter).Add))
	t.ternary("v_xad_u32", u32, u32, u32, u32, then((*lifter).Xor, (*lifter).Add))
	t.ternary("v_lshl_add_u32", u32, u32, u32, u32, then((*lifter).Shl, (*lifter).Add))
	t.ternary("v_add_lshl_u32", u32, u32, u32, u32, then((*lifter).Add, (*lifter).Shl))
	t.ternary("v_lshl_add_u64", u64, u64, u32, u64, func(l *lifter, a, n, c value) value {
		return l.Add(l.Shl(a, l.And(n, l.Int(7))), c)
	})
}

func integerProducts(t table) {
	t.binary("v_mul_lo_u16", u16, u16, u16, (*lifter).Mul)
	t.binary("v_mul_lo_u32 v_mul_lo_i32 s_mul_i32", u32, u32, u32, (*lifter).Mul)
	t.binary("v_mul_u64 s_mul_u64", u64, u64, u64, (*lifter).Mul)
	t.ternary("v_mad_u32", u32, u32, u32, u32, then((*lifter).Mul, (*lifter).Add))
	for sign, kinds := range map[string][3]kind{"u": {u16, u32, u64}, "i": {i16, i32, i64}} {
		short, k, long := kinds[0], kinds[1], kinds[2]
		low24 := func(l *lifter, v value) value { return l.field(v, 0, 24, k.signed) }
		from24 := "_" + k.name + "_" + sign + "24"
		t.binary(named("v_mul_hi s_mul_hi", "_"+k.name), k, k, k, func(l *lifter, a, b value) value { return l.Hi(l.mulWide(k, a, b)) })
		t.binary("v_mul"+from24, k, k, k, func(l *lifter, a, b value) value { return l.mad(k, low24(l, a), low24(l, b), l.Int(0)) })
		t.binary("v_mul_hi"+from24, k, k, k, func(l *lifter, a, b value) value { return l.Hi(l.mulWide(k, low24(l, a), low24(l, b))) })
		t.ternary("v_mad"+from24, k, k, k, k, func(l *lifter, a, b, c value) value { return l.mad(k, low24(l, a), low24(l, b), c) })
		t.ternary(named("v_mad v_mad_legacy", "_"+short.name), short, short, short, short,
			func(l *lifter, a, b, c value) value { return l.mad(short, a, b, c) })
		t.ternary("v_mad_"+k.name+"_"+short.name, k, short, short, k, func(l *lifter, a, b, c value) value { return l.mad(k, a, b, c) })
		t.ternary(named("v_mad v_mad_co v_mad_nc", "_"+long.name+"_"+k.name), long, k, k, long, func(l *lifter, a, b, c value) value {
			product := l.mulWide(k, a, b)
			// The carry is bit 64 of the sum.
			carry := l.LtU(l.Add(product, c), c)
			if k.signed {
				carry = l.Xor(carry, l.negative(l.Xor(l.Hi(product), l.Hi(c))))
			}
			l.writeMask(&l.in.SDst, carry)
			return l.add(long, product, c)
		})
	}
}

// shiftReversed shifts the second argument by the first, modulo the width.
func shiftReversed(k kind, shift binaryFunc) binaryFunc {
	return func(l *lifter, n, v value) value {
		if k.bits == 16 {
			n = l.And(n, l.Int(15))
		}
		return shift(l, v, n)
	}
}

// truthTable is any bitwise function: bit 4a + 2b + c of the table is its value.
func (l *lifter) truthTable(table uint8, args ...value) value {
	if len(args) == 0 {
		return l.Bool(table&1 != 0)
	}
	half := 1 << (len(args) - 1)
	clear, set := l.truthTable(table, args[1:]...), l.truthTable(table>>half, args[1:]...)
	return l.Xor(clear, l.And(args[0], l.Xor(clear, set)))
}

func bitOperations(t table) {
	for k, signed := range map[kind]kind{b16: i16, b32: i32, b64: i64} {
		s := "_" + k.name
		count := map[kind]kind{b16: u16, b32: u32, b64: u32}[k]
		t.unary("v_mov"+s, k, k, same)
		t.unary("v_not"+s, k, k, (*lifter).Not)
		for _, name := range []string{"and", "or", "xor", "xnor"} {
			t.binary("v_"+name+s, k, k, k, logic[name])
		}
		t.binary("v_lshlrev"+s, k, count, k, shiftReversed(k, (*lifter).Shl))
		t.binary("v_lshrrev"+s, k, count, k, shiftReversed(k, (*lifter).Shr))
		t.binary("v_ashrrev_"+signed.name, k, count, signed, shiftReversed(k, (*lifter).Sar))
		t.binary("v_cndmask"+s, k, k, k, func(l *lifter, a, b value) value { return l.Select(l.condition(&l.in.Src[2]), b, a) })
		t.ternary(named("v_bitop3 v_bitop2", s), k, k, k, k, func(l *lifter, a, b, c value) value { return l.truthTable(l.in.Bitop3, a, b, c) })
		t.def("v_swap"+s, func(l *lifter) { l.swap(k) })
	}
	t.unary("v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32 v_accvgpr_read v_accvgpr_write", b32, b32, same)
	t.unary("v_cvt_u32_u16", u32, u16, same)
	t.unary("v_cvt_i32_i16", i32, i16, same)
	t.ternary("v_or3_b32", b32, b32, b32, b32, then((*lifter).Or, (*lifter).Or))
	t.ternary("v_xor3_b32", b32, b32, b32, b32, then((*lifter).Xor, (*lifter).Xor))
	t.ternary("v_and_or_b32", b32, b32, b32, b32, then((*lifter).And, (*lifter).Or))
	t.ternary("v_lshl_or_b32", b32, b32, b32, b32, then((*lifter).Shl, (*lifter).Or))
	t.ternary("v_bfi_b32", b32, b32, b32, b32, func(l *lifter, mask, a, b value) value { return l.Or(l.And(a, mask), l.AndNot(b, mask)) })
	for _, k := range []kind{u32, i32} {
		t.ternary("v_bfe_"+k.name, k, k, u32, u32, func(l *lifter, v, offset, width value) value { return l.extract(k.signed, v, offset, width) })
	}
	t.ternary("v_alignbit_b32", b32, b32, b32, b16, func(l *lifter, hi, lo, n value) value { return l.funnel(hi, lo, n) })
	t.ternary("v_alignbyte_b32", b32, b32, b32, b16, func(l *lifter, hi, lo, n value) value { return l.funnel(hi, lo, l.Shl(n, l.Int(3))) })
	t.binary("v_bcnt_u32_b32", u32, b32, u32, func(l *lifter, a, b value) value { return l.Add(l.Count(ir.OnesCount, a), b) })
	t.unary("v_prng_b32", b32, b32, (*lifter).nextRandom)
}

// funnel is the 32 bits of hi:lo from bit n%32 up.
func (l *lifter) funnel(hi, lo, n value) value {
	if n.Op == ir.Const {
		return l.Lo(l.Shr(l.Pack(lo, hi), l.And(n, l.Int(31))))
	}
	return l.Or(l.Shr(lo, n), l.Shl(l.Shl(hi, l.Int(1)), l.Not(n)))
}

func (l *lifter) swap(k kind) {
	in := *l.in
	a, b := l.src(0, k), l.accumulator(k)
	l.result(k, a)
	l.commit() // the two may be halves of one register
	in.Dst = in.Src[0]
	l.in = &in
	l.result(k, b)
}

func (l *lifter) byteOf(v value, i uint32) value { return l.field(v, 8*i, 8, false) }

// permuteBytes is v_perm_b32: each byte of the selector picks a byte of hi:lo,
// the sign of one of its halves, 0 or 0xff.
func permuteBytes(l *lifter, hi, lo, selector value) value {
	out := l.Int(0)
	for i := range uint32(4) {
		n := l.byteOf(selector, i)
		below := func(c uint32) value { return l.LtS(n, l.Int(c)) }
		picked := l.byteOf(l.Shr(l.Select(below(4), lo, hi), l.Shl(n, l.Int(3))), 0)
		sign := l.negative(l.Shl(l.Select(below(10), lo, hi), l.Shl(l.Not(n), l.Int(4))))
		fill := l.And(l.Select(below(12), sign, l.Not(below(13))), l.Int(0xff))
		out = l.Or(out, l.Shl(l.Select(below(8), picked, fill), l.Int(8*i)))
	}
	return out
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
