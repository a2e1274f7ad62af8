package inspect

import (
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// Occupancy is how many waves of a kernel fit on a SIMD, with groups of the largest size.
type Occupancy struct {
	Waves int    `json:"waves_per_simd"`
	Most  int    `json:"max_waves_per_simd"`
	Limit string `json:"limited_by"` // hardware, VGPRs, SGPRs or LDS
}

func roundUp(n, step int) int { return (max(n, 1) + step - 1) / step * step }

func occupancy(target string, k *codeobject.Kernel) *Occupancy {
	var m *model.Model
	for _, candidate := range model.All() {
		if m == nil && candidate.Runs(target) || candidate.Target == target {
			m = candidate
		}
	}
	return OccupancyOn(m, k)
}

// OccupancyOn works it out for one model. It gives nil if the kernel does not say enough.
func OccupancyOn(m *model.Model, k *codeobject.Kernel) *Occupancy {
	if m == nil || k.MaxBlock <= 0 || k.WaveSize != 32 && k.WaveSize != 64 {
		return nil
	}
	o := &Occupancy{m.WavesPerSIMD, m.WavesPerSIMD, "hardware"}
	limit := func(waves int, by string) {
		if waves < o.Waves {
			o.Waves, o.Limit = waves, by
		}
	}
	vgprs := k.VGPRs // which counts the AGPRs too where the two share a file
	if m.Arch.Has(isa.SeparateAccumulators) {
		vgprs = max(vgprs, k.AGPRs)
	}
	limit(m.WavesByVGPRs(vgprs, k.WaveSize), "VGPRs")
	if m.SGPRsPerSIMD > 0 {
		limit(m.SGPRsPerSIMD/roundUp(k.SGPRs, 4), "SGPRs")
	}
	if k.GroupSize > 0 {
		groups := m.LDSPerCU / roundUp(int(k.GroupSize), m.LDSGranule)
		waves := groups * roundUp(k.MaxBlock, k.WaveSize) / k.WaveSize
		limit((waves+m.SIMDsPerCU-1)/m.SIMDsPerCU, "LDS")
	}
	return o
}
