package engine

import (
	"slices"
	"testing"
)

// The register is half of a 64-bit value, which a region takes apart where it is read. There, only the first lanes are active.
func TestAnInactiveLaneOfHalfAValueCanBeRead(t *testing.T) {
	w := &writer{Target: targets[2], t: t}
	first := w.line("v_lshl_add_u32 v20, s2, 8, v0; v_lshlrev_b32 v20, 4, v20; global_load_b128 v[4:7], v20, s[0:1]; " +
		"v_and_b32 v1, 3, v4; v_cmpx_ge_u32 v1, v0; s_mov_b32 s5, 3")
	round := w.line("v_mul_f64 v[4:5], v[4:5], v[6:7]; s_sub_u32 s5, s5, 1; s_cmp_lg_u32 s5, 0")
	last := w.line("s_cbranch_scc1 %d; v_readlane_b32 s6, v4, 29; s_branch 0; v_and_b32 v1, 28, v20; scratch_store_b32 v1, v7, off; s_mov_b32 exec_lo, -1; "+
		"v_mov_b32 v6, s6; global_store_b96 v20, v[4:6], s[0:1]; s_endpgm", 65535-len(round)/4)
	agree(t, launch{Target: w.Target, groups: 200, threads: 32}, slices.Concat(first, round, last))
}
