package check

import (
	"fmt"
	"math"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// This file reports deadlocks. It also makes kernels share the GPU: a kernel gets the room that those launched before it
// leave, and what their groups free as they end. The engine alone cannot do so, since it does not know the order of launches.

// tenant is a run that holds part of a GPU.
type tenant struct {
	*run
	groups, resident uint64
	shares           [3]float64
}

// lodge adds a run to the process's tenants. It gives the run's Room, or nil if it has the GPU to itself.
func (r *run) lodge(groups uint64) func() uint64 {
	d, descriptor := r.dispatch, &r.kernel.descriptor
	if r.op == nil || r.builtin() || d.Units != 0 || d.Device.Shares == nil {
		return nil
	}
	threads := d.GroupThreads()
	me := tenant{r, groups, d.Device.Resident(descriptor, threads, int(d.GroupSize)), d.Device.Shares(descriptor, threads, int(d.GroupSize))}
	r.mu.Lock()
	defer r.mu.Unlock()
	var earlier []tenant
	var finished []uint64
	for _, t := range r.tenants {
		if t.dispatch.Device == d.Device && t.op.Number < r.op.Number {
			earlier, finished = append(earlier, t), append(finished, t.finished.Load())
		}
	}
	if r.tenants = append(r.tenants, me); earlier == nil {
		return nil
	}
	r.room = func() uint64 {
		room := float64(me.resident)
		for resource, mine := range me.shares {
			free := 1 + 1e-9
			for i, t := range earlier {
				if held, freed := min(t.groups-finished[i], t.resident), t.finished.Load()-finished[i]; held > freed && !t.left.Load() {
					free -= float64(held-freed) * t.shares[resource]
				}
			}
			if mine > 0 {
				room = min(room, math.Floor(max(free, 0)/mine))
			}
		}
		return uint64(room)
	}
	return r.room
}

// vacate undoes lodge.
func (r *run) vacate() {
	r.left.Store(true)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tenants = slices.DeleteFunc(r.tenants, func(t tenant) bool { return t.run == r })
}

// noteDeadlock reports where most of a kernel's waves go round.
func (r *run) noteDeadlock(s *engine.Stopped) {
	pc, who, most, waves := r.entry(), (*thread)(nil), 0, map[uint64]int{}
	for _, w := range s.Waves {
		if waves[w.PC]++; !w.AtBarrier && waves[w.PC] > most {
			pc, who, most = w.PC, &thread{Place: w.Place}, waves[w.PC]
		}
	}
	r.count(findingKey{kind: finding.Deadlock, at: r.where(pc)}, max(most, 1), func() *finding.Finding {
		f := r.finding(finding.Deadlock, pc, who, report.Failure(r.dispatch, s))
		f.At.Wave, f.Unit, f.Advice = true, "wave", report.WhyStuck(s)
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, t := range r.tenants {
			if t.run != r && t.dispatch.Device == r.dispatch.Device && t.crowded() {
				f.Advice = fmt.Sprintf("it leaves too little of the GPU for %s; kernels that wait for each other must fit on it together", t.subject())
			}
		}
		return f
	})
}

// crowded says whether other kernels keep some of the tenant's groups from starting.
func (t *tenant) crowded() bool { return t.room != nil && t.room() < min(t.groups, t.resident) }
