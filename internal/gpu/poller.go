package gpu

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	spinTime   = 300 * time.Microsecond
	leastNap   = 50 * time.Microsecond
	longestNap = 5 * time.Millisecond
	// napShare bounds the delay that a nap adds, as a share of the quiet time before it.
	napShare = 16
)

// Poller watches memory on behalf of every waiting queue. A program submits work
// with a plain store, which wakes nobody, so someone has to look.
//
// A queue that has just run dry spins for a moment, if nothing else is running,
// since more work usually follows. After that one goroutine looks for all of
// them, less and less often while nothing happens.
type Poller struct {
	mu      sync.Mutex
	waiters []*waiter

	working  atomic.Int32 // queues that are not waiting
	spinning atomic.Bool
	lastWork atomic.Int64 // a time.Duration from now
	dozing   atomic.Bool  // the goroutine is in a long nap, or has no waiters
	rouse    chan struct{}
	yield    bool // the host has one CPU, which the program needs
}

type waiter struct {
	ready func() bool
	woken chan struct{}
}

// NewPoller starts a poller, which runs until ctx ends.
func NewPoller(ctx context.Context) *Poller {
	p := &Poller{rouse: make(chan struct{}, 1), yield: runtime.NumCPU() == 1}
	go p.watch(ctx)
	return p
}

// Look checks every waiting queue now. It is for moments when work is likely.
func (p *Poller) Look() { p.wakeReady() }

func (p *Poller) wakeReady() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := len(p.waiters)
	p.waiters = slices.DeleteFunc(p.waiters, func(w *waiter) bool {
		if !w.ready() {
			return false
		}
		close(w.woken)
		return true
	})
	return len(p.waiters) < before
}

func (p *Poller) watch(ctx context.Context) {
	timer := time.NewTimer(0)
	for ctx.Err() == nil {
		p.wakeReady()
		nap := (now() - time.Duration(p.lastWork.Load())) / napShare
		if p.working.Load() > 0 || p.spinning.Load() {
			nap = max(nap, time.Millisecond) // leave the CPUs to those at work
		}
		if nap < time.Millisecond { // finer than Go's timers
			span := unix.NsecToTimespec(int64(max(nap, leastNap)))
			_ = unix.Nanosleep(&span, nil) // to wake early does no harm
			continue
		}
		p.dozing.Store(true)
		p.mu.Lock()
		if timer.Stop(); len(p.waiters) > 0 {
			timer.Reset(min(nap, longestNap))
		}
		p.mu.Unlock()
		select {
		case <-timer.C:
		case <-p.rouse:
		case <-ctx.Done():
		}
		p.dozing.Store(false)
	}
}

// wait returns when ready does, which other goroutines may call meanwhile, or when ctx ends.
func (p *Poller) wait(ctx context.Context, ready func() bool) error {
	if ready() {
		return ctx.Err()
	}
	alone := p.working.Add(-1) == 0
	defer p.working.Add(1)
	p.lastWork.Store(int64(now()))
	// What this queue has just finished may be what another waits for.
	if !p.wakeReady() && alone && p.spin(ready) {
		return ctx.Err()
	}
	w := &waiter{ready, make(chan struct{})}
	p.mu.Lock()
	p.waiters = append(p.waiters, w)
	p.mu.Unlock()
	if p.dozing.Load() {
		select {
		case p.rouse <- struct{}{}:
		default:
		}
	}
	select {
	case <-w.woken:
		p.lastWork.Store(int64(now()))
	case <-ctx.Done():
		p.mu.Lock()
		p.waiters = slices.DeleteFunc(p.waiters, func(x *waiter) bool { return x == w })
		p.mu.Unlock()
	}
	return ctx.Err()
}

func (p *Poller) spin(ready func() bool) bool {
	if !p.spinning.CompareAndSwap(false, true) {
		return false
	}
	defer p.spinning.Store(false)
	for end, round := now()+spinTime, 1; now() < end && p.working.Load() == 0; round++ {
		if ready() {
			return true
		}
		if round%8 == 0 && p.wakeReady() {
			return false
		}
		if p.yield || round%128 == 0 { // the program may be waiting for this very CPU
			_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		}
	}
	return false
}
