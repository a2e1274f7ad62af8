package engine

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/gpu/memory"
)

// Options configure a Pool.
type Options struct {
	Threads  int
	Backend  string // auto, avx512, avx2 or interp
	Seed     uint64
	Seeded   bool     // run waves in the one order that Seed gives
	Observer Observer // nil for none
	// Heat is how often a compiled block runs before it is made a trace; 0 for the default.
	Heat uint32
}

// Engine is the host threads that run the dispatches of every device and process.
type Engine struct {
	options Options
	// compileAfter is how often a block is interpreted before it is compiled; -1 for always.
	compileAfter int32
	wide         bool          // compile for AVX-512
	threads      chan struct{} // holds a token for each thread in use
	queued       atomic.Int32  // workers waiting for one

	mu      sync.Mutex
	idle    []*worker
	running []*job // oldest first
	spaces  map[*memory.Space]*programs
}

// warmUp is compileAfter for the automatic engine. Compiling a block costs
// about as much as interpreting it this many times.
const warmUp = 6

// manyWaves in a dispatch are taken to mean that its blocks will all run more often than that.
const manyWaves = 4 * warmUp

// compiles says whether a block of a job should be compiled, now that it has come to its nth run.
func (p *Engine) compiles(j *job, n int32) bool {
	threads := uint64(j.Block[0]) * uint64(j.Block[1]) * uint64(j.Block[2])
	return p.compileAfter >= 0 && (n > p.compileAfter || j.groups*threads >= manyWaves*uint64(j.lanes))
}

// defaultHeat is about how many runs of a block cost as much as making its trace.
const defaultHeat = 2048

// New starts a pool. It fails if the host cannot run the engine asked for.
func New(o Options) (*Engine, error) {
	p := &Engine{spaces: map[*memory.Space]*programs{}, compileAfter: -1}
	switch o.Backend {
	case "", "auto":
		if jit.Check() == nil {
			p.compileAfter, p.wide = warmUp, jit.CheckWide() == nil
		}
	case "avx2":
		if err := jit.Check(); err != nil {
			return nil, fmt.Errorf("%w; use --engine interp", err)
		}
		p.compileAfter = 0
	case "avx512":
		if err := jit.CheckWide(); err != nil {
			return nil, fmt.Errorf("%w; use --engine auto", err)
		}
		p.compileAfter, p.wide = 0, true
	case "interp":
	default:
		return nil, fmt.Errorf("there is no engine %q; use auto, avx512, avx2 or interp", o.Backend)
	}
	switch {
	case o.Seeded:
		o.Threads = 1
	case o.Threads <= 0:
		o.Threads = runtime.NumCPU()
	}
	o.Heat = cmp.Or(o.Heat, defaultHeat)
	// Workers hold their processors for long, so the rest of the program needs its own.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), o.Threads+2))
	p.options, p.threads = o, make(chan struct{}, o.Threads)
	return p, nil
}

// Backend names the engine in use.
func (p *Engine) Backend() string {
	switch {
	case p.compileAfter < 0:
		return "interp"
	case p.wide:
		return "avx512"
	}
	return "avx2"
}

// Run runs d to its end. Any number of calls may be under way at once, and all
// make progress. The error is a *Fault, *Unsupported, *Trap, *Invalid or *Stopped.
func (p *Engine) Run(ctx context.Context, d *Dispatch) error {
	d.owner = d.Space
	if tool := p.options.Observer; tool != nil {
		if o := tool.Observe(d); o != nil {
			return p.runObserved(ctx, d, o)
		}
	}
	j, err := newJob(ctx, d, p.programs(d.Space), nil)
	if err != nil {
		return err
	}
	return p.run(j)
}

func (p *Engine) run(j *job) error {
	defer j.program.release()
	p.mu.Lock()
	j.began, p.running = time.Now(), append(p.running, j)
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.running = slices.DeleteFunc(p.running, func(other *job) bool { return other == j })
	}()
	p.work(j, func() {
		left := j.groups - min(j.claimed.Load(), j.groups)
		for range min(uint64(p.options.Threads-1), left) {
			j.helpers.Go(func() { p.work(j, nil) })
		}
	})
	j.helpers.Wait()
	return j.result()
}

func (p *Engine) work(j *job, recruit func()) {
	p.takeThread()
	p.mu.Lock()
	if len(p.idle) == 0 {
		p.idle = append(p.idle, newWorker(p))
	}
	w := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	p.mu.Unlock()

	w.run(j, recruit)

	p.mu.Lock()
	if len(p.idle) < 2*p.options.Threads {
		p.idle = append(p.idle, w)
	}
	p.mu.Unlock()
	<-p.threads
}

func (p *Engine) takeThread() {
	p.queued.Add(1)
	p.threads <- struct{}{}
	p.queued.Add(-1)
}

// yield passes the caller's thread to a worker that waits for one. A caller
// that is idle, because all its waves wait, also leaves the CPU for a moment.
func (p *Engine) yield(idle bool) {
	if !idle && p.queued.Load() == 0 {
		return
	}
	<-p.threads
	if idle {
		time.Sleep(20 * time.Microsecond)
	}
	p.takeThread()
}

func (p *Engine) programs(space *memory.Space) *programs {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spaces[space] == nil {
		p.spaces[space] = &programs{wide: p.wide, byKey: map[programKey]*program{}}
	}
	return p.spaces[space]
}

// CodeChanged says that code in the space may have been rewritten. It is cheap.
func (p *Engine) CodeChanged(space *memory.Space) { p.programs(space).announced.Add(1) }

// Forget drops what the pool holds for a space whose process has ended.
func (p *Engine) Forget(space *memory.Space) {
	cache := p.programs(space)
	p.mu.Lock()
	delete(p.spaces, space)
	p.mu.Unlock()
	cache.dropAll()
}

// Close frees all compiled code. Dispatches under way keep theirs until they end.
func (p *Engine) Close() {
	p.mu.Lock()
	spaces := p.spaces
	p.spaces, p.idle = map[*memory.Space]*programs{}, nil
	p.mu.Unlock()
	for _, cache := range spaces {
		cache.dropAll()
	}
}
