package kfd

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/gpu"
)

const (
	maxQueues   = 1024 // the doorbells that the runtime maps
	maxPriority = 15
)

func (p *Process) createQueue(_ *Ioctl, args *abi.CreateQueue) error {
	d, err := p.acquiredDevice(args.GPU, unix.ESRCH)
	if err != nil {
		return err
	}
	ring := gpu.Ring{Base: args.RingBase, Size: uint64(args.RingSize), ReadIndex: args.ReadPointer, WriteIndex: args.WritePointer}
	switch args.Type {
	case abi.QueueAQL:
		if p.runtimeEnabled.Load() {
			ring.SaveArea = args.SaveArea
		}
	case abi.QueueSDMA, abi.QueueSDMAXGMI, abi.QueueSDMAByEngine:
		ring.SDMA = true
	case abi.QueuePM4:
		if ring.PM4 = true; int(args.Percentage>>8&0xff) >= d.Model.Dies { // the die that runs it
			return unix.EINVAL
		}
	default:
		return unix.ENOTSUP
	}
	if ring.Size < amdhsa.PacketSize || ring.Size&(ring.Size-1) != 0 || args.Percentage&0xff > 100 || args.Priority > maxPriority {
		return unix.EINVAL
	}
	for _, address := range []uint64{ring.Base, ring.Base + ring.Size - 1, ring.ReadIndex, ring.WriteIndex} {
		if p.Space.Find(address) == nil {
			return unix.EFAULT
		}
	}
	for args.ID = 0; p.queues[args.ID] != nil; {
		args.ID++
	}
	if args.ID >= maxQueues {
		return unix.ENOMEM
	}
	// Queues watch their write index and nothing reads a doorbell, so all processes
	// ring in the arena's spare first pages. ROCm 5 maps those whatever it is told.
	args.DoorbellOffset = 8 * uint64(args.ID)
	p.queues[args.ID] = d.StartQueue(p.ctx, ring, &p.Space, p)
	p.assignSamplers()
	p.queueCreated(p.queues[args.ID], args)
	return nil
}

func (p *Process) destroyQueue(_ *Ioctl, args *abi.ID) error {
	q := p.queues[args.ID]
	if q == nil {
		return unix.EINVAL
	}
	if err := p.queueEnds(args.ID); err != nil {
		return err
	}
	p.mu.Unlock() // the queue may need it before it can stop
	q.Stop()
	p.mu.Lock()
	if p.queues[args.ID] == q { // listed until now, so that release waits for it too
		delete(p.queues, args.ID)
	}
	return nil
}

// holdsQueue says whether an allocation has the ring or an index of a queue on one of some devices.
func (p *Process) holdsQueue(a *allocation, devices uint32) bool {
	holds := func(address uint64) bool { return address-a.region.Base < a.region.Size }
	for _, q := range p.queues {
		if devices>>q.Device.Index&1 != 0 && (holds(q.Ring.Base) || holds(q.Ring.ReadIndex) || holds(q.Ring.WriteIndex)) {
			return true
		}
	}
	return false
}

// updateQueue pauses or resumes a queue. Every queue runs at once, so priority changes nothing.
func (p *Process) updateQueue(_ *Ioctl, args *abi.UpdateQueue) error {
	q := p.queues[args.ID]
	if q == nil {
		return unix.EFAULT
	}
	moved := args.RingBase != 0 && (args.RingBase != q.Ring.Base || uint64(args.RingSize) != q.Ring.Size)
	if moved || args.Percentage&0xff > 100 || args.Priority > maxPriority {
		return unix.EINVAL
	}
	q.Pause(args.RingBase == 0 || args.Percentage&0xff == 0)
	return nil
}

// setCUMask limits how many groups are resident. Waves are not placed on compute units, so it changes nothing else.
func (p *Process) setCUMask(c *Ioctl, args *abi.CUMask) error {
	q := p.queues[args.Queue]
	if q == nil || args.Bits == 0 || args.Bits%32 != 0 {
		return unix.EINVAL
	}
	mask, units := make([]byte, min(args.Bits, 1024)/8), 0
	if err := c.Read(args.Mask, mask); err != nil {
		return err
	}
	for unit := range min(8*len(mask), q.Device.Model.ComputeUnits) {
		units += int(mask[unit/8] >> (unit % 8) & 1)
	}
	q.Confine(units)
	return nil
}

func (p *Process) allocateGWS(_ *Ioctl, args *abi.QueueGWS) error {
	if p.queues[args.Queue] == nil {
		return unix.EINVAL
	}
	args.First = 0
	return nil
}

// Queues lists the queues that the process has.
func (p *Process) Queues() []*gpu.Queue {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.queues))
}

func (p *Process) stopQueues() {
	p.cancel()
	for _, q := range p.Queues() {
		q.Stop()
	}
}
