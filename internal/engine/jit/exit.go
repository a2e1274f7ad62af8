package jit

import (
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

func (c *compiler) guards() {
	if len(c.block.Guards) == 0 {
		return
	}
	otherwise := c.rarely(func() { c.jumpThrough(c.linker.Otherwise) })
	for _, g := range c.block.Guards {
		word, size := x86.At(waveReg, int32(4*g.Word)), x86.Size(g.Type == ir.I64)
		if g.Mask != g.Type.Ones() {
			c.Const(x86.RAX, g.Mask)
			c.Op(x86.And, size, x86.RAX, word)
			word = direct(x86.RAX)
		}
		if want, fits := immediate(g.Type, g.Want); fits {
			c.Imm(x86.Cmp, size, word, want)
		} else {
			c.Const(x86.RDX, g.Want)
			c.Op(x86.Cmp, size, x86.RDX, word)
		}
		if g.Equal {
			c.JumpIf(x86.NotEqual, otherwise)
		} else {
			c.JumpIf(x86.Equal, otherwise)
		}
	}
}

// loadLink puts a link in RAX.
func (c *compiler) loadLink(l *Link) {
	l.prime()
	c.Const(x86.RAX, uint64(uintptr(unsafe.Pointer(l))))
}

func (c *compiler) jumpThrough(l *Link) {
	c.loadLink(l)
	c.JumpThrough(x86.At(x86.RAX, 0))
}

func (c *compiler) jump(pc uint64) {
	c.loadLink(c.linker.To(pc))
	if pc <= c.block.PC {
		c.Imm(x86.Sub, dword, fuelField, 1)
		c.JumpIf(x86.Sign, c.Outside(c.arena.runtime.outOfFuel))
	}
	c.JumpThrough(x86.At(x86.RAX, 0))
}

func (c *compiler) exit() {
	e, runtime := &c.block.Exit, &c.arena.runtime
	if c.block.Polls {
		c.Imm(x86.Or, dword, polledField, Looked)
		c.Imm(x86.Sub, dword, fuelField, PollCost)
	}
	switch e.Kind {
	case ir.Branch:
		next := c.NewLabel()
		c.jumpUnless(c.leaves, next)
		c.jump(e.Taken)
		c.Bind(next)
		c.jump(e.Next)
	case ir.Jump:
		c.jump(e.Next)
	case ir.Indirect:
		c.move(x86.RDX, c.leaves.x)
		c.Jump(c.Outside(runtime.indirect))
	case ir.Yield:
		c.loadLink(c.linker.To(e.Next))
		c.Imm(x86.Or, dword, polledField, Slept)
		c.Imm(x86.Cmp, dword, polledField, Slept)
		c.JumpIf(x86.NotEqual, c.Outside(runtime.yielded))
		c.Imm(x86.Sub, dword, fuelField, SleepCost)
		c.JumpIf(x86.Sign, c.Outside(runtime.outOfFuel))
		c.JumpThrough(x86.At(x86.RAX, 0))
	case ir.GiveWay:
		c.loadLink(c.linker.To(e.Next))
		c.Jump(c.Outside(runtime.gaveWay))
	case ir.Wait:
		c.loadLink(c.linker.To(e.Next))
		c.Op(x86.Store, qword, x86.RAX, resumeField)
		c.Imm(x86.Mov, dword, statusField, Waiting)
		if e.Together {
			c.Imm(x86.Sub, qword, absentField, 1)
		}
		nextWave(&c.Asm, c.Outside(runtime.queueEnd))
	case ir.End:
		c.Imm(x86.Mov, dword, statusField, Ended)
		nextWave(&c.Asm, c.Outside(runtime.queueEnd))
	}
}
