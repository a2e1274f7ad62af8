package opt_test

import (
	"slices"
	"testing"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// tiledLoop loads a product's factors in each round, and ends the round with some code.
func tiledLoop(end string) string {
	return loop(`
		v_lshlrev_b32 v2, 2, v0
		ds_read_b32 v8, v2
		ds_read_b32 v9, v2 offset:256
		v_mfma_f32_16x16x4_f32 v[4:7], v8, v9, v[4:7]
		v_mov_b32 v1, v4
		` + end)
}

func hasPhi(r *ir.Region, register uint64) bool {
	return slices.ContainsFunc(find(r, ir.Phi), func(v *ir.Value) bool { return !v.Uniform && v.Imm == register })
}

func TestFactorsAreDeadUnderAFullMask(t *testing.T) {
	r := golden(t, tiledLoop(`
		v_cmp_gt_u32 vcc, 9, v0
		s_and_saveexec_b64 s[4:5], vcc
		ds_write_b32 v2, v1
		s_or_b64 exec, exec, s[4:5]`))
	if hasPhi(r, 8) || hasPhi(r, 9) || !hasPhi(r, 4) {
		t.Error("the sums should go round the loop, and the factors should not")
	}
}

func TestFactorsStayLiveIfTheMaskNarrows(t *testing.T) {
	if r := compile(t, tiledLoop("s_lshr_b64 exec, exec, 1")); !hasPhi(r, 8) || !hasPhi(r, 9) {
		t.Errorf("the lanes that are no longer loaded should keep their factors:\n%v", r)
	}
}

func TestProductsOfOneSumAreJoined(t *testing.T) {
	r := golden(t, `
		v_mfma_f32_16x16x4_f32 v[4:7], v8, v9, v[4:7]
		v_mfma_f32_16x16x4_f32 v[4:7], v10, v11, v[4:7]
		v_mfma_f32_16x16x4_f32 v[4:7], v12, v13, v[4:7]
		v_lshlrev_b32 v0, 4, v0
		global_store_dwordx4 v0, v[4:7], s[0:1]`)
	product := only(t, r, ir.MatMul)
	if p := product.Aux.(*ir.Product); len(product.Args) != p.Sums+3*(p.Left+p.Right) {
		t.Error("the product should have three terms")
	}
}

func TestProductsAreJoinedAcrossAPark(t *testing.T) {
	r := golden(t, `
		v_lshlrev_b32 v1, 2, v0
		v_mfma_f32_16x16x4_f32 v[4:7], v8, v9, v[4:7]
		s_barrier
		ds_read_b32 v8, v1
		v_mfma_f32_16x16x4_f32 v[4:7], v8, v9, v[4:7]
		v_lshlrev_b32 v0, 4, v0
		global_store_dwordx4 v0, v[4:7], s[0:1]`)
	product := only(t, r, ir.MatMul)
	if product.Aux.(*ir.Product).Terms(len(product.Args)) != 2 {
		t.Error("the product should have two terms")
	}
	if !slices.ContainsFunc(r.Values, func(v *ir.Value) bool { return v.Op == ir.MatMul && v.Node.Deoptimises }) {
		t.Error("a wave that deoptimises after the barrier should compute the first")
	}
}

func TestChecksComeBeforeAProduct(t *testing.T) {
	r := golden(t, `
		v_mfma_f32_16x16x4_f32 v[4:7], v8, v9, v[4:7]
		v_lshlrev_b32 v2, 2, v0
		ds_read_b32 v1, v2
		s_barrier
		v_add_u32 v1, v1, v4`+storeResult)
	product := only(t, r, ir.MatMul)
	if check := only(t, r, ir.Load).Args[ir.ArgBase]; check.Node != product.Node || check.ID > product.ID {
		t.Error("the load's range check should be in the product's node, and before it")
	}
}

// Triton masks a load by giving the lanes past a bound an offset that is out of range.
func TestAnOffsetThatALoopsCounterSelectsHasAPattern(t *testing.T) {
	r := golden(t, loop(`
		s_add_u32 s4, s2, 64
		v_cmp_gt_u32 vcc, s4, v0
		v_lshlrev_b32 v2, 2, v0
		v_cndmask_b32 v2, v3, v2, vcc
		ds_read_b32 v4, v2
		v_add_u32 v1, v1, v4`))
	if only(t, r, ir.Load).Aux.(*ir.Access).Pattern == nil {
		t.Error("the load should have a pattern")
	}
}
