package gpu

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	spinTime   = 300 * time.Microsecond
	retryAfter = 32 // failed spins, between two of full length
	leastNap   = 50 * time.Microsecond
	longestNap = 50 * time.Millisecond
	// napShare bounds the delay that a nap adds, as a share of the quiet time before it.
	napShare = 24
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
	stirred  atomic.Bool  // one has begun to wait since Still was called
	spinning atomic.Bool
	noYield  time.Duration // until when; guarded by spinning
	misses   int           // spins in a row that found nothing; guarded by spinning
	lastWork atomic.Int64  // a time.Duration from now
	dozing   atomic.Bool   // the goroutine is in a long nap
	rouse    chan struct{}
}

// waiter is a pair of functions that are called under Poller.mu. wake is called once, when ready is true.
type waiter struct {
	ready func() bool
	wake  func()
}

// NewPoller starts a poller, which runs until ctx ends.
func NewPoller(ctx context.Context) *Poller {
	p := &Poller{rouse: make(chan struct{}, 1)}
	go p.watch(ctx)
	return p
}

// Still says whether the queues have done nothing since the last call, but to go on with so many dispatches.
func (p *Poller) Still(dispatches int) bool {
	return !p.stirred.Swap(false) && int(p.working.Load()) <= dispatches
}

// Look checks every waiting queue now.
func (p *Poller) Look() { p.wakeReady() }

// Expect says that a program is active, so that work is likely to come soon.
func (p *Poller) Expect() {
	const asIfQuietFor = napShare * time.Millisecond
	if recent := int64(now() - asIfQuietFor); p.lastWork.Load() < recent-int64(asIfQuietFor) {
		p.lastWork.Store(recent)
		p.endDoze()
	}
}

func (p *Poller) endDoze() {
	if p.dozing.Load() {
		select {
		case p.rouse <- struct{}{}:
		default:
		}
	}
}

func (p *Poller) add(w *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiters = append(p.waiters, w)
}

// remove takes a waiter away, unless it has been woken. Neither of its functions is called afterwards.
func (p *Poller) remove(w *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiters = slices.DeleteFunc(p.waiters, func(x *waiter) bool { return x == w })
}

func (p *Poller) wakeReady() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := len(p.waiters)
	p.waiters = slices.DeleteFunc(p.waiters, func(w *waiter) bool {
		if !w.ready() {
			return false
		}
		w.wake()
		return true
	})
	return len(p.waiters) < before
}

func (p *Poller) watch(ctx context.Context) {
	timer := time.NewTimer(0)
	for ctx.Err() == nil {
		if p.wakeReady() {
			runtime.Gosched() // the queue runs on this thread, which is awake
		}
		nap := (now() - time.Duration(p.lastWork.Load())) / napShare
		if p.working.Load() > 0 || p.spinning.Load() {
			nap = max(nap, time.Millisecond) // leave the CPUs to those at work
		}
		if nap < time.Millisecond { // finer than Go's timers
			span := unix.NsecToTimespec(int64(max(nap, leastNap)))
			// Go is not told of so short a wait, because it would wake a thread of its own to watch each one. To wake early does no harm.
			_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&span)), 0, 0)
			continue
		}
		p.dozing.Store(true)
		timer.Reset(min(nap, longestNap))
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
	p.stirred.Store(true)
	alone := p.working.Add(-1) == 0
	defer p.working.Add(1)
	p.lastWork.Store(int64(now()))
	// What this queue has just finished may be what another waits for.
	if !p.wakeReady() && alone && p.spin(ready) {
		return ctx.Err()
	}
	woken := make(chan struct{})
	w := &waiter{ready, func() { close(woken) }}
	p.add(w)
	p.endDoze()
	select {
	case <-woken:
		p.lastWork.Store(int64(now()))
	case <-ctx.Done():
		p.remove(w)
	}
	return ctx.Err()
}

func (p *Poller) spin(ready func() bool) bool {
	if !p.spinning.CompareAndSwap(false, true) {
		return false
	}
	defer p.spinning.Store(false)
	// When spins keep failing, the program is probably waiting for this very CPU.
	budget := spinTime >> min(p.misses/2, 6)
	if p.misses%retryAfter == 0 {
		budget = spinTime
	}
	for end, round := now()+budget, 1; now() < end; round++ {
		if mine := ready(); mine || p.working.Load() > 0 || round%8 == 0 && p.wakeReady() {
			p.misses = 0
			return mine
		}
		if round%16 == 0 {
			p.yield()
		}
	}
	p.misses++
	return false
}

// yield lets a thread of the runtime that has just been woken have this CPU. If
// that proves to be one that spins, and keeps it, the queue moves away and
// yielding stops for a while.
func (p *Poller) yield() {
	if start := now(); start >= p.noYield {
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		if lost := now() - start; lost > spinTime {
			p.noYield = now() + min(8*lost, longestNap)
			changeCPU()
		}
	}
}

// changeCPU moves the calling thread to another CPU, if it may use one. The
// scheduler is slow to part two threads that take turns.
func changeCPU() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	var here uint32
	_, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&here)), 0, 0)
	if errno != 0 || unix.SchedGetaffinity(0, &allowed) != nil || allowed.Count() < 2 {
		return
	}
	others := allowed
	others.Clear(int(here))
	if unix.SchedSetaffinity(0, &others) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // it was allowed a moment ago
	}
}
