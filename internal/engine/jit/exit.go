package jit

import (
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// guards sends a wave that fails one to the block's next version. It clobbers RAX and RDX.
//
//	mov rax, mask;  and rax, [wave+word];  cmp rax, want;  jne otherwise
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
	c.Const(x86.RAX, uint64(uintptr(unsafe.Pointer(l))))
}

// jumpThrough emits `mov rax, link; jmp [rax]`.
func (c *compiler) jumpThrough(l *Link) {
	c.loadLink(l)
	c.JumpThrough(x86.At(x86.RAX, 0))
}

// pause returns to Go, for a wave whose next link is in RAX.
func (c *compiler) pause(why wave.Pause) x86.Label { return c.Outside(c.arena.runtime.pause[why]) }

// exit ends the block, as wave.Queue.Leave does. It clobbers RAX and RDX.
//
//	mov [ctx.Polled], 1;  sub [ctx.Fuel], PollCost     if it polls
//	sub [ctx.Absent], 1                                if it arrives at the barrier
//	then leave, for each address that it may go to
func (c *compiler) exit() {
	e, h := &c.block.Exit, c.block.Handover()
	if h.Polls {
		c.Imm(x86.Mov, dword, polledField, 1)
		c.Imm(x86.Sub, dword, fuelField, wave.PollCost)
	}
	if h.Arrives {
		c.Imm(x86.Sub, qword, absentField, 1)
	}
	switch e.Kind {
	case ir.Indirect:
		c.move(x86.RDX, c.leaves.x)
		c.Jump(c.Outside(c.arena.runtime.indirect))
		return
	case ir.Branch:
		next := c.NewLabel()
		c.jumpUnless(c.leaves, next)
		c.leave(h, e.Taken)
		c.Bind(next)
	}
	c.leave(h, e.Next)
}

// leave sends the wave to an address, in one of three ways. It clobbers RAX.
//
//	mov rax, link
//	mov [wave.Resume], rax;  mov [wave.Status], status;  nextWave     if it waits or ends
//	jmp pause                                                         if it pauses
//	sub [ctx.Fuel], 1;  js outOfFuel;  jmp [rax]                      else; the first two only going backward
func (c *compiler) leave(h wave.Handover, pc uint64) {
	if h.Status != wave.Ended {
		c.loadLink(c.linker.To(pc))
	}
	switch {
	case h.Status != wave.Runnable:
		if h.Status != wave.Ended {
			c.Op(x86.Store, qword, x86.RAX, resumeField)
		}
		c.Imm(x86.Mov, dword, statusField, int32(h.Status))
		nextWave(&c.Asm, c.Outside(c.arena.runtime.queueEnd))
	case h.Pause != wave.Continues:
		c.Jump(c.pause(h.Pause))
	default:
		if h.Burns(c.block.PC, pc) {
			c.Imm(x86.Sub, dword, fuelField, 1)
			c.JumpIf(x86.Sign, c.pause(wave.OutOfFuel))
		}
		c.JumpThrough(x86.At(x86.RAX, 0))
	}
}
