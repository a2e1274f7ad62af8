package ir

import "slices"

// Region is what the compiler works on: blocks that have been joined into a graph with loops.
//
// It is in SSA form. The wave's registers are read once, at its entry, and written only when it is left.
type Region struct {
	PC     uint64
	Lanes  int
	Guards []Guard // a wave that fails one does not enter
	// Nodes are in the order of their code: each after those that dominate it, and rare ones last.
	Nodes  []*Node
	Values []*Value // of all nodes, by ID
	// Overwritten lists the vector registers that may hold anything until the region is left.
	// Each node that leaves puts those of them that are still needed.
	Overwritten []uint32
	// Hot says that the region is worth longer code.
	Hot bool
	// Pristine says that a wave which ends in the region has had no register written but those of Overwritten, since it was set up.
	Pristine bool
	// Guessing says that checks may yet be added or moved, so that each node keeps its Deopt.
	Guessing bool
}

// Ending says what follows a node.
type Ending uint8

// The endings.
const (
	Open  Ending = iota // it is being built
	Goto                // Next[0]
	If                  // Next[0] if Cond is true, else Next[1]
	Park                // make the Puts, let the group's other waves run as the Exit says, and go on at Next[0]
	Leave               // make the Puts, and take the Exit
)

// Node is straight-line code in a region. All its checks come before its first change.
type Node struct {
	Index  int
	PC     uint64
	Phis   []*Value // each has an argument for each of Preds
	Values []*Value
	// Active is as in a Block. No other node may rely on the other lanes of its values, but for those of a Merge.
	Active *Value
	// Sparse is a hint that the active lanes are few, and near each other.
	Sparse bool

	Preds  []*Node
	Ending Ending
	Cond   *Value
	Next   [2]*Node
	Puts   []Put
	Exit   Exit
	Polls  bool

	// Deopt is where a failed check goes. It puts the state that this node began with.
	Deopt *Node
	// Burns says that the node may begin a round of a loop, and goes to Deopt if there is no fuel.
	Burns bool
	// Deoptimises says that the node is a Deopt, and Rare that it is seldom run.
	Deoptimises, Rare bool
	// Unguessed says that the node leaves for the plain block as a Deopt does, though no check has failed.
	Unguessed bool

	Dominator *Node
	Depth     int // in the tree of dominators
	// Preheader is the node before the innermost loop that this one is in, if any.
	Preheader *Node
	// EveryRound says that the node runs in each round of that loop.
	EveryRound bool
	// Era is the same for two nodes only if no wave parks between them.
	Era int
}

// Successors is the nodes that Next names.
func (n *Node) Successors() []*Node {
	return n.Next[:[...]int{Open: 0, Goto: 1, If: 2, Park: 1, Leave: 0}[n.Ending]]
}

// Dominates says whether every path to another node goes through n.
func (n *Node) Dominates(other *Node) bool {
	for other != nil && other.Depth > n.Depth {
		other = other.Dominator
	}
	return other == n
}

// Position is the index of a node among another's Preds, and so among the arguments of its Phis.
func (n *Node) Position(to *Node) int { return slices.Index(to.Preds, n) }

// Roots visits the places where a node uses values, other than as arguments.
func (n *Node) Roots(visit func(v **Value)) {
	for i := range n.Puts {
		visit(&n.Puts[i].Value)
	}
	for _, v := range [...]**Value{&n.Active, &n.Cond, &n.Exit.Value} {
		if *v != nil {
			visit(v)
		}
	}
}

// Checks says whether a node can go to its Deopt.
func (n *Node) Checks() bool {
	return n.Burns || slices.ContainsFunc(n.Values, func(v *Value) bool { return v.Op.Checks() })
}

// Region gives a region of one node that has the block's own values.
func (b *Block) Region() *Region {
	n := &Node{PC: b.PC, Values: b.Values, Active: b.Active, Ending: Leave, Puts: b.Puts, Exit: b.Exit, Polls: b.Polls}
	r := &Region{PC: b.PC, Lanes: b.Lanes, Guards: b.Guards, Nodes: []*Node{n}, Values: b.Values}
	for _, v := range b.Values {
		v.Node = n
	}
	for _, p := range b.Puts {
		if p.Vector {
			r.Overwritten = append(r.Overwritten, p.Index)
		}
	}
	return r
}

// Finish gives a region's nodes the values that a builder has made for them, and drops what nothing needs.
func (r *Region) Finish(b *Builder) {
	needed, reached := make([]bool, len(b.values)), map[*Node]bool{}
	var work []*Value
	need := func(v **Value) {
		if !needed[(*v).ID] {
			needed[(*v).ID], work = true, append(work, *v)
		}
	}
	var reach func(n *Node)
	reach = func(n *Node) {
		if n == nil || reached[n] {
			return
		}
		reached[n] = true
		if n.Roots(need); n.Burns || r.Guessing {
			reach(n.Deopt)
		}
		for _, next := range n.Successors() {
			reach(next)
		}
	}
	reach(r.Nodes[0])
	r.dropEdges(reached, b.values)
	for _, v := range b.values {
		if v.Op.Effect() && reached[v.Node] {
			need(&v)
		}
	}
	for len(work) > 0 {
		v := work[len(work)-1]
		if work = work[:len(work)-1]; v.Op.Checks() {
			reach(v.Node.Deopt)
		}
		for i := range v.Args {
			need(&v.Args[i])
		}
	}
	r.Nodes = slices.DeleteFunc(r.Nodes, func(n *Node) bool { return !reached[n] })
	for _, n := range r.Nodes {
		if !reached[n.Deopt] {
			n.Deopt = nil
		}
	}
	r.distribute(b.values, needed)
}

// dropEdges takes the edges that are never taken out of Preds, and out of the arguments of phis.
func (r *Region) dropEdges(reached map[*Node]bool, values []*Value) {
	gone := func(from, to *Node) bool { return !reached[from] || !slices.Contains(from.Successors(), to) }
	for _, v := range values {
		for i := len(v.Args) - 1; v.Op == Phi && i >= 0; i-- {
			if gone(v.Node.Preds[i], v.Node) {
				v.Args = slices.Delete(v.Args, i, i+1)
			}
		}
	}
	for _, n := range r.Nodes {
		n.Preds = slices.DeleteFunc(n.Preds, func(from *Node) bool { return gone(from, n) })
	}
}

// findDominators brings them up to date, after edges have been dropped.
func (r *Region) findDominators() {
	for _, n := range r.Nodes[1:] {
		if len(n.Preds) > 0 {
			n.Dominator = n.Preds[0]
		}
		for _, from := range n.Preds {
			for from.Index < n.Index && !n.Dominator.Dominates(from) {
				n.Dominator = n.Dominator.Dominator
			}
		}
		n.Depth = n.Dominator.Depth + 1
	}
}

func (r *Region) distribute(values []*Value, needed []bool) {
	slices.SortStableFunc(r.Nodes, func(x, y *Node) int { return int(maskOf(x.Rare)&1) - int(maskOf(y.Rare)&1) })
	for i, n := range r.Nodes {
		n.Index, n.Phis, n.Values = i, nil, nil
	}
	r.findDominators()
	for _, v := range values {
		switch {
		case !needed[v.ID] && v.Op == Result:
			v.Args[0].Results[v.Imm] = nil
		case !needed[v.ID]:
		case v.Op == Phi:
			v.Node.Phis = append(v.Node.Phis, v)
		default:
			v.Node.Values = append(v.Node.Values, v)
		}
	}
	r.Values = nil
	for _, n := range r.Nodes {
		var ordered bool
		if n.Values, ordered = checksFirst(n.Values, n.Active); !ordered {
			panic("a check depends on a change")
		}
		r.Values = append(append(r.Values, n.Phis...), n.Values...)
	}
	for i, v := range r.Values {
		v.ID = int32(i)
	}
}
