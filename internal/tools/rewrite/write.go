package rewrite

import (
	"cmp"
	"slices"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file has a pass write a unit, and joins what it writes as the old instructions were joined.

// written is a unit's new code, for an address that is a multiple of amdhsa.EntryAlignment.
type written struct {
	code    []byte
	moves   []move // by their old addresses
	patches []patch
	oldSize uint64
}

// move says where the new code of an old instruction is. It starts after any prologue, which is from lead on.
type move struct {
	old              uint64
	lead, start, end uint32
}

// summary is what a block's new code has that concerns the kernels which may run it.
type summary struct {
	refusal string
	notes   []Note
	demand
}

// write rewrites a unit. It leaves its code nil if no kernel is left. Unfollowed is why kernels that call through pointers are refused.
func (w *worker) write(u *Unit, unfollowed string) *Unit {
	g := u.Graph
	if len(g.Ops) == 0 {
		return u
	}
	s := &Site{worker: w, coder: w.coder(g.Target.Lanes), unit: u, From: g.Target, To: isa.Target{Arch: w.to, Lanes: g.Target.Lanes}}
	starting := map[int][]*Kernel{}
	for _, k := range u.Kernels {
		k.Op, _ = g.At(k.start)
		starting[k.Op] = append(starting[k.Op], k)
	}
	u.To, s.stepped = s.To, map[*uint64]progress{}
	s.live = sync.OnceValue(func() *cfg.Liveness { return g.Liveness(u.allocated()) })
	s.indexing = sync.OnceValue(func() []uint64 { return u.Forward(func(*Kernel) uint64 { return 0 }, 0, afterIndexing) })
	s.alignment = s.align()
	u.Pass, s.lines = w.NewPass(u), make([]line, 0, len(g.Ops)+len(g.Ops)/8)
	l := &layout{coder: s.coder, text: w.text, leads: make([]int, len(g.Ops)+1), starts: make([]int, len(g.Ops))}
	blocks, prologues := make([]summary, len(g.Blocks)), map[*Kernel]demand{}
	for i := range g.Ops {
		l.leads[i] = len(s.lines)
		for n, k := range starting[i] {
			s.moveTo(i)
			prologues[k] = s.prologue(k, n+1 < len(starting[i]))
		}
		l.starts[i] = len(s.lines)
		s.moveTo(i)
		block := &blocks[g.Ops[i].Block]
		why := s.instruction()
		if why == "" {
			why = s.join(s.lines[l.starts[i]:], starting[i+1] != nil)
		}
		if why != "" {
			block.refusal, s.lines = cmp.Or(block.refusal, why), s.lines[:l.starts[i]]
			s.abort()
		}
		block.notes = append(block.notes, s.notes...)
		block.add(s.lines[l.starts[i]:])
		u.oldSize += uint64(g.Ops[i].Size)
	}
	l.leads[len(g.Ops)], l.lines = len(s.lines), s.lines
	left := len(u.Kernels) == 0
	for _, k := range u.Kernels {
		outcome, needs := w.outcomes[k.Kernel], prologues[k]
		if u.reach(k.Op, func(n int) {
			outcome.refuse(blocks[n].refusal)
			outcome.note(blocks[n].notes...)
			needs.join(blocks[n].demand)
		}) {
			outcome.refuse(unfollowed)
		}
		if outcome.Refusal == "" {
			outcome.refuse(w.allocate(k, needs))
		}
		left = left || outcome.Refusal == ""
	}
	if left {
		w.refuseAll(u.Kernels, refusalOf(func() { l.finish(u, cfg.Conditions{XNACK: w.xnack(), Cautious: true}) }))
	}
	u.Graph = nil
	return u
}

// allocated is the registers that the unit's kernels are given, which an index may reach.
func (u *Unit) allocated() *cfg.Registers {
	var all cfg.Registers
	for _, k := range u.Kernels {
		a := u.Graph.Target.Arch
		count, accumulators := k.Old.VectorRegisters(a)
		all.Add(isa.Span{First: isa.RegVGPR, End: isa.RegVGPR + isa.Register(min(cmp.Or(accumulators, count), 256))})
		if slices.ContainsFunc(u.Graph.Ops, func(op cfg.Op) bool { return indexesScalars(&op.Inst) }) {
			all.Add(isa.Span{End: isa.Register(min(k.Old.ScalarRegisters(a), amdhsa.MaxSGPRs))})
		}
	}
	return &all
}

func indexesScalars(in *isa.Inst) bool {
	return in.Is(isa.IndexesRegisters) && in.Unit == isa.ScalarALU && in.Dst.Kind != isa.None
}

// prologue writes what a kernel begins with. Unless another's follows, it runs on into the first instruction.
func (s *Site) prologue(k *Kernel, followed bool) (needs demand) {
	k.prologue, s.starting = len(s.lines), true
	s.lines = append(s.lines, line{aligned: true})
	k.edited.Descriptor = k.Old.Portable()
	outcome := s.outcomes[k.Kernel]
	outcome.refuse(refusalOf(func() {
		k.edited.Descriptor.Replace(amdhsa.PreloadLength, 0)
		k.edited.Descriptor.Replace(amdhsa.PreloadOffset, 0)
		s.Lending(func() { s.unit.Pass.Start(s, k, &k.edited.Descriptor) })
		s.preload(&k.Old)
		s.moveThreadIDs(&k.Old)
	}))
	if outcome.note(s.notes...); followed {
		s.goTo(k.Op)
	}
	needs.add(s.lines[k.prologue:])
	return needs
}

// preload loads the arguments that the old kernel had the firmware put in SGPRs. Not all firmware can.
func (s *Site) preload(d *amdhsa.Descriptor) {
	offset, dwords, _ := d.Preload(s.From.Arch)
	if dwords == 0 {
		return
	} else if !d.Has(amdhsa.WantsKernarg) {
		s.Refuse("preloads arguments, but does not ask for their address")
	}
	const marker = 1
	words := d.AppendUserData(nil, &amdhsa.UserData{Kernarg: marker})
	base := isa.Operand{Kind: isa.SGPR, Index: uint16(slices.Index(words, marker)), Dwords: 2}
	for at, end := len(words), len(words)+dwords; at < end; {
		count, name := 1, "s_load_dword"
		switch {
		case at%4 == 0 && end-at >= 4:
			count, name = 4, name+"x4"
		case at%2 == 0 && end-at >= 2:
			count, name = 2, name+"x2"
		}
		s.Emit("%s %v, %v, %d", name, isa.Operand{Kind: isa.SGPR, Index: uint16(at), Dwords: uint8(count)}, base, offset)
		at, offset = at+count, offset+uint64(4*count)
	}
}

// join leads from an instruction's own new code to that of those which may follow it. Apart says that a prologue comes next.
func (s *Site) join(own []line, apart bool) (why string) {
	g, in := s.unit.Graph, s.Op
	next := s.pc + uint64(in.Size)
	if in.Is(isa.Relative) {
		if len(own) == 0 || own[len(own)-1].in == nil || !own[len(own)-1].in.Is(isa.Relative) {
			return "has a branch at " + s.place(s.pc) + " for which no register is free"
		}
		last := &own[len(own)-1]
		to, ok := g.At(in.Destination(s.pc))
		if last.goal = (goal{toOp, to, 0}); !ok { // it leads past the end of its function, and is never taken
			last.goal = goal{toLine, len(s.lines), 0}
			if s.lines = append(s.lines, line{}); in.Flow == isa.Jump {
				s.abort()
			}
		}
	}
	switch {
	case in.Flow == isa.Trap && !in.GoesOn():
		s.afterAbort()
	case !in.GoesOn():
	case s.index+1 < len(g.Ops) && g.Ops[s.index+1].PC == next && !apart && !s.ends[next]:
	default:
		if to, ok := g.At(next); ok && !s.ends[next] {
			s.goTo(to)
		} else {
			s.abort()
		}
	}
	return ""
}
