package opt

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file keeps the wave's registers as values, while blocks are stitched together.

type register struct {
	vector bool
	index  uint32
}

// sticky says that a word only gathers bits, and that too many do no harm.
func (r register) sticky() bool { return r == register{index: wave.Touched} }

// state has a value for each register that the region writes or guards. It is nil for what the register held on entry.
type state []*ir.Value

// registers numbers those, in order.
type registers struct {
	list    []register
	slot    map[register]int
	written map[register]bool
	initial map[register]*ir.Value // what some are known to hold on entry
}

func eachWritten(b *ir.Block, visit func(r register, v *ir.Value)) {
	for _, p := range b.Puts {
		for i := range uint32(p.Value.Type) {
			visit(register{p.Vector, p.Index + i}, p.Value)
		}
	}
}

func (s *stitcher) findRegisters() {
	s.slot, s.written = map[register]int{}, map[register]bool{}
	for _, v := range s.vertices {
		eachWritten(v.Block, func(r register, _ *ir.Value) { s.slot[r], s.written[r] = 0, true })
		for _, g := range v.Guards {
			for i := range uint32(g.Type) {
				s.slot[register{false, g.Word + i}] = 0
			}
		}
	}
	for r := range s.slot {
		s.list = append(s.list, r)
	}
	key := func(r register) int { return int(r.index) + map[bool]int{true: 1 << 20}[r.vector] }
	slices.SortFunc(s.list, func(x, y register) int { return key(x) - key(y) })
	for i, r := range s.list {
		if s.slot[r] = i; r.vector {
			s.region.Overwritten = append(s.region.Overwritten, r.index)
		}
	}
}

func (s *stitcher) get(st state, r register) *ir.Value {
	switch i, known := s.slot[r]; {
	case known && st[i] != nil:
		return st[i]
	case s.initial[r] != nil:
		return s.initial[r]
	case r.vector:
		return s.GetVector(r.index)
	}
	return s.GetScalar(r.index)
}

// read gives one register, or two as an I64.
func (s *stitcher) read(st state, r register, t ir.Type) *ir.Value {
	if t == ir.I32 {
		return s.get(st, r)
	}
	return s.Pack(s.get(st, r), s.get(st, register{r.vector, r.index + 1}))
}

func (s *stitcher) write(st state, r register, v *ir.Value) {
	if v.Type == ir.I64 {
		st[s.slot[r]+1], v = s.Hi(v), s.Lo(v)
	}
	st[s.slot[r]] = v
}

// mask is the active lanes, as the lifter makes them.
func (s *stitcher) mask(st state) *ir.Value {
	if exec := (register{index: wave.Exec}); s.Lanes == 32 {
		return s.Extend(s.get(st, exec))
	} else {
		return s.read(st, exec, ir.I64)
	}
}

// isLive is for a wave that comes to an address in a state. Nothing is known of one that is nil.
func (s *stitcher) isLive(st state, pc uint64, r register) bool {
	if r.vector {
		return s.live[pc].VectorGiven(r.index, func(word uint32) bool { return s.full(st, word) })
	}
	return s.live[pc].Scalar(r.index)
}

// paired says that a slot's register and the next slot's are neighbours, which could hold an I64.
func (s *stitcher) paired(i int) bool {
	r := s.list[i]
	return i+1 < len(s.list) && s.list[i+1] == register{r.vector, r.index + 1} && (r.vector || r.index%2 == 0)
}

// whole says that two values are the halves of one that is worth keeping so.
func whole(lo, hi *ir.Value, vector bool) bool {
	if vector {
		return ir.Joins(lo, hi)
	}
	return lo.Op == ir.Lo && hi.Op == ir.Hi && lo.Args[0] == hi.Args[0]
}

// puts lists the writes that bring the wave's registers up to date, for those that are needed.
func (s *stitcher) puts(st state, needed func(register) bool) (puts []ir.Put) {
	for i := 0; i < len(s.list); i++ {
		r := s.list[i]
		if !s.written[r] || !needed(r) || st[i] == nil && !r.vector {
			continue
		}
		p := ir.Put{Vector: r.vector, Index: r.index, Value: s.get(st, r)}
		if !r.vector && s.paired(i) && st[i+1] != nil && whole(st[i], st[i+1], false) {
			p.Value = s.Pack(st[i], st[i+1])
			i++
		}
		puts = append(puts, p)
	}
	return puts
}

// phi is one that waits for the arguments of edges back.
type phi struct {
	*ir.Value
	register
}

// makePhis gives the current node a phi for each register that is live at an address and differs, and makes them a state's.
func (s *stitcher) makePhis(st state, pc uint64, differs func(slot int) bool, wholly func(slot int) bool) (phis []phi) {
	for i := 0; i < len(s.list); i++ {
		r, t := s.list[i], ir.I32
		if !differs(i) || !s.isLive(st, pc, r) {
			continue
		}
		if s.paired(i) && s.isLive(st, pc, s.list[i+1]) && wholly(i) {
			t = ir.I64
			i++
		}
		phis = append(phis, phi{s.Phi(t, !r.vector, r.index), r})
	}
	for _, p := range phis {
		s.write(st, p.register, p.Value)
	}
	return phis
}

// connect ends an edge's node with a jump to one that has some phis.
func (s *stitcher) connect(e *edge, to *ir.Node, phis []phi) {
	s.Node = e.node
	for _, p := range phis {
		p.Args = append(p.Args, s.read(e.state, p.register, p.Type))
	}
	e.node.Ending, e.node.Next[0], to.Preds = ir.Goto, to, append(to.Preds, e.node)
	s.region.Nodes = append(s.region.Nodes, e.node)
}

// noteSample gives a value that is an input of the region, or of one round of a loop, what a block has seen in it.
func noteSample(v *ir.Value, seen *[64]uint64) {
	switch {
	case seen == nil || v.Seen != nil || v.Op == ir.Const:
	case v.Op == ir.Pack && v.Uniform:
		noteSample(v.Args[0], &[64]uint64{seen[0] & ir.I32.Ones()})
		noteSample(v.Args[1], &[64]uint64{seen[0] >> 32})
	case (v.Op == ir.Lo || v.Op == ir.Hi) && !v.Args[0].Op.Elementwise():
		both, shift := v.Args[0], 32*v.Op.Half()
		if v.Seen = seen; both.Seen == nil {
			both.Seen = new([64]uint64)
		}
		merged := *both.Seen
		for lane, x := range seen {
			merged[lane] = merged[lane]&^(ir.I32.Ones()<<shift) | x<<shift
		}
		both.Seen = &merged
	case !v.Op.Elementwise() && v.Op != ir.Table || v.Op == ir.Merge:
		v.Seen = seen
	}
}
