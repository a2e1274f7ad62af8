// Package kfd answers the ioctls of /dev/kfd: memory, events and queues, for any
// number of processes.
//
// Locks are taken in this order: debugging.busy, a queue's engine.Debugger, syncobjs.mu, Process.mu, Driver.mu, events.mu, debugging.mu.
// Queues call back into their process, so no lock but the first may be held while waiting for one to stop.
package kfd

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/gpu/memory"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// Observer hears what a user should know.
type Observer interface {
	// Attached is called when a process begins to use the GPUs.
	Attached(p *Process)
	// Failed is called when a queue stops with work undone, before the runtime
	// hears of it. The dispatch may be nil.
	Failed(p *Process, q *gpu.Queue, d *engine.Dispatch, err error)
	// Warn passes on a message.
	Warn(message string)
}

// Driver is the state that all processes share.
type Driver struct {
	Devices []*gpu.Device
	Arena   *memory.Arena
	// HostMemory is the size of the host's RAM, and SystemUsed how much of it is allocated as such.
	HostMemory uint64
	SystemUsed atomic.Int64

	ctx      context.Context
	engine   *engine.Engine
	poller   *gpu.Poller
	observer Observer
	hostSwap uint64
	hostFull sync.Once

	mu        sync.Mutex
	processes map[int]*Process
	threads   map[int]*Process // a cache
	allocated uint64           // bytes of the arena
	named     map[[16]byte]*Buffer
	exports   []*export
	traces    map[uint32]*trace
	lastTrace uint32
}

// New makes a driver. When ctx ends, so does the work of every queue.
func New(ctx context.Context, devices []*gpu.Device, eng *engine.Engine, poller *gpu.Poller, observer Observer) (*Driver, error) {
	arena, err := memory.NewArena()
	if err != nil {
		return nil, err
	}
	var host unix.Sysinfo_t
	if err := unix.Sysinfo(&host); err != nil {
		return nil, err
	}
	d := &Driver{
		Devices: devices, Arena: arena, HostMemory: host.Totalram * uint64(host.Unit), hostSwap: host.Totalswap * uint64(host.Unit),
		ctx: ctx, engine: eng, poller: poller, observer: observer,
		processes: map[int]*Process{}, threads: map[int]*Process{}, named: map[[16]byte]*Buffer{}, traces: map[uint32]*trace{},
	}
	return d, nil
}

func (d *Driver) device(id uint32) (*gpu.Device, error) {
	for _, device := range d.Devices {
		if device.ID() == id {
			return device, nil
		}
	}
	return nil, unix.EINVAL
}

// Attach gives the state of a process that opens a device, making it if need be.
// It must not be called from two goroutines at once.
func (d *Driver) Attach(c Caller) (*Process, error) {
	if p := d.ProcessOf(c); p != nil && p.opened && p.Image.Live() {
		return p, nil
	}
	p, err := d.attach(c.ProcessID())
	if err == nil && !p.opened {
		p.opened, p.pages.Freezer = true, c.Freezer()
	}
	return p, err
}

func (d *Driver) attach(pid int) (*Process, error) {
	if p := d.processWith(pid); p != nil {
		if p.Image.Live() {
			return p, nil
		}
		p.release() // it has run another executable since
	}
	image, err := supervisor.OpenImage(pid)
	if err != nil {
		return nil, err
	}
	p := newProcess(d, image)
	d.mu.Lock()
	d.processes[image.PID] = p
	d.mu.Unlock()
	go func() {
		image.Wait()
		p.release()
	}()
	return p, nil
}

// ProcessOf finds the caller's state. It is nil if that process has opened no device.
func (d *Driver) ProcessOf(c Caller) *Process { return d.processWith(c.Thread()) }

func (d *Driver) processWith(thread int) *Process {
	if thread <= 0 {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if p := d.threads[thread]; p != nil && p.Image.Has(thread) {
		return p
	}
	for _, p := range d.processes {
		if p.Image.Has(thread) {
			d.threads[thread] = p
			return p
		}
	}
	return nil
}

func (d *Driver) detach(p *Process) {
	d.mu.Lock()
	defer d.mu.Unlock()
	same := func(_ int, other *Process) bool { return other == p }
	maps.DeleteFunc(d.processes, same)
	maps.DeleteFunc(d.threads, same)
	maps.DeleteFunc(d.traces, func(_ uint32, t *trace) bool { return t.process == p })
}

// Processes lists the processes that compute on the GPUs.
func (d *Driver) Processes() []*Process {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(d.processes)), func(p *Process) bool { return p.acquired.Load() == 0 })
}

// Drain waits for every queue to stop, once the driver's context has ended.
func (d *Driver) Drain() {
	for _, p := range d.Processes() {
		p.stopQueues()
	}
}
