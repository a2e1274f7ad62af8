package amd64

import (
	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file encodes each form of instruction, with the allocator's help.

func (c *code) allocate() {
	c.allocator = allocator{reachable: true, edges: c.edges[:0]}
	for r := target.Context; r <= target.Fixed; r++ {
		c.vregs[r].at = fixed[r]
	}
	for b, block := range c.blocks {
		for i := block.first; i < block.end; i++ {
			in := &c.insts[i]
			c.leaveLoops(i)
			c.nextInstruction()
			switch {
			case in.form == dropped:
			case in.form == bound, in.form == boundLoop:
				c.bind(in)
			case in.form == entered:
				eachHost(c.taken, c.drop)
				c.asm.Pad(16)
				c.asm.Bind(c.labels[in.label].host)
				c.reachable = true
			case !c.reachable:
			case in.form == branched:
				c.asm.JumpIf(in.cond, c.towards(in.label))
				c.dropDead(int32(b + 1))
			case in.form == jumped:
				if !c.fallsInto(i+1, in.label) {
					c.jump(in.label)
				}
			default:
				for _, r := range in.src {
					if at := c.vregs[r].at; at >= 0 {
						c.busy |= 1 << at
					}
				}
				c.encode(in)
			}
		}
	}
	c.finishEdges()
}

// fallsInto says whether a label is bound at an instruction, with nothing before it.
func (c *code) fallsInto(i int, l target.Label) bool {
	for ; i < len(c.insts) && c.insts[i].form <= boundLoop; i++ {
		switch in := &c.insts[i]; {
		case in.form == bound || in.form == boundLoop:
			return in.label == l
		case in.form != dropped:
			return false
		}
	}
	return false
}

func (c *code) address(in *inst) x86.Operand {
	m := x86.At(c.use(in.src[baseAt]), in.disp)
	if m.Broadcast = in.element != 0; in.src[indexAt] != 0 {
		m = m.Indexed(c.use(in.src[indexAt]), in.scale)
	}
	return m
}

// atHome says whether an instruction can read an operand from its home, and had best do so.
func (c *code) atHome(in *inst, operand int) bool {
	v := &c.vregs[in.src[operand]]
	fits := false
	switch {
	case in.src[operand] == 0 || v.at >= 0 || v.class == mask || in.src[baseAt] != 0:
	case v.class == general:
		fits = v.home == inMemory && (v.size == 8 || in.form > tied && !bool(in.size)) && takesMemory(in)
	case v.home == repeated:
		fits = takesElement(in, int(v.size))
	default:
		fits = v.home != nowhere && takesMemory(in)
	}
	const soon = 24
	return fits && (in.dies>>operand&1 != 0 || c.allowed(v)&^c.taken == 0 || in.next[operand]-v.next > soon)
}

// operand gives the operand field: a source, wherever it is, or else the address.
func (c *code) operand(in *inst, operand int) x86.Operand {
	switch r := in.src[operand]; {
	case r == 0:
		return c.address(in)
	case c.atHome(in, operand):
		m := c.homeOf(&c.vregs[r])
		m.Broadcast = c.vregs[r].home == repeated
		return m
	default:
		return x86.Direct(c.use(r))
	}
}

func (c *code) emitVector(in *inst, op x86.Vex, k, field, second x86.Reg, rm x86.Operand) {
	imm := [1]byte{byte(in.imm)}
	bytes := imm[:0]
	if in.hasImm {
		bytes = imm[:]
	}
	if in.zeroing {
		k |= x86.Zeroing
	}
	if in.evex {
		c.asm.Masked(op, k, field, second, rm, bytes...)
	} else {
		c.asm.Vex(op, field, second, rm, bytes...)
	}
}

// exchange swaps an instruction's first two sources.
func (in *inst) exchange() {
	in.src[0], in.src[1], in.next[0], in.next[1] = in.src[1], in.src[0], in.next[1], in.next[0]
	in.dies = in.dies&^3 | in.dies&1<<1 | in.dies>>1&1
}

func (c *code) encode(in *inst) {
	switch in.form {
	case threeOperand:
		if in.commutes && in.src[1] != 0 && c.atHome(in, 0) {
			in.exchange()
		}
		second, k, rm := c.use(in.src[0]), c.use(in.src[2]), c.operand(in, 1)
		c.emitVector(in, in.vex, k, c.result(in), second, rm)
	case shiftedBy:
		rm := c.operand(in, 1)
		c.emitVector(in, in.vex, 0, in.vex.Field, c.result(in), rm)
	case outward:
		from, second, k := c.use(in.src[0]), c.use(in.src[1]), c.use(in.src[2])
		if in.dst != 0 {
			c.emitVector(in, in.vex, k, from, second, x86.Direct(c.result(in)))
			return
		}
		c.emitVector(in, in.vex, k, from, second, c.address(in))
		c.retire(in)
	case blended:
		ifFalse, condition, ifTrue := c.use(in.src[0]), c.use(in.src[2]), c.operand(in, 1)
		c.asm.Vex(in.vex, c.result(in), ifFalse, ifTrue, byte(condition)<<4)
	case fused:
		c.encodeFused(in)
	case tied:
		second, rm := c.use(in.src[1]), c.operand(in, 2)
		c.emitVector(in, in.vex, 0, c.overwrite(in, 0), second, rm)
	case splatted:
		c.encodeBroadcast(in)
	default:
		c.encodeGeneral(in)
	}
}

// encodeFused picks the form of FMA that overwrites a source which is dead, or must be
// loaded anyway. Each keeps the order of the two factors, on which a NaN's payload depends.
func (c *code) encodeFused(in *inst) {
	op, first, second, third := x86.Vfmadd231ps, 2, 0, 1
	switch {
	case in.src[2] != 0 && c.yields(in, 2):
	case in.src[2] != 0 && c.yields(in, 0):
		op, first, second, third = x86.Vfmadd132ps, 0, 2, 1
	case in.src[2] == 0 || in.src[1] != 0 && c.yields(in, 1):
		op, first, second, third = x86.Vfmadd213ps, 1, 0, 2
	}
	if in.size == x86.Qword {
		op = op.Double()
	}
	middle, rm := c.use(in.src[second]), c.operand(in, third)
	c.emitVector(in, op, 0, c.overwrite(in, first), middle, rm)
}

func (c *code) encodeBroadcast(in *inst) {
	op, fromGeneral, bytes := x86.Vpbroadcastd, x86.VpbroadcastdFrom, uint8(4)
	if in.size == x86.Qword {
		op, fromGeneral, bytes = x86.Vpbroadcastq, x86.VpbroadcastqFrom, 8
	}
	if v := &c.vregs[in.src[1]]; v.home == inMemory && v.size >= bytes && (v.at < 0 || c.dirty>>v.at&1 == 0) {
		from := c.homeOf(v)
		c.slice(op, c.result(in), from)
		return
	}
	from := x86.Direct(c.use(in.src[1]))
	if to := c.result(in); c.AVX512 {
		c.slice(fromGeneral, to, from)
	} else {
		c.asm.Vex(x86.Vmovd.Quad(in.size), to, 0, from)
		c.slice(op, to, x86.Direct(to))
	}
}

func (c *code) encodeGeneral(in *inst) {
	switch in.form {
	case twoOperand:
		if in.hasImm {
			c.asm.Imm(in.op, in.size, x86.Direct(c.overwrite(in, 0)), in.imm)
			return
		}
		if in.commutes && in.src[1] != 0 && !c.yields(in, 0) && c.yields(in, 1) {
			in.exchange()
		}
		rm := c.operand(in, 1)
		c.asm.Op(in.op, in.size, c.overwrite(in, 0), rm)
	case unary:
		rm := c.operand(in, 1)
		c.asm.Op(in.op, in.size, c.result(in), rm)
	case shifted:
		c.asm.ShiftImm(x86.Shift(in.cond), in.size, c.overwrite(in, 0), uint8(in.imm))
	case compared:
		if in.hasImm {
			c.asm.Imm(in.op, in.size, c.operand(in, 0), in.imm)
		} else {
			c.asm.Op(in.op, in.size, c.use(in.src[0]), c.operand(in, 1))
		}
		c.retire(in)
	case written, swapped:
		c.encodeWrite(in)
	case assigned:
		c.encodeAssignment(in)
	case flushed:
		for _, r := range in.src[:baseAt] {
			if at := c.vregs[r].at; r != 0 && at >= 0 {
				c.writeHome(at)
			}
		}
		c.retire(in)
	case forgotten:
		v := &c.vregs[in.dst]
		if v.next = in.next[operands]; v.at >= 0 {
			c.drop(v.at)
		}
	case settled:
		eachHost(c.taken, c.writeHome)
	default:
		var m x86.Operand
		if in.src[baseAt] != 0 {
			m = c.address(in)
		}
		if c.retire(in); in.form == called {
			eachHost(c.taken, c.evict)
		}
		in.emit(&c.asm, m)
		c.reachable = in.form != left
	}
}

func (c *code) encodeWrite(in *inst) {
	m, op := c.address(in), in.op
	var from x86.Reg
	switch {
	case in.form == swapped:
		from, op = c.use(in.src[1]), x86.Cmpxchg
		c.fetch(int8(x86.RAX), in.src[0])
	case in.dst != 0:
		from = c.overwrite(in, 0)
	default:
		from = c.use(in.src[0])
	}
	if in.locked || in.form == swapped {
		c.asm.Lock()
	}
	if in.hasImm {
		c.asm.Imm(op, in.size, m, in.imm)
	} else {
		c.asm.Op(op, in.size, from, m)
	}
	if in.form == swapped {
		c.asm.Op(x86.Mov, in.size, c.result(in), x86.Direct(x86.RAX))
	} else if in.dst == 0 {
		c.retire(in)
	}
}

// encodeAssignment emits nothing if the source is not needed again: the destination takes its host register.
func (c *code) encodeAssignment(in *inst) {
	switch v := &c.vregs[in.dst]; {
	case in.dst == in.src[0]:
	case in.dst <= target.Fixed:
		c.fetch(v.at, in.src[0])
		c.retire(in)
	default:
		if v.at >= 0 {
			c.drop(v.at)
		}
		if from := &c.vregs[in.src[0]]; v.class == vector && v.home == inMemory && v.pinned == 0 && from.at >= 0 && !c.yields(in, 0) {
			c.slice(x86.VmovupsTo, number(from.at), c.homeOf(v)) // a copy would most likely only be evicted
			c.retire(in)
			v.next = in.next[operands]
			return
		}
		c.overwrite(in, 0)
	}
}
