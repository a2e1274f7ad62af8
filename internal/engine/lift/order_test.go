package lift

import (
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// TestWaitsOrderAccessesWhereTheHostDoesNot lifts each generation's release, as LLVM's memory model gives it.
func TestWaitsOrderAccessesWhereTheHostDoesNot(t *testing.T) {
	for arch, release := range map[isa.Arch]string{
		isa.GFX90A:  "global_store_dword v0, v1, s[0:1]; s_waitcnt vmcnt(0); global_store_dword v0, v2, s[2:3]",
		isa.GFX1030: "global_store_dword v0, v1, s[0:1]; s_waitcnt_vscnt null, 0x0; global_store_dword v0, v2, s[2:3]",
		isa.GFX1100: "global_store_b32 v0, v1, s[0:1]; s_waitcnt_vscnt null, 0x0; global_store_b32 v0, v2, s[2:3]",
		isa.GFX1200: "global_store_b32 v0, v1, s[0:1]; s_wait_storecnt 0x0; global_store_b32 v0, v2, s[2:3]",
		isa.GFX1250: "global_store_b32 v0, v1, s[0:1]; s_wait_storecnt_dscnt 0x0; global_store_b32 v0, v2, s[2:3]",
	} {
		target := isa.Target{Arch: arch, Lanes: arch.WaveSizes()[0]}
		var code []byte
		for line := range strings.SplitSeq(release+"; s_endpgm", ";") {
			one, err := target.Assemble(line)
			if err != nil {
				t.Fatal(err)
			}
			code = append(code, one...)
		}
		for reorders, want := range map[bool][]ir.Op{true: {ir.Store, ir.Fence, ir.Store}, false: {ir.Store, ir.Store}} {
			source := Source{Target: target, Fetch: func(pc uint64) []byte { return code[pc:] }, Registers: 8, Scalars: 8, HostReorders: reorders}
			var got []ir.Op
			for _, v := range source.Block(0, typicalScalars()).Values {
				if v.Op == ir.Store || v.Op == ir.Fence {
					got = append(got, v.Op)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("%v, where the host reorders: %v; got operations %v, want %v", arch, reorders, got, want)
			}
		}
	}
}
