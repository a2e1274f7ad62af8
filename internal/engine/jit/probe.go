package jit

import (
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// probe leaves compiled code for a tool, if the probe's condition holds.
func (c *compiler) probe(s *step, done x86.Label) {
	if when := s.Value.Args[0]; when.Op != ir.Const {
		c.move(x86.RAX, when)
		c.Op(x86.Test, qword, x86.RAX, direct(x86.RAX))
		c.JumpIf(x86.Equal, done)
	}
	c.interpret(s, done)
}

// tally adds to one of Machine.Tallies. The tool has made that long enough.
func (c *compiler) tally(v *ir.Value) {
	counter := x86.At(x86.RDX, int32(8*v.Imm))
	c.move(x86.RAX, v.Args[0])
	c.Op(x86.Mov, qword, x86.RDX, field(unsafe.Offsetof(layout.Machine)+unsafe.Offsetof(layout.Machine.Tallies)))
	c.Op(x86.Add, qword, x86.RAX, counter)
	c.Op(x86.Store, qword, x86.RAX, counter)
}
