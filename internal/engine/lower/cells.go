package lower

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/target"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file gives a cell to each varying value that outlives its stage. It goes through the nodes in
// order, and tries to put a value where it is going: in the cell of its phi, or in its register.

// cell is memory for one dword of each lane: a register of the wave, a spare vector of it, or part of the frame.
type cell struct {
	mem
	// free says that it may be given out, when it holds no live value.
	free   bool
	holder *ir.Value
	// variables has one for each slice, if any stage that is written out uses the cell.
	variables []reg
}

func (c *cell) inWave() bool { return c.Base == target.Wave }

func (c *cell) word() interp.Word {
	if c.inWave() {
		return interp.Word{Area: interp.InWave, Varying: true, At: uint32(c.Disp / 4)}
	}
	return interp.Word{Area: interp.InFrame, Varying: true, At: uint32(c.Disp / 4)}
}

type cells struct {
	byRegister map[uint32]*cell
	inWave     []*cell // that may be given out, best first
	inFrame    []*cell
	held       []*cell
	panel      panel
}

func (l *lowering) register(index uint32) *cell {
	c := l.byRegister[index]
	if c == nil {
		c = &cell{mem: word(wave.VectorWord(index, l.lanes))}
		l.byRegister[index] = c
	}
	return c
}

func (l *lowering) assignCells() {
	l.byRegister = map[uint32]*cell{}
	for i := 0; l.region.Hot && i < wave.SpareVectors(l.linker.Spare, l.lanes); i++ {
		l.inWave = append(l.inWave, &cell{mem: word(l.linker.Spare + uint32(2*wave.SpareScalars+i*l.lanes)), free: true})
	}
	for _, index := range slices.Backward(l.region.Overwritten) {
		l.register(index).free = true
		l.inWave = append(l.inWave, l.register(index))
	}
	for _, v := range l.region.Values {
		if v.Op == ir.GetVector {
			l.of(v).cells[0] = l.register(uint32(v.Imm))
		}
	}
	for i := range l.nodes {
		l.assignNode(&l.nodes[i])
	}
	for i := range l.nodes {
		n := &l.nodes[i]
		n.skips = n.skips && l.mergesInPlace(n)
		for _, s := range slices.Concat(n.stages, n.edges[:]) {
			if s != nil && s.unrolled {
				l.makeVariables(s)
			}
		}
	}
}

func (l *lowering) occupy(v *ir.Value) {
	for _, c := range l.of(v).cells {
		if c != nil {
			c.holder, l.held = v, append(l.held, c)
		}
	}
}

func (l *lowering) vacate(v *ir.Value) {
	for _, c := range l.of(v).cells {
		if c != nil && c.holder == v {
			c.holder = nil
		}
	}
}

func (l *lowering) assignNode(n *node) {
	for _, c := range l.held {
		c.holder = nil
	}
	l.held = l.held[:0]
	l.each(n.liveIn, l.occupy)
	for _, phi := range n.Phis {
		if !phi.Uniform {
			l.assign(phi)
		}
	}
	// dying holds, for each stage, the values whose cells its outputs may have. Those of the last entry are never used.
	dying, last := make([][]*ir.Value, len(n.stages)+1), map[*ir.Value]int{}
	for _, s := range n.stages {
		for _, v := range s.inputs {
			if last[v] = s.index; s.single != nil && !l.addsInPlace(s, v) {
				last[v]++
			}
		}
	}
	if n.lastCheck >= 0 {
		l.each(l.nodeOf(n.Deopt).liveIn, func(v *ir.Value) { last[v] = max(last[v], n.lastCheck+1) })
	}
	release := func(v *ir.Value) {
		if !v.Uniform && !n.liveOut.has(v) {
			dying[last[v]] = append(dying[last[v]], v)
		}
	}
	l.each(n.liveIn, release)
	for _, v := range n.Phis {
		release(v)
	}
	for _, s := range n.stages {
		for _, v := range dying[s.index] {
			l.vacate(v)
		}
		for _, v := range s.outputs {
			l.assign(v)
			last[v] = max(last[v], s.index+1)
			release(v)
		}
	}
}

// addsInPlace says that a stage is a matrix product that reads v only as one addend, so that the sum can replace it.
// No other result takes the cell, since each prefers its own addend's.
func (l *lowering) addsInPlace(s *stage, v *ir.Value) bool {
	p, ok := s.single.Aux.(*ir.Product)
	at := slices.Index(s.inputs, v)
	return ok && l.hasRoutine(p) && at < p.Sums && !slices.Contains(s.inputs[at+1:], v)
}

// oldOf is the value whose place v takes, if any: the contents that it merges, or the addend of its sum.
func (l *lowering) oldOf(v *ir.Value) *ir.Value {
	s := l.stageOf(v)
	switch {
	case v.Op == ir.Merge:
		for v.Op == ir.Merge && l.of(v).stage == s {
			v = v.Args[2]
		}
		return v
	case v.Op == ir.Result && v.Args[0].Op == ir.MatMul:
		return s.inputs[v.Imm]
	}
	return nil
}

func (l *lowering) assign(v *ir.Value) {
	x := l.of(v)
	var wanted [][2]*cell
	if old := l.oldOf(v); old != nil {
		wanted = append(wanted, l.of(old).cells)
	}
	wanted = append(wanted, x.preferred)
	for phi, hops := x.leader, 0; phi != nil && hops < 4; phi, hops = l.of(phi).leader, hops+1 {
		wanted = append(wanted, l.of(phi).cells, l.of(phi).preferred)
		x.parked, x.wish = x.parked || l.of(phi).parked && hops == 0, max(x.wish, l.of(phi).wish)
	}
	for _, a := range v.Args {
		if v.Op == ir.Phi {
			wanted = append(wanted, l.of(a).cells)
		}
	}
	if x.wish != 0 && v.Type == ir.I32 {
		wanted = append(wanted, [2]*cell{l.register(x.wish - 1)})
	}
	for i := range int(v.Type) {
		x.cells[i] = l.choose(v, wanted, i)
		l.occupy(v)
	}
	if x.leader != nil && l.of(x.leader).preferred[0] == nil {
		l.of(x.leader).preferred = x.cells
	}
}

func (l *lowering) choose(v *ir.Value, wanted [][2]*cell, half int) *cell {
	parked, s := l.of(v).parked, l.stageOf(v)
	suits := func(c *cell) bool {
		if c == nil || !c.free || c.holder != nil || parked && !c.inWave() {
			return false
		}
		// A sum may overwrite its own addend, but no other.
		return s == nil || s.single == nil || !slices.ContainsFunc(s.inputs, func(in *ir.Value) bool { return in != l.oldOf(v) && l.of(in).cells[0] == c })
	}
	for _, cells := range wanted {
		if suits(cells[half]) {
			return cells[half]
		}
	}
	from := l.inFrame
	if parked {
		from = l.inWave
	}
	// A cell that the stage also reads could not be written until that is done.
	unread := func(c *cell) bool {
		return suits(c) && (parked || s == nil || !slices.ContainsFunc(s.inputs, func(in *ir.Value) bool { return slices.Contains(l.of(in).cells[:], c) }))
	}
	if i := slices.IndexFunc(from, unread); i >= 0 {
		return from[i]
	}
	at := cellsAt + 4*l.lanes*len(l.inFrame)
	if parked || at+4*l.lanes > 4*interp.FrameWords {
		panic(failure{ErrNoRoom})
	}
	l.inFrame = append(l.inFrame, &cell{mem: field(uintptr(at)), free: true})
	return l.inFrame[len(l.inFrame)-1]
}

// mergesInPlace says that the slices which a node's stages skip will hold the old contents of all that they merge.
func (l *lowering) mergesInPlace(n *node) bool {
	for _, s := range n.stages {
		for _, v := range s.outputs {
			if v.Op != ir.Merge {
				continue
			}
			old := l.oldOf(v)
			if from := l.stageOf(old); l.of(old).cells != l.of(v).cells && (old.Node != n.Node || from == nil || from.all || old.Op == ir.Merge) {
				return false
			}
		}
	}
	return true
}

// destination gives the cells that a move writes.
func (l *lowering) destination(m *move) [2]*cell {
	if m.phi != nil {
		return l.of(m.phi).cells
	}
	return [2]*cell{l.register(m.register)}
}

// idle says that a move's value is in place already.
func (l *lowering) idle(m *move) bool {
	return l.of(m.from).cells == l.destination(m) && !l.of(m.from).split
}

func (l *lowering) makeVariables(s *stage) {
	use := func(cells [2]*cell) {
		for _, c := range cells {
			for i := 0; c != nil && len(c.variables) < l.slices(); i++ {
				c.variables = append(c.variables, l.VectorVariable(c.Plus(int32(4*l.width*i))))
			}
		}
	}
	if s.single == nil {
		for _, v := range slices.Concat(s.inputs, s.outputs) {
			if len(s.values) > 0 {
				use(l.of(v).cells)
			}
		}
	} else if s.single.Op == ir.Shuffle && len(s.outputs) > 0 {
		use(l.of(s.single).cells)
	}
	for i := range s.moves {
		if m := &s.moves[i]; !l.idle(m) {
			use(l.destination(m))
			l.eachLeaf(m.from, func(v *ir.Value) { use(l.of(v).cells) })
		}
	}
}

// flush makes sure that the memory of some values' cells holds them.
func (l *lowering) flush(values ...*ir.Value) {
	for _, v := range values {
		l.eachVariable(l.of(v).cells, l.Flush)
	}
}

// forget says that some values have been written to the memory of their cells.
func (l *lowering) forget(values ...*ir.Value) {
	for _, v := range values {
		l.eachVariable(l.of(v).cells, l.Forget)
	}
}

func (l *lowering) eachVariable(cells [2]*cell, visit func(reg)) {
	for _, c := range cells {
		for i := 0; c != nil && i < len(c.variables); i++ {
			visit(c.variables[i])
		}
	}
}
