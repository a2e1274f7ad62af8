package lift

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// Support says how well an instruction is run.
type Support struct {
	Status string // exact, approximate or unsupported
	// Basis is what the status of a supported one rests on: captures, manual or bound.
	Basis  string
	Detail string // any exception to an exact one; the bound of an approximate one; the reason for an unsupported one
}

// AddendsNaN is the Detail of an instruction that is exact but for this.
const AddendsNaN = "but 0 × infinity + NaN gives that NaN, where a card gives the default one"

// Status finds how well an instruction is run, by lifting it in each of its encodings. See Source for hardware.
func Status(t isa.Target, name string, hardware bool) Support {
	examples := t.Examples(name)
	if len(examples) == 0 {
		return Support{Status: "unsupported", Detail: "the target has no such instruction"}
	}
	source := &Source{Target: t, Registers: 1024, Accumulators: 256, Scalars: wave.VCC, Hardware: hardware}
	var approximation floatState
	for i := range examples {
		l := source.newLifter(0, typicalScalars())
		l.typical = true
		l.instruction(&examples[i])
		if r := (*Refusal)(nil); errors.As(l.block.Exit.Err, &r) {
			return Support{Status: "unsupported", Detail: r.Reason}
		}
		if l.bound != "" || l.exception != "" {
			approximation = l.floatState
		}
	}
	switch distance, checked := Captured(t.Arch, name); {
	case checked && (approximation.bound == "" || approximation.modelled):
		return Support{"exact", "captures", approximation.exception}
	case approximation.bound == "":
		return Support{"exact", "manual", approximation.exception}
	case approximation.modelled:
		return Support{"approximate", "bound", "a published model of a card, with no captures of this target's"}
	case checked:
		return Support{"approximate", "bound", fmt.Sprintf("%v ULP from the card's result, as measured", distance)}
	}
	return Support{"approximate", "bound", approximation.bound}
}

// Captured says whether the tests compare an instruction with results from cards.
// For an approximate one, it gives the furthest that its fast form is from those, in ULP of the result or of a larger term.
func Captured(arch isa.Arch, name string) (distance float64, checked bool) {
	for _, c := range captured {
		if slices.Contains(c.on, arch) && slices.Contains(strings.Fields(c.names), name) {
			return c.distance, true
		}
	}
	return 0, false
}

var (
	cdna3, rdna3, rdna4 = []isa.Arch{isa.GFX942}, []isa.Arch{isa.GFX1100}, []isa.Arch{isa.GFX1200}
	bothRDNA            = slices.Concat(rdna3, rdna4)
)

// captured is what tests/instructions/captures_test.go finds. That fails if the two differ.
var captured = []struct {
	on       []isa.Arch
	names    string
	distance float64
}{
	{bothRDNA, `v_add_f32 v_mul_f32 v_fma_f32 v_fma_f16 v_fma_mix_f32 v_fma_mixlo_f16 v_fma_dx9_zero_f32 v_div_fixup_f32 v_div_fmas_f32
		v_cubeid_f32 v_cubesc_f32 v_cubetc_f32 v_cubema_f32 v_wmma_i32_16x16x16_iu4 v_wmma_i32_16x16x16_iu8`, 0},
	{rdna3, "v_pk_max_f16 v_pk_min_f16", 0},
	{rdna4, `v_add_f16 v_add_f64 v_mul_f16 v_mul_f64 v_mul_dx9_zero_f32 v_fma_f64 v_div_fixup_f16 v_div_fmas_f64 v_ldexp_f16
		v_cvt_f64_i32 v_floor_f64 v_trunc_f16 v_max_num_f64 v_maximum_f64 v_pk_max_num_f16
		v_wmma_i32_16x16x32_iu4 v_swmmac_i32_16x16x32_iu4 v_swmmac_i32_16x16x32_iu8 v_swmmac_i32_16x16x64_iu4`, 0},
	{rdna4, `v_minimum_f16 v_minimum_f32 v_maximum_f16 v_maximum_f32 v_minimum3_f16 v_minimum3_f32 v_maximum3_f16 v_maximum3_f32
		v_minimummaximum_f16 v_minimummaximum_f32 v_maximumminimum_f16 v_maximumminimum_f32 v_min_num_f16 v_min_num_f32 v_max_num_f32
		v_min3_num_f16 v_max3_num_f32 v_med3_num_f16 v_med3_num_f32 v_minmax_num_f32 v_maxmin_num_f16`, 0},
	{bothRDNA, "v_log_f16 v_rcp_f16 v_rsq_f16 v_sqrt_f16", 0},
	{bothRDNA, "v_sin_f16 v_cos_f16 v_exp_f16 v_rcp_f32 v_sqrt_f32 v_exp_f32 v_log_f32", 1},
	{bothRDNA, "v_rsq_f32", 2},
	{bothRDNA, "v_sin_f32 v_cos_f32", 10},
	{rdna3, "v_dot2_f32_f16 v_dot2_f32_bf16", 1},
	{rdna4, "v_dot2_f32_f16 v_dot2_f32_bf16", 0},
	{rdna4, "v_dot4_f32_fp8_fp8 v_dot4_f32_fp8_bf8 v_dot4_f32_bf8_fp8 v_dot4_f32_bf8_bf8 v_wmma_f32_16x16x16_f16", 1},
	{rdna4, `v_wmma_f32_16x16x16_fp8_fp8 v_wmma_f32_16x16x16_fp8_bf8 v_wmma_f32_16x16x16_bf8_fp8 v_wmma_f32_16x16x16_bf8_bf8
		v_swmmac_f32_16x16x32_fp8_fp8 v_swmmac_f32_16x16x32_bf8_bf8 v_swmmac_f32_16x16x32_bf16 v_swmmac_f16_16x16x32_f16`, 2},
	{rdna4, "v_wmma_f16_16x16x16_f16", 3},
	{rdna4, "v_wmma_f32_16x16x16_bf16 v_swmmac_f32_16x16x32_f16 v_swmmac_f32_16x16x32_fp8_bf8 v_swmmac_f32_16x16x32_bf8_fp8", 4},
	{rdna4, "v_wmma_bf16_16x16x16_bf16 v_swmmac_bf16_16x16x32_bf16", 5},
	{rdna3, "v_wmma_f16_16x16x16_f16", 4},
	{rdna3, "v_wmma_f32_16x16x16_f16", 7},
	{rdna3, "v_wmma_bf16_16x16x16_bf16", 8},
	{cdna3, `v_mfma_f32_32x32x8_f16 v_mfma_f32_32x32x8_bf16 v_mfma_f32_32x32x4_2b_f16 v_mfma_f32_16x16x4_4b_f16 v_mfma_f32_4x4x4_16b_f16
		v_mfma_f32_16x16x16_bf16 v_mfma_f32_32x32x4_2b_bf16 v_mfma_f32_16x16x4_4b_bf16 v_mfma_f32_4x4x4_16b_bf16
		v_mfma_f32_16x16x8_xf32 v_mfma_f32_32x32x4_xf32
		v_mfma_f32_32x32x16_fp8_fp8 v_mfma_f32_32x32x16_fp8_bf8 v_mfma_f32_32x32x16_bf8_fp8 v_mfma_f32_32x32x16_bf8_bf8
		v_mfma_f32_16x16x32_fp8_bf8 v_mfma_f32_16x16x32_bf8_fp8 v_mfma_f32_16x16x32_bf8_bf8`, 1},
	{cdna3, "v_mfma_f32_16x16x32_fp8_fp8", 2},
	{cdna3, "v_mfma_f32_16x16x16_f16", 3},
}
