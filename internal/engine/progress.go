package engine

import "time"

// Progress is how far a dispatch has come.
type Progress struct {
	Dispatch     *Dispatch
	Elapsed      time.Duration
	Done, Groups uint64
}

// Oldest describes the dispatch that has been running the longest, if any is.
func (e *Engine) Oldest() (Progress, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.running) == 0 {
		return Progress{}, false
	}
	j := e.running[0]
	return Progress{j.Dispatch, time.Since(j.began), j.done.Load(), j.groups}, true
}

// announce adds the groups that the worker has finished since it last did.
func (w *worker) announce() {
	w.job.done.Add(w.done - w.announced)
	w.announced = w.done
}
