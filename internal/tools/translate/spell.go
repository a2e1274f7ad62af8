package translate

import (
	"errors"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// This file spells out the instructions of CDNA that take many others: it has package lift give the meaning, and
// writes that in the target's simple ones. So each has one definition, whether it is run or translated.

func init() {
	const names = `v_cvt_(\w*_)?[bf][fp]8(_\w*)?`
	expansions = append(expansions,
		expansion{names, differIn(isa.FNUZ), (*step).spellOut},
		expansion{names + `|v_cvt_(scalef32_\w+|sr_\w+|f32_bf16|pk_b?f16_f32)|v_bitop3_\w+|v_ashr_pk_\w+|v_prng_b32|v_(pk_)?m(ax|in)imum3_\w+`, nil, (*step).spellOut},
		expansion{`v_dot2c?_f32_bf16|v_permlane\d\d_swap_b32|ds_read_b\d\d_tr_\w+`, nil, (*step).spellOut},
	)
}

func (t *step) spellOut() {
	if t.Product != nil && t.Precision != isa.Double && overlap(t.Dst, t.Src[0], t.Src[1], t.Src[3], t.Src[4]) {
		t.AllLanes(func(isa.Operand) { t.like("%v", t.factorsApart()) })
		return
	}
	if strings.Contains(t.Name, "_sr_") {
		t.rounds("its stochastic rounding may use other bits of the random number")
	}
	mode, unknown := t.mode()
	const floatMode = roundings | denormals
	if unknown&floatMode != 0 {
		t.Refuse("what stands for it depends on the float mode, which is not known here")
	}
	if unknown&saturates == 0 || !strings.HasPrefix(t.Name, "v_cvt_") {
		t.spellFor(mode)
		return
	}
	t.KeepingSCC(func() {
		bit := t.SGPRs(1)
		t.Emit("s_getreg_b32 %v, hwreg(HW_REG_MODE, 23, 1)", bit)
		for i, mode := range []uint32{mode, mode | saturates} {
			t.Emit("s_cmp_eq_u32 %v, %d", bit, i)
			t.Skip("s_cbranch_scc0", func() { t.Lending(func() { t.spellFor(mode) }) })
		}
	})
}

func (t *step) spellFor(mode uint32) {
	block, err := lift.Meaning(t.From, t.Inst, mode)
	if refusal, ok := errors.AsType[*lift.Refusal](err); ok {
		t.Refuse("%s", refusal.Reason)
	}
	// The IR's floats keep subnormals, and round to nearest.
	setMode := func(uint32) {}
	if mode&(roundings|denormals) != denormals && slices.ContainsFunc(block.Values, func(v *ir.Value) bool { return v.Op.Float() }) {
		setMode = func(to uint32) { t.Emit("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 8), %#x", to&0xff) }
	}
	setMode(denormals)
	if slices.ContainsFunc(block.Values, func(v *ir.Value) bool { return v.Op == ir.Table || v.Op == ir.Shuffle || v.Op == ir.MatMul }) {
		t.AllLanes(func(active isa.Operand) {
			if t.Product != nil || t.Unit == isa.DataShare { // which take no notice of EXEC
				active = isa.Operand{}
			}
			newSpeller(t, block).run(active)
		})
	} else {
		t.Lending(func() { newSpeller(t, block).run(isa.Operand{}) })
	}
	setMode(mode)
}
