package lower

import (
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file hands operations to the interpreter. Their vectors are in their cells, and their
// scalars at the start of the frame: eight bytes for each argument, and then for each result.

var outcomeField = field(unsafe.Offsetof(context.Outcome))

func argument(i int) mem { return field(uintptr(argumentsAt + 8*i)) }

func scalarPlace(m mem, t ir.Type) (p interp.Place) {
	for i := range uint32(t) {
		p[i] = interp.Word{Area: interp.InFrame, At: uint32(m.Disp/4) + i}
	}
	return p
}

// newCallout gives the arguments and results of a stage's operation their places.
func (l *lowering) newCallout(s *stage, v *ir.Value) *jit.Callout {
	outputs := interp.Outputs(v)
	if argumentsAt+8*(len(v.Args)+len(outputs)) > scratchAt {
		panic(failure{ErrNoRoom})
	}
	places, vectors := make([]interp.Place, len(v.Args)+len(outputs)), s.inputs
	for i, a := range v.Args {
		switch {
		case a.Op == ir.Const:
			places[i], _ = interp.Home(a, l.lanes)
		case a.Uniform:
			places[i] = scalarPlace(argument(i), a.Type)
		default:
			for half := range int(a.Type) {
				places[i][half], vectors = l.of(vectors[0]).cells[0].word(), vectors[1:]
			}
		}
	}
	for i, r := range outputs {
		switch at := &places[len(v.Args)+i]; {
		case r == nil:
		case r.Uniform:
			*at = scalarPlace(argument(len(v.Args)+i), r.Type)
		case l.of(r).cells[0] != nil:
			for half, c := range l.of(r).cells[:r.Type] {
				at[half] = c.word()
			}
		}
	}
	c := &jit.Callout{Operation: interp.NewOperation(v, places[:len(v.Args)], places[len(v.Args):]), Window: -1}
	c.Tentative = s.index < l.node.lastCheck || v.Op == ir.Consult
	l.callouts = append(l.callouts, c)
	return c
}

// newWindow gives a callout a window, and gives that window's address.
func (l *lowering) newWindow(c *jit.Callout) mem {
	var err error
	if c.Window, err = l.linker.Unit.NewWindow(); err != nil {
		panic(failure{err})
	}
	return field(unsafe.Offsetof(context.Windows) + uintptr(c.Window)*unsafe.Sizeof(jit.Window{}))
}

func (l *lowering) passScalars(v *ir.Value) {
	for i, a := range v.Args {
		if a.Uniform && a.Op != ir.Const {
			l.Write(argument(i), 8, l.scalar(a))
		}
	}
}

func (l *lowering) name(c *jit.Callout) {
	l.Write(field(unsafe.Offsetof(context.Callout)), 8, pointer(&l.writer, c))
}

// callOut emits `context.Pause = CallsOut; suspend`, for the callout that has been named.
func (l *lowering) callOut() {
	l.Write(field(unsafe.Offsetof(context.Pause)), 4, l.Const(uint64(jit.CallsOut)))
	l.Suspend()
}

func (w *writer) outcomeIs(o jit.Outcome) target.Condition {
	return holds(ir.Eq, w.Read(outcomeField, 4), w.Const(uint64(o)))
}

// failing gives the label for a callout that has failed, or 0 if it cannot.
func (l *lowering) failing(c *jit.Callout) target.Label {
	if !c.Tentative {
		return 0
	}
	return l.deoptimise(&ir.Value{PC: c.Value.PC})
}

// run emits a callout, but for taking its results.
func (l *lowering) run(c *jit.Callout, v *ir.Value, failed target.Label) {
	l.passScalars(v)
	l.name(c)
	if l.callOut(); failed != 0 {
		l.JumpIf(l.outcomeIs(jit.Failed), failed)
	}
}

// takeResults follows run.
func (l *lowering) takeResults(s *stage) {
	v := s.single
	for i, r := range interp.Outputs(v) {
		if r != nil && r.Uniform {
			l.define(r, l.Read(argument(len(v.Args)+i), int(r.Type.Bits()/8)))
		}
	}
	l.forget(s.outputs...)
}

func (l *lowering) interpret(s *stage) {
	c := l.newCallout(s, s.single)
	l.flush(s.inputs...)
	l.run(c, s.single, l.failing(c))
	l.takeResults(s)
}

// probe emits `if when != 0: callout`.
func (l *lowering) probe(s *stage) {
	when, done := s.single.Args[0], l.NewLabel()
	if when.Op != ir.Const || when.Imm == 0 {
		l.JumpIf(l.condition(when).Negated(), done)
	}
	l.flush(s.inputs...)
	c, failed := l.newCallout(s, s.single), target.Label(0)
	if s.single.Op == ir.Consult {
		failed = l.failing(c)
	}
	l.run(c, s.single, failed)
	l.Bind(done)
	l.takeResults(s)
}

// patch emits `if mask != 0: callout; else copy the value`.
func (l *lowering) patch(s *stage) {
	v, c, done := s.single, l.newCallout(s, s.single), l.NewLabel()
	l.flush(s.inputs...)
	l.JumpIf(l.condition(v.Args[0]), l.rarely(func() {
		l.run(c, v, 0)
		l.Jump(done)
	}))
	l.everySlice(func() {
		for i, to := range l.of(v).cells[:v.Type] {
			l.Spill(current(to.mem), l.Stored(current(l.of(s.inputs[i]).cells[0].mem)))
		}
	})
	l.Bind(done)
	l.takeResults(s)
}

// tally adds to one of a tool's counters, of which the tool has given enough.
func (l *lowering) tally(v *ir.Value) {
	tool, counter := v.Counter()
	tallies := unsafe.Offsetof(context.Machine) + unsafe.Offsetof(context.Machine.Tools) + uintptr(tool)*unsafe.Sizeof(interp.Tool{}) + unsafe.Offsetof(interp.Tool{}.Tallies)
	l.AddTo(target.At(l.Read(field(tallies), 8), int32(8*counter)), ir.I64, l.scalar(v.Args[0]))
}
