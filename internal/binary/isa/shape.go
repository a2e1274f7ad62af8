package isa

import (
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

// shape is the operands and modifiers that some instructions of an encoding share.
type shape struct {
	*encoding
	slots     []slot
	modifiers []modifier
	// spare is the value of the bits that nothing uses. Those in strict would
	// be modifiers of other instructions, so they must have that value.
	spare, strict layout.Words
	// scalarOffset says that soffset and offset are written as one operand, as in s_load.
	scalarOffset bool
}

// role is the field of Inst that an operand goes to.
type role uint8

const (
	roleSrc role = iota
	roleDst
	roleSDst
	roleImm
	roleAddr
	roleBase
	roleSOffset
	roleOffset
	roleData
	roleData1
	roleAtomic // Data, and Dst too if the atomic returns
	roleSampler
)

var roles = map[string]role{
	"vdst": roleDst, "sdst": roleDst, "vdata": roleDst, "sdata": roleDst, "vccdst": roleSDst, "simm": roleImm,
	"addr": roleAddr, "saddr": roleBase, "sbase": roleBase, "srsrc": roleBase, "soffset": roleSOffset,
	"ioffset": roleOffset, "data": roleData, "data1": roleData1, "ssamp": roleSampler,
}

// slot is one operand of a shape.
type slot struct {
	name   string
	field  layout.Field // nil if the opcode implies the operand
	role   role
	kinds  string
	typ    string
	dwords uint8
	scale  uint32 // the field counts registers in these steps
	// bias is what turns the field into a 9-bit source code: 256 where it can only name a vector register.
	bias uint32

	wide, double, returned, optional bool
	// shortEncoding says that the instruction is one word, so that a 64-bit literal can follow it.
	shortEncoding bool

	neg, abs, sext, acc, high, scalar, enable layout.Field
}

func (s *slot) takes(kind byte) bool { return strings.IndexByte(s.kinds, kind) >= 0 }

func (t *table) parseShape(e *encoding, heading string) *shape {
	s := &shape{encoding: e}
	used := e.Mask.Or(e.Opcode.Mask())
	for i, part := range strings.Split(heading, "|") {
		for item := range strings.FieldsSeq(part) {
			switch {
			case i == 0:
				o := t.parseSlot(e, item)
				s.slots = append(s.slots, o)
				for _, f := range []layout.Field{o.field, o.neg, o.abs, o.sext, o.acc, o.high} {
					used = used.Or(f.Mask())
				}
			case item[0] <= '9':
				s.spare = layout.ParseField(item).Mask()
			default:
				m := t.parseModifier(e, item)
				s.modifiers = append(s.modifiers, m)
				used = used.Or(m.field.Mask())
				s.scalarOffset = s.scalarOffset || e.format == SMEM && m.name == "offset"
			}
		}
	}
	if len(s.slots) == 0 && e.format != VOP3 {
		return s
	}
	for _, m := range e.Modifiers {
		s.strict = s.strict.Or(m.Mask())
	}
	for _, o := range e.Operands {
		if strings.HasSuffix(o.Name, ".neg") || strings.HasSuffix(o.Name, ".abs") || strings.HasSuffix(o.Name, ".sext") {
			s.strict = s.strict.Or(o.Mask())
		}
	}
	// Compilers differ in what they put in op_sel_hi for an absent source.
	s.strict = s.strict.Without(used).Without(e.opSelHi.Mask())
	return s
}

func (t *table) parseSlot(e *encoding, item string) slot {
	item, flags, _ := strings.Cut(item, "+")
	parts := strings.Split(item, ":")
	s := slot{name: parts[0], kinds: parts[1], typ: parts[2], field: e.Field(parts[0]), role: roles[parts[0]], dwords: 1, scale: 1}
	s.scalar, s.enable = e.Field(s.name+".scalar"), e.Field(s.name+".enable")
	s.shortEncoding = e.Size == 4
	if bits, err := strconv.Atoi(s.typ[1:]); err == nil && bits > 32 {
		s.dwords = uint8(bits / 32)
	}
	if s.typ == "mask" {
		s.dwords = uint8(t.Lanes / 32)
		if s.role == roleDst {
			s.role = roleSDst
		}
	}
	switch s.name {
	case "sbase":
		s.scale = 2
	case "srsrc", "ssamp":
		s.scale = 4
	}
	if s.field.Width() < 9 && (s.takes('v') || s.takes('a')) {
		s.bias = 256
	}
	qualifiers := map[string]*layout.Field{"neg": &s.neg, "abs": &s.abs, "sext": &s.sext, "acc": &s.acc, "high": &s.high}
	for flag := range strings.SplitSeq(flags, "+") {
		switch flag {
		case "":
		case "wide":
			s.wide = true
		case "double":
			s.wide, s.double = true, true
		case "returned":
			s.returned = true
		case "optional":
			s.optional = true
		case "store":
			s.role = roleData
		case "atomic":
			s.role = roleAtomic
		default:
			*qualifiers[flag] = e.Field(s.name + "." + flag)
		}
	}
	return s
}
