package engine

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// programKey is all that the translation of a kernel depends on, but its code.
type programKey struct {
	entry                   uint64
	target                  isa.Target
	registers, accumulators uint32
	scalars                 uint32
	sramecc, alone          bool
	debugged, interpreted   bool // see stepping
	spareWord               uint32
	tools                   instrumentation
	layout                  layout
}

// program is a kernel and the functions that it calls, translated a block at a
// time as waves reach them.
type program struct {
	engine    *Engine
	memory    vm.Memory
	tools     instrumentation
	isGate    func(*isa.Inst) bool // nil unless the tools have gates
	spareWord uint32               // the first in a wave
	start     *node
	// interpreted says that none of it is ever compiled.
	interpreted bool
	// fresh is the link at which waves start. It leads where that of start does, or to a region that is made for the layout.
	fresh  jit.Link
	layout layout
	users  atomic.Int32 // dispatches, and one for the cache
	// instructions counts those that have been lifted, as a measure of the memory that it takes.
	instructions atomic.Int64

	mu        sync.Mutex // guards the rest; taken while the memory is held, never before
	source    lift.Source
	nodes     map[uint64]*node
	pages     map[uint64][]byte // the code, as it was when it was read
	unit      *jit.Unit
	guessed   guess.Record
	regions   []*region
	leastRuns uint32 // that a root needs; see costly
	dump      *dump  // of the block that is being translated; nil unless that is asked for
	stamp     stamp  // of the last time that pages matched memory
}

// stamp changes whenever code may have.
type stamp struct{ announced, generation uint64 }

func newProgram(e *Engine, memory vm.Memory, key programKey, now stamp) *program {
	p := &program{engine: e, memory: memory, tools: key.tools, spareWord: key.spareWord, nodes: map[uint64]*node{}, pages: map[uint64][]byte{}, unit: new(jit.Unit), stamp: now}
	if p.interpreted = key.interpreted; e.compiler != nil {
		p.unit = e.compiler.NewUnit()
	}
	p.source = lift.Source{
		Target: key.target, Fetch: p.fetch, Registers: key.registers, Accumulators: key.accumulators, Scalars: key.scalars,
		SRAMECC: key.sramecc, Alone: key.alone, Peels: key.tools.observed(), HostReorders: runtime.GOARCH != "amd64", Interpreted: p.unit.Interpreted,
		Debugged: key.debugged, Hardware: e.options.Hardware, Notify: e.notify,
	}
	if e.options.Verify || e.options.Dump != "" {
		p.source.AfterPass = p.afterBlockPass
	}
	p.start, p.layout = p.node(key.entry), key.layout
	p.unit.InitLink(&p.fresh, p.start)
	p.users.Store(1)
	return p
}

func (p *program) release() {
	if p.users.Add(-1) == 0 {
		p.unit.Free()
	}
}

// node is the first version of the block at pc. The caller holds mu.
func (p *program) node(pc uint64) *node {
	if p.nodes[pc] == nil {
		p.nodes[pc] = p.newNode(pc)
	}
	return p.nodes[pc]
}

// lead sends the waves that reach a node to its plain code.
func (p *program) lead(n *node) {
	if n.link.Lead(&n.plain); n == p.start {
		p.fresh.Lead(&n.plain)
	}
}

func (p *program) find(pc uint64) *node {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.node(pc)
}

const (
	pageSize       = 1024
	maxInstruction = 32
)

// readPage gives the mapped bytes from a page's start, with enough of the next
// for an instruction that spans both. The memory is held.
func (p *program) readPage(at uint64) []byte {
	page := make([]byte, pageSize+maxInstruction)
	for read := uint64(0); read < uint64(len(page)); {
		r := p.memory.Find(at + read)
		if r == nil {
			return page[:read]
		}
		end := min(uint64(len(page)), r.Base+r.Size-at)
		if vm.Transfer(p.memory, at+read, page[read:end], false) != nil {
			return page[:read]
		}
		read = end
	}
	return page
}

func (p *program) fetch(pc uint64) []byte {
	at := pc &^ (pageSize - 1)
	if r := p.memory.Find(pc); r != nil {
		at = max(at, r.Base)
	}
	page, ok := p.pages[at]
	if !ok {
		page = p.readPage(at)
		p.pages[at] = page
	}
	return page[min(pc-at, uint64(len(page))):]
}

// current says whether the code in memory is still what was translated.
func (p *program) current(now stamp) bool {
	defer p.memory.Hold().Release()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stamp == now {
		return true
	}
	for at, page := range p.pages {
		if !bytes.Equal(page, p.readPage(at)) {
			return false
		}
	}
	p.stamp = now
	return true
}
