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
	// shielded says that EXEC has changed since the register was written, so another write may leave some of its lanes.
	shielded bool
}

// Outlets lists the stores and atomics whose data may depend on the load at an address.
// It fails if anything else may: a branch, an address, EXEC, or code that is not in the graph.
func (g *Graph) Outlets(pc uint64) (stores []uint64, ok bool) {
	load, ok := g.At(pc)
	if !ok || !g.Ops[load].result().Any() {
		return nil, false
	}
	seen, work := map[carrier]bool{}, []carrier(nil)
	carry := func(op int, registers isa.Span, shielded bool) {
		for _, next := range g.following(op) {
			for r := registers.First; r < registers.End; r++ {
				if c := (carrier{next, r, shielded}); !seen[c] {
					seen[c], work = true, append(work, c)
				}
			}
		}
	}
	for carry(load, g.Ops[load].result(), false); len(work) > 0; {
		c := work[len(work)-1]
		op, register := &g.Ops[c.op], isa.Span{First: c.register, End: c.register + 1}
		if work = work[:len(work)-1]; len(seen) > mostCarriers || op.Is(isa.IndexesRegisters) || g.leaves(c.op) {
			return nil, false
		}
		replaced := c.register == SCC && op.Is(isa.WritesSCC)
		for _, in := range g.halves(op.Instruction) {
			switch reads := in.reads(register) || c.register == SCC && in.readsSCC(); {
			case !reads:
			case in.Access == isa.NoAccess && in.Flow == isa.Continue && !in.writes(exec) && (len(in.Writes) > 0 || in.Is(isa.WritesSCC)):
				for _, u := range in.Writes {
					carry(c.op, u.Span, false)
				}
				if in.Is(isa.WritesSCC) {
					carry(c.op, scc, false)
				}
			case in.Access == isa.NoAccess || find(in.Reads, isa.AnyRole&^isa.AsData&^isa.AsDst, register).Any():
				return nil, false
			case find(in.Reads, isa.AsData, register).Any() && !slices.Contains(stores, op.PC):
				stores = append(stores, op.PC)
			}
			replaced = replaced || in.writesWhole() && in.writes(register) && (!c.shielded || c.register < isa.RegVGPR)
		}
		if !replaced {
			carry(c.op, register, c.shielded || op.writes(exec))
		}
	}
	return stores, true
}

// halves gives the two operations of a VOPD instruction, each with its own registers. Any other instruction is its only half.
func (g *Graph) halves(in *Instruction) []*Instruction {
	if in.Pair == nil || g.Target.Arch.Has(isa.RegisterBanks) {
		return []*Instruction{in}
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
