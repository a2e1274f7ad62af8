package machine

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/driver"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/host/hsaruntime"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
)

// Tool observes a whole run: its kernels, its copies and its processes.
type Tool interface {
	engine.Observer
	gpu.TransferObserver
	// Starting may add settings and functions for the program's processes. Each tool is given a Setup of its own.
	Starting(s *interpose.Setup)
	// Attached is called when a process begins to use the GPUs, with what is known of its runtime.
	Attached(p *kfd.Process, runtime *hsaruntime.Process)
	// Failed is told, in one line, of a copy or a packet that has stopped a queue. A kernel's failure goes to its Observation.
	Failed(p *kfd.Process, message string)
}

// Loader stands in for the functions by which programs load code. It sees a call before any Tool does.
type Loader interface {
	Setup() interpose.Setup
	// Finish is called when the run has ended.
	Finish()
}

// transferObservers tells several tools of each transfer.
type transferObservers []Tool

func (tools transferObservers) Transfer(t gpu.Transfer) (done func()) {
	ends := make([]func(), len(tools))
	for i, tool := range tools {
		ends[i] = tool.Transfer(t)
	}
	return func() {
		for _, end := range slices.Backward(ends) {
			end()
		}
	}
}

// engineOptions adds the tools to the engine's observers.
func (c *Config) engineOptions() engine.Options {
	o := c.Engine
	o.Observers = slices.Clip(o.Observers)
	for _, tool := range c.Tools {
		o.Observers = append(o.Observers, tool)
	}
	return o
}

func (c *Config) devices(eng *engine.Engine, poller *gpu.Poller, warn func(string)) []*gpu.Device {
	devices := gpu.NewDevices(c.Model, c.GPUs, eng, poller)
	for _, d := range devices {
		d.Meter, d.Warn = c.Meter, warn
		// Tools take a queue for one line of work, and a seed promises one order.
		d.Serial = len(c.Tools) > 0 || c.Engine.Seeded
		if len(c.Tools) > 0 {
			d.Transfers = transferObservers(c.Tools)
		}
		if c.Timeline != nil {
			d.Timeline = c.Timeline(d.Index)
		}
	}
	return devices
}

// setup is what the driver and the tools need in each of the program's processes.
func (c *Config) setup(runtimes *hsaruntime.Table) interpose.Setup {
	setup := interpose.Setup{Defaults: driver.Environment}
	// On gfx90a the runtime lets that engine copy only to the GPU, but HIP 7 keeps a stream's engine for the way back.
	// It then falls back on a kernel, which reaches pageable memory by a system call for each access.
	setup.FirstEngineBusy = c.Model.Target == "gfx90a"
	for _, tool := range c.Tools {
		own := interpose.Setup{Functions: map[string]interpose.Function{}}
		tool.Starting(&own)
		setup.Include(own)
	}
	if len(c.Tools) > 0 {
		setup.Include(interpose.Setup{Functions: runtimes.Functions()})
	}
	if c.Loader != nil {
		setup.Include(c.Loader.Setup())
	}
	return setup
}
