package lower

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/target"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file is the accesses whose indices the region has checked. They read those from the memory of their cell.

// gatherCost is about how many values take as long as a slice of such a load.
const gatherCost = 12

func indexed(v *ir.Value) bool {
	a, ok := v.Aux.(*ir.Access)
	return ok && a.Indexed
}

// arrayOf gives the address of index 0 of an access, before the offsets of its elements, and the scale of the indices.
func (l *lowering) arrayOf(v *ir.Value) mem {
	a, check := v.Aux.(*ir.Access), v.Args[ir.ArgBase]
	return mem{Base: l.scalar(check), Scale: 1 << a.Shift, Disp: -check.Aux.(*ir.Range).Low * l.spread(a.Space)}
}

// indexedPlaces gives those of a way's slice of a load.
func (w *sweep) indexedPlaces(v *ir.Value, way int) target.Places {
	return target.Places{Mem: w.arrayOf(v), Indices: w.within(w.of(v.Args[ir.ArgLow]).cells[0].mem, way)}
}

// loadRow loads a way's slice of a load whose lanes most often lie end to end. Only if they do not is each loaded from its own place.
func (w *sweep) loadRow(v *ir.Value, way int, load func(at target.Places) []reg) []reg {
	a, apart := v.Aux.(*ir.Access), w.indexedPlaces(v, way)
	span, results, done := a.Size*len(a.Offsets), make([]reg, len(v.Results)), w.NewLabel()
	if span%int(apart.Scale) != 0 {
		return load(apart)
	}
	for i := range results {
		results[i] = w.VectorVariable(mem{})
	}
	from := func(at target.Places) {
		for i, x := range load(at) {
			w.Assign(results[i], x)
		}
	}
	var first [1]reg
	w.Load(target.Places{Mem: apart.Indices, Offsets: w.evenly(0)}, 4, first[:])
	inPlace := w.words(ir.Eq, w.words(ir.Add, first[0], w.ramp(span/int(apart.Scale))), w.vectorAt(apart.Indices))
	w.JumpIf(fails(ir.Eq, w.Bits(inPlace), w.everyLaneOfSlice()), w.rarely(func() {
		from(apart)
		w.Jump(done)
	}))
	low, _ := a.Span()
	from(target.Places{Mem: apart.Indexed(w.Read(apart.Indices, 4), apart.Scale), Offsets: w.evenly(span), Low: low, High: low + int32(w.width*span)})
	w.Bind(done)
	return results
}

// scatter makes a store or an atomic, a lane at a time.
func (l *lowering) scatter(s *stage) {
	v := s.single
	a, mask := v.Aux.(*ir.Access), v.Args[ir.ArgMask]
	g := &gather{writer: &l.writer, shape: l.shapeOf(s), mask: l.scalar(mask), array: l.arrayOf(v), indices: l.of(s.inputs[0]).cells[0].mem}
	done := l.NewLabel()
	if l.flush(s.inputs...); !mask.IsConst(wave.AllLanes(l.lanes)) {
		l.JumpIf(holds(ir.Eq, g.mask, l.Const(0)), done)
	}
	var data, results []mem
	for _, in := range s.inputs[1:] {
		data = append(data, l.of(in).cells[0].mem)
	}
	if v.Op == ir.Store {
		l.runs(a, func(first, count int) { g.storeApart(data[first:][:count], a.Offsets[first]*l.spread(a.Space)) })
	} else {
		for i := 0; !g.unread && i < len(v.Results); i++ {
			results = append(results, l.resultAt(v.Results[i]))
		}
		if len(v.Args) > ir.ArgData && len(data) == 0 {
			g.operand = l.scalar(v.Args[ir.ArgData])
		}
		g.count, g.array.Disp = len(a.Offsets), g.array.Disp+a.Offsets[0]
		g.atomics(data, results)
	}
	l.Bind(done)
	l.forget(s.outputs...)
}
