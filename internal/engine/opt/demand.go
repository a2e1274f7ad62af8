package opt

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// A lane that breaks out of a loop stays in the masks until the end of the round, and only a chain of flags shows that it will not
// come back. The lifter cannot see that, so it merges every register for that lane's sake. This file follows the flags.

// demands holds, for each merge and each phi, when the lane's element of it may be read.
type demands struct {
	*masks
	region *ir.Region
	of     []function // by ID
	// wide holds the phis of loops that are read in lanes which do not begin the round.
	wide map[*ir.Value]bool
}

// dropMerges drops the merges, and the arguments of phis, that give only lanes which nothing reads.
func dropMerges(r *ir.Region, o *Options) {
	if !slices.ContainsFunc(r.Values, func(v *ir.Value) bool { return v.Op == ir.Merge && v.Node.Preheader != nil }) {
		return
	}
	d := &demands{masks: newMasks(r), region: r, of: make([]function, len(r.Values)), wide: map[*ir.Value]bool{}}
	for d.find() {
	}
	needless, unread := map[*ir.Value]*ir.Value{}, map[**ir.Value]bool{}
	for _, v := range r.Values {
		switch {
		case v.Op != ir.Merge:
		case d.and(d.of[v.ID], d.bit(v.Args[0])) == never:
			needless[v] = v.Args[2]
		case d.andNot(d.of[v.ID], d.bit(v.Args[0])) == never:
			needless[v] = v.Args[1]
		}
		for i := 0; v.Op == ir.Phi && !v.Uniform && i < len(v.Args); i++ {
			if d.ofArgument(v, i) == never {
				unread[&v.Args[i]] = true
			}
		}
	}
	if d.exhausted() || len(needless) == 0 {
		return
	}
	b := newRebuilder(r, o)
	b.replace = func(v *ir.Value) (*ir.Value, bool) {
		switch {
		case needless[v] != nil:
			return b.of(needless[v]), true
		case v.Op == ir.Phi && !v.Uniform:
			i := -1
			return b.newPhi(v, false, func(old *ir.Value) *ir.Value {
				if i++; unread[&v.Args[i]] {
					return b.Const(v.Type, 0)
				}
				return b.of(old)
			}), true
		}
		return nil, false
	}
	b.run()
}

// passesOn says that each lane of a value is that of an argument, or part of it.
func passesOn(v *ir.Value) bool {
	return !v.Uniform && (v.Op == ir.Merge || v.Op == ir.Phi || v.Op == ir.Lo || v.Op == ir.Hi || v.Op == ir.Pack)
}

func (d *demands) add(v *ir.Value, when function) {
	if passesOn(v) {
		d.of[v.ID] = d.or(d.of[v.ID], when)
	}
}

// find takes the phis of loops to be read only in the lanes that begin a round. It says whether that has turned out wrong for some.
func (d *demands) find() (again bool) {
	clear(d.of)
	for _, n := range d.region.Nodes {
		d.addEnd(n)
	}
	for _, v := range slices.Backward(d.region.Values) {
		switch when := d.of[v.ID]; {
		case v.Op == ir.Phi && v.Node.Burns && !v.Uniform:
			if exec := execPhi(v.Node, d.lanes); exec != nil && !d.wide[v] && d.andNot(when, d.bit(exec)) != never {
				d.wide[v], again = true, true
			}
		case v.Op == ir.Phi && !v.Uniform:
			for i, a := range v.Args {
				d.add(a, d.ofArgument(v, i))
			}
		case v.Op == ir.Merge && !v.Uniform:
			d.add(v.Args[1], d.and(when, d.bit(v.Args[0])))
			d.add(v.Args[2], d.andNot(when, d.bit(v.Args[0])))
		case passesOn(v):
			for _, a := range v.Args {
				d.add(a, when)
			}
		case slices.ContainsFunc(v.Args, passesOn):
			if when = d.path(v.Node); v.Node.Active != nil && (v.Op.LaneLocal() || v.Op.Accesses()) {
				when = d.and(when, d.bit(v.Node.Active))
			}
			for _, a := range v.Args {
				d.add(a, when)
			}
		}
	}
	return again && !d.exhausted()
}

// addEnd notes what a node puts in registers, and what the loop that it begins is given.
func (d *demands) addEnd(n *ir.Node) {
	exec := slices.IndexFunc(n.Puts, func(p ir.Put) bool { return !p.Vector && isExec(p.Value, p.Index, d.lanes) })
	for _, p := range n.Puts {
		if p.ActiveOnly && exec >= 0 {
			d.add(p.Value, d.and(d.path(n), d.bit(n.Puts[exec].Value)))
		} else if p.Vector {
			d.add(p.Value, d.path(n))
		}
	}
	for _, phi := range n.Phis {
		for i := 0; n.Burns && !phi.Uniform && i < len(phi.Args); i++ {
			d.add(phi.Args[i], d.ofArgument(phi, i))
		}
	}
}

func (d *demands) ofArgument(phi *ir.Value, i int) function {
	n := phi.Node
	switch taken, exec := d.edge(n.Preds[i], n), execPhi(n, d.lanes); {
	case !n.Burns:
		return d.and(taken, d.of[phi.ID])
	case exec == nil || d.wide[phi]:
		return taken
	default:
		return d.and(taken, d.bit(exec.Args[i]))
	}
}

// execPhi is the mask that each round of a loop begins with, if that changes.
func execPhi(n *ir.Node, lanes int) *ir.Value {
	for _, phi := range n.Phis {
		if phi.Uniform && isExec(phi, uint32(phi.Imm), lanes) {
			return phi
		}
	}
	return nil
}

func isExec(v *ir.Value, word uint32, lanes int) bool {
	return word == wave.Exec && int(v.Type.Bits()) >= lanes
}
