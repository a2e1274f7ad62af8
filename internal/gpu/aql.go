package gpu

import (
	"context"
	"errors"

	"github.com/softwave-gpu/softwave/internal/engine"
)

// PacketSize is the size of an AQL packet.
const PacketSize = 64

// The AQL packet types.
const (
	packetVendor     = 0
	packetInvalid    = 1
	packetDispatch   = 2
	packetBarrierAnd = 3
	packetBarrierOr  = 5
)

// The formats of a vendor packet.
const (
	vendorPM4          = 1
	vendorBarrierValue = 2
)

const maxGroupThreads = 1024

// runAQL serves the ring until something fails. As the HSA specification allows,
// a packet is taken once its header is valid, without regard to the doorbell.
func (q *Queue) runAQL(ctx context.Context) (*engine.Dispatch, error) {
	index, err := q.space.Load64(q.Ring.ReadIndex)
	if err != nil {
		return nil, err
	}
	slot := func() uint64 { return q.Ring.Base + index*PacketSize%q.Ring.Size }
	submitted := func() (bool, error) {
		written, err := q.space.Load64(q.Ring.WriteIndex)
		if err != nil || written <= index || q.paused.Load() {
			return false, err
		}
		header, err := q.space.Load32(slot())
		return uint8(header) != packetInvalid, err
	}
	packet := make([]byte, PacketSize)
	for ; ; index++ {
		if err := q.await(ctx, submitted); err != nil {
			return nil, err
		}
		if err := q.space.Read(slot(), packet); err != nil {
			return nil, err
		}
		start := Clock()
		var d *engine.Dispatch
		switch packet[0] {
		case packetDispatch:
			if d, err = q.decodeDispatch(packet, slot(), index); err == nil {
				err = q.run(ctx, d)
			}
		case packetBarrierAnd, packetBarrierOr:
			err = q.barrier(ctx, packet)
		case packetVendor:
			err = q.vendor(ctx, packet)
		default:
			err = badPacket(BadPacket, "packet %d has type %d, which a GPU does not take", index, packet[0])
		}
		if err != nil {
			return d, err
		}
		// A kernel reads its packet, so the slot is given back only now.
		err = errors.Join(q.space.Store32(slot(), packetInvalid), q.space.Store64(q.Ring.ReadIndex, index+1),
			q.complete(le.Uint64(packet[56:]), start))
		if err != nil {
			return nil, err
		}
	}
}

func (q *Queue) decodeDispatch(packet []byte, address, index uint64) (*engine.Dispatch, error) {
	d := &engine.Dispatch{
		Device: &q.Device.compute, Space: q.space, Packet: address, Queue: q.structure(), ID: index,
		PrivateSize: le.Uint32(packet[24:]), GroupSize: le.Uint32(packet[28:]),
		Descriptor: le.Uint64(packet[32:]), Kernarg: le.Uint64(packet[40:]), Interrupt: q.owner.Interrupt,
	}
	dimensions, threads := int(packet[2]&3), 1
	for i := range 3 {
		d.Block[i], d.Grid[i] = le.Uint16(packet[4+2*i:]), le.Uint32(packet[12+4*i:])
		if i >= dimensions { // some runtimes leave zero in the dimensions that are not used
			d.Block[i], d.Grid[i] = max(d.Block[i], 1), max(d.Grid[i], 1)
		}
		threads *= int(d.Block[i])
	}
	switch {
	case dimensions == 0:
		return d, badPacket(BadDimensions, "the dispatch packet has no dimensions")
	case d.Descriptor == 0:
		return nil, badPacket(BadCode, "the dispatch packet names no kernel")
	case threads == 0 || threads > maxGroupThreads:
		return d, badPacket(BadGroupSize, "a group of %d threads was asked for; it must have from 1 to %d", threads, maxGroupThreads)
	case d.GroupSize > d.Device.LDSSize:
		return d, badPacket(BadGroupMemory, "%d bytes of shared memory were asked for; a group may have %d", d.GroupSize, d.Device.LDSSize)
	}
	return d, nil
}

func (q *Queue) run(ctx context.Context, d *engine.Dispatch) error {
	if d.Grid[0] == 0 || d.Grid[1] == 0 || d.Grid[2] == 0 {
		return nil
	}
	q.owner.Prepare()
	q.Device.load.change(+1)
	err := q.Device.engine.Run(ctx, d)
	q.Device.load.change(-1)
	return err
}

// barrier waits until all, or any, of the packet's signals have been seen at zero.
func (q *Queue) barrier(ctx context.Context, packet []byte) error {
	var signals []uint64
	for i := range 5 {
		if s := le.Uint64(packet[8+8*i:]); s != 0 {
			signals = append(signals, s+signalValue)
		}
	}
	for len(signals) > 0 {
		anyOf := signals[:1]
		if packet[0] == packetBarrierOr {
			anyOf = signals
		}
		err := q.awaitValue(ctx, anyOf[0], func() (bool, error) {
			for _, s := range anyOf {
				if v, err := q.space.Load64(s); v == 0 || err != nil {
					return true, err
				}
			}
			return false, nil
		})
		if err != nil {
			return err
		}
		signals = signals[len(anyOf):]
	}
	return nil
}

func (q *Queue) vendor(ctx context.Context, packet []byte) error {
	switch format := packet[2]; format {
	case vendorPM4:
		return q.runPM4(le.Uint64(packet[8:])&(1<<48-4), le.Uint32(packet[16:])&(1<<20-1))
	case vendorBarrierValue:
		return q.barrierValue(ctx, packet)
	default:
		return badPacket(BadVendorPacket, "softwave does not support vendor packets of format %d", format)
	}
}

func (q *Queue) barrierValue(ctx context.Context, packet []byte) error {
	signal, want, mask, condition := le.Uint64(packet[8:]), int64(le.Uint64(packet[16:])), le.Uint64(packet[24:]), le.Uint32(packet[32:])
	if condition > 3 {
		return badPacket(BadVendorPacket, "a barrier-value packet has condition %d; there are only 0 to 3", condition)
	}
	if signal == 0 {
		return nil
	}
	return q.awaitValue(ctx, signal+signalValue, func() (bool, error) {
		bits, err := q.space.Load64(signal + signalValue)
		v := int64(bits & mask)
		return [...]bool{v == want, v != want, v < want, v >= want}[condition], err
	})
}

// The PM4 commands that runtimes put in vendor packets.
const (
	pm4Nop        = 0x10
	pm4AcquireMem = 0x58
)

func (q *Queue) runPM4(address uint64, words uint32) error {
	for end := address + 4*uint64(words); address < end; {
		header, err := q.space.Load32(address)
		if err != nil {
			return err
		}
		switch opcode := uint8(header >> 8); {
		case header>>30 == 3 && opcode == pm4AcquireMem:
			q.Device.engine.CodeChanged(q.space)
		case header>>30 != 3 || opcode != pm4Nop:
			return badPacket(BadVendorPacket, "softwave does not support PM4 command %#x; hardware counters and traces are not modelled", opcode)
		}
		address += 4 * uint64((header>>16+1)&0x3fff+1)
	}
	return nil
}
