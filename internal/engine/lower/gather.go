package lower

import (
	"cmp"
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file is the routines for accesses that have no pattern. Each takes its arguments from the start of
// the frame. Its vectors are Low, High if it is varying, the data, the results.

// shape is all that such a routine depends on.
type shape struct {
	lanes       int
	op          ir.Op
	space       ir.Space
	size, count int // bytes an element, and elements, which lie end to end
	data        int // vectors
	shift       uint8
	signed      bool
	limited     bool
	full        bool // every lane takes part
	rows        bool // all lanes have one private address
	high        bool // the addresses have 64 bits of their own
	update      *ir.Formula
	adds        bool
	unread      bool // nothing needs the results
}

// The vectors of the context's scratch.
const (
	distances = 0 // of each lane from the start of the window
	staged    = 1 // and the next three
	unwanted  = 5
)

// takes says whether the routine reads one of the access's first arguments from the frame. The interpreter reads no others there.
func (s shape) takes(i int) bool {
	return [...]bool{ir.ArgMask: !s.full, ir.ArgBase: s.space == ir.Global, ir.ArgLimit: s.limited, ir.ArgLow: s.rows, ir.ArgHigh: false}[i]
}

// gather is a routine that is being written.
type gather struct {
	*writer
	shape
	failed, done target.Label
	mask         reg
	array        mem // the host address that distances count from, and their scale
	indices      mem // the vector of distances
	operand      reg // of an atomic, if all lanes have the same one and no vector
	room         reg // the greatest distance
}

func (s shape) write(w *writer) {
	g := &gather{writer: w, shape: s, done: w.NewLabel(), mask: w.allLanes(), indices: scratch(distances)}
	g.failed = w.rarely(func() {
		w.Write(outcomeField, 4, w.Const(uint64(jit.Failed)))
		w.Return()
	})
	if !s.full {
		g.mask = w.Read(argument(ir.ArgMask), 8)
		w.JumpIf(holds(ir.Eq, g.mask, w.Const(0)), g.done)
	}
	if s.rows {
		g.moveRows()
	} else {
		g.moveLanes()
	}
	w.Bind(g.done)
	w.Write(outcomeField, 4, w.Const(uint64(jit.Done)))
	w.Return()
}

// These follow the access's own arguments in the frame. The interpreter has no use for them.
const (
	offsetArgument  = ir.ArgData + iota // of the first element that is to be moved
	windowArgument                      // its address
	vectorArguments                     // their addresses
)

func (g *gather) offset() reg { return g.Read(argument(offsetArgument), 8) }

func (g *gather) vector(i int) mem { return target.At(g.Read(argument(vectorArguments+i), 8), 0) }

// operands gives the vectors of the data and then of the results.
func (g *gather) operands() (data, results []mem) {
	first := 1
	switch {
	case g.rows:
		first = 0
	case g.high:
		first = 2
	}
	for i := range g.data {
		data = append(data, g.vector(first+i))
	}
	for i := 0; g.op != ir.Store && !g.unread && i < g.count; i++ {
		results = append(results, g.vector(first+g.data+i))
	}
	return data, results
}

func (g *gather) span() int { return g.size * g.count }

// active gives the bits of the mask for the current slice.
func (g *gather) active() reg { return g.long(ir.Shr, g.mask, target.Lane) }

// activeSlices emits a loop over the slices from the first active lane to the last.
func (g *gather) activeSlices(body func()) {
	if g.full {
		g.everySlice(body)
		return
	}
	first, last := g.activeRange(g.mask, g.width)
	g.eachSlice(first, last, g.width, body)
}

// moveRows moves private dwords that are at one address in every lane, as spilled registers are. Each is a vector in memory.
func (g *gather) moveRows() {
	address := g.Scalar(ir.Add, ir.I32, g.Read(argument(ir.ArgLow), 4), g.offset())
	row := g.shifted(address, g.laneBits())
	g.JumpIf(fails(ir.Eq, g.long(ir.And, address, g.Const(3)), g.Const(0)), g.failed)
	g.JumpIf(fails(ir.LeU, g.long(ir.Add, row, g.number(g.span()*g.shape.lanes)), g.Read(privateSizeField, 8)), g.failed)
	rows := target.At(g.long(ir.Add, row, g.privateMemory()), 0)
	data, results := g.operands()
	g.activeSlices(func() {
		for i := range g.count {
			at := current(rows).Plus(int32(4 * g.shape.lanes * i))
			switch {
			case g.op == ir.Load:
				g.Spill(current(results[i]), g.vectorAt(at))
			case g.full:
				g.Spill(at, g.vectorAt(current(data[i])))
			default:
				g.Spill(at, g.words(ir.Select, g.Condition(g.active(), 0), g.vectorAt(current(data[i])), g.vectorAt(at)))
			}
		}
	})
}

func (g *gather) moveLanes() {
	low := g.vector(0)
	if g.limited {
		g.dropPastLimit(low)
	}
	g.check(low, g.findWindow())
	switch {
	case g.op == ir.Atomic:
		g.atomics(g.operands())
	case g.space == ir.Private:
		g.moveApart()
	default:
		apart := g.NewLabel()
		g.moveInARow(apart)
		g.Bind(apart)
		g.moveApart()
	}
}

// gatherBits emits a loop over the active slices, and gives the bits of the condition that its body gives.
func (g *gather) gatherBits(body func() reg) reg {
	sum := g.variable(g.Const(0))
	g.activeSlices(func() { g.Assign(sum, g.long(ir.Or, sum, g.long(ir.Shl, g.Bits(body()), target.Lane))) })
	return sum
}

// eachRun divides the elements into those that move together.
func (g *gather) eachRun(visit func(first, count int, at int32)) {
	a := &ir.Access{Space: g.space, Size: g.size}
	for i := range g.count {
		a.Offsets = append(a.Offsets, int32(i*g.size))
	}
	g.runs(a, func(first, count int) { visit(first, count, a.Offsets[first]*g.spread(g.space)) })
}

// deliver writes a slice that has been loaded. If lanes have been dropped, theirs stay zero.
func (g *gather) deliver(at target.Places, results []mem) {
	g.eachRun(func(first, count int, distance int32) {
		var loaded [4]reg
		places := at
		places.Disp, places.Low, places.High = at.Disp+distance, at.Low-distance, at.High-distance
		g.Load(places, g.size, loaded[:count])
		for i, x := range loaded[:count] {
			if g.limited {
				x = g.words(ir.And, x, g.Condition(g.active(), 0))
			}
			g.Spill(current(results[first+i]), x)
		}
	})
}

func (g *gather) slicesOf(vectors []mem) (data []reg) {
	for _, m := range vectors {
		data = append(data, g.vectorAt(current(m)))
	}
	return data
}

// moveInARow does the commonest case, in which the active lanes lie end to end and there is room for the others. Any other goes to a label.
func (g *gather) moveInARow(otherwise target.Label) {
	stride := g.span() / int(g.scale())
	if stride*int(g.scale()) != g.span() || g.op == ir.Store && g.count == 3 {
		return
	}
	// Where lane 0 would be is worked out from both ends, which is a quick test, and then checked for all.
	zeroBy := func(lane reg) reg {
		return g.long(ir.Sub, g.Read(scratch(distances).Indexed(lane, 4), 4), g.long(ir.Mul, lane, g.number(stride)))
	}
	zero := zeroBy(g.long(ir.TrailingZeros, g.mask))
	g.JumpIf(fails(ir.Eq, zero, zeroBy(g.long(ir.Xor, g.long(ir.LeadingZeros, g.mask), g.Const(63)))), otherwise)
	g.JumpIf(holds(ir.LtS, zero, g.Const(0)), otherwise)
	g.JumpIf(holds(ir.LtS, g.shifted(g.room, max(int(g.shift)-3, 0)), g.long(ir.Add, zero, g.number(stride*(g.shape.lanes-1)))), otherwise)
	inPlace := g.gatherBits(func() reg {
		expected := g.words(ir.Add, g.splat(g.long(ir.Add, zero, g.long(ir.Mul, target.Lane, g.number(stride)))), g.ramp(stride))
		return g.words(ir.Eq, g.vectorAt(current(scratch(distances))), expected)
	})
	g.JumpIf(fails(ir.Eq, g.long(ir.AndNot, g.mask, inPlace), g.Const(0)), otherwise)

	const ahead = 2048 // how far the cache is filled
	row := g.Address(g.array.Indexed(zero, g.scale()))
	data, results := g.operands()
	whole := func() {
		at := target.Places{Mem: target.At(g.long(ir.Add, row, g.long(ir.Mul, target.Lane, g.number(g.span()))), 0), Offsets: g.evenly(g.span()), High: int32(g.width * g.span())}
		for line := 0; g.space == ir.Global && line < g.width*g.span(); line += 64 {
			g.Prefetch(at.Plus(int32(ahead + line)))
		}
		if g.op == ir.Load {
			g.deliver(at, results)
		} else {
			g.Store(at, g.size, g.slicesOf(data))
		}
	}
	if g.op == ir.Store && !g.full {
		some := g.NewLabel()
		if !g.HasStoreMasked(g.size, g.count) {
			some = otherwise
		}
		g.JumpIf(fails(ir.Eq, g.mask, g.allLanes()), some)
		g.everySlice(whole)
		if g.Jump(g.done); some != otherwise {
			g.Bind(some)
			g.storeRow(row, data[0], g.size, g.mask)
		}
	} else {
		g.activeSlices(whole)
	}
	g.Jump(g.done)
}

// storeRow stores the lanes of a vector that are in a mask, end to end. A masked store is slow on some hosts, so a full slice is spared it.
func (w *writer) storeRow(row reg, data mem, size int, mask reg) {
	first, last := w.activeRange(mask, w.width)
	w.eachSlice(first, last, w.width, func() {
		active, to := w.long(ir.And, w.long(ir.Shr, mask, target.Lane), w.Const(1<<w.width-1)), target.At(row, 0).Indexed(target.Lane, uint8(size))
		x, some, next := []reg{w.vectorAt(current(data))}, w.NewLabel(), w.NewLabel()
		w.JumpIf(fails(ir.Eq, active, w.Const(1<<w.width-1)), some)
		w.Store(target.Places{Mem: to, Offsets: w.evenly(size)}, size, x)
		w.Jump(next)
		w.Bind(some)
		w.StoreMasked(to, size, x, active)
		w.Bind(next)
	})
}

// stage puts the current slice of 1, 2 or 4 dwords a lane in the scratch, with each lane's together.
func (w *writer) stage(data []reg) {
	to := scratch(staged).Indexed(w.shifted(target.Lane, bits.TrailingZeros(uint(len(data)))), 4)
	w.Store(target.Places{Mem: to, Offsets: w.evenly(4 * len(data))}, 4, data)
}

// moveStaged stores one lane of such data.
func (w *writer) moveStaged(to, from mem, lane reg, size, count int) {
	from = from.Indexed(w.shifted(lane, bits.TrailingZeros(uint(count))), 4)
	if size < 4 {
		w.Write(to, size, w.Read(from, 4))
	} else {
		w.Move(to, from, 4*count)
	}
}

// moveApart loads each slice that has an active lane from its places, or stores a lane at a time.
func (g *gather) moveApart() {
	data, results := g.operands()
	if g.op == ir.Load {
		g.activeSlices(func() {
			next := g.NewLabel()
			if !g.full {
				g.JumpIf(holds(ir.Eq, g.long(ir.And, g.active(), g.Const(1<<g.width-1)), g.Const(0)), next)
			}
			g.deliver(target.Places{Mem: g.array, Indices: current(scratch(distances))}, results)
			g.Bind(next)
		})
		return
	}
	g.eachRun(func(first, count int, distance int32) { g.storeApart(data[first:][:count], distance) })
}

// storeApart stores 1, 2 or 4 elements for each active lane, at a distance from its place.
func (g *gather) storeApart(data []mem, distance int32) {
	from, count := data[0], len(data)
	if count > 1 {
		g.activeSlices(func() { g.stage(g.slicesOf(data)) })
		from = scratch(staged)
	}
	g.activeLanes(func(lane reg, ahead int32, at mem) {
		g.moveStaged(at.Plus(distance), from.Plus(4*int32(count)*ahead), lane, g.size, count)
	})
}

// activeLanes emits a loop over them, in order. Its body is for the lane that is so many ahead of a register's.
func (g *gather) activeLanes(body func(lane reg, ahead int32, at mem)) {
	const together = 8
	if !g.full {
		g.eachLane(g.mask, func(lane reg) { body(lane, 0, g.placeOf(lane, 0)) })
		return
	}
	g.eachSlice(g.Const(0), g.number(g.shape.lanes-1), together, func() {
		var places [together]mem // are read first, so that none waits for an earlier lane's store
		for ahead := range int32(together) {
			places[ahead] = g.placeOf(target.Lane, ahead)
		}
		for ahead, at := range places {
			body(target.Lane, int32(ahead), at)
		}
	})
}

func (g *gather) placeOf(lane reg, ahead int32) mem {
	return g.array.Indexed(g.Read(g.indices.Indexed(lane, 4).Plus(4*ahead), 4), g.array.Scale)
}

// atomics updates memory a lane at a time. Only global memory is seen by other threads.
//
//	old = memory;  memory = update(old)                                       in LDS
//	old = fetch and add                                                       for a sum
//	old = memory;  until compare and swap of old for update(old) finds old    else; one that changes nothing is only a load
func (g *gather) atomics(data, results []mem) {
	t, bytes := g.update.Type, g.span()
	g.activeLanes(func(lane reg, ahead int32, at mem) {
		of := func(vector mem) mem { return vector.Indexed(lane, 4).Plus(4 * ahead) }
		operands := [3]reg{0, cmp.Or(g.operand, g.Const(0)), g.Const(0)}
		for i := range len(data) / g.count {
			if operands[1+i] = g.Read(of(data[i*g.count]), 4); t == ir.I64 {
				operands[1+i] = g.Scalar(ir.Pack, ir.I32, operands[1+i], g.Read(of(data[2*i+1]), 4))
			}
		}
		var old reg
		switch {
		case g.space == ir.Shared && g.adds && g.unread:
			g.AddTo(at, t, operands[1])
		case g.space == ir.Shared:
			old = g.Read(at, bytes)
			g.Write(at, bytes, g.formula(g.update, old, operands[1], operands[2]))
		case g.adds:
			old = g.FetchAdd(at, t, operands[1])
		default:
			old = g.variable(g.Read(at, bytes))
			again, done := g.here(), g.NewLabel()
			expected := g.Copy(old)
			next := g.formula(g.update, expected, operands[1], operands[2])
			g.JumpIf(holds(ir.Eq, next, expected), done)
			g.Assign(old, g.CompareSwap(at, t, expected, next))
			g.JumpIf(fails(ir.Eq, old, expected), again)
			g.Bind(done)
		}
		for i, r := range results {
			g.Write(of(r), 4, g.shifted(old, -32*i))
		}
	})
}
