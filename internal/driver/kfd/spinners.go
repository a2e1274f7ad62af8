package kfd

import (
	"slices"
	"time"

	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/supervisor"
)

const (
	longDispatch = 500 * time.Microsecond
	demoteEvery  = 50 * time.Millisecond
)

// DemoteSpinners lowers the priority of a program's threads that compete with
// its own kernels, until the driver's context ends. HIP waits for a GPU by
// spinning, which on a host with few cores would take a large share of them.
func (d *Driver) DemoteSpinners() {
	for {
		select {
		case <-d.ctx.Done():
			return
		case <-d.poller.Busy():
		}
		pause := 5 * time.Millisecond
		for _, p := range d.Processes() {
			if slices.ContainsFunc(p.allQueues(), func(q *gpu.Queue) bool { return q.RunningFor() > longDispatch }) {
				supervisor.DemoteRunningThreads(p.Image.PID)
				pause = demoteEvery
			}
		}
		time.Sleep(pause)
	}
}
