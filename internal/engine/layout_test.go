package engine

import (
	"encoding/binary"
	"slices"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Each thread adds one to the word that its group and its coordinates name, and then spoils the registers that it started with.
func TestHotWavesStartWithTheirThreadsNumbers(t *testing.T) {
	const groups = 40
	_, compiled := engines(t)
	for _, target := range targets {
		w := &writer{Target: target, t: t}
		for _, block := range [][3]int{{64, 1, 1}, {128, 2, 2}, {32, 4, 2}, {16, 8, 2}, {8, 4, 4}, {4, 4, 8}, {1, 64, 2}, {48, 4, 1}, {96, 2, 1}, {16, 3, 4}} {
			for coordinates := 1; coordinates <= 3; coordinates++ {
				threads, code := block[0]*block[1]*block[2], w.line("v_mov_b32 v4, 0; v_mov_b32 v5, 0; v_mov_b32 v6, 0")
				for axis := range coordinates {
					if target.Arch.Has(isa.PackedThreadIDs) {
						code = slices.Concat(code, w.line("v_bfe_u32 v%d, v0, %d, 10", 4+axis, 10*axis))
					} else {
						code = slices.Concat(code, w.line("v_mov_b32 v%d, v%d", 4+axis, axis))
					}
				}
				code = slices.Concat(code, w.line("s_movk_i32 s8, %d; s_movk_i32 s9, %d; s_mul_i32 s10, %s, %d", block[0], block[1], w.groupID(), threads),
					w.line("v_mad_u32_u24 v5, v6, s9, v5; v_mad_u32_u24 v4, v5, s8, v4; v_add_lshl_u32 v0, v4, s10, 2; global_load_b32 v1, v0, s[0:1]"),
					w.line("v_and_or_b32 v1, v1, 0, 1; s_mov_b32 s2, -1; v_mov_b32 v2, v0; global_atomic_add_u32 v2, v1, s[0:1]; s_endpgm"))
				want := make([]uint32, groups*threads)
				for n := range want {
					id := [3]int{n % block[0], n / block[0] % block[1], n % threads / block[0] / block[1]}
					clear(id[coordinates:])
					want[n/threads*threads+id[0]+block[0]*(id[1]+block[1]*id[2])]++
				}
				for _, e := range compiled {
					data, got := make([]byte, 4*len(want)), make([]uint32, len(want))
					err := launch{target, groups, threads, dataAt, 0, 10 * time.Second}.run(t, e, code, data, func(d *Dispatch, descriptor []byte) {
						d.Block, d.Grid = [3]uint16{uint16(block[0]), uint16(block[1]), uint16(block[2])}, [3]uint32{uint32(groups * block[0]), uint32(block[1]), uint32(block[2])}
						descriptor[53] |= byte(coordinates-1) << 3
					})
					if _, _ = binary.Decode(data, binary.LittleEndian, got); err != nil || !slices.Equal(got, want) {
						t.Errorf("%v on %s, groups of %v, %d coordinates: the counts are wrong (%v)", target, e.Backend(), block, coordinates, err)
					}
				}
			}
		}
	}
}
