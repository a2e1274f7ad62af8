package jit

import "github.com/softwave-gpu/softwave/internal/engine/jit/x86"

// With AVX-512, a loop keeps conditions in mask registers, and makes a vector of one
// only for an instruction that needs one.

var maskOps = map[x86.Vex]x86.Vex{x86.Vpand: x86.Kandw, x86.Vpandn: x86.Kandnw, x86.Vpor: x86.Korw, x86.Vpxor: x86.Kxorw}

// giveMask finds a mask register for a vreg, taking it if need be from the one that is needed last.
func (l *loopCompiler) giveMask(r *vreg) x86.Reg {
	best := x86.Reg(kReg + 1)
	for k := best; int(k) < len(l.masks) && l.masks[best] != nil; k++ {
		if other := l.masks[k]; other == nil || other.uses == 0 {
			best, l.masks[k] = k, nil
		} else if other.next > l.masks[best].next {
			best = k
		}
	}
	if old := l.masks[best]; old != nil {
		if old.from == masked {
			l.inRegister(old)
			old.from = computed
		}
		old.mask = 0
	}
	l.masks[best], r.mask = r, best
	return best
}

// maskDestination is destination, for a result that is a condition. Its sources must have been fetched.
func (l *loopCompiler) maskDestination(in *instruction) x86.Reg {
	// Sources stay where they are until the mask has been found, which may take a vector register.
	k := l.giveMask(in.dst)
	in.dst.from = masked
	l.retire(in)
	return k
}

// inMask gives the mask register that holds a vreg's condition, with `vpmovd2m` if need be.
func (l *loopCompiler) inMask(r *vreg) x86.Reg {
	if r.mask == 0 {
		from := l.inRegister(r)
		l.Evex(x86.Vpmovd2m, l.giveMask(r), 0, direct(from))
	}
	return r.mask
}

// encodeAVX512 encodes the instructions that use a mask register, and says whether this is one.
func (l *loopCompiler) encodeAVX512(in *instruction) bool {
	switch {
	case in.op == x86.Vcmpps.Double():
		first, second := l.inRegister(in.src[0]), l.anywhere(in.src[1])
		l.Evex(in.op, kReg, first, second, in.imm...)
		l.Evex(x86.Vpmovm2d.Like(in.op), l.destination(in), 0, direct(kReg))
	case in.op.Compares():
		first, second := l.inRegister(in.src[0]), l.anywhere(in.src[1])
		l.Evex(in.op, l.maskDestination(in), first, second, in.imm...)
	case in.form == blend:
		condition, ifFalse, ifTrue := l.inMask(in.src[2]), l.inRegister(in.src[0]), l.anywhere(in.src[1])
		l.Masked(x86.Vpblendmd, condition, l.destination(in), ifFalse, ifTrue)
	case in.form == unballot:
		mask, k := in.address.Plus(int32(in.slice)*avx512Lanes/8), l.maskDestination(in)
		if l.rolled {
			l.Op(x86.Mov, dword, x86.RAX, direct(laneReg))
			l.ShiftImm(x86.Shr, dword, x86.RAX, 3)
			mask = mask.Indexed(x86.RAX, 1)
		}
		l.Vex(x86.Kmovw, k, 0, mask)
	default:
		return l.encodeLogic(in)
	}
	return true
}

// encodeLogic encodes logic on conditions that are in mask registers.
func (l *loopCompiler) encodeLogic(in *instruction) bool {
	op, logic := maskOps[in.op]
	if !logic {
		return false
	}
	x, y := in.src[0], in.src[1]
	if x.from == masked && y.from == masked {
		first, second := x.mask, y.mask
		l.Vex(op, l.maskDestination(in), first, direct(second))
		return true
	}
	if y.from == masked {
		x, y = y, x
	}
	if op != x86.Kandw || x.from != masked {
		return false
	}
	from := l.anywhere(y)
	l.Masked(x86.Vmovups, x.mask|x86.Zeroing, l.destination(in), 0, from)
	return true
}

// maskBits puts in RAX a bit for each lane of a condition, with `vmovmskps` or `kmovw`.
func (l *loopCompiler) maskBits(r *vreg) {
	if l.avx512() {
		l.Vex(x86.KmovwFrom, x86.RAX, 0, direct(l.inMask(r)))
	} else {
		l.Vex(x86.Vmovmskps, x86.RAX, 0, direct(l.inRegister(r)))
	}
}
