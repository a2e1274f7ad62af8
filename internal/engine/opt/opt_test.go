package opt_test

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

var update = flag.Bool("update", false, "write the golden files in testdata")

// golden compiles some assembly, and compares the region with the test's file in testdata.
// Each test also states the one thing that matters in its region, which -update does not change.
func golden(t *testing.T, text string) *ir.Region {
	t.Helper()
	r, file := compile(t, text), filepath.Join("testdata", strings.TrimPrefix(t.Name(), "Test")+".ir")
	if *update {
		if err := os.WriteFile(file, []byte(r.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(file); err != nil {
		t.Error(err)
	} else if string(want) != r.String() {
		t.Errorf("the region is not that in %s; if it is as good, run with -update", file)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("got\n%v", r)
		}
	})
	return r
}

// find lists the values of an operation, but for those in rare nodes.
func find(r *ir.Region, op ir.Op) []*ir.Value {
	return slices.DeleteFunc(slices.Clone(r.Values), func(v *ir.Value) bool { return v.Op != op || v.Node.Rare })
}

func only(t *testing.T, r *ir.Region, op ir.Op) *ir.Value {
	t.Helper()
	all := find(r, op)
	if len(all) != 1 {
		t.Fatalf("got %d of %v, want one", len(all), op)
	}
	return all[0]
}

// inLoop says whether a node can lead to itself.
func inLoop(n *ir.Node) bool {
	reached := slices.Clone(n.Successors())
	for i := 0; i < len(reached); i++ {
		for _, next := range reached[i].Successors() {
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return slices.Contains(reached, n)
}

// loop runs a body s2 times, and then stores v1.
func loop(body string) string {
	return `
		s_branch loop
	loop:` + body + `
		s_sub_u32 s2, s2, 1
		s_cmp_eq_u32 s2, 0
		s_cbranch_scc0 loop` + storeResult
}

const storeResult = `
		v_lshlrev_b32 v0, 2, v0
		global_store_dword v0, v1, s[0:1]`

func TestInvariantsLeaveTheLoop(t *testing.T) {
	r := golden(t, loop(`
		v_max_u32 v4, v2, v3
		v_min_i32 v1, v1, v4`))
	if inLoop(only(t, r, ir.MaxU).Node) || !inLoop(only(t, r, ir.MinS).Node) {
		t.Error("the maximum should be before the loop, and the minimum in it")
	}
}

func TestBlocksShareSubexpressions(t *testing.T) {
	r := golden(t, `
		v_max_u32 v1, v2, v3
		ds_write_b32 v0, v1
		s_cmp_eq_u32 s2, 0
		s_cbranch_scc1 done
		v_max_u32 v4, v2, v3
		v_min_i32 v1, v4, v5
	done:`+storeResult)
	if first, second := only(t, r, ir.MaxU), only(t, r, ir.MinS); first.Node == second.Node || !slices.Contains(second.Args, first) {
		t.Error("the second block should use the first one's maximum")
	}
}

func TestARangeCheckLeavesTheLoop(t *testing.T) {
	r := golden(t, loop(`
		v_lshlrev_b32 v2, 2, v0
		ds_read_b32 v3, v2
		v_add_u32 v1, v1, v3
		ds_write_b32 v2, v1`))
	load := only(t, r, ir.Load)
	if !inLoop(load.Node) || load.Args[ir.ArgBase].Op != ir.RangeCheck || slices.ContainsFunc(r.Values, func(v *ir.Value) bool { return v.Op.Checks() && inLoop(v.Node) }) {
		t.Error("the load should be in the loop, and all checks before it")
	}
}

var advancingPointer = `
		v_mad_u64_u32 v[2:3], vcc, v0, 12, s[0:1]` + loop(`
		global_load_dword v4, v[2:3], off
		v_add_u32 v1, v1, v4
		v_add_co_u32 v2, vcc, 0x400, v2
		v_addc_co_u32 v3, vcc, 0, v3, vcc`)

func TestAnAdvancingPointerHasAPattern(t *testing.T) {
	r := golden(t, advancingPointer)
	load := only(t, r, ir.Load)
	if p := load.Aux.(*ir.Access).Pattern; len(p) != 64 || p[1]-p[0] != 12 || p[63]-p[0] != 63*12 {
		t.Errorf("got the pattern %v", p)
	}
}

func TestAnAdvancingPointerIsOneAddress(t *testing.T) {
	r := compile(t, advancingPointer)
	if slices.ContainsFunc(r.Values, func(v *ir.Value) bool { return inLoop(v.Node) && !v.Uniform && v.Type == ir.I64 && !v.Cheap() }) {
		t.Errorf("the loop should advance one address, and not one for each lane:\n%v", r)
	}
}

func TestShortCodeIsNotSkipped(t *testing.T) {
	r := golden(t, loop(`
		s_and_b32 s3, s2, 1
		v_cmp_gt_u32 vcc, s3, v0
		s_and_saveexec_b64 s[4:5], vcc
		s_cbranch_execz join
		v_max_u32 v1, v1, v4
	join:
		s_or_b64 exec, exec, s[4:5]
		v_add_u32 v1, v1, v5`))
	branches := slices.DeleteFunc(slices.Clone(r.Nodes), func(n *ir.Node) bool { return n.Ending != ir.If })
	if only(t, r, ir.MaxU); len(branches) != 1 || slices.ContainsFunc(find(r, ir.Require), func(v *ir.Value) bool { return v.Guess == ir.Direction }) {
		t.Error("no branch but the loop's should be made, or guessed")
	}
}

func TestDeadWritesAreDropped(t *testing.T) {
	r := golden(t, loop(`
		v_max_u32 v4, v1, v3
		s_mul_i32 s4, s2, s2
		v_min_i32 v1, v1, v2`))
	only(t, r, ir.MinS)
	dead := func(p ir.Put) bool { return p.Index == 4 }
	if slices.ContainsFunc(r.Values, func(v *ir.Value) bool { return v.Op == ir.MaxU || v.Op == ir.Mul }) ||
		slices.ContainsFunc(r.Nodes, func(n *ir.Node) bool { return slices.ContainsFunc(n.Puts, dead) }) {
		t.Error("v4 and s4 should be neither computed nor written")
	}
}

func TestARegisterThatIsRestoredNeedsNoPhi(t *testing.T) {
	r := golden(t, loop(`
		v_mov_b32 v4, v2
		v_mov_b32 v2, v1
		s_branch rest
	rest:
		v_min_i32 v1, v2, v4
		v_mov_b32 v2, v4`))
	if phis := find(r, ir.Phi); len(phis) != 2 || phis[0].Uniform == phis[1].Uniform {
		t.Errorf("got the phis %v, want those of s2 and v1", phis)
	}
}

func TestAnUnusedHighHalfIsNotComputed(t *testing.T) {
	r := golden(t, `
		v_mad_u64_u32 v[4:5], vcc, v2, v3, v[6:7]
		s_branch rest
	rest:
		v_lshl_add_u64 v[4:5], v[4:5], 2, v[8:9]
		v_mov_b32 v1, v4`+storeResult)
	if only(t, r, ir.Mul); slices.ContainsFunc(r.Values, func(v *ir.Value) bool { return !v.Uniform && v.Type == ir.I64 }) {
		t.Error("no vector should have 64 bits")
	}
}

func TestWhatOnlyARareNodeNeedsSinksThere(t *testing.T) {
	r := golden(t, loop(`
		v_min_i32 v1, v1, v2
		v_max_u32 v4, 9, v1
		ds_write_b32 v0, v1
		s_branch test
	test:
		s_load_dword s4, s[0:1], 0
		s_cmp_eq_u32 s4, 99
		s_cbranch_scc0 usual
		ds_write_b32 v0, v4
	usual:`))
	if len(find(r, ir.MaxU)) > 0 || !slices.ContainsFunc(r.Values, func(v *ir.Value) bool { return v.Op == ir.MaxU }) {
		t.Error("the maximum should be in a rare node, and nowhere else")
	}
}

func TestAWaveParksAtABarrier(t *testing.T) {
	r := golden(t, loop(`
		v_lshlrev_b32 v2, 2, v0
		ds_write_b32 v2, v1
		s_barrier
		ds_read_b32 v1, v2 offset:256
		s_barrier`))
	parks := slices.DeleteFunc(slices.Clone(r.Nodes), func(n *ir.Node) bool { return n.Ending != ir.Park || n.Exit.Kind != ir.Wait })
	if len(parks) != 2 || !inLoop(parks[0]) || !inLoop(parks[1]) {
		t.Errorf("got the parks %v, want two in the loop", parks)
	}
}
