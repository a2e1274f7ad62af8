package jit

import (
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// Each thread keeps its own score of how often a plain block runs, and of how
// often a block that guesses is wrong. Blocks share the counters; that can only
// make one be translated again sooner or later than it would be.

const (
	scoreCount = 1 << 12
	// A run earns a block one credit, and deoptimising costs it this many.
	penalty = 8
	// patience times Linker.Heat is the most credit, and the most debt, that a block can have.
	patience = 4
)

// keepScore counts a run of the block, and for a trace emits the code at c.deoptimise, which clobbers RAX.
//
//	plain:       add [ctx.heat+n], 2^32/Heat;  jc pause(Hot)
//	trace:       add [ctx.credit+n], 1
//	deoptimise:  take the penalty from the credit;  jump to the plain block, or pause(Deoptimised) if too much is owed
func (c *compiler) keepScore() {
	plain, n := c.linker.Plain, uintptr(c.arena.nextScore.Add(1)%scoreCount)
	if plain == nil {
		return
	}
	if !c.block.Hot {
		c.Imm(x86.Add, dword, field(unsafe.Offsetof(layout.heat)+4*n), int32(1<<32/uint64(max(c.linker.Heat, 2))))
		c.JumpIf(x86.Below, c.rarely(func() {
			c.loadLink(plain)
			c.Jump(c.pause(wave.Hot))
		}))
		return
	}
	if c.lastCheck == 0 {
		return
	}
	credit, most := field(unsafe.Offsetof(layout.credit)+8*n), patience*int32(c.linker.Heat)
	c.Imm(x86.Add, qword, credit, 1)
	c.deoptimise = c.rarely(func() {
		bankrupt := c.NewLabel()
		c.Const(x86.RAX, uint64(most))
		c.Op(x86.Cmp, qword, x86.RAX, credit)
		c.Op(x86.Cmov(x86.Greater), qword, x86.RAX, credit)
		c.Imm(x86.Sub, qword, direct(x86.RAX), penalty)
		c.Op(x86.Store, qword, x86.RAX, credit)
		c.Imm(x86.Cmp, qword, direct(x86.RAX), -most)
		c.JumpIf(x86.Less, bankrupt)
		c.jumpThrough(plain)
		c.Bind(bankrupt)
		c.Imm(x86.Mov, qword, credit, 0)
		c.loadLink(plain)
		c.Jump(c.pause(wave.Deoptimised))
	})
}
