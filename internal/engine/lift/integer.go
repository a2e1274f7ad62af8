package lift

import "math"

func init() {
	family(integerArithmetic)
	family(integerProducts)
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
				l.takeLowHalf(l.Add(low.a, low.b), v)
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
		low24 := func(l *lifter, v value) value {
			if possible := v.MayBeSet(); possible < 1<<23 || possible < 1<<24 && !k.signed {
				return v
			}
			return l.field(v, 0, 24, k.signed)
		}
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
