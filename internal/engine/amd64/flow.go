package amd64

import (
	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file implements target.Flow.

func (c *code) NewLabel() target.Label {
	c.labels = append(c.labels, label{host: c.asm.NewLabel()})
	return target.Label(len(c.labels) - 1)
}

func (c *code) start(f form, l target.Label) {
	c.add(f, 0).label = l
	c.epoch++
}

func (c *code) Bind(l target.Label) { c.start(bound, l) }

func (c *code) BindLoop(l target.Label) { c.start(boundLoop, l) }

func (c *code) Entry() target.Label {
	l := c.NewLabel()
	c.start(entered, l)
	return l
}

func (c *code) Settle() { c.add(settled, 0) }

func (c *code) Rarely() { c.rarely = len(c.insts) }

func (c *code) Jump(l target.Label) { c.add(jumped, 0).label = l }

// JumpIf emits `cmp x, y; jcc l`.
func (c *code) JumpIf(k target.Condition, l target.Label) {
	cond := c.compare(k)
	in := c.add(branched, 0)
	in.cond, in.label = cond, l
}

var conditions = map[ir.Op][2]x86.Cond{ // as given, and with the operands exchanged
	ir.Eq: {x86.Equal, x86.Equal}, ir.LtS: {x86.Less, x86.Greater}, ir.LeU: {x86.BelowEqual, x86.AboveEqual},
}

// compare sets the flags, and gives the condition on them.
func (c *code) compare(k target.Condition) x86.Cond {
	cond := conditions[k.Op][0]
	if _, small := c.small(k.Type, k.X); small || len(c.insts) > 0 && c.last().dst == k.X && c.last().src[baseAt] != 0 && c.vregs[k.Y].home != immediate {
		k.X, k.Y, cond = k.Y, k.X, conditions[k.Op][1]
	}
	c.second(c.add(compared, 0, k.X), x86.Cmp, k.Type, k.Y)
	if k.Not {
		return cond.Not()
	}
	return cond
}

func (c *code) Leave(address uintptr) {
	c.add(left, 0).emit = func(a *x86.Asm, _ x86.Operand) { a.Jump(a.Outside(address)) }
}

func (c *code) LeaveThrough(m target.Mem) { c.add(left, 0).at(m).emit = (*x86.Asm).JumpThrough }

func (c *code) Return() { c.add(left, 0).emit = func(a *x86.Asm, _ x86.Operand) { a.Ret() } }

func (c *code) Call(address uintptr) {
	c.add(called, 0).emit = func(a *x86.Asm, _ x86.Operand) { a.Call(a.Outside(address)) }
	c.epoch++
}

// Suspend emits `lea rax, [back]; mov [ctx.next], rax; ret; back:`.
func (c *code) Suspend() {
	c.add(called, 0).at(target.At(target.Context, c.frame.Next)).emit = suspend
	c.epoch++
}

func suspend(a *x86.Asm, next x86.Operand) {
	back := a.NewLabel()
	a.Op(x86.Lea, x86.Qword, x86.RAX, x86.AtLabel(back))
	a.Op(x86.Store, x86.Qword, x86.RAX, next)
	a.Ret()
	a.Bind(back)
}
