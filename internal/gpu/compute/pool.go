package compute

import (
	"context"

	"github.com/softwave-gpu/softwave/internal/memory"
)

// Options configure a Pool.
type Options struct {
	Threads int
	Engine  string // auto, avx512, avx2 or interp
	Seed    uint64
	Seeded  bool // run waves in the one order that Seed gives
}

// Pool is the host threads that run the dispatches of every device and process.
type Pool struct{}

// NewPool starts a pool. It fails if the host cannot run the engine asked for.
func NewPool(Options) (*Pool, error) { return &Pool{}, nil }

// Engine names the engine in use.
func (p *Pool) Engine() string { return "" }

// Run runs d to its end. Any number of calls may be under way at once, and all
// make progress. The error is a *Fault, *Unsupported, *Trap, *Invalid or *Stopped.
func (p *Pool) Run(ctx context.Context, d *Dispatch) error { return nil }

// CodeChanged says that code in the space may have been rewritten. It is cheap.
func (p *Pool) CodeChanged(*memory.Space) {}

// Forget drops what the pool holds for a space whose process has ended.
func (p *Pool) Forget(*memory.Space) {}

// Close stops the threads.
func (p *Pool) Close() {}
