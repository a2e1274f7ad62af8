package lift

import (
	"fmt"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file is what loads and stores share, however they find their address.

// location is where a memory instruction goes.
type location struct {
	space ir.Space
	ir.Address
	offset int32
	// inRange, if set, is the lanes that take part; the others load zero.
	inRange value
	// scalar says that the access is made once, whatever EXEC is.
	scalar bool
	// lanes, if set, is the mask of those that take part, in place of EXEC.
	lanes value
	// flat, if set, is the whole of an address that may be in an aperture, less the offset.
	flat value
	// part says that it is one of those that a flat access has been divided into.
	part bool
	// spread, if set, gives each dword a location of its own.
	spread func(offset int32, size int) location
}

// shape is how much a lane moves, and how it sits in its registers.
type shape struct {
	size, count int // bytes an element, and elements
	signed      bool
	half        half
}

// half is the part of a register that a d16 instruction uses.
type half uint8

const (
	wholeRegister half = iota
	lowHalf
	highHalf
)

// shapes holds the last part of each load's and store's name, in both spellings.
func shapes() map[string]shape {
	all := map[string]shape{"dword b32": {size: 4, count: 1}}
	for _, n := range []int{2, 3, 4, 8, 16} {
		all[fmt.Sprintf("dwordx%d b%d", n, 32*n)] = shape{size: 4, count: n}
	}
	for old, short := range map[string]string{"ubyte": "u8", "sbyte": "i8", "byte": "b8", "ushort": "u16", "sshort": "i16", "short": "b16"} {
		s := shape{size: len(short) - 1, count: 1, signed: short[0] == 'i'}
		all[old+" "+short] = s
		s.half = lowHalf
		all[fmt.Sprintf("%s_d16 d16_%s %[2]s_d16", old, short)] = s
		s.half = highHalf
		all[fmt.Sprintf("%s_d16_hi d16_hi_%s %[2]s_d16_hi", old, short)] = s
	}
	return all
}

func (l *lifter) access(at *location, size, count int) (ir.Access, value) {
	if l.lateness.changed && l.lateness.needs(at.Base, at.Low, at.High) {
		panic(split{})
	}
	a := ir.Access{Space: at.space, Size: size, PC: l.pc, Offsets: make([]int32, count)}
	for i := range a.Offsets {
		a.Offsets[i] = at.offset + int32(i*size)
	}
	switch {
	case at.scalar:
		return a, l.Long(1)
	case at.lanes != nil:
		l.everyLane = true
		return a, at.lanes
	case at.inRange != nil:
		return a, l.And(l.exec(), l.Ballot(at.inRange))
	}
	return a, l.exec()
}

func (l *lifter) zeroOutOfRange(at *location, values []value) []value {
	for i := range values {
		if at.inRange != nil {
			values[i] = l.And(values[i], at.inRange)
		}
	}
	return values
}

// mayBeAtomic says that an access has the shape of an atomic load or store of 64 or 128 bits.
// Nothing else marks such a store.
func mayBeAtomic(a *ir.Access) bool {
	return a.Space == ir.Global && a.Size == 4 && (len(a.Offsets) == 2 || len(a.Offsets) == 4)
}

func (l *lifter) load(at location, size, count int) []value {
	l.touch(&at, true, false)
	if at.spread != nil {
		var out []value
		for i := range count {
			out = append(out, l.load(at.spread(at.offset+int32(i*size), size), size, 1)...)
		}
		return out
	}
	if parts := l.byAperture(at); parts != nil {
		out := l.load(parts[0], size, count)
		for _, part := range parts[1:] {
			for i, v := range l.load(part, size, count) {
				out[i] = l.Or(out[i], v)
			}
		}
		return out
	}
	l.block.Polls = l.block.Polls || at.space == ir.Global && l.in.Coherent()
	a, mask := l.access(&at, size, count)
	a.Indivisible = mayBeAtomic(&a) && l.in.Coherent()
	return l.zeroOutOfRange(&at, l.Load(a, mask, at.Address))
}

func (l *lifter) store(at location, size int, data []value) {
	l.touch(&at, false, true)
	if at.spread != nil {
		for i := range data {
			l.store(at.spread(at.offset+int32(i*size), size), size, data[i:i+1])
		}
		return
	}
	if parts := l.byAperture(at); parts != nil {
		for _, part := range parts {
			l.store(part, size, data)
		}
		return
	}
	l.everyLane = l.everyLane || at.scalar
	a, mask := l.access(&at, size, len(data))
	a.Indivisible = mayBeAtomic(&a)
	l.Store(a, mask, at.Address, data)
}

// loadShape is a load's data, extended to 32 bits.
func (l *lifter) loadShape(at location, s shape) []value {
	data := l.load(at, s.size, s.count)
	if s.signed {
		data[0] = l.field(data[0], 0, uint32(8*s.size), true)
	}
	return data
}

// loadRegisters is an ordinary load instruction.
func (l *lifter) loadRegisters(at location, s shape) {
	if l.in.TFE {
		l.refuse("softwave does not implement TFE")
	}
	if l.in.LDS {
		l.loadToShared(at, s)
		return
	}
	if s.half == wholeRegister {
		l.write(&l.in.Dst, l.loadShape(at, s)...)
		return
	}
	l.write(&l.in.Dst, l.intoHalf(0, l.loadShape(at, s)[0], s.half))
}

// intoHalf is a register of the destination after a load to half of it. Where
// registers have ECC, such a load clears the other half.
func (l *lifter) intoHalf(register uint32, v value, part half) value {
	old := l.Int(0)
	if !l.source.SRAMECC {
		old = l.dword(&l.in.Dst, dstSlot, register)
	}
	return l.insert(old, v, 16*uint32(part-lowHalf), 16)
}

// dataSlot is the field that holds what a store sends.
func (l *lifter) dataSlot() slot {
	if l.in.Format == isa.MUBUF || l.in.Format == isa.MTBUF {
		return dstSlot
	}
	return 1
}

// storeRegisters is an ordinary store instruction.
func (l *lifter) storeRegisters(at location, s shape) {
	data := l.dwords(&l.in.Data, l.dataSlot(), s.count)
	if s.half == highHalf {
		data[0] = l.Shr(data[0], l.Int(16))
	}
	l.store(at, s.size, data)
}

// loadToShared puts each lane's data in LDS, after M0 and the instruction's offset.
func (l *lifter) loadToShared(at location, s shape) {
	stride := uint32(4)
	if s.count > 1 {
		stride = 16
	}
	base := l.And(l.scalar(wave.M0), l.Int(0x3ffff))
	to := location{space: ir.Shared, offset: l.in.Offset}
	to.Low = l.Add(l.Table(func(lane int) uint32 { return uint32(lane) * stride }), base)
	l.store(to, 4, l.loadShape(at, s))
}

// memoryFamily defines the loads, stores and atomics that share a prefix and a way to find their address.
func (t table) memoryFamily(prefix string, locate func(l *lifter, size int) location) {
	for names, s := range shapes() {
		size := s.size * s.count
		t.def(prefixed(prefix+"load_", names), func(l *lifter) { l.loadRegisters(locate(l, size), s) })
		t.def(prefixed(prefix+"load_monitor_", names), func(l *lifter) { l.loadRegisters(locate(l, size), s) })
		t.def(prefixed(prefix+"load_lds_", names), func(l *lifter) { l.loadToShared(locate(l, size), s) })
		t.def(prefixed(prefix+"store_", names), func(l *lifter) { l.storeRegisters(locate(l, size), s) })
	}
	for _, a := range atomics() {
		t.def(prefixed(prefix+"atomic_", a.names), func(l *lifter) {
			operands := 1
			if a.compares {
				operands = 2
			}
			data := l.dwords(&l.in.Data, l.dataSlot(), operands*a.dwords)
			l.atomic(locate(l, 4*a.dwords), a, data)
		})
	}
}
