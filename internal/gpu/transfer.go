package gpu

import (
	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// Transfer is a run of bytes that a copy engine copies or fills.
type Transfer struct {
	Space          *vm.Space
	GPU            int
	Queue, Index   uint64 // see Queue.ID and Queue.Submitted
	Dst, Src, Size uint64
	Fill           bool // there is no Src
}

// TransferObserver is a tool that is told of each transfer before it is made.
type TransferObserver interface {
	// Transfer gives a function, which is called afterwards.
	Transfer(t Transfer) (done func())
}

// permit fails for a transfer that starts in memory that the GPU has no right to.
func (q *Queue) permit(t Transfer) error {
	switch {
	case !t.Fill && q.space.Forbids(q.Device.Index, t.Src, false):
		return &vm.Unmapped{Address: t.Src}
	case q.space.Forbids(q.Device.Index, t.Dst, true):
		return &vm.Unmapped{Address: t.Dst}
	}
	return nil
}

// transfer has a function make a transfer, if that is allowed.
func (q *Queue) transfer(t Transfer, move func() error) error {
	if err := q.permit(t); err != nil {
		return err
	}
	defer q.announce(t)()
	return move()
}

func (q *Queue) announce(t Transfer) (done func()) {
	if q.Device.Transfers == nil {
		return func() {}
	}
	t.Space, t.GPU, t.Queue = q.space, q.Device.Index, q.ID()
	t.Index, _ = q.space.Load64(q.Ring.ReadIndex) // the queue has just read it
	return q.Device.Transfers.Transfer(t)
}

// ID tells a process's queues apart. It is the Queue of their dispatches and transfers.
func (q *Queue) ID() uint64 { return q.structure() }

// Works says whether some packets that have not been taken hold more than waits and signals.
func (q *Queue) Works(from, to uint64) bool {
	for index := from; index < to && index-from < q.Ring.Size/amdhsa.PacketSize; index++ {
		if header, _ := q.space.Load32(q.slot(index)); q.Ring.SDMA || q.Ring.PM4 || amdhsa.StartsKernel(header) {
			return true
		}
	}
	return false
}

// MayOverlap says whether a packet that has not been taken is a kernel that need not wait for those before it.
func (q *Queue) MayOverlap(index uint64) bool {
	header, _ := q.space.Load32(q.slot(index))
	return index < q.Submitted() && amdhsa.StartsKernel(header) && header&amdhsa.HeaderBarrier == 0
}

// Submitted is the index that the next packet will have.
func (q *Queue) Submitted() uint64 {
	index, _ := q.space.Load64(q.Ring.WriteIndex) // zero once the ring has been freed
	return index
}
