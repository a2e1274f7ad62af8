package engine

import (
	"time"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// This file stops the dispatches that can never end: all their workers are quiet, and so is all else that could write their memory.

// HostState is what is known of all that can write a dispatch's memory from outside the engine.
type HostState uint8

// The states.
const (
	HostBusy    HostState = iota // it has done something since it was last asked, or may yet
	HostUnknown                  // that cannot be told at this moment
	HostWaits                    // it will do nothing until a dispatch ends
)

// The host must be found waiting so many times, at least so far apart, with a quiet round of every worker before each.
const (
	hearings        = 8
	betweenHearings = 200 * time.Millisecond
)

// stall is the evidence for a deadlock. Engine.mu guards it.
type stall struct {
	// epoch changes with anything that may have let a wave go on.
	epoch uint64
	// quiet has the workers that have had a quiet round within the epoch, and says whether each has groups that do not fit.
	quiet    map[*worker]bool
	hearings int
	heard    time.Time
}

func (s *stall) dismiss() {
	s.epoch, s.hearings = s.epoch+1, 0
	clear(s.quiet)
}

// stir says that waves have got somewhere.
func (e *Engine) stir() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stall.dismiss()
}

// testify tells the engine of a quiet round. The worker does not hold its memory.
func (w *worker) testify() {
	e, p, s := w.engine, &w.probe, &w.engine.stall
	crowded := w.next < w.end || len(w.order) > 0
	e.mu.Lock()
	defer e.mu.Unlock()
	if p.epoch == s.epoch && (crowded || !p.watch.listensToHost()) {
		s.quiet[w] = crowded
	}
	p.epoch, p.quiet = s.epoch, false
	if len(s.quiet) < e.workers || e.runs > len(e.running) || time.Since(s.heard) < betweenHearings {
		return
	}
	var spaces []*vm.Space
	for _, j := range e.running {
		spaces = append(spaces, j.Space)
	}
	s.heard = time.Now()
	e.mu.Unlock()
	host := e.options.Host(spaces)
	e.mu.Lock()
	switch {
	case host == HostBusy:
		s.dismiss()
	case host == HostUnknown || p.epoch != s.epoch:
	case s.hearings < hearings:
		s.hearings++
		clear(s.quiet)
	default:
		for quiet, crowded := range s.quiet {
			quiet.job.deadlock(crowded)
		}
	}
}

// deadlock stops a job for that reason.
func (j *job) deadlock(crowded bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.stopped.Deadlocked = true; crowded {
		j.stopped.Resident = j.holds()
	}
	j.failed.Store(true)
}
