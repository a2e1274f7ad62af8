package opt

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// masks describes the masks and branches of a region as any one lane sees them, in any one round of each loop.
// Each is a function of variables that stand for comparisons, for the phis of loops, and for whatever else is not understood.
type masks struct {
	*diagrams
	lanes        int
	bits, truths map[*ir.Value]function
	paths        map[*ir.Node]function
}

func newMasks(r *ir.Region) *masks {
	return &masks{newDiagrams(), r.Lanes, map[*ir.Value]function{}, map[*ir.Value]function{}, map[*ir.Node]function{}}
}

// bit is the lane's in a mask, or its element of a varying condition.
func (m *masks) bit(v *ir.Value) function {
	f, known := m.bits[v]
	if known {
		return f
	}
	switch all := wave.AllLanes(m.lanes) & v.Type.Ones(); {
	case v.Op == ir.Const && v.Imm&all == 0:
	case v.Op == ir.Const && v.Imm&all == all:
		f = always
	case v.Op == ir.Ballot, v.Op == ir.Unballot, m.lanes == 32 && v.Uniform && (v.Op == ir.Lo || v.Op == ir.Pack):
		f = m.bit(v.Args[0])
	case v.Op.Bitwise():
		f = m.combine(v, m.bit)
	case v.Op == ir.Select && v.Uniform:
		f = m.choose(m.truth(v.Args[0]), m.bit(v.Args[1]), m.bit(v.Args[2]))
	case v.Op == ir.Phi && v.Uniform && !v.Node.Burns:
		for i, a := range v.Args {
			f = m.choose(m.edge(v.Node.Preds[i], v.Node), m.bit(a), f)
		}
	default:
		f = m.unknown()
	}
	m.bits[v] = f
	return f
}

func (m *masks) combine(v *ir.Value, of func(*ir.Value) function) function {
	switch x, y := of(v.Args[0]), of(v.Args[1]); v.Op {
	case ir.And:
		return m.and(x, y)
	case ir.Or:
		return m.or(x, y)
	case ir.Xor:
		return m.choose(x, m.not(y), y)
	default:
		return m.andNot(x, y)
	}
}

// truth is that of a uniform condition. If it says that a mask is empty, the lane is not in that mask.
func (m *masks) truth(c *ir.Value) function {
	f, known := m.truths[c]
	switch {
	case known:
	case c.Op == ir.Xor && c.Args[1].IsConst(ir.I32.Ones()):
		f = m.not(m.truth(c.Args[0]))
	case c.Op == ir.Eq && c.Args[1].IsConst(0) && int(c.Args[0].Type.Bits()) >= m.lanes:
		lane := m.bit(c.Args[0])
		f = m.andNot(m.unknown(), lane)
	default:
		f = m.unknown()
	}
	m.truths[c] = f
	return f
}

// path says whether a node runs. The top of a loop does if the node before it does, and so may a Deopt.
func (m *masks) path(n *ir.Node) function {
	f, known := m.paths[n]
	switch {
	case known:
	case n.Dominator == nil:
		f = always
	case n.Burns || n.Deoptimises:
		f = m.path(n.Dominator)
	default:
		for _, from := range n.Preds {
			f = m.or(f, m.edge(from, n))
		}
	}
	m.paths[n] = f
	return f
}

// edge says whether the wave goes from one node to another.
func (m *masks) edge(from, to *ir.Node) function {
	switch f := m.path(from); {
	case from.Ending != ir.If:
		return f
	case from.Next[0] == to:
		return m.and(f, m.truth(from.Cond))
	default:
		return m.andNot(f, m.truth(from.Cond))
	}
}
