package lower

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/target"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file emits a loop over slices. One slice's operations mostly wait for each other,
// so a round does several slices, operation by operation, if their values fit in registers.

// sweep is a stage that is being emitted.
type sweep struct {
	*lowering
	*stage
	moves  []move      // those of the stage that are not idle
	values []*ir.Value // its values, in the order of their code
	rolled bool        // each round starts at target.Lane
	ways   int
	first  int // the round's first slice, counting from target.Lane if it is rolled

	known   []*ir.Value    // the values that have a slot
	results []target.Slice // for each slot, and each way
	uniform map[*ir.Value]target.Slice
	// sums gathers the bits of each Ballot, and the conditions of each Require.
	sums map[*ir.Value]reg
	// lastRead is, for each cell that the stage reads, the index of the last value to do so. The moves come after them all.
	lastRead map[*cell]int
	at       int // the index of the value that is being computed
	delayed  []write
}

// write is one to a cell that the stage also reads, which so waits for that.
type write struct {
	to  *cell
	way int
	x   reg
}

// sweep emits:
//
//	broadcast the uniform inputs
//	for each round:  read the inputs' cells;  compute;  write the outputs' cells
//	go to Deopt unless all that is required holds
func (l *lowering) sweep(s *stage) {
	moves := slices.DeleteFunc(slices.Clone(s.moves), func(m move) bool { return l.idle(&m) })
	if len(s.values)+len(moves) == 0 {
		return
	}
	w := &sweep{lowering: l, stage: s, uniform: map[*ir.Value]target.Slice{}, sums: map[*ir.Value]reg{}}
	w.moves, w.values = moves, s.values
	skips := l.node.skips && !s.all
	read := w.slicesRead()
	w.ways = w.chooseWays(skips)
	w.rolled = !s.unrolled && (skips || w.ways < read)
	w.prepare()
	w.findLastReads()
	switch {
	case skips && l.region.Hot && !l.node.Sparse:
		l.eachSlice(l.Const(0), l.number(l.lanes-1), w.ways*l.width, func() { l.unlessIdle(w.round) })
	case skips:
		l.findActiveRange()
		l.eachSlice(l.node.first, l.node.last, w.ways*l.width, w.round)
	case w.rolled:
		l.eachSlice(l.Const(0), l.number(read*l.width-1), w.ways*l.width, w.round)
	default:
		for ; w.first < read; w.first += w.ways {
			w.round()
		}
	}
	w.finish()
}

// skippedTogether is how many lanes a node that is not sparse skips at once.
const skippedTogether = 16

// granule is how many slices the stages of a node that skips some take or leave together.
func (l *lowering) granule() int {
	if l.region.Hot && !l.node.Sparse {
		return max(skippedTogether/l.width, 1)
	}
	return 1
}

// unlessIdle emits a round that is skipped if its granule has no active lane. The CPU predicts that branch, so the round need not wait for the mask.
func (l *lowering) unlessIdle(round func()) {
	lanes, idle := l.granule()*l.width, l.NewLabel()
	first := l.long(ir.And, target.Lane, l.number(-lanes))
	l.JumpIf(holds(ir.Eq, l.long(ir.And, l.long(ir.Shr, l.scalar(l.node.Active), first), l.Const(wave.AllLanes(lanes))), l.Const(0)), idle)
	round()
	l.Bind(idle)
}

func (l *lowering) findActiveRange() {
	if n := l.node; n.first == 0 {
		n.first, n.last = l.activeRange(l.scalar(n.Active), l.granule()*l.width)
		n.last = l.long(ir.Or, n.last, l.number(l.granule()*l.width-1))
	}
}

// chooseWays is how many slices a round should do.
func (w *sweep) chooseWays(skips bool) int {
	ways := min(4, w.slices())
	switch {
	case !w.region.Hot || w.node.Rare:
		return 1 // which is the quickest to compile
	case skips:
		ways = w.granule()
	case w.unrolled:
		ways = w.slices()
	}
	pressure := w.order()
	for ways > 1 && ways*pressure > w.registers-2 {
		ways /= 2
	}
	return ways
}

// prepare emits what comes before the loop.
func (w *sweep) prepare() {
	note := func(a *ir.Value) {
		if a.Uniform {
			w.slice(a, 0)
		}
	}
	var walk func(v *ir.Value)
	walk = func(v *ir.Value) {
		for i, a := range v.Args {
			switch {
			case v.Op == ir.Unballot, v.Op.Accesses() && i < ir.ArgData:
			case w.recomputed(a):
				walk(a)
			default:
				note(a)
			}
		}
	}
	for _, v := range w.values {
		if indexed(v) {
			w.flush(v.Args[ir.ArgLow])
		}
		if walk(v); w.rolled && v.Op == ir.Ballot {
			w.sums[v] = w.variable(w.Const(0))
		} else if w.rolled && v.Op == ir.Require {
			w.sums[v] = w.variable(w.everyLaneOfSlice())
		}
	}
	for _, m := range w.moves {
		walk(&ir.Value{Args: []*ir.Value{m.from}})
	}
	if !w.unrolled {
		w.flush(w.inputs...)
	}
}

func (w *sweep) findLastReads() {
	w.lastRead = map[*cell]int{}
	note := func(a *ir.Value) {
		for _, c := range w.of(a).cells {
			if c != nil && w.stageOf(a) != w.stage {
				w.lastRead[c] = w.at
			}
		}
	}
	for w.at = 0; w.at < len(w.values); w.at++ {
		w.eachInput(w.values[w.at], note)
	}
	w.at++ // they are made all at once
	for _, m := range w.moves {
		w.eachLeaf(m.from, note)
	}
}

func (w *sweep) everyLaneOfSlice() reg { return w.Const(1<<w.width - 1) }

func (w *sweep) finish() {
	for _, v := range w.values {
		switch sum := w.sums[v]; {
		case v.Op == ir.Ballot:
			w.define(v, w.Copy(sum))
		case v.Op == ir.Require && w.rolled:
			w.JumpIf(fails(ir.Eq, sum, w.everyLaneOfSlice()), w.deoptimise(v))
		case v.Op == ir.Require:
			w.JumpIf(fails(ir.Eq, w.Bits(sum), w.everyLaneOfSlice()), w.deoptimise(v))
		}
	}
	if !w.unrolled {
		w.forget(w.outputs...)
		for i := range w.moves {
			w.eachVariable(w.destination(&w.moves[i]), w.Forget)
		}
	}
}

func (w *sweep) round() {
	w.known, w.results = w.known[:0], w.results[:0]
	for w.at = 0; w.at < len(w.values); w.at++ {
		for way := range w.ways {
			if v := w.values[w.at]; w.rolled || w.lane(way) < w.lanes-w.of(v).unread {
				w.compute(v, way)
			}
		}
		w.writeDelayed()
	}
	for way := range w.ways {
		for i := range w.moves {
			w.write(w.destination(&w.moves[i]), way, w.slice(w.moves[i].from, way))
		}
		w.at++
		w.writeDelayed()
		w.at--
	}
}

func (w *sweep) writeDelayed() {
	w.delayed = slices.DeleteFunc(w.delayed, func(d write) bool {
		due := w.lastRead[d.to] <= w.at
		if due {
			w.writeNow(d)
		}
		return due
	})
}

// lane is the first of a way's slice, counting from target.Lane if the stage is rolled.
func (w *sweep) lane(way int) int { return (w.first + way) * w.width }

// within is a way's slice of the vector that starts at an address.
func (w *sweep) within(vector mem, way int) mem {
	if w.rolled {
		vector = current(vector)
	}
	return vector.Plus(int32(4 * w.lane(way)))
}

// result is where a way's slice of a value is noted, for this round.
func (w *sweep) result(v *ir.Value, way int) *target.Slice {
	x := w.of(v)
	if int(x.slot) >= len(w.known) || w.known[x.slot] != v {
		x.slot, w.known = int32(len(w.known)), append(w.known, v)
		w.results = append(w.results, make([]target.Slice, w.ways)...)
	}
	return &w.results[int(x.slot)*w.ways+way]
}

// slice gives a way's slice of any value.
func (w *sweep) slice(v *ir.Value, way int) (x target.Slice) {
	if v.Uniform {
		if x = w.uniform[v]; x[0] == 0 {
			x = w.broadcast(v)
			w.uniform[v] = x
		}
		return x
	}
	if x = *w.result(v, way); x[0] != 0 {
		return x
	}
	if w.recomputed(v) {
		x = w.lanewise(v, way)
	} else {
		x = w.read(v, way)
	}
	*w.result(v, way) = x
	return x
}

func (w *sweep) read(v *ir.Value, way int) (x target.Slice) {
	for i, c := range w.of(v).cells[:v.Type] {
		if w.unrolled {
			x[i] = c.variables[w.first+way]
		} else {
			x[i] = w.Stored(w.within(c.mem, way))
		}
	}
	if w.of(v).split {
		return w.Lanewise(ir.Pack, ir.I64, ir.I32, 0, target.Slice{x[0]}, target.Slice{x[1]})
	}
	return x
}

func (w *sweep) lanewise(v *ir.Value, way int) target.Slice {
	switch v.Op {
	case ir.Table:
		lanes := v.Aux.(*[64]uint32)[:w.lanes]
		if !w.rolled {
			return target.Slice{w.Constant(lanes[w.lane(way):][:w.width])}
		}
		return target.Slice{w.vectorAt(w.within(target.At(w.table(v, lanes), 0), way))}
	case ir.Unballot:
		return target.Slice{w.lanesOf(w.scalar(v.Args[0]), way)}
	}
	var args [3]target.Slice
	for i, a := range v.Args {
		args[i] = w.slice(a, way)
	}
	return w.Lanewise(v.Op, v.Type, v.Args[len(v.Args)-1].Type, v.Imm, args[:len(v.Args)]...)
}

// table gives the address of some constant words that belong to a value.
func (l *lowering) table(v *ir.Value, words []uint32) reg {
	if x := l.of(v); x.reg == 0 {
		x.reg = l.Table(words)
	}
	return l.of(v).reg
}

// lanesOf gives the bits of a mask for a way's slice, as a condition.
func (w *sweep) lanesOf(mask reg, way int) reg {
	if w.rolled {
		mask = w.long(ir.Shr, mask, target.Lane)
	}
	return w.Condition(mask, w.lane(way))
}

func (w *sweep) compute(v *ir.Value, way int) {
	switch sum := w.sums[v]; {
	case v.Op == ir.Load:
		w.load(v, way)
	case v.Op == ir.Store:
		w.store(v, way)
	case v.Op == ir.Ballot:
		bits := w.shifted(w.Bits(w.slice(v.Args[0], way)[0]), w.lane(way))
		if w.rolled {
			w.Assign(sum, w.long(ir.Or, sum, w.long(ir.Shl, bits, target.Lane)))
		} else if w.sums[v] = bits; sum != 0 {
			w.sums[v] = w.long(ir.Or, sum, bits)
		}
	case v.Op == ir.Require && w.rolled:
		w.Assign(sum, w.long(ir.And, sum, w.Bits(w.slice(v.Args[0], way)[0])))
	case v.Op == ir.Require && sum == 0:
		w.sums[v] = w.Copy(w.slice(v.Args[0], way)[0])
	case v.Op == ir.Require:
		w.sums[v] = w.words(ir.And, sum, w.slice(v.Args[0], way)[0])
	default:
		w.set(v, way, w.lanewise(v, way))
	}
}

// set notes a way's slice of a value of the stage, and writes it to its cell if it has one.
func (w *sweep) set(v *ir.Value, way int, x target.Slice) {
	if *w.result(v, way) = x; w.of(v).cells[0] != nil {
		w.write(w.of(v).cells, way, x)
	}
}

func (w *sweep) write(to [2]*cell, way int, x target.Slice) {
	for i, c := range to {
		switch {
		case c == nil:
		case w.lastRead[c] > w.at:
			w.delayed = append(w.delayed, write{c, way, w.Copy(x[i])})
		default:
			w.writeNow(write{c, way, x[i]})
		}
	}
}

func (w *sweep) writeNow(d write) {
	if w.unrolled {
		w.Assign(d.to.variables[w.first+d.way], d.x)
	} else {
		w.Spill(w.within(d.to.mem, d.way), d.x)
	}
}
