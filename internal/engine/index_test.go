package engine

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// Each thread loads an index, and goes to that place in the data. Only once the code is hot does one index lie at an edge.
func TestHotScatteredAccessesKeepTheirBounds(t *testing.T) {
	const groups, size = 200, 1 << 16
	_, compiled := engines(t)
	for _, target := range targets {
		w := &writer{Target: target, t: t}
		for access, bytes := range map[string]int{
			"global_load_b32 v4, v1, s[0:1]": 4, "global_load_b128 v[4:7], v1, s[0:1]": 16, "global_load_u8 v4, v1, s[0:1]": 1,
			"global_store_b64 v1, v[4:5], s[0:1]": 8, "global_atomic_add_u32 v1, v4, s[0:1]": 4,
		} {
			code := w.line("v_lshl_add_u32 v0, %s, %d, v0; v_lshlrev_b32 v0, 2, v0; global_load_b32 v1, v0, s[0:1]; %s; global_store_b32 v0, v4, s[0:1]; s_endpgm",
				w.groupID(), 4+target.Lanes/32, access)
			for _, last := range []int{size - bytes, size - bytes + min(bytes, 4), size + 1<<24, 1<<32 - 4} {
				data, r := make([]byte, size), rand.New(rand.NewPCG(1, 2))
				for i := range groups * target.Lanes {
					binary.LittleEndian.PutUint32(data[4*i:], size-4096+16*r.Uint32N(128))
				}
				binary.LittleEndian.PutUint32(data[4*(groups*target.Lanes-3):], uint32(last))
				for _, e := range compiled {
					err := launch{target, groups, target.Lanes, dataAt, 0, 10 * time.Second}.run(t, e, code, slices.Clone(data))
					fault, faults := errors.AsType[*Fault](err)
					if faults != (last+bytes > size) || !faults && err != nil || faults && int(fault.Thread[0]) != target.Lanes-3 {
						t.Errorf("%v on %s: %s at %#x gives %v", target, e.Backend(), access, last, err)
					}
				}
			}
		}
	}
}
