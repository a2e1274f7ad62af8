package gpu

import (
	"context"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
)

func (q *Queue) vendor(ctx context.Context, packet *amdhsa.Packet) error {
	switch format := packet.VendorFormat(); format {
	case amdhsa.VendorPM4:
		address, size := packet.PM4()
		return q.runPM4(ctx, address, size)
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
