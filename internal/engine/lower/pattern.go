package lower

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/target"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file is the accesses whose lanes lie at known distances from one address.
// Here the value of an ir.RangeCheck is the host address of the start of its range.

var (
	sharedField      = field(unsafe.Offsetof(context.Shared))
	sharedSizeField  = field(unsafe.Offsetof(context.SharedSize))
	privateSizeField = field(unsafe.Offsetof(context.PrivateSize))
	missedAddress    = field(4 * jit.MissedAddress)
)

// privateMemory gives the host address of the wave's scratch.
func (w *writer) privateMemory() reg {
	return w.long(ir.Add, w.Read(word(wave.ScratchOffset), 4), w.Read(field(unsafe.Offsetof(context.Private)), 8))
}

// laneBits is the shift that turns a private address into the offset of its row.
func (w *writer) laneBits() int { return bits.TrailingZeros(uint(w.lanes)) }

// rangeCheck emits, for LDS and scratch:
//
//	start = address + low;  deoptimise if start + size is past the end;  host address = memory + start
func (l *lowering) rangeCheck(v *ir.Value) {
	r, address, failed := v.Aux.(*ir.Range), l.scalar(v.Args[0]), l.deoptimise(v)
	if r.Space == ir.Global {
		c := &jit.Callout{Exact: r}
		l.callouts = append(l.callouts, c)
		host, after := l.throughWindow(c, address, func() { l.Jump(failed) })
		l.define(v, host)
		l.of(v).room = l.long(ir.Add, after, l.number(int(r.High)-1))
		return
	}
	start := l.Scalar(ir.Add, ir.I32, address, l.Const(uint64(uint32(r.Low))))
	if r.Unchecked {
		l.define(v, l.long(ir.Add, l.ExtendSigned(start), l.Read(sharedField, 8)))
		return
	}
	if r.Space == ir.Shared {
		l.JumpIf(fails(ir.LeU, l.long(ir.Add, start, l.Const(uint64(r.High-r.Low))), l.Read(sharedSizeField, 8)), failed)
		l.define(v, l.long(ir.Add, start, l.Read(sharedField, 8)))
		l.of(v).room = l.long(ir.Sub, l.Read(sharedSizeField, 8), address)
		return
	}
	l.of(v).room = l.long(ir.Sub, l.shifted(l.Read(privateSizeField, 8), -l.laneBits()), address)
	row := l.shifted(start, l.laneBits())
	l.JumpIf(fails(ir.Eq, l.long(ir.And, start, l.Const(3)), l.Const(0)), failed)
	l.JumpIf(fails(ir.LeU, l.long(ir.Add, row, l.number(int(r.High-r.Low)*l.lanes)), l.Read(privateSizeField, 8)), failed)
	l.define(v, l.long(ir.Add, row, l.privateMemory()))
}

// throughWindow turns an address into the host address of a callout's exact range, and says how many addresses
// from it on the window holds. If the window cannot be made to hold it, otherwise emits what follows the callout.
//
//	again: offset = address - window.Base;  if offset >= window.Size: goto miss;  host address = offset + window.Host
//	miss:  callout;  if it has refilled the window: goto again;  otherwise
func (l *lowering) throughWindow(c *jit.Callout, address reg, otherwise func()) (host, after reg) {
	var fields jit.Window
	window, again := l.newWindow(c), l.here()
	offset := l.long(ir.Sub, address, l.Read(window.Plus(int32(unsafe.Offsetof(fields.Base))), 8))
	size := window.Plus(int32(unsafe.Offsetof(fields.Size)))
	l.JumpIf(holds(ir.LeU, l.Read(size, 8), offset), l.rarely(func() {
		l.Write(missedAddress, 8, address)
		if c.Value != nil {
			l.passScalars(c.Value)
		}
		l.name(c)
		l.callOut()
		l.JumpIf(l.outcomeIs(jit.Refilled), again)
		otherwise()
	}))
	return l.long(ir.Add, offset, l.Read(window.Plus(int32(unsafe.Offsetof(fields.Host))), 8)), l.long(ir.Sub, l.Read(size, 8), offset)
}

// spread is how many bytes of the host's memory lie between two elements of a lane that are one byte apart.
func (w *writer) spread(space ir.Space) int32 {
	if space == ir.Private {
		return int32(w.lanes)
	}
	return 1
}

// offsets is how far each lane of an access is from the result of its range check.
func (l *lowering) offsets(v *ir.Value) []int32 {
	a, r := v.Aux.(*ir.Access), v.Args[ir.ArgBase].Aux.(*ir.Range)
	offsets := make([]int32, l.lanes)
	for lane := range offsets {
		if offsets[lane] = (a.Pattern[lane] - r.Low) * l.spread(a.Space); a.Space == ir.Private {
			offsets[lane] += int32(4 * lane)
		}
	}
	return offsets
}

// periodic says that all the slices of an access have the same pattern, so that a loop can make it.
func (l *lowering) periodic(v *ir.Value) bool {
	offsets := l.offsets(v)
	for lane, offset := range offsets {
		if first := lane / l.width * l.width; offset-offsets[first] != offsets[lane-first]-offsets[0] {
			return false
		}
	}
	return true
}

// places gives those of a way's slice of an access.
func (w *sweep) places(v *ir.Value, way int) target.Places {
	if indexed(v) {
		return w.indexedPlaces(v, way)
	}
	a, r, offsets := v.Aux.(*ir.Access), v.Args[ir.ArgBase].Aux.(*ir.Range), w.offsets(v)
	at := target.Places{Mem: target.At(w.scalar(v.Args[ir.ArgBase]), 0), High: (r.High - r.Low) * w.spread(a.Space)}
	if at.Offsets = offsets[w.lane(way):][:w.width]; !w.rolled {
		return at
	}
	// The offsets are those of this way in the first round. What may be read must be there in every round.
	starts, gap := make([]uint32, w.lanes), offsets[w.width]-offsets[0]
	linear := gap%int32(w.width) == 0 && slices.Contains([]int32{0, 1, 2, 4, 8}, gap/int32(w.width))
	size, least := at.High, slices.Min(offsets)
	for lane := 0; lane < w.lanes; lane += w.width {
		distance := offsets[lane] - offsets[w.lane(way)]
		starts[lane], linear = uint32(offsets[lane]-least), linear && offsets[lane]-offsets[0] == gap*int32(lane/w.width)
		at.Low, at.High = max(at.Low, -distance), min(at.High, size-distance)
	}
	switch {
	case linear && gap == 0:
	case linear:
		at.Mem = at.Indexed(target.Lane, uint8(gap/int32(w.width)))
	default:
		at.Mem = at.Indexed(w.Read(w.within(target.At(w.table(v, starts), 0), way), 4), 1).Plus(least - at.Offsets[0])
	}
	return at
}

// runs divides an access's elements into those that move together, and gives the first of each run and its length.
func (w *writer) runs(a *ir.Access, visit func(first, count int)) {
	for first := 0; first < len(a.Offsets); {
		count := 1
		for a.Size == 4 && a.Space != ir.Private && count < min(4, len(a.Offsets)-first) && a.Offsets[first+count] == a.Offsets[first]+int32(4*count) {
			count++
		}
		if count == 3 {
			count = 2
		}
		visit(first, count)
		first += count
	}
}

// element moves places to one of an access's elements.
func (w *writer) element(at target.Places, a *ir.Access, i int) target.Places {
	distance := a.Offsets[i] * w.spread(a.Space)
	at.Disp, at.Low, at.High = at.Disp+distance, at.Low-distance, at.High-distance
	return at
}

// load makes every lane of a way's slice, whether it takes part or not.
func (w *sweep) load(v *ir.Value, way int) {
	a := v.Aux.(*ir.Access)
	from := func(at target.Places) []reg {
		loaded := make([]reg, len(v.Results))
		w.runs(a, func(first, count int) {
			together := count
			if at.Offsets != nil && inARow(at.Offsets, 4) && !a.Indivisible { // the lanes overlap, as a stencil's do
				together = 1
			}
			for i := first; i < first+count; i += together {
				w.Load(w.element(at, a, i), a.Size, loaded[i:][:together])
			}
		})
		return loaded
	}
	var loaded []reg
	if a.InARow {
		loaded = w.loadRow(v, way, from)
	} else {
		loaded = from(w.places(v, way))
	}
	for i, r := range v.Results { // which may take the cell of the indices
		if r != nil {
			w.set(r, way, target.Slice{loaded[i]})
		}
	}
}

// store makes a way's slice. If only some lanes take part, the others store what is there.
func (w *sweep) store(v *ir.Value, way int) {
	a, at := v.Aux.(*ir.Access), w.places(v, way)
	w.runs(a, func(first, count int) {
		var data, old [4]reg
		if w.blends {
			w.Load(w.element(at, a, first), a.Size, old[:count])
		}
		for i := range count {
			if data[i] = w.slice(v.Args[ir.ArgData+first+i], way)[0]; w.blends {
				data[i] = w.words(ir.Select, w.lanesOf(w.scalar(v.Args[ir.ArgMask]), way), data[i], old[i])
			}
		}
		w.Store(w.element(at, a, first), a.Size, data[:count])
	})
}

// apart says that no two lanes of an access touch the same byte.
func apart(a *ir.Access, offsets []int32) bool {
	var all []int32
	for _, offset := range offsets {
		for _, element := range a.Offsets {
			all = append(all, offset+element)
		}
	}
	slices.Sort(all)
	for i := 1; i < len(all); i++ {
		if all[i]-all[i-1] < int32(a.Size) {
			return a.Space == ir.Private
		}
	}
	return true
}

// sweepOrStore emits a stage that is a loop. A store in which only some lanes may take part is one of these:
//
//	load, select and store each slice                    in LDS or scratch, which no other thread has
//	if all take part: store each slice;  else storeSome  elsewhere
func (l *lowering) sweepOrStore(s *stage) {
	v := s.values[0]
	if v.Op != ir.Store || v.Args[ir.ArgMask].IsConst(wave.AllLanes(l.lanes)) {
		l.sweep(s)
		return
	}
	a, mask, done := v.Aux.(*ir.Access), l.scalar(v.Args[ir.ArgMask]), l.NewLabel()
	if s.blends = a.Space != ir.Global && apart(a, l.offsets(v)); s.blends {
		l.sweep(s)
		return
	}
	n := l.node
	s.all = true
	l.JumpIf(fails(ir.Eq, mask, l.allLanes()), l.rarely(func() {
		l.node = n
		l.JumpIf(holds(ir.Eq, mask, l.Const(0)), done)
		l.storeSome(s, mask)
		l.Jump(done)
	}))
	l.sweep(s)
	l.Bind(done)
}

// storeSome makes the lanes of a store that are in a mask which is not empty. It puts the data in the
// context's scratch, and then moves it a slice at a time if the host can, or else a lane at a time.
func (l *lowering) storeSome(s *stage, mask reg) {
	v := s.values[0]
	a, offsets, base := v.Aux.(*ir.Access), l.offsets(v), l.scalar(v.Args[ir.ArgBase])
	l.runs(a, func(first, count int) {
		w := &sweep{lowering: l, stage: &stage{inputs: s.inputs}, ways: 1, rolled: true, uniform: map[*ir.Value]target.Slice{}}
		l.flush(s.inputs...)
		l.everySlice(func() {
			var data [4]reg
			for i := range count {
				data[i] = w.slice(v.Args[ir.ArgData+first+i], 0)[0]
			}
			l.stage(data[:count])
		})
		to := target.At(base, a.Offsets[first])
		if inARow(offsets, a.Size) && l.HasStoreMasked(a.Size, count) {
			l.storeRow(l.Address(to.Plus(offsets[0])), scratch(staged), a.Size, mask)
			return
		}
		least, distances := slices.Min(offsets), make([]uint32, l.lanes)
		for lane, offset := range offsets {
			distances[lane] = uint32(offset - least)
		}
		table := l.Table(distances)
		l.eachLane(mask, func(lane reg) {
			l.moveStaged(to.Plus(least).Indexed(l.Read(target.At(table, 0).Indexed(lane, 4), 4), 1), scratch(staged), lane, a.Size, count)
		})
	})
}

func inARow(offsets []int32, size int) bool {
	for lane, offset := range offsets {
		if offset != offsets[0]+int32(lane*size) {
			return false
		}
	}
	return true
}

// prefetch asks for the lines that a stage's accesses to global memory will need, if they move on as they last did for this wave.
// The CPU's own prefetcher stops at the end of each page, and sees the waves of a group as one.
//
//	distance = address - this wave's trail;  trail = address;  prefetch address + 2*distance for each line
func (l *lowering) prefetch(s *stage) {
	const lineBits, line, most = 6, 64, 32
	for _, v := range s.values {
		a, _ := v.Aux.(*ir.Access)
		if a == nil || a.Indexed || a.Space != ir.Global || v.Args[ir.ArgBase].Node.Preheader != v.Node.Preheader {
			continue
		}
		check := l.of(v.Args[ir.ArgBase].Args[0]) // which a load and a store may share
		low := v.Args[ir.ArgBase].Aux.(*ir.Range).Low
		var lines []int32
		for _, offset := range l.offsets(v) {
			if at := (offset + a.Offsets[0] + low) >> lineBits; !slices.Contains(check.prefetched, at) {
				lines, check.prefetched = append(lines, at), append(check.prefetched, at)
			}
		}
		if len(lines) == 0 {
			continue
		}
		address, distance, ahead, near := l.scalar(v.Args[ir.ArgBase]), l.moved(v.Args[ir.ArgBase]), uint8(2), l.NewLabel()
		if len(lines) > 4 {
			ahead = 1
			l.JumpIf(holds(ir.LeU, distance, l.Const(line-1)), near)
		}
		for _, at := range lines[:min(len(lines), most)] {
			l.Prefetch(target.At(address, at*line-low).Indexed(distance, ahead))
		}
		if len(lines) > 4 {
			l.Bind(near)
		}
	}
}

// moved gives how far the result of a range check is from what it last was for this wave.
func (l *lowering) moved(check *ir.Value) reg {
	x := l.of(check)
	if x.movedIn == nil || !x.movedIn.Dominates(l.node.Node) {
		trails := field(unsafe.Offsetof(context.Trails) + uintptr(l.compiler.nextTrail.Add(1)%jit.TrailCount)*unsafe.Sizeof(context.Trails[0]))
		trail := trails.Indexed(l.Read(word(wave.Number), 4), 8)
		x.moved, x.movedIn = l.long(ir.Sub, l.scalar(check), l.Read(trail, 8)), l.node.Node
		l.Write(trail, 8, l.scalar(check))
	}
	return x.moved
}
