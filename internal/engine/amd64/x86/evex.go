package x86

import "cmp"

// This file is AVX-512: 32 registers of 512 bits, and mask registers.

// The instructions that have no VEX form, or another one. Comparisons keep
// their opcodes, but name a mask register in their register field.
var (
	Vpmovm2d    = Vex{prefix: pF3, space: x0F38, code: 0x38}
	Vpmovd2m    = Vex{prefix: pF3, space: x0F38, code: 0x39}
	Vpblendmd   = later(0x64)
	VpmovdwTo   = Vex{prefix: pF3, space: x0F38, code: 0x33, reads: 32}
	Vinsert256  = Vex{prefix: p66, space: x0F3A, code: 0x1a, w: true, reads: 32}
	Vextract256 = Vex{prefix: p66, space: x0F3A, code: 0x1b, w: true, reads: 32}
	VpmovdbTo   = Vex{prefix: pF3, space: x0F38, code: 0x31, reads: 16}
	Vpermi2d    = later(0x76)
	Vptestmd    = later(0x27)
	Vpcmpud     = withImm(0x1e)
	Vpcmpuq     = withImm(0x1e).onQuads()
	Vpblendmq   = later(0x64).onQuads()
	Vpmullq     = later(0x40).onQuads()
	Vpsraq      = shiftImm(4).onQuads()
	Vpternlogd  = withImm(0x25)
	Vpdpwssd    = later(0x52)
	Vinsert128  = withImm(0x18).reading(16)
	Vextract128 = withImm(0x19).reading(16)
	// These two take a general register.
	VpbroadcastdFrom = later(0x7c)
	VpbroadcastqFrom = later(0x7c).onQuads()

	// These work on 16 bits of mask registers, and are VEX.
	Kmovw      = plain(0x90).Short()
	KmovwStore = plain(0x91).Short()
	KmovwTo    = plain(0x92).Short() // from a general register
	KmovwFrom  = plain(0x93).Short()
	Kandw      = plain(0x41)
	Kandnw     = plain(0x42)
	Korw       = plain(0x45)
	Kxorw      = plain(0x47)
	Knotw      = plain(0x44).Short()
	Kunpckbw   = integer(0x4b)
	Kshiftrw   = Vex{prefix: p66, space: x0F3A, code: 0x30, w: true, short: true}
)

// Zeroing, added to a mask register, clears the lanes that it leaves out.
const Zeroing Reg = 0x80

// Evex is Vex on 512 bits.
func (a *Asm) Evex(v Vex, reg, second Reg, rm Operand, imm ...byte) {
	a.Masked(v, 0, reg, second, rm, imm...)
}

// Masked is Evex under a mask register, of which 0 is none.
func (a *Asm) Masked(v Vex, mask, reg, second Reg, rm Operand, imm ...byte) {
	if !rm.Memory {
		rm.Index = rm.Base >> 4 << 3 // the fifth bit goes where an index has its fourth
	}
	rm.Base &= 15
	var w byte
	if v.w || v.quads {
		w = 0x80
	}
	// A displacement of one byte counts operands.
	last, unit := byte(0x40), cmp.Or(int32(v.reads), 64)
	if rm.Broadcast {
		last, unit = 0x50, int32(v.ElementBytes())
	}
	a.Bytes(0x62, ^extensions(reg&15, rm)<<5|byte(^reg&16)|v.space, w|byte(^second&15)<<3|4|v.prefix,
		last|byte(^second&16)>>1|byte(mask), v.code)
	a.scaledModRM(reg, rm, len(imm), unit)
	a.Bytes(imm...)
}

// ElementBytes is the size of what an Operand that is a Broadcast must hold.
func (v Vex) ElementBytes() int {
	if v.w || v.quads {
		return 8
	}
	return 4
}

// Broadcasts says whether the instruction can take such an operand.
func (v Vex) Broadcasts() bool {
	return v.reads == 0 && v != Vmovups && v != Vpmaddwd && v != Vpshufb && v != Vpsraw
}
