package lift

import (
	"fmt"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file holds the transfers that move tiles: transposing loads, blocks of
// registers, and copies between memory and LDS.

func init() {
	family(transposingLoads)
	family(registerBlocks)
	family(asynchronousCopies)
}

// transposition says which lane loaded element n of a lane's result. Of the
// elements that it loaded, the result's lane picks by its low bits.
type transposition struct {
	width, dwords int // bits an element, and registers that a lane loads
	picks         int // how many elements the low bits pick from
	from          func(lane, n int) int
}

func (l *lifter) loadTransposed(at location, x transposition) {
	results := int(l.in.Dst.Dwords)
	if results < x.dwords { // in wave64, the low half loads for both
		at.inRange = l.laneSet(func(lane int) bool { return lane < 32 })
	}
	l.everyLane = true
	loaded, elements := l.load(at, 4, x.dwords), make([]value, 32*results/x.width)
	first := func(lane int) int { return lane % x.picks * x.width }
	shift := l.Table(func(lane int) uint32 { return uint32(first(lane) % 32) })
	for n := range elements {
		from := l.Table(func(lane int) uint32 { return uint32(x.from(lane, n)) })
		// holding is the dword that has a bit of the element, for each lane.
		holding := func(bit int) value {
			v := l.Shuffle(loaded[0], from)
			for i := 1; i < x.dwords; i++ {
				v = l.Select(l.laneSet(func(lane int) bool { return (first(lane)+bit)/32 == i }), l.Shuffle(loaded[i], from), v)
			}
			return v
		}
		low, high := holding(0), holding(x.width-1)
		v := l.Shr(low, shift)
		if high != low {
			v = l.funnel(high, low, shift)
		}
		elements[n] = l.field(v, 0, uint32(x.width), false)
	}
	l.write(&l.in.Dst, l.packFields(elements, uint32(x.width))...)
}

func transposingLoads(t table) {
	eights := func(lane, n int) int { return lane&24 + lane/32*4 + n }
	sixteens := func(lane, n int) int { return lane&^15 + n }
	for names, x := range map[[2]string]transposition{
		{"ds_read_b64_tr_b4", ""}:  {4, 2, 16, sixteens},
		{"ds_read_b96_tr_b6", ""}:  {6, 3, 16, sixteens},
		{"ds_read_b64_tr_b16", ""}: {16, 2, 4, func(lane, n int) int { return lane&^15 + lane/4%4 + 4*n }},
		{"ds_read_b64_tr_b8", ""}:  {8, 2, 8, func(lane, n int) int { return lane&^15 + lane/8%2 + 2*n }},
		{"ds_load_tr8_b64", ""}:    {8, 2, 8, func(lane, n int) int { return lane&16 + lane&8/2 + n%4 + n/4*8 }},

		{"", "global_load_tr_b64 global_load_tr8_b64"}:                     {8, 2, 8, eights},
		{"ds_load_tr16_b128", "global_load_tr_b128 global_load_tr16_b128"}: {16, 4, 8, eights},

		{"ds_load_tr4_b64", "global_load_tr4_b64"}: {4, 2, 16, func(lane, n int) int { return lane/16*8 + n%8 + n/8*16 }},
		{"ds_load_tr6_b96", "global_load_tr6_b96"}: {6, 3, 16, func(lane, n int) int { return lane/16*4 + n%4 + n/4*8 }},
	} {
		t.def(names[0], func(l *lifter) { l.loadTransposed(l.sharedLocation(), x) })
		t.def(names[1], func(l *lifter) { l.loadTransposed(l.globalLocation(4*x.dwords), x) })
	}
}

// registerBlocks move those of 32 registers whose bits are set in M0.
func registerBlocks(t table) {
	for prefix, locate := range map[string]func(*lifter, int) location{"global": (*lifter).globalLocation, "scratch": (*lifter).scratchLocation} {
		places := func(l *lifter) (all [32]location) {
			if l.in.ScaleOffset {
				l.refuse("softwave does not know how it scales its offset")
			}
			for i := range all {
				all[i] = locate(l, 4)
				all[i].offset += int32(4 * i)
				all[i].inRange = l.Splat(l.field(l.scalar(wave.M0), uint32(i), 1, true))
			}
			return all
		}
		t.def(prefix+"_load_block", func(l *lifter) {
			var data []value
			for i, at := range places(l) {
				data = append(data, l.Select(at.inRange, l.load(at, 4, 1)[0], l.dword(&l.in.Dst, dstSlot, uint32(i))))
			}
			l.write(&l.in.Dst, data...)
		})
		t.def(prefix+"_store_block", func(l *lifter) {
			for i, at := range places(l) {
				l.store(at, 4, []value{l.dword(&l.in.Data, 1, uint32(i))})
			}
		})
	}
}

// asynchronousCopies are done at once. The instruction's offset counts on both
// sides. Each group that a cluster's load is for must ask for it, so each is served by its own request.
func asynchronousCopies(t table) {
	for _, bytes := range []int{1, 4, 8, 16} {
		s, tail := shape{size: min(bytes, 4), count: max(bytes/4, 1)}, fmt.Sprint("_b", 8*bytes)
		shared := func(l *lifter, address value) location {
			return location{space: ir.Shared, Address: ir.Address{Low: address}, offset: l.in.Offset}
		}
		t.def("global_load_async_to_lds"+tail+" cluster_load_async_to_lds"+tail, func(l *lifter) {
			l.store(shared(l, l.dword(&l.in.Dst, dstSlot, 0)), s.size, l.loadShape(l.globalLocation(bytes), s))
		})
		t.def("global_store_async_from_lds"+tail, func(l *lifter) {
			l.store(l.globalLocation(bytes), s.size, l.loadShape(shared(l, l.dword(&l.in.Data, 1, 0)), s))
		})
		t.def("cluster_load"+tail, func(l *lifter) { l.loadRegisters(l.globalLocation(bytes), s) })
	}
}
