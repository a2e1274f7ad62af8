package jit

import (
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// probe leaves compiled code for a tool, if the probe's condition holds. It clobbers what a callout does.
//
//	mov rax, when;  test rax, rax;  je done;  interpret
func (c *compiler) probe(s *callout, done x86.Label) {
	if when := s.Value.Args[0]; when.Op != ir.Const {
		c.move(x86.RAX, when)
		c.Op(x86.Test, qword, x86.RAX, direct(x86.RAX))
		c.JumpIf(x86.Equal, done)
	}
	c.interpret(s, done)
}

// tally adds to one of a tool's counters, of which the tool has given enough. It clobbers RAX and RDX.
//
//	mov rdx, [ctx.Machine.Tools[tool].Tallies];  mov rax, amount;  add [rdx + 8*counter], rax
func (c *compiler) tally(v *ir.Value) {
	tool, counter := v.Counter()
	c.move(x86.RAX, v.Args[0])
	c.Op(x86.Mov, qword, x86.RDX, field(unsafe.Offsetof(layout.Machine)+unsafe.Offsetof(layout.Machine.Tools)+uintptr(tool)*unsafe.Sizeof(interp.Tool{})+unsafe.Offsetof(interp.Tool{}.Tallies)))
	c.Op(x86.AddTo, qword, x86.RAX, x86.At(x86.RDX, int32(8*counter)))
}
