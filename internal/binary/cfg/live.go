package cfg

import "github.com/softwave-gpu/softwave/internal/binary/isa"

// This file finds the registers whose values may yet be read.

// SCC stands in a set of Registers for the scalar condition, which has no number of its own.
const SCC = isa.RegVGPR - 1

// Registers is a set of them. It holds the first 256 VGPRs, and so does not suit an instruction set with banks.
type Registers [12]uint64

func slot(r isa.Register) (word int, bit uint64) {
	if r >= isa.RegAGPR {
		r -= isa.RegAGPR - 512
	}
	return min(int(r/64), len(Registers{})-1), 1 << (r % 64)
}

// Has says whether a register is in the set.
func (s *Registers) Has(r isa.Register) bool {
	word, bit := slot(r)
	return s[word]&bit != 0
}

// Add puts some in.
func (s *Registers) Add(span isa.Span) {
	for r := span.First; r < span.End; r++ {
		word, bit := slot(r)
		s[word] |= bit
	}
}

// Remove takes some out.
func (s *Registers) Remove(span isa.Span) {
	for r := span.First; r < span.End; r++ {
		word, bit := slot(r)
		s[word] &^= bit
	}
}

// Join adds those of another set.
func (s *Registers) Join(other *Registers) {
	for i, word := range other {
		s[i] |= word
	}
}

// AddUsed adds those that an instruction reads or writes.
func (s *Registers) AddUsed(in *Instruction) {
	for _, uses := range [...][]isa.Use{in.Reads, in.Writes} {
		for _, u := range uses {
			s.Add(u.Span)
		}
	}
}

// Live is the registers that may be read from a place on. A vector instruction writes only the active lanes, so
// a register may be free in those while it still holds something in the others.
type Live struct{ Active, Any Registers }

// before steps back over an instruction.
func (l *Live) before(in *Instruction) {
	if in.writes(exec) {
		l.Active = l.Any
	}
	whole := !in.Is(isa.KeepsPart) && in.DPP.Kind == isa.NoDPP && in.Pair == nil &&
		(in.Dst.Kind != isa.VGPR || !in.Is(isa.MayUseHalves) && in.DstUnused != isa.UnusedPreserve)
	for _, u := range in.Writes {
		if whole && u.End <= scalars.End {
			l.Any.Remove(u.Span)
		}
		if whole {
			l.Active.Remove(u.Span)
		}
	}
	scc := isa.Span{First: SCC, End: SCC + 1}
	if in.Is(isa.WritesSCC) {
		l.Active.Remove(scc)
		l.Any.Remove(scc)
	}
	read := func(span isa.Span) {
		l.Active.Add(span)
		l.Any.Add(span)
	}
	for _, u := range in.Reads {
		read(u.Span)
	}
	if in.Is(isa.ReadsSCC) || in.Src[0].Kind == isa.SCC || in.Src[1].Kind == isa.SCC || in.Src[2].Kind == isa.SCC {
		read(scc)
	}
}

// Liveness says what is live at each instruction of a graph.
type Liveness struct {
	// Named is all the registers that the instructions name.
	Named Registers

	graph   *Graph
	always  Registers
	leaving []Live // each block
	block   int    // the last that was asked about
	within  []Live // before each of its instructions, and after the last
}

// Liveness works that out. Code that is not in the graph may read any register that the graph names, and an instruction that indexes registers any of indexed.
func (g *Graph) Liveness(indexed *Registers) *Liveness {
	l := &Liveness{graph: g, leaving: make([]Live, len(g.Blocks)), block: -1}
	var always Registers
	for i := range g.Ops {
		if l.Named.AddUsed(g.Ops[i].Instruction); g.Ops[i].Is(isa.IndexesRegisters) {
			always = *indexed
		}
	}
	l.Named.Join(&always)
	from := make([][]int, len(g.Blocks)) // the blocks that lead to each
	work, queued := make([]int, len(g.Blocks)), make([]bool, len(g.Blocks))
	for n, block := range g.Blocks {
		for _, next := range [...][]int{block.Next, block.Callees, block.Resumes} {
			for _, to := range next {
				from[to] = append(from[to], n)
			}
		}
		if work[n], queued[n], l.leaving[n] = n, true, (Live{always, always}); block.Open {
			l.leaving[n] = Live{l.Named, l.Named}
		}
	}
	for len(work) > 0 {
		n := work[len(work)-1]
		work, queued[n] = work[:len(work)-1], false
		live := l.leaving[n]
		for i := g.Blocks[n].End - 1; i >= g.Blocks[n].First; i-- {
			live.before(g.Ops[i].Instruction)
		}
		for _, earlier := range from[n] {
			to, old := &l.leaving[earlier], l.leaving[earlier]
			to.Active.Join(&live.Active)
			if to.Any.Join(&live.Any); *to != old && !queued[earlier] {
				work, queued[earlier] = append(work, earlier), true
			}
		}
	}
	l.always = always
	return l
}

// Around gives what is live before an instruction and after it. It is quickest for one block after another.
func (l *Liveness) Around(op int) (before, after Live) {
	g, n := l.graph, l.graph.Ops[op].Block
	block := &g.Blocks[n]
	if l.block != n {
		l.block, l.within = n, append(l.within[:0], make([]Live, block.End-block.First+1)...)
		live := l.leaving[n]
		for i := block.End; ; i-- {
			live.Active.Join(&l.always)
			live.Any.Join(&l.always)
			if l.within[i-block.First] = live; i == block.First {
				break
			}
			live.before(g.Ops[i-1].Instruction)
		}
	}
	return l.within[op-block.First], l.within[op-block.First+1]
}
