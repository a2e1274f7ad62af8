#include "twins.h"

#define FACTORS ASM("v_mov_b32 v10, 0\n v_mov_b32 v11, 0\n s_nop 4")
#define PRODUCT "v_mfma_f32_16x16x16f16 v[20:23], v[10:11], v[10:11], "

KERNEL(result_of_a_product) {
  FACTORS;
  ASM(PRODUCT "0");
  ASM("s_nop 4");
  CURE("s_nop 5");
  ASM("v_mov_b32 v12, v21");  //!
}

KERNEL(factor_just_written) {
  FACTORS;
  ASM("v_mov_b32 v10, 1");
  CURE("s_nop 1");
  ASM(PRODUCT "0");  //!
}

KERNEL(dpp) {
  ASM("v_mov_b32 v10, v0");
  CURE("s_nop 1");
  ASM("v_add_u32_dpp v11, v10, v0 row_shr:1 bound_ctrl:1");  //!
}

KERNEL(address_from_a_lane) {
  ASM("s_mov_b64 s[20:21], %0\n v_mov_b32 v10, s20\n v_mov_b32 v11, 0\n s_nop 1\n v_readfirstlane_b32 s20, v10");
  CURE("s_nop 4");
  ASM("global_load_dword v12, v11, s[20:21]\n s_waitcnt vmcnt(0)");  //!
}

KERNEL(data_of_a_wide_store) {
  ASM("v_lshlrev_b32 v10, 4, v0\n v_mov_b32 v12, 0\n v_mov_b32 v13, 0\n v_mov_b32 v14, 0\n v_mov_b32 v15, 0");
  ASM("global_store_dwordx4 v10, v[12:15], %0");
  CURE("s_nop 1");
  ASM("v_mov_b32 v13, 1");  //!
}

KERNEL(lane_select_from_the_last_round) {
  ASM("v_mov_b32 v10, 1\n s_mov_b32 s20, 0\n s_mov_b32 s21, 3\n s_nop 1\n s_nop 0");
  CURE("s_nop 0");
  ASM("v_readlane_b32 s30, v10, s20");  //!
  ASM("s_sub_u32 s21, s21, 1\n v_readfirstlane_b32 s20, v10\n s_cmp_eq_u32 s21, 0");
  if (bug) ASM("s_cbranch_scc0 -7");
  else ASM("s_cbranch_scc0 -8");
}
