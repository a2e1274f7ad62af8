package x86

// This file is AVX-512: 32 registers of 512 bits, and mask registers.

// The instructions that have no VEX form, or another one. Comparisons keep
// their opcodes, but name a mask register in their register field.
var (
	Vpmovm2d    = Vex{prefix: pF3, space: x0F38, code: 0x38}
	Vpmovd2m    = Vex{prefix: pF3, space: x0F38, code: 0x39}
	Vpblendmd   = later(0x64)
	VpmovdwTo   = Vex{prefix: pF3, space: x0F38, code: 0x33, reads: 32}
	Vpermq512   = Vex{prefix: p66, space: x0F38, code: 0x36, w: true}
	Vinsert256  = Vex{prefix: p66, space: x0F3A, code: 0x1a, w: true, reads: 32}
	Vextract256 = Vex{prefix: p66, space: x0F3A, code: 0x1b, w: true, reads: 32}
	Vpshufd     = integer(0x70)
	VpmovdbTo   = Vex{prefix: pF3, space: x0F38, code: 0x31, reads: 16}
	Vpermi2d    = later(0x76)
	Vptestmd    = later(0x27)
	Vpcmpud     = withImm(0x1e)

	// These work on 16 bits of mask registers, and are VEX.
	Kmovw     = plain(0x90).Short()
	KmovwTo   = plain(0x92).Short() // from a general register
	KmovwFrom = plain(0x93).Short()
	Kortestw  = plain(0x98).Short()
	Kandw     = plain(0x41)
	Kandnw    = plain(0x42)
	Korw      = plain(0x45)
	Kxorw     = plain(0x47)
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
	const bits512 = 0x40
	a.Bytes(0x62, ^extensions(reg&15, rm)<<5|byte(^reg&16)|v.space, w|byte(^second&15)<<3|4|v.prefix,
		bits512|byte(^second&16)>>1|byte(mask), v.code)
	// A displacement of one byte counts whole operands.
	unit := int32(v.reads)
	if unit == 0 {
		unit = 64
	}
	a.scaledModRM(reg, rm, len(imm), unit)
	a.Bytes(imm...)
}
