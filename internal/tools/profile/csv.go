package profile

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"strings"

	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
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

func (p *Profile) writeCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	row := strings.Fields(`Dispatch_Id Queue_Id Kernel_Name Grid_Size_X Grid_Size_Y Grid_Size_Z Workgroup_Size_X Workgroup_Size_Y
		Workgroup_Size_Z LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count SQ_WAVES`)
	for i, name := range count.Names {
		row = append(row, cmp.Or(rocprofNames[count.Counter(i)], name))
	}
	_ = out.Write(row) // Error gives the first failure
	for i, d := range p.Dispatches {
		m := d.Kernel.Metadata
		row = row[:0]
		for _, v := range []any{
			i + 1, d.Queue, asText(d.Kernel.Name), d.Grid[0], d.Grid[1], d.Grid[2], d.Block[0], d.Block[1], d.Block[2],
			d.LDS, d.Scratch, m.VGPRs, m.AGPRs, m.SGPRs, d.Waves,
		} {
			row = append(row, fmt.Sprint(v))
		}
		for _, n := range d.Counters {
			row = append(row, fmt.Sprint(n))
		}
		_ = out.Write(row)
	}
	out.Flush()
	return out.Error()
}
