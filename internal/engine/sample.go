package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
)

// runSampled runs a job of which its tools want to see one group in so many. The other
// groups are a job of their own, which runs alongside in case groups wait for each other.
func (e *Engine) runSampled(j *job) error {
	if j.together > 1 { // a cluster cannot be divided
		return e.run(j)
	}
	ctx, stop := context.WithCancel(j.ctx)
	defer stop()
	unobserved := j.tools
	unobserved.observers, unobserved.narrows = nil, false
	rest, err := e.newJob(ctx, j.Dispatch, unobserved)
	if err != nil {
		j.program.release()
		return err
	}
	j.ctx, rest.gridArrivals = ctx, j.gridArrivals
	j.sample, rest.sample = sample{j.every, j.groups, true}, sample{j.every, j.groups, false}
	j.groups = (j.groups + j.every - 1) / j.every
	rest.groups -= j.groups
	var errs [2]error
	run := func(i int, part *job) {
		if errs[i] = e.run(part); errs[i] != nil {
			stop()
		}
	}
	var other sync.WaitGroup
	e.crew.send(e, task{func() { run(1, rest) }, &other})
	run(0, j)
	other.Wait()
	if errors.As(errs[0], new(*Stopped)) { // perhaps only by the other's failure
		return cmp.Or(errs[1], errs[0])
	}
	return cmp.Or(errs[0], errs[1])
}

// sample divides a grid into runs of every groups, and picks one group from each.
type sample struct {
	every, groups uint64
	picked        bool // the job has those, or else the others
}

// Sampled is the nearest to a group of those that are observed if Observation.Every is above one.
func Sampled(group, every, groups uint64) uint64 {
	return sample{every, groups, true}.index(group / every)
}

// index is the place in the grid of a job's nth group.
func (s sample) index(n uint64) uint64 {
	if s.every == 0 {
		return n
	}
	// The pick varies, so that it does not fall in step with the grid's rows.
	pick := func(run uint64) uint64 {
		return (run + 1) * 0x9e3779b97f4a7c15 >> 32 % min(s.every, s.groups-run*s.every)
	}
	if s.picked {
		return n*s.every + pick(n)
	}
	run, at := n/(s.every-1), n%(s.every-1)
	if at >= pick(run) {
		at++
	}
	return run*s.every + at
}

// adjacent is how many of a job's groups after the nth follow it in the grid, at least.
func (s sample) adjacent(n uint64) uint64 {
	switch {
	case s.every == 0:
		return math.MaxUint64
	case s.picked:
		return 0
	}
	at := s.index(n)
	run := at / s.every
	next := sample{s.every, s.groups, true}.index(run)
	if next < at {
		next = min((run+1)*s.every, s.groups)
	}
	return next - at - 1
}
