package record

import (
	"cmp"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/host/hsaruntime"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
)

// patience is how long a kernel that polls keeps others waiting while it starts no new group.
const patience = 20 * time.Millisecond

// Options say what to record, and where.
type Options struct {
	Path    string
	Force   bool           // replace a file that exists
	Kernels *regexp.Regexp // nil for all
	// Whole saves all of each allocation that a kernel uses or has a pointer to among its arguments.
	Whole bool
	// Ordered saves the order of waves for every kernel, and not only where atomics or polls call for it.
	Ordered bool
	Start   Start
	Warn    func(message string)
}

// Recorder is the machine.Tool that makes a recording.
type Recorder struct {
	options Options
	file    *writer
	turns
	running sync.WaitGroup
	// generations counts those of all captures, so that no window of one dispatch survives into the next.
	generations atomic.Uint64
	// afterSave, if set, is called before the program learns that a dispatch has ended.
	afterSave func()

	mu          sync.Mutex
	processes   map[*vm.Space]*kernels
	spare       []*lease
	saved, lost int
}

// NewRecorder creates the file.
func NewRecorder(o Options) (*Recorder, error) {
	file, err := create(o.Path, o.Force, o.Start)
	return &Recorder{options: o, file: file, turns: turns{token: make(chan struct{}, 1)}, processes: map[*vm.Space]*kernels{}}, err
}

// Starting leaves the program as it is.
func (r *Recorder) Starting(*interpose.Setup) {}

// Failed has nothing to save: a recording holds only the kernels that have started.
func (r *Recorder) Failed(*kfd.Process, string) {}

// Attached notes where a process's code objects are to be found, for as long as it lives.
func (r *Recorder) Attached(p *kfd.Process, runtime *hsaruntime.Process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.processes[&p.Space] = newKernels(runtime)
	go func() {
		<-p.Done()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.processes, &p.Space)
	}()
}

// Transfer makes a copy wait for its turn.
func (r *Recorder) Transfer(gpu.Transfer) (done func()) { return r.takeTurn().end }

// Observe has a dispatch run in a memory that captures what it uses.
func (r *Recorder) Observe(d *engine.Dispatch) *engine.Observation {
	r.mu.Lock()
	process := r.processes[d.Space]
	if process == nil || r.file.failed.Load() {
		r.mu.Unlock()
		return nil
	}
	r.running.Add(1) // under the lock, so that complete cannot miss it
	r.mu.Unlock()
	k := process.find(d, r.file)
	turn := r.takeTurn()
	wanted := matches(r.options.Kernels, k.name)
	if wanted && d.Registers != nil {
		r.leaveOutPM4(k)
	}
	if !wanted || d.Registers != nil {
		r.running.Done()
		if k.polls { // it may wait for a kernel that is recorded
			turn.giveUp()
		}
		return &engine.Observation{End: func(error) { turn.end() }}
	}
	c := &capture{space: d.Space, file: r.file, generations: &r.generations, whole: r.options.Whole, kernarg: d.Kernarg, used: map[*vm.Region]*usage{}}
	c.mirrorAll = r.outOfTurn.Load() > 0
	memory := r.lend(c)
	o := &engine.Observation{Memory: memory, Zeroed: true}
	if k.ordered || r.options.Ordered {
		c.journal = new(journal)
		o.Scheduler, o.Clock = c.journal, c.journal.Clock
	}
	if c.whole {
		c.followArguments(d)
	}
	if k.polls {
		c.holding = r.watchForStall(c, turn)
	}
	o.End = func(err error) {
		defer r.running.Done()
		defer turn.end()
		if r.save(d, k, memory, err); r.afterSave != nil {
			r.afterSave()
		}
	}
	return o
}

// leaveOutPM4 counts a dispatch that a recording cannot hold, since it has no descriptor.
func (r *Recorder) leaveOutPM4(k *kernel) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.saved, r.lost = r.saved+1, r.lost+1; r.lost == 1 {
		r.options.Warn(fmt.Sprintf("a dispatch of %s is left out of the recording, like all that PM4 packets start", cmp.Or(k.name, "a kernel")))
	}
}

// matches applies a pattern, which may be nil, to both forms of a kernel's name.
func matches(pattern *regexp.Regexp, name string) bool {
	return pattern == nil || pattern.MatchString(codeobject.Demangle(name)) || pattern.MatchString(name)
}

// lease is the memory of one recorded dispatch after another. It is used again because translations belong to it.
type lease struct{ *capture }

func (r *Recorder) lend(c *capture) *lease {
	r.mu.Lock()
	defer r.mu.Unlock()
	l := new(lease)
	if n := len(r.spare); n > 0 {
		l, r.spare = r.spare[n-1], r.spare[:n-1]
	}
	l.capture = c
	return l
}

// followArguments saves the allocations that any word of the arguments points into.
func (c *capture) followArguments(d *engine.Dispatch) {
	const most = 64 << 10
	var descriptor amdhsa.Descriptor
	_ = c.space.Read(d.Descriptor, descriptor[:]) // the dispatch reports it if that fails
	arguments := make([]byte, min(descriptor.Get(amdhsa.KernargSize), most))
	_ = c.space.Read(d.Kernarg, arguments) // what cannot be read points nowhere
	defer c.Hold().Release()
	for ; len(arguments) >= 8; arguments = arguments[8:] {
		c.Find(le.Uint64(arguments))
	}
}

// watchForStall gives a function that ends a dispatch's turn if that seems to hold it up.
func (r *Recorder) watchForStall(c *capture, t *turn) func() {
	farthest, since := uint64(0), time.Now()
	return func() {
		if c.journal.farthest != farthest {
			farthest, since = c.journal.farthest, time.Now()
		} else if r.waiting.Load() > 0 && time.Since(since) > patience {
			c.share()
			t.giveUp()
		}
	}
}

func (r *Recorder) save(d *engine.Dispatch, k *kernel, memory *lease, result error) {
	c := memory.capture
	saved := &Dispatch{
		Kernel: k.name, Object: k.file, ObjectBase: k.base, Outcome: outcomeOf(result),
		Descriptor: d.Descriptor, Kernarg: d.Kernarg, Packet: d.Packet, Queue: d.Queue, ID: d.ID,
		Grid: d.Grid, Block: d.Block, Cluster: d.Cluster, LDS: d.GroupSize, Scratch: d.PrivateSize,
	}
	var err error
	if saved.Memory, err = c.finish(); err == nil {
		if c.journal != nil {
			saved.Order = c.journal.store(r.file)
		}
		err = r.file.describe(kindDispatch, saved)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spare = append(r.spare, memory)
	if r.saved++; err != nil {
		r.lost++
		r.options.Warn(fmt.Sprintf("a dispatch of %s is left out of the recording: %v", saved.name(), err))
	}
}

func (r *Recorder) complete() error {
	r.mu.Lock()
	clear(r.processes)
	r.mu.Unlock()
	r.running.Wait()
	if err := r.file.close(); err != nil {
		return fmt.Errorf("the recording is cut short, and replays up to its last whole dispatch: %w", err)
	}
	if r.lost > 0 {
		return fmt.Errorf("%d of %d dispatches are left out of the recording", r.lost, r.saved)
	}
	return nil
}

// Close completes the file, once the machine has stopped.
func (r *Recorder) Close() error {
	switch err := r.complete(); {
	case err != nil:
		return err
	case r.saved == 0 && r.options.Kernels != nil:
		r.options.Warn(fmt.Sprintf("no kernel matched %q, so the recording is empty", r.options.Kernels))
	case r.saved == 0:
		r.options.Warn("the program ran no kernel, so the recording is empty")
	}
	return nil
}
