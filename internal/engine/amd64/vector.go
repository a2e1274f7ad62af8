package amd64

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file makes vector instructions, and moves values into and out of vector registers.

// vex appends an instruction that has a VEX encoding: on half a slice or less with AVX-512, or on other registers.
func (c *code) vex(op x86.Vex, k class, x, y reg) *inst {
	in := c.add(threeOperand, c.newReg(k), x, y)
	in.vex = op
	c.vregs[in.dst].low, c.vregs[x].low, c.vregs[y].low = true, true, true
	return in
}

// vexTo is vex for an instruction that writes its operand field. It is a store unless it is given a dst.
func (c *code) vexTo(op x86.Vex, x reg) *inst {
	in := c.add(outward, 0, x)
	in.vex, c.vregs[x].low = op, true
	return in
}

// op appends an instruction on slices.
func (c *code) op(op x86.Vex, x, y reg) *inst {
	x, y = c.asVector(x), c.asVector(y)
	in := c.add(threeOperand, c.newReg(vector), x, y)
	in.vex, in.evex = op, c.AVX512
	return in
}

// opTo is to op as vexTo is to vex.
func (c *code) opTo(op x86.Vex, x reg) *inst {
	x = c.asVector(x)
	in := c.add(outward, 0, x)
	in.vex, in.evex = op, c.AVX512
	return in
}

// into gives an outward instruction a new register to write.
func (c *code) into(k class, in *inst) reg {
	in.dst = c.newReg(k)
	c.vregs[in.dst].low = !in.evex
	return in.dst
}

func (c *code) binary(op x86.Vex, x, y reg) reg { return c.op(op, x, y).dst }

func (c *code) commuting(op x86.Vex, x, y reg) reg {
	in := c.op(op, x, y)
	in.commutes = true
	return in.dst
}

func (c *code) shiftBy(op x86.Vex, x reg, count uint64) reg {
	in := c.op(op, 0, x).with(byte(count))
	in.form = shiftedBy
	return in.dst
}

// ternary appends an instruction that is fused or tied.
func (c *code) ternary(f form, op x86.Vex, x, y, z reg) *inst {
	z = c.asVector(z)
	in := c.op(op, x, y)
	in.form, in.src[2] = f, z
	return in
}

func (c *code) Constant(lanes []uint32) reg {
	var key [16]uint32
	for i := range c.Lanes() {
		key[i] = lanes[i%len(lanes)]
	}
	r := c.vectors[key]
	if r == 0 {
		r = c.pool(vector, append([]uint32(nil), key[:c.Lanes()]...))
		v := &c.vregs[r]
		c.vectors[key] = r
		v.splat, v.value = true, uint64(key[0])|uint64(key[1])<<32
		for i := 2; i < c.Lanes(); i++ {
			v.splat = v.splat && key[i] == key[i%2]
		}
	}
	return r
}

func (c *code) words(w uint32) reg { return c.Constant([]uint32{w}) }

func (c *code) quadWords(q uint64) reg { return c.Constant([]uint32{uint32(q), uint32(q >> 32)}) }

// known gives the dword in every lane of a register, if it is such a constant.
func (c *code) known(r reg) (uint32, bool) {
	v := &c.vregs[r]
	return uint32(v.value), v.splat && uint32(v.value) == uint32(v.value>>32)
}

// twice is a slice of type t whose registers are the same.
func twice(t ir.Type, r reg) target.Slice {
	if t == ir.I32 {
		return target.Slice{r}
	}
	return target.Slice{r, r}
}

// Broadcast emits `vpbroadcastd`, from memory or by way of `vmovd`.
func (c *code) Broadcast(t ir.Type, x reg) target.Slice {
	switch v := c.recall(x); {
	case v.home == immediate && t == ir.I32:
		return twice(t, c.words(uint32(v.value)))
	case v.home == immediate:
		return twice(t, c.quadWords(v.value))
	case v.twin != 0 && c.vregs[v.twin].size == uint8(t.Bits()/8):
		return twice(t, v.twin)
	}
	in := c.add(splatted, c.newReg(vector), 0, x)
	in.size = sizeOf(t)
	c.noteBroadcast(t, x, in.dst)
	return twice(t, in.dst)
}

func (c *code) noteBroadcast(t ir.Type, scalar, all reg) {
	if v := &c.vregs[all]; v.class == vector && v.home == nowhere && !v.variable {
		v.size, v.uniform, c.recall(scalar).twin = uint8(t.Bits()/8), true, all
	}
}

// First emits `vmovd`. The lanes of x must all be the same.
func (c *code) First(t ir.Type, x target.Slice) reg {
	all := c.asVector(x[0])
	r := c.into(general, c.vexTo(x86.VmovdTo.Quad(sizeOf(t)), all))
	c.noteBroadcast(t, r, all)
	return r
}

func (c *code) inMemory(h home, size int, m target.Mem) reg {
	r := c.newReg(vector)
	v := &c.vregs[r]
	v.home, v.size, v.address = h, uint8(size), m
	return r
}

func (c *code) VectorVariable(m target.Mem) reg {
	r := c.inMemory(inMemory, 4*c.Lanes(), m)
	if c.vregs[r].variable = true; m.Base == 0 {
		c.vregs[r].home = nowhere
	}
	return r
}

// Flush joins the one before it if that has room, because a region's exits have very many.
func (c *code) Flush(variable reg) {
	if len(c.insts) > 0 && c.last().form == flushed {
		if i := slices.Index(c.last().src[:baseAt], 0); i >= 0 && !slices.Contains(c.last().src[:i], variable) {
			c.last().src[i] = variable
			return
		}
	}
	c.add(flushed, 0, variable)
}

func (c *code) Forget(variable reg) {
	c.add(forgotten, variable)
	c.vregs[variable].epoch = 0
}

func (c *code) Stored(m target.Mem) reg {
	return c.add(forgotten, c.inMemory(inMemory, 4*c.Lanes(), m)).dst
}

func (c *code) Repeated(t ir.Type, m target.Mem) target.Slice {
	return twice(t, c.add(forgotten, c.inMemory(repeated, int(t.Bits()/8), m)).dst)
}

func (c *code) Spill(m target.Mem, x reg) { c.opTo(x86.VmovupsTo, x).at(m) }
