package instructions

import (
	"fmt"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// The other references are formulas, which leave open what the manuals do, and take NaNs for equal.
// This file holds single results, in every bit, from sources that know what cards give.

// known is code that takes v0 to v3 and gives v4. It may change v5 and v6.
type known struct {
	first, last isa.Arch
	mode        uint32 // the low ten bits of MODE
	code        string
	in          [4]uint32
	want        uint32
}

const (
	usual       = 0x3f0 // round to nearest, keep subnormals, IEEE mode
	flushing    = 0x300
	oldest      = isa.GFX900
	newest      = isa.GFX1250
	subnormal32 = 0x00400000
)

// inLDS applies an atomic with the operand v1 to a word that holds v0, and then restores that word.
func inLDS(atomic string) string {
	return "v_mbcnt_lo_u32_b32 v5, -1, 0; v_mbcnt_hi_u32_b32 v5, -1, v5; v_lshlrev_b32 v5, 2, v5; ds_read_b32 v6, v5; ds_write_b32 v5, v0; " +
		atomic + "; ds_read_b32 v4, v5; ds_write_b32 v5, v6"
}

// inMemory is inLDS for global memory.
func inMemory(atomic string) string {
	return "v_mbcnt_lo_u32_b32 v5, -1, 0; v_mbcnt_hi_u32_b32 v5, -1, v5; v_lshlrev_b32 v5, 2, v5; global_load_dword v6, v5, s[4:5]; " +
		"global_store_dword v5, v0, s[4:5]; " + atomic + " v5, v1, s[4:5]; global_load_dword v4, v5, s[4:5]; global_store_dword v5, v6, s[4:5]"
}

// scaleFlag gives the bit that v_div_scale_f32 sets for v1/v0.
const scaleFlag = "s_mov_b64 s[6:7], vcc; v_div_scale_f32 v5, VCC, v0, v0, v1; v_cndmask_b32 v4, 0, 1, VCC; s_mov_b64 vcc, s[6:7]"

type words = [4]uint32

var knownResults = []known{
	// AMD's captures from gfx1100 and gfx1201, in rocjitsu: its tests, and conversion.h, frexp.h and division.h.
	{oldest, newest, usual, "v_cvt_pk_u8_f32 v4, v0, v1, v2", words{0x3fe00000, 1, 0xaaaaaaaa}, 0xaaaa02aa}, // 1.75
	{oldest, newest, usual, "v_cvt_pk_u8_f32 v4, v0, v1, v2", words{0x40200000}, 2},                         // 2.5
	{oldest, newest, usual | 1, "v_cvt_pk_u8_f32 v4, v0, v1, v2", words{0x3fa00000}, 2},                     // 1.25, up
	{oldest, newest, usual | 3, "v_cvt_pk_u8_f32 v4, v0, v1, v2", words{0x3fe00000}, 1},
	{isa.GFX1100, newest, usual, "v_cvt_floor_i32_f32 v4, v0", words{0x7fc00000}, 0x7fffffff},
	{isa.GFX1100, newest, usual, "v_cvt_nearest_i32_f32 v4, v0", words{0xff800001}, 0x80000000},
	{oldest, newest, usual, "v_cvt_i32_f32 v4, v0", words{0x7fc00000}, 0},
	{oldest, newest, usual, "v_pack_b32_f16 v4, v0, v1", words{0x7c01, 0xfd55}, 0xff557e01},
	{oldest, newest, usual, "v_pack_b32_f16 v4, v0, v1", words{0x7c00, 0xfc00}, 0xfc007c00},
	{oldest, newest, usual, "v_frexp_mant_f32 v4, v0", words{0xff800001}, 0xffc00001},
	{oldest, newest, usual, "v_frexp_mant_f32 v4, v0", words{0x7f800000}, 0x7f800000},
	{isa.GFX1200, newest, usual, "v_cvt_f32_bf8 v4, v0", words{0x7e}, 0xffc00000},
	{isa.GFX1200, newest, usual, "v_cvt_f32_bf8 v4, v0", words{0x7c}, 0x7f800000},
	{isa.GFX1200, newest, usual, "v_cvt_f32_fp8 v4, v0", words{0x7f}, 0xffc00000},
	{isa.GFX1200, isa.GFX1200, usual, "v_mov_b32 v4, 0; v_cvt_pk_bf8_f32 v4, v0, v1", words{0x7fc00000, 0x7f800001}, 0xfefe},
	{oldest, newest, usual, "v_cos_f32 v4, v0", words{0x7f800000}, 0xffc00000},
	{oldest, newest, usual, "v_cos_f32 v4, v0", words{0xff800000}, 0xffc00000},
	{oldest, newest, usual, "v_sin_f32 v4, v0", words{0x7f800000}, 0xffc00000},
	{isa.GFX1100, isa.GFX1200, usual, "v_mov_b32 v4, 0; v_fma_mixlo_f16 v4, v0, v1, v2", words{0x3b333333, 0x42b90000}, 0x340c},
	{isa.GFX1100, isa.GFX1200, usual | 12, "v_mov_b32 v4, 0; v_fma_mixlo_f16 v4, v0, v1, v2", words{0x3b333333, 0x42b90000}, 0x340b},
	{oldest, newest, usual, scaleFlag, words{0, 0x3f800000}, 1},
	{oldest, newest, usual, scaleFlag, words{0x3f800000, 0}, 1},
	{oldest, newest, usual, scaleFlag, words{0x3f800000, 0x0f800000}, 1}, // the exponents are 96 apart
	{oldest, newest, usual, scaleFlag, words{0x3f800000, 0x10000000}, 0},
	{oldest, newest, usual, scaleFlag, words{0, 0}, 0},
	{oldest, newest, usual, "s_mov_b64 s[6:7], vcc; v_div_scale_f32 v4, VCC, v1, v0, v1; s_mov_b64 vcc, s[6:7]", words{0x3f800000, 0x0f800000}, 0x2f800000},

	// The rules that rocjitsu's fract.h, ldexp.h and conversion.h give for what a gfx1201 was seen to do.
	{oldest, newest, usual | 2, "v_fract_f32 v4, v0", words{0x40400000}, 0},
	{oldest, newest, flushing, "v_ldexp_f32 v4, v0, v1", words{0xbf7fffff, 0xffffff82}, 0x80000000}, // times 2^-126
	{oldest, newest, flushing, "v_ldexp_f32 v4, v0, v1", words{0xbf800000, 0xffffff82}, 0x80800000},
	{oldest, newest, usual, "v_ldexp_f32 v4, v0, v1", words{0xbf7fffff, 0xffffff82}, 0x80800000},
	{oldest, newest, flushing, "v_cvt_f32_f64 v4, v[0:1]", words{0xe0000000, 0x380fffff}, 0},
	{oldest, newest, flushing, "v_cvt_f32_f64 v4, v[0:1]", words{0xf8000000, 0x380fffff}, 0x00800000},
	{oldest, newest, flushing | 0x70, "v_pack_b32_f16 v4, v0, v1", words{1, 0x8001}, 0x80010001},

	// 1 + 2^-11 + 2^-30 is a tie for f16 only after it has been rounded to f32. LLVM's tests say that it is.
	{isa.GFX1100, isa.GFX1200, usual, "v_mov_b32 v4, 0; v_fma_mixlo_f16 v4, v0, v1, v2", words{0x3f801000, 0x3f800000, 0x30800000}, 0x3c01},
	{isa.GFX1100, isa.GFX1200, usual, "v_mov_b32 v4, 0; v_fma_mixhi_f16 v4, v0, v1, v2", words{0x0d800000, 0x3f800000, 0x3f801000}, 0x3c010000},
	{isa.GFX1010, isa.GFX1030, usual, "v_mov_b32 v4, 0; v_fma_mixlo_f16 v4, v0, v1, v2", words{0x3f801000, 0x3f800000, 0x30800000}, 0x3c00},

	// LLVM's rules for an inline constant: 2*(3, 3) + 0.
	{isa.GFX1010, isa.GFX1030, usual, "v_mov_b32 v4, 0; v_pk_fmac_f16 v4, 2.0, v0", words{0x42004200}, 0x00004600},
	{isa.GFX1100, newest, usual, "v_mov_b32 v4, 0; v_pk_fmac_f16 v4, 2.0, v0", words{0x42004200}, 0x46004600},
	{isa.GFX1100, newest, usual, "v_mov_b32 v4, 0; v_pk_fmac_f16 v4, 0x44000001, v0", words{0x42000000}, 0x4a000000},

	// PyTorch's notes on the MI200: 2^-16 * 1, twice.
	{isa.GFX90A, isa.GFX90A, usual, "v_dot2_f32_f16 v4, v0, v1, v2", words{0x01000100, 0x3c003c00}, 0},
	{isa.GFX90A, isa.GFX90A, usual, "v_mov_b32 v4, v2; v_dot2c_f32_f16 v4, v0, v1", words{0x01000100, 0x3c003c00, subnormal32}, 0},
	{isa.GFX906, isa.GFX908, usual, "v_dot2_f32_f16 v4, v0, v1, v2", words{0x01000100, 0x3c003c00}, 0x38000000},
	{isa.GFX942, isa.GFX950, usual, "v_dot2_f32_f16 v4, v0, v1, v2", words{0x01000100, 0x3c003c00}, 0x38000000},

	// "Float Memory Atomics" in the manuals of the MI200 and RDNA 3, and LLVM's target features.
	{oldest, newest, usual, inLDS("ds_add_f32 v5, v1"), words{1, 2}, 3},
	{oldest, newest, flushing, inLDS("ds_add_f32 v5, v1"), words{0x00800000, 2}, 0x00800000},
	{oldest, newest, flushing | 0x10, inLDS("ds_add_f32 v5, v1"), words{subnormal32, subnormal32}, 0x00800000},
	{oldest, newest, flushing | 0x10, inLDS("ds_add_f32 v5, v1"), words{0x80000001, 0x80000002}, 0x80000000},
	{oldest, newest, flushing | 0x20, inLDS("ds_add_f32 v5, v1"), words{subnormal32, subnormal32}, 0},
	{oldest, newest, flushing | 0x20, inLDS("ds_add_f32 v5, v1"), words{0x00c00000, 0x80800000}, subnormal32},
	{oldest, isa.GFX1150, usual, inLDS("ds_max_f32 v5, v1"), words{1, 2}, 2},
	{oldest, isa.GFX1150, flushing, inLDS("ds_max_f32 v5, v1"), words{1, 2}, 1},
	{oldest, isa.GFX1030, flushing, inLDS("ds_cmpst_f32 v5, v1, v2"), words{1, 2, 0x3f800000}, 0x3f800000},
	{isa.GFX942, isa.GFX950, usual, inLDS("ds_pk_add_f16 v5, v1"), words{0x00010001, 0x00020002}, 0x00030003},
	{isa.GFX942, isa.GFX950, flushing, inLDS("ds_pk_add_f16 v5, v1"), words{0x00010001, 0x00020002}, 0},
	{isa.GFX908, isa.GFX90A, usual, inMemory("global_atomic_add_f32"), words{1, 2}, 0},
	{isa.GFX942, isa.GFX950, flushing, inMemory("global_atomic_add_f32"), words{1, 2}, 3},
}

func knownScenarios() (all []scenario) {
	for _, k := range knownResults {
		all = append(all, scenario{
			first: k.first, last: k.last,
			code: fmt.Sprintf("s_setreg_imm32_b32 hwreg(1, 0, 10), %#x; %s; s_mov_b64 s[6:7], 0", k.mode, k.code) + clearing(5, 6),
			prepare: func(_ *rig, w *wave) {
				w.s[4], w.s[5] = uint32(w.memoryBase), uint32(w.memoryBase>>32)
				for n, x := range k.in {
					for lane := range w.Lanes {
						w.v[n][lane] = x
					}
				}
			},
			expect: func(w *wave) {
				w.eachLane(func(lane int) { w.v[4][lane] = k.want })
				w.cleared(5, 6)
				clear(w.s[6:8])
			},
		})
	}
	// RDNA 4's manual, 8.1.1: the low two bits of each part of a scalar address are dropped before they are added.
	for code, at := range map[string]int{"0x2": 0, "s8": 4, "s8 offset:0x3": 4, "0x7": 4} {
		all = append(all, scenario{
			last: newest, code: "s_load_dword s6, s[4:5], " + code,
			prepare: func(_ *rig, w *wave) { w.s[4], w.s[5], w.s[8] = uint32(w.memoryBase)+2, uint32(w.memoryBase>>32), 6 },
			expect:  func(w *wave) { w.s[6] = le.Uint32(w.memory[at:]) },
		})
	}
	return all
}
