package rewrite

import (
	"fmt"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file lends registers to a pass. It takes the lowest that hold nothing, whether the old code names them or not.
// If all are in use, it keeps some in registers of another kind for the while.

// SCC stands for the scalar condition, among the registers that may be Needed.
const SCC = cfg.SCC

type lender struct {
	live func() *cfg.Liveness
	// busy is what the old code needs around the instruction, and lent what the pass has. Asked says that busy has been set.
	busy     cfg.Live
	named    cfg.Registers // by the instruction
	lent     cfg.Registers
	asked    bool
	starting bool // the site is before the instruction, and not in its place
	allLanes bool
	restores []string
}

// Part gives some of an operand's registers. A constant is all its parts.
func Part(o isa.Operand, first, count int) isa.Operand {
	if _, ok := o.Register(); !ok {
		return isa.Operand{Kind: o.Kind, Value: o.Value, Dwords: uint8(count)}
	}
	return isa.Operand{Kind: o.Kind, Index: o.Index + uint16(first), Dwords: uint8(count)}
}

// SpanOf gives the registers of an operand, if it has any.
func SpanOf(o isa.Operand) isa.Span {
	if first, ok := o.Register(); ok {
		return isa.Span{First: first, End: first + isa.Register(o.Dwords)}
	}
	return isa.Span{}
}

func (s *Site) ask() {
	if s.placed = true; s.asked {
		return
	}
	before, after := s.live().Around(s.index)
	s.busy, s.asked = *before, true
	if !s.starting {
		s.named.AddUsed(s.Op)
		s.busy.Join(after)
	}
}

// Ahead is for what a function writes before the old instruction, and not in its place. It is a Lending.
func (s *Site) Ahead(f func()) {
	s.lender = lender{live: s.live, starting: true}
	s.Lending(f)
	s.lender = lender{live: s.live}
}

// afterIndexing says whether gfx9's mode that adds M0 to the numbers of VGPRs may be on after an instruction.
func afterIndexing(on uint64, op *cfg.Op) uint64 {
	switch op.Name {
	case "s_set_gpr_idx_on":
		return 1
	case "s_set_gpr_idx_off":
		return 0
	}
	return on
}

// Needed says whether the old code may read a register around the instruction.
func (s *Site) Needed(r isa.Register) bool {
	s.ask()
	return s.busy.Has(r)
}

// NeededAfter says whether it may after the instruction.
func (s *Site) NeededAfter(r isa.Register) bool {
	s.placed = true
	_, after := s.live().Around(s.index)
	return after.Has(r)
}

// Hold keeps some registers from being lent, to the end of the Lending.
func (s *Site) Hold(o isa.Operand) { s.lent.Add(SpanOf(o)) }

// Release gives back registers before the end of their Lending.
func (s *Site) Release(o isa.Operand) { s.lent.Remove(SpanOf(o)) }

// Lending calls a function, and takes back the registers that it was lent.
func (s *Site) Lending(f func()) {
	lent, restores := s.lent, len(s.restores)
	f()
	for _, text := range slices.Backward(s.restores[restores:]) {
		s.Emit("%s", text)
	}
	s.lent, s.restores = lent, s.restores[:restores]
}

// find looks for registers in a row that are not lent, not named, and not in a set. It lends them.
func (s *Site) find(kind isa.Kind, count int, taken cfg.Registers) (isa.Operand, bool) {
	limit, step := 256, min(count, 2)
	switch {
	case kind == isa.SGPR && s.To.Arch.Has(isa.AllocatedSGPRs):
		limit = amdhsa.MaxSGPRs - 4 // the others are FLAT_SCRATCH and XNACK_MASK
	case kind == isa.SGPR:
		limit = amdhsa.MaxSGPRs
	case kind == isa.AGPR && !s.To.Arch.Has(isa.UnifiedRegisters|isa.SeparateAccumulators):
		limit = 0
	}
	if kind == isa.SGPR && count > 2 {
		step = 4
	} else if kind != isa.SGPR && !s.To.Arch.Has(isa.AlignedRegisters) {
		step = 1
	}
search:
	for index := 0; index+count <= limit; index += step {
		o := isa.Operand{Kind: kind, Index: uint16(index), Dwords: uint8(count)}
		span := SpanOf(o)
		for r := span.First; r < span.End; r++ {
			if taken.Has(r) || s.shadows.Meet(isa.Span{First: r, End: r + 1}).Any() || s.lent.Has(r) || s.named.Has(r) {
				continue search
			}
		}
		s.Hold(o)
		return o, true
	}
	return isa.Operand{}, false
}

// Free lends vector registers of a kind that hold nothing, if there are so many in a row.
func (s *Site) Free(kind isa.Kind, count int) (isa.Operand, bool) {
	if s.Before(s.indexing(), afterIndexing) != 0 {
		s.Refuse("the numbers of registers are being indexed there, so none can be lent")
	}
	if s.ask(); s.allLanes {
		return s.find(kind, count, s.busy.Any())
	}
	return s.find(kind, count, s.busy.Active)
}

// VGPRs lends some in a row, for the lanes that are active.
func (s *Site) VGPRs(count int) isa.Operand {
	return s.vectors(isa.VGPR, isa.AGPR, count, "write", "read")
}

// AGPRs lends some in a row, for the lanes that are active.
func (s *Site) AGPRs(count int) isa.Operand {
	return s.vectors(isa.AGPR, isa.VGPR, count, "read", "write")
}

func (s *Site) vectors(kind, other isa.Kind, count int, save, restore string) isa.Operand {
	o, ok := s.Free(kind, count)
	if ok {
		return o
	}
	o, ok = s.find(kind, count, cfg.Registers{})
	for i := 0; ok && i < count; i++ {
		var keeper isa.Operand
		if keeper, ok = s.Free(other, 1); ok {
			s.Emit("v_accvgpr_%s_b32 %v, %v", save, keeper, Part(o, i, 1))
			s.restores = append(s.restores, fmt.Sprintf("v_accvgpr_%s_b32 %v, %v", restore, Part(o, i, 1), keeper))
		}
	}
	if !ok {
		s.Refuse("no vector register is free for what stands for it")
	}
	return o
}

// SGPRs lends some in a row.
func (s *Site) SGPRs(count int) isa.Operand {
	s.ask()
	o, ok := s.find(isa.SGPR, count, s.busy.Active)
	if ok {
		return o
	}
	keeper, ok := s.find(isa.VGPR, 1, s.busy.Any())
	if ok {
		o, ok = s.find(isa.SGPR, count, cfg.Registers{})
	}
	if !ok {
		s.Refuse("no scalar register is free for what stands for it")
	}
	for i := range count {
		s.Emit("v_writelane_b32 %v, %v, %d", keeper, Part(o, i, 1), i)
		s.restores = append(s.restores, fmt.Sprintf("v_readlane_b32 %v, %v, %d", Part(o, i, 1), keeper, i))
	}
	return o
}

// Mask lends the SGPRs for a mask of lanes.
func (s *Site) Mask() isa.Operand { return s.SGPRs(s.To.Lanes / 32) }

// Exec is the registers of EXEC that the wave uses.
func (s *Site) Exec() isa.Operand { return isa.Operand{Kind: isa.EXEC, Dwords: uint8(s.To.Lanes / 32)} }

// AllLanes makes every lane active for what a function writes, which it gives the old mask. It is a Lending too.
func (s *Site) AllLanes(f func(active isa.Operand)) {
	s.Lending(func() {
		active, before := s.Mask(), s.allLanes
		s.Emit("s_mov_b%d %v, %v", s.To.Lanes, active, s.Exec())
		s.Emit("s_mov_b%d %v, -1", s.To.Lanes, s.Exec())
		s.allLanes = true
		s.Lending(func() { f(active) })
		s.allLanes = before
		s.Emit("s_mov_b%d %v, %v", s.To.Lanes, s.Exec(), active)
	})
}

// KeepingSCC has SCC be the same after what a function writes as before, if the old code may read it. It is a Lending too.
func (s *Site) KeepingSCC(f func()) {
	s.Lending(func() {
		if s.Needed(SCC) {
			kept := s.SGPRs(1)
			s.Emit("s_cselect_b32 %v, 1, 0", kept)
			s.restores = append(s.restores, fmt.Sprintf("s_cmp_lg_u32 %v, 0", kept))
		}
		f()
	})
}
