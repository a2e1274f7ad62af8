package lower

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file orders the values of a stage so that few are live at once, and so finds how many slices fit in registers together.

// operand is a value of the stage, or one that it makes again, with its readers that have yet to be placed.
type operand struct {
	readers int
	placed  bool
}

type orderer struct {
	*sweep
	operands   map[*ir.Value]*operand
	live, most int // registers, for one slice
}

// order sets the sweep's values, and gives the most registers that a slice needs.
func (w *sweep) order() (pressure int) {
	o := orderer{sweep: w, operands: make(map[*ir.Value]*operand, 2*len(w.stage.values))}
	for _, v := range w.stage.values {
		o.count(v)
	}
	left := slices.Clone(w.stage.values)
	for w.values = nil; len(left) > 0; {
		best, bestGain := 0, 0
		for i, v := range left {
			if gain, ready := o.gain(v); ready && (i == 0 || gain > bestGain && gain >= 0) {
				best, bestGain = i, gain
			}
		}
		o.place(left[best])
		w.values, left = append(w.values, left[best]), slices.Delete(left, best, best+1)
	}
	return max(o.most, 1)
}

// eachOperand visits the arguments of v that need a register: not those that can be read from a cell, or a table.
func (o *orderer) eachOperand(v *ir.Value, visit func(a *ir.Value)) {
	for i, a := range v.Args {
		if !a.Uniform && !slices.Contains(v.Args[:i], a) && a.Op != ir.Table && (o.recomputed(a) || o.stageOf(a) == o.stage) {
			visit(a)
		}
	}
}

func (o *orderer) count(v *ir.Value) {
	o.eachOperand(v, func(a *ir.Value) {
		if o.operands[a] == nil {
			if o.operands[a] = new(operand); o.recomputed(a) {
				o.count(a)
			}
		}
		o.operands[a].readers++
	})
}

// gain is how many registers fewer are live after v than before it.
func (o *orderer) gain(v *ir.Value) (gain int, ready bool) {
	ready = true
	o.eachOperand(v, func(a *ir.Value) {
		switch x := o.operands[a]; {
		case x.placed && x.readers == 1:
			gain += int(a.Type)
		case x.placed:
		case !o.recomputed(a):
			ready = false
		default:
			_, made := o.gain(a)
			if ready = ready && made; x.readers > 1 {
				gain -= int(a.Type)
			}
		}
	})
	return gain - o.size(v), ready
}

// size is the registers that v, or its results, take until the stage's other values have read them.
func (o *orderer) size(v *ir.Value) (size int) {
	if o.operands[v] != nil {
		return int(v.Type)
	}
	for _, r := range v.Results {
		if o.operands[r] != nil {
			size++
		}
	}
	return size
}

func (o *orderer) place(v *ir.Value) {
	o.eachOperand(v, func(a *ir.Value) {
		if !o.operands[a].placed {
			o.place(a)
		}
	})
	o.eachOperand(v, func(a *ir.Value) {
		if o.operands[a].readers--; o.operands[a].readers == 0 {
			o.live -= int(a.Type)
		}
	})
	for _, r := range append([]*ir.Value{v}, v.Results...) {
		if x := o.operands[r]; x != nil {
			x.placed = true
		}
	}
	o.live += o.size(v)
	o.most = max(o.most, o.live)
}
