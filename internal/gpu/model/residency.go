package model

import (
	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

func roundUp(n, step int) int { return (max(n, 1) + step - 1) / step * step }

// WavesByVGPRs is how many waves, of so many lanes and vector registers, the registers of a SIMD hold.
func (m *Model) WavesByVGPRs(vgprs, lanes int) int {
	return m.VGPRsPerSIMD / roundUp(vgprs*lanes/m.WaveSize, m.VGPRGranule)
}

// Resident is how many groups of a kernel the GPU holds at once, each of so many threads and bytes of LDS.
func (m *Model) Resident(k *amdhsa.Descriptor, threads, lds int) uint64 {
	lanes := k.Lanes(m.Arch)
	vgprs, accumulators := k.VectorRegisters(m.Arch)
	if m.Arch.Has(isa.SeparateAccumulators) {
		vgprs = accumulators
	}
	waves := min(m.WavesPerSIMD, m.WavesByVGPRs(int(vgprs), lanes))
	if m.SGPRsPerSIMD > 0 {
		waves = min(waves, m.SGPRsPerSIMD/int(k.ScalarRegisters(m.Arch)))
	}
	units := 1 // that a group may spread over
	if m.Arch.Has(isa.PairedUnits) && k.Has(amdhsa.ProcessorMode) {
		units = 2
	}
	groups := units * m.SIMDsPerCU * waves / (roundUp(threads, lanes) / lanes)
	if lds > 0 {
		groups = min(groups, units*m.LDSPerCU/roundUp(lds, m.LDSGranule))
	}
	return uint64(max(groups, 1) * max(m.ComputeUnits/units, 1))
}
