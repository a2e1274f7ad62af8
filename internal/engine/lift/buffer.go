package lift

import (
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

func init() {
	family(func(t table) {
		t.memoryFamily("buffer_", (*lifter).bufferLocation)
		t.memoryFamily("s_buffer_", (*lifter).scalarBufferLocation)
	})
}

// ScratchBase is the base address in the descriptor of a group's scratch. No
// allocation can have it, so it tells such a descriptor from any other.
const ScratchBase = 0xfff0 << 32

const addLaneBit = 1 << 23 // of a descriptor's last word

// ScratchDescriptor is the buffer descriptor through which a wave reaches its scratch.
func ScratchDescriptor() [4]uint32 {
	const swizzle, dwordElements, sixtyFourLanes = 1 << 31, 1 << 19, 3 << 21
	return [4]uint32{0, ScratchBase>>32 | swizzle, ^uint32(0), addLaneBit | sixtyFourLanes | dwordElements | 0xfac}
}

// bounds is how a buffer's accesses are checked. The values are those of RDNA's OOB_SELECT.
type bounds uint32

const (
	byIndexAndOffset bounds = iota
	byIndex
	notEmpty
	byOffset
	unchecked
)

// descriptor is a buffer's four words. Its kind is fixed when a block is lifted.
type descriptor struct {
	base, records value // I64
	stride        uint32
	swizzle       uint32 // bytes of one record that lie together, or 0 for all
	interleaved   uint32 // records whose pieces alternate, if swizzled
	addsLane      bool
	bounds        bounds
	last          uint32 // the last word
}

func (l *lifter) descriptorWord(i, mask uint32) uint32 { return l.assumeOperand(&l.in.Base, i, mask) }

func (l *lifter) assumeOperand(o *isa.Operand, i, mask uint32) uint32 {
	base, ok := scalarBases[o.Kind]
	if !ok {
		l.refuse("its descriptor must be in scalar registers")
	}
	return l.assume(base+uint32(o.Index)+i, mask)
}

func (l *lifter) descriptor() descriptor {
	w := l.dwords(&l.in.Base, 0, 4)
	if l.arch.Has(isa.LargeBuffers) {
		return l.wideDescriptor(w)
	}
	second, last := l.descriptorWord(1, 0xffff0000), l.descriptorWord(3, ^uint32(0))
	d := descriptor{
		base: l.Pack(w[0], l.And(w[1], l.Int(0xffff))), records: l.Extend(w[2]), stride: second >> 16 & 0x3fff,
		interleaved: 8 << (last >> 21 & 3), addsLane: last&addLaneBit != 0, bounds: bounds(last >> 28 & 3), last: last,
	}
	switch generation := l.arch.Generation(); {
	case generation >= 11 && second>>30 != 0:
		d.swizzle = 2 << (second >> 30)
	case generation < 11 && second>>31 != 0:
		d.swizzle = 4
	}
	switch {
	case l.arch.Generation() > 9:
		if d.bounds == byOffset && d.swizzle != 0 && d.stride != 0 {
			d.bounds = byIndexAndOffset
		}
	case d.addsLane && !l.in.Idxen:
		d.bounds = unchecked
	case l.in.Idxen && d.stride != 0:
		d.bounds = byIndex
	default:
		d.bounds = byOffset
	}
	return d
}

// wideDescriptor reads gfx1250's layout: 57 bits of base, then 45 of records.
func (l *lifter) wideDescriptor(w []value) descriptor {
	last := l.descriptorWord(3, ^uint32(63))
	d := descriptor{
		base:    l.Pack(w[0], l.field(w[1], 0, 25, false)),
		records: l.Or(l.Extend(l.Shr(w[1], l.Int(25))), l.Shl(l.Pack(w[2], l.And(w[3], l.Int(63))), l.Int(7))),
		stride:  last >> 12 & 0x3fff, bounds: byOffset, last: last,
	}
	if last>>26&7 != 0 {
		l.refuse("softwave does not implement swizzled or scaled buffers on gfx1250")
	}
	if l.in.Idxen && d.stride != 0 {
		d.bounds = byIndex
	}
	return d
}

func (l *lifter) bufferLocation(int) location {
	in := l.in
	index, offset, scalarOffset := l.Int(0), l.Int(0), l.dword(&in.SOffset, 0, 0)
	next := uint32(0)
	if in.Idxen {
		index, next = l.dword(&in.Addr, 0, 0), 1
	}
	if in.Offen {
		offset = l.dword(&in.Addr, 0, next)
	}
	d := l.descriptor()
	if d.addsLane && l.descriptorWord(1, 0xffff) == ScratchBase>>32 {
		// The base and the scalar offset count bytes of the whole group's scratch.
		ofWave := l.Shr(l.Sub(l.Add(l.Lo(d.base), scalarOffset), l.scalar(wave.ScratchOffset)), l.Int(uint32(4+l.Lanes/32)))
		return l.privateLocation(l.Add(offset, l.Add(ofWave, l.Int(uint32(in.Offset)))))
	}
	if d.addsLane {
		index = l.Add(index, l.Lane())
	}
	base := l.Add(d.base, l.Extend(scalarOffset))
	// A raw buffer's size counts from its base, so the scalar offset uses some up.
	room := l.Sub(d.records, l.Extend(scalarOffset))
	if d.bounds == byOffset && d.swizzle == 0 && (d.stride == 0 || !in.Idxen && !d.addsLane) {
		if l.arch.Has(isa.LargeBuffers) {
			return location{Address: ir.Address{Base: base, Low: offset, Limit: room}, offset: in.Offset}
		}
		// Before that, the vector's offset and the instruction's add up in 32 bits.
		return location{Address: ir.Address{Base: base, Low: l.Add(offset, l.Int(uint32(in.Offset))), Limit: room}}
	}
	return location{offset: in.Offset, spread: func(constant int32, size int) location {
		at := l.Add(offset, l.Int(uint32(constant)))
		end := l.Add(l.Extend(at), l.Long(uint64(size)))
		where := l.pointTo(l.Add(base, l.recordOffset(&d, index, at)), 0)
		switch exists := l.LtU(l.Extend(index), d.records); d.bounds {
		case byIndexAndOffset:
			where.inRange = l.And(exists, l.LeU(end, l.Long(uint64(d.stride))))
		case byIndex:
			where.inRange = exists
		case notEmpty:
			where.inRange = l.NonZero(d.records)
		case byOffset:
			where.inRange = l.Not(l.LtS(room, end))
		}
		return where
	}}
}

// recordOffset is how far from the base a byte of a record is.
func (l *lifter) recordOffset(d *descriptor, index, offset value) value {
	if d.swizzle == 0 {
		return l.Add(l.MulWideU(index, l.Int(d.stride)), l.Extend(offset))
	}
	piece, group := l.Int(d.swizzle-1), l.Int(d.interleaved-1)
	within := l.Add(l.Mul(l.And(index, group), l.Int(d.swizzle)), l.And(offset, piece))
	within = l.Add(l.Mul(l.AndNot(offset, piece), l.Int(d.interleaved)), within)
	return l.Add(l.MulWideU(l.AndNot(index, group), l.Int(d.stride)), l.Extend(within))
}

func (l *lifter) scalarBufferLocation(size int) location {
	d, offset := l.descriptor(), l.scalarOffset(size)
	room := l.Mul(d.records, l.Long(uint64(max(d.stride, 1))))
	return location{scalar: true, Address: ir.Address{Base: l.aligned(d.base, size), Low: l.Lo(offset), Limit: room}}
}
