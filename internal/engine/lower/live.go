package lower

import (
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file finds which values are live at the start and the end of each node.

// set has a bit for each value.
type set []uint64

func (s set) has(v *ir.Value) bool { return s[v.ID/64]>>(v.ID%64)&1 != 0 }
func (s set) add(v *ir.Value)      { s[v.ID/64] |= 1 << (v.ID % 64) }

func (s set) include(other set) {
	for i, word := range other {
		s[i] |= word
	}
}

func (l *lowering) each(s set, visit func(*ir.Value)) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			visit(l.region.Values[64*i+bits.TrailingZeros64(word)])
		}
	}
}

// compares says that a uniform value is only a comparison, which is made again wherever it is tested.
func compares(v *ir.Value) bool {
	return v.Op == ir.Eq || v.Op == ir.LtS || v.Op == ir.LeU || v.Op == ir.Xor && v.Args[1].IsConst(ir.I32.Ones()) && compares(v.Args[0])
}

// uses adds to a set what the code for one use of v reads.
func (l *lowering) uses(s set, v *ir.Value) {
	l.eachLeaf(v, func(a *ir.Value) {
		if s.add(a); a.Uniform && compares(a) {
			for _, x := range a.Args {
				l.uses(s, x)
			}
		}
	})
}

func (l *lowering) findLiveness() {
	words := (len(l.values) + 63) / 64
	all := make(set, 4*words*len(l.nodes))
	take := func() (s set) {
		s, all = all[:words:words], all[words:]
		return s
	}
	used, defined := make([]set, len(l.nodes)), make([]set, len(l.nodes))
	for i := range l.nodes {
		n := &l.nodes[i]
		n.liveIn, n.liveOut, used[i], defined[i] = take(), take(), take(), take()
		l.findUses(n, used[i])
	}
	for _, v := range l.added {
		l.uses(used[v.Node.Index], v.Args[0])
	}
	for _, v := range l.region.Values {
		if !v.Op.Homed() {
			defined[v.Node.Index].add(v)
		}
	}
	for changed := true; changed; {
		changed = false
		for i, n := range slices.Backward(l.nodes) {
			for _, next := range n.Successors() {
				n.liveOut.include(l.nodeOf(next).liveIn)
			}
			if n.lastCheck >= 0 || n.Burns {
				used[i].include(l.nodeOf(n.Deopt).liveIn)
			}
			for w := range n.liveIn {
				if in := (used[i][w] | n.liveOut[w]) &^ defined[i][w]; in != n.liveIn[w] {
					n.liveIn[w], changed = in, len(l.nodes) > 1
				}
			}
		}
	}
	for _, n := range l.nodes {
		if n.Ending == ir.Park {
			l.each(l.nodeOf(n.Next[0]).liveIn, func(v *ir.Value) { l.of(v).parked = true })
		}
	}
}

// findUses fills a set with what a node reads, and its liveOut with what its end does.
func (l *lowering) findUses(n *node, used set) {
	for _, s := range n.stages {
		for _, v := range s.inputs {
			used.add(v)
		}
	}
	for _, v := range n.Values {
		for i := 0; i < len(v.Args) && !l.recomputed(v) && len(l.nodes) > 1; i++ {
			if a := v.Args[i]; a.Uniform || l.bySlice(v) || sliced(v) || l.recomputed(a) {
				l.uses(used, a)
			}
		}
	}
	n.Roots(func(v **ir.Value) { l.uses(n.liveOut, *v) })
	for _, next := range n.Successors() {
		for _, phi := range next.Phis {
			l.uses(n.liveOut, phi.Args[n.Position(next)])
		}
	}
}
