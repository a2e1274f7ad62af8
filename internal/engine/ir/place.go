package ir

// This file decides, as a region is built, which node a pure value goes in, and when one that has been made can be used again.

// Cheap says that a varying value takes so little to compute from uniform ones that it is never kept: a
// uniform value in each lane, the lanes of a mask, a table, or the sum of a table and a uniform value.
func (v *Value) Cheap() bool {
	switch v.Op {
	case Splat, Unballot, Table:
		return true
	case Pack:
		return !v.Uniform && (v.Args[0].Op == Table || v.Args[0].Uniform) && (v.Args[1].Op == Table || v.Args[1].Uniform)
	case Add:
		return v.Args[1].Uniform && (v.Args[0].Op == Table || v.Args[0].Op == Pack && v.Args[0].Cheap())
	default:
		return false
	}
}

// onVectors says that a value is computed slice by slice, and then kept.
func (v *Value) onVectors() bool {
	return !v.Op.Homed() && !v.Cheap() && (!v.Uniform || !allUniform(v.Args))
}

// fleeting says that a value cannot, or should not, be kept while a wave is parked. A range check's result is a host address.
func (v *Value) fleeting() bool {
	return v.Op == RangeCheck || v.Op != Require && !v.Uniform && v.onVectors()
}

// usable says whether a value that has been made can stand for the same one in the current node.
func (b *Builder) usable(v *Value) bool {
	n := v.Node
	if b.Node != nil && b.Node.Deoptimises && n == b.Node.Dominator && len(v.Args) > 0 {
		return false // it may not have been computed yet
	}
	return n == b.Node || n.Dominates(b.Node) && (n.Active == nil || !v.onVectors()) && (n.Era == b.Node.Era || !v.fleeting())
}

// place finds the node of a new pure value: outside as many loops as its arguments allow.
func (b *Builder) place(v *Value) {
	if b.Node == nil {
		return
	}
	if len(v.Args) == 0 {
		v.Node = b.Entry
		return
	}
	for n := v.Node; n.Preheader != nil && !n.Rare; n = n.Preheader {
		if v.Op.Checks() && (!n.EveryRound || b.Unhoisted(v)) || v.fleeting() && n.Era != n.Preheader.Era {
			return
		}
		for _, a := range v.Args {
			if !a.Node.Dominates(n.Preheader) {
				return
			}
		}
		v.Node = n.Preheader
	}
}
