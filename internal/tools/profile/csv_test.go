package profile_test

import (
	"bytes"
	"encoding/csv"
	"strconv"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

// table gives the rows of kernels.csv, each by the names of the columns.
func (r *result) table(t *testing.T) (rows []map[string]string) {
	all := testkit.Must[[][]string](t)(csv.NewReader(bytes.NewReader(r.file(t, "kernels.csv"))).ReadAll())
	for _, cells := range all[1:] {
		row := map[string]string{}
		for i, cell := range cells {
			row[all[0][i]] = cell
		}
		rows = append(rows, row)
	}
	return rows
}

// The figures of the copy are those of an MI100, an MI210 and an MI300X, in rocprofiler-compute's tests/workloads/vcopy. The others
// follow from rocprofiler-sdk's code_object.cpp, for a kernel that uses v40, a5, s33 and 1000 bytes of LDS.
func TestColumnsWithRocprofsNamesHaveItsValues(t *testing.T) {
	cdna := func(all, valu, vgprs, accumulators int) counters {
		return counters{
			"SQ_WAVES": 16384, "instructions": all, "SQ_INSTS_VALU": valu, "SQ_INSTS_SALU": 49152, "SQ_INSTS_SMEM": 65536, "vmem": 32768, "branches": 16384,
			"SQ_INSTS_MFMA": 0, "VGPR_Count": vgprs, "Accum_VGPR_Count": accumulators, "SGPR_Count": 16, "LDS_Block_Size": 0, "Scratch_Size": 0,
		}
	}
	for target, kernels := range map[string][2]counters{
		"gfx908":  {{"VGPR_Count": 44, "Accum_VGPR_Count": 44, "SGPR_Count": 48}, cdna(393216, 163840, 8, 8)},
		"gfx90a":  {{"VGPR_Count": 44, "Accum_VGPR_Count": 12, "SGPR_Count": 48}, cdna(393216, 163840, 8, 0)},
		"gfx942":  {{"VGPR_Count": 44, "Accum_VGPR_Count": 12, "SGPR_Count": 48}, cdna(327680, 98304, 4, 4)},
		"gfx1100": {{"VGPR_Count": 48, "Accum_VGPR_Count": 0, "SGPR_Count": 128}, {"SQ_WAVES": 32768}},
	} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			rows := run(t, 0, "profile", "--output", "DIR", "--", testkit.HIP63(t, target, "testdata/columns.hip")).table(t)
			kernels[0]["LDS_Block_Size"], kernels[0]["lds_size"] = 1024, 5096
			for i, want := range kernels {
				want["Dispatch_Id"], want["Queue_Id"] = 2+i, 1 // HIP's kernel for the fill is the first
				for name, value := range want {
					if rows[i][name] != strconv.Itoa(value) {
						t.Errorf("%s: %s is %s, want %d", rows[i]["Kernel_Name"], name, rows[i][name], value)
					}
				}
			}
		})
	}
}
