// Package profile counts what a program's kernels do, has them timed by the package timing, and writes that out with advice.
package profile

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/host/hsaruntime"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/report"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
)

// Profiler is the tool. It is a machine.Tool, and also works as a bare engine.Observer.
type Profiler struct {
	// Locate finds the code of an address space that is no process's.
	Locate report.Locator
	// Sources is the files that the page may show.
	Sources report.Sources
	// Picked, if set, matches the names of the kernels to profile.
	Picked *regexp.Regexp

	timer    *timing.Timer
	watchers count.Watchers

	mu      sync.Mutex // guards the rest, and all that it leads to
	profile Profile
	spaces  map[*vm.Space]*space
	// These two are by process ID. A process may make calls before it uses a GPU.
	hosts     map[int]*host
	processes map[int]*kfd.Process
	loaded    map[*report.Kernel]*loaded
	kernels   map[string]*Kernel
	calls     map[*interpose.Trace]*copyCalls
	// untimed holds what to do with the estimate of each dispatch that has yet to get one.
	untimed map[*engine.Dispatch]func(*timing.Estimate)
	// running is the dispatches that have yet to be counted or timed. Those come in either order.
	running   int
	uncounted map[string]bool
}

type space struct {
	catalog report.Catalog
	queues  map[uint64]int // indexes in Profile.Queues
	process *kfd.Process   // nil unless it is a live process's
	// rocprofv3 numbers these from one: the queues that the program or HIP has made, and their dispatches.
	madeQueues, dispatches int
	examined               bool // it has run a kernel
}

// loaded is one load of a kernel.
type loaded struct {
	kernel  *Kernel
	counter *count.Kernel
	spent   map[uint64]*Spent // by the instructions' addresses
}

// New makes a profiler. If sample is above one, only one group in so many is counted.
// The timer, or else the profiler's Timer, must observe the same dispatches and transfers as the profiler does.
func New(m *model.Model, timer *timing.Timer, sample uint64) *Profiler {
	p := &Profiler{
		timer: timer, profile: Profile{Model: m, Sample: max(sample, 1)}, spaces: map[*vm.Space]*space{}, hosts: map[int]*host{}, processes: map[int]*kfd.Process{},
		loaded: map[*report.Kernel]*loaded{}, kernels: map[string]*Kernel{}, calls: map[*interpose.Trace]*copyCalls{},
		untimed: map[*engine.Dispatch]func(*timing.Estimate){}, uncounted: map[string]bool{},
	}
	timer.Detailed, timer.Every, timer.Ran, timer.Copied = true, sample, p.timed, p.copied
	return p
}

// PickyTimer is a tool that times only what its profiler counts.
type PickyTimer struct {
	*timing.Timer
	profiler *Profiler
}

// Timer gives the tool to add to a run that does not have the profiler's timer already.
func (p *Profiler) Timer() PickyTimer { return PickyTimer{p.timer, p} }

// Observe is called before each dispatch.
func (t PickyTimer) Observe(d *engine.Dispatch) *engine.Observation {
	if _, known := t.profiler.identify(d); !t.profiler.picks(known) {
		return nil
	}
	return t.Timer.Observe(d)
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
	if s.process == nil {
		s.process, s.catalog.Locate, s.catalog.Process = process, runtime.Locate, runtime
		p.processes[process.Image.PID] = process
	}
}

func (p *Profiler) space(s *vm.Space) *space {
	if p.spaces[s] == nil {
		p.spaces[s] = &space{catalog: report.Catalog{Locate: p.Locate}, queues: map[uint64]int{}}
	}
	return p.spaces[s]
}

func (p *Profiler) identify(d *engine.Dispatch) (*space, *report.Kernel) {
	p.mu.Lock()
	s := p.space(d.Space)
	p.mu.Unlock()
	return s, s.catalog.Kernel(d)
}

// picks says yes to the runtime's own kernels, which stand for copies.
func (p *Profiler) picks(k *report.Kernel) bool {
	return k.Builtin || p.Picked == nil || p.Picked.MatchString(k.Name)
}

// work describes a packet of a queue. The runtime's own queues are those that only copy. The caller holds p.mu.
func (p *Profiler) work(s *space, gpu int, queue, index uint64, runtimes bool) Work {
	if _, seen := s.queues[queue]; !seen {
		q := Queue{GPU: gpu, Name: fmt.Sprint("copy queue ", len(s.queues)-s.madeQueues+1)}
		if !runtimes {
			s.madeQueues++
			q.ID, q.Name = s.madeQueues, fmt.Sprint("queue ", s.madeQueues)
		}
		s.queues[queue], p.profile.Queues = len(p.profile.Queues), append(p.profile.Queues, q)
	}
	w := Work{Queue: s.queues[queue]}
	if s.process != nil {
		w.call = p.hosts[s.process.Image.PID].callOf(queue, index, runtimes)
	}
	return w
}

// Transfer implements machine.Tool. The timer tells of each transfer.
func (*Profiler) Transfer(gpu.Transfer) (done func()) { return func() {} }

func (p *Profiler) copied(t gpu.Transfer, e *timing.Estimate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := &Copy{p.work(p.space(t.Space), t.GPU, t.Queue, t.Index, true), map[bool]string{true: "fill", false: "copy"}[t.Fill], t.Size}
	c.Time, p.profile.Copies = *e, append(p.profile.Copies, c)
}

func (p *Profiler) timed(d *engine.Dispatch, e *timing.Estimate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if use := p.untimed[d]; use != nil {
		use(e)
		delete(p.untimed, d)
	}
}

// Observe is called before each dispatch.
func (p *Profiler) Observe(d *engine.Dispatch) *engine.Observation {
	s, known := p.identify(d)
	ofHSA := known.Builtin && known.Object == nil
	p.mu.Lock()
	defer p.mu.Unlock()
	work := p.work(s, d.Device.Index, d.Queue, d.ID, ofHSA)
	if !ofHSA {
		s.dispatches++
	}
	switch {
	case known.Builtin:
		p.untimed[d] = func(e *timing.Estimate) {
			work.setTime(e)
			p.profile.Copies = append(p.profile.Copies, &Copy{Work: work, Name: "the runtime's kernel " + known.Name})
		}
		return nil
	case !p.picks(known):
		p.profile.Unpicked++
		return nil
	case !s.examined && s.process != nil && !s.catalog.Process.Followed() && interpose.HSA.LoadedIn(s.process.Image.PID):
		p.uncounted["a process's calls of hipMemcpy, because softwave could not follow its calls; kernels without a name may be the runtime's"] = true
	}
	s.examined = true
	return p.count(d, known, &Dispatch{Work: work, ID: s.dispatches, Grid: d.Grid, Block: d.Block, LDS: d.GroupSize, Scratch: d.PrivateSize})
}

// count fills in a run, which joins the profile once it has been both counted and timed. The caller holds p.mu.
func (p *Profiler) count(d *engine.Dispatch, known *report.Kernel, run *Dispatch) *engine.Observation {
	l, awaited := p.load(known), 2
	run.Kernel = l.kernel
	p.running++
	arrive := func() {
		if awaited--; awaited == 0 {
			p.running, p.profile.Dispatches = p.running-1, append(p.profile.Dispatches, run)
		}
	}
	p.untimed[d] = func(e *timing.Estimate) {
		for pc, times := range e.Instructions {
			l.spent[pc] = cmp.Or(l.spent[pc], new(Spent))
			l.spent[pc].add((*Spent)(times))
		}
		run.setTime(e)
		arrive()
	}
	o := l.counter.Observe(d, p.profile.Sample, func(r *count.Result) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if run.Result = *r; r.Lost != "" {
			p.uncounted["part of kernel "+known.Name+", which "+r.Lost] = true
		}
		arrive()
	})
	o.Begin = func(descriptor *amdhsa.Descriptor) {
		p.mu.Lock()
		defer p.mu.Unlock()
		run.Kernel.Descriptor = *descriptor
	}
	return o
}

// load treats as one kernel the loads of the same code, by any process.
func (p *Profiler) load(known *report.Kernel) *loaded {
	if p.loaded[known] == nil {
		key, k := known.Name, &Kernel{Name: known.Name, Metadata: new(codeobject.Kernel)}
		if known.Object != nil {
			// A JIT compiler's variants have one name, and may have files of one size.
			k.Metadata = known.Metadata
			code := known.Object.BytesAt(k.Metadata.Entry)
			key = fmt.Sprint(key, len(known.Object.Data), k.Metadata.Entry, sha256.Sum256(code[:min(uint64(len(code)), k.Metadata.CodeSize)]))
		}
		p.kernels[key] = cmp.Or(p.kernels[key], k)
		p.loaded[known] = &loaded{p.kernels[key], count.NewKernel(p.profile.Model, &p.watchers), map[uint64]*Spent{}}
	}
	return p.loaded[known]
}
