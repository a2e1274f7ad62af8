package engine

import "testing"

// gfx11 reads half the lanes of a factor. Here one factor is computed beside another whose lanes are all stored too.
func TestFactorsThatAreComputedInPairs(t *testing.T) {
	w := &writer{Target: targets[2], t: t}
	code := w.line("v_lshl_add_u32 v20, s2, 8, v0; v_lshlrev_b32 v20, 6, v20; " +
		"global_load_b128 v[0:3], v20, s[0:1]; global_load_b128 v[4:7], v20, s[0:1] offset:16; " +
		"v_mul_f64 v[8:9], v[0:1], v[2:3]; v_mul_f64 v[10:11], v[4:5], v[6:7]; v_mul_f64 v[12:13], v[0:1], v[4:5]; v_mul_f64 v[14:15], v[2:3], v[6:7]; " +
		"v_wmma_i32_16x16x16_iu8 v[0:7], v[8:11], v[12:15], v[0:7]; " +
		"global_store_b128 v20, v[0:3], s[0:1]; global_store_b128 v20, v[12:15], s[0:1] offset:16; s_endpgm")
	agree(t, launch{Target: w.Target, groups: 200, threads: w.Lanes}, code)
}
