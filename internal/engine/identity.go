package engine

import (
	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// This file answers a wave that asks where it runs, and what it has been given.
// The layouts are those of the ISA manuals and of the trap handlers in Linux's amdkfd.

// seat is where on the card a wave is said to run.
type seat struct{ die, engine, array, unit, simd, slot uint32 }

// seatOf deals a dispatch's groups to the compute units in turn, and their waves to the SIMDs. So the answer is
// the same in each run, and two waves share a seat only if their groups are a whole card's worth apart.
// On RDNA a unit is a work-group processor: two compute units, of two SIMDs each.
func (j *job) seatOf(g *group, wave int) seat {
	c, rdna := &j.Device.Chip, j.Device.Arch.Has(isa.PairedUnits)
	n := g.index
	take := func(choices uint16) uint32 {
		choices = max(choices, 1)
		digit := n % uint64(choices)
		n /= uint64(choices)
		return uint32(digit)
	}
	var s seat
	var unit uint32
	oneUnit := rdna && !j.kernel.Has(amdhsa.ProcessorMode)
	if unit = take(c.Units >> bit(rdna)); oneUnit {
		s.simd = take(2)
	}
	n = n*uint64(j.groupWaves()) + uint64(wave)
	s.simd |= take(4>>bit(oneUnit)) << bit(oneUnit)
	s.slot = take(c.Slots)
	n = uint64(unit)
	s.die, s.engine, s.array = take(c.Dies), take(c.Engines/max(c.Dies, 1)), take(c.Arrays)
	s.unit = uint32(n)
	return s
}

func bit(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}

// fact gives the value of one of lift's facts for the running wave.
func (w *worker) fact(which lift.Fact) uint32 {
	j, g := w.job, w.current
	arch, s := j.Device.Arch, j.seatOf(g, w.context.Machine.Wave.Number())
	switch which {
	case lift.SeatGCN:
		return s.slot&15 | s.simd<<4 | s.unit&15<<8 | s.array<<12 | s.engine&7<<13
	case lift.SeatRDNA:
		return s.slot&31 | s.simd<<8 | s.unit&15<<10 | s.array<<16 | s.engine&7<<18
	case lift.Die:
		return s.die
	case lift.Engine:
		return s.engine | s.die<<16
	case lift.HasSiblings:
		return bit(len(g.waves) > 1)
	case lift.HasScratch:
		return j.kernel.Get(amdhsa.WantsScratch)
	case lift.LDSAllocation:
		return uint32(roundUp(j.GroupSize, uint32(max(j.Device.Chip.LDSGranule, 1)))/arch.LDSAllocUnit()) << 12
	}
	vectors, accumulators := j.kernel.VectorRegisters(arch)
	scalars := (j.kernel.ScalarRegisters(arch)/16 - 1) << 24
	switch {
	case arch.Generation() >= 11:
		return (vectors/4 - 1) << 12
	case arch.Generation() == 10:
		return (vectors/4 - 1) << 8
	case arch.Has(isa.UnifiedRegisters):
		return (vectors/8-1)<<6 | (accumulators/4-1)<<12 | scalars
	}
	return ((vectors-accumulators)/4-1)<<8 | scalars
}
