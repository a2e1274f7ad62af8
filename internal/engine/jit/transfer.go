package jit

import (
	"slices"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// This file moves the data of an access that has passed its check. Each slice
// takes the cheapest way that its offsets allow.

// element is one of the things that each lane moves.
type element struct {
	offset int32       // in host memory
	lanes  x86.Operand // where its data is, or goes
	joint  x86.Reg     // if not 0, where the halves of an AVX-512 slice meet
}

var (
	loads  = [...]x86.Op{1: x86.Movzx8, 2: x86.Movzx16, 4: x86.Mov}
	stores = [...]x86.Op{1: x86.Store8, 2: x86.Store16, 4: x86.Store}
	// widens load a slice of elements that lie end to end.
	widens = [...]x86.Vex{1: x86.Vpmovzxbd, 2: x86.Vpmovzxwd, 4: x86.Vmovups}
)

// elements lists them, less those that are loaded and not used, if the rest may move without them.
func (s *site) elements() []element {
	var all []element
	for i, offset := range s.Offsets {
		if s.Space == ir.Private {
			offset *= int32(s.block.Lanes)
		}
		if s.op != ir.Load {
			all = append(all, element{offset: offset, lanes: address(s.callout.In[ir.ArgData+i][0])})
		} else if to := s.callout.Out[i][0]; to.Area != interp.Constant {
			all = append(all, element{offset: offset, lanes: address(to)})
		} else if s.Indivisible {
			all = append(all, element{offset: offset, lanes: field(unsafe.Offsetof(layout.scratch))})
		}
	}
	return all
}

const largestScale = 3 // of a host address's index, as a shift

// laneAt puts a lane's offset in RAX, and gives its host address.
func (s *site) laneAt(offset x86.Operand) x86.Operand {
	s.readOffset(x86.RAX, offset)
	if s.Shift > largestScale {
		s.scale(x86.Shl, x86.RAX)
		return x86.At(hostReg, 0).Indexed(x86.RAX, 1)
	}
	return x86.At(hostReg, 0).Indexed(x86.RAX, 1<<s.Shift)
}

// inSlice is the host address of a lane of the current slice.
func (s *site) inSlice(lane int32) x86.Operand {
	if s.Pattern != nil {
		return x86.At(s.pointer, fromPointer(s.callout.Value, s.first+int(lane)))
	}
	return s.laneAt(s.here(s.offsets).Plus(4 * lane))
}

// inOrder is inSlice for a caller that takes each lane in turn. It reads two
// offsets at once, since the CPU can have only so many loads under way.
func (s *site) inOrder(lane int32) x86.Operand {
	if s.Pattern != nil || s.Shift > largestScale {
		return s.inSlice(lane)
	}
	if lane%2 == 0 {
		s.Op(x86.Mov, qword, x86.RDX, s.here(s.offsets).Plus(4*lane))
		return s.laneAt(direct(x86.RDX))
	}
	if s.signed() {
		s.ShiftImm(x86.Sar, qword, x86.RDX, 32)
	} else {
		s.ShiftImm(x86.Shr, qword, x86.RDX, 32)
	}
	return x86.At(hostReg, 0).Indexed(x86.RDX, 1<<s.Shift)
}

// here is the current slice of a vector.
func (s *site) here(lanes x86.Operand) x86.Operand {
	if s.Pattern == nil {
		lanes = current(lanes)
	}
	return lanes.Plus(int32(4 * s.first))
}

// transfer moves the data of an access that has passed its range check, in a loop over slices. It clobbers what access does.
func (s *site) transfer() {
	if s.op == ir.Atomic {
		s.atomic()
		return
	}
	elements := s.elements()
	if s.full && s.Scattered && len(elements) > 0 {
		s.eachRound(s.width(), true, func() { s.byHalves(elements, s.apart) })
		return
	}
	avx512, done := s.width() == avx512Lanes, s.NewLabel()
	if !s.full && (!avx512 || s.Scattered) {
		s.Const(laneReg, 0)
		s.ifRagged(elements, done)
	}
	s.eachRound(s.width(), false, func() {
		if avx512 {
			s.moveAVX512(elements, done)
		} else {
			s.moveAVX2(elements)
		}
	})
	s.Bind(done)
}

func (s *site) mayBeContiguous() bool {
	return s.stride() != 0 && !s.Indivisible && (s.op == ir.Load || len(s.Offsets) == 1 || s.Space == ir.Private)
}

func (s *site) mayBroadcast() bool { return s.op == ir.Load && s.Size == 4 && !s.Indivisible }

// moveAVX2 moves the slice of eight lanes at laneReg. It clobbers RAX, RDX, RDI, R9 and vector registers 0 to 8.
//
//	if no lane is active: skip;  if only some are: laneByLane
//	if the offsets are the first plus a ramp: contiguous;  else scattered
func (s *site) moveAVX2(elements []element) {
	next := s.NewLabel()
	// The rare paths are emitted later, when nothing of the compiler's state may be used.
	orElse := func(way func([]element)) x86.Label {
		return s.rarely(func() {
			way(elements)
			s.Jump(next)
		})
	}
	if !s.full {
		s.ShiftBy(x86.Shr, qword, x86.RDI, direct(maskReg), laneReg)
		s.Imm(x86.And, dword, direct(x86.RDI), 1<<avx2Lanes-1)
		s.JumpIf(x86.Equal, next)
		s.Imm(x86.Cmp, dword, direct(x86.RDI), 1<<avx2Lanes-1)
		s.JumpIf(x86.NotEqual, orElse(s.laneByLane))
	}
	s.Vex(x86.Vpbroadcastd, 0, 0, current(s.offsets))
	s.Vex(x86.Vpsubd, 0, 0, current(s.offsets))
	if s.mayBeContiguous() {
		s.Vex(x86.Vpxor, 1, 0, s.ramp(0, -s.stride()))
		s.Vex(x86.Vptest, 1, 0, direct(1))
		s.JumpIf(x86.NotEqual, orElse(s.scattered))
		first := s.inSlice(0)
		if s.Space == ir.Global {
			s.Prefetch(first.Plus(prefetchDistance))
		}
		s.contiguous(elements, first, current)
	} else {
		s.scattered(elements)
	}
	s.Bind(next)
}

// ifRagged takes the lanes from laneReg on one by one if the mask has many gaps, and then jumps to
// done. One loop over the wave is mispredicted less often than one for each slice.
func (s *site) ifRagged(elements []element, done x86.Label) {
	const mostEdges = 4
	s.Op(x86.Lea, qword, x86.RAX, x86.At(maskReg, 0).Indexed(maskReg, 1))
	s.Op(x86.Xor, qword, x86.RAX, direct(maskReg))
	s.Op(x86.Popcnt, qword, x86.RAX, direct(x86.RAX))
	s.Imm(x86.Cmp, dword, direct(x86.RAX), mostEdges)
	s.JumpIf(x86.Above, s.rarely(func() {
		s.ShiftBy(x86.Shr, qword, x86.RDI, direct(maskReg), laneReg)
		s.laneByLane(elements)
		s.Jump(done)
	}))
}

// contiguous moves a slice whose lanes lie end to end from an address. It clobbers vector registers 0 and 1.
//
//	vmovups, or vpmovzx, to load;  vmovups, after vpshufb has packed bytes or halves, to store
func (s *site) contiguous(elements []element, first x86.Operand, slice func(x86.Operand) x86.Operand) {
	for _, e := range elements {
		at := first.Plus(e.offset)
		if s.op == ir.Load {
			s.Vex(widens[s.Size], 0, 0, at)
			s.deliver(0, e, slice(e.lanes))
			continue
		}
		s.Vex(x86.Vmovups, 0, 0, slice(e.lanes))
		if s.Size == 4 {
			s.Vex(x86.VmovupsTo, 0, 0, at)
			continue
		}
		// Gather the low bytes within each half, then join the halves.
		picks, join, store := [avx2Lanes]uint32{0: 0x0c080400, 4: 0x0c080400}, x86.Vunpcklps, x86.VmovlpsTo
		if s.Size == 2 {
			picks = [avx2Lanes]uint32{0: 0x05040100, 1: 0x0d0c0908, 4: 0x05040100, 5: 0x0d0c0908}
			join, store = join.Double(), x86.VmovupsTo.Short()
		}
		s.Vex(x86.Vpshufb, 0, 0, s.slice(picks[:]))
		s.Vex(x86.VextractTo, 0, 0, direct(1), 1)
		s.Vex(join.Short(), 0, 0, direct(1))
		s.Vex(store, 0, 0, at)
	}
}

// run is how many of the first elements are dwords that lie end to end: 4, 2 or 1.
func (s *site) run(elements []element) int {
	n := 1
	for s.Size == 4 && n < min(4, len(elements)) && elements[n].offset == elements[0].offset+int32(4*n) {
		n++
	}
	if n == 3 {
		return 2
	}
	return n
}

// scattered moves a full slice. Register 0 holds how far each lane is from the first.
func (s *site) scattered(elements []element) {
	if len(elements) == 0 {
		return
	}
	done := s.NewLabel()
	if s.mayBroadcast() {
		apart := s.NewLabel()
		s.Vex(x86.Vptest, 0, 0, direct(0))
		s.JumpIf(x86.NotEqual, apart)
		s.broadcast(elements, avx2Lanes)
		s.Jump(done)
		s.Bind(apart)
	}
	s.apart(elements)
	s.Bind(done)
}

// broadcast loads a slice whose lanes are all in one place, with `vpbroadcastd`. It clobbers RAX and vector register 0.
func (s *site) broadcast(elements []element, width int) {
	first := s.inSlice(0)
	for _, e := range elements {
		if vector(&s.Asm, width, x86.Vpbroadcastd, 0, 0, first.Plus(e.offset)); width == avx512Lanes {
			s.Evex(x86.VmovupsTo, 0, 0, s.here(e.lanes))
		} else {
			s.deliver(0, e, s.here(e.lanes))
		}
	}
}

// apart moves a full slice, wherever its lanes are. It clobbers RAX, RDX and vector registers 0 to 8.
func (s *site) apart(elements []element) {
	switch n := s.run(elements); {
	case s.op == ir.Load && s.Size == 4:
		s.loadApart(elements)
	case n == len(elements) && n > 1:
		s.storeRun(elements)
	default:
		for lane := range int32(avx2Lanes) {
			at := s.inSlice(lane)
			for _, e := range elements {
				s.moveElement(x86.RDX, at.Plus(e.offset), s.here(e.lanes).Plus(4*lane))
			}
		}
	}
}

func (s *site) loadApart(elements []element) {
	var singles []element
	for rest := elements; len(rest) > 0; {
		n := s.run(rest)
		if n == 1 {
			singles = append(singles, rest[0])
		} else {
			s.loadRun(rest[:n])
		}
		rest = rest[n:]
	}
	for group := range slices.Chunk(singles, 4) {
		s.loadSingles(group)
	}
}

// loadSingles loads up to four dwords for each lane: `vpbroadcastd` from its address, then `vpblendd`.
// The two halves of the slice are joined last, so that neither waits for the other.
func (s *site) loadSingles(elements []element) {
	const upper, incoming = 4, 8
	var filled, inUpper byte
	for lane := range int32(avx2Lanes) {
		if filled>>lane&1 != 0 {
			continue
		}
		at, takers := s.inOrder(lane), byte(1<<lane)
		for other := lane + 1; other < avx2Lanes && s.Pattern != nil; other++ {
			if s.inSlice(other) == at {
				takers |= 1 << other
			}
		}
		half, starts := x86.Reg(0), lane == 0
		if lane >= avx2Lanes/2 {
			half, starts = upper, inUpper == 0
			inUpper |= takers
		}
		filled |= takers
		for i, e := range elements {
			if to := half + x86.Reg(i); starts {
				s.Vex(x86.Vpbroadcastd, to, 0, at.Plus(e.offset))
			} else {
				s.Vex(x86.Vpbroadcastd, incoming, 0, at.Plus(e.offset))
				s.Vex(x86.Vpblendd, to, to, direct(incoming), takers)
			}
		}
	}
	for i, e := range elements {
		if inUpper != 0 {
			s.Vex(x86.Vpblendd, x86.Reg(i), x86.Reg(i), direct(upper+x86.Reg(i)), inUpper)
		}
		s.deliver(x86.Reg(i), e, s.here(e.lanes))
	}
}

// transpose turns the four dwords of each half of registers 0 to 3 from rows to columns, with `vunpck`. It clobbers 4 to 7.
func (s *site) transpose() {
	for _, pass := range []struct {
		low, high x86.Vex
		to        x86.Reg
		pairs     [2][2]x86.Reg
	}{
		{x86.Vunpcklps, x86.Vunpckhps, 4, [2][2]x86.Reg{{0, 1}, {2, 3}}},
		{x86.Vunpcklps.Double(), x86.Vunpckhps.Double(), 0, [2][2]x86.Reg{{4, 6}, {5, 7}}},
	} {
		for i, pair := range pass.pairs {
			s.Vex(pass.low, pass.to+x86.Reg(2*i), pair[0], direct(pair[1]))
			s.Vex(pass.high, pass.to+x86.Reg(2*i+1), pair[0], direct(pair[1]))
		}
	}
}

// loadRun loads each lane's two or four dwords with one instruction, and transposes them. It clobbers vector registers 0 to 7.
func (s *site) loadRun(run []element) {
	at := func(lane int) x86.Operand { return s.inSlice(int32(lane)).Plus(run[0].offset) }
	if len(run) == 4 {
		for r := range x86.Reg(4) {
			s.Vex(x86.Vmovups.Short(), r, 0, at(int(r)))
			s.Vex(x86.Vinsertf128, r, r, at(int(r)+4), 1)
		}
		s.transpose()
	} else {
		for pair := range x86.Reg(4) {
			s.Vex(x86.Vmovq, 4+pair, 0, at(2*int(pair)))
			s.Vex(x86.Vmovhps, 4+pair, 4+pair, at(2*int(pair)+1))
		}
		s.Vex(x86.Vinsertf128, 4, 4, direct(6), 1)
		s.Vex(x86.Vinsertf128, 5, 5, direct(7), 1)
		s.Vex(x86.Vshufps, 0, 4, direct(5), 0x88)
		s.Vex(x86.Vshufps, 1, 4, direct(5), 0xdd)
	}
	for i, e := range run {
		s.deliver(x86.Reg(i), e, s.here(e.lanes))
	}
}

// storeRun is the reverse of loadRun.
func (s *site) storeRun(run []element) {
	at := func(lane int) x86.Operand { return s.inSlice(int32(lane)).Plus(run[0].offset) }
	for i, e := range run {
		s.Vex(x86.Vmovups, x86.Reg(i), 0, s.here(e.lanes))
	}
	if len(run) == 4 {
		s.transpose()
		for r := range x86.Reg(4) {
			s.Vex(x86.VmovupsTo.Short(), r, 0, at(int(r)))
		}
		for r := range x86.Reg(4) {
			s.Vex(x86.VextractTo, r, 0, at(int(r)+4), 1)
		}
		return
	}
	s.Vex(x86.Vunpcklps, 4, 0, direct(1))
	s.Vex(x86.Vunpckhps, 5, 0, direct(1))
	s.Vex(x86.VextractTo, 4, 0, direct(6), 1)
	s.Vex(x86.VextractTo, 5, 0, direct(7), 1)
	for pair := range x86.Reg(4) {
		s.Vex(x86.VmovlpsTo, 4+pair, 0, at(2*int(pair)))
		s.Vex(x86.VmovhpsTo, 4+pair, 0, at(2*int(pair)+1))
	}
}

func (s *site) moveElement(through x86.Reg, memory, data x86.Operand) {
	if s.op == ir.Load {
		s.Op(loads[s.Size], dword, through, memory)
		s.Op(x86.Store, dword, through, data)
	} else {
		s.Op(x86.Mov, dword, through, data)
		s.Op(stores[s.Size], dword, through, memory)
	}
}

// eachBit emits a loop over the bits of RDI, which count from laneReg. It clobbers RAX, RDX and RDI.
//
//	top: tzcnt rdx, rdi;  add edx, ecx;  mov eax, [offsets + 4*rdx];  body;  blsr rdi, rdi;  jne top
func (s *site) eachBit(body func(memory x86.Operand)) {
	top := s.Here()
	s.Op(x86.Tzcnt, qword, x86.RDX, direct(x86.RDI))
	s.Op(x86.Add, dword, x86.RDX, direct(laneReg))
	body(s.laneAt(s.offsets.Indexed(x86.RDX, 4)))
	s.ClearLowest(x86.RDI)
	s.JumpIf(x86.NotEqual, top)
}

func (s *site) laneByLane(elements []element) {
	s.eachBit(func(memory x86.Operand) {
		s.oneLane(elements, x86.R9, memory, func(lanes x86.Operand) x86.Operand { return lanes.Indexed(x86.RDX, 4) })
	})
}

// oneLane moves the elements of the lane whose address is memory: each through a general register or,
// if they are indivisible, all at once through vector register 0.
func (s *site) oneLane(elements []element, through x86.Reg, memory x86.Operand, lane func(x86.Operand) x86.Operand) {
	if !s.Indivisible {
		for _, e := range elements {
			s.moveElement(through, memory.Plus(e.offset), lane(e.lanes))
		}
		return
	}
	load, store := x86.Vmovq, x86.VmovlpsTo
	if len(elements) == 4 {
		load, store = x86.Vmovups.Short(), x86.VmovupsTo.Short()
	}
	memory = memory.Plus(elements[0].offset)
	if s.op == ir.Load {
		s.Vex(load, 0, 0, memory)
		for i, e := range elements {
			s.Vex(x86.VpextrdTo, 0, 0, lane(e.lanes), byte(i))
		}
		return
	}
	s.Vex(x86.Vmovd, 0, 0, lane(elements[0].lanes))
	for i, e := range elements[1:] {
		s.Vex(x86.Vpinsrd, 0, 0, lane(e.lanes), byte(1+i))
	}
	s.Vex(store, 0, 0, memory)
}
