package lift

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

func init() { family(flatMemory) }

func present(o *isa.Operand) bool { return o.Kind != isa.None && o.Kind != isa.Null }

// scaled multiplies an offset by the size of the access, if the instruction asks.
func (l *lifter) scaled(offset value, size int) value {
	if l.in.ScaleOffset {
		return l.Mul(offset, l.Const(offset.Type, uint64(size)))
	}
	return offset
}

// pointTo makes a location of a 64-bit address.
func (l *lifter) pointTo(address value, offset int32) location {
	if address.Uniform {
		return location{Address: ir.Address{Base: address, Low: l.Int(0)}, offset: offset}
	}
	return location{Address: ir.Address{Low: l.Lo(address), High: l.Hi(address)}, offset: offset}
}

// FlatScratchBase is where gfx1250 has its private addresses. Its compilers tell
// them from all others by bits 63:58, and put the lane in bits 57:52.
const FlatScratchBase = 1<<60 | PrivateAperture

// wholeAddress is a location's address, less its offset.
func (l *lifter) wholeAddress(at location) value {
	address := l.Extend(at.Low)
	if at.High != nil {
		address = l.Pack(at.Low, at.High)
	}
	if at.Base != nil {
		address = l.Add(address, at.Base)
	}
	return address
}

// fromFlatScratch moves such an address to the private aperture.
func (l *lifter) fromFlatScratch(at location) location {
	address := l.wholeAddress(at)
	high := l.Hi(address)
	private := l.Eq(l.AndNot(high, l.Int(63<<20)), l.Int(FlatScratchBase>>32))
	at.Address = ir.Address{Low: l.Lo(address), High: l.Select(private, l.Int(PrivateAperture>>32), high)}
	return at
}

// flatLocation is never uniform: in the private aperture one address is a different place for each lane.
func (l *lifter) flatLocation(size int) location {
	at := l.globalLocation(size)
	if l.arch.Has(isa.GlobalScratch) {
		at = l.fromFlatScratch(at)
	}
	at.flat, at.Low = l.wholeAddress(at), l.Splat(at.Low)
	return at
}

// byAperture divides a flat access into one for each kind of memory, since compiled code takes only one at
// a time. It does so in a hot block, for an instruction that has needed the interpreter; otherwise it gives nil.
func (l *lifter) byAperture(at location) []location {
	if at.flat == nil || l.hot == nil || !l.source.Interpreted(l.pc) {
		return nil
	}
	address := l.Add(at.flat, l.Long(uint64(at.offset)))
	at.flat, at.part = nil, true
	in := func(aperture uint64) value { return l.Eq(l.Hi(address), l.Int(uint32(aperture>>32))) }
	private, shared, global := l.privateLocation(l.Lo(address)), at, at
	private.part = true
	private.inRange, shared.inRange = in(PrivateAperture), in(SharedAperture)
	global.inRange = l.Not(l.Or(private.inRange, shared.inRange))
	return slices.DeleteFunc([]location{private, shared, global}, func(part location) bool { return part.inRange.IsConst(0) })
}

// globalLocation serves flat instructions too: the engines know the apertures.
func (l *lifter) globalLocation(size int) location {
	in := l.in
	if !present(&in.Base) {
		return l.pointTo(l.bitsOf(&in.Addr, 0, b64), in.Offset)
	}
	base, offset := l.bitsOf(&in.Base, 0, b64), l.dword(&in.Addr, 0, 0)
	if !l.arch.Has(isa.SignedOffsets) {
		return location{Address: ir.Address{Base: base, Low: offset}, offset: in.Offset}
	}
	if in.ScaleOffset {
		return l.pointTo(l.Add(base, l.scaled(l.ExtendSigned(offset), size)), in.Offset)
	}
	// The offset is signed.
	const bias = 1 << 31
	return location{Address: ir.Address{Base: l.Sub(base, l.Long(bias)), Low: l.Xor(offset, l.Int(bias))}, offset: in.Offset}
}

func (l *lifter) privateLocation(offset value) location {
	return location{space: ir.Private, Address: ir.Address{Low: offset}}
}

func (l *lifter) scratchLocation(size int) location {
	offset := l.Add(l.dword(&l.in.Base, 0, 0), l.Int(uint32(l.in.Offset)))
	return l.privateLocation(l.Add(l.scaled(l.dword(&l.in.Addr, 0, 0), size), offset))
}

// scalarOffset is the sum of a scalar instruction's two offsets.
func (l *lifter) scalarOffset(size int) value {
	register := l.scaled(l.Extend(l.dword(&l.in.SOffset, 0, 0)), size)
	return l.Add(l.aligned(register, size), l.aligned(l.Long(uint64(l.in.Offset)), size))
}

// aligned drops the low bits of one part of a scalar access's address. The hardware does so before it adds
// the parts: a base of 2 and an offset of 2 reach address 0.
func (l *lifter) aligned(address value, size int) value {
	return l.AndNot(address, l.Long(uint64(min(size, 4)-1)))
}

func (l *lifter) scalarLocation(size int) location {
	at := l.pointTo(l.Add(l.aligned(l.bitsOf(&l.in.Base, 0, b64), size), l.scalarOffset(size)), 0)
	at.scalar = true
	return at
}

// laneAfter is the location of each lane's own dword from a base, for the addtid forms.
func (l *lifter) laneAfter(space ir.Space, base value) location {
	low := l.Table(func(lane int) uint32 { return uint32(4 * lane) })
	if space == ir.Shared {
		return location{space: space, Address: ir.Address{Low: l.Add(low, base)}, offset: l.in.Offset}
	}
	return location{Address: ir.Address{Base: base, Low: low}, offset: l.in.Offset}
}

func flatMemory(t table) {
	t.memoryFamily("global_", (*lifter).globalLocation)
	t.memoryFamily("flat_", (*lifter).flatLocation)
	t.memoryFamily("scratch_", (*lifter).scratchLocation)
	t.memoryFamily("s_", (*lifter).scalarLocation)
	dword := shape{size: 4, count: 1}
	t.def("global_load_dword_addtid global_load_addtid_b32", func(l *lifter) {
		l.loadRegisters(l.laneAfter(ir.Global, l.bitsOf(&l.in.Base, 0, b64)), dword)
	})
	t.def("global_store_dword_addtid global_store_addtid_b32", func(l *lifter) {
		l.storeRegisters(l.laneAfter(ir.Global, l.bitsOf(&l.in.Base, 0, b64)), dword)
	})
}
