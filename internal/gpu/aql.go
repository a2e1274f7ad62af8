package gpu

import (
	"context"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
)

// slot is the address of a packet.
func (q *Queue) slot(index uint64) uint64 { return q.Ring.Base + index*amdhsa.PacketSize%q.Ring.Size }

// header gives a packet's first word, and says whether the packet can be taken. As the HSA
// specification allows, that is once its header is valid, without regard to the doorbell.
func (q *Queue) header(index uint64) (header uint32, submitted bool, err error) {
	written, err := q.space.Load64(q.Ring.WriteIndex)
	if err != nil || written <= index || q.held() {
		return 0, false, err
	}
	header, err = q.space.Load32(q.slot(index))
	return header, uint8(header) != amdhsa.PacketInvalid, err
}

// carryOut does what a packet asks. It gives the dispatch, if there is one.
func (q *Queue) carryOut(ctx context.Context, packet *amdhsa.Packet, index uint64) (*engine.Dispatch, error) {
	if packet.IsKernel() {
		d, err := q.decodeDispatch(packet, q.slot(index), index)
		if err == nil {
			err = q.run(ctx, d)
		}
		return d, err
	}
	switch packet.Type() {
	case amdhsa.PacketBarrierAnd, amdhsa.PacketBarrierOr:
		return nil, q.barrier(ctx, packet)
	case amdhsa.PacketVendor:
		return nil, q.vendor(ctx, packet)
	}
	return nil, badPacket(BadPacket, "packet %d has type %d, which a GPU does not take", index, packet.Type())
}

// readDispatch reads either form of dispatch packet.
func (q *Queue) readDispatch(packet *amdhsa.Packet) (amdhsa.Dispatch, amdhsa.Cluster, error) {
	if packet.Type() == amdhsa.PacketDispatch {
		return packet.Dispatch(), amdhsa.Cluster{}, nil
	}
	p, cluster, err := packet.ClusterDispatch()
	switch arch := q.Device.compute.Arch; {
	case !arch.Has(isa.Clusters):
		return p, cluster, badPacket(BadVendorPacket, "%v has no clusters, so it does not take an extended dispatch packet", arch)
	case err == nil && !slices.Contains(p.Block[:], 0): // an empty block is refused as in any dispatch
		err = cluster.Check(p.Grid, p.Block)
	}
	if err != nil {
		err = badPacket(BadDimensions, "%v", err)
	}
	return p, cluster, err
}

// awaitPrerequisite waits for the signal that an extended dispatch packet names, if there is one.
func (q *Queue) awaitPrerequisite(ctx context.Context, packet *amdhsa.Packet) error {
	if s := packet.Prerequisite(); s != 0 {
		return q.barrierValue(ctx, amdhsa.BarrierValue{Signal: s, Mask: ^uint64(0), Condition: amdhsa.Equal})
	}
	return nil
}

func (q *Queue) decodeDispatch(packet *amdhsa.Packet, address, index uint64) (*engine.Dispatch, error) {
	p, cluster, err := q.readDispatch(packet)
	if err != nil {
		return nil, err
	}
	d := &engine.Dispatch{
		Device: &q.Device.compute, Space: q.space, Packet: address, Queue: q.structure(), ID: index,
		Block: p.Block, Grid: p.Grid, Cluster: cluster, PrivateSize: p.PrivateSize, GroupSize: p.GroupSize,
		Descriptor: p.Descriptor, Kernarg: p.Kernarg, Interrupt: q.owner.Interrupt, Units: q.units.Load(), Debugger: &q.Debugger,
	}
	dimensions, threads := int(p.Dimensions), 1
	for i := range 3 {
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
	case threads == 0 || threads > amdhsa.MaxGroupThreads:
		return d, badPacket(BadGroupSize, "a group of %d threads was asked for; it must have from 1 to %d", threads, amdhsa.MaxGroupThreads)
	case d.GroupSize > d.Device.LDSSize:
		return d, badPacket(BadGroupMemory, "%d bytes of shared memory were asked for; a group may have %d", d.GroupSize, d.Device.LDSSize)
	}
	return d, nil
}

func (q *Queue) run(ctx context.Context, d *engine.Dispatch) error {
	if d.Grid[0] == 0 || d.Grid[1] == 0 || d.Grid[2] == 0 {
		return nil
	}
	q.Device.load.change(+1)
	err := q.Device.engine.Run(ctx, d, q.observations(d)...)
	q.Device.load.change(-1)
	return err
}

// barrier waits until all, or any, of the packet's signals have been seen at zero.
func (q *Queue) barrier(ctx context.Context, packet *amdhsa.Packet) error {
	var signals []uint64
	for _, s := range packet.Dependencies() {
		if s != 0 {
			signals = append(signals, s+amdhsa.SignalValue)
		}
	}
	for len(signals) > 0 {
		anyOf := signals[:1]
		if packet.Type() == amdhsa.PacketBarrierOr {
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
