package amdhsa

import "github.com/softwave-gpu/softwave/internal/binary/isa"

// This file says how many registers a kernel's waves have. A descriptor counts them in granules.

// Lanes is the size of the kernel's waves.
func (d *Descriptor) Lanes(a isa.Arch) int {
	if !a.Has(isa.Wave64) || a.Has(isa.Wave32) && d.Has(Wave32) {
		return 32
	}
	return 64
}

// MaxVGPRs is the most vector registers that a kernel may ask for. It counts the AGPRs where they share the file.
func MaxVGPRs(a isa.Arch) uint32 {
	switch {
	case a.Has(isa.RegisterBanks):
		return 1024
	case a.Has(isa.UnifiedRegisters):
		return 512
	}
	return 256
}

// MaxSGPRs is the most SGPRs that a kernel may ask for, besides those of VCC and the like.
const MaxSGPRs = 106

// AccumulatorGranule is what the number of the first AGPR is a multiple of, with isa.UnifiedRegisters.
const AccumulatorGranule = 4

const sgprGranule = 8

func (d *Descriptor) vgprGranule(a isa.Arch) uint32 {
	switch {
	case a.Has(isa.RegisterBanks):
		return 16
	case a.Has(isa.UnifiedRegisters), d.Lanes(a) == 32:
		return 8
	}
	return 4
}

// VectorRegisters is how many a wave has, AGPRs included, and which is its first AGPR. That is zero if it has none.
func (d *Descriptor) VectorRegisters(a isa.Arch) (count, accumulators uint32) {
	count = (d.Get(vgprBlocks) + 1) * d.vgprGranule(a)
	switch {
	case a.Has(isa.UnifiedRegisters):
		return count, (d.Get(accumOffset) + 1) * AccumulatorGranule
	case a.Has(isa.SeparateAccumulators):
		return 2 * count, count
	}
	return count, 0
}

// SetVGPRs asks for at least so many vector registers. The size of the waves must have been set.
func (d *Descriptor) SetVGPRs(a isa.Arch, count uint32) {
	d.Set(vgprBlocks, (max(count, 1)-1)/d.vgprGranule(a))
}

// SetAccumulators says which register is the first AGPR, with isa.UnifiedRegisters.
func (d *Descriptor) SetAccumulators(first uint32) { d.Set(accumOffset, first/AccumulatorGranule-1) }

// ScalarRegisters is how many SGPRs a wave has. gfx9 gives them two granules at a time, and later generations give all.
func (d *Descriptor) ScalarRegisters(a isa.Arch) uint32 {
	if !a.Has(isa.AllocatedSGPRs) {
		return 128
	}
	return (d.Get(sgprBlocks)/2 + 1) * 2 * sgprGranule
}

// SetSGPRs asks for at least so many SGPRs, with isa.AllocatedSGPRs. The count includes those of VCC and the like.
func (d *Descriptor) SetSGPRs(count uint32) {
	d.Set(sgprBlocks, min((max(count, 1)-1)/sgprGranule, sgprBlocks.Max()))
}
