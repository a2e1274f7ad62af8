package jit

import (
	"slices"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// The CPU's own prefetcher stops at the end of each page, and sees the waves of a group as one.

const (
	cacheLine = 64
	// prefetchDistance is how far ahead of lanes that lie end to end the cache is filled, when no more is known.
	prefetchDistance = 2048
	// trailCount is how many sites can note where each wave last was. More share their notes.
	trailCount = 128
)

// prefetch asks for the lines that an access with a pattern will need, if it moves on as it last did for this wave.
// It clobbers RAX and RDX.
//
//	rax = pointer - [this wave's trail];  [trail] = pointer;  prefetcht0 [pointer + line + 2*rax] for each line
func (c *compiler) prefetch(v *ir.Value) {
	const most = 32
	var lines []int32
	for lane := range c.block.Lanes {
		lines = append(lines, (fromPointer(v, lane)+v.Aux.(*ir.Access).Offsets[0]-fromPointer(v, 0))/cacheLine)
	}
	slices.Sort(lines)
	lines = slices.Compact(lines)
	pointer, near := c.register(pointerOf(v)), c.NewLabel()
	last := field(unsafe.Offsetof(layout.trails)+uintptr(c.arena.nextTrail.Add(1)%trailCount)*unsafe.Sizeof(layout.trails[0])).Indexed(x86.RDX, 8)
	c.Op(x86.Mov, qword, x86.RDX, positionField)
	c.Op(x86.Mov, qword, x86.RAX, direct(pointer))
	c.Op(x86.Sub, qword, x86.RAX, last)
	c.Op(x86.Store, qword, pointer, last)
	ahead := uint8(2)
	if len(lines) > 4 {
		ahead = 1
		c.Imm(x86.Cmp, qword, direct(x86.RAX), cacheLine)
		c.JumpIf(x86.Below, near)
	}
	for _, line := range lines[:min(len(lines), most)] {
		c.Prefetch(x86.At(pointer, fromPointer(v, 0)+line*cacheLine).Indexed(x86.RAX, ahead))
	}
	c.Bind(near)
}
