package doctor

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/asm"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
)

// speedKernel adds 1*1 to four sums, twice a round, and stores their total.
const speedKernel = `
.text
.p2align 8
sums:
	s_load_dwordx4 s[4:7], s[0:1], 0
	v_mov_b32 v1, 0
	v_mov_b32 v2, 0
	v_mov_b32 v3, 0
	v_mov_b32 v4, 0
	s_waitcnt lgkmcnt(0)
	v_mov_b32 v5, s7
.Lround:
	v_fmac_f32 v1, v5, v5
	v_fmac_f32 v2, v5, v5
	v_fmac_f32 v3, v5, v5
	v_fmac_f32 v4, v5, v5
	v_fmac_f32 v1, v5, v5
	v_fmac_f32 v2, v5, v5
	v_fmac_f32 v3, v5, v5
	v_fmac_f32 v4, v5, v5
	s_sub_u32 s6, s6, 1
	s_cmp_lg_u32 s6, 0
	s_cbranch_scc1 .Lround
	v_add_f32 v1, v1, v2
	v_add_f32 v3, v3, v4
	v_add_f32 v1, v1, v3
	v_lshlrev_b32 v0, 2, v0
	global_store_dword v0, v1, s[4:5]
	s_endpgm
.rodata
.amdhsa_kernel sums
	.amdhsa_kernarg_size 16
	.amdhsa_user_sgpr_kernarg_segment_ptr 1
	.amdhsa_float_denorm_mode_32 3
	.amdhsa_next_free_vgpr 6
	.amdhsa_next_free_sgpr 8
	.amdhsa_accum_offset 8
.end_amdhsa_kernel
`

// flops runs the speed kernel on ever larger grids, until one takes long enough to time.
func flops(eng *engine.Engine) (float64, error) {
	const target, threads, rounds, perRound = "gfx90a", 256, 1000, 8
	le := binary.LittleEndian
	code, err := asm.Assemble(target, "sums", []byte(speedKernel))
	if err != nil {
		return 0, err
	}
	object, err := codeobject.Parse(code)
	if err != nil {
		return 0, err
	}
	m, _ := model.Named(target)
	program, err := launch.Load(eng, m, object)
	if err != nil {
		return 0, err
	}
	defer program.Close()
	for groups := uint32(4); ; groups *= 2 {
		totals, start := make([]byte, 4*threads), time.Now()
		err := program.Run(context.Background(), object.Kernels[0], launch.Line(groups, threads), launch.Argument{Buffer: totals},
			launch.Argument{Value: le.AppendUint32(nil, rounds)}, launch.Argument{Value: le.AppendUint32(nil, math.Float32bits(1))})
		if err != nil {
			return 0, err
		}
		if got := math.Float32frombits(le.Uint32(totals)); got != rounds*perRound {
			return 0, fmt.Errorf("a kernel gave %v for %d; this is a fault in softwave", got, rounds*perRound)
		}
		if took := time.Since(start); took > 200*time.Millisecond {
			return 2 * rounds * perRound * threads * float64(groups) / took.Seconds(), nil
		}
	}
}
