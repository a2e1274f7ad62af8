// Package bases finds the accesses whose addresses all come from one pointer: a constant, or an address in the code object, plus indexes.
// A correct program uses such an access for only one variable, wherever the compiler has put the constant.
package bases

import (
	"maps"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Base describes the addresses of one access.
type Base struct {
	// Constant is the part that is no index, in 32 bits.
	Constant uint32
	// Root is, if Rooted, the low dword of the address that the code has made from its program counter.
	Root   uint32
	Rooted bool
	// Stride is the largest step of an index. Compilers turn a choice between two constant pointers into an index whose step is their distance.
	Stride uint32
}

// These bound the work: the blocks of a graph, and the passes over them.
const mostBlocks, mostPasses = 5000, 16

// Find gives the Base of each access that has one, by its address. It gives none for a graph that is too large or tangled.
func Find(g *cfg.Graph, entry uint64) map[uint64]Base {
	first, ok := g.At(entry)
	if !ok || len(g.Blocks) > mostBlocks || len(g.Gaps) > 0 || g.Target.Arch.Has(isa.RegisterBanks) {
		return nil
	}
	s := &search{Graph: g, entry: g.Ops[first].Block, rank: make([]int, len(g.Blocks)), in: make([]*state, len(g.Blocks)), out: make([]*state, len(g.Blocks))}
	s.visit(s.entry)
	for n := range g.Blocks {
		if g.Blocks[n].Callers != nil {
			s.visit(n)
		}
	}
	slices.Reverse(s.order)
	for i, n := range s.order {
		s.rank[n] = i
	}
	for range mostPasses {
		if found, changed := s.pass(); !changed {
			return found
		}
	}
	return nil
}

// search follows values forward through a graph.
type search struct {
	*cfg.Graph
	entry   int
	order   []int // each block comes after those that lead to it, but for loops
	rank    []int // a block's place in that
	in, out []*state
}

func (s *search) visit(n int) {
	if s.rank[n] == 0 {
		s.rank[n] = 1
		for _, next := range s.Blocks[n].Next {
			s.visit(next)
		}
		s.order = append(s.order, n)
	}
}

func (s *search) pass() (found map[uint64]Base, changed bool) {
	found = map[uint64]Base{}
	for _, n := range s.order {
		in := s.enter(n)
		now := &state{maps.Clone(in.registers), in.depth}
		for i := s.Blocks[n].First; i < s.Blocks[n].End; i++ {
			op := &s.Ops[i]
			if op.Access != isa.NoAccess {
				if v := now.address(op); !v.choice && !v.fixed() && !v.pc {
					found[op.PC] = Base{v.constant, v.root, v.rooted, v.stride}
				}
			}
			now.step(op)
		}
		changed = changed || s.out[n] == nil || now.depth != s.out[n].depth || !maps.Equal(now.registers, s.out[n].registers)
		s.in[n], s.out[n] = in, now
	}
	return found, changed
}

// enter gives the state in which a block begins.
func (s *search) enter(n int) *state {
	var forward, back *state
	switch {
	case s.Blocks[n].Callers != nil:
		forward = &state{registers: map[isa.Register]value{}}
	case n == s.entry:
		forward = start()
	}
	for _, from := range s.Blocks[n].Before {
		if s.rank[from] < s.rank[n] {
			forward = forward.join(s.out[from])
		} else {
			back = back.join(s.out[from])
		}
	}
	if forward == nil {
		forward = &state{registers: map[isa.Register]value{}}
	}
	if back == nil || s.in[n] == nil {
		return forward
	}
	head := &state{map[isa.Register]value{}, forward.depth}
	for r, v := range forward.registers {
		head.set(r, widened(v, back.get(r), s.in[n].get(r)))
	}
	return head
}
