package softwave

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
)

// Dim is a size in x, y and z. A zero in y or z stands for one, so Dim{256} is a line.
type Dim [3]uint32

func (d Dim) filled() [3]uint32 { return [3]uint32{d[0], max(d[1], 1), max(d[2], 1)} }

// Config says how to launch a kernel.
type Config struct {
	// Grid counts groups, as in HIP, and Block the threads of a group.
	Grid  Dim `json:"grid"`
	Block Dim `json:"block"`
	// Cluster counts the groups of a cluster, on gfx1250. Zero means what the kernel was built for.
	Cluster Dim `json:"cluster"`
	// LDS is the bytes of dynamic shared memory: an extern __shared__ array, or Triton's metadata.shared.
	LDS uint32 `json:"lds"`
	// Stack is each thread's bytes, in a kernel that recurses or calls through pointers. Zero means 16 KiB.
	Stack uint32 `json:"stack"`
	// Measure asks for the launch's counters and modelled time, as [Options.Profile] does for all.
	Measure bool `json:"measure"`
}

// Result is what has been learned of a launch.
type Result struct {
	// Findings is the bugs that [Options.Check] has found in this launch.
	Findings []Finding `json:"findings"`
	// Counters has the names that profile.json gives them, such as flops_f32. It is nil unless the launch was measured.
	Counters map[string]uint64 `json:"counters"`
	// ModelledSeconds is how long the card would take, if the launch was measured.
	ModelledSeconds float64 `json:"modelled_seconds"`

	report *finding.Report
}

// Launch runs the kernel to its end, or until the context ends. Each argument is one of these:
//
//   - a [*Buffer], a [Pointer] into one, or nil;
//   - a sized number or a bool, or an array or a struct of those that has no hidden padding;
//   - an int, for an integer of any size that can hold it;
//   - a [Value] or an [LDS].
//
// An argument of the wrong type or size gives an [*ArgumentError], and a kernel that has gone wrong a [*Fault].
// The Result is what was learned before any error.
func (k *Kernel) Launch(ctx context.Context, c Config, args ...any) (Result, error) {
	g := k.module.gpu
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || k.module.programs == nil {
		return Result{}, ErrClosed
	}
	arguments, err := k.arguments(args)
	if err = cmp.Or(err, g.device.PrepareOutput(k.metadata)); err != nil {
		return Result{}, err
	}
	if ctx.Err() != nil {
		return Result{}, fmt.Errorf("kernel %s was not started: %w", k.Name, ctx.Err())
	}
	geometry := launch.Geometry{Groups: c.Grid.filled(), Block: c.Block.filled(), LDS: c.LDS, Stack: cmp.Or(c.Stack, launch.DefaultStack)}
	if c.Cluster != (Dim{}) {
		geometry.Cluster = c.Cluster.filled()
	}
	var result Result
	var tools []engine.Observer
	if g.checker != nil {
		defer g.checker.Lend(&g.device.Space, k.loans(args))()
		tools = append(tools, g.checker)
	}
	tools, measured := g.measure(tools, c.Measure)
	err = k.program.RunObserved(ctx, tools, k.metadata, geometry, arguments...)
	if measured(&result); g.checker != nil {
		result.setFindings(g.checker.Take())
	}
	if failed, ok := errors.AsType[*launch.Error](err); ok {
		err = k.fault(ctx, failed)
	}
	return result, err
}
