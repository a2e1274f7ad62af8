package opt_test

import (
	"slices"
	"testing"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/opt"
)

func TestShapesThatBlocksCheckForToolsAreCheckedOnce(t *testing.T) {
	r := compile(t, `
		v_lshlrev_b32 v2, 2, v0
		s_branch next
	next:
		global_load_dword v1, v2, s[0:1]
		v_add_u32 v3, 0x400, v2
		s_branch last
	last:
		global_store_dword v3, v1, s[0:1]`, func(b *ir.Block) {
		opt.FindPatterns(b, opt.Options{Doubted: func(uint64, ir.Guess) bool { return false }})
	})
	onVectors := slices.DeleteFunc(find(r, ir.Require), func(v *ir.Value) bool { return v.Args[0].Uniform })
	if len(onVectors) != 1 || only(t, r, ir.Store).Aux.(*ir.Access).Pattern == nil {
		t.Errorf("%d checks are of vectors, or the store has no pattern, in\n%v", len(onVectors), r)
	}
}
