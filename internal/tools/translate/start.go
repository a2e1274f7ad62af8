package translate

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
)

// This file gives a wave the first state that the old code expects.

func sgpr(index, count int) isa.Operand {
	return isa.Operand{Kind: isa.SGPR, Index: uint16(index), Dwords: uint8(count)}
}

// input is something that a wave may be given in an SGPR.
type input uint32

// Each dword of the user data is an input, and so is each system SGPR.
const (
	scratchDescriptor input = 1
	packet                  = scratchDescriptor + 4
	queue                   = packet + 2
	kernarg                 = queue + 2
	dispatchID              = kernarg + 2
	flatScratch             = dispatchID + 2
	privateSize             = flatScratch + 4 // which is rounded up to a multiple of four
	groupID                 = privateSize + 1
	groupInfo               = groupID + 3
	scratchOffset           = groupInfo + 1
)

// inputs lists what each SGPR starts with, or zero.
func inputs(d *amdhsa.Descriptor, a isa.Arch) []input {
	pair := func(first input) uint64 { return uint64(first+1)<<32 | uint64(first) }
	first := uint32(scratchDescriptor)
	words := d.AppendUserData(nil, &amdhsa.UserData{
		ScratchDescriptor: [4]uint32{first, first + 1, first + 2, first + 3}, Packet: pair(packet), Queue: pair(queue), Kernarg: pair(kernarg),
		DispatchID: pair(dispatchID), FlatScratch: pair(flatScratch), PrivateSize: uint32(privateSize) - 1,
	})
	system := d.SystemSGPRs(a)
	all := make([]input, max(system.End, len(words)))
	for i, word := range words {
		all[i] = input(word)
	}
	if d.Has(amdhsa.WantsPrivateSize) {
		all[len(words)-1] = privateSize
	}
	for i, at := range append(system.GroupID[:], system.GroupInfo, system.ScratchOffset) {
		if at != amdhsa.Absent {
			all[at] = groupID + input(i)
		}
	}
	return all
}

// starter writes the start of one kernel.
type starter struct {
	*rewrite.Site
	old, new *amdhsa.Descriptor
	from, to isa.Arch
	wanted   []input // those that the old code reads, by SGPR
}

// Start implements rewrite.Pass.
func (p *pass) Start(s *rewrite.Site, k *rewrite.Kernel, d *amdhsa.Descriptor) {
	if size := k.Old.Get(amdhsa.GroupSize); size > p.lds {
		s.Refuse("needs %d bytes of LDS, and %s has %d", size, p.target, p.lds)
	}
	st := &starter{Site: s, old: &k.Old, new: d, from: s.From.Arch, to: s.To.Arch, wanted: inputs(&k.Old, s.From.Arch)}
	_, preloaded, _ := k.Old.Preload(st.from)
	for i, what := range st.wanted {
		if !s.Needed(isa.Register(i)) && (preloaded == 0 || what != kernarg && what != kernarg+1) {
			st.wanted[i] = 0
		}
	}
	if !st.to.Has(isa.IEEEMode) {
		d.Replace(amdhsa.IEEEMode, 0)
		d.Replace(amdhsa.DX10Clamp, 0)
	}
	st.chooseInputs()
	given := inputs(d, st.to)
	s.Hold(sgpr(0, len(given)))
	if at := slices.Index(given, flatScratch); at >= 0 && st.from.Has(isa.ArchitectedScratch) {
		s.Emit("s_add_u32 flat_scratch_lo, s%d, s%d", at, slices.Index(given, scratchOffset))
		s.Emit("s_addc_u32 flat_scratch_hi, s%d, 0", at+1)
	}
	st.move(given)
	st.makeScratch(given)
	st.makeGroupIDs()
	st.makeThreadIDs()
}

// chooseInputs says what the new kernel is given. It asks for more than it needs, if that leaves less to be moved.
func (st *starter) chooseInputs() {
	d := st.new
	switch {
	case st.to.Has(isa.ArchitectedScratch):
		d.Replace(amdhsa.WantsScratchDescriptor, 0)
		d.Replace(amdhsa.WantsFlatScratch, 0)
	case st.from.Has(isa.ArchitectedScratch):
		d.Replace(amdhsa.WantsFlatScratch, d.Get(amdhsa.WantsScratch))
	}
	best, fewest := *d, len(st.wanted)+1
	for _, extra := range [][]amdhsa.Field{{}, {amdhsa.WantsPacket}, {amdhsa.WantsPacket, amdhsa.WantsQueue}, {amdhsa.WantsPacket, amdhsa.WantsQueue, amdhsa.WantsDispatchID}} {
		tried := *d
		for _, f := range extra {
			tried.Replace(f, 1)
		}
		count := max(uint32(len(tried.AppendUserData(nil, new(amdhsa.UserData)))), st.old.UserSGPRs(st.from))
		if tried.SetUserSGPRs(count); st.to == isa.GFX1100 && st.To.Lanes == 32 {
			// Some of these chips start a wave wrongly unless it is given 16 SGPRs (LLVM's UserSGPRInit16Bug).
			tried.SetUserSGPRs(count + uint32(max(16-tried.SystemSGPRs(st.to).End, 0)))
		}
		if moves := len(st.moves(inputs(&tried, st.to))); moves < fewest {
			best, fewest = tried, moves
		}
	}
	*d = best
}

// moves lists the SGPRs that must get another's value, each with that other.
func (st *starter) moves(given []input) (all [][2]int) {
	for to, what := range st.wanted {
		if from := slices.Index(given, what); what != 0 && from >= 0 && from != to {
			all = append(all, [2]int{to, from})
		}
	}
	return all
}

// move keeps the inputs in their order, so none overwrites another if those that go down go first, and the others go from the top.
func (st *starter) move(given []input) {
	var up []func()
	for moves := st.moves(given); len(moves) > 0; moves = moves[1:] {
		to, from, count := moves[0][0], moves[0][1], 1
		if len(moves) > 1 && moves[1] == [2]int{to + 1, from + 1} && (to|from)%2 == 0 {
			count, moves = 2, moves[1:]
		}
		emit := func() { st.Emit("s_mov_b%d %v, %v", 32*count, sgpr(to, count), sgpr(from, count)) }
		if to > from {
			up = append(up, emit)
		} else {
			emit()
		}
	}
	for _, emit := range slices.Backward(up) {
		emit()
	}
}

// makeScratch gives old code that reaches its scratch through a descriptor one that describes what the hardware has set up.
// The wave's offset is already in the base, so it is given as zero. What the code writes to FLAT_SCRATCH is dropped.
func (st *starter) makeScratch(given []input) {
	if at := slices.Index(st.wanted, scratchOffset); at >= 0 && !slices.Contains(given, scratchOffset) {
		st.Emit("s_mov_b32 s%d, 0", at)
	}
	if st.from.Has(isa.ArchitectedScratch) || !st.to.Has(isa.ArchitectedScratch) {
		return
	}
	base := func(at int) {
		if st.to.Generation() == 9 {
			st.Emit("s_mov_b64 %v, flat_scratch", sgpr(at, 2))
			return
		}
		st.Emit("s_getreg_b32 s%d, hwreg(%d)", at, scratchBaseLow)
		st.Emit("s_getreg_b32 s%d, hwreg(%d)", at+1, scratchBaseLow+1)
	}
	// Without scratch the old code only copies the descriptor about.
	if !st.old.Has(amdhsa.WantsScratch) || !slices.ContainsFunc(st.wanted, func(what input) bool { return what >= scratchDescriptor && what < packet }) {
		return
	}
	// The last word has ADD_TID_ENABLE and INDEX_STRIDE, and on RDNA a format and OOB_SELECT, as LLVM's getScratchRsrcWords23 gives them.
	swizzle, last := 31, uint32(0x00e00000)
	if st.to.Generation() > 9 {
		swizzle, last = 30, 0x30c16000|uint32(st.To.Lanes/64)<<21
	}
	base(0)
	st.Emit("s_bitset1_b32 s1, %d", swizzle)
	st.Emit("s_mov_b32 s2, -1")
	st.Emit("s_mov_b32 s3, %#x", last)
}

// makeGroupIDs takes from the trap temporaries what the old code had in system SGPRs.
func (st *starter) makeGroupIDs() {
	if st.from.Has(isa.GroupIDInTemporaries) || !st.to.Has(isa.GroupIDInTemporaries) {
		return
	}
	for at, what := range st.wanted {
		switch what {
		case groupID:
			st.Emit("s_mov_b32 s%d, ttmp%d", at, amdhsa.GroupXTemporary)
		case groupID + 1:
			st.Emit("s_and_b32 s%d, ttmp%d, 0xffff", at, amdhsa.RowTemporary)
		case groupID + 2:
			st.Emit("s_lshr_b32 s%d, ttmp%d, 16", at, amdhsa.RowTemporary)
		case groupInfo: // see amdhsa.GroupInfo
			st.Hold(sgpr(0, len(st.wanted)))
			wave := st.SGPRs(1)
			st.Emit("s_bfe_u32 %v, ttmp%d, 0x50019", wave, amdhsa.WaveTemporary)
			st.Emit("s_lshl_b32 %[1]v, %[1]v, 20", wave)
			st.Emit("s_cselect_b32 %[1]v, %[1]v, 0x80000000", wave)
			st.Emit("s_or_b32 s%[1]d, s%[1]d, %v", at, wave)
		}
	}
}

func (st *starter) makeThreadIDs() {
	const bits = 10
	axes := st.old.ThreadIDs()
	switch was, is := st.from.Has(isa.PackedThreadIDs), st.to.Has(isa.PackedThreadIDs); {
	case was == is || axes == 1:
	case was:
		for axis := 1; axis < axes; axis++ {
			st.Emit("v_lshl_or_b32 v0, v%d, %d, v0", axis, bits*axis)
		}
	default:
		for axis := axes - 1; axis >= 0; axis-- {
			if st.Needed(isa.RegVGPR + isa.Register(axis)) {
				st.Emit("v_bfe_u32 v%d, v0, %d, %d", axis, bits*axis, bits)
			}
		}
	}
}
