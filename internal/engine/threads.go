package engine

import (
	"slices"
	"sync"
	"time"
)

// This file shares the host's threads among jobs.

func (e *Engine) run(j *job) error {
	defer j.program.release()
	e.mu.Lock()
	j.began, e.running = time.Now(), append(e.running, j)
	e.mu.Unlock()
	defer func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.running = slices.DeleteFunc(e.running, func(other *job) bool { return other == j })
	}()
	for j.holds() == 0 && j.groups > 0 {
		if time.Sleep(timeSlice); j.ctx.Err() != nil {
			return j.result()
		}
	}
	e.work(j, func() {
		if j.scheduler != nil {
			return
		}
		left := j.groups - min(j.claimed.Load(), j.groups)
		for range min(uint64(e.options.Threads-1), left, j.resident-1) {
			e.crew.send(e, task{func() { e.work(j, nil) }, &j.helpers})
		}
	})
	j.helpers.Wait()
	return j.result()
}

// crew is the goroutines that help with jobs. They are parked between jobs. The zero value has none yet.
type crew struct {
	mu     sync.Mutex
	parked []chan task // each is how one goroutine is given its next task
}

// task is work for one of the crew, and who waits for it.
type task struct {
	do      func()
	waiting *sync.WaitGroup
}

// send has a goroutine do a task. It starts one only if none is parked. The task cannot
// be left to wait for a busy one, whose waves may in turn be waiting for the task's.
func (c *crew) send(e *Engine, t task) {
	t.waiting.Add(1)
	c.mu.Lock()
	var next chan task
	if n := len(c.parked); n > 0 {
		next, c.parked = c.parked[n-1], c.parked[:n-1]
	}
	c.mu.Unlock()
	if next == nil {
		next = make(chan task, 1)
		go c.help(e, next)
	}
	next <- t
}

// help parks before it lets a job end, so that the next job finds it, and so does dismiss.
func (c *crew) help(e *Engine, next chan task) {
	for t := range next {
		t.do()
		c.mu.Lock()
		if len(c.parked) < 2*e.options.Threads {
			c.parked = append(c.parked, next)
		} else {
			close(next)
		}
		c.mu.Unlock()
		t.waiting.Done()
	}
}

// dismiss ends the goroutines. No job may be under way.
func (c *crew) dismiss() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, next := range c.parked {
		close(next)
	}
	c.parked = nil
}

func (e *Engine) work(j *job, recruit func()) {
	e.takeThread()
	e.mu.Lock()
	if len(e.idle) == 0 {
		e.idle = append(e.idle, newWorker(e))
	}
	w := e.idle[len(e.idle)-1]
	e.idle, e.workers = e.idle[:len(e.idle)-1], e.workers+1
	e.stall.dismiss()
	e.mu.Unlock()

	w.run(j, recruit)

	e.mu.Lock()
	e.workers--
	e.stall.dismiss()
	if len(e.idle) < 2*e.options.Threads {
		e.idle = append(e.idle, w)
	}
	e.mu.Unlock()
	<-e.threads
}

func (e *Engine) takeThread() {
	e.queued.Add(1)
	e.threads <- struct{}{}
	e.queued.Add(-1)
}

// yield passes the caller's thread to a worker that waits for one. A caller
// that is idle, because all its waves wait, also leaves the CPU for a moment.
func (e *Engine) yield(idle bool) {
	if !idle && e.queued.Load() == 0 {
		return
	}
	<-e.threads
	if idle {
		time.Sleep(20 * time.Microsecond)
	}
	e.takeThread()
}
