// Package launch runs kernels with no ROCm runtime. It does the runtime's part itself: it loads
// the code, maps buffers, fills in the dispatch packet and the hidden arguments, and serves printf.
package launch

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

var le = binary.LittleEndian

// Program is a code object that is loaded on a Device.
type Program struct {
	*Device
	Object *codeobject.Object

	image *vm.Region
	free  func() // the image
	chip  engine.Device
	alone bool // the device is its own
}

// Load loads a code object on a GPU of its own, with ECC as the code expects it.
func Load(eng *engine.Engine, m *model.Model, o *codeobject.Object) (*Program, error) {
	p, err := NewDevice(eng, m).Load(o)
	if err == nil {
		p.alone = true
	}
	return p, err
}

// Close releases the program, and its device if Load has made that for it.
func (p *Program) Close() {
	if p.alone {
		p.Device.Close()
	} else {
		p.unload(p)
	}
}

// Geometry is the size of a launch.
type Geometry struct {
	Groups, Block [3]uint32
	// Cluster is how many groups make a cluster. If it is zero, the kernel's metadata decides.
	Cluster [3]uint32
	LDS     uint32 // bytes beyond what the kernel declares
	Stack   uint32 // bytes a thread, for a kernel whose stack has no fixed size
}

// Line is a one-dimensional geometry.
func Line(groups, block uint32) Geometry {
	return Geometry{Groups: [3]uint32{groups, 1, 1}, Block: [3]uint32{block, 1, 1}, Stack: DefaultStack}
}

// DefaultStack is enough for recursion some hundreds of calls deep.
const DefaultStack = 16 << 10

// Error is a dispatch that failed. Cause is the error of Engine.Run.
type Error struct {
	Report string
	Cause  error
}

func (e *Error) Error() string { return e.Report }
func (e *Error) Unwrap() error { return e.Cause }

// Run runs a kernel to its end. Buffers among the arguments are changed in place.
func (p *Program) Run(ctx context.Context, k *codeobject.Kernel, g Geometry, args ...Argument) error {
	return p.RunObserved(ctx, nil, k, g, args...)
}

// RunObserved is Run under some tools, besides the engine's own.
func (p *Program) RunObserved(ctx context.Context, tools []engine.Observer, k *codeobject.Kernel, g Geometry, args ...Argument) error {
	if err := g.check(k); err != nil {
		return err
	}
	cluster, err := g.clusters(k, p.chip.Arch)
	if err != nil {
		return err
	}
	defer p.takeBack()
	d := &engine.Dispatch{
		Device: &p.chip, Space: &p.Space, Descriptor: p.image.Base + k.Descriptor, Cluster: cluster, Queue: p.queue(),
		GroupSize: k.GroupSize + g.LDS, PrivateSize: k.PrivateSize, Interrupt: func(uint32) {},
	}
	if k.DynamicStack {
		d.PrivateSize += g.Stack
	}
	for i := range 3 {
		d.Grid[i], d.Block[i] = g.Groups[i]*g.Block[i], uint16(g.Block[i])
	}
	if err := p.PrepareOutput(k); err != nil {
		return err
	}
	kernarg, err := p.arguments(k, g, d, args)
	if err != nil {
		return err
	}
	d.Kernarg, d.LacksLDS = p.lend(kernarg), d.GroupSize == k.GroupSize && mayUseDynamicLDS(k)
	d.Packet = p.lend(packet(d, g.dimensions()))
	ctx, finishOutput := p.serveOutput(ctx, k, d)
	var observations []*engine.Observation
	for _, tool := range tools {
		if o := tool.Observe(d); o != nil {
			observations = append(observations, o)
		}
	}
	err = p.engine.Run(ctx, d, observations...)
	switch outputErr := finishOutput(err); {
	case outputErr != nil:
		return fmt.Errorf("kernel %s %w", codeobject.Demangle(k.Name), outputErr)
	case err != nil:
		return p.describe(k, d, err)
	}
	return nil
}

func (p *Program) describe(k *codeobject.Kernel, d *engine.Dispatch, err error) error {
	text := report.Dispatch(d, err, p.Locate, p.Sources)
	switch fault, _ := err.(*engine.Fault); {
	case fault == nil:
	case fault.Segment == engine.Shared && d.LacksLDS:
		return errors.New(text + "\n  if it has dynamic LDS, give the size in bytes with --lds, or as the launch's LDS (for Triton, the kernel's metadata.shared)")
	case fault.Segment == engine.Global && fault.Address < codeBase && wants(k, "hidden_heap_v1"):
		text += "\n  if it calls malloc or new, it needs the HIP runtime; start its program with `softwave run`"
	}
	return &Error{text, err}
}

// mayUseDynamicLDS says that a kernel has no fixed LDS, or that it is compiled: metadata need not show an
// extern __shared__ array. Only one written by hand is taken to store past its fixed LDS on purpose.
func mayUseDynamicLDS(k *codeobject.Kernel) bool { return k.GroupSize == 0 || k.Language != "" }

func (g Geometry) check(k *codeobject.Kernel) error {
	threads := uint64(1)
	for i := range 3 {
		if n := uint64(g.Groups[i]) * uint64(g.Block[i]); n == 0 || n >= 1<<32 {
			return fmt.Errorf("the grid is %d threads wide in dimension %c; it must be from 1 to 2^32-1", n, 'x'+i)
		}
		threads *= min(uint64(g.Block[i]), 1<<20)
	}
	limit := uint64(amdhsa.MaxGroupThreads)
	if k.MaxBlock > 0 {
		limit = min(limit, uint64(k.MaxBlock))
	}
	switch {
	case threads > limit:
		return fmt.Errorf("the block has %d threads, but %s allows at most %d", threads, codeobject.Demangle(k.Name), limit)
	case len(k.FixedBlock) == 3 && !slices.Equal(k.FixedBlock, g.Block[:]):
		return fmt.Errorf("%s was built for a block of exactly %v", codeobject.Demangle(k.Name), k.FixedBlock)
	case g.LDS > 1<<24 || g.Stack > 1<<24 || k.KernargSize > 1<<24:
		return errors.New("the LDS, the stack and the arguments must each be under 16 MiB")
	}
	return nil
}

// clusters gives the size of the launch's clusters, or zero if it has none.
func (g Geometry) clusters(k *codeobject.Kernel, arch isa.Arch) (c amdhsa.Cluster, err error) {
	size := g.Cluster
	if len(k.Cluster) == 3 && size == [3]uint32{} {
		size = [3]uint32(k.Cluster)
	}
	switch {
	case size == [3]uint32{}:
		return c, nil
	case !arch.Has(isa.Clusters):
		return c, fmt.Errorf("%v has no clusters; leave out --cluster", arch)
	case len(k.Cluster) == 3 && size != [3]uint32(k.Cluster):
		return c, fmt.Errorf("%s was built for clusters of exactly %v", codeobject.Demangle(k.Name), k.Cluster)
	case slices.Max(size[:]) > amdhsa.MaxClusterGroups || slices.Contains(size[:], 0):
		return c, fmt.Errorf("a cluster of %v groups was asked for; it must have from 1 to %d", size, amdhsa.MaxClusterGroups)
	case max(g.Groups[1]/size[1], g.Groups[2]/size[2]) > math.MaxUint16:
		return c, fmt.Errorf("a grid may have at most %d clusters in y and in z", math.MaxUint16)
	}
	c = amdhsa.Cluster{uint8(size[0]), uint8(size[1]), uint8(size[2])}
	return c, c.Check(g.Groups, [3]uint16{1, 1, 1})
}

func (g Geometry) dimensions() uint8 {
	n := uint8(3)
	for n > 1 && g.Groups[n-1] == 1 && g.Block[n-1] == 1 {
		n--
	}
	return n
}

// packet is the AQL packet that a runtime would have written.
func packet(d *engine.Dispatch, dimensions uint8) []byte {
	p := amdhsa.Dispatch{
		Dimensions: dimensions, Block: d.Block, Grid: d.Grid,
		PrivateSize: d.PrivateSize, GroupSize: d.GroupSize, Descriptor: d.Descriptor, Kernarg: d.Kernarg,
	}
	if d.Cluster != (amdhsa.Cluster{}) {
		return p.InClusters(d.Cluster)[:]
	}
	return p.Packet()[:]
}
