package cfg_test

import (
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
)

func TestOutlets(t *testing.T) {
	const (
		escapes = -1
		store   = "global_store_dword v0, v3, s[0:1];"
		narrow  = "s_and_saveexec_b64 s[4:5], s[6:7];"
		widen   = "s_or_b64 exec, exec, s[4:5];"
	)
	for name, c := range map[string]struct {
		target, text string
		stores       int
	}{
		"stored twice":         {"gfx942", load + use + store + store, 2},
		"replaced":             {"gfx942", load + use + "v_mov_b32 v3, 0;" + store, 0},
		"replaced in part":     {"gfx942", load + use + narrow + "v_mov_b32 v3, 0;" + widen + store, 1},
		"replaced after that":  {"gfx942", load + use + narrow + widen + "v_mov_b32 v3, 0;" + store, 0},
		"replaced in between":  {"gfx942", load + use + narrow + narrow + widen + "v_mov_b32 v3, 0;" + widen + store, 1},
		"replaced for a while": {"gfx942", load + use + narrow + "v_mov_b32 v3, 0;" + store + widen + store, 1},
		"in the next round":    {"gfx942", load + "again:;" + store + use + "s_cbranch_scc1 again", 1},
		"through a selection":  {"gfx942", load + "v_cmp_eq_u32 vcc, 0, v1; s_and_b64 vcc, vcc, s[4:5]; v_cndmask_b32 v3, v4, v5, vcc;" + store, 1},
		"an address":           {"gfx942", load + "global_load_dword v2, v1, s[0:1]", escapes},
		"a branch on VCC":      {"gfx942", load + "v_cmp_eq_u32 vcc, 0, v1; s_cbranch_vccz end; end:", escapes},
		"a branch on SCC":      {"gfx942", load + "v_readfirstlane_b32 s4, v1; s_cmp_eq_u32 s4, 0; s_cbranch_scc1 end; end:", escapes},
		"EXEC":                 {"gfx942", load + "v_cmp_eq_u32_e64 s[6:7], 0, v1;" + narrow, escapes},
		"a call":               {"gfx942", load + "s_swappc_b64 s[30:31], s[4:5]", escapes},
		"one half of a dual":   {"gfx1100", "global_load_b32 v1, v0, s[0:1]; v_dual_mov_b32 v0, v2 :: v_dual_mov_b32 v3, v1; global_store_b32 v0, v3, s[0:1]", 1},
		"the other half of it": {"gfx1100", "global_load_b32 v1, v0, s[0:1]; v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v3, v2; global_store_b32 v0, v3, s[0:1]", escapes},
	} {
		g := build(t, c.target, c.text, cfg.Kernel)
		if stores, ok := g.Outlets(g.Ops[0].PC); ok == (c.stores == escapes) || ok && len(stores) != c.stores {
			t.Errorf("%s: the outlets are %#x, %v; wanted %d", name, stores, ok, c.stores)
		}
	}
}
