package check

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/check/order"
)

// submission is the call that a packet comes from. It is zero if that is not known.
type submission struct {
	call *hostCall
	op   *order.Op
	// copies says that it is a copy or a fill, and blocks that it returns only when that is done.
	copies, blocks bool
	// writers is those of the host's memory that the runtime may write for it, with the CPU.
	writers *writers
	// anyOrder says that it is a launch that need not wait for the kernels before it.
	anyOrder bool
	// graph is set for the launch of one that has markers.
	graph *graph
	work  *work // nil if it has none
}

// work is a submission that claims packets. It is the State of its interpose.Call.
type work struct {
	submission
	claims []*claim // until the call returns
	// The process's mu protects these. works says that a packet holds more than waits and signals.
	works, begun bool
	nodes        []*order.Op // of its graph; op is the one that is running
	// footprints is what its kernels have used of the host's memory, and talks says that one may have signalled the host.
	footprints []footprint
	talks      bool
}

// claim is some packets of a queue.
type claim struct {
	*work
	queue, from, to uint64
}

// ledger matches packets with calls. HIP asks the HSA runtime for each place in its own queues, so those
// packets are known exactly. The HSA runtime writes a copy's packets itself, to queues of its own,
// before it returns. So they are those by which its queues have grown meanwhile.
type ledger struct {
	queues map[uint64][]*claim // in the order of their packets
	// copying is the calls of HSA that are under way, and their queues' indexes when they began.
	copying map[*work]map[uint64]uint64
}

// workAround gives the work of the call within which one is made, or nil.
func workAround(c *interpose.Call) *work {
	for c = c.Outer; c != nil; c = c.Outer {
		if w, ok := c.State.(*work); ok {
			return w
		}
	}
	return nil
}

// add needs p.mu.
func (l *ledger) add(c *claim) {
	claims := l.queues[c.queue]
	i := len(claims)
	for i > 0 && claims[i-1].from > c.from {
		i--
	}
	l.queues[c.queue], c.claims = slices.Insert(claims, i, c), append(c.claims, c)
}

func (t functionTable) packets() {
	const add = "hsa_queue_add_write_index_"
	t.def(add+"relaxed "+add+"scacquire "+add+"screlease "+add+"scacq_screl", func(p *process, c *interpose.Call) uint64 {
		index := c.Forward()
		if w := workAround(c); w != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.ledger.add(&claim{w, c.Args[0], index, index + c.Args[1]})
		}
		return index
	})
	t.def("hsa_queue_destroy", func(p *process, c *interpose.Call) uint64 {
		p.mu.Lock()
		delete(p.ledger.queues, c.Args[0]) // a new queue may get its address
		p.mu.Unlock()
		return c.Forward()
	})
}

// runtimeIndexes gives the index of the next packet in each of the HSA runtime's own queues.
func (p *process) runtimeIndexes() map[uint64]uint64 {
	indexes := map[uint64]uint64{}
	for _, q := range p.queues() {
		if !p.catalog.Process.MadeQueue(q.ID()) {
			indexes[q.ID()] = q.Submitted()
		}
	}
	return indexes
}

func (p *process) queues() []*gpu.Queue {
	if p.gpu == nil {
		return nil
	}
	return p.gpu.Queues()
}

// copying makes a call of HSA that may write packets to the runtime's own queues.
// Threads take turns at that, unless one keeps the others waiting for seconds.
func (p *process) copying(c *interpose.Call, w *work) (result uint64) {
	const naps, microseconds = 10000, 200
	l := &p.ledger
	for i := 0; i < naps && len(l.copying) > 0; i++ { // only this goroutine changes it
		c.Invoke("usleep", microseconds)
	}
	from := p.runtimeIndexes()
	p.mu.Lock()
	for queue, claims := range l.queues {
		if n := len(claims); n > 0 && claims[n-1].to > from[queue] && len(l.copying) == 0 && !p.catalog.Process.MadeQueue(queue) {
			delete(l.queues, queue) // the runtime has been started again, and a new queue has the address of an old one
		}
	}
	l.copying[w] = from
	p.mu.Unlock()
	result = c.Forward()
	now := p.runtimeIndexes()
	p.mu.Lock()
	defer p.mu.Unlock()
	for queue, to := range now {
		if to > from[queue] && len(l.copying) == 1 {
			l.add(&claim{w, queue, from[queue], to})
		}
	}
	delete(l.copying, w)
	return result
}

// settle is for when a call has written all its packets. It says whether they hold any work for the GPU.
func (p *process) settle(w *work) bool {
	queues := p.queues()
	works := slices.ContainsFunc(w.claims, func(c *claim) bool {
		return slices.ContainsFunc(queues, func(q *gpu.Queue) bool { return q.ID() == c.queue && q.Works(c.from, c.to) })
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	w.works, w.claims = works || w.begun, nil
	return w.works
}

// submissionOf must be asked of a queue's packets in their order.
func (p *process) submissionOf(queue, index uint64) submission {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := &p.ledger
	claims := l.queues[queue]
	for len(claims) > 0 && claims[0].to <= index {
		claims = claims[1:]
	}
	if l.queues[queue] = claims; len(claims) > 0 && claims[0].from <= index {
		return claims[0].begin()
	}
	for w, from := range l.copying {
		if len(l.copying) == 1 && from[queue] <= index && !p.catalog.Process.MadeQueue(queue) {
			return w.begin()
		}
	}
	return submission{}
}

// begin gives the submission of a packet that is about to run. It needs process.mu.
func (w *work) begin() submission {
	s := w.submission
	w.begun, s.work = true, w
	return s
}

// neverBegun gives the calls whose work is still waiting in a queue.
func (p *process) neverBegun() (calls []*hostCall) {
	p.mu.Lock()
	defer p.mu.Unlock()
	seen := map[*work]bool{}
	for _, claims := range p.ledger.queues {
		for _, c := range claims {
			if c.works && !c.begun && !seen[c.work] {
				seen[c.work], calls = true, append(calls, c.call)
			}
		}
	}
	return calls
}
