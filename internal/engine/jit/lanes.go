package jit

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// shuffle gives each lane another's element. It clobbers RAX, laneReg and vector registers 0 to 5.
//
//	for known lanes:  vpermd of each slice that is read, and vpblendd
//	for others:       for each lane: mov eax, [lane number];  vpbroadcastd [from + 4*rax];  vpblendd
func (c *compiler) shuffle(v *ir.Value) {
	from, to, lanes := c.lanesOf(v.Args[0]), c.lanesOf(v), c.block.Lanes
	if c.loopLanes == avx512Lanes {
		c.shuffleAVX512(from, to, v.Args[1])
		return
	}
	if pattern := v.Args[1]; pattern.Op == ir.Table {
		for first := 0; first < lanes; first += avx2Lanes {
			c.permute(from, [avx2Lanes]uint32(pattern.Aux.(*[64]uint32)[first:]))
			c.Vex(x86.VmovupsTo, 0, 0, to.Plus(int32(4*first)))
		}
		return
	}
	c.eachSlice(false, func() {
		for lane := range int32(avx2Lanes) {
			c.Op(x86.Mov, dword, x86.RAX, current(c.lanesOf(v.Args[1])).Plus(4*lane))
			c.Imm(x86.And, dword, direct(x86.RAX), int32(lanes-1))
			if c.Vex(x86.Vpbroadcastd, x86.Reg(min(lane, 1)), 0, from.Indexed(x86.RAX, 4)); lane > 0 {
				c.Vex(x86.Vpblendd, 0, 0, direct(1), 1<<lane)
			}
		}
		c.Vex(x86.VmovupsTo, 0, 0, current(to))
	})
}

// permute fills register 0 with the given lanes of a vector, a slice of it at a time.
func (c *compiler) permute(from x86.Operand, lanes [avx2Lanes]uint32) {
	var takers [64 / avx2Lanes]byte
	inPlace := true
	for i, lane := range lanes {
		inPlace = inPlace && int(lane)%avx2Lanes == i
		takers[int(lane)%c.block.Lanes/avx2Lanes] |= 1 << i
		lanes[i] %= avx2Lanes
	}
	fetch, order := x86.Vmovups, x86.Reg(0)
	if !inPlace {
		fetch, order = x86.Vpermd, 2
		c.Vex(x86.Vmovups, order, 0, c.slice(lanes[:]))
	}
	to := x86.Reg(0)
	for slice, mask := range takers {
		if mask == 0 {
			continue
		}
		if c.Vex(fetch, to, order, from.Plus(int32(slice*avx2Bytes))); to != 0 {
			c.Vex(x86.Vpblendd, 0, 0, direct(to), mask)
		}
		to = 1
	}
}

// shuffleAVX512 loads the vector into registers 2 to 5, and makes each slice with `vpermd` or `vpermi2d`.
func (c *compiler) shuffleAVX512(from, to x86.Operand, pattern *ir.Value) {
	const firstReg = 2
	var all []x86.Operand
	for i := range c.block.Lanes / avx512Lanes {
		c.Evex(x86.Vmovups, firstReg+x86.Reg(i), 0, from.Plus(int32(4*avx512Lanes*i)))
		all = append(all, direct(firstReg+x86.Reg(i)))
	}
	for first := 0; first < c.block.Lanes; first += avx512Lanes {
		if pattern.Op == ir.Table {
			c.permuteAVX512(all, [avx512Lanes]uint32(pattern.Aux.(*[64]uint32)[first:]))
		} else {
			c.pickLanes(all, c.lanesOf(pattern).Plus(int32(4*first)))
		}
		c.Evex(x86.VmovupsTo, 0, 0, to.Plus(int32(4*first)))
	}
}

// permuteAVX512 fills register 0 with the given lanes of up to four registers. It clobbers register 1 and kReg.
func (c *compiler) permuteAVX512(from []x86.Operand, lanes [avx512Lanes]uint32) {
	var used []x86.Operand
	for i, lane := range lanes {
		source := from[int(lane/avx512Lanes)%len(from)]
		if !slices.Contains(used, source) {
			used = append(used, source)
		}
		lanes[i] = uint32(avx512Lanes*slices.Index(used, source)) + lane%avx512Lanes
	}
	c.pickLanes(used, c.slice(lanes[:]))
}

// pickLanes is the same, for lane numbers in memory.
func (c *compiler) pickLanes(from []x86.Operand, lanes x86.Operand) {
	pick := func(to x86.Reg, from []x86.Operand) {
		if len(from) == 1 {
			c.Evex(x86.Vpermd, to, to, from[0])
		} else {
			c.Evex(x86.Vpermi2d, to, from[0].Base, from[1])
		}
	}
	if c.Evex(x86.Vmovups, 0, 0, lanes); len(from) <= 2 {
		pick(0, from)
		return
	}
	c.Evex(x86.Vptestmd, kReg, 0, c.ramp(2*avx512Lanes, 0))
	c.Evex(x86.Vmovups, 1, 0, direct(0))
	pick(0, from[:2])
	pick(1, from[2:])
	c.Masked(x86.Vmovups, kReg, 0, 0, direct(1))
}

// patch copies a value, unless some lane must be computed by the interpreter. It clobbers what a loop does.
//
//	mov rax, mask;  test rax, rax;  jne interpret;  copy each slice
func (c *compiler) patch(s *callout, done x86.Label) {
	c.move(x86.RAX, s.Value.Args[0])
	c.Op(x86.Test, qword, x86.RAX, direct(x86.RAX))
	c.JumpIf(x86.NotEqual, c.rarely(func() { c.interpret(s, done) }))
	l := c.newLoop(c.loopLanes)
	for i, w := range wordsOf(s.Out[0], s.Value) {
		l.code = append(l.code, instruction{form: store, op: x86.VmovupsTo, src: []*vreg{l.halves(s.Value.Args[1])[i]}, address: address(w)})
	}
	l.sweep()
}
