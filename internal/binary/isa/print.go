package isa

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

// printer prints one instruction, or one half of a VOPD instruction.
type printer struct {
	*table
	form  *form
	words *layout.Words
}

// Print gives the assembly of a decoded instruction, as LLVM prints it. From
// gfx11 on that is with true16 register halves (-mattr=+real-true16).
func (target Target) Print(in *Inst) string {
	t, err := target.table()
	if err != nil || in.form == nil {
		return in.Name
	}
	text := printer{t, in.form, &in.words}.instruction(in)
	if in.Pair != nil {
		text += " :: " + target.Print(in.Pair)
	}
	return text
}

func (p printer) instruction(in *Inst) string {
	f := p.form
	var b strings.Builder
	b.WriteString(f.mnemonic)
	separator := " "
	offsetShown := false
	for i := range f.slots {
		s := &f.slots[i]
		o, _ := p.operand(f, s, p.words)
		var text string
		switch {
		case s.role == roleAddr && len(in.Image.Addr) > 0:
			text = registerList(in.Image.Addr)
		case s.role == roleSOffset && f.scalarOffset && o.Kind == None:
			text, offsetShown = p.numberText(&slot{typ: "signed", field: f.offset}, f.offset.Get(p.words)), true
			if text == "0x0" && (p.generation == 10 || p.generation == 11) {
				text = "null"
			}
		case o.Kind == None && p.vanishes(s), s.optional && s.kinds == "n" && o.Value == 0:
			continue
		case f.format == EXP && f.Field("compr").Get(p.words) != 0 && i > 0 && o.Kind != None:
			o.Index = uint16(f.slots[(i+1)/2].field.Get(p.words)) // each register holds two channels
			text = registerText(o)
		default:
			text = p.operandText(s, o)
		}
		b.WriteString(separator + text)
		if s.typ != "target" {
			separator = ", "
		}
	}
	for i := range f.modifiers {
		m := &f.modifiers[i]
		v := m.field.Get(p.words)
		shown := m.always || v != m.usual
		if f.scalarOffset && m.name == "offset" {
			_, immediate := p.scalarOffset(f, p.words)
			shown = !offsetShown && immediate && (v != 0 || p.generation == 9 || p.generation == 12)
		}
		if shown {
			b.WriteString(" " + p.modifierText(m, v))
		}
	}
	return b.String()
}

// vanishes reports whether an absent operand is left out, and not written as "off".
func (p printer) vanishes(s *slot) bool {
	return s.role == roleDst || s.optional || s.name == "saddr" && p.form.format == FLAT
}

func (p printer) modifierText(m *modifier, v uint32) string {
	if m.text == nil {
		return m.name
	}
	return m.text(p, m, v)
}

func registerList(list []Operand) string {
	if len(list) == 1 {
		return registerText(list[0])
	}
	texts := make([]string, len(list))
	for i, o := range list {
		texts[i] = registerText(o)
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

func (p printer) operandText(s *slot, o Operand) string {
	var text string
	switch {
	case s.kinds == "n":
		return p.numberText(s, uint32(o.Value))
	case o.Kind == Literal && p.form.format == SOPK:
		return new(slot).constantText(immediate32(uint32(o.Value)))
	case o.isConstant():
		text = s.constantText(o)
	case o.Kind == VGPR && o.High:
		text = registerText(o) + ".h"
	case o.Kind == VGPR && s.high != nil:
		text = registerText(o) + ".l"
	default:
		text = registerText(o)
	}
	if o.Abs {
		text = "|" + text + "|"
	}
	switch {
	case o.Sext:
		return "sext(" + text + ")"
	case o.Neg && o.isConstant() && !o.Abs:
		return "neg(" + text + ")"
	case o.Neg:
		return "-" + text
	}
	return text
}

// immediate32 is the constant that the value of s_setreg_imm32_b32 is printed as.
func immediate32(v uint32) Operand {
	if code, ok := new(slot).inlineCode(uint64(v)); ok {
		o, _ := new(table).scalarSource(code)
		return o
	}
	return Operand{Kind: Literal, Value: uint64(v)}
}
