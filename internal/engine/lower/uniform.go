package lower

import (
	"fmt"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/target"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file computes uniform values.

// scalar gives the register of one.
func (l *lowering) scalar(v *ir.Value) reg {
	x := l.of(v)
	switch {
	case !x.parked && v.Node.Era != l.node.Era && !v.Op.Homed() && v.Op != ir.Phi && !l.node.liveIn.has(v):
		panic(fmt.Sprintf("%v, of node%d, is used in node%d after a park that has not kept it", v, v.Node.Index, l.node.Index))
	case x.reg != 0:
	case v.Op == ir.Const:
		x.reg = l.Const(v.Imm)
	case v.Op == ir.GetScalar:
		x.home = word(uint32(v.Imm))
		x.reg = l.Variable(v.Type, x.home)
	case v.Op == ir.Phi && x.parked:
		x.reg = l.Variable(v.Type, l.spareScalar())
	case v.Op == ir.Phi:
		x.reg = l.Variable(v.Type, mem{})
	default:
		panic("a uniform value is used before it has been computed")
	}
	return x.reg
}

// define gives one its register. One that is live while the wave is parked gets a home there.
func (l *lowering) define(v *ir.Value, r reg) {
	x := l.of(v)
	if x.reg = r; x.parked {
		x.reg, x.home = l.Variable(v.Type, l.spareScalar()), mem{}
		l.Assign(x.reg, r)
	}
}

func (l *lowering) spareScalar() mem {
	if l.nextSpare += 8; l.nextSpare > 8*wave.SpareScalars {
		panic(failure{ErrNoRoom})
	}
	return word(l.linker.Spare).Plus(l.nextSpare - 8)
}

// frameScalars gives so many bytes of the frame.
func (l *lowering) frameScalars(bytes int) mem {
	at := (l.nextScalar + 31) &^ 31
	if l.nextScalar = at + int32(bytes); scalarsAt+l.nextScalar > cellsAt {
		panic(failure{ErrNoRoom})
	}
	return field(scalarsAt).Plus(at)
}

// defineAt is define for a value that has just been written to the frame.
func (l *lowering) defineAt(v *ir.Value, home mem) {
	r := l.Variable(v.Type, home)
	l.Forget(r)
	l.of(v).home = home
	l.define(v, r)
}

// broadcast gives a uniform value in every lane.
func (l *lowering) broadcast(v *ir.Value) target.Slice {
	r := l.scalar(v)
	if home := l.of(v).home; home.Base != 0 {
		return l.Repeated(v.Type, home)
	}
	return l.Broadcast(v.Type, r)
}

// condition gives a uniform condition as the comparison that it came from.
func (l *lowering) condition(v *ir.Value) target.Condition {
	return conditionOf(&l.writer, v, l.scalar)
}

func conditionOf(w *writer, v *ir.Value, scalar func(*ir.Value) reg) target.Condition {
	switch {
	case !compares(v):
		return target.Condition{Op: ir.Eq, Type: v.Type, X: scalar(v), Y: w.Const(0), Not: true}
	case v.Op == ir.Xor:
		return conditionOf(w, v.Args[0], scalar).Negated()
	}
	return target.Condition{Op: v.Op, Type: v.Args[0].Type, X: scalar(v.Args[0]), Y: scalar(v.Args[1])}
}

// computeScalar computes an elementwise uniform value. What only vector instructions can do is
// done in every lane. It gives 0 if the host has neither.
func computeScalar(w *writer, v *ir.Value, scalar func(*ir.Value) reg, broadcast func(*ir.Value) target.Slice) reg {
	x, y := v.Args[0], v.Args[len(v.Args)-1]
	switch {
	case compares(v):
		return w.Choose(conditionOf(w, v, scalar), ir.I32, w.Const(ir.I32.Ones()), w.Const(0))
	case v.Op == ir.Select:
		return w.Choose(conditionOf(w, x, scalar), v.Type, scalar(v.Args[1]), scalar(y))
	case v.ExtendsSign():
		return w.ExtendSigned(scalar(x))
	case !v.Op.Float() && len(v.Args) <= 2 && v.Op != ir.Call:
		if r := w.Scalar(v.Op, x.Type, scalar(x), scalar(y)); r != 0 {
			return r
		}
	}
	if !w.Has(v.Op) {
		return 0
	}
	var args [3]target.Slice
	for i, a := range v.Args {
		args[i] = broadcast(a)
	}
	return w.First(v.Type, w.Lanewise(v.Op, v.Type, y.Type, v.Imm, args[:len(v.Args)]...))
}

// uniform computes an elementwise uniform value, and says whether it could.
func (l *lowering) uniform(v *ir.Value) bool {
	if lo, hi := v.Args[0], v.Args[len(v.Args)-1]; v.Op == ir.Pack && lo.Op == ir.Result && !l.of(lo).parked && !l.of(hi).parked && lo.Node.Era == v.Node.Era {
		if home := l.of(lo).home; home.Base != 0 && l.of(hi).home == home.Plus(4) { // they are whole in the frame
			l.defineAt(v, home)
			return true
		} else if pair := l.of(lo).pair; pair != 0 && hi == lo.Args[0].Results[lo.Imm+1] {
			l.define(v, pair)
			return true
		}
	}
	r := computeScalar(&l.writer, v, l.scalar, l.broadcast)
	if r != 0 {
		l.define(v, r)
	}
	return r != 0
}

// formula applies one to scalars.
func (w *writer) formula(f *ir.Formula, args ...reg) reg {
	results := make([]reg, len(f.Values))
	scalar := func(v *ir.Value) reg { return results[v.ID] }
	for i, v := range f.Values {
		switch {
		case v.Op == ir.Const:
			results[i] = w.Const(v.Imm)
		case v.Op == ir.GetScalar && v.Type == f.Type:
			results[i] = args[v.Imm/2]
		case v.Op == ir.GetScalar:
			results[i] = w.long([...]ir.Op{ir.Lo, ir.Hi}[v.Imm%2], args[v.Imm/2])
		default:
			results[i] = computeScalar(w, v, scalar, func(a *ir.Value) target.Slice { return w.Broadcast(a.Type, scalar(a)) })
		}
		if results[i] == 0 {
			panic("the host has no instruction for " + v.Op.String() + ", which an atomic needs")
		}
	}
	return scalar(f.Result)
}
