package engine

import (
	"time"

	"github.com/softwave-gpu/softwave/internal/gpu/memory"
)

// Progress is how far a dispatch has come.
type Progress struct {
	Dispatch     *Dispatch
	Space        *memory.Space // that it was submitted in
	Elapsed      time.Duration
	Done, Groups uint64
}

// Oldest describes the dispatch that has been running the longest, if any is.
func (p *Engine) Oldest() (Progress, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.running) == 0 {
		return Progress{}, false
	}
	j := p.running[0]
	return Progress{j.Dispatch, j.owner, time.Since(j.began), j.done.Load(), j.groups}, true
}

// announce adds the groups that the worker has finished since it last did.
func (w *worker) announce() {
	w.job.done.Add(w.done - w.announced)
	w.announced = w.done
}
