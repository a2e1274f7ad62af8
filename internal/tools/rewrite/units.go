package rewrite

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file divides an object's code. A kernel that keeps to its own is a unit. The others make one with all the functions.

// Unit is code that is rewritten together.
type Unit struct {
	// Graph is the old code. It is nil once the unit has been written.
	Graph   *cfg.Graph
	Kernels []*Kernel
	// Pointed is the instructions that a call through a pointer may reach.
	Pointed []int
	// To is the target of the new code.
	To isa.Target
	// Pass is what NewPass gave.
	Pass Pass
	// Offset is where the bytes that it reserved begin in the variable. It is set when all units have been written.
	Offset uint64

	reserved uint64
	written
}

// Kernel is one that is being rewritten.
type Kernel struct {
	*codeobject.Kernel
	// Old is its descriptor, and Op the index of its first instruction.
	Old amdhsa.Descriptor
	Op  int

	start    uint64 // the address of that
	edited   codeobject.EditedKernel
	prologue int    // the index of its first line
	offset   uint64 // of that, in the unit's code
}

// Reserve takes some bytes of the variable, and gives their offset in the unit's part.
func (u *Unit) Reserve(bytes uint64) uint64 {
	u.reserved += bytes
	return u.reserved - bytes
}

// worker holds what one goroutine remembers.
type worker struct {
	*job
	coders map[int]*coder // by the size of a wave
}

func (w *worker) coder(lanes int) *coder {
	if w.coders[lanes] == nil {
		c := new(coder)
		c.old.Target, c.new.Target = isa.Target{Arch: w.from, Lanes: lanes}, isa.Target{Arch: w.to, Lanes: lanes}
		w.coders[lanes] = c
	}
	return w.coders[lanes]
}

func (w *worker) code(lanes int) cfg.Code {
	return cfg.Code{Decoder: &w.coder(lanes).old.Decoder, Ends: w.ends, Fetch: func(pc uint64) []byte {
		if !w.Object.IsCode(pc) {
			return nil
		}
		return w.Object.BytesAt(pc)
	}}
}

// opsPerByte bounds the work for a code object by its size. Kernels that share code look at it again.
const opsPerByte = 100

func (j *job) units() (units []*Unit) {
	byStart := map[[2]uint64][]*Kernel{}
	for _, k := range j.Object.Kernels {
		kernel := &Kernel{Kernel: k}
		copy(kernel.Old[:], j.Object.BytesAt(k.Descriptor))
		_, _, skip := kernel.Old.Preload(j.from)
		kernel.start = k.Entry + skip
		key := [2]uint64{kernel.start, uint64(kernel.Old.Lanes(j.from))}
		byStart[key] = append(byStart[key], kernel)
	}
	var (
		mu      sync.Mutex
		sharing = map[int][]*Kernel{}
		budget  atomic.Int64
	)
	budget.Store(opsPerByte * int64(len(j.Object.Data)))
	workers := make([]*worker, runtime.GOMAXPROCS(0))
	for i := range workers {
		workers[i] = &worker{job: j, coders: map[int]*coder{}}
	}
	inParallel(workers, slices.Collect(maps.Values(byStart)), func(w *worker, kernels []*Kernel) {
		k, lanes := kernels[0], kernels[0].Old.Lanes(j.from)
		if budget.Load() < 0 {
			j.refuseAll(kernels, "shares too much code with other kernels to be followed")
			return
		}
		g := w.code(lanes).Build(cfg.Kernel, k.start)
		budget.Add(-int64(len(g.Ops)))
		if len(g.Gaps) > 0 {
			j.refuseAll(kernels, j.gap(g.Gaps[0]))
			return
		}
		var u *Unit
		if j.keepsToItself(k, g) {
			u = w.write(&Unit{Graph: g, Kernels: kernels}, "")
		}
		mu.Lock()
		defer mu.Unlock()
		if u == nil {
			sharing[lanes] = append(sharing[lanes], kernels...)
		} else if u.code != nil {
			units = append(units, u)
		}
	})
	pointers, _ := j.Object.CodePointers() // Editable has seen the error
	if len(sharing) == 0 && len(pointers) > 0 && len(units) > 0 {
		sharing[units[0].To.Lanes] = nil
	}
	for lanes, kernels := range sharing {
		if u := workers[0].shared(lanes, kernels, pointers); u.code != nil {
			units = append(units, u)
		}
	}
	slices.SortFunc(units, func(a, b *Unit) int {
		return cmp.Or(cmp.Compare(a.moves[0].old, b.moves[0].old), a.To.Lanes-b.To.Lanes)
	})
	return units
}

func (j *job) gap(g cfg.Gap) string { return fmt.Sprintf("%s, at %s", g.Why, j.place(g.PC)) }

func (j *job) refuseAll(kernels []*Kernel, why string) {
	for _, k := range kernels {
		j.outcomes[k.Kernel].refuse(why)
	}
}

func (j *job) keepsToItself(k *Kernel, g *cfg.Graph) bool {
	if g.Ops[0].PC < k.Entry || k.CodeSize > 0 && g.Ops[len(g.Ops)-1].PC-k.Entry >= k.CodeSize {
		return false
	}
	return !slices.ContainsFunc(g.Blocks, func(b cfg.Block) bool { return b.Open }) && len(j.takenAddresses(g)) == 0
}

// takenAddresses lists the code that a graph forms the address of, but does not reach.
func (j *job) takenAddresses(g *cfg.Graph) (all []uint64) {
	for i := range g.Ops {
		if address, ok := formedAddress(g, i); ok && j.Object.IsCode(address) {
			if _, reached := g.At(address); !reached {
				all = append(all, address)
			}
		}
	}
	return all
}

// shared writes the unit of the kernels that use functions, with all the functions whose addresses are taken.
func (w *worker) shared(lanes int, kernels []*Kernel, pointers []uint64) *Unit {
	slices.SortFunc(kernels, func(a, b *Kernel) int { return cmp.Compare(a.Descriptor, b.Descriptor) })
	code, seen := w.code(lanes), map[uint64]bool{}
	var starts, functions []uint64
	for _, k := range kernels {
		starts = append(starts, k.start)
	}
	for _, k := range w.Object.Kernels {
		seen[k.Entry] = true
	}
	var unfollowed string // why a call through a pointer cannot be allowed
	g := code.Build(cfg.Kernel, starts...)
	for work := append(slices.Clone(pointers), w.pointedAt(g)...); len(work) > 0; {
		entry := work[len(work)-1]
		if work = work[:len(work)-1]; seen[entry] {
			continue
		}
		seen[entry] = true
		if f := code.Build(cfg.Function, entry); len(f.Gaps) > 0 {
			unfollowed = "calls through a pointer, and a function " + w.gap(f.Gaps[0])
		} else {
			functions, work = append(functions, entry), append(work, w.pointedAt(f)...)
		}
	}
	if functions != nil {
		g = code.Build(cfg.Function, append(starts, functions...)...)
	}
	u := &Unit{Graph: g, Kernels: kernels}
	if len(g.Gaps) > 0 {
		w.refuseAll(kernels, "shares code with a kernel that "+w.gap(g.Gaps[0]))
		return u
	}
	for _, entry := range functions {
		i, _ := g.At(entry)
		u.Pointed = append(u.Pointed, i)
	}
	return w.write(u, unfollowed)
}

// pointedAt lists the functions that a graph forms the addresses of, and may call through a pointer or hand to others.
// Those that it calls by name are among them only if it has a call whose target is not known.
func (w *worker) pointedAt(g *cfg.Graph) []uint64 {
	all := w.takenAddresses(g)
	if !slices.ContainsFunc(g.Blocks, func(b cfg.Block) bool { return b.Open && !b.Returns }) {
		return all
	}
	for i := range g.Ops {
		if address, ok := formedAddress(g, i); ok {
			if at, reached := g.At(address); reached && g.Blocks[g.Ops[at].Block].Callers != nil {
				all = append(all, address)
			}
		}
	}
	return all
}

// reach visits the blocks that a wave may run from an instruction on. It says whether one calls through a pointer.
func (u *Unit) reach(op int, visit func(block int)) (indirect bool) {
	g := u.Graph
	seen := make([]bool, len(g.Blocks))
	for work := []int{g.Ops[op].Block}; len(work) > 0; {
		n := work[len(work)-1]
		if work = work[:len(work)-1]; seen[n] {
			continue
		}
		visit(n)
		block := &g.Blocks[n]
		seen[n], work = true, append(append(work, block.Next...), block.Callees...)
		if block.Open && !block.Returns && !indirect {
			indirect = true
			for _, i := range u.Pointed {
				work = append(work, g.Ops[i].Block)
			}
		}
	}
	return indirect
}

// Forward finds the bits of some state that may be set as each block begins. A pass says how an instruction changes them.
// They are first those that start gives each kernel. A function that is called through a pointer starts with all those, and with called.
func (u *Unit) Forward(start func(*Kernel) uint64, called uint64, after func(state uint64, op *cfg.Op) uint64) []uint64 {
	g := u.Graph
	states, reached := make([]uint64, len(g.Blocks)), make([]bool, len(g.Blocks))
	var work []int
	enter := func(state uint64, blocks ...int) {
		for _, n := range blocks {
			if !reached[n] || state&^states[n] != 0 {
				states[n], reached[n], work = states[n]|state, true, append(work, n)
			}
		}
	}
	var all uint64
	for _, k := range u.Kernels {
		all |= start(k)
		enter(start(k), g.Ops[k.Op].Block)
	}
	for _, i := range u.Pointed {
		enter(all|called, g.Ops[i].Block)
	}
	for len(work) > 0 {
		n := work[len(work)-1]
		block, state := &g.Blocks[n], states[n]
		work = work[:len(work)-1]
		for i := block.First; i < block.End; i++ {
			state = after(state, &g.Ops[i])
		}
		if block.Open {
			state |= called
		}
		enter(state, slices.Concat(block.Next, block.Callees, block.Resumes)...)
	}
	return states
}
