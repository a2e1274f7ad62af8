// Package profile counts what a program's kernels do, and writes that out with advice.
package profile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/host/hsaruntime"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/inspect"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Profiler is the tool. It is a machine.Tool, and also works as a bare engine.Observer.
type Profiler struct {
	// Locate finds the code of an address space that is no process's.
	Locate report.Locator
	// Sources is the files that the page may show.
	Sources report.Sources

	start    time.Time
	watchers count.Watchers

	mu        sync.Mutex
	profile   Profile
	spaces    map[*vm.Space]*space
	loaded    map[*report.Kernel]*loaded
	kernels   map[string]*Kernel
	calls     map[interpose.Site]*copyCalls
	running   int
	uncounted map[string]bool
}

type space struct {
	catalog  report.Catalog
	queues   map[uint64]int
	pid      int  // zero unless it is a live process's
	examined bool // it has run a kernel
}

// loaded is one load of a kernel.
type loaded struct {
	kernel  *Kernel
	counter *count.Kernel
}

// copyCalls is the copies asked for at one place in the program.
type copyCalls struct{ calls, bytes uint64 }

// New makes a profiler. If sample is above one, only one group in so many is counted.
func New(m *model.Model, sample uint64) *Profiler {
	return &Profiler{
		start: time.Now(), profile: Profile{Model: m, Sample: max(sample, 1)}, spaces: map[*vm.Space]*space{},
		loaded: map[*report.Kernel]*loaded{}, kernels: map[string]*Kernel{}, calls: map[interpose.Site]*copyCalls{},
		uncounted: map[string]bool{},
	}
}

// Starting prepares to see the program's calls that copy, some of which never reach a GPU.
func (p *Profiler) Starting(s *interpose.Setup) {
	for _, name := range []string{"", "_spt", "Async", "Async_spt", "WithStream", "HtoD", "DtoH", "DtoD", "HtoDAsync", "DtoHAsync", "DtoDAsync"} {
		s.Functions["hipMemcpy"+name] = func(c *interpose.Call) uint64 {
			p.mu.Lock()
			site := c.Caller
			sum := cmp.Or(p.calls[site], new(copyCalls))
			sum.calls, sum.bytes, p.calls[site] = sum.calls+1, sum.bytes+c.Args[2], sum
			p.mu.Unlock()
			return c.Forward()
		}
	}
}

// Failed notes a copy or a packet that has stopped a queue.
func (p *Profiler) Failed(_ *kfd.Process, message string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.uncounted["the rest of a queue's work, because "+message] = true
}

// Attached is called when a process begins to use the GPUs.
func (p *Profiler) Attached(process *kfd.Process, runtime *hsaruntime.Process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.space(&process.Space)
	if s.pid == 0 {
		s.pid, s.catalog.Locate, s.catalog.Process = process.Image.PID, runtime.Locate, runtime
	}
}

func (p *Profiler) space(s *vm.Space) *space {
	if p.spaces[s] == nil {
		p.spaces[s] = &space{catalog: report.Catalog{Locate: p.Locate}, queues: map[uint64]int{}}
	}
	return p.spaces[s]
}

// begin starts an interval. The caller holds p.mu.
func (p *Profiler) begin(s *vm.Space, queue uint64, kind string) Interval {
	queues := p.space(s).queues
	if _, seen := queues[queue]; !seen {
		queues[queue] = len(p.profile.Queues)
		p.profile.Queues = append(p.profile.Queues, fmt.Sprint(kind, " ", queues[queue]))
	}
	return Interval{Queue: queues[queue], Start: time.Since(p.start)}
}

func (p *Profiler) copying(s *vm.Space, queue uint64, kind string, c Copy) (done func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.Interval = p.begin(s, queue, kind)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		c.End = time.Since(p.start)
		p.profile.Copies = append(p.profile.Copies, c)
	}
}

// Transfer notes a copy engine's work.
func (p *Profiler) Transfer(t gpu.Transfer) (done func()) {
	return p.copying(t.Space, t.Queue, "copy queue", Copy{Name: map[bool]string{true: "fill", false: "copy"}[t.Fill], Bytes: t.Size})
}

// Observe is called before each dispatch.
func (p *Profiler) Observe(d *engine.Dispatch) *engine.Observation {
	p.mu.Lock()
	s := p.space(d.Space)
	p.mu.Unlock()
	known := s.catalog.Kernel(d)
	if known.Builtin {
		done := p.copying(d.Space, d.Queue, "queue", Copy{Name: "the runtime's kernel " + known.Name})
		return &engine.Observation{End: func(error) { done() }}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !s.examined && s.pid != 0 && !s.catalog.Process.Followed() && interpose.HSA.LoadedIn(s.pid) {
		p.uncounted["a process's calls of hipMemcpy, because softwave could not follow its calls; kernels without a name may be the runtime's"] = true
	}
	s.examined = true
	l := p.load(known)
	run := &Dispatch{Interval: p.begin(d.Space, d.Queue, "queue"), Kernel: l.kernel, Grid: d.Grid, Block: d.Block, LDS: d.GroupSize, Scratch: d.PrivateSize}
	p.running++
	return l.counter.Observe(d, p.profile.Sample, func(r *count.Result) {
		p.mu.Lock()
		defer p.mu.Unlock()
		run.End, run.Result = time.Since(p.start), *r
		if p.running--; r.Lost != "" {
			p.uncounted["part of kernel "+known.Name+", which "+r.Lost] = true
		}
		p.profile.Dispatches = append(p.profile.Dispatches, run)
	})
}

// load treats as one kernel the loads of one file's, by any process.
func (p *Profiler) load(known *report.Kernel) *loaded {
	if p.loaded[known] == nil {
		key, k := known.Name, &Kernel{Name: known.Name, Metadata: new(codeobject.Kernel)}
		if known.Object != nil {
			key, k.Metadata = fmt.Sprint(key, len(known.Object.Data), known.Metadata.Entry), known.Metadata
		}
		p.kernels[key] = cmp.Or(p.kernels[key], k)
		p.loaded[known] = &loaded{p.kernels[key], count.NewKernel(p.profile.Model, &p.watchers)}
	}
	return p.loaded[known]
}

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
	out.sources = p.Sources
	out.Uncounted = slices.Sorted(maps.Keys(p.uncounted))
	out.Dispatches = slices.SortedStableFunc(slices.Values(out.Dispatches), func(a, b *Dispatch) int { return cmp.Compare(a.Start, b.Start) })
	for _, d := range out.Dispatches {
		k := d.Kernel
		if k.Dispatches++; k.Dispatches == 1 {
			out.Kernels = append(out.Kernels, k)
		}
		shape := *k.Metadata
		shape.GroupSize, shape.MaxBlock, shape.WaveSize = d.LDS, int(d.Block[0])*int(d.Block[1])*int(d.Block[2]), d.Lanes
		d.Occupancy = inspect.OccupancyOn(out.Model, &shape)
		k.Add(&d.Counters, 1)
		k.Waves, k.Modelled = k.Waves+d.Waves, k.Modelled+out.timeOf(&d.Counters).total()
		if k.Largest == nil || d.Counters[count.Instructions] > k.Largest.Counters[count.Instructions] {
			k.Largest = d
		}
	}
	for known, l := range p.loaded {
		l.kernel.addInstructions(known, l.counter.Instructions())
	}
	slices.SortStableFunc(out.Kernels, func(a, b *Kernel) int {
		return cmp.Or(cmp.Compare(b.Modelled, a.Modelled), cmp.Compare(a.Name, b.Name))
	})
	out.advise(p.calls)
	return &out
}
