package engine

import (
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
)

// A block is interpreted at first, then compiled as it is, and at last, if it
// is run often, replaced by a trace. A trace that is often abandoned is made again.

// node is one version of the block at an address.
type node struct {
	link     jit.Link
	pc       uint64
	runs     atomic.Int32
	pastGate bool
	// lifted is set when a wave first gets here.
	lifted atomic.Pointer[lifted]

	plain   jit.Link // where link leads until there is a trace
	traces  atomic.Int32
	guessed guess.Record // under program.mu
}

type lifted struct {
	block       *ir.Block                      // under program.mu; nil once compiled
	steps       atomic.Pointer[interp.Program] // nil too until it is first interpreted
	exit        ir.ExitKind
	err         error
	polls       bool
	gate        bool // there is no block, only next; see Order
	taken, next *node
	otherwise   *node // for a wave that fails the guards
}

func newNode(pc uint64) *node {
	n := &node{pc: pc}
	n.link.Owner, n.plain.Owner = n, n
	return n
}

func nodeOf(l *jit.Link) *node { return l.Owner.(*node) }

// lift translates a node for the wave that has reached it.
func (p *program) lift(n *node, wave []uint32) *lifted {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := n.lifted.Load(); l != nil {
		return l
	}
	if l := p.gate(n); l != nil {
		n.lifted.Store(l)
		return l
	}
	var b *ir.Block
	if p.observed() {
		b = p.observedBlock(n.pc, wave)
	} else {
		b = p.source.Block(n.pc, wave)
	}
	l := &lifted{block: b, exit: b.Exit.Kind, err: b.Exit.Err, polls: b.Polls, otherwise: newNode(n.pc)}
	l.otherwise.pastGate = n.pastGate
	switch l.exit {
	case ir.Branch:
		l.taken = p.node(b.Exit.Taken)
		fallthrough
	case ir.Jump, ir.Wait, ir.Yield, ir.GiveWay:
		l.next = p.node(b.Exit.Next)
	}
	n.lifted.Store(l)
	return l
}

// prepare makes a block ready for the interpreter, unless it has been compiled.
func (p *program) prepare(l *lifted) *interp.Program {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.block != nil {
		l.steps.Store(interp.Prepare(l.block))
	}
	return l.steps.Load()
}

func (p *program) linker(n *node, heat uint32) jit.Linker {
	linker := jit.Linker{
		To:        func(pc uint64) *jit.Link { return &p.node(pc).link },
		Otherwise: &n.lifted.Load().otherwise.link,
	}
	if p.traceable() {
		linker.Plain, linker.Heat = &n.plain, heat
	}
	return linker
}

func (p *program) compile(n *node, heat uint32) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := n.lifted.Load()
	if l.block == nil {
		return nil
	}
	b := l.block
	p.source.DropDeadWrites(b)
	if err := p.unit.Compile(b, &n.plain, p.linker(n, heat)); err != nil {
		return err
	}
	n.link.Lead(&n.plain)
	l.block = nil
	l.steps.Store(nil)
	return nil
}

// maxTraces bounds how often one block's trace is made.
const maxTraces = 8

// trace makes a node's trace for the wave that a machine holds: its first or, if again, another.
func (p *program) trace(n *node, m *interp.Machine, heat uint32, again bool) error {
	made := n.traces.Load()
	if made > maxTraces || made > 0 && !again || !n.traces.CompareAndSwap(made, made+1) {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if made < maxTraces {
		if b := p.source.Trace(n.pc, m, &n.guessed, p.tracePass(m.Wave)); b != nil {
			return p.unit.Compile(b, &n.link, p.linker(n, heat))
		}
	}
	n.link.Lead(&n.plain)
	return nil
}
