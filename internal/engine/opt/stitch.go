package opt

import (
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file makes a region of a graph's blocks. Each block's values are made again, with the
// values that the registers then hold in place of its reads of them.

type stitcher struct {
	*Graph
	*ir.Builder
	*Options
	registers
	region  *ir.Region
	arrived map[*vertex][]*edge
	loops   map[*vertex]*loop
	eras    int
	// narrowed holds the masks that have turned out not to stay full round their loops.
	narrowed map[loopMask]bool
}

// edge is a path that has come as far as the end of a node which is still open.
type edge struct {
	node  *ir.Node
	state state
	// empty says that no block has been put in the node, and changed that one which changes something has.
	empty, changed bool
	lastRequire    *ir.Value // that some lane is active
}

type loop struct {
	preheader, header *ir.Node
	phis              []phi
	full              []uint32 // the masks that are taken to stay so
}

func (g *Graph) stitch(o *Options) *ir.Region {
	narrowed := map[loopMask]bool{}
	for {
		known := len(narrowed)
		if r := g.stitchOnce(o, narrowed); len(narrowed) == known {
			return r
		}
	}
}

func (g *Graph) stitchOnce(o *Options, narrowed map[loopMask]bool) *ir.Region {
	root := g.vertices[0]
	s := &stitcher{
		Graph: g, Builder: newBuilder(root.Lanes, o), Options: o, region: &ir.Region{PC: root.PC, Lanes: root.Lanes, Hot: true, Guessing: true},
		arrived: map[*vertex][]*edge{}, loops: map[*vertex]*loop{}, narrowed: narrowed,
	}
	s.findRegisters()
	s.Entry = &ir.Node{PC: root.PC}
	entry := &edge{node: s.Entry, state: make(state, len(s.list)), changed: true}
	if s.Node = s.Entry; o.Start != nil {
		s.assumeStart(o.Start)
	}
	s.mark(entry, root.PC)
	s.requireFull(root, entry)
	s.arrived[root] = []*edge{entry}
	for _, v := range g.vertices {
		if edges := s.arrived[v]; len(edges) > 0 {
			s.visit(v, s.enter(v, edges))
		}
	}
	// Nodes are listed as they end, which a Deopt does before the one that it belongs to.
	s.region.Nodes = slices.Insert(slices.DeleteFunc(s.region.Nodes, func(n *ir.Node) bool { return n == s.Entry }), 0, s.Entry)
	s.region.Finish(s.Builder)
	return s.region
}

func newBuilder(lanes int, o *Options) *ir.Builder {
	b := ir.NewBuilder(lanes)
	b.Unhoisted = func(check *ir.Value) bool { return o.Doubted(check.PC, check.Guess) }
	return b
}

// newNode makes the current node one that a dominator leads to, in a vertex's loop.
func (s *stitcher) newNode(dominator *ir.Node, v *vertex, pc uint64) *ir.Node {
	n := &ir.Node{PC: pc, Dominator: dominator, Depth: dominator.Depth + 1, Era: dominator.Era}
	if v != nil && s.loops[v.loop] != nil {
		n.Preheader = s.loops[v.loop].preheader
		n.EveryRound = s.everyRound(v, v.loop)
	}
	s.Node = n
	return n
}

func (s *stitcher) newEra(n *ir.Node) {
	s.eras++
	n.Era = s.eras
}

// mark gives an edge's node the one that it deoptimises to, at an address.
func (s *stitcher) mark(e *edge, pc uint64) {
	n := e.node
	n.Deopt = s.newNode(n, nil, pc)
	n.Deopt.Deoptimises, n.Deopt.Rare = true, true
	s.leave(&edge{node: n.Deopt, state: e.state}, ir.Exit{Kind: ir.Jump, Next: pc}, nil)
	s.Node = n
}

// leave ends an edge's node with an exit from the region. The block is that of the exit, if it has one.
func (s *stitcher) leave(e *edge, exit ir.Exit, from *ir.Block) {
	n, targets := e.node, exit.Targets()
	if s.Node, n.Ending, n.Exit = n, ir.Leave, exit; from != nil {
		n.Polls = from.Polls
	}
	// A jump back burns fuel as it leaves, but these ways out do not. They may close a loop all the same.
	if (n.Unguessed || exit.Kind == ir.Wait || exit.Kind == ir.GiveWay) && exit.Next <= s.region.PC {
		s.Entry.Burns = true
	}
	n.Puts = s.puts(e.state, func(r register) bool {
		if exit.Kind == ir.End {
			return !r.vector && (r.index == wave.Arrivals || r.index >= wave.ScalarWords)
		}
		return exit.Kind == ir.Indirect || slices.ContainsFunc(targets, func(pc uint64) bool { return s.isLive(e.state, pc, r) })
	})
	for i, p := range n.Puts {
		n.Puts[i].ActiveOnly = p.Vector && len(targets) > 0 && !s.readsInactive(targets, p.Index)
	}
	s.region.Nodes = append(s.region.Nodes, n)
}

// join starts a node at a vertex, in which some edges meet.
func (s *stitcher) join(in *vertex, pc uint64, edges []*edge) *edge {
	dominator, first := edges[0].node, edges[0]
	for _, e := range edges {
		for !dominator.Dominates(e.node) {
			dominator = dominator.Dominator
		}
	}
	n, st := s.newNode(dominator, in, pc), slices.Clone(first.state)
	if slices.ContainsFunc(edges, func(e *edge) bool { return e.node.Era != n.Era }) {
		s.newEra(n)
	}
	differs := func(i int) bool {
		return slices.ContainsFunc(edges, func(e *edge) bool { return e.state[i] != first.state[i] })
	}
	for i := range st {
		if differs(i) {
			st[i] = nil // right for a register that is only guarded; the others are dead, or get a phi
		}
	}
	phis := s.makePhis(st, pc, func(i int) bool { return differs(i) && s.written[s.list[i]] }, func(i int) bool {
		return slices.ContainsFunc(edges, func(e *edge) bool {
			return e.state[i] != nil && e.state[i+1] != nil && whole(e.state[i], e.state[i+1], s.list[i].vector)
		})
	})
	for _, e := range edges {
		s.connect(e, n, phis)
	}
	joined := &edge{node: n, state: st, empty: true}
	s.mark(joined, pc)
	return joined
}

// enter gives the edge from which a vertex goes on.
func (s *stitcher) enter(v *vertex, edges []*edge) *edge {
	switch e := edges[0]; {
	case v.loop == v:
		return s.enterLoop(v, s.join(v.outer, v.PC, edges))
	case len(edges) > 1 || e.changed || e.node.Deopt == nil || e.node.Preheader != s.preheaderOf(v):
		return s.join(v, v.PC, edges)
	default:
		s.Node = e.node
		return e
	}
}

func (s *stitcher) preheaderOf(v *vertex) *ir.Node {
	if v.loop == nil {
		return nil
	}
	return s.loops[v.loop].preheader
}

func (s *stitcher) enterLoop(header *vertex, before *edge) *edge {
	// The node before the preheader has the phis, so that the preheader's checks can be anywhere in it.
	before = s.join(header.outer, header.PC, []*edge{before})
	before.node.EveryRound = before.node.EveryRound && header.outer != nil && s.everyRound(header, header.outer)
	l := &loop{preheader: before.node}
	s.loops[header] = l
	l.header = s.newNode(before.node, header, header.PC)
	l.header.Burns = true
	written, wholly := map[register]bool{}, map[register]bool{}
	for _, v := range header.members {
		last := map[register]*ir.Value{}
		eachWritten(v.Block, func(r register, value *ir.Value) {
			low := register{r.vector, r.index - 1}
			written[r], last[r] = true, value
			wholly[low] = wholly[low] || last[low] == value && value.Type == ir.I64 || r.vector && last[low] != nil && ir.Joins(last[low], value)
		})
		if v.parks() {
			s.newEra(l.header)
		}
	}
	l.full = s.keepFull(header, before.state, written)
	e := &edge{node: l.header, state: slices.Clone(before.state), empty: true}
	for i, r := range s.list {
		if written[r] {
			e.state[i] = nil
		}
	}
	l.phis = s.makePhis(e.state, header.PC, func(i int) bool { return written[s.list[i]] }, func(i int) bool { return wholly[s.list[i]] })
	s.connect(before, l.header, l.phis)
	s.mark(e, header.PC)
	return e
}

func (s *stitcher) everyRound(v, header *vertex) bool {
	return !slices.ContainsFunc(header.latches, func(latch *vertex) bool { return !v.dominates(latch) })
}

// visit puts a vertex's block on an edge, and sends that on.
func (s *stitcher) visit(v *vertex, e *edge) {
	if e = s.guard(v, e); e == nil {
		return
	}
	if mask := s.mask(e.state); !s.suits(e, v, mask) {
		if !e.empty {
			e = s.join(v, v.PC, []*edge{e})
		}
		e.node.Active = nil
		if v.Active != nil && mask.Op != ir.Const {
			e.node.Active, e.node.Sparse = mask, v.sparse()
		}
	}
	exit := s.inline(v, e)
	switch s.unmerge(v, e); {
	case v.leaves():
		s.leave(e, exit, v.Block)
	case exit.Kind == ir.Branch:
		s.branch(v, e, exit)
	case exit.Kind == ir.Jump:
		s.send(v, 0, e)
	case s.NoParks || v.next[0] == nil:
		s.leave(e, exit, v.Block)
	default:
		s.park(v, e, exit)
	}
}

// suits says whether a block can go in an edge's node as that is: one that computes all lanes, or at least the block's.
func (s *stitcher) suits(e *edge, v *vertex, mask *ir.Value) bool {
	const few = 8
	vectors := v.vectors()
	switch active := e.node.Active; {
	case vectors == 0:
		return true
	case e.empty:
		return false
	case active == nil:
		return v.Active == nil || mask.Op == ir.Const || vectors <= few || v.dense()
	default:
		return v.Active != nil && within(mask, active, 8)
	}
}

// sparse says that the lanes of the wave that was watched were few, and near each other.
func (v *vertex) sparse() bool {
	return 64-bits.LeadingZeros64(v.Mask)-bits.TrailingZeros64(v.Mask) <= v.Lanes/4
}

// dense says that they were all over the wave, so that no slice could have been skipped.
func (v *vertex) dense() bool {
	const together = 16
	for lane := 0; lane < v.Lanes; lane += together {
		if v.Mask>>lane&(1<<together-1) == 0 {
			return false
		}
	}
	return true
}

// vectors is how many varying values a block computes.
func (v *vertex) vectors() (n int) {
	for _, value := range v.Values {
		if !value.Uniform && value.Op != ir.GetVector {
			n++
		}
	}
	return n
}

// within says that one mask has no lane that another lacks.
func within(mask, outer *ir.Value, depth int) bool {
	in := func(i int) bool { return within(mask.Args[i], outer, depth-1) }
	switch {
	case mask.Type == outer.Type && ir.Implies(mask, outer), mask.IsConst(0), outer.Op == ir.Pack && outer.Args[1].IsConst(0) && mask == outer.Args[0]:
		return true
	case depth == 0:
	case mask.Op == ir.And:
		return in(0) || in(1)
	case mask.Op == ir.AndNot, mask.Op == ir.Lo && outer.Op == ir.Pack && outer.Args[1].IsConst(0), mask.Op == ir.Pack && mask.Args[1].IsConst(0):
		return in(0)
	case mask.Op == ir.Or, mask.Op == ir.Xor:
		return in(0) && in(1)
	}
	return false
}

// guard gives the edge on which a vertex's guards hold, if there is one. The other waves go to its next version, or deoptimise.
func (s *stitcher) guard(v *vertex, e *edge) *edge {
	s.PC, s.Guess = v.PC, ir.Version
	all := s.Bool(true)
	conditions := make([]*ir.Value, len(v.Guards))
	for i, g := range v.Guards {
		x := s.And(s.read(e.state, register{index: g.Word}, g.Type), s.Const(g.Type, g.Mask))
		conditions[i] = s.Xor(s.Eq(x, s.Const(g.Type, g.Want)), s.Bool(!g.Equal))
		all = s.And(all, conditions[i])
	}
	switch other := v.next[otherwise]; {
	case other != nil && all.IsConst(0):
		s.send(v, otherwise, e)
		return nil
	case other != nil && all.Op != ir.Const:
		sides := s.fork(v, e, all)
		s.send(v, otherwise, sides[1])
		e = s.join(v, v.PC, sides[:1])
	case all.IsConst(0) || all.Op != ir.Const && s.Doubted(v.PC, ir.Version):
		sides := s.fork(v, e, all)
		sides[1].node.Rare, sides[1].node.Unguessed = true, true
		s.leave(sides[1], ir.Exit{Kind: ir.Jump, Next: v.PC}, nil)
		e = s.join(v, v.PC, sides[:1])
	default:
		for i, g := range v.Guards {
			if g.Word == wave.Exec && g.Equal && e.lastRequire != nil && e.lastRequire.Node == e.node {
				s.Retract(e.lastRequire) // that all lanes are active says more
			}
			s.Require(conditions[i])
		}
	}
	for _, g := range v.Guards {
		if g.Equal && g.Mask == g.Type.Ones() {
			s.write(e.state, register{index: g.Word}, s.Const(g.Type, g.Want))
		}
	}
	e.lastRequire = nil
	return e
}

// inline makes a block's values again at the end of an edge, and gives its exit.
func (s *stitcher) inline(v *vertex, e *edge) ir.Exit {
	mapped := make([]*ir.Value, len(v.Values))
	var args []*ir.Value
	// read is what a value has in the lanes that the block computes.
	mask := s.mask(e.state)
	read := func(old *ir.Value) *ir.Value {
		if old.Op == ir.GetVector && v.Active != nil {
			return s.inLanes(mapped[old.ID], s.Unballot(mask))
		}
		return mapped[old.ID]
	}
	// whole is what it has in all.
	whole := func(old *ir.Value) *ir.Value {
		if old.Op == ir.Pack {
			return s.Pack(mapped[old.Args[0].ID], mapped[old.Args[1].ID])
		}
		return mapped[old.ID]
	}
	for i, old := range v.Values {
		switch old.Op {
		case ir.GetScalar, ir.GetVector:
			r := register{old.Op == ir.GetVector, uint32(old.Imm)}
			mapped[i] = s.read(e.state, r, old.Type)
			s.sampleStart(r, mapped[i], old.Seen)
			noteSample(mapped[i], old.Seen)
		case ir.Result:
			mapped[i] = mapped[old.Args[0].ID].Results[old.Imm]
		default:
			args = args[:0]
			for _, a := range old.Args {
				args = append(args, read(a))
			}
			if old.Op == ir.Merge {
				args[2] = whole(old.Args[2])
			}
			mapped[i], e.changed = s.Remake(old, args), e.changed || old.Op.Changes()
		}
	}
	for _, p := range v.Puts {
		s.write(e.state, register{p.Vector, p.Index}, mapped[p.Value.ID])
	}
	exit := v.Exit
	if e.empty = e.empty && v.vectors() == 0; exit.Value != nil {
		exit.Value = mapped[exit.Value.ID]
	}
	return exit
}

// fork ends an edge's node with an If, and gives the edges for true and false.
func (s *stitcher) fork(v *vertex, e *edge, condition *ir.Value) []*edge {
	n := e.node
	n.Ending, n.Cond, s.region.Nodes = ir.If, condition, append(s.region.Nodes, n)
	sides := make([]*edge, 2)
	for i := range sides {
		n.Next[i] = s.newNode(n, v, n.PC)
		n.Next[i].Preds, n.Next[i].EveryRound = []*ir.Node{n}, false
		sides[i] = &edge{node: n.Next[i], state: slices.Clone(e.state), empty: true}
	}
	return sides
}

func (s *stitcher) branch(v *vertex, e *edge, exit ir.Exit) {
	s.PC, s.Guess = v.lastPC(), ir.Direction
	ways := [...]*ir.Value{s.Not(exit.Value), exit.Value}
	for which, taken := range ways {
		if other := 1 - which; taken.IsConst(ir.I32.Ones()) || v.never[other] && !e.changed && !v.endsLoop(other) && !taken.IsConst(0) {
			if check := s.Require(taken); exit.Skips && which == 0 {
				e.lastRequire = check
			}
			s.send(v, which, e)
			return
		}
	}
	if s.convert(v, e, exit) {
		s.send(v, 1, e)
		return
	}
	for i, side := range s.fork(v, e, exit.Value) {
		s.send(v, 1-i, side)
	}
}

// endsLoop says whether a way that has no vertex seems to lead out of the loop that v is in.
func (v *vertex) endsLoop(which int) bool {
	pc := v.Exit.Targets()[which]
	return v.loop != nil && (v.next[1-which] == v.loop || !slices.ContainsFunc(v.loop.members, func(m *vertex) bool { return m.lastPC() >= pc }))
}

// send takes an edge along one of a vertex's ways.
func (s *stitcher) send(v *vertex, which int, e *edge) {
	switch next := v.next[which]; {
	case next == nil:
		e.node.Rare = e.node.Deopt == nil && len(e.node.Preds) == 1 && e.node.Preds[0].Ending == ir.If
		s.leave(e, ir.Exit{Kind: ir.Jump, Next: v.Exit.Targets()[which]}, v.Block)
	case next.dominates(v):
		s.confirmFull(next, e.state)
		s.connect(e, s.loops[next].header, s.loops[next].phis)
	default:
		s.arrived[next] = append(s.arrived[next], e)
	}
}

func (s *stitcher) park(v *vertex, e *edge, exit ir.Exit) {
	n := e.node
	n.Ending, n.Exit, s.region.Nodes = ir.Park, exit, append(s.region.Nodes, n)
	n.Puts = s.puts(e.state, func(r register) bool { return r == register{index: wave.Arrivals} && exit.Kind == ir.Wait })
	n.Next[0] = s.newNode(n, v, exit.Next)
	n.Next[0].Preds = []*ir.Node{n}
	s.newEra(n.Next[0])
	s.send(v, 0, &edge{node: n.Next[0], state: e.state, empty: true})
}
