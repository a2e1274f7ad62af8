package lower

import (
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/target"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file emits the ways into and out of a region.

// park is a place in a region at which a parked wave goes on.
type park struct {
	link  *jit.Link
	label target.Label
}

// guards emits `if word & mask != want: go to Otherwise` for each.
func (l *lowering) guards() {
	if len(l.region.Guards) == 0 {
		return
	}
	otherwise := l.rarely(func() { l.through(l.linker.Otherwise) })
	for _, g := range l.region.Guards {
		x := l.Read(word(g.Word), int(g.Type.Bits()/8))
		if g.Mask != g.Type.Ones() {
			x = l.Scalar(ir.And, g.Type, x, l.Const(g.Mask))
		}
		l.JumpIf(target.Condition{Op: ir.Eq, Type: g.Type, X: x, Y: l.Const(g.Want), Not: g.Equal}, otherwise)
	}
}

// count emits `profile.Countdown -= 1; if it is negative: pause as Hot`.
func (l *lowering) count() {
	l.ifCounted(func(countdown mem, left reg) {
		left = l.Scalar(ir.Add, ir.I32, left, l.Const(ir.I32.Ones()))
		l.Write(countdown, 4, left)
		l.JumpIf(target.Condition{Op: ir.LtS, Type: ir.I32, X: left, Y: l.Const(0)}, l.rarely(func() { l.pause(l.linker.Self, wave.Hot) }))
	})
}

// ifCounted emits `if profile.Countdown != Uncounted: body`, if there is a profile.
func (l *lowering) ifCounted(body func(countdown mem, left reg)) {
	if p := l.linker.Profile; p != nil {
		countdown, after := target.At(pointer(&l.writer, &p.Countdown), 0), l.NewLabel()
		left := l.Read(countdown, 4)
		l.JumpIf(target.Condition{Op: ir.Eq, Type: ir.I32, X: left, Y: l.Const(jit.Uncounted)}, after)
		body(countdown, left)
		l.Bind(after)
	}
}

// keepParkedWords copies the scalar words that a Park writes, where their first contents are still needed.
func (l *lowering) keepParkedWords() {
	for _, v := range l.region.Values {
		if v.Op == ir.GetScalar && l.of(v).parked && v.Imm <= wave.Arrivals && wave.Arrivals < v.Imm+uint64(v.Type) {
			l.define(v, l.scalar(v))
		}
	}
}

func (w *writer) resumeAt(link *jit.Link) reg {
	r := pointer(w, link)
	w.Write(word(wave.Resume), 8, r)
	return r
}

// through emits `wave.Resume = link; jump through link`.
func (w *writer) through(link *jit.Link) { w.LeaveThrough(target.At(w.resumeAt(link), 0)) }

func (l *lowering) pause(link *jit.Link, why wave.Pause) {
	l.resumeAt(link)
	l.Leave(l.compiler.runtime.pause[why])
}

// putScalars writes a node's scalar words, all at once. It gives a register for each of some more, which outlasts that.
func (l *lowering) putScalars(n *node, more ...*reg) {
	var values []reg
	for _, p := range n.Puts {
		if v := p.Value; !p.Vector && (v.Op != ir.GetScalar || v.Imm != uint64(p.Index)) {
			values = append(values, l.outlasting(v))
		}
	}
	for _, r := range more {
		*r = l.Copy(*r)
	}
	for _, p := range n.Puts {
		if v := p.Value; !p.Vector && (v.Op != ir.GetScalar || v.Imm != uint64(p.Index)) {
			l.Write(word(p.Index), int(v.Type.Bits()/8), values[0])
			values = values[1:]
		}
	}
}

// outlasting gives a register for a value that does not change when the wave's words do.
func (l *lowering) outlasting(v *ir.Value) reg {
	if v.Op == ir.GetScalar {
		return l.Copy(l.scalar(v))
	}
	return l.scalar(v)
}

// handOver does what wave.Queue.Leave does before it switches waves.
func (l *lowering) handOver(h wave.Handover) {
	if h.Polls {
		l.Write(field(unsafe.Offsetof(context.Polled)), 4, l.Const(1))
		l.AddTo(field(unsafe.Offsetof(context.Fuel)), ir.I32, l.Const(ir.I32.Ones()-wave.PollCost+1))
	}
	if h.Arrives {
		l.AddTo(field(unsafe.Offsetof(context.Absent)), ir.I64, l.Const(ir.I64.Ones()))
	}
}

// switchWaves emits `wave.Status = status; jump to the routine that runs the next wave`.
func (l *lowering) switchWaves(h wave.Handover) {
	l.Write(word(wave.StatusWord), 4, l.Const(uint64(h.Status)))
	if h.Rejoins {
		l.Leave(l.compiler.runtime.rejoin)
	} else {
		l.Leave(l.compiler.runtime.nextWave)
	}
}

// park lets other waves run. This one's values stay in its own cells and spare words.
func (l *lowering) park(n *node) {
	link, h := new(jit.Link), n.Exit.Handover(false)
	l.linker.Unit.InitLink(link, l.linker.Parked(n.Exit.Next))
	l.putScalars(n)
	l.handOver(h)
	l.Settle()
	l.resumeAt(link)
	l.switchWaves(h)
	l.parks = append(l.parks, park{link, l.Entry()})
	l.edge(n, 0)
}

// leave writes the wave's registers, and takes the node's exit.
func (l *lowering) leave(n *node) {
	e, h := &n.Exit, n.Exit.Handover(n.Polls)
	l.sweep(n.edges[0])
	for _, m := range n.edges[0].moves {
		if n.edges[0].unrolled || l.idle(&m) { // the others have been written to memory
			l.eachVariable(l.destination(&m), l.Flush)
		}
	}
	switch e.Kind {
	case ir.Indirect:
		l.Write(field(unsafe.Offsetof(context.Target)), 8, l.scalar(e.Value))
		l.putScalars(n)
		l.handOver(h)
		l.Leave(l.compiler.runtime.indirect)
		return
	case ir.Branch:
		taken, next := l.condition(e.Value), l.NewLabel()
		l.putScalars(n, &taken.X, &taken.Y)
		l.handOver(h)
		l.JumpIf(taken.Negated(), next)
		l.ifCounted(func(mem, reg) { l.AddTo(target.At(pointer(&l.writer, &l.linker.Profile.Taken), 0), ir.I32, l.Const(1)) })
		l.goTo(n, h, e.Taken)
		l.Bind(next)
	default:
		l.putScalars(n)
		l.handOver(h)
	}
	l.goTo(n, h, e.Next)
}

// goTo sends the wave to an address, unless it has ended.
func (l *lowering) goTo(n *node, h wave.Handover, pc uint64) {
	switch {
	case h.Status == wave.Ended:
		if l.region.Pristine {
			l.Write(word(wave.Resume), 8, l.Const(0))
		}
		l.switchWaves(h)
	case n.Deoptimises:
		l.resumeAt(l.linker.Plain(pc))
		l.Leave(l.compiler.runtime.miss)
	case n.Unguessed:
		l.through(l.linker.Plain(pc))
	case h.Switches():
		l.resumeAt(l.linker.To(pc))
		l.switchWaves(h)
	case h.Pause != wave.Continues:
		l.pause(l.linker.To(pc), h.Pause)
	case h.Burns(l.region.PC, pc):
		l.resumeAt(l.linker.To(pc))
		l.Leave(l.compiler.runtime.burn)
	default:
		l.through(l.linker.To(pc))
	}
}
