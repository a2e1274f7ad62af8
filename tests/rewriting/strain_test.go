package rewriting

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/asm"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
)

// TestLongBranches has a loop that its branches only just span, and that grows to three times that.
func TestLongBranches(t *testing.T) {
	t.Parallel()
	k := &kernel{target: "gfx942"}
	k.emit("v_lshlrev_b32 v1, 4, v0\nv_mov_b64 v[2:3], 1\ns_mov_b32 s4, 3\ns_mov_b64 s[6:7], -3\nv_mov_b32 v4, 0")
	k.emit(".Lagain: s_sub_u32 s4, s4, 1\ns_cbranch_scc1 .Lout")
	k.emit("%s", strings.Repeat("v_lshl_add_u64 v[2:3], v[2:3], 1, s[6:7]\n", 16000))
	k.emit("v_add3_u32 v4, v4, v2, 1\ns_branch .Lagain\n.Lout: global_store_dwordx3 v1, v[2:4], s[2:3]")
	k.holdsThrough(t, "gfx90a", instrumented)
}

// crowded has some instructions at which so many VGPRs hold values, and all the SGPRs too if that is asked for.
func crowded(target string, vgprs int, sgprs bool, middle string) *kernel {
	k := &kernel{target: target}
	scalars := func(format string) {
		for i := 0; sgprs && i < 102; i++ {
			if i&^1 != 2 {
				k.emit(format, i)
			}
		}
	}
	store := "global_store_dword v0, v%d, s[2:3]\nv_add_u32 v0, 256, v0"
	if target == "gfx1100" {
		store = "global_store_b32 v0, v%d, s[2:3]\nv_add_nc_u32 v0, 256, v0"
	}
	k.emit("v_lshlrev_b32 v0, 2, v0")
	for i := 1; i < vgprs; i++ {
		k.emit("v_mul_u32_u24 v%d, %d, v0", i, 0x10203*i)
	}
	scalars("s_movk_i32 s%[1]d, %[1]d")
	k.emit("%s", middle)
	scalars("v_mad_u32_u24 v1, v1, 3, s%d")
	for i := 1; i < vgprs; i++ {
		k.emit(store, i)
	}
	return k
}

func TestBorrowedRegisters(t *testing.T) {
	t.Parallel()
	const sum = "v_lshl_add_u64 v[4:5], v[4:5], 2, v[6:7]"
	crowded("gfx942", 200, true, sum).holdsThrough(t, "gfx90a")                                           // the carry's SGPRs wait in a VGPR
	crowded("gfx908", 256, false, "v_lshlrev_b64 v[5:6], 3, v[9:10]").holdsThrough(t, "gfx90a", "gfx908") // and here VGPRs wait in AGPRs

	r := testkit.Must[*rewrite.Result](t)(rewritten(parse(t, crowded("gfx942", 256, true, sum).assemble(t)), "gfx90a"))
	if why := r.Kernels[0].Refusal; !strings.Contains(why, "v_lshl_add_u64") || !strings.Contains(why, "no scalar register is free") {
		t.Errorf("with no register at all, the refusal is %q", why)
	}
}

// TestProductsInPlace has matrix products whose factors must be rearranged, and no register in which to do it.
func TestProductsInPlace(t *testing.T) {
	t.Parallel()
	for _, wave64 := range []int{0, 1} {
		middle := new(kernel)
		for i := 8; i < 16; i++ { // each 16 lanes must hold the same factors
			middle.emit("v_and_b32 v%[1]d, 60, v0\nv_mul_lo_u32 v%[1]d, v%[1]d, %#[2]x", i, 0x1f3d5b79*i&math.MaxUint32)
		}
		middle.emit("v_wmma_i32_16x16x16_iu8 v[16:%[1]d], v[8:11], v[12:15], v[16:%[1]d]", 23-4*wave64)
		k := crowded("gfx1100", 256, false, middle.String())
		k.directives = fmt.Sprintf(".amdhsa_wavefront_size32 %d\n", 1-wave64)
		k.holdsThrough(t, "gfx1201")
	}
}

// TestHalvesOfHighRegisters has instructions whose short forms reach only v127 on gfx11.
func TestHalvesOfHighRegisters(t *testing.T) {
	t.Parallel()
	k := &kernel{target: "gfx1030"}
	k.emit("v_cvt_f32_u32 v130, v0\nv_mov_b32 v3, 0\nv_mov_b32 v131, 0\nv_mov_b32 v200, 0\nv_cvt_f16_f32 v131, v130\nv_mul_f16 v200, v131, v131")
	k.emit("v_fmac_f16 v200, v131, v131\nv_fmaak_f16 v3, v200, v131, 0x3c00\nv_cmp_lt_f16 vcc_lo, v3, v200\nv_cndmask_b32 v2, v200, v131, vcc_lo")
	k.emit("v_lshlrev_b32 v0, 3, v0\nglobal_store_dwordx2 v0, v[2:3], s[2:3]")
	k.holdsThrough(t, "gfx1100", "gfx1201")
}

// TestIndexedRegisters has VGPRs that only an index reaches, which must not be lent or renamed.
func TestIndexedRegisters(t *testing.T) {
	t.Parallel()
	k := &kernel{target: "gfx908"}
	k.emit("v_lshlrev_b32 v0, 3, v0\ns_mov_b32 s4, 4\nv_mov_b32 v1, v0\nv_mov_b32 v2, 7")
	k.emit("s_set_gpr_idx_on s4, gpr_idx(DST)\nv_mov_b32 v0, v0\ns_set_gpr_idx_off")
	k.emit("v_lshlrev_b64 v[1:2], 3, v[1:2]")
	k.emit("s_set_gpr_idx_on s4, gpr_idx(SRC0)\nv_mov_b32 v2, v0\ns_set_gpr_idx_off\nglobal_store_dwordx2 v0, v[1:2], s[2:3]")
	k.holdsThrough(t, "gfx90a", instrumented)
}

// TestARefusedBranchLeavesOtherKernelsAlone has two kernels that share code. The second has a branch that gfx1201 lacks, just after one of the first's.
func TestARefusedBranchLeavesOtherKernelsAlone(t *testing.T) {
	t.Parallel()
	const (
		store   = ".Lstore: global_store_b32 v0, v0, s[2:3]\ns_endpgm\n"
		kept    = ".Lkept: s_branch .Lstore\n"
		refused = ".Lrefused: s_cbranch_cdbgsys .Lout\n.Lout: s_endpgm\n"
		kernels = ".p2align 8\n.type a,@function\na: s_load_b64 s[2:3], s[0:1], 0\nv_lshlrev_b32 v0, 2, v0\ns_waitcnt lgkmcnt(0)\ns_branch .Lkept\n" +
			".p2align 8\n.type b,@function\nb: s_branch .Lrefused\n.rodata\n"
		descriptor = ".p2align 6\n.amdhsa_kernel %s\n.amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_next_free_sgpr 8\n.amdhsa_next_free_vgpr 8\n.end_amdhsa_kernel\n"
	)
	for name, shared := range map[string]string{"after a branch": store + kept + refused, "first": refused + store + kept} {
		t.Run(name, func(t *testing.T) {
			source := ".text\n" + shared + kernels + fmt.Sprintf(descriptor, "a") + fmt.Sprintf(descriptor, "b")
			o := parse(t, testkit.Must[[]byte](t)(asm.Assemble("gfx1100", "k.s", []byte(source))))
			r := testkit.Must[*rewrite.Result](t)(rewritten(o, "gfx1201"))
			if r.Kernels[0].Refusal != "" || !strings.Contains(r.Kernels[1].Refusal, "s_cbranch_cdbgsys") {
				t.Fatalf("the refusals are %q and %q", r.Kernels[0].Refusal, r.Kernels[1].Refusal)
			}
			if want := run(t, o); bytes.Equal(want, pattern()) || !bytes.Equal(run(t, parse(t, r.Data)), want) {
				t.Error("the first kernel does not store what it did")
			}
		})
	}
}
