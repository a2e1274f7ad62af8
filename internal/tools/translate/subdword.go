package translate

import (
	"regexp"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file expands SDWA, with which an instruction works on parts of registers. It is gone from gfx11 on.

func selected(s isa.Sel) (offset, width int) {
	if s >= isa.Word0 {
		return 16 * int(s-isa.Word0), 16
	}
	return 8 * int(s-isa.Byte0), 8
}

// shortResult matches the mnemonics whose results have 16 bits.
var shortResult = regexp.MustCompile(`^v_([a-z_]+_[fiub]16(_[fiu]\d\d)?|sat_pk_u8_i16)$`)

func extraction(signed bool) string {
	if signed {
		return "v_bfe_i32"
	}
	return "v_bfe_u32"
}

func (t *step) subDword() {
	x := t.renamed(t.Inst)
	modifier(x, "dst_sel", "dst_unused", "src0_sel", "src1_sel")
	sel := t.Dst.Sel
	if sel == isa.Whole && t.Dst.Kind == isa.VGPR && shortResult.MatchString(t.Name) && !strings.HasPrefix(t.Name, "v_cvt_pk") { // the other encodings keep the high half
		sel = isa.Word0
	}
	sources := x.Operands[slices.IndexFunc(append(x.Operands, isa.Word{}), func(w isa.Word) bool { return !w.Result }):]
	for i, o := range t.Src[:min(len(sources), 2)] {
		w := &sources[i]
		if o.Sext {
			w.Text = strings.TrimSuffix(strings.TrimPrefix(w.Text, "sext("), ")")
		}
		if o.Sel == isa.Whole {
			continue
		} else if o.Kind == isa.InlineFloat {
			t.Refuse("softwave does not take a part of a float constant")
		}
		offset, width := selected(o.Sel)
		whole, field := part(o, 0, 1), t.VGPRs(1)
		t.Emit("%s %v, %v, %d, %d", extraction(o.Sext), field, whole, offset, width)
		w.Text = strings.Replace(w.Text, whole.String(), field.String(), 1)
	}
	if sel == isa.Whole {
		t.write(x.String())
		return
	}
	to, result := part(t.Dst, 0, 1), t.VGPRs(1)
	x.Operands[0] = wordOf(result)
	t.write(x.String())
	offset, width := selected(sel)
	if t.DstUnused == isa.UnusedSext && t.Dst.Sel != isa.Whole {
		t.Emit("v_bfe_i32 %[1]v, %[1]v, 0, %d", result, width)
		t.Emit("v_lshlrev_b32 %v, %d, %v", to, offset, result)
		return
	}
	// v_perm_b32 numbers the bytes of its second source from 0, and those of its first from 4.
	selector, mask := uint32(0x0c0c0c0c), uint32(1<<width-1)
	if t.DstUnused == isa.UnusedPreserve && t.Dst.Sel != isa.Whole {
		selector = 0x03020100
	}
	t.Emit("v_perm_b32 %v, %v, %[1]v, %#[3]x", to, result, selector&^(mask<<offset)|0x0504&mask<<offset)
}
