package profile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/softwave-gpu/softwave/internal/tools/inspect"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Finish gives the profile. It waits a little for dispatches that are being stopped because their program has died.
func (p *Profiler) Finish() *Profile {
	p.mu.Lock()
	defer p.mu.Unlock()
	for deadline := time.Now().Add(5 * time.Second); p.running > 0 && time.Now().Before(deadline); p.mu.Lock() {
		p.mu.Unlock()
		time.Sleep(time.Millisecond)
	}
	if p.running > 0 {
		p.uncounted[report.Count(p.running, "kernel run")+" that did not stop when the program ended"] = true
	}
	out := p.profile
	out.sources, out.Uncounted = p.Sources, slices.Sorted(maps.Keys(p.uncounted))
	if p.Picked != nil {
		out.Picked = p.Picked.String()
	}
	out.Dispatches = slices.SortedStableFunc(slices.Values(out.Dispatches), func(a, b *Dispatch) int { return cmp.Compare(a.Time.Start, b.Time.Start) })
	lines := hostLines{}
	for _, d := range out.Dispatches {
		if d.call != nil {
			d.LaunchedAt, d.InGraph = lines.of(d.call.trace), d.call.graph
		}
		out.addToKernel(d)
	}
	for known, l := range p.loaded {
		l.kernel.addInstructions(known, l.counter.Instructions(), l.spent)
	}
	for _, k := range out.Kernels {
		k.settle()
	}
	nameBriefly(out.Kernels)
	slices.SortStableFunc(out.Kernels, func(a, b *Kernel) int {
		return cmp.Or(cmp.Compare(b.Time.Seconds, a.Time.Seconds), cmp.Compare(a.Name, b.Name))
	})
	out.placeRanges()
	out.advise(p.calls, lines)
	return &out
}

// Last gives the dispatch that has been counted last, or nil. Unless it is kept, it is then no part of the profile.
func (p *Profiler) Last(keep bool) *Dispatch {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := p.profile.Dispatches
	if len(all) == 0 {
		return nil
	}
	if !keep {
		p.profile.Dispatches = all[:len(all)-1]
	}
	return all[len(all)-1]
}

func (p *Profile) addToKernel(d *Dispatch) {
	k := d.Kernel
	if k.Runs = append(k.Runs, d); len(k.Runs) == 1 {
		p.Kernels = append(p.Kernels, k)
	}
	shape := *k.Metadata
	shape.GroupSize, shape.MaxBlock, shape.WaveSize = d.LDS, d.Threads(), d.Lanes
	d.Occupancy = inspect.OccupancyOn(p.Model, &shape)
	k.Add(&d.Counters, 1)
	k.Waves += d.Waves
	if k.Largest == nil || d.Counters[count.Instructions] > k.Largest.Counters[count.Instructions] {
		k.Largest = d
	}
}
