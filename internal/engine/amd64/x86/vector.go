package x86

// Vex is a VEX-encoded instruction, on 256 bits unless made Short.
type Vex struct {
	prefix, space, code byte
	w, short            bool
	// For AVX-512: whether it works on 64-bit elements, and the size of its operand if that is not 64 bytes.
	quads bool
	reads uint8
	// Field is what goes in the register field of a shift by a constant.
	Field Reg
}

const (
	p66 = 1 + iota
	pF3
	pF2
)

const (
	x0F = 1 + iota
	x0F38
	x0F3A
)

func plain(code byte) Vex   { return Vex{space: x0F, code: code} }
func integer(code byte) Vex { return Vex{prefix: p66, space: x0F, code: code} }
func later(code byte) Vex   { return Vex{prefix: p66, space: x0F38, code: code} }
func withImm(code byte) Vex { return Vex{prefix: p66, space: x0F3A, code: code} }
func shiftImm(s Reg) Vex    { return Vex{prefix: p66, space: x0F, code: 0x72, Field: s} }

// Short is the instruction on 128 bits.
func (v Vex) Short() Vex {
	v.short = true
	return v
}

// Quad is an instruction that takes general registers, for those of either size.
func (v Vex) Quad(size Size) Vex {
	v.w = bool(size)
	return v
}

// Double is the f64 form of an f32 instruction, or the 64-bit form of a shift by a constant.
func (v Vex) Double() Vex {
	switch {
	case v.space == x0F && v.prefix == 0:
		v.prefix = p66
	case v.space == x0F38:
		v.w = true
	default:
		v.code++
	}
	return v.onQuads()
}

func (v Vex) onQuads() Vex {
	v.quads = true
	return v
}

func (v Vex) reading(bytes uint8) Vex {
	v.reads = bytes
	return v
}

// The instructions. Those named ...To have their destination in the operand.
var (
	Vmovups      = plain(0x10)
	VmovupsTo    = plain(0x11)
	Vmovhps      = plain(0x16).Short()
	VmovhpsTo    = plain(0x17).Short()
	VmovlpsTo    = plain(0x13).Short()
	Vmovd        = integer(0x6e).Short()
	VmovdTo      = integer(0x7e).Short()
	Vmovq        = Vex{prefix: pF3, space: x0F, code: 0x7e, short: true}
	Vmovmskps    = plain(0x50)
	Vunpcklps    = plain(0x14)
	Vunpckhps    = plain(0x15)
	Vshufps      = plain(0xc6)
	Vsqrtps      = plain(0x51)
	Vaddps       = plain(0x58)
	Vmulps       = plain(0x59)
	Vsubps       = plain(0x5c)
	Vminps       = plain(0x5d)
	Vdivps       = plain(0x5e)
	Vmaxps       = plain(0x5f)
	Vcmpps       = plain(0xc2)
	Vcvtps2pd    = plain(0x5a).reading(32)
	Vcvtdq2ps    = plain(0x5b)
	Vcvtpd2ps    = integer(0x5a).onQuads()
	Vcvttpd2dq   = integer(0xe6).onQuads()
	Vcvttps2dq   = Vex{prefix: pF3, space: x0F, code: 0x5b}
	Vcvtdq2pd    = Vex{prefix: pF3, space: x0F, code: 0xe6}.reading(32)
	Vpaddd       = integer(0xfe)
	Vpaddq       = integer(0xd4).onQuads()
	Vpsubq       = integer(0xfb).onQuads()
	Vpcmpeqq     = later(0x29).onQuads()
	Vpcmpgtq     = later(0x37).onQuads()
	Vpbroadcastb = later(0x78).reading(1)
	Vpbroadcastw = later(0x79).reading(2)
	Vpbroadcastq = later(0x59).onQuads().reading(8)
	VpextrbTo    = withImm(0x14).Short()
	VpextrwTo    = withImm(0x15).Short()
	Vpsubd       = integer(0xfa)
	Vpmuludq     = integer(0xf4).onQuads()
	Vpmaddwd     = integer(0xf5)
	Vpand        = integer(0xdb)
	Vpandn       = integer(0xdf)
	Vpor         = integer(0xeb)
	Vpxor        = integer(0xef)
	Vpcmpeqd     = integer(0x76)
	Vpcmpgtd     = integer(0x66)
	Vpsrld       = shiftImm(2)
	Vpsrad       = shiftImm(4)
	Vpsraw       = Vex{prefix: p66, space: x0F, code: 0x71, Field: 4}
	Vpslld       = shiftImm(6)
	Vpshufb      = later(0x00)
	Vcvtph2ps    = later(0x13).reading(32)
	Vpmuldq      = later(0x28).onQuads()
	Vpackusdw    = later(0x2b)
	VmaskmovpsTo = later(0x2e)
	Vpmovzxbd    = later(0x31).reading(16)
	Vpmovzxwd    = later(0x33).reading(32)
	Vpermd       = later(0x36)
	Vpminsd      = later(0x39)
	Vpminud      = later(0x3b)
	Vpmaxsd      = later(0x3d)
	Vpmaxud      = later(0x3f)
	Vpmulld      = later(0x40)
	Vpsrlvd      = later(0x45)
	Vpsravd      = later(0x46)
	Vpsllvd      = later(0x47)
	Vpbroadcastd = later(0x58).reading(4)
	Vfmadd132ps  = later(0x98)
	Vfmadd213ps  = later(0xa8)
	Vfmadd231ps  = later(0xb8)
	Vpermq       = Vex{prefix: p66, space: x0F3A, w: true}
	Vpblendd     = withImm(0x02)
	Vroundps     = withImm(0x08)
	VpextrdTo    = withImm(0x16).Short()
	Vinsertf128  = withImm(0x18)
	VextractTo   = withImm(0x19)
	Vcvtps2phTo  = withImm(0x1d).reading(32)
	Vblendvps    = withImm(0x4a)
)

// Vex emits an instruction with its register field, its second register (0 if
// it has none), its operand and any constant byte.
func (a *Asm) Vex(v Vex, reg, second Reg, rm Operand, imm ...byte) {
	ext, last := extensions(reg, rm), byte(^second&15)<<3|v.prefix
	if !v.short {
		last |= 4
	}
	switch {
	case v.w:
		a.Bytes(0xc4, ^ext<<5|v.space, 0x80|last)
	case ext&3 != 0 || v.space != x0F:
		a.Bytes(0xc4, ^ext<<5|v.space, last)
	default:
		a.Bytes(0xc5, ^ext>>2<<7|last)
	}
	a.Bytes(v.code)
	a.modRM(reg, rm, len(imm))
	a.Bytes(imm...)
}
