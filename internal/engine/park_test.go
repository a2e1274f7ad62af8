package engine

import (
	"slices"
	"testing"
)

// The load's indices are a table plus a number that is computed before the loop, and that no register holds.
func TestAParkKeepsWhatOnlyTheIndicesOfALoadNeed(t *testing.T) {
	w := &writer{Target: targets[2], t: t}
	first := w.line("v_lshl_add_u32 v20, s2, 8, v0; v_lshlrev_b32 v20, 4, v20; global_load_b128 v[4:7], v20, s[0:1]; " +
		"v_mov_b32 v2, 0; scratch_store_b128 v2, v[4:7], off; v_readfirstlane_b32 s4, v0; s_lshr_b32 s4, s4, 5; s_mov_b32 s5, 3")
	round := w.line("s_barrier; v_mov_b32 v3, s4; scratch_load_u8 v1, v3, off; v_add_nc_u32 v2, v2, v1; s_sub_u32 s5, s5, 1; s_cmp_lg_u32 s5, 0")
	last := w.line("s_cbranch_scc1 %d; global_store_b32 v20, v2, s[0:1]; s_endpgm", 65535-len(round)/4)
	agree(t, launch{Target: w.Target, groups: 200, threads: 128}, slices.Concat(first, round, last))
}
