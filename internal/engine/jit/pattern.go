package jit

import (
	"slices"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// This file is the accesses whose lanes lie at known distances from one address.
// Here the value of an ir.RangeCheck is the host address of the start of its range.

func pointerOf(access *ir.Value) *ir.Value { return access.Args[ir.ArgBase] }

// fromPointer is how far a lane's address is from its access's pointer.
func fromPointer(access *ir.Value, lane int) int32 {
	return access.Aux.(*ir.Access).Pattern[lane] - pointerOf(access).Aux.(*ir.Range).Low
}

// spaced says that each lane of a slice is so many bytes after the one before.
func spaced(slice []int32, gap int32) bool {
	for i, offset := range slice {
		if offset != slice[0]+int32(i)*gap {
			return false
		}
	}
	return true
}

// readInLoops says that v is a load each slice of which is one operand of a host instruction.
func (c *compiler) readInLoops(v *ir.Value) bool {
	a, _ := v.Aux.(*ir.Access)
	if v.Op != ir.Load || a.Pattern == nil || a.Size != 4 || !c.unrolls {
		return false
	}
	for slice := range slices.Chunk(a.Pattern, c.loopLanes) {
		if !spaced(slice, 4) && !spaced(slice, 0) {
			return false
		}
	}
	return true
}

// rangeCheck checks a range, and puts its host address in one of valueRegs. For LDS it clobbers RAX; else see throughWindow.
//
//	lea r, [address+low];  lea rax, [r+size];  cmp rax, [ctx.sharedSize];  ja deoptimise;  add r, [ctx.shared]
func (c *compiler) rangeCheck(v *ir.Value) {
	r := v.Aux.(*ir.Range)
	if r.Space == ir.Shared {
		from, to := c.register(v.Args[0]), c.allocate(v)
		c.Op(x86.Lea, dword, to, x86.At(from, r.Low))
		c.Op(x86.Lea, qword, x86.RAX, x86.At(to, r.High-r.Low))
		c.Op(x86.Cmp, qword, x86.RAX, field(unsafe.Offsetof(layout.sharedSize)))
		c.JumpIf(x86.Above, c.deoptimise)
		c.Op(x86.Add, qword, to, field(unsafe.Offsetof(layout.shared)))
		return
	}
	s := c.unit.newCallout()
	if s.exact = r; !c.unit.giveWindow(s) {
		c.Jump(c.deoptimise)
	}
	c.throughWindow(s, c.overwriting(v, v.Args[0]), c.deoptimise)
}

// throughWindow turns the address in a register into the host address of a callout's exact range. Only a miss clobbers anything.
//
//	again: sub r, [window.base];  cmp r, [window.size];  jae miss;  add r, [window.host]
//	miss:  have the window refilled, and jmp again; or else jmp otherwise
func (c *compiler) throughWindow(s *callout, r x86.Reg, otherwise x86.Label) {
	saved, base, again := address(addressPlace[0]), windowField(s, unsafe.Offsetof(window{}.base)), c.Here()
	c.Op(x86.Sub, qword, r, base)
	c.Op(x86.Cmp, qword, r, windowField(s, unsafe.Offsetof(window{}.size)))
	c.JumpIf(x86.AboveEqual, c.rarely(func() {
		back := c.NewLabel()
		c.Op(x86.Add, qword, r, base)
		c.Op(x86.Store, qword, r, saved)
		c.interpret(s, back)
		c.Bind(back)
		c.Op(x86.Mov, qword, r, saved)
		c.afterCallout(again, otherwise)
	}))
	c.Op(x86.Add, qword, r, windowField(s, unsafe.Offsetof(window{}.host)))
}

// patterned compiles an access that has a pattern, with no check: each slice is written out, with the cheapest
// moves that its offsets allow. It clobbers RAX, RDX and all vector and mask registers.
func (c *compiler) patterned(v *ir.Value) {
	s := &site{compiler: c, Access: v.Aux.(*ir.Access), op: v.Op, full: true}
	if s.Space == ir.Global {
		c.prefetch(v)
	}
	if c.readInLoops(v) {
		return
	}
	s.callout = c.newCallout(v)
	s.pointer = c.register(pointerOf(v))
	elements := s.elements()
	for s.first = 0; s.first < c.block.Lanes && len(elements) > 0; s.first += c.loopLanes {
		if c.loopLanes == avx512Lanes {
			s.patternedAVX512(elements)
		} else {
			s.patternedAVX2(elements)
		}
	}
}

// patternedAVX2 moves the eight lanes at s.first.
func (s *site) patternedAVX2(elements []element) {
	switch slice := s.Pattern[s.first:][:avx2Lanes]; {
	case spaced(slice, int32(s.Size)) && (s.op == ir.Load || len(elements) == 1):
		s.contiguous(elements, s.inSlice(0), s.here)
	case s.op == ir.Load && s.Size == 4 && spaced(slice, 0):
		s.broadcast(elements, avx2Lanes)
	case s.op == ir.Load && s.Size < 4 && s.fitsHalves(slice):
		s.pickBytes(elements, slice)
	default:
		s.apart(elements)
	}
}

const halfBytes = avx2Bytes / 2

// fitsHalves says that each half of a slice has an element's bytes within what half a register holds.
func (s *site) fitsHalves(slice []int32) bool {
	for half := range slices.Chunk(slice, avx2Lanes/2) {
		if slices.Max(half)-slices.Min(half)+int32(s.Size) > halfBytes {
			return false
		}
	}
	r := pointerOf(s.callout.Value).Aux.(*ir.Range)
	return r.High-r.Low >= halfBytes
}

// pickBytes loads such a slice with one shuffle, in vector register 0.
//
//	vmovups xmm0, [low half];  vinsertf128 ymm0, [high half];  vpshufb ymm0, picks
func (s *site) pickBytes(elements []element, slice []int32) {
	r := pointerOf(s.callout.Value).Aux.(*ir.Range)
	for _, e := range elements {
		var from [2]x86.Operand
		var picks [avx2Lanes]uint32
		for half := range from {
			offsets := slice[half*avx2Lanes/2:][:avx2Lanes/2]
			start := min(slices.Min(offsets)+e.offset, r.High-halfBytes)
			from[half] = x86.At(s.pointer, start-r.Low)
			for i, offset := range offsets {
				zeros := uint32(uint64(0x80808080) << (8 * s.Size))
				picks[half*avx2Lanes/2+i] = uint32(offset+e.offset-start)*0x01010101 + 0x03020100 | zeros
			}
		}
		s.Vex(x86.Vmovups.Short(), 0, 0, from[0])
		s.Vex(x86.Vinsertf128, 0, 0, from[1], 1)
		s.Vex(x86.Vpshufb, 0, 0, s.slice(picks[:]))
		s.Vex(x86.VmovupsTo, 0, 0, s.here(e.lanes))
	}
}
