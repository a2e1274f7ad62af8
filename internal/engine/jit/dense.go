package jit

import (
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// Loops that cover only the active slices end at a different point each time, which the CPU
// mispredicts. So a short, hot block with a partial mask has a second version that does every
// slice, for waves whose active lanes are far apart.

// sparse is where a dense version sends the other waves, and the mask that tells them apart.
type sparse struct {
	code uintptr
	mask *ir.Value
}

// denseVersion gives the block with no Active, and the scalar words that held that. It is nil if there should be none.
func denseVersion(b *ir.Block, loopLanes int) (dense *ir.Block, mask *ir.Value) {
	if mask = b.Active; mask == nil {
		return nil, nil
	}
	if mask.Op == ir.Pack && mask.Args[1].IsConst(0) {
		mask = mask.Args[0]
	}
	dense = new(*b)
	if dense.Active = nil; mask.Op != ir.GetScalar || !unrolls(dense, loopLanes) {
		return nil, nil
	}
	return dense, mask
}

// leaveIfSparse is the start of a dense version. It clobbers RAX and RDX.
//
//	if tzcnt(mask) + lzcnt(mask) leaves no more than a quarter of the lanes: jmp sparse
func (c *compiler) leaveIfSparse() {
	if c.sparse.mask == nil {
		return
	}
	mask := c.sparse.mask
	c.Op(x86.Mov, sizeOf(mask), x86.RDX, address(interp.Register(false, uint32(mask.Imm), mask.Type, 0)[0]))
	c.Op(x86.Tzcnt, qword, x86.RAX, direct(x86.RDX))
	c.Op(x86.Lzcnt, qword, x86.RDX, direct(x86.RDX))
	c.Op(x86.Add, dword, x86.RAX, direct(x86.RDX))
	c.Imm(x86.Cmp, dword, direct(x86.RAX), int32(64-c.block.Lanes/4))
	c.JumpIf(x86.AboveEqual, c.Outside(c.sparse.code))
}
