package lower

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file is the operations in which one lane reads another. They read the cell of their first argument.

func (l *lowering) readLane(s *stage) {
	v, from := s.single, l.of(s.inputs[0]).cells[0].mem
	l.flush(s.inputs[0])
	if lane := v.Args[1]; lane.Op == ir.Const {
		from = from.Plus(4 * int32(lane.Imm))
	} else {
		from = from.Indexed(l.scalar(lane), 4)
	}
	l.define(v, l.Read(from, 4))
}

// shuffle loads each slice from the lanes that a table names or, for other lanes, permutes.
func (l *lowering) shuffle(s *stage) {
	v, from, to := s.single, l.of(s.inputs[0]).cells[0].mem, l.of(s.single).cells[0]
	l.flush(s.inputs...)
	table, known := v.Args[1].Aux.(*[64]uint32)
	if !known {
		l.everySlice(func() { l.Spill(current(to.mem), l.Permute(from, l.lanes, current(l.of(s.inputs[1]).cells[0].mem))) })
		l.forget(v)
		return
	}
	for i := range l.slices() {
		at := target.Places{Mem: from, High: int32(4 * l.lanes), Aligned: true}
		for _, lane := range table[i*l.width:][:l.width] {
			at.Offsets = append(at.Offsets, int32(4*lane))
		}
		var x [1]reg
		if l.Load(at, 4, x[:]); l.node.unrolled {
			l.Assign(to.variables[i], x[0])
		} else {
			l.Spill(to.Plus(int32(4*i*l.width)), x[0])
		}
	}
	if !l.node.unrolled {
		l.forget(v)
	}
}
