package lower

import (
	"math"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file is how the routine for an access finds its window, and checks its lanes against that.

// dropPastLimit takes out of the mask the lanes that have no element within the limit. Their results are zero.
func (g *gather) dropPastLimit(low mem) {
	within, last := g.variable(g.Const(0)), g.long(ir.Sub, g.long(ir.Sub, g.Read(argument(ir.ArgLimit), 8), g.offset()), g.number(g.size))
	none, some := g.NewLabel(), g.NewLabel()
	g.JumpIf(holds(ir.LtS, last, g.Const(0)), none)
	most := g.splat(g.long(ir.MinS, last, g.Const(math.MaxUint32)))
	g.Assign(within, g.long(ir.And, g.mask, g.gatherBits(func() reg { return g.words(ir.LeU, g.vectorAt(current(low)), most) })))
	g.JumpIf(holds(ir.Eq, within, g.mask), some)
	g.Bind(none)
	if _, results := g.operands(); len(results) > 0 {
		g.everySlice(func() {
			for _, r := range results {
				g.Spill(current(r), g.splat(g.Const(0)))
			}
		})
	}
	g.JumpIf(holds(ir.Eq, within, g.Const(0)), g.done)
	g.Bind(some)
	g.mask, g.full = g.Copy(within), false
}

// findWindow sets array and room, and gives the least index that is in the window. For a varying High, it is the first active lane's.
func (g *gather) findWindow() (least reg) {
	base, size, host := g.offset(), reg(0), reg(0)
	switch g.space {
	case ir.Shared:
		size, host = g.Read(sharedSizeField, 8), g.Read(sharedField, 8)
	case ir.Private:
		size, host = g.shifted(g.Read(privateSizeField, 8), -g.laneBits()), g.privateMemory()
	default:
		var fields jit.Window
		at := g.Read(argument(windowArgument), 8)
		window := func(offset uintptr) reg { return g.Read(target.At(at, int32(offset)), 8) }
		if base = g.long(ir.Add, base, g.Read(argument(ir.ArgBase), 8)); g.high {
			base = g.long(ir.Add, base, g.shifted(g.firstOf(g.vector(1)), 32))
		}
		from := window(unsafe.Offsetof(fields.Base))
		base, size, host = g.long(ir.Sub, base, from), window(unsafe.Offsetof(fields.Size)), g.long(ir.Add, from, window(unsafe.Offsetof(fields.Host)))
	}
	// Index i is in the window if 0 <= base + i<<shift <= size - span.
	lowest, highest := int64(0), int64(math.MaxUint32)
	if g.signed || g.space != ir.Global {
		lowest, highest = math.MinInt32, math.MaxInt32
	}
	least = g.long(ir.MaxS, g.shifted(g.long(ir.Sub, g.number(1<<g.shift-1), base), -int(g.shift)), g.Const(uint64(lowest)))
	most := g.long(ir.MinS, g.shifted(g.long(ir.Sub, g.long(ir.Sub, size, g.number(g.span())), base), -int(g.shift)), g.Const(uint64(highest)))
	if g.limited {
		most = g.long(ir.MinS, most, g.long(ir.Sub, g.long(ir.Sub, g.Read(argument(ir.ArgLimit), 8), g.offset()), g.number(g.span())))
	}
	g.JumpIf(holds(ir.LtS, most, least), g.failed)
	g.room, g.array = g.long(ir.Sub, most, least), mem{Base: g.long(ir.Add, g.long(ir.Add, host, base), g.shifted(least, int(g.shift))), Scale: g.scale()}
	if g.shift > 3 { // past the scales of an address
		g.room = g.long(ir.MinS, g.room, g.Const(math.MaxUint32>>1))
	}
	return least
}

// scale is how many bytes one unit of distance is.
func (g *gather) scale() uint8 { return 1 << min(g.shift, 3) }

// firstOf reads the first active lane of a vector.
func (g *gather) firstOf(vector mem) reg {
	if !g.full {
		vector = vector.Indexed(g.long(ir.TrailingZeros, g.mask), 4)
	}
	return g.Read(vector, 4)
}

// check fails unless every active lane is in the window, and aligned where that is needed. It
// puts each one's distance in the scratch. That of any other lane is 0, so that it can be loaded too.
//
//	for each slice:  distance = (index - least) & active;  farthest = max(farthest, distance)
//	fail unless farthest <= room
func (g *gather) check(low mem, least reg) {
	alignment := 1
	switch {
	case g.space == ir.Private:
		alignment = g.size
	case g.op == ir.Atomic && g.space == ir.Global:
		alignment = g.span()
		g.JumpIf(fails(ir.Eq, g.long(ir.And, g.array.Base, g.number(min(alignment, 1<<g.shift)-1)), g.Const(0)), g.failed)
	}
	first, room, misaligned := g.splat(least), g.splat(g.room), g.splat(g.array.Base)
	var high mem
	var top reg
	if g.high {
		high = g.vector(1)
		top = g.splat(g.firstOf(high))
	}
	farthest, wrong := g.VectorVariable(mem{}), g.VectorVariable(mem{})
	g.Assign(farthest, room)
	g.Assign(wrong, g.splat(g.Const(0)))
	slice := func(at func(mem) mem) {
		only := func(x reg) reg { return x }
		if !g.full {
			active := g.Condition(g.active(), 0)
			only = func(x reg) reg { return g.words(ir.And, x, active) }
		}
		distance := only(g.words(ir.Sub, g.vectorAt(at(low)), first))
		if g.Assign(farthest, g.words(ir.MaxU, farthest, distance)); g.high {
			g.Assign(wrong, g.words(ir.Or, wrong, only(g.words(ir.Xor, g.vectorAt(at(high)), top))))
		}
		if alignment > 1 {
			bytes := g.words(ir.Add, g.words(ir.Shl, distance, g.splat(g.Const(uint64(g.shift)))), misaligned)
			g.Assign(wrong, g.words(ir.Or, wrong, only(g.words(ir.And, bytes, g.splat(g.number(alignment-1))))))
		}
		g.Spill(at(scratch(distances)), g.hostDistance(distance, at))
	}
	if g.full && g.space != ir.Private {
		for i := range g.slices() {
			slice(func(m mem) mem { return m.Plus(int32(4 * g.width * i)) })
		}
	} else {
		g.activeSlices(func() { slice(current) })
	}
	right := g.words(ir.Eq, g.words(ir.Or, wrong, g.words(ir.Xor, farthest, room)), g.splat(g.Const(0)))
	g.JumpIf(fails(ir.Eq, g.Bits(right), g.Const(1<<g.width-1)), g.failed)
}

// hostDistance turns a distance in indices into one in units of scale.
func (g *gather) hostDistance(distance reg, at func(mem) mem) reg {
	switch {
	case g.shift > 3:
		return g.words(ir.Add, distance, distance)
	case g.space != ir.Private:
		return distance
	}
	inWord := g.words(ir.And, distance, g.splat(g.Const(3)))
	row := g.words(ir.Shl, g.words(ir.Xor, distance, inWord), g.splat(g.number(g.laneBits())))
	lanes := make([]uint32, g.shape.lanes)
	for lane := range lanes {
		lanes[lane] = uint32(4 * lane)
	}
	return g.words(ir.Add, g.words(ir.Add, row, inWord), g.vectorAt(at(target.At(g.Table(lanes), 0))))
}
