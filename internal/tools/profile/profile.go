package profile

import (
	"math"
	"time"

	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/inspect"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/report"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
)

// Profile is the result of a run.
type Profile struct {
	Model   *model.Model
	Release string // of softwave
	Sample  uint64 // one group in so many was counted
	// Picked is the pattern that the kernels' names match, and Unpicked the number of the dispatches of others.
	Picked     string
	Unpicked   int
	Queues     []Queue
	Dispatches []*Dispatch
	Copies     []*Copy
	Ranges     []*Range  // in the order that they began
	Kernels    []*Kernel // the costliest first
	Advice     []Advice  // the best first
	// Uncounted names what is missing from the counts, and why.
	Uncounted []string

	sources report.Sources
}

// Queue is one of a process's.
type Queue struct {
	GPU  int
	ID   int // counts from one in each process; zero for the runtime's own
	Name string
}

// Work is what a dispatch and a copy have in common.
type Work struct {
	Queue int // an index in Profile.Queues
	Time  timing.Estimate
	call  *call // nil if it is not known
}

func (w *Work) setTime(e *timing.Estimate) {
	w.Time = *e
	w.Time.Instructions = nil // a kernel has their sum
}

// interval is in whole ticks of the GPU's clock, so that one piece of work ends just where the next begins.
func (w *Work) interval() (start, end time.Duration) {
	ticks := func(seconds float64) time.Duration {
		return time.Duration(math.Round(seconds*gpu.ClockHz)) * (time.Second / gpu.ClockHz)
	}
	return ticks(w.Time.Start), ticks(w.Time.Start) + ticks(w.Time.Seconds)
}

// Copy is a copy or a fill. Bytes is zero if one of the runtime's kernels did it.
type Copy struct {
	Work
	Name  string
	Bytes uint64
}

// Dispatch is one launch.
type Dispatch struct {
	Work
	count.Result
	ID           int // counts from one in each process, and counts HIP's own kernels too
	Kernel       *Kernel
	Grid         [3]uint32 // in threads
	Block        [3]uint16
	LDS, Scratch uint32
	Occupancy    *inspect.Occupancy
	// LaunchedAt is the user's calls that led to it, innermost first. For one that is InGraph, they launched the graph.
	LaunchedAt []Place
	InGraph    bool
}

// Groups is the number of the dispatch's work-groups.
func (d *Dispatch) Groups() uint64 {
	n := uint64(1)
	for i, size := range d.Block {
		n *= (uint64(d.Grid[i]) + uint64(size) - 1) / uint64(max(size, 1))
	}
	return n
}

// Threads is the size of a group.
func (d *Dispatch) Threads() int { return int(d.Block[0]) * int(d.Block[1]) * int(d.Block[2]) }

// seconds sums the modelled times.
func (p *Profile) seconds() (kernels, copies float64) {
	for _, k := range p.Kernels {
		kernels += k.Time.Seconds
	}
	for _, c := range p.Copies {
		copies += c.Time.Seconds
	}
	return kernels, copies
}

// caveat is what must be said beside each time. It is empty for a card that has been measured.
func (p *Profile) caveat() string {
	if p.Model.Measured {
		return ""
	}
	return timing.Unmeasured(p.Model)
}

// cycle is the time of one of the shader clock.
func (p *Profile) cycle() float64 { return 1e-6 / float64(p.Model.PeakEngineMHz()) }
