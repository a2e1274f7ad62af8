package cfg_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/asm"
	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// build assembles lines that semicolons separate, and adds s_endpgm. The target may end in /64.
func build(t *testing.T, id, text string, root cfg.Root) *cfg.Graph {
	t.Helper()
	id, wide := strings.CutSuffix(id, "/64")
	arch, _ := isa.ArchOf(id)
	target := isa.Target{Arch: arch, Lanes: arch.WaveSizes()[0]}
	var code []byte
	var start uint64
	if text += "; s_endpgm"; wide { // no labels
		target.Lanes = 64
		for line := range strings.SplitSeq(text, ";") {
			code = append(code, testkit.Must[[]byte](t)(target.Assemble(line))...)
		}
	} else {
		object := testkit.Must[[]byte](t)(asm.Assemble(id, "test.s", []byte(".text\n"+strings.ReplaceAll(text, ";", "\n")+"\n")))
		start, code = testkit.Must[*codeobject.Object](t)(codeobject.Parse(object)).Text()
	}
	fetch := func(pc uint64) []byte { return code[min(pc-start, uint64(len(code))):] }
	return cfg.Code{Decoder: &cfg.Decoder{Target: target}, Fetch: fetch}.Build(root, start)
}

// lacks is what a graph's searches find, in short.
func lacks(g *cfg.Graph, c cfg.Conditions) string {
	var all []string
	for _, w := range g.MissingWaits() {
		all = append(all, fmt.Sprintf("%s %s(%d)", [...]string{"use", "overwrite", "barrier", "call", "return"}[w.Misuse], w.Wait.Counter.Name(g.Target.Arch), w.Wait.Left))
	}
	for _, h := range g.Hazards(c) {
		_, remedy, _ := strings.Cut(h.Remedy(""), "put ")
		all = append(all, strings.TrimSuffix(remedy, " before "))
	}
	for _, gap := range g.Gaps {
		all = append(all, gap.Why)
	}
	return strings.Join(all, ", ")
}

const (
	load    = "global_load_dword v1, v0, s[0:1];"
	another = "global_load_dword v2, v0, s[0:1];"
	use     = "v_mov_b32 v3, v1;"
	farTo   = "s_getpc_b64 s[4:5]; s_add_u32 s4, s4, far@rel32@lo+4; s_addc_u32 s5, s5, far@rel32@hi+12;"
	product = "v_mfma_f32_32x32x8f16 a[0:15], v[4:5], v[4:5], a[0:15];"
)

// Each case has its cure between brackets. It is checked without that, and with it.
// What is expected comes from the chapters on data dependencies in AMD's manuals, and for RDNA's hazards from LLVM's comments on them.
func TestWhatAPathLacks(t *testing.T) {
	for name, c := range map[string]struct{ target, code, want string }{
		"a use":                      {"gfx90a", load + another + "{s_waitcnt vmcnt(1);}" + use, "use vmcnt(1)"},
		"one wait for two loads":     {"gfx90a", load + another + "{s_waitcnt vmcnt(0);} v_add_f32 v3, v1, v2", "use vmcnt(0)"},
		"an overwrite":               {"gfx90a", load + "{s_waitcnt vmcnt(0);} v_mov_b32 v1, 0", "overwrite vmcnt(0)"},
		"an accumulator":             {"gfx90a", load + "{s_waitcnt vmcnt(0);} v_fmac_f32 v1, v0, v0", "use vmcnt(0)"},
		"VCC in a branch":            {"gfx90a", "s_load_dwordx2 vcc, s[0:1], 0; {s_waitcnt lgkmcnt(0);} s_cbranch_vccz end; end:", "use lgkmcnt(0)"},
		"the second of a pair":       {"gfx1100", "global_load_b32 v1, v0, s[0:1]; {s_waitcnt vmcnt(0);} v_dual_mov_b32 v4, v0 :: v_dual_mov_b32 v5, v1", "use vmcnt(0)"},
		"half of a packed source":    {"gfx90a", load + "v_pk_mul_f32 v[4:5], v[0:1], v[6:7] {op_sel_hi:[0,1]}", "use vmcnt(0)"},
		"another bank":               {"gfx1250", "global_load_b32 v1, v0, s[0:1]; {s_set_vgpr_msb 1;}" + use, "use loadcnt(0)"},
		"a wait on one path":         {"gfx90a", load + "s_cbranch_scc0 join; s_waitcnt vmcnt(0); join: {s_waitcnt vmcnt(0);}" + use, "use vmcnt(0)"},
		"a later load on one path":   {"gfx90a", load + "s_cbranch_scc0 join;" + another + "join: s_waitcnt vmcnt(1); {s_waitcnt vmcnt(0);}" + use, "use vmcnt(0)"},
		"the next round of a loop":   {"gfx1201", "loop: {s_wait_loadcnt 0;}" + use + "global_load_b32 v1, v0, s[0:1]; s_cbranch_scc0 loop", "use loadcnt(0)"},
		"the same test twice":        {"gfx90a", "s_cmp_eq_u32 s7, 0; s_cbranch_scc1 on;" + load + "on: s_cmp_eq_u32 s{7, 0; s_cbranch_scc1 end; s_waitcnt vmcnt(0); end: s_cmp_eq_u32 s}8, 0; s_cbranch_scc1 out; s_waitcnt vmcnt(0); out:" + use, "use vmcnt(0)"},
		"a test of a new value":      {"gfx90a", "s_cmp_eq_u32 s7, 0; s_cbranch_scc1 on;" + load + "on: s_mov_b32 s7{0}, s9; s_cmp_eq_u32 s7, 0; s_cbranch_scc1 end; s_waitcnt vmcnt(0); end:" + use, "use vmcnt(0)"},
		"the opposite test":          {"gfx90a", "s_cmp_eq_u32 s7, 0; s_cbranch_scc1 on;" + load + "on: s_cmp_eq_u32 s7, 0; s_cbranch_scc0 end; s_endpgm; end: {s_waitcnt vmcnt(0);}" + use, "use vmcnt(0)"},
		"after an abort":             {"gfx90a", load + "{s_trap 2;} s_trap 3;" + use, "use vmcnt(0)"},
		"LDS across a barrier":       {"gfx90a", "ds_write_b32 v0, v1; {s_waitcnt lgkmcnt(0);} s_barrier; ds_read_b32 v2, v0", "barrier lgkmcnt(0)"},
		"a store with no lane":       {"gfx90a", "ds_write_b32 v0, v1; s_cbranch_execz on; {s_waitcnt lgkmcnt(0);} on: s_barrier; ds_read_b32 v2, v0", "barrier lgkmcnt(0)"},
		"a store under another mask": {"gfx90a", "ds_write_b32 v0, v1; {s_waitcnt lgkmcnt(0);} s_mov_b64 exec, s[2:3]; s_cbranch_execz on; s_endpgm; on: s_barrier; ds_read_b32 v2, v0", "barrier lgkmcnt(0)"},
		"LDS after two barriers":     {"gfx90a", "ds_write_b32 v0, v1; s_barrier; {s_waitcnt lgkmcnt(0); s_barrier;} ds_read_b32 v2, v0", "barrier lgkmcnt(0)"},

		"a long jump":                 {"gfx90a", load + farTo + "s_setpc_b64 s[4:5]; far: {s_waitcnt vmcnt(0);}" + use, "use vmcnt(0)"},
		"a long jump by a distance":   {"gfx1250", "global_load_b32 v1, v0, s[0:1]; s_add_pc_i64 4; s_endpgm; {s_wait_loadcnt 0;}" + use, "use loadcnt(0)"},
		"a long jump of either sign":  {"gfx90a", load + "s_getpc_b64 s[4:5]; s_add_i32 s6, 32, 0; s_cmp_ge_i32 s6, 0; s_cbranch_scc1 on; s_abs_i32 s6, s6; s_sub_u32 s4, s4, s6; s_setpc_b64 s[4:5]; on: s_add_u32 s4, s4, s6; s_setpc_b64 s[4:5]; far: {s_waitcnt vmcnt(0);}" + use, "use vmcnt(0)"},
		"a spilled address":           {"gfx90a", load + farTo + "v_writelane_b32 v9, s4, 1; v_writelane_b32 v9, s5, 2; s_mov_b32 s4, 0; v_readlane_b32 s4, v9, 1; s_setpc_b64 s[4:5]; far: {s_waitcnt vmcnt(0);}" + use, "use vmcnt(0)"},
		"a use in a function":         {"gfx90a", load + farTo + "s_swappc_b64 s[30:31], s[4:5]; s_endpgm; far: {s_waitcnt vmcnt(0);}" + use + "s_setpc_b64 s[30:31]", "use vmcnt(0)"},
		"a use after a call":          {"gfx90a", load + "s_call_b64 s[8:9], far;" + use + "s_endpgm; far: {s_waitcnt vmcnt(0);} s_setpc_b64 s[8:9]", "use vmcnt(0)"},
		"a function's load":           {"gfx90a", "s_call_b64 s[8:9], far;" + use + "s_endpgm; far:" + load + "{s_waitcnt vmcnt(0);} s_mov_b64 s[4:5], s[8:9]; s_setpc_b64 s[4:5]", "use vmcnt(0)"},
		"a return to its own caller":  {"gfx90a", "s_call_b64 s[8:9], far;" + use + load + "s_call_b64 s[8:9], far; {s_endpgm;}" + use + "s_endpgm; far: s_setpc_b64 s[8:9]", "use vmcnt(0)"},
		"a call through a pointer":    {"gfx90a", load + "{s_waitcnt vmcnt(0);} s_swappc_b64 s[30:31], s[2:3]", "call vmcnt(0)"},
		"a jump through a pointer":    {"gfx90a", "{s_endpgm;} s_setpc_b64 s[2:3]", "has a jump whose target is not known"},
		"a jump out of the code":      {"gfx90a", "{s_endpgm;} s_branch 1000", "goes on at an address that holds no code"},
		"a word that is no operation": {"gfx90a", "{s_endpgm;} .long 0xffffffff", "has an instruction that cannot be read: 0xffffffff is not an instruction of gfx90a"},
		"graphics":                    {"gfx1100", "{s_endpgm;} lds_direct_load v1", "has an instruction for graphics or ray tracing, whose waits are not known"},

		"the shorter of two paths":   {"gfx90a", product + "s_cbranch_scc0 join; s_nop 15; s_nop 1; join: {s_nop 15; s_nop 1;} v_accvgpr_read_b32 v1, a0", "s_nop 15 and s_nop 1"},
		"round a loop":               {"gfx90a", "loop: {s_nop 0;} v_mov_b32_dpp v2, v1 row_shr:1; s_nop 1; v_mov_b32 v1, v2; s_cbranch_scc0 loop", "s_nop 0"},
		"into a function":            {"gfx90a", "v_readfirstlane_b32 s0, v0; s_call_b64 s[8:9], far; s_endpgm; far: {s_nop 3;}" + load + "s_setpc_b64 s[8:9]", "s_nop 3"},
		"VCCZ as a source":           {"gfx900", "v_cmp_eq_u32 vcc, 0, v0; {s_nop 4;} v_mov_b32 v1, src_vccz", "s_nop 4"},
		"EXECZ as a source":          {"gfx900", "v_cmpx_eq_u32 vcc, 0, v0; {s_nop 4;} v_mov_b32 v1, src_execz", "s_nop 4"},
		"MODE after s_setvskip":      {"gfx900", "s_setvskip 0, 0; {s_nop 1;} s_getreg_b32 s0, hwreg(HW_REG_MODE)", "s_nop 1"},
		"leaving a trap":             {"gfx900", "s_setreg_b32 hwreg(HW_REG_TRAPSTS), s0; {s_nop 0; s_endpgm;} s_rfe_b64 s[0:1]", "s_nop 0, has a jump whose target is not known"},
		"a store that is waited for": {"gfx942", "global_store_dwordx4 v0, v[4:7], s[0:1]; s_waitcnt lgkmcnt(0) {vmcnt(0)}; v_mov_b32 v4, 0", "s_nop 0"},
		"op_sel":                     {"gfx942", "v_add_i16 v1, v0, v0 op_sel:[0,0,1]; {s_nop 0;}" + use, "s_nop 0"},
		"a byte of fp8":              {"gfx942", "v_cvt_sr_fp8_f32 v1, v0, v0 op_sel:[0,0,1,0]; {s_nop 0;}" + use, "s_nop 0"},
		"LDS, a branch and memory":   {"gfx1010", "ds_write_b32 v0, v0; s_branch on; on: {s_waitcnt_vscnt null, 0;}" + load, "s_waitcnt_vscnt null, 0"},
		"scattered addresses": {
			"gfx1010", "image_sample_d v[0:3], [v4, v6, v8, v10, v12, v14], s[0:7], s[8:11] dmask:0xf dim:SQ_RSRC_IMG_2D; {s_nop 0;} buffer_store_dword v9, off, s[0:3], 0 offset:4", "s_nop 0",
		},
		"five after a transcendental": {"gfx1100", "v_exp_f32 v1, v0;" + strings.Repeat("v_mov_b32 v4, 0;", 5) + "{v_mov_b32 v4, 0;}" + use, "s_waitcnt_depctr depctr_va_vdst(0)"},
		"a lane mask": {
			"gfx1100/64", "v_cndmask_b32 v1, 0, v0, s[2:3]; s_mov_b64 s[2:3], 0; {s_waitcnt_depctr 0xfffe;} s_mov_b32 s4, s2", "s_waitcnt_depctr depctr_sa_sdst(0)",
		},
		"results under two masks": {
			"gfx1100/64", "v_mov_b32 v1, 0; s_mov_b64 exec, -1; v_mov_b32 v2, 0; {s_waitcnt_depctr 0xfff;} v_add_f32 v3, v1, v2", "s_waitcnt_depctr depctr_va_vdst(0)",
		},
		"a pair read on one path": {"gfx1201", "s_cbranch_scc0 on; v_mov_b32 v1, s3; on: s_mov_b32 s2, 0; {s_wait_alu 0xfffe;} s_mov_b32 s4, s2", "s_wait_alu depctr_sa_sdst(0)"},
	} {
		before, rest, _ := strings.Cut(c.code, "{")
		cure, after, _ := strings.Cut(rest, "}")
		if got := lacks(build(t, c.target, before+after, cfg.Kernel), cfg.Conditions{}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if got := lacks(build(t, c.target, before+cure+after, cfg.Kernel), cfg.Conditions{}); got != "" {
			t.Errorf("%s, with its cure: got %q", name, got)
		}
	}
}

func TestHazardsThatNeedACondition(t *testing.T) {
	for name, c := range map[string]struct {
		target, code string
		cfg.Conditions
	}{
		"a clause":                 {"gfx90a", load + "global_load_dword v0, v[4:5], off", cfg.Conditions{XNACK: true}},
		"a lane mask":              {"gfx942", "v_cmp_eq_u32 vcc, 0, v0; s_nop 0; v_cndmask_b32 v1, 0, v0, vcc", cfg.Conditions{Cautious: true}},
		"a value that is replaced": {"gfx90a", "v_readfirstlane_b32 s0, v0; s_mov_b32 s0, 0; s_nop 2;" + load + "s_nop 0", cfg.Conditions{Cautious: true}},
		"a packed result":          {"gfx942", "v_pk_add_u16 v1, v0, v0;" + use, cfg.Conditions{Cautious: true}},
		"a product between":        {"gfx90a", "v_mov_b32 v6, 0;" + product + "v_mfma_f32_4x4x1f32 a[16:19], v6, v6, 0", cfg.Conditions{Cautious: true}},
		"M0 for a load of buffer":  {"gfx908", "s_mov_b32 m0, 0; buffer_load_dword off, s[0:3], 0 lds", cfg.Conditions{Cautious: true}},
	} {
		g := build(t, c.target, c.code, cfg.Kernel)
		if with, without := lacks(g, c.Conditions), lacks(g, cfg.Conditions{}); with != "s_nop 0" || without != "" {
			t.Errorf("%s: got %q with %+v, and %q without", name, with, c.Conditions, without)
		}
	}
}

func TestAFunctionMustWaitBeforeItReturnsToAnUnknownCaller(t *testing.T) {
	for wait, want := range map[string]string{"": "return vmcnt(0)", "s_waitcnt vmcnt(0);": ""} {
		if got := lacks(build(t, "gfx90a", load+wait+"s_setpc_b64 s[30:31]", cfg.Function), cfg.Conditions{}); got != want {
			t.Errorf("with %q: got %q, want %q", wait, got, want)
		}
	}
}

// Each of these loads stays pending to the end, so the searches would take the square of their number.
func TestASearchThatWouldTakeTooLongLeavesAGap(t *testing.T) {
	g := build(t, "gfx90a", strings.Repeat("s_cbranch_scc0 3; s_load_dword s4, s[0:1], 0; s_branch far;", 5000)+"far:"+strings.Repeat("s_nop 0;", 15000), cfg.Kernel)
	if got := lacks(g, cfg.Conditions{}); got != "has too many paths to follow" || !g.Exhausted() {
		t.Errorf("got %q", got)
	}
}

func FuzzCode(f *testing.F) {
	for i, arch := range isa.Archs() {
		target := isa.Target{Arch: arch, Lanes: arch.WaveSizes()[0]}
		var code []byte
		for line := range strings.SplitSeq(load+product+"s_call_b64 s[8:9], 1; s_cbranch_scc0 -4; s_getpc_b64 s[4:5]; s_add_u32 s4, s4, 8; s_setpc_b64 s[4:5]; v_exp_f32 v1, v0;"+use+"s_barrier; s_setpc_b64 s[8:9]", ";") {
			more, _ := target.Assemble(line) // not every target has each
			code = append(code, more...)
		}
		f.Add(uint8(i), code)
	}
	f.Fuzz(func(t *testing.T, pick uint8, code []byte) {
		arch := isa.Archs()[int(pick&15)%len(isa.Archs())]
		target := isa.Target{Arch: arch, Lanes: arch.WaveSizes()[int(pick>>4&1)%len(arch.WaveSizes())]}
		fetch := func(pc uint64) []byte { return code[min(pc, uint64(len(code))):] }
		g := cfg.Code{Decoder: &cfg.Decoder{Target: target}, Fetch: fetch}.Build(cfg.Root(pick>>5&1), 0)
		holds := func(pc, earlier uint64) {
			_, first := g.At(earlier)
			if _, second := g.At(pc); !first || !second {
				t.Errorf("a finding names %#x and %#x, which are not both in the graph", pc, earlier)
			}
		}
		for _, w := range g.MissingWaits() {
			holds(w.PC, w.Earlier)
		}
		for _, h := range g.Hazards(cfg.Conditions{XNACK: true, Cautious: true}) {
			if holds(h.PC, h.Earlier); h.Need <= h.Have || strings.Contains(h.Deed()+h.Remedy(""), "%") {
				t.Errorf("%s; %s", h.Deed(), h.Remedy(""))
			}
		}
		if len(g.Ops) == 0 && len(g.Gaps) == 0 {
			t.Error("nothing was followed, and there is no gap")
		}
	})
}
