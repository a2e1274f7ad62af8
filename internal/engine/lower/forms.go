package lower

import (
	"cmp"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file decides for each node whether its stages are written out slice by slice, or are loops.

const (
	// maxUnrolled bounds the values times the slices of a wave, in the code that is written out for one round
	// of a loop or between two barriers. Longer code runs no faster than the CPU can fetch it.
	maxUnrolled = 3000
	// maxUnskipped bounds the values of a node in a loop that is written out though some lanes may be inactive.
	maxUnskipped = 16
	// maxWritten bounds that for a whole region, and so the time that it takes to compile.
	maxWritten = 6 * maxUnrolled
)

// chooseForms says which nodes are written out, those in loops first. One with few active lanes is better off in loops that skip the rest.
func (l *lowering) chooseForms() {
	type part struct {
		loop *ir.Node
		era  int
	}
	sizes, room := map[part]int{}, maxWritten
	var parts []part
	for _, n := range l.region.Nodes {
		at := part{n.Preheader, n.Era}
		if _, known := sizes[at]; !known {
			parts, sizes[at] = append(parts, at), 0
		}
		for _, v := range n.Values {
			switch {
			case n.Rare || v.Uniform || v.Op.Homed() || l.recomputed(v):
			case v.Op == ir.Load && indexed(v):
				sizes[at] += gatherCost * l.slices()
			case v.Op != ir.Result || sliced(v.Args[0]):
				sizes[at] += max(int(v.Type), 1) * l.slices()
			}
		}
	}
	slices.SortStableFunc(parts, func(x, y part) int { return cmp.Compare(depth(y.loop), depth(x.loop)) })
	for _, at := range parts {
		if sizes[at] > min(maxUnrolled, room) {
			delete(sizes, at)
		}
		room -= sizes[at]
	}
	for i := range l.nodes {
		n := &l.nodes[i]
		_, fits := sizes[part{n.Preheader, n.Era}]
		n.unrolled = l.region.Hot && !n.Rare && fits && (n.Active == nil || !n.Sparse && (n.Preheader == nil || varying(n.Node) <= maxUnskipped))
		n.skips = !n.unrolled && n.Active != nil && !slices.ContainsFunc(n.Values, l.needsIdleLanes)
	}
}

// needsIdleLanes says that an operation may read lanes that are not active, of a value that its own node makes.
func (l *lowering) needsIdleLanes(v *ir.Value) bool {
	switch v.Op {
	case ir.ReadLane:
		return l.recomputed(v.Args[0])
	case ir.Shuffle, ir.MatMul, ir.WaveCall:
		return true
	default:
		return false
	}
}

// varying is how many values a node computes for each slice.
func varying(n *ir.Node) (count int) {
	for _, v := range n.Values {
		if !v.Uniform && v.Op != ir.Result {
			count += max(int(v.Type), 1)
		}
	}
	return count
}

// depth is that of the loop after a preheader.
func depth(preheader *ir.Node) (n int) {
	for ; preheader != nil; preheader = preheader.Preheader {
		n++
	}
	return n
}
