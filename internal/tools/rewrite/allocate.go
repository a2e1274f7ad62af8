package rewrite

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// This file gives a kernel the registers that its new code needs.

// demand counts the registers of each kind, up to the last that some code names.
type demand struct {
	sgprs, vgprs, agprs        uint32
	indexesVGPRs, indexesSGPRs bool
}

func (d *demand) add(lines []line) {
	for i := range lines {
		if lines[i].in != nil {
			d.addInstruction(lines[i].in)
		}
	}
}

func (d *demand) addInstruction(in *cfg.Instruction) {
	if in.Is(isa.IndexesRegisters) {
		d.indexesSGPRs, d.indexesVGPRs = d.indexesSGPRs || indexesScalars(&in.Inst), true
	}
	for _, uses := range [...][]isa.Use{in.Reads, in.Writes} {
		for _, u := range uses {
			switch {
			case u.First >= isa.RegAGPR:
				d.agprs = max(d.agprs, uint32(u.End-isa.RegAGPR))
			case u.First >= isa.RegVGPR:
				d.vgprs = max(d.vgprs, uint32(u.End-isa.RegVGPR))
			case u.First < isa.RegVCC:
				d.sgprs = max(d.sgprs, uint32(u.End))
			}
		}
	}
}

func (d *demand) join(e demand) {
	*d = demand{max(d.sgprs, e.sgprs), max(d.vgprs, e.vgprs), max(d.agprs, e.agprs), d.indexesVGPRs || e.indexesVGPRs, d.indexesSGPRs || e.indexesSGPRs}
}

func (j *job) xnack() bool { return !strings.Contains(j.Features, "xnack-") }

// allocate sets the numbers of registers in a kernel's descriptor and metadata. It gives the reason if they do not fit.
func (j *job) allocate(k *Kernel, needs demand) (why string) {
	d, a := &k.edited.Descriptor, j.to
	if count, accumulators := k.Old.VectorRegisters(j.from); needs.indexesVGPRs {
		needs.vgprs = max(needs.vgprs, min(cmp.Or(accumulators, count), 256))
	}
	reserved := uint32(2) // VCC
	if a.Has(isa.AllocatedSGPRs) {
		reserved = 6 // with FLAT_SCRATCH and XNACK_MASK
	}
	if needs.indexesSGPRs {
		needs.sgprs = max(needs.sgprs, min(k.Old.ScalarRegisters(j.from), amdhsa.MaxSGPRs+2-reserved))
	}
	needs.sgprs = max(needs.sgprs, uint32(d.SystemSGPRs(a).End)) + reserved
	needs.vgprs = max(needs.vgprs, uint32(d.ThreadIDRegisters(a)))
	if a.Has(isa.AllocatedSGPRs) {
		d.SetSGPRs(needs.sgprs)
	}
	total := max(needs.vgprs, needs.agprs)
	if a.Has(isa.UnifiedRegisters) {
		first := (needs.vgprs + amdhsa.AccumulatorGranule - 1) &^ (amdhsa.AccumulatorGranule - 1)
		if d.SetAccumulators(first); needs.agprs > 0 {
			total = first + needs.agprs
		}
	}
	if total > amdhsa.MaxVGPRs(a) || needs.vgprs > 256 || needs.agprs > 256 {
		return fmt.Sprintf("needs %d vector registers, more than a wave of %s can have", total, j.Target)
	}
	d.SetVGPRs(a, total)
	k.edited.Metadata = map[string]any{".sgpr_count": needs.sgprs, ".vgpr_count": total, ".agpr_count": nil}
	if a.Has(isa.UnifiedRegisters | isa.SeparateAccumulators) {
		k.edited.Metadata[".agpr_count"] = needs.agprs
	}
	return j.fitGroup(k)
}

// fitGroup lowers the size of a kernel's largest group, if its waves' registers no longer fit a compute unit.
func (j *job) fitGroup(k *Kernel) (why string) {
	before, after := largestGroup(j.from, &k.Old), largestGroup(j.to, &k.edited.Descriptor)
	wanted := min(cmp.Or(k.MaxBlock, amdhsa.MaxGroupThreads), before)
	if after >= wanted {
		return ""
	}
	if b := k.FixedBlock; len(b) == 3 && int(b[0]*b[1]*b[2]) > after {
		return fmt.Sprintf("needs more registers than its groups of %d threads leave it", b[0]*b[1]*b[2])
	}
	k.edited.Metadata[".max_flat_workgroup_size"] = after
	j.outcomes[k.Kernel].note(Note{Text: fmt.Sprintf("needs more registers, so that a group may have %d threads and not %d", after, wanted)})
	return ""
}

func largestGroup(a isa.Arch, d *amdhsa.Descriptor) int {
	m, _ := model.Named(a.String())
	return m.LargestGroup(d)
}
