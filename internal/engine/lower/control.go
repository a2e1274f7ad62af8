package lower

import (
	"slices"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file emits the nodes, and the edges between them.

func (l *lowering) emit() {
	l.node = &l.nodes[0]
	l.guards()
	l.count()
	l.keepParkedWords()
	rare := false
	for i := range l.nodes {
		n := &l.nodes[i]
		if n.Rare && !rare {
			l.Rarely()
			rare = true
		}
		if !l.passes(n) {
			l.emitNode(n)
		}
	}
	if !rare {
		l.Rarely()
	}
	l.emitRare()
}

// rarely is the writer's, for code that belongs to the current node.
func (l *lowering) rarely(emit func()) target.Label {
	n := l.node
	return l.writer.rarely(func() {
		l.node = n
		emit()
	})
}

// passes says that a node is only an edge from an If, whose code goes with that.
func (l *lowering) passes(n *node) bool {
	return n.Ending == ir.Goto && len(n.stages)+len(n.Phis) == 0 && !n.Burns && len(n.Preds) == 1 && n.Preds[0].Ending == ir.If
}

// follows says that a node's code comes straight after the current one's.
func (l *lowering) follows(n *node) bool {
	return n.Index > l.node.Index && !slices.ContainsFunc(l.nodes[l.node.Index+1:n.Index], func(between node) bool { return !l.passes(&between) })
}

func (l *lowering) emitNode(n *node) {
	switch l.node = n; {
	case n.Burns:
		l.BindLoop(n.label)
		l.burn(l.deoptimise(nil))
	case len(n.Preds) != 1 || n.Preds[0].Ending != ir.Goto || n.Preds[0].Index != n.Index-1 || l.passes(l.nodeOf(n.Preds[0])):
		l.Bind(n.label)
	}
	if len(n.Preds) == 1 && n.Preds[0].Ending != ir.If { // it runs as often as that one does
		n.credit = l.nodeOf(n.Preds[0]).credit
	}
	if n.lastCheck >= 0 && n.credit < 0 {
		n.credit = int(l.compiler.nextCredit.Add(1) % jit.CreditCount)
		l.AddTo(field(unsafe.Offsetof(context.Credits)).Plus(int32(8*n.credit)), ir.I64, l.Const(1))
	}
	for _, s := range n.stages {
		if s.single != nil {
			l.single(s)
		} else {
			l.prefetch(s)
			l.sweepOrStore(s)
		}
	}
	switch n.Ending {
	case ir.Goto:
		if next := l.nodeOf(n.Next[0]); len(next.Preds) == 1 && next.Index == n.Index+1 && !next.Burns {
			l.setPhis(n, 0)
		} else {
			l.edge(n, 0)
		}
	case ir.If:
		l.branch(n)
	case ir.Park:
		l.park(n)
	default:
		l.leave(n)
	}
}

// burn emits `fuel -= 1; if fuel < 0: goto spent`.
func (w *writer) burn(spent target.Label) {
	fuel := field(unsafe.Offsetof(context.Fuel))
	left := w.Scalar(ir.Add, ir.I32, w.Read(fuel, 4), w.Const(ir.I32.Ones()))
	w.Write(fuel, 4, left)
	w.JumpIf(target.Condition{Op: ir.LtS, Type: ir.I32, X: left, Y: w.Const(0)}, spent)
}

// deoptimise gives the label for a check of the current node that has failed or, for nil, for the end of the fuel.
//
//	context.Missed = the check's number;  goto Deopt
func (l *lowering) deoptimise(check *ir.Value) target.Label {
	var number jit.Miss
	if check != nil {
		number = l.linker.Unit.NewCheck(jit.Check{PC: check.PC, Guess: check.Guess, Owner: l.linker.Owner}, l.node.credit)
	}
	deopt := l.nodeOf(l.node.Deopt)
	return l.rarely(func() {
		l.Write(field(unsafe.Offsetof(context.Missed)), 4, l.Const(uint64(number)))
		l.Jump(deopt.label)
	})
}

// setPhis gives the phis of a successor their values, all at once.
func (l *lowering) setPhis(n *node, which int) {
	next, outer := n.Next[which], l.node
	l.node = n
	l.sweep(n.edges[which])
	l.node = outer
	var to, from []reg
	for _, phi := range next.Phis {
		if arg := phi.Args[n.Position(next)]; phi.Uniform && arg != phi {
			to, from = append(to, l.scalar(phi)), append(from, l.Copy(l.scalar(arg)))
		}
	}
	for i := range to {
		l.Assign(to[i], from[i])
	}
}

func (l *lowering) edge(n *node, which int) {
	l.setPhis(n, which)
	l.Jump(l.nodeOf(n.Next[which]).label)
}

// side is one of the two ways out of an If.
type side struct {
	when  target.Condition
	from  *node
	which int
}

func (s *side) to(l *lowering) *node { return l.nodeOf(s.from.Next[s.which]) }

// branch emits an If. The side that runs into the next node's code, or else back to the top of a loop, goes last.
func (l *lowering) branch(n *node) {
	sides := [2]side{{l.condition(n.Cond), n, 0}, {l.condition(n.Cond).Negated(), n, 1}}
	for i := range sides {
		if next := sides[i].to(l); l.passes(next) {
			sides[i].from, sides[i].which = next, 0
		}
	}
	backward := func(s *side) bool { return s.to(l).Index <= n.Index }
	if backward(&sides[0]) || l.follows(sides[0].to(l)) && !backward(&sides[1]) {
		sides[0], sides[1] = sides[1], sides[0]
	}
	first := sides[0]
	if len(first.to(l).Phis) == 0 {
		l.JumpIf(first.when, first.to(l).label)
	} else {
		l.JumpIf(first.when, l.rarely(func() { l.edge(first.from, first.which) }))
	}
	l.edge(sides[1].from, sides[1].which)
}

// single emits a stage of one operation.
func (l *lowering) single(s *stage) {
	switch v := s.single; {
	case v.Op == ir.Fence:
		l.Fence()
	case v.Op == ir.Require:
		l.JumpIf(l.condition(v.Args[0]).Negated(), l.deoptimise(v))
	case v.Op == ir.RangeCheck:
		l.rangeCheck(v)
	case v.Op == ir.Room:
		l.define(v, l.of(v.Args[0]).room)
	case indexed(v):
		l.scatter(s)
	case v.Op == ir.ReadLane:
		l.readLane(s)
	case v.Op == ir.Shuffle:
		l.shuffle(s)
	case v.Op == ir.Tally:
		l.tally(v)
	case v.Op == ir.Patch:
		l.patch(s)
	case v.Op == ir.Probe, v.Op == ir.Consult:
		l.probe(s)
	case v.Op == ir.Load && v.Uniform:
		l.uniformLoad(s)
	case v.Op.Accesses() && l.access(s):
	case v.Op == ir.MatMul && l.product(s):
	case v.Uniform && v.Op.Elementwise() && l.uniform(v):
	default:
		l.interpret(s)
	}
}
