package guess_test

import (
	"testing"

	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

func TestASampleIsDroppedIfItsPatternChanges(t *testing.T) {
	const lanes = 64
	for _, c := range []struct {
		name        string
		first, next func(lane uint32) uint32
		kept        bool
	}{
		{"an address that has moved", func(l uint32) uint32 { return 8 * l }, func(l uint32) uint32 { return 8*l + 512 }, true},
		{"another swizzle", func(l uint32) uint32 { return 8 * l }, func(l uint32) uint32 { return 8*l ^ 32 }, false},
		{"data", func(l uint32) uint32 { return l * l * l }, func(l uint32) uint32 { return l * l }, true},
	} {
		v, w := &ir.Value{Op: ir.GetVector, Imm: 1, Seen: new([64]uint64)}, make(wave.State, wave.VectorWord(2, lanes))
		for lane := range uint32(lanes) {
			v.Seen[lane], w.Vector(1, lanes)[lane] = uint64(c.first(lane)), c.next(lane)
		}
		if guess.Compare(&ir.Block{Lanes: lanes, Values: []*ir.Value{v}}, &interp.Machine{Wave: w}); (v.Seen != nil) != c.kept {
			t.Errorf("%s: the sample is kept: got %v, want %v", c.name, !c.kept, c.kept)
		}
	}
}
