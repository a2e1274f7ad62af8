package cfg

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file follows the value that a load has read, and all that is computed from it.

// mostCarriers bounds one search.
const mostCarriers = 1 << 20

// carrier is a register that depends on the load, before an instruction.
type carrier struct {
	op       int
	register isa.Register
	// depth counts the changes of EXEC since the register was written that have not been undone. Until they are, another write may leave some of its lanes.
	depth int
	// idle says that there has been such a write, and the lanes that it has left are still inactive.
	idle bool
}

// deepest is the depth from which none is taken to be undone.
const deepest = 4

// depthAfter follows the code that compilers make of a condition or a loop: it ends by adding the lanes that it has saved to EXEC.
func (c carrier) depthAfter(in *Instruction) int {
	switch {
	case !in.writes(exec) || c.depth == deepest || c.register < isa.RegVGPR:
		return c.depth
	case (in.Name == "s_or_b32" || in.Name == "s_or_b64") && in.reads(exec):
		return max(c.depth-1, 0)
	}
	return c.depth + 1
}

// Outlets lists the stores and atomics whose data may depend on the load at an address.
// It fails if anything else may: a branch, an address, EXEC, or code that is not in the graph.
func (g *Graph) Outlets(pc uint64) (stores []uint64, ok bool) {
	load, ok := g.At(pc)
	if !ok || !g.Ops[load].result().Any() {
		return nil, false
	}
	seen, work := map[carrier]bool{}, []carrier(nil)
	carry := func(op int, registers isa.Span, depth int, idle bool) {
		for _, next := range g.following(op) {
			for r := registers.First; r < registers.End; r++ {
				if c := (carrier{next, r, depth, idle}); !seen[c] {
					seen[c], work = true, append(work, c)
				}
			}
		}
	}
	for carry(load, g.Ops[load].result(), 0, false); len(work) > 0; {
		c := work[len(work)-1]
		op, register := &g.Ops[c.op], isa.Span{First: c.register, End: c.register + 1}
		if work = work[:len(work)-1]; len(seen) > mostCarriers || op.Is(isa.IndexesRegisters) || g.leaves(c.op) {
			return nil, false
		}
		replaced := c.register == SCC && op.Is(isa.WritesSCC)
		for _, in := range g.halves(op.Instruction) {
			switch reads := in.reads(register) || c.register == SCC && in.readsSCC(); {
			case !reads, c.idle && !in.crossesLanes():
			case in.Access == isa.NoAccess && in.Flow == isa.Continue && !in.writes(exec) && (len(in.Writes) > 0 || in.Is(isa.WritesSCC)):
				for _, u := range in.Writes {
					carry(c.op, u.Span, 0, false)
				}
				if in.Is(isa.WritesSCC) {
					carry(c.op, scc, 0, false)
				}
			case in.Access == isa.NoAccess || find(in.Reads, isa.AnyRole&^isa.AsData&^isa.AsDst, register).Any():
				return nil, false
			case find(in.Reads, isa.AsData, register).Any() && !slices.Contains(stores, op.PC):
				stores = append(stores, op.PC)
			}
			replaced = replaced || in.writesWhole() && in.writes(register)
		}
		if !replaced || c.depth > 0 {
			carry(c.op, register, c.depthAfter(op.Instruction), (c.idle || replaced) && (!op.writes(exec) || op.narrows()))
		}
	}
	return stores, true
}

// halves gives the two operations of a VOPD instruction, each with its own registers. Any other instruction is its only half.
func (g *Graph) halves(in *Instruction) []*Instruction {
	if in.Pair == nil {
		return []*Instruction{in}
	}
	if reads, writes := in.Uses(g.Target.Lanes, 0); !slices.Equal(reads, in.Reads) || !slices.Equal(writes, in.Writes) {
		return []*Instruction{in} // its registers are in other banks
	}
	both := []*Instruction{{Inst: in.Inst}, {Inst: *in.Pair}}
	for _, half := range both {
		half.Pair = nil
		half.Reads, half.Writes = half.Uses(g.Target.Lanes, 0)
	}
	return both
}

// following lists the instructions that may come after one, within its function.
func (g *Graph) following(op int) (next []int) {
	block := &g.Blocks[g.Ops[op].Block]
	if op+1 < block.End {
		return []int{op + 1}
	}
	for _, n := range block.Next {
		next = append(next, g.Blocks[n].First)
	}
	return next
}

// leaves says whether an instruction may go to another function, or to code that is not in the graph.
func (g *Graph) leaves(op int) bool {
	block := &g.Blocks[g.Ops[op].Block]
	return op == block.End-1 && (len(g.Gaps) > 0 || block.Open || block.Returns || len(block.Callees) > 0)
}
