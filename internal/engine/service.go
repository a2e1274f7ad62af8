package engine

import (
	"time"

	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// serve answers what lifted code asks of its host.
func (w *worker) serve(service, arg uint64) uint64 {
	state := w.context.Machine.Wave
	switch service {
	case lift.Interrupt:
		if w.job.Interrupt != nil {
			// The receiver may use the address space, and holds do not nest.
			w.interrupts = append(w.interrupts, uint32(arg))
			w.context.Fuel, w.probe.moved = 0, true
		}
	case lift.ReadClock, lift.ReadCycles:
		w.context.Polled, w.probe.moved = 1, true
		now := uint64(time.Since(w.engine.epoch)) // as if the shader ran at 1 GHz
		if clock := w.job.Device.Clock; clock != nil && service == lift.ReadClock {
			now = clock()
		}
		for _, watcher := range w.watchers {
			if keeper, ok := watcher.Watcher.(Timekeeper); ok {
				now = keeper.Now(service == lift.ReadCycles)
			}
		}
		if w.job.clock != nil {
			return w.job.clock(now)
		}
		return now
	case lift.GridBarrier:
		ticket := &state.Scalars().Progress
		if *ticket == 0 {
			// The count of arrivals that completes this round.
			*ticket = uint32(roundUp(w.job.gridArrivals.Add(1), max(uint32(arg)+1, 1)))
		}
		if w.job.gridArrivals.Load() >= *ticket {
			*ticket = 0
			return 1
		}
		w.last.waited, w.context.Fuel = true, 0
	case lift.UseBarrier:
		return w.useBarrier(lift.BarrierRequest(arg)).Word()
	case lift.ReadFact:
		w.catchUp()
		return uint64(w.fact(lift.Fact(arg)))
	case lift.FirstArrival:
		for _, other := range w.current.waves {
			if other.Number() != state.Number() && int32(other.Scalars().Arrivals-uint32(arg)) >= 0 {
				return 0
			}
		}
		return 1
	}
	return 0
}
