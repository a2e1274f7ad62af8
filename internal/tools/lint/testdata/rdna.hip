#include "twins.h"

#define SET(a, b, c, d) "v_mov_b32 v" #a ", 0\n v_mov_b32 v" #b ", 0\n v_mov_b32 v" #c ", 0\n v_mov_b32 v" #d ", 0\n"
#define FACTORS ASM(SET(8, 9, 10, 11) SET(12, 13, 14, 15))
#define DRAIN CURE("s_waitcnt_depctr depctr_va_vdst(0)")

KERNEL(transcendental) {
  ASM("v_rcp_f32 v10, v0");
  DRAIN;
  ASM("v_add_f32 v11, v10, v10");  //!
}

KERNEL(transcendental_on_the_shorter_path) {
  ASM("s_cmp_eq_u32 0, 0\n v_sqrt_f32 v10, v0\n s_cbranch_scc1 8\n" SET(12, 13, 14, 15) SET(16, 17, 18, 19));
  DRAIN;
  ASM("v_dual_mov_b32 v12, v0 :: v_dual_mov_b32 v13, v11 \n v_mov_b32 v14, v10");  //!
}

KERNEL(first_factor_from_a_product) {
  FACTORS;
  ASM("v_wmma_f32_16x16x16_f16 v[16:23], v[8:15], v[8:15], v[8:15]");
  CURE("v_nop");
  ASM("v_wmma_f32_16x16x16_f16 v[24:31], v[16:23], v[8:15], v[8:15]");  //!
}

KERNEL(second_factor_after_scalar_nops) {
  FACTORS;
  ASM("v_wmma_f32_16x16x16_f16 v[16:23], v[8:15], v[8:15], v[8:15]\n s_nop 7");
  CURE("v_nop");
  ASM("v_wmma_f32_16x16x16_f16 v[24:31], v[8:15], v[16:23], v[8:15]");  //!
}

KERNEL(permute_after_a_comparison) {
  ASM("v_mov_b32 v10, v0\n v_cmpx_gt_u32 64, v0\n v_nop");
  CURE("v_mov_b32 v10, v10");
  ASM("v_permlane16_b32 v10, v10, 0, 0");  //!
}
