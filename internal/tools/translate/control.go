package translate

import (
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
)

// This file translates scalar instructions, and those that speak to the hardware.

func init() {
	expansions = append(expansions,
		expansion{"s_clause|s_inst_prefetch|s_set_inst_prefetch_distance", acrossGenerations, func(*step) {}}, // hints whose rules differ
		expansion{"s_nop", func(from, to isa.Arch) bool { return from.Has(isa.ForwardingStates) && !to.Has(isa.ForwardingStates) }, (*step).nop},
		expansion{"s_waitcnt_depctr", always, func(t *step) {
			t.Emit("%s %#x", map[bool]string{true: t.Name, false: "s_wait_alu"}[has(t.to, t.Name)], t.Imm)
		}},
		expansion{"s_waitcnt|s_waitcnt_(vm|vs|lgkm|exp)cnt", differIn(isa.SplitCounters), (*step).splitWait},
		expansion{"s_barrier", nil, func(t *step) {
			t.Emit("s_barrier_signal %d", isa.GroupBarrier)
			t.Emit("s_barrier_wait %d", isa.GroupBarrier)
		}},
		expansion{"s_barrier", onlyTo(isa.GFX908), func(t *step) { // which cannot back off from a barrier while memory is pending
			t.Emit("s_waitcnt 0")
			t.Emit("s_barrier")
		}},
		expansion{"s_(get|set)reg_\\w+", always, (*step).hardwareRegister},
		expansion{"s_memtime|s_memrealtime", nil, func(t *step) { t.Emit("s_sendmsg_rtn_b64 %v, sendmsg(MSG_RTN_GET_REALTIME)", t.Dst) }},
		expansion{"s_max_[iu]32", differIn(isa.MaxPrefersFirst), (*step).scalarMaximum},
		expansion{"s_cmpk_\\w+", nil, func(t *step) {
			value := int32(t.Imm)
			if strings.HasSuffix(t.Name, "i32") {
				value = int32(int16(t.Imm))
			}
			t.Emit("%s %v, %d", strings.Replace(t.Name, "cmpk", "cmp", 1), t.Dst, value)
		}},
		expansion{"s_ff0_\\w+", nil, func(t *step) {
			t.KeepingSCC(func() {
				inverse := t.SGPRs(int(t.Src[0].Dwords))
				t.Emit("s_not_b%d %v, %s", 32*inverse.Dwords, inverse, t.From.Text(t.Inst).Operands[1].Text)
				t.Emit("s_ctz_i32_b%d %v, %v", 32*inverse.Dwords, t.Dst, inverse)
			})
		}},
	)
}

// nop drops one that only keeps a carry or a selection from the instruction that makes its mask, which the older targets do not need.
// If it has also cured another hazard, that is found and cured again.
func (t *step) nop() {
	u, i := t.Place()
	ops := u.Graph.Ops
	if t.Imm > 1 || i+1 == len(ops) || !ops[i+1].Is(isa.TakesCarry) && ops[i+1].Name != "v_cndmask_b32" ||
		!slices.ContainsFunc(ops[max(i-2+int(t.Imm), 0):i], func(op cfg.Op) bool { return op.Unit == isa.VectorALU && op.SDst == ops[i+1].Src[2] }) {
		t.plain()
	}
}

func (t *step) scalarMaximum() {
	if !t.NeededAfter(rewrite.SCC) {
		t.plain()
		return
	}
	relation := "gt"
	if t.from.Has(isa.MaxPrefersFirst) {
		relation = "ge"
	}
	t.Emit("s_cmp_%s_%s %v, %v", relation, strings.TrimPrefix(t.Name, "s_max_"), t.Src[0], t.Src[1])
	t.Emit("s_cselect_b32 %v, %v, %v", t.Dst, t.Src[0], t.Src[1])
}

// The numbers of hardware registers.
const (
	modeRegister   = 1
	scratchBaseLow = 20 // on RDNA; the high half follows
	dieNumber      = 20 // on gfx942 and gfx950
	placeRegister  = 23 // HW_ID1, on RDNA
	cyclesRegister = 29
)

// hardwareField gives the bits that an s_getreg or an s_setreg names.
func hardwareField(in *isa.Inst) (offset, mask uint32) {
	offset = uint32(in.Imm >> 6 & 31)
	return offset, uint32(uint64(1)<<(in.Imm>>11+1)-1) << offset
}

// hardwareRegister translates those whose fields mean the same on both targets.
func (t *step) hardwareRegister() {
	const sharedRegisters, floatBits = 16, 0xff | saturates // the first of gfx9's are in all its members
	_, mask := hardwareField(t.Inst)
	sets, id, gfx9 := t.Is(isa.SetsHardware), t.HardwareRegister(), t.from.Generation() == 9
	switch {
	case gfx9 && id == dieNumber && !sets && t.from.Has(isa.CachePerDie) && !t.to.Has(isa.CachePerDie):
		t.Emit("s_mov_b32 %v, 0", t.Dst)
		return
	case !gfx9 && id&^1 == scratchBaseLow && sets:
		return
	case gfx9 && (id < sharedRegisters || t.from.Has(isa.CachePerDie) == t.to.Has(isa.CachePerDie)):
	case id == modeRegister && (t.to.Has(isa.IEEEMode) || mask&^floatBits == 0):
	case !gfx9 && !sets && (id == placeRegister || id == cyclesRegister || id&^1 == scratchBaseLow):
	default:
		t.Refuse("%s has no hardware register with the same fields", t.target)
	}
	switch {
	case !sets:
		t.Emit("%s %v, %#x", t.Name, t.Dst, t.Imm)
	case t.Dst.Kind == isa.None:
		t.Emit("%s %#x, %#x", t.Name, t.Imm, uint32(t.Src[0].Value))
	default:
		t.Emit("%s %#x, %v", t.Name, t.Imm, t.Dst)
	}
}
