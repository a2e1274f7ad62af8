package opt

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// Start is what is known of a wave that has yet to run. A region that is only for such waves need not check any of it.
type Start struct {
	Mode uint32
	// Threads describes the first vector registers, which hold the threads' numbers. Every lane has a thread.
	Threads []Numbering
}

// Numbering is a register whose lanes lie at known distances from the first.
type Numbering struct {
	Offsets [64]uint32
	// First has the bits that the first lane may have.
	First uint32
}

// Reentered says whether the graph leads back to its root.
func (g *Graph) Reentered() bool { return g.vertices[0].loop != nil }

// assumeStart gives the registers what a wave starts with.
func (s *stitcher) assumeStart(start *Start) {
	s.initial = map[register]*ir.Value{{index: wave.Mode}: s.Int(start.Mode), {index: wave.Touched}: s.Int(0)}
	for i := range uint32(s.Lanes / 32) {
		s.initial[register{index: wave.Exec + i}] = s.Bool(true)
	}
	for i, n := range start.Threads {
		first := s.And(s.ReadLane(s.GetVector(uint32(i)), s.Int(0)), s.Int(n.First))
		s.initial[register{true, uint32(i)}] = s.Add(s.Table(func(lane int) uint32 { return n.Offsets[lane] }), first)
	}
	s.region.Pristine = true
	s.region.Overwritten = slices.DeleteFunc(s.region.Overwritten, func(r uint32) bool { return int(r) < len(start.Threads) })
}

// sampleStart notes what a block has seen in a register that still holds the threads' numbers.
func (s *stitcher) sampleStart(r register, v *ir.Value, seen *[64]uint64) {
	if v == s.initial[r] && r.vector && seen != nil {
		if v.Op == ir.Add {
			v = v.Args[1]
		}
		for ; v.Uniform && v.Op != ir.Const; v = v.Args[0] {
			v.Seen = seen
		}
	}
}
