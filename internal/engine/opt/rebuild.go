package opt

import "github.com/softwave-gpu/softwave/internal/engine/ir"

// rebuilder makes a region's values again. A pass says which to replace.
type rebuilder struct {
	*ir.Builder
	region *ir.Region
	mapped []*ir.Value // by old ID
	// raw is what a phi, or a register on entry, is before any check has been made.
	raw    map[*ir.Value]*ir.Value
	cloned map[*ir.Value]*ir.Value // by the current node, for itself
	phis   []func()                // each gives a new one its arguments

	// replace may give what stands for a value. If not, it is made again from its mapped arguments.
	replace func(v *ir.Value) (*ir.Value, bool)
	// sinks says that a rare node should compute a value for itself.
	sinks func(v *ir.Value) bool
}

func newRebuilder(r *ir.Region, o *Options) *rebuilder {
	b := &rebuilder{Builder: newBuilder(r.Lanes, o), region: r, mapped: make([]*ir.Value, len(r.Values)), raw: map[*ir.Value]*ir.Value{}}
	b.Entry, b.cloned = r.Nodes[0], map[*ir.Value]*ir.Value{}
	b.replace, b.sinks = func(*ir.Value) (*ir.Value, bool) { return nil, false }, func(*ir.Value) bool { return false }
	return b
}

// of gives what stands for a value. A Deopt may be reached before anything in its dominator has been checked.
func (b *rebuilder) of(v *ir.Value) *ir.Value {
	if b.Node.Deoptimises && v.Node == b.Node.Dominator && b.raw[v] != nil {
		return b.raw[v]
	}
	return b.mapped[v.ID]
}

func (b *rebuilder) args(v *ir.Value) []*ir.Value {
	args := make([]*ir.Value, len(v.Args))
	for i, a := range v.Args {
		if args[i] = b.of(a); b.Node.Deoptimises {
			args[i] = b.root(b.Node, a)
		}
	}
	return args
}

// remake makes a value from its mapped arguments.
func (b *rebuilder) remake(v *ir.Value) (next *ir.Value) {
	switch v.Op {
	case ir.Result:
		return b.of(v.Args[0]).Results[v.Imm]
	case ir.Phi:
		next = b.newPhi(v, v.Uniform, b.of)
	default:
		next = b.Remake(v, b.args(v))
	}
	if next != nil && next.Seen == nil && next.Op == v.Op {
		next.Seen = v.Seen
	}
	return next
}

// newPhi makes a phi like another, whose arguments a function will give for the other's.
func (b *rebuilder) newPhi(like *ir.Value, uniform bool, argument func(old *ir.Value) *ir.Value) *ir.Value {
	b.PC = like.PC
	phi := b.Phi(like.Type, uniform, uint32(like.Imm))
	b.phis = append(b.phis, func() {
		for _, a := range like.Args {
			phi.Args = append(phi.Args, argument(a))
		}
	})
	return phi
}

func (b *rebuilder) run() {
	for _, n := range b.region.Nodes {
		b.Node = n
		clear(b.cloned)
		for _, values := range [...][]*ir.Value{n.Phis, n.Values} {
			for _, v := range values {
				next, replaced := b.replace(v)
				if !replaced {
					next = b.remake(v)
				}
				b.mapped[v.ID] = next
			}
		}
		n.Roots(func(v **ir.Value) { *v = b.root(n, *v) })
		if n.Active != nil && n.Active.Op == ir.Const {
			n.Active = nil
		}
		if n.Ending == ir.If && n.Cond.Op == ir.Const {
			n.Ending, n.Next[0], n.Cond = ir.Goto, n.Next[1-n.Cond.Imm&1], nil
		}
	}
	b.Node = b.Entry
	for _, finish := range b.phis {
		finish()
	}
	b.region.Finish(b.Builder)
}

// root gives what a node uses for an old value. A Deopt may be reached before anything in its dominator has been computed.
func (b *rebuilder) root(n *ir.Node, v *ir.Value) *ir.Value {
	early := n.Deoptimises && n.Dominator.Deopt == n && v.Node == n.Dominator
	switch {
	case b.cloned[v] != nil:
		return b.cloned[v]
	case v.Op == ir.Phi || len(v.Args) == 0 || !early && (!n.Rare || v.Node == n || !b.sinks(v)):
		return b.of(v)
	case v.Op == ir.Result:
		op := v.Args[0]
		if b.cloned[op] == nil {
			b.cloned[op] = b.Remake(b.of(op), b.of(op).Args)
		}
		return b.cloned[op].Results[v.Imm]
	}
	args := make([]*ir.Value, len(v.Args))
	for i, a := range v.Args {
		args[i] = b.root(n, a)
	}
	b.cloned[v] = b.Twin(v, args)
	return b.cloned[v]
}
