package amdhsa

// PacketSize is the size of an AQL packet in bytes.
const PacketSize = 64

// Packet is one slot of an AQL queue.
type Packet [PacketSize]byte

// The types of packet. A packet's first byte is its type.
const (
	PacketVendor     = 0
	PacketInvalid    = 1 // the slot is empty
	PacketDispatch   = 2
	PacketBarrierAnd = 3
	PacketBarrierOr  = 5
)

// HeaderBarrier is the bit of a packet's first word that keeps it from starting until all before it are complete.
const HeaderBarrier = 1 << 8

// The formats of a vendor packet.
const (
	VendorPM4          = 1
	VendorBarrierValue = 2
	VendorDispatch     = 3 // a dispatch in clusters
)

// Type says what kind of packet it is.
func (p *Packet) Type() uint8 { return p[0] }

// VendorFormat says what kind of vendor packet it is.
func (p *Packet) VendorFormat() uint8 { return p[2] }

// StartsKernel reports whether a packet's first word is that of a dispatch, of either form.
func StartsKernel(header uint32) bool {
	return uint8(header) == PacketDispatch || uint8(header) == PacketVendor && uint8(header>>16) == VendorDispatch
}

// IsKernel reports whether the packet is a dispatch, of either form.
func (p *Packet) IsKernel() bool { return StartsKernel(le.Uint32(p[:])) }

// Completion is the signal that is decremented when the packet is done, or zero.
func (p *Packet) Completion() uint64 { return le.Uint64(p[56:]) }

// Dispatch is the contents of an hsa_kernel_dispatch_packet_t.
type Dispatch struct {
	Dimensions             uint8
	Block                  [3]uint16
	Grid                   [3]uint32 // in threads
	PrivateSize, GroupSize uint32
	Descriptor, Kernarg    uint64
}

// Offsets in hsa_kernel_dispatch_packet_t.
const (
	dispatchSetup       = 2
	dispatchBlock       = 4
	dispatchGrid        = 12
	dispatchPrivateSize = 24
	dispatchGroupSize   = 28
	dispatchDescriptor  = 32
	dispatchKernarg     = 40
)

// Dispatch reads a packet of type PacketDispatch.
func (p *Packet) Dispatch() Dispatch {
	d := Dispatch{
		Dimensions: p[dispatchSetup] & 3, PrivateSize: le.Uint32(p[dispatchPrivateSize:]), GroupSize: le.Uint32(p[dispatchGroupSize:]),
		Descriptor: le.Uint64(p[dispatchDescriptor:]), Kernarg: le.Uint64(p[dispatchKernarg:]),
	}
	for i := range 3 {
		d.Block[i], d.Grid[i] = le.Uint16(p[dispatchBlock+2*i:]), le.Uint32(p[dispatchGrid+4*i:])
	}
	return d
}

// Packet writes a dispatch that has no fences and no completion signal.
func (d Dispatch) Packet() *Packet {
	p := &Packet{0: PacketDispatch, dispatchSetup: d.Dimensions}
	for i := range 3 {
		le.PutUint16(p[dispatchBlock+2*i:], d.Block[i])
		le.PutUint32(p[dispatchGrid+4*i:], d.Grid[i])
	}
	le.PutUint32(p[dispatchPrivateSize:], d.PrivateSize)
	le.PutUint32(p[dispatchGroupSize:], d.GroupSize)
	le.PutUint64(p[dispatchDescriptor:], d.Descriptor)
	le.PutUint64(p[dispatchKernarg:], d.Kernarg)
	return p
}

// Dependencies gives the signals that a packet of type PacketBarrierAnd or PacketBarrierOr waits for. Zero stands for none.
func (p *Packet) Dependencies() (signals [5]uint64) {
	for i := range signals {
		signals[i] = le.Uint64(p[8+8*i:])
	}
	return signals
}

// Condition is an hsa_signal_condition_t: how a signal's value is compared with another.
type Condition uint32

// The conditions.
const (
	Equal Condition = iota
	NotEqual
	Less
	GreaterOrEqual
)

// BarrierValue is the contents of an hsa_amd_barrier_value_packet_t, which waits for a signal's value to meet a condition.
type BarrierValue struct {
	Signal    uint64
	Value     int64
	Mask      uint64
	Condition Condition
}

// BarrierValue reads a packet of format VendorBarrierValue.
func (p *Packet) BarrierValue() BarrierValue {
	return BarrierValue{le.Uint64(p[8:]), int64(le.Uint64(p[16:])), le.Uint64(p[24:]), Condition(le.Uint32(p[32:]))}
}

// Passes reports whether a value of the signal ends the wait. The condition must be one of the four.
func (b BarrierValue) Passes(signal uint64) bool {
	v := int64(signal & b.Mask)
	return [...]bool{Equal: v == b.Value, NotEqual: v != b.Value, Less: v < b.Value, GreaterOrEqual: v >= b.Value}[b.Condition]
}

// PM4 gives the commands that a packet of format VendorPM4 points to.
func (p *Packet) PM4() (address uint64, dwords uint32) {
	return le.Uint64(p[8:]) & (1<<48 - 4), le.Uint32(p[16:]) & (1<<20 - 1)
}
