package amd64

import (
	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file drops the instructions whose results nothing reads, and makes one of two where the host can.

func (c *code) removable(in *inst) bool {
	v := &c.vregs[in.dst]
	return in.dst > target.Fixed && v.uses == 0 && !v.variable && in.form != written && in.form != swapped
}

func (c *code) simplify() {
	for i := range c.insts {
		in := &c.insts[i]
		c.vregs[in.dst].def = int32(i)
		for _, r := range in.src {
			c.vregs[r].uses++
		}
	}
	for i := len(c.insts) - 1; i >= 0; i-- {
		if in := &c.insts[i]; c.removable(in) {
			for _, r := range in.src {
				c.vregs[r].uses--
			}
			if in.chooses { // the comparison was for it alone
				c.insts[i-1].dst, c.insts[i-1].form = in.dst, unary
			}
			*in = inst{}
		}
	}
	barrier := int32(-1) // the last instruction across which nothing may be moved
	for i := range c.insts {
		in := &c.insts[i]
		switch {
		case in.form == dropped:
		case (in.form == twoOperand && !in.chooses || in.form == compared) && c.foldRead(in, barrier):
		case in.form == compared: // it writes only the flags
		case in.dst == 0 || in.form == written || in.form == swapped || in.dst <= target.Fixed || c.vregs[in.dst].variable:
			barrier = int32(i)
		case c.AVX512 && (c.fuseLogic(in, barrier) || c.fuseDot(in, barrier)):
			c.foldLoad(in, 2, barrier)
		case in.form == threeOperand && in.commutes && !c.foldLoad(in, 1, barrier):
			if in.src[0], in.src[1] = in.src[1], in.src[0]; !c.foldLoad(in, 1, barrier) {
				in.src[0], in.src[1] = in.src[1], in.src[0]
			}
		case in.form == threeOperand, in.form == blended:
			c.foldLoad(in, 1, barrier)
		case in.form == tied:
			c.foldLoad(in, 2, barrier)
		case in.form == fused && !c.foldLoad(in, 1, barrier):
			c.foldLoad(in, 2, barrier)
		}
	}
}

// only gives the instruction that makes a register for one reader alone, if it can be moved to that reader.
func (c *code) only(r reg, barrier int32) *inst {
	if v := &c.vregs[r]; r > target.Fixed && v.uses == 1 && v.def > barrier && v.home == nowhere && !v.variable {
		if in := &c.insts[v.def]; in.form == threeOperand && in.src[2] == 0 {
			return in
		}
	}
	return nil
}

// foldLoad has an instruction read an operand straight from memory.
func (c *code) foldLoad(in *inst, operand int, barrier int32) bool {
	load := c.only(in.src[operand], barrier)
	if load == nil || load.src[1] != 0 || load.evex != in.evex || in.src[baseAt] != 0 || !takesMemory(in) {
		return false
	}
	switch {
	case load.vex == x86.Vpbroadcastd && takesElement(in, 4):
		in.element = 4
	case load.vex != x86.Vmovups:
		return false
	}
	in.src[operand], in.src[baseAt], in.src[indexAt], in.scale, in.disp = 0, load.src[baseAt], load.src[indexAt], load.scale, load.disp
	*load = inst{}
	return true
}

// foldRead is foldLoad for the second operand of an instruction on general registers.
func (c *code) foldRead(in *inst, barrier int32) bool {
	v := &c.vregs[in.src[1]]
	if in.src[1] <= target.Fixed || v.uses != 1 || v.def <= barrier || v.home != nowhere || v.variable {
		return false
	}
	read := &c.insts[v.def]
	if read.form != unary || read.op != x86.Mov || read.src[1] != 0 || read.size != in.size {
		return false
	}
	in.src[1], in.src[baseAt], in.src[indexAt], in.scale, in.disp = 0, read.src[baseAt], read.src[indexAt], read.scale, read.disp
	*read = inst{}
	return true
}

// takesMemory says whether an instruction's operand field may be an address.
func takesMemory(in *inst) bool {
	switch in.vex {
	case x86.Vmovmskps, x86.Vpmovm2d, x86.Vpmovd2m, x86.KmovwTo, x86.KmovwFrom, x86.Kandw, x86.Kandnw, x86.Korw, x86.Kxorw, x86.Knotw, x86.Kunpckbw, x86.Kshiftrw:
		return false
	}
	return in.form != shiftedBy || in.evex
}

// takesElement says whether it may be one element of so many bytes, for every lane.
func takesElement(in *inst, bytes int) bool {
	return in.evex && takesMemory(in) && in.vex.Broadcasts() && in.vex.ElementBytes() == bytes
}

// logic gives what a bitwise instruction makes of two columns of a truth table.
func logic(in *inst, x, y byte) (byte, bool) {
	if in != nil && in.form == threeOperand && in.evex && in.src[1] != 0 {
		switch in.vex {
		case x86.Vpand:
			return x & y, true
		case x86.Vpandn:
			return y &^ x, true
		case x86.Vpor:
			return x | y, true
		case x86.Vpxor:
			return x ^ y, true
		}
	}
	return 0, false
}

// fuseLogic makes a `vpternlogd` of two bitwise instructions.
func (c *code) fuseLogic(in *inst, barrier int32) bool {
	const first, second, third = 0xf0, 0xcc, 0xaa
	if _, bitwise := logic(in, 0, 0); !bitwise {
		return false
	}
	for i := range 2 {
		inner := c.only(in.src[i], barrier)
		column, bitwise := logic(inner, first, second)
		if !bitwise {
			continue
		}
		columns := [2]byte{third, third}
		columns[i] = column
		table, _ := logic(in, columns[0], columns[1])
		in.src[0], in.src[1], in.src[2] = inner.src[0], inner.src[1], in.src[1-i]
		in.form, in.vex, *inner = tied, x86.Vpternlogd, inst{}
		in.with(table)
		return true
	}
	return false
}

// fuseDot makes a `vpdpwssd` of a `vpmaddwd` and the sum that it goes into.
func (c *code) fuseDot(in *inst, barrier int32) bool {
	for i := 0; i < 2 && c.VNNI && in.form == threeOperand && in.vex == x86.Vpaddd && in.evex; i++ {
		if dot := c.only(in.src[i], barrier); dot != nil && dot.vex == x86.Vpmaddwd && dot.src[1] != 0 {
			in.src[0], in.src[1], in.src[2] = in.src[1-i], dot.src[0], dot.src[1]
			in.form, in.vex, *dot = tied, x86.Vpdpwssd, inst{}
			return true
		}
	}
	return false
}
