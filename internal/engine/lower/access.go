package lower

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/target"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file is the accesses that have no pattern. They check that every active lane lies within one window: LDS, the
// wave's scratch, or the allocation that they last used. If one does not, nothing has been touched, and the interpreter does it all.

// uniformLoad is a load that is made once for the wave. It finds a host address, or has the interpreter
// load the elements into the scratch and takes that one. Then it reads the results that are used as
// scalars, or copies them to the frame, from where they can be broadcast.
func (l *lowering) uniformLoad(s *stage) {
	v := s.single
	a := v.Aux.(*ir.Access)
	low, high := a.Span()
	c, from, done := l.newCallout(s, v), l.Variable(ir.I64, mem{}), l.NewLabel()
	for i := range c.Out {
		c.Out[i] = scalarPlace(scratch(0).Plus(a.Offsets[i]-low), ir.I32)
	}
	if high-low > 4*4*64 || a.Space != ir.Global && a.Limited {
		l.interpret(s)
		return
	}
	failed := l.failing(c)
	interpreted := func() {
		if failed != 0 {
			l.JumpIf(l.outcomeIs(jit.Failed), failed)
		}
		l.Assign(from, l.Address(scratch(0)))
		l.Jump(done)
	}
	slow := func() target.Label {
		return l.rarely(func() {
			l.run(c, v, 0)
			interpreted()
		})
	}
	offset := l.scalar(v.Args[ir.ArgLow])
	if a.Space == ir.Shared {
		start := l.Scalar(ir.Add, ir.I32, offset, l.Const(uint64(uint32(low))))
		l.JumpIf(fails(ir.LeU, l.long(ir.Add, start, l.Const(uint64(high-low))), l.Read(sharedSizeField, 8)), slow())
		l.Assign(from, l.long(ir.Add, start, l.Read(sharedField, 8)))
	} else {
		address := l.scalar(v.Args[ir.ArgBase])
		if a.Limited {
			// This callout has no window, so it is always interpreted.
			past := &jit.Callout{Operation: c.Operation, Window: -1, Tentative: c.Tentative}
			l.callouts = append(l.callouts, past)
			l.JumpIf(holds(ir.LtS, l.scalar(v.Args[ir.ArgLimit]), l.long(ir.Add, offset, l.Const(uint64(high)))), l.rarely(func() {
				l.run(past, v, 0)
				interpreted()
			}))
		}
		if !v.Args[ir.ArgLow].IsConst(0) {
			address = l.long(ir.Add, address, offset)
		}
		c.Exact = &ir.Range{Low: low, High: high}
		host, _ := l.throughWindow(c, address, interpreted)
		l.Assign(from, host)
	}
	l.Bind(done)
	l.takeUniform(v, target.At(from, -low))
}

// takeUniform reads the results of a uniform load, whose elements count from an address.
func (l *lowering) takeUniform(v *ir.Value, from mem) {
	a, copies := v.Aux.(*ir.Access), len(v.Results) > 8
	for _, r := range v.Results {
		copies = copies || r != nil && l.of(r).onVectors
	}
	low, high := a.Span()
	if copies = copies && a.Size == 4 && int(high-low) == 4*len(a.Offsets); copies {
		home := l.frameScalars(int(high - low))
		for at, size := int32(0), int32(32); at < high-low; at += size {
			for at+size > high-low {
				size /= 2
			}
			l.Move(home.Plus(at), from.Plus(low+at), int(size))
		}
		from = home.Plus(-low)
	}
	for i, r := range v.Results {
		switch {
		case r == nil:
		case copies:
			l.defineAt(r, from.Plus(a.Offsets[i]))
		case l.of(r).reg != 0:
		case a.Size == 4 && i%2 == 0 && i+1 < len(v.Results) && v.Results[i+1] != nil && a.Offsets[i+1] == a.Offsets[i]+4: // most likely a pointer
			pair := l.Read(from.Plus(a.Offsets[i]), 8)
			l.define(r, l.long(ir.Lo, pair))
			l.define(v.Results[i+1], l.long(ir.Hi, pair))
			l.of(r).pair = pair
		default:
			l.define(r, l.Read(from.Plus(a.Offsets[i]), a.Size))
		}
	}
}

// resultAt is where a routine is to write a result, which may not be used.
func (l *lowering) resultAt(r *ir.Value) mem {
	if r == nil || l.of(r).cells[0] == nil {
		return scratch(unwanted)
	}
	return l.of(r).cells[0].mem
}

func (l *lowering) shapeOf(s *stage) shape {
	v := s.single
	a := v.Aux.(*ir.Access)
	return shape{
		lanes: l.lanes, op: v.Op, space: a.Space, size: a.Size, signed: a.Signed, shift: a.Shift, limited: a.Limited,
		full: v.Args[ir.ArgMask].IsConst(wave.AllLanes(l.lanes)), rows: v.Args[ir.ArgLow].Uniform, high: !v.Args[ir.ArgHigh].Uniform,
		update: a.Update, adds: a.Like == ir.Add, unread: v.Op == ir.Atomic && len(s.outputs) == 0,
	}
}

// access calls the routine for an access's shape, once for each run of its elements, and says whether there is one.
//
//	again: for each run:  pass its arguments;  call the routine;  if it has failed: goto slow
//	slow:  callout;  if it has refilled the window: goto again
func (l *lowering) access(s *stage) bool {
	v := s.single
	a := v.Aux.(*ir.Access)
	if v.Op == ir.Atomic && (a.Space == ir.Private || !a.Update.Compiles()) {
		return false
	}
	shape, addresses := l.shapeOf(s), len(s.inputs)-len(v.Args[ir.ArgData:])
	c := l.newCallout(s, v)
	var window mem
	if a.Space == ir.Global {
		window = l.newWindow(c)
	}
	failed, done := l.failing(c), l.NewLabel()
	l.flush(s.inputs...)
	again := l.here()
	for i, scalar := range v.Args[:ir.ArgData] {
		if shape.takes(i) {
			l.Write(argument(i), 8, l.scalar(scalar))
		}
	}
	if a.Space == ir.Global {
		l.Write(argument(windowArgument), 8, l.Address(window))
	}
	slow := l.rarely(func() {
		l.name(c)
		if l.callOut(); a.Space == ir.Global {
			l.JumpIf(l.outcomeIs(jit.Refilled), again)
		}
		if failed != 0 {
			l.JumpIf(l.outcomeIs(jit.Failed), failed)
		}
		l.Jump(done)
	})
	for from := 0; from < len(a.Offsets); from += shape.count {
		for shape.count = 1; shape.count < min(4, len(a.Offsets)-from) && a.Size == 4 && a.Offsets[from+shape.count] == a.Offsets[from]+int32(4*shape.count); {
			shape.count++
		}
		data := s.inputs[addresses:]
		if v.Op == ir.Store {
			data = data[from:][:shape.count]
		}
		var vectors []mem
		for _, in := range append(s.inputs[:addresses:addresses], data...) {
			vectors = append(vectors, l.of(in).cells[0].mem)
		}
		for i := 0; v.Op != ir.Store && i < shape.count; i++ {
			vectors = append(vectors, l.resultAt(v.Results[from+i]))
		}
		for i, m := range vectors {
			l.Write(argument(vectorArguments+i), 8, l.Address(m))
		}
		shape.data = len(data)
		l.Write(argument(offsetArgument), 8, l.Const(uint64(a.Offsets[from])))
		l.Call(l.routine(shape, "access", shape.write))
		l.JumpIf(l.outcomeIs(jit.Failed), slow)
	}
	l.Bind(done)
	l.forget(s.outputs...)
	return true
}

func (l *lowering) routine(key any, name string, write func(w *writer)) uintptr {
	address, err := l.compiler.routine(key, name, l.lanes, write)
	if err != nil {
		panic(failure{err})
	}
	return address
}
