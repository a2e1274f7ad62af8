package supervisor

import (
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// This file stops all the threads of a process, and has one of them make calls, so that its memory can be rearranged unseen.
//
// A thread that waits for the supervisor cannot be brought to a ptrace stop. It is as good as
// stopped, though, while nothing answers it. If all threads wait so, one is interrupted.

var (
	// thawed is read-locked to answer a call or to reach a process's memory, and locked while any process is frozen.
	thawed sync.RWMutex
	// freezes counts those that have ended.
	freezes atomic.Uint64
)

// unlessFrozenSince calls f, with no process frozen, if freezes still has a value.
func unlessFrozenSince(count uint64, f func()) bool {
	thawed.RLock()
	defer thawed.RUnlock()
	if freezes.Load() != count {
		return false
	}
	f()
	return true
}

// Freezer can freeze one process, one time after another.
type Freezer struct {
	tracer *tracer
	pid    int
	site   uint64 // the address after an instruction that makes a system call
}

// Freezer gives that of the caller's process.
func (c *Call) Freezer() Freezer { return Freezer{c.tracer, c.ProcessID(), c.after} }

// OnInterrupt says how to end a call that may wait for long. The function must answer it so that the thread asks again.
func (c *Call) OnInterrupt(end func()) { c.interrupt.Store(&end) }

var errNotYet = errors.New("a thread did not stop")

// Freeze calls work while none of the process's threads runs, and neither does Memory or any answer to a call.
// It fails if the threads cannot be traced, or have not all stopped by a deadline. The process stays traced.
func (z Freezer) Freeze(deadline time.Time, work func(*Frozen) error) error {
	if own := findOwnMemory().code; z.tracer == nil || own.Start <= z.site && z.site < own.End {
		return errors.New("it is linked statically")
	}
	over := make(chan bool)
	for {
		var err error
		z.tracer.do(func() {
			err = z.attempt(work)
			final := !errors.Is(err, errNotYet) || time.Now().After(deadline)
			if final {
				z.release()
			}
			over <- final
		})
		if <-over {
			return err
		}
		select {
		case <-z.tracer.halted:
		case <-time.After(time.Millisecond):
		}
	}
}

// attempt does the work if every thread has stopped, and otherwise asks the others to.
func (z Freezer) attempt(work func(*Frozen) error) error {
	thawed.Lock()
	defer thawed.Unlock()
	t, ready := z.tracer, true
	// The calls come first: a thread that waits now has not made another since they were listed.
	waiting, all := t.calls.waiting(), threads(z.pid)
	var worker *tracee
	var ending *Call
	live := 0
	for _, id := range all {
		e, err := t.want(id, z.pid)
		switch c := waiting[id]; {
		case err != nil:
			return err
		case e == nil:
			continue
		case e.halted != 0:
			// Outside a system call, a thread may be in a sequence that Linux would restart.
			if worker == nil || !worker.registers().inCall() {
				worker = e
			}
		case c == nil:
			ready = false
			_ = ptrace(unix.PTRACE_INTERRUPT, id, 0)
		case c.interruptible():
			ending = c
		}
		live++
	}
	switch {
	case live == 0:
		return unix.ESRCH
	case ending != nil && (worker == nil || !worker.registers().inCall()):
		_ = ptrace(unix.PTRACE_INTERRUPT, ending.Thread(), 0) // it stops as the call returns
		if end := *ending.interrupt.Load(); end != nil {
			go end()
		}
		return errNotYet
	case !ready || worker == nil:
		return errNotYet
	}
	defer freezes.Add(1)
	f := &Frozen{tracer: t, thread: worker, site: z.site, stops: make(chan unix.WaitStatus, 2)}
	defer f.finish()
	return work(f)
}

// want traces a thread, and has it kept at its next stop. It gives nil if the thread has ended.
func (t *tracer) want(id, pid int) (*tracee, error) {
	switch e := t.threads[id]; {
	case e != nil && e.halted != 0:
		return e, nil
	case t.isLent(id):
		return nil, errors.New("a debugger has it")
	case e == nil:
		if err := t.seize(id); err != nil && !isDead(id) {
			if Status(id, "TracerPid") != "0" {
				err = errors.New("a debugger has it")
			}
			return nil, err
		}
	}
	e := t.threads[id]
	if e == nil || id == pid && isDead(id) { // the first thread is listed until the last has ended
		return nil, nil
	}
	e.wantedIn, e.borrowed = pid, false
	return e, nil
}

// release lets the threads go on.
func (z Freezer) release() {
	for _, e := range z.tracer.threads {
		if e.wantedIn != z.pid {
			continue
		}
		signal := e.halted
		if e.wantedIn, e.halted = 0, 0; signal != 0 {
			z.tracer.stopped(e, signal, unix.PTRACE_EVENT_STOP)
		}
	}
}

func (c *Call) interruptible() bool {
	end := c.interrupt.Load()
	return end != nil && *end != nil
}

// openCalls are those that have been received and not answered.
type openCalls struct {
	mu       sync.Mutex
	byThread map[int]*Call
}

func (o *openCalls) add(c *Call) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.byThread[c.Thread()] = c
}

func (o *openCalls) remove(c *Call) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byThread[c.Thread()] == c {
		delete(o.byThread, c.Thread())
	}
}

// waiting gives those whose threads are still in them.
func (o *openCalls) waiting() map[int]*Call {
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.DeleteFunc(o.byThread, func(_ int, c *Call) bool { return !c.Waiting() })
	return maps.Clone(o.byThread)
}
