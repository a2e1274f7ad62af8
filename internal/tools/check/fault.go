package check

import (
	"errors"

	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// noteFault reports a dispatch that has failed as it would on a GPU, and says whether it has.
// Some runtimes let the program go on and exit with 0, so the exit code would not show it.
func (r *run) noteFault(err error) bool {
	if s, ok := errors.AsType[*engine.Stopped](err); ok && s.Deadlocked {
		r.failed.Store(true)
		r.noteDeadlock(s)
		return true
	}
	pc, who := r.entry(), (*thread)(nil)
	if e, ok := errors.AsType[*engine.Fault](err); ok {
		pc, who = e.PC, &thread{Place: e.Place}
	} else if e, ok := errors.AsType[*engine.Trap](err); ok {
		pc, who = e.PC, &thread{Place: e.Place}
		if wave := r.trapped.Load(); wave != nil && wave.Group == e.Group {
			who.callers = wave.callers // a failed assert traps in a function of HIP's
		}
	} else if !errors.As(err, new(*engine.Invalid)) {
		return false
	}
	r.count(findingKey{kind: finding.Fault, at: r.where(pc)}, 1, func() *finding.Finding {
		f := r.finding(finding.Fault, pc, who, report.Failure(r.dispatch, err))
		f.Unit = "run"
		return f
	})
	return true
}

// Failed reports a copy or a packet that has stopped a queue.
func (c *Checker) Failed(gpu *kfd.Process, message string) {
	p := c.processOf(&gpu.Space)
	p.failed.Store(true)
	c.found.Add(&finding.Finding{Kind: finding.Fault, Message: message, At: p.executable(), Unit: "queue", Program: p.program}).Count.Add(1)
}
