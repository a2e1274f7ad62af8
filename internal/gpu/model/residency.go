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

// registersOf is how many of a SIMD's vector registers a wave of a kernel takes, before rounding.
func (m *Model) registersOf(k *amdhsa.Descriptor) int {
	vgprs, accumulators := k.VectorRegisters(m.Arch)
	if m.Arch.Has(isa.SeparateAccumulators) {
		return int(accumulators)
	}
	return int(vgprs)
}

// Shares is the part of all the GPU's wave slots, vector registers and LDS that one group of a kernel takes.
func (m *Model) Shares(k *amdhsa.Descriptor, threads, lds int) [3]float64 {
	lanes := k.Lanes(m.Arch)
	simds := float64(roundUp(threads, lanes)/lanes) / float64(m.ComputeUnits*m.SIMDsPerCU)
	return [3]float64{
		simds / float64(m.WavesPerSIMD),
		simds * float64(m.registersOf(k)*lanes/m.WaveSize) / float64(m.VGPRsPerSIMD),
		float64(lds) / float64(m.ComputeUnits*m.LDSPerCU),
	}
}

// Resident is how many groups of a kernel the GPU holds at once, each of so many threads and bytes of LDS.
func (m *Model) Resident(k *amdhsa.Descriptor, threads, lds int) uint64 {
	lanes := k.Lanes(m.Arch)
	waves := min(m.WavesPerSIMD, m.WavesByVGPRs(m.registersOf(k), lanes))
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

// LargestGroup is the most threads that a group of a kernel may have, for the vector registers that its waves take.
func (m *Model) LargestGroup(k *amdhsa.Descriptor) int {
	lanes, simds := k.Lanes(m.Arch), m.SIMDsPerCU
	if m.Arch.Has(isa.PairedUnits) && k.Has(amdhsa.ProcessorMode) {
		simds *= 2
	}
	return min(simds*m.WavesByVGPRs(m.registersOf(k), lanes)*lanes, amdhsa.MaxGroupThreads)
}
