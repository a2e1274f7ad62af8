// Package meter serves the GPUs' hardware counters and PC sampling, from the counts that profile makes.
package meter

import (
	"sync"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
)

// Meter implements gpu.Meter.
type Meter struct {
	model    *model.Model
	events   func() map[int]string // of the block SQ
	watchers count.Watchers

	mu      sync.Mutex
	kernels map[loadedKernel]*count.Kernel
	seeds   uint64
}

// loadedKernel tells kernels apart for as long as their memory is mapped.
type loadedKernel struct {
	space      *vm.Space
	region     *vm.Region
	descriptor uint64
}

// maxKernels bounds those whose counting code is kept.
const maxKernels = 512

// New makes the meter of a run's GPUs.
func New(m *model.Model) *Meter {
	return &Meter{model: m, events: sync.OnceValue(func() map[int]string { return eventsOf(m.Target) })}
}

// Counter implements gpu.Meter.
func (m *Meter) Counter(block string, event int) (name string, modelled bool) {
	if block != "SQ" {
		return otherEvents[otherEvent{block, event}], false
	}
	name = m.events()[event]
	return name, values[name] != nil
}

// Count implements gpu.Meter.
func (m *Meter) Count(d *engine.Dispatch, done func(value func(event int) uint64, lost string)) *engine.Observation {
	return m.kernel(d).Observe(d, 1, func(r *count.Result) {
		done(func(event int) uint64 {
			if value := values[m.events()[event]]; value != nil {
				return value(r)
			}
			return 0
		}, r.Lost)
	})
}

func (m *Meter) kernel(d *engine.Dispatch) *count.Kernel {
	key := loadedKernel{d.Space, d.Space.Find(d.Descriptor), d.Descriptor}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.kernels[key] == nil {
		if m.kernels == nil || len(m.kernels) >= maxKernels {
			m.kernels = map[loadedKernel]*count.Kernel{}
		}
		m.kernels[key] = count.NewKernel(m.model, &m.watchers)
		m.kernels[key].KeepsInstructions = true
	}
	return m.kernels[key]
}
