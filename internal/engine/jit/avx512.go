package jit

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// With AVX-512, a slice is sixteen lanes. This file is where instructions then differ.

const (
	avx512Lanes = 16
	kReg        = 1 // the mask register that is free within an instruction or a stage
)

func (l *loopCompiler) avx512() bool { return l.width == avx512Lanes }

// vector emits an instruction on slices of some width.
func vector(a *x86.Asm, width int, op x86.Vex, reg, second x86.Reg, rm x86.Operand, imm ...byte) {
	if width == avx512Lanes {
		a.Evex(op, reg, second, rm, imm...)
	} else {
		a.Vex(op, reg, second, rm, imm...)
	}
}

func (l *loopCompiler) vector(op x86.Vex, reg, second x86.Reg, rm x86.Operand, imm ...byte) {
	vector(&l.Asm, l.width, op, reg, second, rm, imm...)
}

// width is the lanes in a slice of a loop.
func (c *compiler) width() int32 { return int32(c.loopLanes) }

// sliceOp emits an instruction on slices as wide as those of loops.
func (c *compiler) sliceOp(op x86.Vex, reg, second x86.Reg, rm x86.Operand, imm ...byte) {
	vector(&c.Asm, c.loopLanes, op, reg, second, rm, imm...)
}

// testZero sets the flags to Equal if such a slice is all zeros: `vptest r, r`, or `vptestmd k1, r, r; kortestw k1, k1`.
func (c *compiler) testZero(r x86.Reg) {
	if c.loopLanes == avx512Lanes {
		c.Evex(x86.Vptestmd, kReg, r, direct(r))
		c.Vex(x86.Kortestw, kReg, 0, direct(kReg))
	} else {
		c.Vex(x86.Vptest, r, 0, direct(r))
	}
}

// equalBits puts in RAX a bit for each lane in which two such slices are equal, with `vpcmpeqd`. It clobbers the first, or kReg.
func (c *compiler) equalBits(x x86.Reg, y x86.Operand) {
	if c.loopLanes == avx512Lanes {
		c.Evex(x86.Vpcmpeqd, kReg, x, y)
		c.Vex(x86.KmovwFrom, x86.RAX, 0, direct(kReg))
	} else {
		c.Vex(x86.Vpcmpeqd, x, x, y)
		c.Vex(x86.Vmovmskps, x86.RAX, 0, direct(x))
	}
}

// activeLanes fills a register with maskReg's bits as conditions, for such a slice at laneReg.
// It clobbers RAX and RDX, and with AVX-512 leaves the bits in kReg.
func (c *compiler) activeLanes(to x86.Reg) {
	if c.loopLanes == avx512Lanes {
		c.ShiftBy(x86.Shr, qword, x86.RAX, direct(maskReg), laneReg)
		c.Vex(x86.KmovwTo, kReg, 0, direct(x86.RAX))
		c.Evex(x86.Vpmovm2d, to, 0, direct(kReg))
	} else {
		c.Vex(x86.Vmovups, to, 0, c.sliceOfMask(direct(maskReg), 0))
	}
}

// productHalvesAVX512 gives the low and the high words of the products of the even and the odd lanes.
func (l *loopCompiler) productHalvesAVX512(evens, odds *vreg) *parts {
	p := new(parts)
	for i, words := range []byte{0x88, 0xdd} {
		p.halves[i] = l.op(unary, x86.Vpshufd, l.op(binary, x86.Vshufps, evens, odds).with(l, words)).with(l, middleSwapped)
	}
	return p
}

// pairsInOrder takes a register's pairs of lanes in the order given.
func (l *loopCompiler) pairsInOrder(x *vreg, order ...uint32) *vreg {
	var words []uint32
	for _, pair := range order {
		words = append(words, pair, 0)
	}
	return l.op(binary, x86.Vpermq512, l.inMemory(loaded, l.slice(words)), x)
}

// convertAVX512 is convert, for the conversions that change a value's width.
func (l *loopCompiler) convertAVX512(v *ir.Value, op x86.Vex) *parts {
	from := v.Args[0]
	if from.Type == ir.I64 {
		w := l.quads(from)
		joined := l.op(binary, x86.Vinsert256, l.op(unary, op, w[0]), l.op(unary, op, w[1])).with(l, 1)
		return one(l.pairsInOrder(joined, 0, 4, 1, 5, 2, 6, 3, 7))
	}
	x := l.halves(from)[0]
	if v.Op == ir.FromHalf {
		return one(l.op(unary, op, l.op(outward, x86.VpmovdwTo, x)))
	}
	ordered := l.pairsInOrder(x, 0, 2, 4, 6, 1, 3, 5, 7)
	return &parts{quads: [2]*vreg{l.op(unary, op, ordered), l.op(unary, op, l.op(outward, x86.Vextract256, ordered).with(l, 1))}}
}
