package opt_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file has the golden tests of code whose lanes go different ways, or to different places.

func TestAScatteredLoadIsIndexed(t *testing.T) {
	r := golden(t, loop(`
		v_and_b32 v2, 0xffc, v1
		global_load_dword v2, v2, s[0:1]
		v_add_u32 v1, v1, v2`))
	load := only(t, r, ir.Load)
	if !load.Aux.(*ir.Access).Indexed || inLoop(load.Args[ir.ArgBase].Node) {
		t.Error("the load's base is not checked once, before the loop")
	}
}

func TestASmallIndexInLDSNeedsNoCheck(t *testing.T) {
	r := golden(t, loop(`
		v_and_b32 v2, 0x3fc, v1
		ds_read_b32 v2, v2
		v_add_u32 v1, v1, v2`))
	if !only(t, r, ir.Load).Aux.(*ir.Access).Indexed || len(find(r, ir.Room)) > 0 {
		t.Error("the index is compared with the size of LDS")
	}
}

func TestAnAddressThatIsLoadedAfterAStoreIsChecked(t *testing.T) {
	const count = `
		global_load_dword v2, v3, s[0:1]
		v_and_b32 v2, 0x3fc, v2
		ds_add_u32 v2, v1`
	for _, atomic := range find(golden(t, "v_lshlrev_b32 v3, 2, v0"+count+count), ir.Atomic) {
		if !atomic.Aux.(*ir.Access).Indexed {
			t.Errorf("the atomic at %#x is left to a routine", atomic.PC)
		}
	}
}

func TestARoundDoesNotWaitForItsMask(t *testing.T) {
	r := golden(t, `
		v_and_b32 v3, 63, v3
		s_mov_b64 s[4:5], 0
	loop:
		v_and_b32 v2, 1, v3
		v_cmp_eq_u32 vcc, 1, v2
		s_and_saveexec_b64 s[6:7], vcc
		v_add_u32 v3, -1, v3
		s_or_b64 exec, exec, s[6:7]
		v_lshrrev_b32 v3, 1, v3
		v_add_u32 v1, 1, v1
		v_cmp_eq_u32 vcc, 0, v3
		s_or_b64 s[4:5], vcc, s[4:5]
		s_andn2_b64 exec, exec, s[4:5]
		s_cbranch_execnz loop
		s_or_b64 exec, exec, s[4:5]`+storeResult)
	if merge := only(t, r, ir.Merge); merge.Args[1].Op != ir.Add || !merge.Args[1].Args[1].IsConst(1) {
		t.Error("what is merged is not the count, which alone outlives the loop")
	}
}

func TestNothingIsMergedForLanesThatHaveBrokenOut(t *testing.T) {
	r := golden(t, `
		v_and_b32 v3, 63, v3
		s_mov_b64 s[4:5], 0
	loop:
		v_add_u32 v1, 1, v1
		v_cmp_ne_u32 vcc, 7, v3
		s_or_b64 s[8:9], s[8:9], exec
		s_and_saveexec_b64 s[6:7], vcc
		s_cbranch_execz done
		v_lshrrev_b32 v3, 1, v3
		v_cmp_eq_u32 vcc, 0, v3
		s_andn2_b64 s[8:9], s[8:9], exec
		s_or_b64 s[8:9], s[8:9], vcc
	done:
		s_or_b64 exec, exec, s[6:7]
		s_and_b64 s[6:7], exec, s[8:9]
		s_or_b64 s[4:5], s[6:7], s[4:5]
		s_andn2_b64 exec, exec, s[4:5]
		s_cbranch_execnz loop
		s_or_b64 exec, exec, s[4:5]`+storeResult)
	shifted := func(v *ir.Value) bool { return v.Args[len(v.Args)-2].Op == ir.Shr }
	if slices.ContainsFunc(slices.Concat(find(r, ir.Merge), find(r, ir.Select)), shifted) {
		t.Error("v3 is kept for lanes that never read it")
	}
}

func TestFloatsAreGuessedNotToNeedScaling(t *testing.T) {
	r := golden(t, `
		v_cmp_gt_f32 vcc, 0x800000, v1
		v_mul_f32 v2, 0x4b800000, v1
		v_cndmask_b32 v1, v1, v2, vcc
		v_add_f32 v1, v1, v1`+storeResult)
	if len(find(r, ir.Select))+len(find(r, ir.FMul)) > 0 {
		t.Error("the operand is scaled")
	}
}

func TestNegationsBecomeSubtractions(t *testing.T) {
	r := golden(t, strings.Repeat("\nv_add_f32 v1, v2, -v1", 6)+storeResult)
	if len(find(r, ir.FSub)) != 6 || len(find(r, ir.FCmp)) != 1 {
		t.Error("there are not six subtractions, and one test for a NaN")
	}
}
