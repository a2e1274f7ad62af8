package translate

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file takes DPP out of an instruction of gfx9 that the target does not have with it.

// rowBroadcast is the first of the controls row_newbcast, which gfx908 lacks.
const rowBroadcast = 0x150

// acrossLanes moves the first source as DPP would, and does the rest in the lanes that DPP would have written.
func (t *step) acrossLanes() {
	if t.SDst.Kind != isa.None || t.to == isa.GFX908 && t.DPP.Ctrl&^15 == rowBroadcast {
		t.Refuse("softwave does not expand it with this DPP control")
	}
	x := t.From.Text(t.Inst)
	controls := " " + strings.Join(x.Modifiers, " ")
	source := t.Src[0]
	if t.DPP.Ctrl&^15 != rowBroadcast && source.Dwords > 1 {
		t.Refuse("DPP cannot move a wide source in that way")
	}
	moved, zero, left := t.VGPRs(int(source.Dwords)), t.VGPRs(1), t.VGPRs(1)
	for i := range int(source.Dwords) {
		t.Emit("v_mov_b32_dpp %v, %v%s", part(moved, i, 1), part(source, i, 1), controls)
	}
	t.Emit("v_mov_b32 %v, 0", zero)
	t.Emit("v_mov_b32 %v, 1", left)
	t.Emit("v_mov_b32_dpp %v, %v%s", left, zero, controls)
	active, written := t.Mask(), t.Mask()
	t.Emit("v_cmp_eq_u32 %v, 0, %v", written, left)
	t.Emit("s_mov_b64 %v, exec", active)
	t.Emit("s_mov_b64 exec, %v", written)
	x.Suffix, x.Modifiers, x.Operands[1] = "", nil, x.Operands[1].Replace(moved)
	t.like("%v", x)
	t.Emit("s_mov_b64 exec, %v", active)
}
