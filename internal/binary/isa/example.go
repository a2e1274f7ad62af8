package isa

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

// Examples returns an instruction for each encoding of a mnemonic, the shortest
// first. Every operand has registers of its own, from v2, a2 and s4 up; sources
// are vector registers where they can be, and no optional modifier is set. A
// VOPD instruction is paired with v_dual_mov_b32, and may be the Pair.
func (target Target) Examples(name string) []Inst {
	t, err := target.table()
	if err != nil {
		return nil
	}
	var all []Inst
	for _, f := range t.byName()[name] {
		in := Inst{words: f.blank()}
		next := registerCounter{vector: 2, scalar: 4}
		t.fillExample(f, &in.words, &next)
		if f.format == VOPD {
			mov := t.dualPartner(f, "v_dual_mov_b32")
			mov.Opcode.Set(&in.words, mov.opcode)
			// The halves must use different banks, and their results differ in parity.
			mov.Field("src0").Set(&in.words, codeVector+next.vector|1)
			mov.Field("vdst").Set(&in.words, next.vector|1+2)
		}
		if t.decode(&in) == nil {
			all = append(all, in)
		}
	}
	return all
}

// dualPartner finds the form of an instruction that can be the other half of f.
func (t *table) dualPartner(f *form, name string) *form {
	for _, other := range t.byName()[name] {
		if other.encoding == f.second || other.second == f.encoding {
			return other
		}
	}
	return nil
}

// blank is the instruction with no operand filled in and every modifier at its usual value.
func (f *form) blank() layout.Words {
	w := f.Match.Or(f.spare)
	f.Opcode.Set(&w, f.opcode)
	for _, m := range f.modifiers {
		if m.required {
			m.usual = 1
		}
		if !m.field.Overlaps(f.Mask) {
			m.field.Set(&w, m.usual)
		}
	}
	return w
}

type registerCounter struct{ vector, scalar uint32 }

func (t *table) fillExample(f *form, w *layout.Words, next *registerCounter) {
	for _, m := range f.modifiers {
		switch m.name {
		case "offen":
			m.field.Set(w, 1)
		case "dmask":
			m.field.Set(w, 1<<min(f.slots[0].dwords, 2)-1)
			if f.slots[0].dwords > 2 {
				m.field.Set(w, 1)
			}
		case "dpp_ctrl":
			m.field.Set(w, 0x1b) // reverse each four lanes
			if f.hasWideOperand() && t.Arch >= GFX90A {
				m.field.Set(w, 0x151) // the only kind of control that 64-bit operands have
			}
		case "glc", "sc0", "th": // some atomics exist only in the form that returns
			if strings.Contains(f.name, "_csub") || strings.Contains(f.name, "_sub_clamp") {
				m.field.Set(w, 1)
			}
		case "dpp8":
			m.field.Set(w, 0o67452301)
		}
	}
	for i := range f.slots {
		s := &f.slots[i]
		dwords := uint32(s.dwords)
		switch {
		case s.name == "literal":
			if w[f.Size/4] = 0x40490fdb; s.is16Bit() { // π
				w[f.Size/4] = 0x4248
			}
		case s.field == nil || s.kinds == "n" || s.returned && t.width(f, s, w) == 0:
		case s.takes('v') || s.takes('a'):
			s.field.Set(w, codeVector-s.bias+next.vector)
			s.enable.Set(w, 1)
			next.vector += (dwords + 1) &^ 1
			if f.class == Image && s.role == roleAddr && t.generation > 9 {
				fields, _ := t.imageAddressFields(f, w)
				in := Inst{Name: f.name}
				for _, field := range fields[1:min(len(fields), len(t.imageAddressParts(&in)))] {
					field.Set(w, next.vector)
					next.vector += 4
				}
			}
		case s.name == "saddr" && f.format == SCRATCH && f.Field("addr.enable") == nil:
			s.field.Set(w, t.offCode())
		case s.role == roleSOffset && f.scalarOffset:
			t.setScalarOffset(f, w, noRegister, 0)
		default:
			s.field.Set(w, next.scalar/s.scale)
			s.enable.Set(w, 1)
			next.scalar += (dwords + 3) &^ 3
		}
	}
}

func (f *form) hasWideOperand() bool {
	for _, s := range f.slots {
		if s.dwords > 1 && s.typ != "mask" {
			return true
		}
	}
	return false
}

// setScalarOffset is the inverse of scalarOffset, for a register, an offset or both.
func (t *table) setScalarOffset(f *form, w *layout.Words, code, offset uint32) {
	f.offset.Set(w, offset)
	register := f.Field("soffset")
	switch {
	case t.generation >= 10 && code == noRegister:
		register.Set(w, t.nullCode())
	case code != noRegister:
		register.Set(w, code)
		f.Field("soffset.enable").Set(w, 1)
	}
	f.Field("soffset.imm").Set(w, 1)
}
