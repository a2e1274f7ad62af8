package engine

import (
	"cmp"
	"fmt"
	"path"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// A block is interpreted at first, then compiled as it is, and at last, if it
// is run often, replaced by a trace. A trace that often deoptimises is made again.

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
	program     atomic.Pointer[interp.Program] // nil too until it is first interpreted
	exit        ir.ExitKind
	err         error
	handover    wave.Handover
	dump        *dump
	gate        bool // there is no block, only next; see Scheduler
	taken, next *node
	otherwise   *node // for a wave that fails the guards
}

func (p *program) newNode(pc uint64) *node {
	n := &node{pc: pc}
	p.unit.InitLink(&n.link, n)
	p.unit.InitLink(&n.plain, n)
	return n
}

func nodeOf(l *jit.Link) *node { return l.Owner.(*node) }

func resumeOf(w wave.State) *node { return nodeOf(jit.Resume(w)) }

// translating runs a part of the compiler on a node, under the program's lock.
// A panic in it fails the dispatch, and leaves the node as it was.
func (p *program) translating(n *node, d *dump, work func() error) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dump = d
	defer func() {
		if why := recover(); why != nil {
			err = &lift.Refusal{PC: n.pc, Instruction: p.print(n.pc), Reason: fmt.Sprintf("softwave's compiler failed on the block that starts there, in %s: %v; "+
				"this is a bug in softwave, so please report it with the files that SOFTWAVE_DUMP=DIR writes", panicked(), why)}
		}
		err, p.dump = cmp.Or(err, p.dump.write(p.engine)), nil
	}()
	return work()
}

// panicked names the function whose panic is being recovered from.
func panicked() string {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		if f, more := frames.Next(); !more || !strings.HasPrefix(f.Function, "runtime.") {
			return fmt.Sprintf("%s (%s:%d)", path.Base(f.Function), path.Base(f.File), f.Line)
		}
	}
}

// print gives the instruction at an address. The caller holds mu.
func (p *program) print(pc uint64) string {
	in, err := isa.Decode(p.source.Target, p.fetch(pc))
	if err != nil {
		return "(unknown)"
	}
	return p.source.Target.Print(&in)
}

// lift translates a node for the wave that has reached it, unless that has been done.
func (p *program) lift(n *node, w wave.State) (*lifted, error) {
	if l := n.lifted.Load(); l != nil {
		return l, nil
	}
	err := p.translating(n, p.engine.newDump(), func() error {
		if n.lifted.Load() == nil {
			l := p.gate(n)
			if l == nil {
				l = p.linked(n, p.block(n.pc, w))
			}
			n.lifted.Store(l)
		}
		return nil
	})
	return n.lifted.Load(), err
}

// block lifts a block and has the tools, if any, add to it.
func (p *program) block(pc uint64, w wave.State) *ir.Block {
	var l *lift.Listing
	switch {
	case !p.tools.observed():
		return p.source.Block(pc, w)
	case p.tools.stepwise:
		l = p.source.List(pc, w, 1)
	default:
		l = p.source.List(pc, w, p.blockLimit(pc))
		p.source.DropDeadWrites(l.Block)
	}
	l.AllPutsLive = true
	p.rewrite(l, w)
	return l.Block
}

// linked finds the nodes that a node's block leads to.
func (p *program) linked(n *node, b *ir.Block) *lifted {
	l := &lifted{block: b, exit: b.Exit.Kind, err: b.Exit.Err, handover: b.Handover(), dump: p.dump, otherwise: p.newNode(n.pc)}
	l.otherwise.pastGate = n.pastGate
	for i, pc := range b.Exit.Targets() {
		*[]**node{&l.next, &l.taken}[i] = p.node(pc)
	}
	return l
}

// prepare gives a block ready for the interpreter, unless it has been compiled.
func (p *program) prepare(l *lifted) *interp.Program {
	if ready := l.program.Load(); ready != nil {
		return ready
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.block != nil {
		l.program.Store(interp.Prepare(l.block))
	}
	return l.program.Load()
}

// emit compiles a node's block or trace, for one of its links.
func (p *program) emit(n *node, b *ir.Block, link *jit.Link) error {
	linker := jit.Linker{
		To:        func(pc uint64) *jit.Link { return &p.node(pc).link },
		Otherwise: &n.lifted.Load().otherwise.link,
	}
	if p.tools.traceable() {
		linker.Plain, linker.Heat = &n.plain, p.engine.options.Heat
	}
	if p.engine.options.Verify {
		if err := b.VerifyOrder(); err != nil {
			panic(err)
		}
	}
	return p.unit.Compile(b, link, linker)
}

func (p *program) compile(n *node) error {
	l := n.lifted.Load()
	return p.translating(n, l.dump, func() error {
		if l.block == nil {
			return nil
		}
		p.source.DropDeadWrites(l.block)
		if err := p.emit(n, l.block, &n.plain); err != nil {
			return err
		}
		n.link.Lead(&n.plain)
		l.block = nil
		l.program.Store(nil)
		return nil
	})
}

// maxTraces bounds how often one block's trace is made.
const maxTraces = 8

// trace makes a node's trace for the wave that a machine holds: its first or, if again, another.
func (p *program) trace(n *node, m *interp.Machine, again bool) error {
	made := n.traces.Load()
	if made > maxTraces || made > 0 && !again || !n.traces.CompareAndSwap(made, made+1) {
		return nil
	}
	var passes func(*lift.Listing) bool
	if p.tools.observed() {
		passes = func(l *lift.Listing) bool { return p.rewrite(l, m.Wave) }
	}
	return p.translating(n, p.engine.newDump(), func() error {
		if made < maxTraces {
			if b := p.source.Trace(n.pc, m, &n.guessed, passes); b != nil {
				return p.emit(n, b, &n.link)
			}
		}
		n.link.Lead(&n.plain)
		return nil
	})
}
