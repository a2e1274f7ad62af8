// Package softwave runs AMD GPU kernels inside a Go program, with no GPU, no ROCm and no cgo.
//
// [Open] a GPU by its model, [GPU.Load] a code object, make a [Buffer] over each slice, and [Kernel.Launch]. A kernel that
// goes wrong gives a [*Fault], after which the GPU can be used again. With [Options.Check], each launch also gives its
// overruns, races and uses of uninitialized values, as [Finding] values.
//
// A process may have any number of GPUs. They share nothing, and change nothing of the process, such as its signal handlers
// or GOMAXPROCS. All methods may be called from any goroutine; the launches of one GPU take turns. The package is for Linux.
package softwave

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/check"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
	"github.com/softwave-gpu/softwave/internal/tools/profile"
	"github.com/softwave-gpu/softwave/internal/tools/report"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
)

// Options configure a GPU. The zero value runs kernels at full speed on all processors.
type Options struct {
	// Check looks for bugs in each launch, as `softwave check` does.
	Check bool
	// Tools is the kinds of finding that Check looks for, as for `check --tools`. Nil means all but nan.
	Tools []string
	// Suppress lists files of findings to leave out, as for `check --suppress`.
	Suppress []string
	// Profile measures each launch, and keeps the results for [GPU.WriteProfile].
	Profile bool

	// Stdout and Stderr get what kernels print, one call of printf to a Write. Nil means those of the process.
	Stdout, Stderr io.Writer
	// Notify is told once of each thing that the user should know and that is no error. Nil means a line on Stderr.
	Notify func(message string)

	// Threads is how many host threads run kernels. Zero means one for each processor.
	Threads int
	// Engine is auto, avx512, avx2 or interp. Empty means auto.
	Engine string
	// HardwareArithmetic gives the card's own bits where the manuals only bound a result.
	HardwareArithmetic bool
	// ModelClock makes the clocks that kernels read show modelled time.
	ModelClock bool
	// Translate lets the GPU load code that was built for another target, as `softwave translate` would rewrite it.
	Translate bool
	// Seed, if not nil, runs waves in the one reproducible order that it gives.
	Seed *uint64

	// Compiler is for people who work on softwave itself.
	Compiler CompilerOptions
}

// CompilerOptions show what softwave's compiler does. They change no result.
type CompilerOptions struct {
	Heat    uint32    // how often a block runs before it becomes part of a region; zero for the default
	Verify  bool      // check the IR after each pass
	Dump    string    // a folder that gets each stage of each block
	PerfMap io.Writer // gets a line for each piece of host code, as Linux's perf reads it
}

// GPU is a virtual card, with one address space for its modules and buffers.
type GPU struct {
	options Options
	model   *model.Model
	engine  *engine.Engine

	mu       sync.Mutex // guards the rest, and the GPU's modules and buffers
	device   *launch.Device
	buffers  []*Buffer
	checker  *check.Checker    // nil unless Check is set
	timer    *timing.Timer     // nil until something needs it
	profiler *profile.Profiler // likewise
	closed   bool
}

// ErrClosed is the error for the use of a GPU or a module that has been closed.
var ErrClosed = errors.New("the GPU or the module has been closed")

// Open makes a GPU. Its name is a target (gfx942), a product (mi300x) or a model file; `softwave gpus` lists the first two.
func Open(name string, o Options) (*GPU, error) {
	m, err := model.Find(name)
	if err != nil {
		return nil, err
	}
	if most := 4096; o.Threads < 0 || o.Threads > most {
		return nil, fmt.Errorf("%d threads were asked for; give at most %d, or 0 for all processors", o.Threads, most)
	}
	o.Stdout, o.Stderr = cmp.Or[io.Writer](o.Stdout, os.Stdout), cmp.Or[io.Writer](o.Stderr, os.Stderr)
	if o.Notify == nil {
		o.Notify = func(message string) { _, _ = fmt.Fprintln(o.Stderr, "softwave:", message) }
	}
	g := &GPU{options: o, model: m}
	if g.checker, err = g.newChecker(); err != nil {
		return nil, err
	}
	if g.engine, err = engine.New(o.engine()); err != nil {
		return nil, err
	}
	g.device = launch.NewDevice(g.engine, m)
	g.device.Sources, g.device.Stdout, g.device.Stderr = report.AllSources(), o.Stdout, o.Stderr
	if o.ModelClock && !m.Measured {
		o.Notify("the times that the program reads are " + timing.Unmeasured(m))
	}
	return g, nil
}

func (o *Options) engine() engine.Options {
	return engine.Options{
		Threads: o.Threads, Backend: o.Engine, Seed: *cmp.Or(o.Seed, new(uint64)), Seeded: o.Seed != nil,
		Hardware: o.HardwareArithmetic, Notify: o.Notify,
		Host: func([]*vm.Space) engine.HostState { return engine.HostWaits }, // so a kernel that waits for ever is a deadlock
		Heat: o.Compiler.Heat, Verify: o.Compiler.Verify, Dump: o.Compiler.Dump, PerfMap: o.Compiler.PerfMap,
	}
}

// Close releases the GPU's threads, code and buffers, once any launch under way has ended.
func (g *GPU) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.closed, g.buffers = true, nil
		g.device.Close()
		g.engine.Close()
	}
}

// Properties describe a GPU.
type Properties struct {
	Name   string `json:"name"`   // such as AMD Instinct MI300X
	Target string `json:"target"` // such as gfx942
	Engine string `json:"engine"` // that runs its kernels: avx512, avx2 or interp

	WaveSize      int `json:"wave_size"`
	ComputeUnits  int `json:"compute_units"`
	ThreadsPerCU  int `json:"threads_per_cu"`
	LDSPerGroup   int `json:"lds_per_group"` // in bytes
	EngineMHz     int `json:"engine_mhz"`
	MemoryMHz     int `json:"memory_mhz"`
	MemoryBusBits int `json:"memory_bus_bits"`
}

// Properties describes the GPU.
func (g *GPU) Properties() Properties {
	m := g.model
	return Properties{
		Name: m.Name, Target: m.Target, Engine: g.engine.Backend(), WaveSize: m.WaveSize, ComputeUnits: m.ComputeUnits,
		ThreadsPerCU: m.SIMDsPerCU * m.WavesPerSIMD * m.WaveSize, LDSPerGroup: m.LDSPerGroup,
		EngineMHz: m.PeakEngineMHz(), MemoryMHz: m.PeakMemoryMHz(), MemoryBusBits: m.MemoryBusBits,
	}
}
