package cfg

import (
	"bytes"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Assembly that is scheduled by hand often skips a load and its wait on the same condition:
//
//	s_cmp_eq_u32 s7, 0
//	s_cbranch_scc1 skip
//	buffer_load_dword ...
//	skip: ...
//	s_cmp_eq_u32 s7, 0
//	s_cbranch_scc1 end
//	s_waitcnt vmcnt(0)
//
// So a search from the load remembers how the comparison before it came out, for as long as its registers keep their values.

// guard is a scalar comparison, and its result. The zero guard says nothing.
type guard struct {
	compare *Instruction
	holds   bool
}

// test gives the comparison that decides the branch at the end of a block, and the blocks that follow if it fails and if it holds.
func (g *Graph) test(n int) (compare *Instruction, to [2]int) {
	block := &g.Blocks[n]
	if len(block.Next) != 2 || block.End-block.First < 2 || block.Next[0] == block.Next[1] || !g.Ops[block.End-2].Is(isa.Compares) {
		return nil, to
	}
	switch label, next := block.Next[0], block.Next[1]; g.Last(n).Name {
	case "s_cbranch_scc0":
		return g.Ops[block.End-2].Instruction, [2]int{label, next}
	case "s_cbranch_scc1":
		return g.Ops[block.End-2].Instruction, [2]int{next, label}
	}
	return nil, to
}

// guardOf gives the comparison that is the only way into a block.
func (g *Graph) guardOf(n int) guard {
	block := &g.Blocks[n]
	if len(block.Before) != 1 || block.Callers != nil || slices.Contains(g.entries, n) {
		return guard{}
	}
	compare, to := g.test(block.Before[0])
	return guard{compare, to[1] == n}
}

// guardAt gives the guard of an instruction's block, if it still holds after that instruction.
func (g *Graph) guardAt(op int) guard {
	found := g.guardOf(g.Ops[op].Block)
	for i := g.Blocks[g.Ops[op].Block].First; found.compare != nil && i <= op; i++ {
		if !g.spend(g.Ops[op].PC) || found.spoiledBy(g.Ops[i].Instruction) {
			return guard{}
		}
	}
	return found
}

func (d guard) spoiledBy(op *Instruction) bool {
	return op.class&(saluScalar|valuScalar|smem) != 0 && overwritten(isa.AnyRole, scalars)(d.compare, op).Any()
}

// decides gives the one block that can follow another, if that ends with the same comparison.
func (g *Graph) decides(d guard, n int) (next int, ok bool) {
	compare, to := g.test(n)
	return to[one(d.holds)], compare != nil && (compare == d.compare || compare.Name == d.compare.Name && bytes.Equal(compare.Bytes(), d.compare.Bytes()))
}
