package jit

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// condition is a uniform condition as the comparison that it came from, so
// that a jump can use the flags.
type condition struct {
	holds x86.Cond
	x, y  *ir.Value // y is nil for zero
}

func conditionOf(v *ir.Value) condition {
	switch v.Op {
	case ir.Eq, ir.LtS, ir.LeU:
		return condition{conditions[v.Op], v.Args[0], v.Args[1]}
	case ir.Xor:
		if v.Args[1].IsConst(ir.I32.Ones()) {
			c := conditionOf(v.Args[0])
			c.holds = c.holds.Not()
			return c
		}
	}
	return condition{holds: x86.NotEqual, x: v}
}

func (k condition) eachInput(visit func(*ir.Value)) {
	for _, v := range [...]*ir.Value{k.x, k.y} {
		if v != nil {
			visit(v)
		}
	}
}

// jumpUnless emits `cmp x, y; jncc to`. It may load x into one of valueRegs.
func (c *compiler) jumpUnless(k condition, to x86.Label) {
	imm, small := int32(0), true
	if k.y != nil {
		imm, small = smallConstant(k.y)
	}
	if small {
		c.Imm(x86.Cmp, sizeOf(k.x), c.operand(k.x), imm)
	} else {
		first := c.register(k.x)
		c.Op(x86.Cmp, sizeOf(k.x), first, c.operand(k.y))
	}
	c.JumpIf(k.holds.Not(), to)
}
