package engine

import (
	"slices"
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
	e.work(j, func() {
		if j.scheduler != nil {
			return
		}
		left := j.groups - min(j.claimed.Load(), j.groups)
		for range min(uint64(e.options.Threads-1), left) {
			j.helpers.Go(func() { e.work(j, nil) })
		}
	})
	j.helpers.Wait()
	return j.result()
}

func (e *Engine) work(j *job, recruit func()) {
	e.takeThread()
	e.mu.Lock()
	if len(e.idle) == 0 {
		e.idle = append(e.idle, newWorker(e))
	}
	w := e.idle[len(e.idle)-1]
	e.idle = e.idle[:len(e.idle)-1]
	e.mu.Unlock()

	w.run(j, recruit)

	e.mu.Lock()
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
