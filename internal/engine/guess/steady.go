package guess

import (
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// Compare shows a block that has been sampled another wave at its start. A register whose lanes seemed to follow a pattern, but
// now lie at other distances, loses its sample, so that no shape is guessed for it. Swizzled addresses differ in that way from wave to wave.
func Compare(block *ir.Block, m *interp.Machine) {
	for _, v := range block.Values {
		if v.Op != ir.GetVector || v.Seen == nil {
			continue
		}
		now, before, same := m.Wave.Vector(int(v.Imm), block.Lanes), make([]uint32, block.Lanes), true
		for lane := range before {
			before[lane] = uint32(v.Seen[lane])
			same = same && now[lane]-now[0] == before[lane]-before[0]
		}
		if !same && Regular(before) {
			v.Seen = nil
		}
	}
}
