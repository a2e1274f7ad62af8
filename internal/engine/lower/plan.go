package lower

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file divides each node into stages.

// stage is a loop over the slices of a wave, or else one operation that needs no slice or all at once.
type stage struct {
	index  int
	single *ir.Value
	// values are computed for each slice, in order. Patterned loads and stores are among them.
	values []*ir.Value
	// moves are made after that, all at once.
	moves []move
	// inputs are the values of other stages whose cells it reads, and outputs its own that get a cell.
	inputs, outputs []*ir.Value
	// unrolled says that it is written out slice by slice, and all that it covers every slice.
	unrolled, all bool
	checks        bool
	blends        bool // it is a store whose other lanes store what is there
}

// move sets a phi, or a vector register of the wave.
type move struct {
	from     *ir.Value
	phi      *ir.Value
	register uint32
}

const (
	// maxStage bounds a stage's values, so that the CPU can overlap its rounds.
	maxStage = 40
	// A stage that has more than fewLive values under way goes on, up to maxWideStage.
	fewLive, maxWideStage = 10, 6 * maxStage
)

// recomputed says that a varying value never has a cell, because each stage that needs it makes it again.
func (l *lowering) recomputed(v *ir.Value) bool {
	switch {
	case v.Uniform || l.of(v).stage != nil:
		return false
	case v.Op == ir.Pack:
		return !loadedTogether(v) && !l.of(v).invariant
	}
	return v.Op == ir.Lo || v.Op == ir.Hi || v.Cheap()
}

// loadedTogether says that the halves of a Pack are neighbours from one load with a pattern, in which they are whole.
func loadedTogether(v *ir.Value) bool {
	lo, hi := v.Args[0], v.Args[1]
	return lo.Op == ir.Result && hi.Op == ir.Result && lo.Args[0] == hi.Args[0] && lo.Node == v.Node && sliced(lo.Args[0])
}

func patternOf(v *ir.Value) []int32 {
	if a, ok := v.Aux.(*ir.Access); ok {
		return a.Pattern
	}
	return nil
}

// sliced says that a value is an access that is made slice by slice.
func sliced(v *ir.Value) bool { return patternOf(v) != nil || v.Op == ir.Load && indexed(v) }

// eachInput visits the values that must exist for v to be computed.
func (l *lowering) eachInput(v *ir.Value, visit func(*ir.Value)) {
	for _, a := range v.Args {
		l.eachLeaf(a, visit)
	}
}

// eachLeaf visits v or, if it is recomputed, what it is made of.
func (l *lowering) eachLeaf(v *ir.Value, visit func(*ir.Value)) {
	if l.recomputed(v) {
		l.eachInput(v, visit)
	} else {
		visit(v)
	}
}

// bySlice says that a value is computed in a loop over slices.
func (l *lowering) bySlice(v *ir.Value) bool {
	return v.Op == ir.Ballot || !v.Uniform && (v.Op == ir.Require || v.Op.Elementwise() && l.Has(v.Op))
}

// planner makes stages as long as it can: other operations go before the open stage
// if they do not depend on it, and pure uniform ones that do wait for its end.
type planner struct {
	*lowering
	open    *stage
	readers []int32     // of each value, that have yet to be added
	size    int         // of the open stage, less its loads
	waiting []*ir.Value // to follow it
	unread  []*ir.Value // loads that go in the first stage that needs them
}

// These stand for the stages of the values that are waiting, and unread.
var waiting, unread = new(stage), new(stage)

func (l *lowering) plan() {
	l.findInvariantPairs()
	l.chooseForms()
	readers := l.countReaders()
	for i := range l.nodes {
		n := &l.nodes[i]
		l.node = n
		p := planner{lowering: l, open: new(stage), readers: readers}
		if n.skips {
			p.keepOld()
		}
		for _, v := range n.Values {
			if !v.Op.Homed() && v.Op != ir.Result && !l.recomputed(v) {
				p.add(v)
			}
			for _, a := range v.Args {
				if int(a.ID) < len(readers) {
					readers[a.ID]--
				}
			}
		}
		p.readAll()
		p.close()
		l.planEdges(n)
	}
	for i := range l.nodes {
		n := &l.nodes[i]
		for _, s := range slices.Concat(n.stages, n.edges[:]) {
			if s != nil {
				l.findInputs(s)
			}
		}
	}
}

// findInvariantPairs marks each Pack that a loop uses and does not change. It is made once, and not in each round.
func (l *lowering) findInvariantPairs() {
	for _, v := range l.region.Values {
		for _, a := range v.Args {
			if a.Op == ir.Pack && !a.Cheap() && v.Op != ir.Phi && !v.Node.Rare && a.Node.Active == nil && depth(v.Node.Preheader) > depth(a.Node.Preheader) && a.Node.Era == v.Node.Era {
				l.of(a).invariant = true
			}
		}
	}
}

// keepOld gives a cell to the old contents of each Merge that have none, since the slices that are skipped must hold them.
func (p *planner) keepOld() {
	for _, v := range p.node.Values {
		if old := v.Args; v.Op == ir.Merge && (old[2].Uniform || p.recomputed(old[2])) {
			ready := true
			p.eachLeaf(old[2], func(a *ir.Value) { ready = ready && (a.Node != v.Node || a.Op.Homed()) })
			if ready {
				old[2] = p.lowering.add(ir.Splat, v.Type, old[2])
				p.join(old[2])
			}
		}
	}
	p.open.all = true
	p.close()
}

func (p *planner) add(v *ir.Value) {
	needsOpen, needsEnd := false, false
	needs := func(a *ir.Value) {
		at := p.stageOf(a)
		needsOpen = needsOpen || at == p.open || at == waiting || at == unread
		needsEnd = needsEnd || at == waiting || at == p.open && a.Uniform
	}
	if v.Op == ir.Load && indexed(v) {
		p.gather(v)
		return
	}
	if data := v.Args[min(ir.ArgData, len(v.Args)):]; indexed(v) && v.Op == ir.Atomic && len(data) == 1 && data[0].Op == ir.Splat && data[0].Args[0].Uniform {
		data[0] = data[0].Args[0] // as when counting
	}
	if !p.bySlice(v) && patternOf(v) == nil {
		p.giveCells(v)
		for _, a := range p.operands(v) {
			needs(a)
		}
	}
	p.eachInput(v, needs)
	switch {
	case v.Op == ir.Load && patternOf(v) != nil && (p.node.unrolled || p.periodic(v)):
		if needsOpen {
			p.close()
		}
		p.of(v).stage, p.unread = unread, append(p.unread, v)
	case p.bySlice(v):
		if needsEnd || p.full() {
			p.close()
		}
		p.join(v)
	case needsOpen && v.Uniform && (v.Op.Elementwise() || v.Op == ir.Require):
		p.of(v).stage, p.waiting = waiting, append(p.waiting, v)
	default:
		if p.eachInput(v, p.read); v.Op.Changes() {
			p.readAll()
		}
		if needsOpen || v.Op.Changes() || v.Op == ir.Consult {
			p.close()
		}
		p.alone(v)
	}
}

// gather adds an indexed load, in a later stage than its indices and their check.
func (p *planner) gather(v *ir.Value) {
	if p.giveCells(v); p.recomputed(v.Args[ir.ArgLow]) {
		v.Args[ir.ArgLow] = p.of(v.Args[ir.ArgLow]).copies[0]
	}
	p.read(v.Args[ir.ArgLow])
	if p.open.checks || len(p.waiting) > 0 || p.stageOf(v.Args[ir.ArgLow]) == p.open {
		p.close()
	}
	p.of(v).stage, p.unread = unread, append(p.unread, v)
}

// countReaders counts them for each value, in its own node.
func (l *lowering) countReaders() []int32 {
	readers := make([]int32, len(l.values))
	for _, v := range l.region.Values {
		for _, a := range v.Args {
			if a.Node == v.Node && v.Op != ir.Phi {
				readers[a.ID]++
			}
		}
	}
	return readers
}

// full says that the open stage should end. It goes on while it has so many values under way that storing them would cost more than it gains.
func (p *planner) full() bool {
	if p.size < maxStage || p.size >= maxWideStage {
		return p.size >= maxStage
	}
	live := 0
	for _, v := range p.open.values {
		if int(v.ID) < len(p.readers) && p.readers[v.ID] > 0 {
			live += int(v.Type)
		}
	}
	return live <= fewLive
}

// stageOf is the stage of a value or, for a Result, of its operation.
func (l *lowering) stageOf(v *ir.Value) *stage {
	if v.Op == ir.Result {
		v = v.Args[0]
	}
	return l.of(v).stage
}

// join puts a value in the open stage.
func (p *planner) join(v *ir.Value) {
	p.eachInput(v, p.read)
	s := p.open
	p.of(v).stage, s.values, s.checks, p.size = s, append(s.values, v), s.checks || v.Op == ir.Require, p.size+max(int(v.Type), 1)
}

// read brings the load that gives a value into the open stage, if it has yet to be made.
func (p *planner) read(v *ir.Value) {
	if v.Op == ir.Result {
		v = v.Args[0]
	}
	if p.of(v).stage == unread {
		p.of(v).stage, p.open.values = p.open, append(p.open.values, v)
	}
}

func (p *planner) readAll() {
	for _, v := range p.unread {
		if p.full() && p.of(v).stage == unread {
			p.close()
		}
		p.size += len(v.Results)
		p.read(v)
	}
	p.unread = nil
}

// giveCells makes sure that an operation which works on whole vectors finds its varying arguments in memory.
// An I64 is there in halves.
func (p *planner) giveCells(v *ir.Value) {
	for _, a := range v.Args {
		if a.Uniform || a.Type == ir.Void || a.Type == ir.I32 && !p.recomputed(a) {
			continue
		}
		if known := p.of(a).copies[0]; known != nil && known.Node == v.Node {
			continue
		}
		for i := range int(a.Type) {
			from := a
			if a.Type == ir.I64 {
				from = p.lowering.add([...]ir.Op{ir.Lo, ir.Hi}[i], ir.I32, a)
			}
			twin := p.lowering.add(ir.Splat, ir.I32, from)
			p.of(twin).stage = waiting // so that it is not taken for one that is recomputed
			p.of(a).copies[i] = twin
			p.add(twin)
		}
	}
}

// alone gives an operation a stage of its own. A patterned access that gets one is still done slice by slice.
func (p *planner) alone(v *ir.Value) {
	s := &stage{single: v, checks: v.Op.Checks(), unrolled: p.node.unrolled}
	switch {
	case patternOf(v) != nil:
		s.single, s.values, s.unrolled = nil, []*ir.Value{v}, s.unrolled || !p.periodic(v)
		s.all = s.unrolled
	case v.Op == ir.Shuffle && v.Args[1].Op == ir.Table:
		s.unrolled = true
	}
	if p.of(v).stage = s; !v.Uniform && v.Type == ir.I64 {
		p.of(v).split = true
	}
	if s.single != nil {
		s.inputs = p.operands(v)
	}
	p.append(s)
}

// operands lists the values whose cells an operation on whole vectors reads, in the order of its arguments.
func (p *planner) operands(v *ir.Value) (all []*ir.Value) {
	for _, a := range v.Args {
		switch {
		case a.Uniform, a.Type == ir.Void:
		case a.Type == ir.I64 || p.recomputed(a):
			all = append(all, p.of(a).copies[:a.Type]...)
		default:
			all = append(all, a)
		}
	}
	return all
}

func (p *planner) append(s *stage) {
	n := p.node
	if s.index, n.stages = len(n.stages), append(n.stages, s); s.checks {
		n.lastCheck = s.index
	}
}

func (p *planner) close() {
	if s := p.open; len(s.values) > 0 {
		s.unrolled = p.node.unrolled
		p.append(s)
	}
	p.open, p.size = new(stage), 0
	for _, v := range p.waiting {
		p.alone(v)
	}
	p.waiting = p.waiting[:0]
}

// planEdges makes the stages that set the varying phis of a node's successors, or the wave's vector registers.
func (l *lowering) planEdges(n *node) {
	for i, next := range n.Successors() {
		s := &stage{all: true, unrolled: n.unrolled}
		for _, phi := range next.Phis {
			if from := phi.Args[n.Position(next)]; !phi.Uniform {
				s.moves = append(s.moves, move{from: from, phi: phi})
				l.follow(from, phi, 0)
			}
		}
		n.edges[i] = s
	}
	if n.Ending == ir.Leave {
		s := &stage{all: true, unrolled: n.unrolled}
		for _, p := range n.Puts {
			if p.Vector && (p.Value.Op != ir.GetVector || p.Value.Imm != uint64(p.Index)) {
				s.moves = append(s.moves, move{from: p.Value, register: p.Index})
				l.follow(p.Value, nil, p.Index+1)
			}
		}
		n.edges[0] = s
	}
}

// follow notes where a value goes, so that it and the old contents that it merges can be in that place from the start.
func (l *lowering) follow(v, phi *ir.Value, wish uint32) {
	for {
		if x := l.of(v); phi != nil && x.leader == nil {
			x.leader = phi
		} else if phi == nil && x.wish == 0 {
			x.wish = wish
		}
		if v.Op != ir.Merge {
			return
		}
		v = v.Args[2]
	}
}

// findInputs lists the values that a stage reads from cells, and has their own stages put them there.
func (l *lowering) findInputs(s *stage) {
	note := func(a *ir.Value) {
		switch x := l.of(a); {
		case a.Uniform:
			x.onVectors = true
		case a.Type != ir.Void && l.stageOf(a) != s && x.mark != s:
			x.mark, s.inputs = s, append(s.inputs, a)
		}
	}
	for _, v := range s.values {
		for i, a := range v.Args {
			if !v.Op.Accesses() || i >= ir.ArgData || i == ir.ArgLow && indexed(v) {
				l.eachLeaf(a, note)
			}
		}
	}
	for _, m := range s.moves {
		l.eachLeaf(m.from, note)
	}
	for _, a := range s.inputs {
		if from := l.stageOf(a); from != nil && !slices.Contains(from.outputs, a) {
			from.outputs = append(from.outputs, a)
		}
	}
}
