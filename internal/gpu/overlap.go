package gpu

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/engine"
)

// This file decides when each packet of an AQL queue starts and completes.
//
// One goroutine reads the ring and carries out packets itself. If a packet without the barrier bit comes while it is busy, a new
// goroutine takes over the ring from there, and the old one ends with its packet. Packets complete in the order of the ring.

// maxUnderWay bounds the packets of one queue that have started and are not complete.
const maxUnderWay = 64

// processor is the state that the goroutines of one AQL queue share.
type processor struct {
	*Queue
	stop      context.CancelFunc
	oldest    atomic.Uint64 // the index of the first packet that is not complete
	relievers sync.WaitGroup

	mu      sync.Mutex
	failure failure
}

// failure is why a packet was not completed.
type failure struct {
	index    uint64
	dispatch *engine.Dispatch
	err      error
}

// runAQL serves the ring until something fails, and gives the dispatch, if any, that did.
func (q *Queue) runAQL(ctx context.Context) (*engine.Dispatch, error) {
	index, err := q.space.Load64(q.Ring.ReadIndex)
	if err != nil {
		return nil, err
	}
	p := &processor{Queue: q}
	ctx, p.stop = context.WithCancel(ctx)
	p.oldest.Store(index)
	p.serve(ctx, index, nil)
	p.relievers.Wait()
	return p.failure.dispatch, p.failure.err
}

// serve carries out packets from an index on, until it fails or is relieved.
// If earlier is not nil, it is closed when the packets before that index are complete.
func (p *processor) serve(ctx context.Context, index uint64, earlier <-chan struct{}) {
	packet := new(amdhsa.Packet)
	for ; ; index, earlier = index+1, nil {
		next := relief{processor: p, index: index + 1}
		d, err := p.take(ctx, index, packet, earlier, &next)
		relieved := next.withdraw()
		if err != nil {
			p.fail(failure{index, d, err})
			return
		}
		if relieved {
			close(next.earlier)
			p.Device.poller.Look() // there is room for one more packet
			return
		}
	}
}

// take waits for a packet, carries it out and completes it.
func (p *processor) take(ctx context.Context, index uint64, packet *amdhsa.Packet, earlier <-chan struct{}, next *relief) (*engine.Dispatch, error) {
	err := p.await(ctx, func() (bool, error) {
		_, submitted, err := p.header(index)
		return submitted, err
	})
	if err == nil {
		err = p.space.Read(p.slot(index), packet[:])
	}
	if err == nil {
		err = p.awaitPrerequisite(ctx, packet)
	}
	if err != nil {
		return nil, err
	}
	// Any other kind of packet holds back all that follow it until it has been carried out.
	isKernel, start := packet.IsKernel(), p.Device.Timeline.Now()
	if isKernel {
		next.offer(ctx)
	} else {
		p.earlier = earlier
	}
	if d, err := p.carryOut(ctx, packet, index); err != nil {
		return d, err
	}
	if earlier != nil {
		if !isKernel {
			next.offer(ctx)
		}
		select {
		case <-earlier:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if !isKernel && packet.Completion() != 0 {
		p.Device.Timeline.Mark()
	}
	// A kernel reads its packet, so the slot is given back only now.
	err = errors.Join(p.space.Store32(p.slot(index), amdhsa.PacketInvalid), p.space.Store64(p.Ring.ReadIndex, index+1),
		p.complete(packet.Completion(), start))
	p.oldest.Store(index + 1)
	return nil, err
}

// fail stops the queue. Of its packets' failures it keeps the one that tells most, and of equals the oldest.
func (p *processor) fail(f failure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if old := p.failure; old.err == nil || f.weight() > old.weight() || f.weight() == old.weight() && f.index < old.index {
		p.failure = f
	}
	p.stop()
}

// weight is most for a packet that failed by itself, less for one whose work was cut short, and least for one that had none.
func (f failure) weight() int {
	switch {
	case errors.Is(f.err, context.Canceled):
		return 0
	case errors.As(f.err, new(*engine.Stopped)), errors.As(f.err, new(*Blocked)):
		return 1
	}
	return 2
}

// relief is the offer of the ring, from an index on, to a new goroutine.
type relief struct {
	*processor
	index   uint64
	waiter  *waiter       // nil unless the poller has been asked to watch for the packet
	earlier chan struct{} // nil until the goroutine has started
}

// offer has the goroutine started as soon as the packet may overlap those before it.
func (r *relief) offer(ctx context.Context) {
	if r.Device.Serial || r.Debugger.Attached() { // a save area has room for only as many waves as the GPU
		return
	}
	start := func() {
		r.earlier = make(chan struct{})
		r.relievers.Go(func() { r.serve(ctx, r.index, r.earlier) })
	}
	if r.overlaps() {
		start()
		return
	}
	r.waiter = &waiter{r.overlaps, start}
	r.Device.poller.add(r.waiter)
}

// overlaps says whether the packet has come and may start now. If it cannot be read, that is found in its turn.
func (r *relief) overlaps() bool {
	// Beyond one lap of the ring, a slot still holds an earlier packet.
	if r.index-r.oldest.Load() >= min(maxUnderWay, r.Ring.Size/amdhsa.PacketSize) {
		return false
	}
	header, submitted, err := r.header(r.index)
	return submitted && err == nil && header&amdhsa.HeaderBarrier == 0
}

// withdraw ends the offer, and says whether it was taken.
func (r *relief) withdraw() bool {
	if r.waiter != nil {
		r.Device.poller.remove(r.waiter)
	}
	return r.earlier != nil
}
