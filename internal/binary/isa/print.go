package isa

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

// Text is an instruction's assembly, in parts.
type Text struct {
	// Name and Suffix make the mnemonic. The suffix, such as _e64, picks an encoding.
	Name, Suffix string
	Operands     []Word
	Modifiers    []string
}

// Word is an operand as it is written.
type Word struct {
	Text string
	Operand
	// Result says that it is Dst or SDst, or the data of an atomic that gives its result there.
	Result bool
}

// Replace gives the word with other registers, and the same modifiers.
func (w Word) Replace(with Operand) Word {
	w.Text = strings.Replace(w.Text, registerText(w.Operand), registerText(with), 1)
	w.Kind, w.Index = with.Kind, with.Index
	return w
}

func (x *Text) String() string {
	var b strings.Builder
	b.WriteString(x.Name + x.Suffix)
	for i, w := range x.Operands {
		if i > 0 && (i > 1 || !strings.HasPrefix(x.Name, "exp")) { // whose first operand is its target
			b.WriteByte(',')
		}
		b.WriteString(" " + w.Text)
	}
	for _, m := range x.Modifiers {
		b.WriteString(" " + m)
	}
	return b.String()
}

// String gives a register, or the bits of a constant of 32 bits, without modifiers.
func (o Operand) String() string {
	if o.isConstant() {
		return new(slot).constantText(o)
	}
	return registerText(o)
}

// printer prints one instruction, or one half of a VOPD instruction.
type printer struct {
	*table
	form  *form
	words *layout.Words
}

// Print gives the assembly of a decoded instruction, as LLVM prints it. From
// gfx11 on that is with true16 register halves (-mattr=+real-true16).
func (target Target) Print(in *Inst) string {
	text := target.Text(in).String()
	if in.Pair != nil {
		text += " :: " + target.Print(in.Pair)
	}
	return text
}

// Text gives the parts of what Print does, without those of the instruction's Pair.
func (target Target) Text(in *Inst) *Text {
	t, err := target.table()
	if err != nil || in.form == nil {
		return &Text{Name: in.Name}
	}
	return printer{t, in.form, &in.words}.instruction(in)
}

func (p printer) instruction(in *Inst) *Text {
	f := p.form
	x := &Text{Name: f.name, Suffix: f.mnemonic[len(f.name):], Operands: make([]Word, 0, len(f.slots))}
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
		x.Operands = append(x.Operands, Word{text, o, s.role == roleDst || s.role == roleSDst || s.role == roleAtomic && in.Returns()})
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
			x.Modifiers = append(x.Modifiers, p.modifierText(m, v))
		}
	}
	return x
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
