package kfd

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/svm"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// Process is what the driver holds for one process. All its GPUs share one address space, and each has its own rights in that.
type Process struct {
	Image *supervisor.Image
	Space vm.Space

	driver       *Driver
	ctx          context.Context
	cancel       context.CancelFunc
	acquired     atomic.Uint32 // a bit for each device on which it has an address space
	faulted      atomic.Bool
	shares       atomic.Bool // other processes may have some of its memory
	deviceUsed   []atomic.Int64
	events       events
	syncobjs     syncobjs
	trapHandlers sync.Map // a trapHandler for each device
	debug        debugging
	pages        *svm.Pages
	ranges       *svm.Ranges
	// opened says that the process has opened a device. Until then only a debugger has spoken for it.
	opened bool
	// runtimeEnabled says that the runtime has made the request KFDRuntimeEnable.
	runtimeEnabled atomic.Bool

	mu          sync.Mutex
	released    bool
	allocations map[uint64]*allocation
	lastHandle  uint64
	gems        map[uint32]*gem
	views       map[uint64]*view
	queues      map[uint32]*gpu.Queue
	scratch     map[*gpu.Device]uint64
}

func newProcess(d *Driver, image *supervisor.Image) *Process {
	p := &Process{
		Image: image, driver: d, deviceUsed: make([]atomic.Int64, len(d.Devices)),
		allocations: map[uint64]*allocation{}, gems: map[uint32]*gem{}, views: map[uint64]*view{},
		queues: map[uint32]*gpu.Queue{}, scratch: map[*gpu.Device]uint64{},
	}
	p.pages = svm.NewPages(svm.Owner{
		PID: image.PID, Space: &p.Space, Arena: d.Arena,
		Modest: d.modest, Warn: d.observer.Warn, Kill: func() { image.Signal(unix.SIGKILL) },
	})
	p.ranges = svm.NewRanges(p.pages, len(d.Devices), d.Devices[0].Model.Integrated)
	p.ranges.SetXNACK(d.Devices[0].Model.XNACK())
	p.events.byID, p.debug.queues = map[uint32]*event{}, map[uint32]*debuggedQueue{}
	p.syncobjs.byHandle, p.syncobjs.changed = map[uint32]*syncobj{}, make(chan struct{})
	p.ctx, p.cancel = context.WithCancel(d.ctx)
	return p
}

// PASID is the number by which management tools know the address space.
func (p *Process) PASID() int { return 0x8000 + p.Image.PID%0x8000 }

// Done is closed when the process can run no more work.
func (p *Process) Done() <-chan struct{} { return p.ctx.Done() }

// Faulted reports whether a memory fault has stopped the process's queues.
func (p *Process) Faulted() bool { return p.faulted.Load() }

// MemoryUsed is how much of a device's memory the process holds.
func (p *Process) MemoryUsed(d *gpu.Device) int64 { return p.deviceUsed[d.Index].Load() }

// release frees all that the process held, whatever work it had queued.
func (p *Process) release() {
	p.mu.Lock()
	already := p.released
	p.released = true
	p.mu.Unlock()
	p.driver.detach(p)
	if already {
		return
	}
	p.Image.Close()
	p.stopQueues()
	p.abandon(nil)
	p.events.close()
	p.pages.Close()

	p.mu.Lock()
	defer p.mu.Unlock()
	p.driver.engine.Forget(&p.Space)
	// Nothing reads the space now, so its regions need not be unmapped one by one.
	for _, a := range p.allocations {
		a.buffer.release()
	}
	for _, g := range p.gems {
		g.buffer.release()
	}
	for _, v := range p.views {
		v.buffer.release()
	}
	p.driver.sweepExports()
}
