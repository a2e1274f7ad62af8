package lift

import (
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

func init() {
	family(laneAccess)
	family(lanePermutes)
	family(groupPermutes)
	family(sharedPermutes)
}

// hasDPPControl reports whether an instruction set has a DPP16 control that dppSource knows.
func hasDPPControl(a isa.Arch, control uint32) bool {
	switch rdna := a.Generation() > 9; {
	case control >= 0x160:
		return rdna
	case control >= 0x150:
		return rdna || a.Has(isa.UnifiedRegisters)
	case control>>4 == 0x13, control == 0x142, control == 0x143: // those that leave a row
		return !rdna
	}
	return control != 0x100 && control != 0x110 && control != 0x120
}

// dppSource is the lane that a DPP16 control makes a lane read, or -1 for none.
func dppSource(control uint32, lane int) (source int, known bool) {
	row, at, n := lane&^15, lane&15, int(control&15)
	within := func(i, size, base int) int {
		if i < 0 || i >= size {
			return -1
		}
		return base + i
	}
	switch {
	case control < 0x100:
		return lane&^3 | int(control>>(lane&3*2)&3), true
	case control>>4 == 0x10:
		return within(at+n, 16, row), true
	case control>>4 == 0x11:
		return within(at-n, 16, row), true
	case control>>4 == 0x12:
		return row | (at-n)&15, true
	case control == 0x142 && lane < 16, control == 0x143 && lane < 32: // there is no row before: each reads itself
		return lane, true
	case control>>4 == 0x15:
		return row | n, true
	case control>>4 == 0x16:
		return lane ^ n, true
	}
	source, known = map[uint32]int{
		0x130: within(lane+1, 64, 0), 0x134: (lane + 1) & 63, 0x138: lane - 1, 0x13c: (lane - 1) & 63,
		0x140: lane ^ 15, 0x141: lane ^ 7, 0x142: row - 1, 0x143: lane&32 - 1,
	}[control]
	return source, known
}

// laneSet is the truth, in each lane, of a function of its number.
func (l *lifter) laneSet(has func(lane int) bool) value {
	return l.Table(func(lane int) uint32 {
		if has(lane) {
			return ^uint32(0)
		}
		return 0
	})
}

// crossLanes applies DPP to the first source, and sets the lanes that may be written.
func (l *lifter) crossLanes(v value) value {
	dpp := l.in.DPP
	var sources [64]int
	for lane := range l.Lanes {
		var known bool
		if dpp.Kind == isa.DPP8 {
			sources[lane] = lane&^7 | int(dpp.Ctrl>>(lane&7*3)&7)
		} else if sources[lane], known = dppSource(dpp.Ctrl, lane); !known || !hasDPPControl(l.arch, dpp.Ctrl) {
			l.refuse("%v has no DPP control %#x", l.arch, dpp.Ctrl)
		}
	}
	from := l.Table(func(lane int) uint32 { return uint32(max(sources[lane], 0)) })
	valid := l.laneSet(func(lane int) bool { return sources[lane] >= 0 })
	if dpp.FetchInactive {
		whole := l.wholeSource(0)
		if v.Type == ir.I64 {
			whole = l.Pack(whole, l.wholeSource(1))
		}
		v = whole
	} else {
		l.everyLane = true
		valid = l.And(valid, l.Shuffle(l.Unballot(l.exec()), from))
	}
	if dpp.Kind == isa.DPP16 {
		l.enabled = l.laneSet(func(lane int) bool { return dpp.RowMask>>(lane/16)&(dpp.BankMask>>(lane/4%4))&1 != 0 })
		if !dpp.BoundCtrl {
			l.enabled = l.And(l.enabled, valid)
		}
	}
	move := func(v value) value { return l.And(l.Shuffle(v, from), valid) }
	if v.Type == ir.I64 {
		return l.Pack(move(l.Lo(v)), move(l.Hi(v)))
	}
	return move(v)
}

// whole is dword i of an operand, in every lane.
func (l *lifter) whole(o *isa.Operand, s slot, i uint32) value {
	if !isVector(o) {
		return l.dword(o, s, i)
	}
	return l.unmaskedVector(l.vectorIndex(o, s) + i)
}

func (l *lifter) wholeSource(i uint32) value { return l.whole(&l.in.Src[0], 0, i) }

// uniformSrc is a source that must be a scalar.
func (l *lifter) uniformSrc(i int) value {
	if isVector(&l.in.Src[i]) {
		l.refuse("its source %d must be a scalar", i)
	}
	return l.src(i, b32)
}

func laneAccess(t table) {
	t.def("v_readlane_b32", func(l *lifter) { l.result(b32, l.ReadLane(l.wholeSource(0), l.uniformSrc(1))) })
	t.def("v_readfirstlane_b32", func(l *lifter) {
		// With no lane active the count is 64, which names lane 0.
		l.result(b32, l.ReadLane(l.wholeSource(0), l.Count(ir.TrailingZeros, l.exec())))
	})
	t.def("v_writelane_b32", func(l *lifter) {
		register := l.vectorIndex(&l.in.Dst, dstSlot)
		chosen := l.Eq(l.Lane(), l.And(l.uniformSrc(1), l.Int(uint32(l.Lanes-1))))
		l.setUnmaskedVector(register, l.Select(chosen, l.uniformSrc(0), l.unmaskedVector(register)))
	})
	for half, name := range []string{"v_mbcnt_lo_u32_b32", "v_mbcnt_hi_u32_b32"} {
		below := func(lane int) uint32 { return uint32(uint64(1<<lane-1) >> (32 * half)) }
		t.binary(name, u32, b32, u32, func(l *lifter, mask, sum value) value {
			if mask.Op == ir.Const {
				return l.Add(l.Table(func(lane int) uint32 { return uint32(bits.OnesCount32(below(lane) & uint32(mask.Imm))) }), sum)
			}
			return l.Add(l.Count(ir.OnesCount, l.And(mask, l.Table(below))), sum)
		})
	}
}

func (l *lifter) laneXor(n int) value {
	return l.Table(func(lane int) uint32 { return uint32((lane ^ n) % l.Lanes) })
}

// permuteRows gives each lane the first source from a lane of its own row, or
// of the neighbouring one. OpSel holds the FI and BOUND_CTRL bits.
func (l *lifter) permuteRows(across int, within value) {
	from := l.Or(l.And(l.laneXor(across), l.Int(^uint32(15))), l.And(within, l.Int(15)))
	from = l.speculatedLanes(from)
	v := l.Shuffle(l.wholeSource(0), from)
	if l.in.OpSel&1 == 0 {
		valid := l.Shuffle(l.Unballot(l.exec()), from)
		if v = l.And(v, valid); l.in.OpSel&2 == 0 {
			l.enabled = valid
		}
	}
	l.write(&l.in.Dst, v)
}

func lanePermutes(t table) {
	for name, across := range map[string]int{"v_permlane16": 0, "v_permlanex16": 16} {
		t.def(name+"_b32", func(l *lifter) {
			selects := l.Select(l.laneSet(func(lane int) bool { return lane&8 == 0 }), l.uniformSrc(1), l.uniformSrc(2))
			l.permuteRows(across, l.Shr(selects, l.Table(func(lane int) uint32 { return uint32(lane & 7 * 4) })))
		})
		t.def(name+"_var_b32", func(l *lifter) { l.permuteRows(across, l.src(1, b32)) })
	}
	t.def("v_permlane64_b32", func(l *lifter) {
		if l.Lanes == 64 {
			l.write(&l.in.Dst, l.Shuffle(l.wholeSource(0), l.laneXor(32)))
		}
	})
	// These swap the upper rows of the destination with the lower rows of the source.
	for name, distance := range map[string]int{"v_permlane16_swap_b32": 16, "v_permlane32_swap_b32": 32} {
		t.def(name, func(l *lifter) {
			d, s := l.whole(&l.in.Dst, dstSlot, 0), l.wholeSource(0)
			upper, other := l.laneSet(func(lane int) bool { return lane&distance != 0 }), l.laneXor(distance)
			l.write(&l.in.Dst, l.Select(upper, l.Shuffle(s, other), d))
			l.setVector(l.vectorIndex(&l.in.Src[0], 0), l.Select(upper, s, l.Shuffle(d, other)))
		})
	}
}

// groupPermutes move data within groups of lanes, whose width is a power of two.
// A lane whose source would be outside its group keeps its own value.
func groupPermutes(t table) {
	for name, source := range map[string]ternaryFunc{
		"bcast": func(l *lifter, lane, n, within value) value { return l.Or(l.AndNot(lane, within), l.And(n, within)) },
		"up":    func(l *lifter, lane, n, _ value) value { return l.Sub(lane, n) },
		"down":  func(l *lifter, lane, n, _ value) value { return l.Add(lane, n) },
		"xor":   func(l *lifter, lane, n, _ value) value { return l.Xor(lane, n) },
	} {
		t.def("v_permlane_"+name+"_b32", func(l *lifter) {
			within := l.And(l.Sub(l.uniformSrc(2), l.Int(1)), l.Int(uint32(l.Lanes-1)))
			from := source(l, l.Lane(), l.uniformSrc(1), within)
			inside := l.Eq(l.AndNot(l.Xor(from, l.Lane()), within), l.Int(0))
			if name == "xor" { // which may read an earlier group too
				inside = l.Eq(l.MaxU(from, l.Or(l.Lane(), within)), l.Or(l.Lane(), within))
			}
			l.write(&l.in.Dst, l.Shuffle(l.wholeSource(0), l.Select(inside, from, l.Lane())))
		})
	}
	// This makes the address that ds_bpermute_b32 needs to read a lane of the same group.
	t.def("v_permlane_idx_gen_b32", func(l *lifter) {
		within := l.And(l.Sub(l.uniformSrc(1), l.Int(1)), l.Int(63))
		l.write(&l.in.Dst, l.Shl(l.Or(l.AndNot(l.Lane(), within), l.And(l.src(0, b32), within)), l.Int(2)))
	})
}

// swizzleSource is the lane that ds_swizzle_b32 makes a lane read.
func swizzleSource(pattern, lane uint32) uint32 {
	half, at, mask := lane&32, lane&31, pattern&31
	switch {
	case pattern >= 0xe000: // for an FFT
		return half | bits.Reverse32(at)>>27>>bits.OnesCount32(mask) | at&mask
	case pattern >= 0xc000: // a rotation
		by := pattern >> 5 & 31
		if pattern&0x400 != 0 {
			by = -by
		}
		return half | at&mask | (at+by)&31&^mask
	case pattern >= 0x8000:
		return lane&^3 | pattern>>(lane&3*2)&3
	}
	return half | (at&mask | pattern>>5&31) ^ pattern>>10&31
}

// permutedLane is the lane that a byte address names. RDNA 1 to 3 permute each
// half of a wave apart.
func (l *lifter) permutedLane() value {
	lane := l.Shr(l.Add(l.dword(&l.in.Addr, 0, 0), l.Int(uint32(l.in.Offset))), l.Int(2))
	if g := l.arch.Generation(); l.Lanes == 64 && (g == 10 || g == 11) {
		return l.Or(l.And(lane, l.Int(31)), l.And(l.Lane(), l.Int(32)))
	}
	return lane
}

func sharedPermutes(t table) {
	// Inactive lanes read as zero.
	pull := func(l *lifter, v, from value) {
		l.everyLane = true
		l.write(&l.in.Dst, l.Shuffle(l.And(v, l.Unballot(l.exec())), l.speculatedLanes(from)))
	}
	t.def("ds_swizzle_b32", func(l *lifter) {
		pattern := uint32(l.in.Offset) & 0xffff
		pull(l, l.dword(&l.in.Addr, 0, 0), l.Table(func(lane int) uint32 { return swizzleSource(pattern, uint32(lane)) }))
	})
	t.def("ds_bpermute_b32", func(l *lifter) { pull(l, l.dword(&l.in.Data, 1, 0), l.permutedLane()) })
	t.def("ds_bpermute_fi_b32", func(l *lifter) { l.write(&l.in.Dst, l.Shuffle(l.whole(&l.in.Data, 1, 0), l.permutedLane())) })
	t.def("ds_permute_b32", func(l *lifter) {
		l.everyLane = true
		from := l.sender(l.speculatedLanes(l.permutedLane()))
		l.write(&l.in.Dst, l.AndNot(l.Shuffle(l.dword(&l.in.Data, 1, 0), from), l.negative(from)))
	})
}

// sender is, for each lane, the last active lane that names it, or a negative number if none does.
func (l *lifter) sender(to value) value {
	from := l.Bool(true)
	for i, half := range []func(value) value{l.Lo, l.Hi}[:l.Lanes/32] {
		// Each lane starts with all senders, and drops those that name a lane with another bit.
		senders := half(l.exec())
		for bit := 1; bit < l.Lanes; bit *= 2 {
			lacking := half(l.Ballot(l.Eq(l.And(to, l.Int(uint32(bit))), l.Int(0))))
			senders = l.And(senders, l.Xor(lacking, l.laneSet(func(lane int) bool { return lane&bit != 0 })))
		}
		from = l.Select(l.Eq(senders, l.Int(0)), from, l.Sub(l.Int(uint32(32*i+31)), l.Count(ir.LeadingZeros, senders)))
	}
	return from
}
