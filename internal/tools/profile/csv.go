package profile

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
)

// rocprofNames holds rocprofv3's names for the counters that mean the same.
var rocprofNames = map[count.Counter]string{
	count.VALU: "SQ_INSTS_VALU", count.SALU: "SQ_INSTS_SALU", count.SMEM: "SQ_INSTS_SMEM", count.Matrix: "SQ_INSTS_MFMA", count.Conflicts: "SQ_LDS_BANK_CONFLICT",
}

// asText keeps a spreadsheet from taking a name for a formula.
func asText(name string) string {
	if strings.IndexAny(strings.TrimLeft(name, " "), "=+-@\t\r\n") == 0 {
		return "'" + name
	}
	return name
}

// rocprofVGPRs gives VGPR_Count and Accum_VGPR_Count, which are what a kernel's descriptor asks for. rocprofv3 knows of accumulators only
// up to gfx942. For any other target it takes a granule for 4 registers, or 8 in a wave of 32 lanes, even where it is twice that.
func rocprofVGPRs(d *amdhsa.Descriptor, a isa.Arch) (plain, accumulators uint32) {
	all, first := d.VectorRegisters(a)
	switch {
	case a == isa.GFX950 || a.Has(isa.RegisterBanks):
		return all / 2, 0
	case first == 0:
		return all, 0
	}
	return first, all - first
}

// rocprofLDS gives LDS_Block_Size. That leaves out what the launch adds, and is rounded up alike for all targets.
func rocprofLDS(d *amdhsa.Descriptor) uint32 {
	const block = 512
	return (d.Get(amdhsa.GroupSize) + block - 1) / block * block
}

func (p *Profile) writeCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	row := strings.Fields(`Dispatch_Id Queue_Id Kernel_Name Grid_Size_X Grid_Size_Y Grid_Size_Z Workgroup_Size_X Workgroup_Size_Y
		Workgroup_Size_Z LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count SQ_WAVES`)
	for i, name := range count.Names {
		row = append(row, cmp.Or(rocprofNames[count.Counter(i)], name))
	}
	row = append(row, strings.Fields("short_name launched_at gpu lds_size vgprs agprs sgprs modelled_start modelled_seconds unmeasured bound_by")...)
	for unit := range timing.Units {
		row = append(row, unit.String()+"_share_of_peak")
	}
	_ = out.Write(row) // Error gives the first failure
	add := func(values ...any) {
		for _, v := range values {
			row = append(row, fmt.Sprint(v))
		}
	}
	for _, d := range p.Dispatches {
		k, queue, t, launchedAt := d.Kernel, p.Queues[d.Queue], &d.Time, ""
		vgprs, accumulators := rocprofVGPRs(&k.Descriptor, p.Model.Arch)
		if row = row[:0]; len(d.LaunchedAt) > 0 {
			launchedAt = fmt.Sprint(d.LaunchedAt[0].File, ":", d.LaunchedAt[0].Line)
		}
		add(d.ID, queue.ID, asText(k.Name), d.Grid[0], d.Grid[1], d.Grid[2], d.Block[0], d.Block[1], d.Block[2],
			rocprofLDS(&k.Descriptor), d.Scratch, vgprs, accumulators, k.Descriptor.ScalarRegisters(p.Model.Arch), d.Waves)
		for _, n := range d.Counters {
			add(n)
		}
		add(asText(k.Short), asText(launchedAt), queue.GPU, d.LDS, k.Metadata.VGPRs, k.Metadata.AGPRs, k.Metadata.SGPRs,
			t.Start, fmt.Sprintf("%.9g", t.Seconds), p.caveat(), t.Bound)
		for _, busy := range t.Busy {
			add(fmt.Sprintf("%.4f", busy/cmp.Or(t.Seconds, 1)))
		}
		_ = out.Write(row)
	}
	out.Flush()
	return out.Error()
}
