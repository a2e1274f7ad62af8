package rewrite

import (
	"cmp"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file renames VGPRs for a target on which an operand of several must start at an even one.
//
// Each VGPR that is ever in an operand such as v[1:2] gets a shadow, above those of the old code, and there that operand
// is aligned. Each web lives in the one of the two that most of its operands need. For the others it is copied, which is
// safe because a VGPR is in one web at a time. What has no shadow, for want of room, is left to the pass.

// alignment is the renaming of a unit.
type alignment struct {
	webs    *cfg.Webs
	shadow  [256]uint16 // or zero
	shadows isa.Span
	// benefit is, for each web, the copies that are saved if it lives in the shadow.
	benefit []int64
}

// vectorOperands lists those of several VGPRs, with the result first.
func vectorOperands(in *isa.Inst) (all []isa.Operand) {
	for _, o := range [...]isa.Operand{in.Dst, in.Src[0], in.Src[1], in.Src[2], in.Addr, in.Data, in.Data1} {
		if o.Kind == isa.VGPR && o.Dwords > 1 && int(o.Index)+int(o.Dwords) <= 256 {
			all = append(all, o)
		}
	}
	return all
}

// align gives the zero alignment if the unit needs none, or can have none.
func (s *Site) align() (a alignment) {
	g := s.unit.Graph
	if s.From.Arch.Has(isa.AlignedRegisters) || !s.To.Arch.Has(isa.AlignedRegisters) || len(s.unit.Pointed) > 0 ||
		slices.ContainsFunc(g.Blocks, func(b cfg.Block) bool { return b.Open }) {
		return a
	}
	var named demand
	var tied [256]bool // a VGPR is followed by the next in an operand that starts at an odd one
	for i := range g.Ops {
		named.addInstruction(g.Ops[i].Instruction)
		for _, o := range vectorOperands(&g.Ops[i].Inst) {
			for index := o.Index; o.Index%2 == 1 && index+1 < o.Index+uint16(o.Dwords); index++ {
				tied[index] = true
			}
		}
	}
	if named.indexesVGPRs {
		return a
	}
	first := uint16(max(named.vgprs, 3)+1) &^ 1 // the first three may hold thread IDs
	next, room := first, s.unit.vectorRoom()-int(named.agprs)
	for start := uint16(1); start < 256; start++ {
		end := start
		for tied[end] {
			end++
		}
		if count := end + 1 - start; end > start && int(next+count) <= min(room, 256)-spareVGPRs {
			for i := range count {
				a.shadow[start+i] = next + i
			}
			next = (next + count + 1) &^ 1
		}
		start = end
	}
	if next > first {
		a.webs, a.shadows = s.live().Webs(), isa.Span{First: isa.RegVGPR + isa.Register(first), End: isa.RegVGPR + isa.Register(next)}
		a.weigh(g)
	}
	return a
}

// spareVGPRs are left to be lent.
const spareVGPRs = 8

// vectorRoom is how many vector registers the waves of each kernel's largest group can have.
func (u *Unit) vectorRoom() int {
	const simds = 4
	threads := 1
	for _, k := range u.Kernels {
		threads = max(threads, cmp.Or(k.MaxBlock, amdhsa.MaxGroupThreads))
	}
	return int(amdhsa.MaxVGPRs(u.To.Arch)) / ((threads-1)/(simds*u.To.Lanes) + 1)
}

// shadowed says whether an operand of several VGPRs must be in their shadows.
func (a *alignment) shadowed(o isa.Operand) bool { return o.Index%2 == 1 && a.shadow[o.Index] != 0 }

// weigh sets the benefits. It takes code to run eight times for each branch that leads back over it.
func (a *alignment) weigh(g *cfg.Graph) {
	const deepest = 6
	steps := make([]int, len(g.Blocks)+1)
	for n, block := range g.Blocks {
		for _, to := range block.Next {
			if to <= n {
				steps[to]++
				steps[n+1]--
			}
		}
	}
	a.benefit = make([]int64, a.webs.Count())
	depth := 0
	for n, block := range g.Blocks {
		depth += steps[n]
		for i := block.First; i < block.End; i++ {
			for place, o := range vectorOperands(&g.Ops[i].Inst) {
				weight := int64(1) << (3 * min(depth, deepest))
				if !a.shadowed(o) {
					weight = -weight
				}
				for _, t := range a.touched(i, o) {
					if place == 0 && o == g.Ops[i].Dst {
						a.benefit[t.Written] += weight
					} else {
						a.benefit[t.Read] += weight
					}
				}
			}
		}
	}
	a.benefit[0] = 0
}

func (a *alignment) touched(op int, o isa.Operand) (all []cfg.Touch) {
	for _, t := range a.webs.Of(op) {
		if t.Index-o.Index < uint16(o.Dwords) {
			all = append(all, t)
		}
	}
	return all
}

// slot gives a VGPR or its shadow.
func (a *alignment) slot(index uint16, shadow bool) uint16 {
	if shadow && a.shadow[index] != 0 {
		return a.shadow[index]
	}
	return index
}

// home is where a web of a VGPR lives.
func (a *alignment) home(index uint16, web cfg.Web) uint16 { return a.slot(index, a.benefit[web] > 0) }

// copied is a move from one VGPR to another.
type copied struct{ to, from uint16 }

// copy writes some that do not depend on each other. It fills an aligned pair with one instruction.
func (s *Site) copy(copies ...copied) {
	slices.SortFunc(copies, func(a, b copied) int { return cmp.Compare(a.to, b.to) })
	pair := func(index uint16) isa.Operand { return isa.Operand{Kind: isa.VGPR, Index: index &^ 1, Dwords: 2} }
	for ; len(copies) > 0; copies = copies[1:] {
		switch c := copies[0]; {
		case len(copies) > 1 && c.to%2 == 0 && copies[1].to == c.to+1:
			s.Emit("v_pk_mov_b32 %v, %v, %v op_sel:[%d,%d]", pair(c.to), pair(c.from), pair(copies[1].from), c.from%2, copies[1].from%2)
			copies = copies[1:]
		case c.to != c.from:
			s.Emit("v_mov_b32 v%d, v%d", c.to, c.from)
		}
	}
}

// moveThreadIDs puts those where their webs live.
func (s *Site) moveThreadIDs(d *amdhsa.Descriptor) {
	if s.webs == nil {
		return
	}
	for _, t := range s.webs.Entering(s.unit.Graph.Ops[s.index].Block) {
		if int(t.Index) < d.ThreadIDRegisters(s.From.Arch) {
			s.copy(copied{s.home(t.Index, t.Read), t.Index})
		}
	}
}

// rename changes Op to the instruction with its new VGPRs. It writes the copies that come before that, and gives those that come after.
func (s *Site) rename() (after []copied) {
	if s.webs == nil || !slices.ContainsFunc(s.webs.Of(s.index), func(t cfg.Touch) bool { return s.shadow[t.Index] != 0 }) {
		return nil
	}
	x, changed := s.From.Text(&s.Op.Inst), false
	var before []copied
	for i, w := range x.Operands {
		if w.Kind != isa.VGPR {
			continue
		}
		with := w.Operand
		with.Index = s.slot(w.Index, s.shadowed(w.Operand))
		for _, t := range s.touched(s.index, w.Operand) {
			web := t.Read
			if w.Result {
				web = cmp.Or(t.Written, t.Read)
			}
			home, here := s.home(t.Index, web), with.Index+t.Index-w.Index
			switch in := (copied{here, home}); {
			case w.Dwords == 1:
				with.Index = home
			case home == here:
			default:
				if (!w.Result || t.Kept) && !slices.Contains(before, in) {
					before = append(before, in)
				}
				if w.Result && t.Written != 0 {
					after = append(after, copied{home, here})
				}
			}
		}
		x.Operands[i], changed = w.Replace(with), changed || with != w.Operand
	}
	if s.Op.Product != nil && before != nil {
		s.AllLanes(func(isa.Operand) { s.copy(before...) })
	} else {
		s.copy(before...)
	}
	if changed {
		in, err := s.old.assemble(x.String())
		if err != nil {
			s.Refuse("%v", err)
		}
		s.Op = in
	}
	return after
}
