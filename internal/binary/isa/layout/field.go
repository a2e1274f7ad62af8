// Package layout says where the fields of each instruction encoding lie, as the
// figures of the ISA manuals do. Which opcodes exist, and which of these fields
// each one uses, is in the generated tables of package isa.
package layout

import (
	"slices"
	"strconv"
	"strings"
)

// Words is an instruction's bits. The longest instruction has five words.
type Words [5]uint32

// Bit reads one bit.
func (w *Words) Bit(n int) bool { return w[n/32]>>(n%32)&1 != 0 }

// Or returns the bits that are set in w or x.
func (w Words) Or(x Words) Words {
	for i := range w {
		w[i] |= x[i]
	}
	return w
}

// Without returns the bits that are set in w and not in x.
func (w Words) Without(x Words) Words {
	for i := range w {
		w[i] &^= x[i]
	}
	return w
}

// Matches reports whether w equals want in the bits of mask.
func (w *Words) Matches(mask, want *Words) bool {
	for i := range w {
		if (w[i]^want[i])&mask[i] != 0 {
			return false
		}
	}
	return true
}

// span is a run of bits inside one word. One with no mask reads as zeros.
type span struct {
	word, shift, width uint8
	mask               uint32
}

// Field is a number scattered over an instruction, low bits first. The nil
// Field reads as zero and ignores writes.
type Field []span

// ParseField reads a list such as "60:59,14". A "-" stands for a bit that the
// encoding lacks. It panics on bad syntax: its input is part of the program.
func ParseField(spec string) Field {
	var f Field
	for part := range strings.SplitSeq(spec, ",") {
		if part == "-" {
			f = append(f, span{width: 1})
			continue
		}
		high, low, isRange := strings.Cut(part, ":")
		if !isRange {
			low = high
		}
		hi, lo := number(high), number(low)
		width := hi - lo + 1
		f = append(f, span{uint8(lo / 32), uint8(lo % 32), uint8(width), uint32(1<<width - 1)})
	}
	return f
}

func number(s string) int {
	n, err := strconv.ParseInt(s, 0, 64)
	if err != nil {
		panic("layout: " + err.Error())
	}
	return int(n)
}

// Get reads the field.
func (f Field) Get(w *Words) uint32 {
	var v uint32
	var at uint8
	for _, s := range f {
		v |= w[s.word] >> s.shift & s.mask << at
		at += s.width
	}
	return v
}

// Set writes the low bits of v to the field.
func (f Field) Set(w *Words, v uint32) {
	for _, s := range f {
		w[s.word] = w[s.word]&^(s.mask<<s.shift) | v&s.mask<<s.shift
		v >>= s.width
	}
}

// Width counts the field's bits.
func (f Field) Width() int {
	n := 0
	for _, s := range f {
		n += int(s.width)
	}
	return n
}

// Max is the field's value with all bits set.
func (f Field) Max() uint32 { return uint32(1<<f.Width() - 1) }

// Mask returns the bits that the field occupies.
func (f Field) Mask() Words {
	var w Words
	f.Set(&w, ^uint32(0))
	return w
}

// Overlaps reports whether the field has a bit in mask.
func (f Field) Overlaps(mask Words) bool { return f.Get(&mask) != 0 }

// Bits lists the numbers of the field's bits, low first.
func (f Field) Bits() []int {
	var bits []int
	for _, s := range f {
		for i := range int(s.width) {
			bits = append(bits, int(s.word)*32+int(s.shift)+i)
		}
	}
	return bits
}

// Named is a field and its name.
type Named struct {
	Name string
	Field
	// Varies marks a modifier of which each opcode uses its own choice and order of bits.
	Varies bool
}

// Encoding is one way to lay out an instruction.
type Encoding struct {
	Name        string
	Format      string // the name of an isa.Format
	Suffix      string // what LLVM adds to a mnemonic that has other encodings too
	Size        int    // in bytes, without a literal
	Literal     bool   // a literal may follow
	Mask, Match Words
	Opcode      Field
	// Operands holds the operand fields and, under names such as "src0.neg",
	// the bits that qualify them.
	Operands []Named
	// Modifiers holds the fields that are written after the operands, in the usual order.
	Modifiers []Named
}

// Field finds an operand or modifier field. It is nil if there is none.
func (e *Encoding) Field(name string) Field {
	for _, list := range [][]Named{e.Operands, e.Modifiers} {
		if i := slices.IndexFunc(list, func(n Named) bool { return n.Name == name }); i >= 0 {
			return list[i].Field
		}
	}
	return nil
}

// encoding builds an Encoding. The match is a list of bits=value; operands and
// modifiers are lists of name=bits, or name~bits for a modifier that Varies.
func encoding(name, format string, size int, match, opcode, operands, modifiers string) *Encoding {
	e := &Encoding{Name: name, Format: format, Size: size, Operands: fields(operands), Modifiers: fields(modifiers)}
	if opcode != "" {
		e.Opcode = ParseField(opcode)
	}
	for item := range strings.FieldsSeq(match) {
		bits, value, _ := strings.Cut(item, "=")
		f := ParseField(bits)
		e.Mask = e.Mask.Or(f.Mask())
		f.Set(&e.Match, uint32(number(value)))
	}
	return e
}

func fields(list string) []Named {
	var all []Named
	for item := range strings.FieldsSeq(list) {
		i := strings.IndexAny(item, "=~")
		all = append(all, Named{item[:i], ParseField(item[i+1:]), item[i] == '~'})
	}
	return all
}

func (e *Encoding) suffix(s string) *Encoding {
	e.Suffix = s
	return e
}

func (e *Encoding) literal(allowed bool) *Encoding {
	e.Literal = allowed
	return e
}
