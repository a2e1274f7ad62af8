package cfg

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file finds the registers whose values may yet be read.

// SCC stands in a set of Registers for the scalar condition, which has no number of its own.
const SCC = isa.RegVGPR - 1

// Registers is a set of them. It holds the first 256 VGPRs, and so does not suit an instruction set with banks.
type Registers [12]uint64

// scalarWords is how many of its words are for scalar registers.
const scalarWords = int(isa.RegVGPR / 64)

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
// a register may be free in those while it still holds something in the others. A scalar register counts as active.
type Live struct{ Active, Inactive Registers }

// Any gives those that are live in some lane.
func (l *Live) Any() Registers {
	all := l.Active
	all.Join(&l.Inactive)
	return all
}

// Has says whether a register is live in some lane.
func (l *Live) Has(r isa.Register) bool { return l.Active.Has(r) || l.Inactive.Has(r) }

// Join adds those that are live at another place.
func (l *Live) Join(other *Live) {
	l.Active.Join(&other.Active)
	l.Inactive.Join(&other.Inactive)
}

// writesWhole says whether an instruction leaves nothing of its results' old values in the active lanes.
func (in *Instruction) writesWhole() bool {
	return !in.Is(isa.KeepsPart) && in.DPP.Kind == isa.NoDPP && in.Pair == nil &&
		(in.Dst.Kind != isa.VGPR || !in.Is(isa.MayUseHalves) && in.DstUnused != isa.UnusedPreserve)
}

// crossesLanes says whether it may read a lane that is not active.
func (in *Instruction) crossesLanes() bool {
	return in.Is(isa.PicksLane|isa.Permutes) || in.DPP.Kind != isa.NoDPP || in.Product != nil || in.Unit == isa.DataShare && in.Access == isa.NoAccess ||
		strings.Contains(in.Name, "_tr")
}

// narrows says whether an instruction that writes EXEC can only make lanes inactive.
func (in *Instruction) narrows() bool {
	switch in.Name {
	case "s_and_saveexec_b32", "s_and_saveexec_b64":
		return in.Dst.Kind != isa.EXEC
	case "s_and_b64", "s_andn2_b64", "s_and_not1_b64", "s_and_b32", "s_andn2_b32", "s_and_not1_b32":
		return in.Src[0] == in.Dst
	}
	return in.Unit == isa.VectorALU && strings.HasPrefix(in.Name, "v_cmpx")
}

// inAllLanes gives some registers as live.
func inAllLanes(s Registers) Live {
	l := Live{s, s}
	clear(l.Inactive[:scalarWords])
	return l
}

// before steps back over an instruction.
func (l *Live) before(in *Instruction) {
	if in.writes(exec) {
		if l.Active.Join(&l.Inactive); !in.narrows() {
			copy(l.Inactive[scalarWords:], l.Active[scalarWords:])
		}
	}
	if in.writesWhole() {
		for _, u := range in.Writes {
			l.Active.Remove(u.Span)
		}
	}
	if in.Is(isa.WritesSCC) {
		l.Active.Remove(scc)
	}
	for _, u := range in.Reads {
		if l.Active.Add(u.Span); in.crosses && u.First >= isa.RegVGPR {
			l.Inactive.Add(u.Span)
		}
	}
	if in.readsSCC() {
		l.Active.Add(scc)
	}
}

var scc = isa.Span{First: SCC, End: SCC + 1}

func (in *Instruction) readsSCC() bool {
	return in.Is(isa.ReadsSCC) || in.Src[0].Kind == isa.SCC || in.Src[1].Kind == isa.SCC || in.Src[2].Kind == isa.SCC
}

// Liveness says what is live at each instruction of a graph.
type Liveness struct {
	// Named is all the registers that the instructions name.
	Named Registers

	graph   *Graph
	always  Live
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
	l.always = inAllLanes(always)
	from := make([][]int, len(g.Blocks)) // the blocks that lead to each
	work, queued := make([]int, len(g.Blocks)), make([]bool, len(g.Blocks))
	for n, block := range g.Blocks {
		for _, next := range [...][]int{block.Next, block.Callees, block.Resumes} {
			for _, to := range next {
				from[to] = append(from[to], n)
			}
		}
		if work[n], queued[n], l.leaving[n] = n, true, l.always; block.Open {
			l.leaving[n] = inAllLanes(l.Named)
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
			if to.Join(&live); *to != old && !queued[earlier] {
				work, queued[earlier] = append(work, earlier), true
			}
		}
	}
	return l
}

// Around gives what is live before an instruction and after it. They hold until the next call. It is quickest for one block after another.
func (l *Liveness) Around(op int) (before, after *Live) {
	g, n := l.graph, l.graph.Ops[op].Block
	block := &g.Blocks[n]
	if l.block != n {
		l.block, l.within = n, append(l.within[:0], make([]Live, block.End-block.First+1)...)
		live := l.leaving[n]
		for i := block.End; ; i-- {
			live.Join(&l.always)
			if l.within[i-block.First] = live; i == block.First {
				break
			}
			live.before(g.Ops[i-1].Instruction)
		}
	}
	return &l.within[op-block.First], &l.within[op-block.First+1]
}
