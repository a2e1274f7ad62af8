package isa

import (
	"slices"
	"testing"
)

// The expected values in this file are from the ISA manuals, and from the memory models of LLVM's AMDGPUUsage.

func instruction(t *testing.T, a Arch, line string) *Inst {
	t.Helper()
	return new(decodeText(t, Target{a, a.WaveSizes()[0]}, line))
}

// example gives the first encoding of a mnemonic.
func example(t *testing.T, a Arch, name string) *Inst {
	t.Helper()
	all := Target{a, a.WaveSizes()[0]}.Examples(name)
	if len(all) == 0 {
		t.Fatalf("%v has no %s", a, name)
	}
	if all[0].Name != name {
		return all[0].Pair
	}
	return &all[0]
}

func TestControlFlow(t *testing.T) {
	for _, c := range []struct {
		arch     Arch
		name     string
		flow     Flow
		relative bool
	}{
		{GFX900, "s_branch", Jump, true},
		{GFX900, "s_cbranch_execz", Branch, true},
		{GFX900, "s_cbranch_i_fork", Branch, true},
		{GFX900, "s_cbranch_g_fork", Branch, false},
		{GFX900, "s_cbranch_join", Branch, false},
		{GFX900, "s_call_b64", Call, true},
		{GFX900, "s_swappc_b64", Call, false},
		{GFX900, "s_setpc_b64", IndirectJump, false},
		{GFX900, "s_getpc_b64", Continue, false},
		{GFX900, "s_setprio", Continue, false},
		{GFX900, "s_trap", Trap, false},
		{GFX900, "s_endpgm", End, false},
		{GFX1030, "s_subvector_loop_end", Repeat, true},
		{GFX1200, "s_prefetch_inst_pc_rel", Continue, false},
		{GFX1250, "s_swap_pc_i64", Call, false},
		{GFX1250, "s_set_pc_i64", IndirectJump, false},
		{GFX1250, "s_add_pc_i64", FarJump, false},
	} {
		if in := example(t, c.arch, c.name); in.Flow != c.flow || in.Is(Relative) != c.relative || TakesLabel(c.name) != c.relative {
			t.Errorf("%s: flow %d, relative %v; want %d, %v", c.name, in.Flow, in.Is(Relative), c.flow, c.relative)
		}
	}
	if to := instruction(t, GFX900, "s_branch -3").Destination(0x100); to != 0xf8 {
		t.Errorf("s_branch -3 at 0x100 goes to %#x", to)
	}
}

func TestAccesses(t *testing.T) {
	for _, c := range []struct {
		arch   Arch
		name   string
		space  Space
		access Access
		update Update
	}{
		{GFX90A, "s_load_dwordx2", GlobalSpace, Load, 0},
		{GFX90A, "s_buffer_atomic_umax", BufferSpace, Atomic, MinMax},
		{GFX90A, "s_memtime", NoSpace, NoAccess, 0},
		{GFX90A, "flat_store_byte", FlatSpace, Store, 0},
		{GFX90A, "scratch_load_dword", ScratchSpace, Load, 0},
		{GFX90A, "global_atomic_add_x2", GlobalSpace, Atomic, Add},
		{GFX90A, "global_atomic_add_f64", GlobalSpace, Atomic, FloatAdd},
		{GFX90A, "global_atomic_min_f64", GlobalSpace, Atomic, OtherUpdate},
		{GFX90A, "buffer_wbinvl1", NoSpace, NoAccess, 0},
		{GFX90A, "ds_read2st64_b32", SharedSpace, Load, 0},
		{GFX90A, "ds_wrxchg_rtn_b32", SharedSpace, Atomic, Swap},
		{GFX90A, "ds_cmpst_rtn_b64", SharedSpace, Atomic, CompareSwap},
		{GFX90A, "ds_mskor_b32", SharedSpace, Atomic, OtherUpdate},
		{GFX90A, "ds_append", SharedSpace, Atomic, Count},
		{GFX90A, "ds_bpermute_b32", NoSpace, NoAccess, 0},
		{GFX90A, "ds_gws_barrier", NoSpace, GridBarrier, 0},
		{GFX1100, "ds_store_2addr_b32", SharedSpace, Store, 0},
		{GFX1100, "ds_storexchg_rtn_b32", SharedSpace, Atomic, Swap},
		{GFX1100, "tbuffer_load_format_x", BufferSpace, Load, 0},
		{GFX1100, "image_store", ImageSpace, Store, 0},
		{GFX1100, "image_sample", ImageSpace, Sample, 0},
		{GFX1200, "image_atomic_add_flt", ImageSpace, Atomic, FloatAdd},
		{GFX1200, "flat_atomic_xor_b64", FlatSpace, Atomic, Xor},
		{GFX1250, "global_prefetch_b8", NoSpace, NoAccess, 0},
	} {
		if in := example(t, c.arch, c.name); in.Space != c.space || in.Access != c.access || in.Update != c.update {
			t.Errorf("%s: space %d, access %d, update %d; want %d, %d, %d", c.name, in.Space, in.Access, in.Update, c.space, c.access, c.update)
		}
	}
}

// TestFactsAgreeWithOperands holds the tables of facts against the operands, which come from LLVM.
// It fails for a new instruction whose name the tables misread.
func TestFactsAgreeWithOperands(t *testing.T) {
	eachTarget(t, func(t *testing.T, target Target) {
		for _, m := range Names(target.Arch) {
			for _, in := range target.Examples(m.Name) {
				sends, receives := in.Data.Kind == VGPR || in.Data.Kind == SGPR, in.Dst.Kind != None
				switch {
				case in.Access == Load && (sends || !receives && !in.LDS):
					t.Errorf("%s is no load", target.Print(&in))
				case in.Access == Store && receives:
					t.Errorf("%s is no store", target.Print(&in))
				case in.Access == NoAccess && sends && in.Unit != DataShare:
					t.Errorf("%s sends data, but has no access", target.Print(&in))
				case in.Is(Relative) && in.Format != SOPP && in.Format != SOPK:
					t.Errorf("%s has no field for a label", target.Print(&in))
				case in.Product != nil && in.Product.Operations() == 0:
					t.Errorf("%s has the shape %+v", in.Name, *in.Product)
				}
			}
		}
	})
}

func TestScopes(t *testing.T) {
	const load, store = "global_load_dword v1, v0, s[0:1] ", "global_store_dword v0, v1, s[0:1] "
	const load11, store11 = "global_load_b32 v1, v0, s[0:1] ", "global_store_b32 v0, v1, s[0:1] "
	for _, c := range []struct {
		arch Arch
		line string
		want Scope
	}{
		{GFX90A, load, NoScope},
		{GFX90A, load + "slc", NoScope},
		{GFX90A, load + "glc", DeviceScope},
		{GFX942, load + "nt", NoScope},
		{GFX942, load + "sc0", GroupScope},
		{GFX942, load + "sc1", DeviceScope},
		{GFX942, store + "sc0 sc1", DeviceScope},
		{GFX942, "s_load_dword s2, s[0:1], 0 glc", DeviceScope},
		{GFX1030, load + "glc dlc", DeviceScope},
		{GFX1100, load11 + "glc", DeviceScope},
		{GFX1100, store11 + "glc slc dlc", NoScope}, // a nontemporal store
		{GFX1200, load11 + "th:TH_LOAD_NT", NoScope},
		{GFX1200, load11 + "scope:SCOPE_SE", GroupScope},
		{GFX1200, store11 + "scope:SCOPE_DEV", DeviceScope},
		{GFX1200, load11 + "scope:SCOPE_SYS", DeviceScope},
	} {
		if in := instruction(t, c.arch, c.line); in.Coherence() != c.want || in.Access == Load && in.Coherent() != (c.want != NoScope) {
			t.Errorf("%v: %s has scope %d, and coherent is %v; want scope %d", c.arch, c.line, in.Coherence(), in.Coherent(), c.want)
		}
	}
}

func TestCacheControls(t *testing.T) {
	for _, c := range []struct {
		arch                            Arch
		line                            string
		fences, invalidates, writesBack bool
	}{
		{GFX90A, "buffer_wbinvl1_vol", true, true, false},
		{GFX90A, "buffer_wbl2", true, false, false},
		{GFX942, "buffer_inv sc0", true, false, false},
		{GFX942, "buffer_inv sc1", true, true, false},
		{GFX942, "buffer_wbl2 sc1", true, false, true},
		{GFX1100, "buffer_gl0_inv", false, false, false},
		{GFX1100, "buffer_gl1_inv", true, true, false},
		{GFX1200, "global_inv scope:SCOPE_SE", false, false, false},
		{GFX1200, "global_inv scope:SCOPE_DEV", true, true, false},
		{GFX1200, "s_dcache_inv", true, true, false},
		{GFX1200, "s_icache_inv", false, false, false},
	} {
		if in := instruction(t, c.arch, c.line); in.Fences() != c.fences || in.Invalidates() != c.invalidates || in.WritesBack() != c.writesBack {
			t.Errorf("%v: %s: fences %v, invalidates %v, writes back %v", c.arch, c.line, in.Fences(), in.Invalidates(), in.WritesBack())
		}
	}
}

func TestCountersThatAreRaised(t *testing.T) {
	for _, c := range []struct {
		arch          Arch
		line, counter string
		inOrder       bool
	}{
		{GFX90A, "v_mov_b32 v0, v1", "", false},
		{GFX90A, "s_load_dword s2, s[0:1], 0", "lgkmcnt", false},
		{GFX90A, "ds_read_b32 v0, v1", "lgkmcnt", true},
		{GFX90A, "global_store_dword v0, v1, s[0:1]", "vmcnt", true},
		{GFX1030, "global_store_dword v0, v1, s[0:1]", "vscnt", true},
		{GFX1030, "global_atomic_add v0, v1, s[0:1]", "vscnt", true},
		{GFX1030, "global_atomic_add v2, v0, v1, s[0:1] glc", "vmcnt", true},
		{GFX1200, "s_load_b32 s2, s[0:1], 0", "kmcnt", false},
		{GFX1200, "ds_store_b32 v0, v1", "dscnt", true},
		{GFX1200, "global_inv", "loadcnt", true},
		{GFX1200, "global_wb", "storecnt", true},
		{GFX1200, "image_sample v0, v1, s[0:7], s[8:11] dmask:0x1 dim:SQ_RSRC_IMG_1D", "samplecnt", true},
		{GFX1250, "global_load_async_to_lds_b32 v1, v0, s[0:1]", "asynccnt", true},
	} {
		if counter, inOrder := instruction(t, c.arch, c.line).Counter(); counter.Name(c.arch) != c.counter || inOrder != c.inOrder {
			t.Errorf("%v: %s raises %q, in order: %v", c.arch, c.line, counter.Name(c.arch), inOrder)
		}
	}
}

func TestWaits(t *testing.T) {
	for _, c := range []struct {
		arch   Arch
		line   string
		want   []Wait
		drains bool
	}{
		{GFX90A, "s_waitcnt vmcnt(37) lgkmcnt(5)", []Wait{{LoadCounter, 37}, {SharedCounter, 5}}, false},
		{GFX90A, "s_waitcnt vmcnt(0)", []Wait{{LoadCounter, 0}, {SharedCounter, 15}}, true},
		{GFX1030, "s_waitcnt vmcnt(0) lgkmcnt(41)", []Wait{{LoadCounter, 0}, {SharedCounter, 41}}, false},
		{GFX1100, "s_waitcnt vmcnt(37) lgkmcnt(41)", []Wait{{LoadCounter, 37}, {SharedCounter, 41}}, false},
		{GFX1100, "s_waitcnt_vscnt null, 0", []Wait{{StoreCounter, 0}}, true},
		{GFX1200, "s_wait_kmcnt 2", []Wait{{ScalarCounter, 2}}, false},
		{GFX1200, "s_wait_storecnt_dscnt 0x0003", []Wait{{StoreCounter, 0}, {SharedCounter, 3}}, true},
		{GFX1200, "s_nop 0", nil, false},
	} {
		if in := instruction(t, c.arch, c.line); !slices.Equal(in.Waits(), c.want) || in.DrainsStores() != c.drains {
			t.Errorf("%v: %s waits for %v, and drains stores: %v", c.arch, c.line, in.Waits(), in.DrainsStores())
		}
	}
}

func TestFlops(t *testing.T) {
	for _, c := range []struct {
		arch      Arch
		name      string
		precision Precision
		flops     int // of a lane, or for a product of the wave
	}{
		{GFX90A, "v_add_f64", Double, 1},
		{GFX90A, "v_fmac_f32", Single, 2},
		{GFX90A, "v_pk_fma_f16", Half, 4},
		{GFX90A, "v_fma_mixlo_f16", Single, 2},
		{GFX90A, "v_dot2_f32_f16", Half, 4},
		{GFX90A, "v_max_f32", OtherPrecision, 0},
		{GFX90A, "v_mad_u32_u24", OtherPrecision, 0},
		{GFX1100, "v_dual_mul_f32", Single, 1},
		{GFX90A, "v_mfma_f32_32x32x8f16", Half, 16384},
		{GFX90A, "v_mfma_f32_4x4x1f32", Single, 512}, // sixteen blocks
		{GFX90A, "v_mfma_f64_4x4x4f64", Double, 512}, // four blocks
		{GFX90A, "v_mfma_f32_16x16x16bf16_1k", Half, 8192},
		{GFX942, "v_mfma_i32_16x16x4_4b_i8", OtherPrecision, 8192},
		{GFX942, "v_smfmac_f32_16x16x32_f16", Half, 16384},
		{GFX1100, "v_wmma_f32_16x16x16_bf16", Half, 8192},
	} {
		in := example(t, c.arch, c.name)
		flops := int(in.Flops)
		if in.Product != nil {
			flops = in.Product.Operations()
		}
		if flops != c.flops || in.Precision != c.precision {
			t.Errorf("%s: %d operations of precision %d; want %d of %d", c.name, flops, in.Precision, c.flops, c.precision)
		}
	}
}

// TestFeaturesAgreeWithLLVM gives llvm-mc a line that it accepts just where a feature is.
func TestFeaturesAgreeWithLLVM(t *testing.T) {
	probes := []struct {
		feature Feature
		line    string
	}{
		{IndexingMode, "s_set_gpr_idx_off"},
		{RegisterBanks, "s_set_vgpr_msb 0"},
		{UnifiedRegisters, "ds_read_b32 a0, v0"},
		{UnifiedRegisters | SeparateAccumulators, "v_accvgpr_read_b32 v0, a0"},
		{^AlignedRegisters, "v_add_f64 v[1:2], v[4:5], v[6:7]"},
		{Literals64, "s_mov_b64 s[0:1], 0x123456789"},
		{ScopeBits, "global_load_dword v0, v0, s[0:1] sc1"},
		{ScopeField, "global_load_b32 v0, v0, s[0:1] scope:SCOPE_DEV"},
		{SplitCounters, "s_wait_kmcnt 0"},
		{GlobalScratch, "s_mov_b32 s0, src_flat_scratch_base_lo"},
	}
	var lines []string
	for _, p := range probes {
		lines = append(lines, p.line)
	}
	for _, a := range Archs() {
		for i, r := range llvm(t, Target{a, a.WaveSizes()[0]}, false, lines)[:len(probes)] {
			if accepted := r.text != ""; accepted != a.Has(probes[i].feature) {
				t.Errorf("%v: LLVM accepts %s: %v", a, lines[i], accepted)
			}
		}
	}
}
