package engine

import (
	"cmp"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/lower"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// A block is interpreted at first, and then compiled as it is. If it is run often, it becomes part of a region: see heat.go.

// node is one version of the block at an address.
type node struct {
	// link is what jumps go through. It leads to a region, or else where plain does.
	link, plain jit.Link
	pc          uint64
	interpreted atomic.Int32
	pastGate    bool
	// lifted is set when a wave first gets here.
	lifted atomic.Pointer[lifted]
	heat
}

type lifted struct {
	block        *ir.Block                      // under program.mu; nil once compiled
	program      atomic.Pointer[interp.Program] // nil too until it is first interpreted
	exit         ir.ExitKind
	guards       []ir.Guard
	instructions int
	accesses     bool // some lanes use memory
	multiplies   bool // it has a matrix product, which takes longer to interpret once than to compile
	err          error
	handover     wave.Handover
	dump         *dump
	gate         bool // there is no block, only next; see Scheduler
	taken, next  *node
	otherwise    *node // for a wave that fails the guards
}

func (p *program) newNode(pc uint64) *node {
	n := &node{pc: pc}
	p.unit.InitLink(&n.link, n)
	p.unit.InitLink(&n.plain, n)
	return n
}

func nodeOf(l *jit.Link) *node { return l.Owner.(*node) }

func resumeOf(w wave.State) *node { return nodeOf(jit.Resume(w.Scalars())) }

// translating is recovering, under the program's lock.
func (p *program) translating(n *node, d *dump, work func() error) error {
	return p.recovering(n, d, func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.dump = d
		return work()
	})
}

// recovering runs a part of the compiler on a node. A panic in it fails the dispatch, and leaves the node as it was.
func (p *program) recovering(n *node, d *dump, work func() error) (err error) {
	defer func() {
		why := recover()
		if why != nil || d != nil { // another thread may be compiling the block, and adding to its dump
			p.mu.Lock()
			defer p.mu.Unlock()
		}
		if why != nil {
			err = &lift.Refusal{PC: n.pc, Instruction: p.print(n.pc), Reason: fmt.Sprintf("softwave's compiler failed on the code that starts there, in %s: %v; "+
				"this is a bug in softwave, so please report it with the files that SOFTWAVE_DUMP=DIR writes", panicked(), why)}
		}
		err = cmp.Or(err, d.write(p.engine))
	}()
	return work()
}

// panicked names the function whose panic is being recovered from. Of several, it is the first.
func panicked() (name string) {
	var callers [64]uintptr
	frames, raised := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])]), false
	for f, more := frames.Next(); more; f, more = frames.Next() {
		inRuntime := strings.HasPrefix(f.Function, "runtime.")
		if raised && !inRuntime {
			name = fmt.Sprintf("%s (%s:%d)", path.Base(f.Function), path.Base(f.File), f.Line)
		}
		raised = inRuntime && (raised || f.Function == "runtime.gopanic")
	}
	return name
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
	case p.tools.stepwise:
		l = p.source.List(pc, w, 1)
	case !p.tools.observed():
		return p.source.Block(pc, w)
	default:
		l = p.source.List(pc, w, p.blockLimit(pc))
	}
	p.rewrite(l, w, false)
	return l.Block
}

// linked finds the nodes that a node's block leads to.
func (p *program) linked(n *node, b *ir.Block) *lifted {
	l := &lifted{block: b, exit: b.Exit.Kind, err: b.Exit.Err, handover: b.Exit.Handover(b.Polls), dump: p.dump, otherwise: p.newNode(n.pc)}
	l.guards, l.instructions = b.Guards, len(b.Origins)
	l.accesses = slices.ContainsFunc(b.Values, func(v *ir.Value) bool { return v.Op.Accesses() && !v.Uniform })
	l.multiplies = slices.ContainsFunc(b.Values, func(v *ir.Value) bool { return v.Op == ir.MatMul })
	p.instructions.Add(int64(l.instructions))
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

// compile makes a node's plain code.
func (p *program) compile(n *node) error {
	l := n.lifted.Load()
	return p.translating(n, nil, func() error {
		if l.block == nil {
			return nil
		}
		linker := lower.Linker{Unit: p.unit, To: func(pc uint64) *jit.Link { return &p.node(pc).link }, Otherwise: &l.otherwise.plain}
		if p.tools.allowRegions() {
			linker.Profile, linker.Self = &n.Profile, &n.plain
			n.enter(counting, p.heat())
		}
		code, err := p.engine.compiler.Compile(l.block.Region(), linker)
		if err != nil {
			return err
		}
		if n.plain.Point(code.Address); !n.link.Compiled() {
			p.lead(n)
		}
		l.block = nil
		l.program.Store(nil)
		l.dump.installed(code)
		return l.dump.write(p.engine)
	})
}
