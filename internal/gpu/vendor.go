package gpu

import (
	"context"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
)

func (q *Queue) vendor(ctx context.Context, packet *amdhsa.Packet) error {
	switch format := packet.VendorFormat(); format {
	case amdhsa.VendorPM4:
		return q.runPM4(packet.PM4())
	case amdhsa.VendorBarrierValue:
		return q.barrierValue(ctx, packet.BarrierValue())
	default:
		return badPacket(BadVendorPacket, "softwave does not support vendor packets of format %d", format)
	}
}

func (q *Queue) barrierValue(ctx context.Context, b amdhsa.BarrierValue) error {
	if b.Condition > amdhsa.GreaterOrEqual {
		return badPacket(BadVendorPacket, "a barrier-value packet has condition %d; there are only 0 to 3", b.Condition)
	}
	if b.Signal == 0 {
		return nil
	}
	return q.awaitValue(ctx, b.Signal+amdhsa.SignalValue, func() (bool, error) {
		v, err := q.space.Load64(b.Signal + amdhsa.SignalValue)
		return b.Passes(v), err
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
