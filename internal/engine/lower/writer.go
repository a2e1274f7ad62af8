package lower

import (
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/target"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

type (
	reg = target.Reg
	mem = target.Mem
)

// context is never allocated; it is for the offsets of its fields.
var context *jit.Context

func field(offset uintptr) mem { return target.At(target.Context, int32(offset)) }

func word(index uint32) mem { return target.At(target.Wave, int32(4*index)) }

// scratch is one of the vectors that are free within an operation.
func scratch(n int) mem { return field(scratchAt).Plus(int32(4 * 64 * n)) }

// The parts of the frame, in bytes. The scalar arguments and results of a callout come first.
const (
	argumentsAt = 4 * (jit.MissedAddress + 2)
	scratchAt   = scalarsAt - 1<<12 // eight vectors, at other offsets in a page than the start of LDS
	scalarsAt   = 1 << 14
	cellsAt     = 1 << 17
)

// writer is target.Code, with what both regions and routines need.
type writer struct {
	target.Code
	lanes, width int // of a wave, and of a slice
	registers    int
	dwords       []int32 // the offsets of a slice of dwords
	rare         []func()
}

func (c *Compiler) newWriter(lanes int, routine bool) writer {
	f := target.Frame{
		Next: int32(unsafe.Offsetof(context.Next)), Conditions: int32(unsafe.Offsetof(context.Conditions)),
		Spills: int32(unsafe.Offsetof(context.Spills)), SpillBytes: jit.SpillBytes,
	}
	if routine {
		f.Spills, f.SpillBytes = f.Spills+jit.SpillBytes, jit.RoutineSpillBytes
	}
	w := writer{Code: c.Host.NewCode(f), lanes: lanes, width: c.Host.Lanes(), registers: c.Host.Registers()}
	w.dwords = w.evenly(4)
	return w
}

func (w *writer) slices() int { return w.lanes / w.width }

// rarely gives the label of code that is kept out of the usual path. It is written later.
func (w *writer) rarely(emit func()) target.Label {
	label := w.NewLabel()
	w.rare = append(w.rare, func() {
		w.Bind(label)
		emit()
	})
	return label
}

// emitRare writes what rarely has been given so far.
func (w *writer) emitRare() {
	for i := 0; i < len(w.rare); i++ {
		w.rare[i]()
	}
	w.rare = nil
}

func (w *writer) here() target.Label {
	label := w.NewLabel()
	w.Bind(label)
	return label
}

// loop runs a body once, and then for as long as the condition that it gives holds.
func (w *writer) loop(body func() target.Condition) {
	top := w.NewLabel()
	w.BindLoop(top)
	w.JumpIf(body(), top)
}

// variable makes an I64 that starts with a value.
func (w *writer) variable(start reg) reg {
	r := w.Variable(ir.I64, mem{})
	w.Assign(r, start)
	return r
}

func (w *writer) number(n int) reg { return w.Const(uint64(n)) }

func pointer[T any](w *writer, p *T) reg { return w.Const(uint64(uintptr(unsafe.Pointer(p)))) }

// long is an operation on I64 scalars.
func (w *writer) long(op ir.Op, args ...reg) reg { return w.Scalar(op, ir.I64, args...) }

// shifted is x << n, or x >> -n with its sign.
func (w *writer) shifted(x reg, n int) reg {
	switch {
	case n > 0:
		return w.long(ir.Shl, x, w.number(n))
	case n < 0:
		return w.long(ir.Sar, x, w.number(-n))
	}
	return x
}

func holds(op ir.Op, x, y reg) target.Condition {
	return target.Condition{Op: op, Type: ir.I64, X: x, Y: y}
}

func fails(op ir.Op, x, y reg) target.Condition { return holds(op, x, y).Negated() }

// words is an operation on I32 vectors.
func (w *writer) words(op ir.Op, args ...reg) reg {
	var slices [3]target.Slice
	for i, a := range args {
		slices[i][0] = a
	}
	return w.Lanewise(op, ir.I32, ir.I32, 0, slices[:len(args)]...)[0]
}

func (w *writer) splat(x reg) reg { return w.Broadcast(ir.I32, x)[0] }

// evenly gives the offsets of a slice whose lanes lie so many bytes apart.
func (w *writer) evenly(gap int) []int32 {
	offsets := make([]int32, w.width)
	for i := range offsets {
		offsets[i] = int32(i * gap)
	}
	return offsets
}

// ramp is the constant slice 0, gap, 2*gap and so on.
func (w *writer) ramp(gap int) reg {
	lanes := make([]uint32, w.width)
	for i := range lanes {
		lanes[i] = uint32(i * gap)
	}
	return w.Constant(lanes)
}

// vectorAt loads a slice of dwords.
func (w *writer) vectorAt(m mem) reg {
	var r [1]reg
	w.Load(target.Places{Mem: m, Offsets: w.dwords}, 4, r[:])
	return r[0]
}

// eachSlice emits a loop in which target.Lane goes from first up to last, by so many lanes.
func (w *writer) eachSlice(first, last reg, lanes int, body func()) {
	w.Assign(target.Lane, first)
	w.loop(func() target.Condition {
		body()
		w.Advance(target.Lane, int32(lanes))
		return holds(ir.LeU, target.Lane, last)
	})
}

// everySlice is eachSlice for all the slices of a wave.
func (w *writer) everySlice(body func()) { w.eachSlice(w.Const(0), w.number(w.lanes-1), w.width, body) }

// current is the slice that such a loop is at, of the vector that starts at an address.
func current(vector mem) mem { return vector.Indexed(target.Lane, 4) }

// activeRange gives the first active lane of a mask, rounded down to so many, and the last. With none active, both are 0.
func (w *writer) activeRange(mask reg, lanes int) (first, last reg) {
	first = w.long(ir.And, w.long(ir.TrailingZeros, mask), w.number(64-lanes))
	return first, w.long(ir.Xor, w.long(ir.LeadingZeros, w.long(ir.Or, mask, w.Const(1))), w.Const(63))
}

// eachLane emits a loop over the set bits of a mask that has some.
func (w *writer) eachLane(mask reg, body func(lane reg)) {
	left := w.variable(mask)
	w.loop(func() target.Condition {
		body(w.long(ir.TrailingZeros, left))
		w.Assign(left, w.LowestCleared(left))
		return fails(ir.Eq, left, w.Const(0))
	})
}

func (w *writer) allLanes() reg { return w.Const(wave.AllLanes(w.lanes)) }
