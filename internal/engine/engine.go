// Package engine runs dispatches: it sets up waves as the hardware does, has their code
// translated as they reach it, and schedules them over the host's threads.
//
// Locks are taken in this order: programs.mu, a hold of the memory, program.mu, the compiler's, a unit's, the arena's.
// Engine.mu and job.mu, in that order, guard a few fields each, and nothing else is locked under them.
package engine

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/engine/amd64"
	"github.com/softwave-gpu/softwave/internal/engine/lower"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// Options configure an Engine.
type Options struct {
	Threads   int
	Backend   string // auto, avx512, avx2 or interp
	Seed      uint64
	Seeded    bool // run waves in the one order that Seed gives
	Observers []Observer
	// Hardware asks for the cards' own bits where the manuals only bound a result.
	Hardware bool
	// Notify, if set, is told once of each thing that the user should know and that is no error. Any goroutine may call it.
	Notify func(message string)
	// Host, if set, lets the engine stop a deadlock. It is given the space of each dispatch under way, once all seem to be stuck.
	Host func(spaces []*vm.Space) HostState

	// Heat is how often a compiled block runs before it becomes part of a region; 0 for the default.
	Heat uint32
	// Verify checks the IR after each pass. It is always on in tests.
	Verify bool
	// Dump, if set, is a folder that gets the ISA, the IR and the host code of each block and region.
	Dump string
	// PerfMap, if set, gets a line for each piece of host code, as Linux's perf reads it.
	PerfMap io.Writer
}

// Engine runs the dispatches of any number of devices and processes. It owns their threads,
// their compiled code and their clock, and changes nothing of the process that it is in.
// Workers keep their processors for long, so GOMAXPROCS should be a few more than Threads.
type Engine struct {
	options  Options
	compiler *lower.Compiler // nil if nothing is compiled
	// compileAfter is how often a block is interpreted before it is compiled.
	compileAfter int32
	epoch        time.Time     // when the shader clock was zero
	threads      chan struct{} // holds a token for each thread in use
	queued       atomic.Int32  // workers waiting for one
	crew         crew
	dumps        atomic.Uint32
	notified     sync.Map // the messages

	mu      sync.Mutex // guards the rest
	idle    []*worker
	running []*job // oldest first
	caches  map[vm.Memory]*programs
	runs    int // calls of Run under way
	workers int // at work
	stall   stall
	closed  bool
}

// warmUp is compileAfter for the automatic engine. Compiling a block costs
// about as much as interpreting it this many times.
const warmUp = 3

// manyWaves in a dispatch are taken to mean that its blocks will all run more often than that.
const manyWaves = 8 * warmUp

// compiles says whether a block of a job should be compiled, now that it has come to its nth run.
func (e *Engine) compiles(j *job, l *lifted, n int32) bool {
	return e.compiler != nil && (n > e.compileAfter || l.multiplies || j.groups*uint64(j.GroupThreads()) >= manyWaves*uint64(j.lanes))
}

// New starts an engine. It fails if the host cannot run the backend asked for.
func New(o Options) (e *Engine, err error) {
	switch {
	case o.Seeded:
		o.Threads = 1
	case o.Threads <= 0:
		o.Threads = runtime.NumCPU()
	}
	if o.Dump != "" {
		if err := os.MkdirAll(o.Dump, 0o777); err != nil {
			return nil, fmt.Errorf("cannot make the folder that SOFTWAVE_DUMP names: %w", err)
		}
	}
	o.Verify = o.Verify || testing.Testing()
	e = &Engine{options: o, epoch: time.Now(), threads: make(chan struct{}, o.Threads), caches: map[vm.Memory]*programs{}}
	e.stall.quiet = map[*worker]bool{}
	switch o.Backend {
	case "", "auto":
		if e.compileAfter = warmUp; e.compileFor(amd64.AVX512) != nil {
			_ = e.compileFor(amd64.AVX2) // without either, all is interpreted
		}
	case "avx2":
		if err = e.compileFor(amd64.AVX2); err != nil {
			return nil, fmt.Errorf("%w; use --engine interp", err)
		}
	case "avx512":
		if err = e.compileFor(amd64.AVX512); err != nil {
			return nil, fmt.Errorf("%w; use --engine auto", err)
		}
	case "interp":
	default:
		return nil, fmt.Errorf("there is no engine %q; use auto, avx512, avx2 or interp", o.Backend)
	}
	return e, nil
}

func (e *Engine) compileFor(find func() (amd64.Host, error)) error {
	host, err := find()
	if err == nil {
		e.compiler, err = lower.New(host, e.options.PerfMap)
	}
	if err == nil && e.options.Dump != "" {
		e.compiler.Installed = e.dumpRoutine
	}
	return err
}

func (e *Engine) notify(message string) {
	if _, again := e.notified.LoadOrStore(message, true); !again && e.options.Notify != nil {
		e.options.Notify(message)
	}
}

// Backend names the one in use: avx512, avx2 or interp.
func (e *Engine) Backend() string {
	if e.compiler == nil {
		return "interp"
	}
	return e.compiler.Host.Name()
}

// Run runs d to its end, under the engine's observers and any more that are given. Any number of calls may be
// under way at once, and all make progress. The error is a *Fault, *Unsupported, *Trap, *Invalid or *Stopped, or a Scheduler's.
func (e *Engine) Run(ctx context.Context, d *Dispatch, more ...*Observation) (err error) {
	if !e.enter() {
		return &Invalid{"the engine has been closed"}
	}
	defer e.exit()
	all := slices.Clip(more)
	for _, tool := range e.options.Observers {
		if o := tool.Observe(d); o != nil {
			all = append(all, o)
		}
	}
	defer func() {
		for _, o := range slices.Backward(all) {
			if o.End != nil {
				o.End(err)
			}
		}
	}()
	t, err := combine(all)
	if err != nil {
		return err
	}
	j, err := e.newJob(ctx, d, t)
	if err != nil {
		return err
	}
	for _, o := range all {
		if o.Begin != nil {
			o.Begin(&j.kernel)
		}
	}
	if t.every > 1 && j.groups > 1 && t.scheduler == nil && t.memory == nil {
		return e.runSampled(j)
	}
	return e.run(j)
}

func (e *Engine) programs(memory vm.Memory) *programs {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.caches[memory] == nil {
		e.caches[memory] = newPrograms()
	}
	return e.caches[memory]
}

// CodeChanged says that code in the space may have been rewritten. It is cheap.
func (e *Engine) CodeChanged(space *vm.Space) { e.programs(space).announced.Add(1) }

// Forget drops what the engine holds for a space whose process has ended.
func (e *Engine) Forget(space *vm.Space) {
	e.mu.Lock()
	cache := e.caches[space]
	delete(e.caches, space)
	e.mu.Unlock()
	if cache != nil {
		cache.dropAll()
	}
}

// Close frees all compiled code, once the dispatches under way have ended. No more can start.
func (e *Engine) Close() {
	if e.enter() {
		e.mu.Lock()
		e.closed = true
		e.mu.Unlock()
		e.exit()
	}
}

func (e *Engine) enter() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.closed {
		e.runs++
	}
	return !e.closed
}

// exit undoes enter. The last to leave a closed engine frees it.
func (e *Engine) exit() {
	e.mu.Lock()
	if e.runs--; !e.closed || e.runs > 0 {
		e.mu.Unlock()
		return
	}
	caches := e.caches
	e.caches, e.idle = map[vm.Memory]*programs{}, nil
	e.mu.Unlock()
	e.crew.dismiss()
	for _, cache := range caches {
		cache.dropAll()
	}
	if e.compiler != nil {
		e.compiler.Close()
	}
}
