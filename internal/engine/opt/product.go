package opt

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// joinProducts makes one matrix product of those that add to the same sums in turn, so that the sums go to memory once.
// It joins across nodes and parks too. A rare node on the way then computes for itself the sums that are due.
func joinProducts(r *ir.Region, o *Options) {
	if !slices.ContainsFunc(r.Values, func(v *ir.Value) bool { return v.Op == ir.MatMul }) {
		return
	}
	j := joiner{rebuilder: newRebuilder(r, o), uses: countUses(r), postponed: map[*ir.Value]bool{}, kept: map[*ir.Node]map[*ir.Value]bool{}}
	j.replace = j.join
	j.sinks = func(v *ir.Value) bool { return v.Op == ir.Result && j.postponed[v.Args[0]] }
	j.run()
}

type joiner struct {
	*rebuilder
	uses []int
	// postponed holds the products whose terms a later one has taken over.
	postponed map[*ir.Value]bool
	// kept holds, for each node, the factors that are live there only for that reason.
	kept map[*ir.Node]map[*ir.Value]bool
}

// countUses leaves out the writes to registers in rare nodes.
func countUses(r *ir.Region) []int {
	uses := make([]int, len(r.Values))
	for _, n := range r.Nodes {
		if !n.Rare {
			n.Roots(func(v **ir.Value) { uses[(*v).ID]++ })
		}
	}
	for _, v := range r.Values {
		for _, a := range v.Args {
			uses[a.ID]++
		}
	}
	return uses
}

// join makes a product that takes over the terms of the one before, if it can.
func (j *joiner) join(v *ir.Value) (*ir.Value, bool) {
	if v.Op != ir.MatMul || v.Args[0].Op != ir.Result {
		return nil, false
	}
	p, earlier := v.Aux.(*ir.Product), v.Args[0].Args[0]
	if earlier.Aux != p || earlier.Node.Preheader != v.Node.Preheader || !slices.Equal(earlier.Results, v.Args[:p.Sums]) ||
		slices.ContainsFunc(earlier.Results, func(r *ir.Value) bool { return j.uses[r.ID] > 1 }) {
		return nil, false
	}
	args := j.of(earlier).Args
	if size := len(args) + len(v.Args); size > ir.MaxProductVectors || p.Terms(size-p.Sums)*p.Depth > ir.MaxProductDepth || !j.keep(args[p.Sums:], earlier.Node, v.Node) {
		return nil, false
	}
	joined := j.remake(v)
	joined.Args, j.postponed[earlier] = slices.Concat(args, joined.Args[p.Sums:]), true
	return joined, true
}

// keep notes that some factors live from one node to another, unless a parked wave might have no room for them.
// It has a spare vector for each of its registers.
func (j *joiner) keep(factors []*ir.Value, from, to *ir.Node) bool {
	for n := to; n.Era != from.Era; n = n.Dominator {
		more := slices.DeleteFunc(slices.Clone(factors), func(v *ir.Value) bool { return j.kept[n][v] })
		if len(j.kept[n])+len(more) > len(j.region.Overwritten) {
			return false
		}
	}
	for n := to; n.Era != from.Era; n = n.Dominator {
		if j.kept[n] == nil {
			j.kept[n] = map[*ir.Value]bool{}
		}
		for _, v := range factors {
			j.kept[n][v] = true
		}
	}
	return true
}
