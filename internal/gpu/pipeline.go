package gpu

import (
	"context"
	"errors"
	"sync"

	"github.com/softwave-gpu/softwave/internal/engine"
)

// pipeline is the work that PM4 packets have started. The command processor does not wait for a kernel:
// it goes on to the next packet, and leaves those that act at the end of the pipeline to follow the kernel.
type pipeline struct {
	queue *Queue
	stop  context.CancelFunc
	last  <-chan struct{} // closed when all the work so far is complete; nil if there is none
	room  chan struct{}   // holds a token for each stage under way
	tasks sync.WaitGroup

	mu      sync.Mutex
	failure failure
}

// dispatchError carries a dispatch along with its error, as far as the queue's owner.
type dispatchError struct {
	dispatch *engine.Dispatch
	error
}

func (e dispatchError) Unwrap() error { return e.error }

// withPipeline calls feed, and waits for the work that it starts. That follows the work which closes earlier.
func (q *Queue) withPipeline(ctx context.Context, earlier <-chan struct{}, feed func(context.Context, *pipeline) error) error {
	p := &pipeline{queue: q, last: earlier, room: make(chan struct{}, maxUnderWay)}
	ctx, p.stop = context.WithCancel(ctx)
	defer p.stop()
	if err := feed(ctx, p); err != nil {
		p.fail(nil, err)
	}
	p.idle(p.tasks.Wait)
	if p.failure.dispatch != nil {
		return dispatchError{p.failure.dispatch, p.failure.err}
	}
	return p.failure.err
}

// fail stops all the work, and keeps the failure that tells most. A wait for a kernel tells less than the kernel does.
func (p *pipeline) fail(d *engine.Dispatch, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f, old := failure{dispatch: d, err: err}, p.failure
	if old.err == nil || f.weight() > old.weight() || f.weight() == old.weight() && errors.As(old.err, new(*Blocked)) {
		p.failure = f
	}
	p.stop()
}

// idle calls wait, during which the queue's own goroutine does not count as being at work.
func (p *pipeline) idle(wait func()) {
	poller := p.queue.Device.poller
	poller.working.Add(-1)
	wait()
	poller.working.Add(1)
	poller.stirred.Store(true)
}

// drain waits until all the work so far is complete.
func (p *pipeline) drain(ctx context.Context) error {
	if p.last != nil {
		p.idle(func() { awaitClose(ctx, p.last) })
		p.last = nil
	}
	return ctx.Err()
}

// awaitClose returns when a channel is closed or nil, or ctx ends.
func awaitClose(ctx context.Context, c <-chan struct{}) {
	if c != nil {
		select {
		case <-c:
		case <-ctx.Done():
		}
	}
}

// add starts a stage, which is given a function that waits for the earlier ones.
func (p *pipeline) add(ctx context.Context, d *engine.Dispatch, stage func(awaitEarlier func()) error) {
	p.idle(func() { p.room <- struct{}{} })
	earlier, done, poller := p.last, make(chan struct{}), p.queue.Device.poller
	p.last = done
	poller.working.Add(1)
	p.tasks.Go(func() {
		if err := stage(func() { p.idle(func() { awaitClose(ctx, earlier) }) }); err != nil {
			p.fail(d, err)
		}
		poller.working.Add(-1)
		close(done)
		<-p.room
		poller.Look()
	})
}

// launch starts a kernel.
func (p *pipeline) launch(ctx context.Context, d *engine.Dispatch) error {
	p.add(ctx, d, func(awaitEarlier func()) error {
		err := p.queue.run(ctx, d)
		if err == nil {
			awaitEarlier()
		}
		return err
	})
	if p.queue.Device.Serial {
		return p.drain(ctx)
	}
	return nil
}

// atEnd has a function called once all the work so far is complete.
func (p *pipeline) atEnd(ctx context.Context, f func() error) error {
	select {
	case <-p.last:
		p.last = nil
	default:
	}
	if p.last == nil && ctx.Err() == nil {
		return f()
	}
	p.add(ctx, nil, func(awaitEarlier func()) error {
		if awaitEarlier(); ctx.Err() != nil {
			return ctx.Err()
		}
		return f()
	})
	return nil
}
