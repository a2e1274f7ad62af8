package isa

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

// modifier is one modifier of a shape.
type modifier struct {
	syntax
	name     string
	field    layout.Field
	variant  string // which names th has
	required bool
	signed   bool
}

// syntax says how a modifier is written and where it goes in an Inst.
type syntax struct {
	// text prints a value. With none, the modifier is a bare word.
	text   func(p printer, m *modifier, v uint32) string
	apply  func(in *Inst, v int32)
	usual  uint32 // the value when it is not written
	always bool   // it is printed even then
	limit  uint32 // if not zero, values must be below this
	list   bool   // written as one number for each bit
}

func (m *modifier) number(v uint32) int32 {
	if m.signed {
		return signExtend(v, m.field.Width())
	}
	return int32(v)
}

func (t *table) parseModifier(e *encoding, item string) modifier {
	var m modifier
	item, m.required = strings.CutSuffix(item, "!")
	item, m.variant, _ = strings.Cut(item, "/")
	item, usual, _ := strings.Cut(item, "=")
	name, bits, varies := strings.Cut(item, "@")
	m.name, m.syntax, m.field = name, syntaxes[name], e.Field(name)
	if varies {
		m.field = layout.ParseField(bits)
	}
	if n, err := strconv.Atoi(usual); err == nil {
		m.usual = uint32(n)
	}
	m.always = m.always || e.Name == "mfma_scale" && name == "op_sel_hi"
	m.signed = name == "offset" && e.format != DS &&
		(t.generation >= 12 || e.format == SMEM || e.format == GLOBAL || e.format == SCRATCH)
	return m
}

func decimal(_ printer, m *modifier, v uint32) string { return fmt.Sprint(m.name, ":", m.number(v)) }

func hexadecimal(_ printer, m *modifier, v uint32) string {
	return fmt.Sprintf("%s:%#x", m.name, m.number(v))
}

// numberList prints count numbers of the given width, lowest first.
func numberList(v uint32, count, width int) string {
	list := make([]string, count)
	for i := range list {
		list[i] = fmt.Sprint(v >> (i * width) & (1<<width - 1))
	}
	return "[" + strings.Join(list, ",") + "]"
}

func bitList(_ printer, m *modifier, v uint32) string {
	return m.name + ":" + numberList(v, m.field.Width(), 1)
}

// named is the syntax of a modifier whose values have names.
func named(prefix, names string, apply func(*Inst, int32)) syntax {
	list := strings.Fields(names)
	return syntax{apply: apply, limit: uint32(len(list)), text: func(_ printer, m *modifier, v uint32) string {
		return m.name + ":" + prefix + list[v]
	}}
}

func (s syntax) alwaysPrinted(usual uint32) syntax {
	s.always, s.usual = true, usual
	return s
}

func selection(operand func(*Inst) *Operand) syntax {
	return named("", "BYTE_0 BYTE_1 BYTE_2 BYTE_3 WORD_0 WORD_1 DWORD",
		func(in *Inst, v int32) { operand(in).Sel = Sel((v + 1) % 7) }).alwaysPrinted(6)
}

func cacheBit(bit int) syntax {
	return syntax{apply: func(in *Inst, v int32) { in.Cache |= uint8(v) << bit }}
}

func flag(field func(*Inst) *bool) syntax {
	return syntax{apply: func(in *Inst, v int32) { *field(in) = v != 0 }}
}

func small(field func(*Inst) *uint8) syntax {
	return syntax{text: decimal, apply: func(in *Inst, v int32) { *field(in) = uint8(v) }}
}

func (s syntax) printed(text func(printer, *modifier, uint32) string) syntax {
	s.text = text
	return s
}

func matrixFormat(i int) syntax {
	return named("MATRIX_FMT_", "FP8 BF8 FP6 BF6 FP4", func(in *Inst, v int32) { in.Matrix.Format[i] = uint8(v) })
}

func matrixScale(i int) syntax {
	return named("MATRIX_SCALE_", "ROW0 ROW1", func(in *Inst, v int32) { in.Matrix.ScaleRow[i] = uint8(v) })
}

func matrixScaleFormat(i int) syntax {
	return named("MATRIX_SCALE_FMT_", "E8 E5M3 E4M3", func(in *Inst, v int32) { in.Matrix.ScaleFormat[i] = uint8(v) })
}

// syntaxes holds every modifier but the bare words that change nothing in an Inst.
var syntaxes = map[string]syntax{
	"clamp":     flag(func(in *Inst) *bool { return &in.Clamp }),
	"omod":      small(func(in *Inst) *uint8 { return &in.Omod }).printed(omodText),
	"bitop3":    small(func(in *Inst) *uint8 { return &in.Bitop3 }).printed(bitop3Text),
	"byte_sel":  small(func(in *Inst) *uint8 { return &in.ByteSel }),
	"scale_sel": small(func(in *Inst) *uint8 { return &in.ScaleSel }),
	"op_sel":    {text: bitList, list: true},
	"op_sel_hi": {text: bitList, list: true},
	"neg_lo":    {text: bitList, list: true},
	"neg_hi":    {text: bitList, list: true},

	"cbsz":               small(func(in *Inst) *uint8 { return &in.CBSZ }),
	"abid":               small(func(in *Inst) *uint8 { return &in.ABID }),
	"blgp":               small(func(in *Inst) *uint8 { return &in.BLGP }),
	"neg":                {text: bitList, list: true, apply: func(in *Inst, v int32) { in.BLGP, in.NegLo = uint8(v), uint8(v) }},
	"index_key":          small(func(in *Inst) *uint8 { return &in.IndexKey }),
	"matrix_a_fmt":       matrixFormat(0),
	"matrix_b_fmt":       matrixFormat(1),
	"matrix_a_scale":     matrixScale(0),
	"matrix_b_scale":     matrixScale(1),
	"matrix_a_scale_fmt": matrixScaleFormat(0),
	"matrix_b_scale_fmt": matrixScaleFormat(1),

	"dst_sel":    selection(func(in *Inst) *Operand { return &in.Dst }),
	"src0_sel":   selection(func(in *Inst) *Operand { return &in.Src[0] }),
	"src1_sel":   selection(func(in *Inst) *Operand { return &in.Src[1] }),
	"dst_unused": named("UNUSED_", "PAD SEXT PRESERVE", func(in *Inst, v int32) { in.DstUnused = Unused(v) }).alwaysPrinted(2),

	"dpp_ctrl":   {text: dppText, always: true, apply: func(in *Inst, v int32) { in.DPP.Kind, in.DPP.Ctrl = DPP16, uint32(v) }},
	"dpp8":       {text: dpp8Text, always: true, apply: func(in *Inst, v int32) { in.DPP.Kind, in.DPP.Ctrl = DPP8, uint32(v) }},
	"row_mask":   small(func(in *Inst) *uint8 { return &in.DPP.RowMask }).printed(hexadecimal).alwaysPrinted(15),
	"bank_mask":  small(func(in *Inst) *uint8 { return &in.DPP.BankMask }).printed(hexadecimal).alwaysPrinted(15),
	"bound_ctrl": flag(func(in *Inst) *bool { return &in.DPP.BoundCtrl }).printed(decimal),
	"fi":         flag(func(in *Inst) *bool { return &in.DPP.FetchInactive }).printed(decimal),

	"offset":       {text: offsetText, apply: func(in *Inst, v int32) { in.Offset = v }},
	"offset0":      {text: decimal, apply: func(in *Inst, v int32) { in.Offset = v }},
	"offset1":      {text: decimal, apply: func(in *Inst, v int32) { in.Offset1 = v }},
	"offen":        flag(func(in *Inst) *bool { return &in.Offen }),
	"idxen":        flag(func(in *Inst) *bool { return &in.Idxen }),
	"lds":          flag(func(in *Inst) *bool { return &in.LDS }),
	"gds":          flag(func(in *Inst) *bool { return &in.GDS }),
	"tfe":          flag(func(in *Inst) *bool { return &in.TFE }),
	"scale_offset": flag(func(in *Inst) *bool { return &in.ScaleOffset }),
	"format":       {text: formatText, usual: 1, apply: func(in *Inst, v int32) { in.BufferFormat = uint8(v) }},
	"glc":          cacheBit(0),
	"sc0":          cacheBit(0),
	"slc":          cacheBit(1),
	"nt":           cacheBit(1),
	"dlc":          cacheBit(2),
	"scc":          cacheBit(3),
	"sc1":          cacheBit(3),
	"th":           cacheBit(0).printed(temporalHintText),
	"scope":        named("SCOPE_", "CU SE DEV SYS", func(in *Inst, v int32) { in.Scope = uint8(v) }),

	"dmask": small(func(in *Inst) *uint8 { return &in.Image.DMask }).printed(hexadecimal),
	"dim":   small(func(in *Inst) *uint8 { return &in.Image.Dim }).printed(dimText).alwaysPrinted(0),
	"unorm": flag(func(in *Inst) *bool { return &in.Image.Unorm }),
	"da":    flag(func(in *Inst) *bool { return &in.Image.DA }),
	"r128":  flag(func(in *Inst) *bool { return &in.Image.R128 }),
	"a16":   flag(func(in *Inst) *bool { return &in.Image.A16 }),
	"d16":   flag(func(in *Inst) *bool { return &in.Image.D16 }),
	"lwe":   flag(func(in *Inst) *bool { return &in.Image.LWE }),

	"wait_exp":     {text: decimal, always: true},
	"wait_vdst":    {text: decimal, always: true},
	"wait_va_vdst": {text: decimal, always: true},
	"wait_vm_vsrc": {text: decimal, always: true},
}

func omodText(_ printer, _ *modifier, v uint32) string {
	return [...]string{"mul:1", "mul:2", "mul:4", "div:2"}[v]
}

func bitop3Text(p printer, m *modifier, v uint32) string {
	if v <= 10 {
		return decimal(p, m, v)
	}
	return hexadecimal(p, m, v)
}

func dimText(_ printer, _ *modifier, v uint32) string { return "dim:SQ_RSRC_IMG_" + dimensions[v].name }

func dpp8Text(_ printer, _ *modifier, v uint32) string { return "dpp8:" + numberList(v, 8, 3) }

func dppText(p printer, _ *modifier, v uint32) string {
	group, n := v>>4, v&15
	old := p.generation == 9
	switch {
	case v <= 0xff:
		return "quad_perm:" + numberList(v, 4, 2)
	case group <= 0x12 && n != 0:
		return fmt.Sprint([...]string{"row_shl:", "row_shr:", "row_ror:"}[group-0x10], n)
	case group == 0x13 && n%4 == 0 && old:
		return [...]string{"wave_shl:1", "wave_rol:1", "wave_shr:1", "wave_ror:1"}[n/4]
	case group == 0x14 && (n < 2 || n < 4 && old):
		return [...]string{"row_mirror", "row_half_mirror", "row_bcast:15", "row_bcast:31"}[n]
	case group == 0x15 && !old:
		return fmt.Sprint("row_share:", n)
	case group == 0x15 && p.Arch >= GFX90A:
		return fmt.Sprint("row_newbcast:", n)
	case group == 0x16 && !old:
		return fmt.Sprint("row_xmask:", n)
	}
	return fmt.Sprintf("dpp_ctrl:%#x", v) // reserved
}

func formatText(p printer, m *modifier, v uint32) string {
	if name, ok := p.symbols["format"][v]; ok {
		return "format:" + name
	}
	return decimal(p, m, v)
}

func offsetText(p printer, m *modifier, v uint32) string {
	switch {
	case p.form.format == SMEM:
		return hexadecimal(p, m, v)
	case p.form.name == "ds_swizzle_b32":
		return "offset:" + swizzleText(v)
	}
	return decimal(p, m, v)
}

func temporalHintText(p printer, m *modifier, v uint32) string {
	scope := p.form.Field("scope").Get(p.words)
	names := [...]string{"RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", ""}
	switch m.variant {
	case "store":
		names[3], names[7] = "WB", "NT_WB"
	case "atomic":
		names = [...]string{"RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "CASCADE_RT", "CASCADE_NT", "CASCADE_NT"}
		if v >= 4 && scope < 2 {
			return fmt.Sprintf("th:TH_ATOMIC_%#x", v)
		}
	}
	if v == 3 && scope == 3 && m.variant != "atomic" {
		names[3] = "BYPASS"
	}
	if names[v] == "" {
		return hexadecimal(p, m, v)
	}
	return "th:TH_" + strings.ToUpper(m.variant) + "_" + names[v]
}
