// Package x86 encodes the x86-64 instructions that the JIT uses.
package x86

import (
	"encoding/binary"
	"math/bits"
)

// Reg is the number of a general or a vector register.
type Reg uint8

// The general registers.
const (
	RAX Reg = iota
	RCX
	RDX
	RBX
	RSP
	RBP
	RSI
	RDI
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
)

// Label is a place in the code. The zero Label is none.
type Label int32

// Operand is a register or a memory address.
type Operand struct {
	Memory      bool
	Broadcast   bool // with AVX-512: the memory holds one element, for every lane
	Base, Index Reg
	Scale       uint8 // 0 if there is no index
	Disp        int32
	Label       Label // if set, the address is the label's, plus Disp
}

// Direct is a register as an operand.
func Direct(r Reg) Operand { return Operand{Base: r} }

// At is the memory at base + disp.
func At(base Reg, disp int32) Operand { return Operand{Memory: true, Base: base, Disp: disp} }

// AtLabel is the memory at a label.
func AtLabel(l Label) Operand { return Operand{Memory: true, Label: l} }

// Indexed adds index * scale to an address.
func (o Operand) Indexed(index Reg, scale uint8) Operand {
	o.Index, o.Scale = index, scale
	return o
}

// Plus adds a constant to an address.
func (o Operand) Plus(disp int32) Operand {
	o.Disp += disp
	return o
}

// Asm collects code. The zero value is ready.
type Asm struct {
	code   []byte
	labels []int64 // offsets in code; or addresses, if outside is set
	// outside marks the labels that are not in this code.
	outside map[Label]bool
	fixups  []fixup
}

// fixup is a 32-bit field that must reach a label from the end of its instruction.
type fixup struct {
	at, end int
	label   Label
}

// NewLabel makes a label, to be bound later.
func (a *Asm) NewLabel() Label {
	a.labels = append(a.labels, -1)
	return Label(len(a.labels))
}

// Bind puts a label at the next instruction.
func (a *Asm) Bind(l Label) { a.labels[l-1] = int64(len(a.code)) }

// Here makes a label at the next instruction.
func (a *Asm) Here() Label {
	l := a.NewLabel()
	a.Bind(l)
	return l
}

// Outside makes a label for an address within 2 GiB of where the code will be.
func (a *Asm) Outside(address uintptr) Label {
	l := a.NewLabel()
	if a.outside == nil {
		a.outside = map[Label]bool{}
	}
	a.labels[l-1], a.outside[l] = int64(address), true
	return l
}

// Len is the size of the code so far.
func (a *Asm) Len() int { return len(a.code) }

// Finish gives the code, for running at an address.
func (a *Asm) Finish(address uintptr) []byte {
	for _, f := range a.fixups {
		distance := a.labels[f.label-1] - int64(f.end)
		if a.outside[f.label] {
			distance -= int64(address)
		}
		field := a.code[f.at:]
		binary.LittleEndian.PutUint32(field, binary.LittleEndian.Uint32(field)+uint32(distance))
	}
	a.fixups = a.fixups[:0]
	return a.code
}

// Bytes appends bytes as they are.
func (a *Asm) Bytes(b ...byte) { a.code = append(a.code, b...) }

// Word appends 32 bits.
func (a *Asm) Word(w uint32) { a.code = binary.LittleEndian.AppendUint32(a.code, w) }

// Align pads with breakpoints to a multiple of n bytes.
func (a *Asm) Align(n int) {
	for len(a.code)%n != 0 {
		a.Bytes(0xcc)
	}
}

// relative appends a field that reaches a label, with some bytes of the instruction still to come.
func (a *Asm) relative(l Label, disp int32, toCome int) {
	a.fixups = append(a.fixups, fixup{len(a.code), len(a.code) + 4 + toCome, l})
	a.Word(uint32(disp))
}

func fits8(x int32) bool { return x == int32(int8(x)) }

func (a *Asm) modRM(reg Reg, rm Operand, toCome int) { a.scaledModRM(reg, rm, toCome, 1) }

func (a *Asm) scaledModRM(reg Reg, rm Operand, toCome int, unit int32) {
	field, base := byte(reg&7<<3), byte(rm.Base&7)
	switch {
	case !rm.Memory:
		a.Bytes(0xc0 | field | base)
		return
	case rm.Label != 0:
		a.Bytes(field | 5)
		a.relative(rm.Label, rm.Disp, toCome)
		return
	case rm.Disp%unit != 0 || !fits8(rm.Disp/unit):
		field |= 0x80
	case rm.Disp != 0 || base == 5:
		field |= 0x40
	}
	switch {
	case rm.Scale != 0:
		a.Bytes(field|4, byte(bits.TrailingZeros8(rm.Scale))<<6|byte(rm.Index&7<<3)|base)
	case base == 4:
		a.Bytes(field|4, 0x24)
	default:
		a.Bytes(field | base)
	}
	switch field >> 6 {
	case 1:
		a.Bytes(byte(rm.Disp / unit))
	case 2:
		a.Word(uint32(rm.Disp))
	}
}

// extensions is the fourth bits of an instruction's three registers.
func extensions(reg Reg, rm Operand) byte { return byte(reg>>3<<2 | rm.Index>>3<<1 | rm.Base>>3) }

// Offset is where a label has been bound.
func (a *Asm) Offset(l Label) int { return int(a.labels[l-1]) }

// Reset empties the code, and keeps its memory.
func (a *Asm) Reset() {
	clear(a.outside)
	a.code, a.labels, a.fixups = a.code[:0], a.labels[:0], a.fixups[:0]
}

// Pad adds instructions that do nothing, up to a multiple of n bytes.
func (a *Asm) Pad(n int) {
	for gap := -len(a.code) & (n - 1); gap > 0; gap -= min(gap, 8) {
		a.code = append(a.code, nops[min(gap, 8)]...)
	}
}

var nops = [...]string{
	1: "\x90", 2: "\x66\x90", 3: "\x0f\x1f\x00", 4: "\x0f\x1f\x40\x00", 5: "\x0f\x1f\x44\x00\x00",
	6: "\x66\x0f\x1f\x44\x00\x00", 7: "\x0f\x1f\x80\x00\x00\x00\x00", 8: "\x0f\x1f\x84\x00\x00\x00\x00\x00",
}
