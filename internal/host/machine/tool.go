package machine

import (
	"github.com/softwave-gpu/softwave/internal/driver"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Tool observes a whole run: its kernels, its copies and its processes.
type Tool interface {
	engine.Observer
	gpu.TransferObserver
	// Starting may add settings and functions for the program's processes.
	Starting(s *interpose.Setup)
	// Attached is called when a process begins to use the GPUs.
	Attached(p *kfd.Process)
	// Failed is told, in one line, of a copy or a packet that has stopped a queue. A kernel's failure goes to its Observation.
	Failed(p *kfd.Process, message string)
}

func (c *Config) devices(eng *engine.Engine, poller *gpu.Poller) []*gpu.Device {
	devices := gpu.NewDevices(c.Model, c.GPUs, eng, poller)
	for _, d := range devices {
		d.Transfers = c.Tool
	}
	return devices
}

func (c *Config) start(o supervisor.Options) (*supervisor.Program, error) {
	setup := interpose.Setup{Defaults: driver.Environment, Functions: map[string]interpose.Function{}}
	// On gfx90a the runtime lets that engine copy only to the GPU, but HIP 7 keeps a stream's engine for the way back.
	// It then falls back on a kernel, which reaches pageable memory by a system call for each access.
	setup.FirstEngineBusy = c.Model.Target == "gfx90a"
	if c.Tool != nil {
		c.Tool.Starting(&setup)
		followRuntime(setup.Functions)
	}
	_ = setup.Install(&o) // without it kernels run more slowly, and a tool says what it could not follow
	return supervisor.Start(o)
}

// followRuntime keeps each report.Process up to date, around the functions that a tool has given.
func followRuntime(functions map[string]interpose.Function) {
	around := func(name string, f func(p *report.Process, c *interpose.Call, call func() bool)) {
		inner := functions[name]
		if inner == nil {
			inner = (*interpose.Call).Forward
		}
		functions[name] = func(c *interpose.Call) (result uint64) {
			p := report.ProcessOf(c.Process.PID)
			if p == nil {
				return inner(c)
			}
			f(p, c, func() bool {
				result = inner(c)
				return uint32(result) == 0
			})
			return result
		}
	}
	// No program can use a GPU without this call.
	around("hsa_iterate_agents", func(p *report.Process, _ *interpose.Call, call func() bool) {
		p.Reached()
		call()
	})
	for _, name := range []string{"hsa_executable_freeze", "hsa_executable_destroy"} {
		around(name, func(p *report.Process, _ *interpose.Call, call func() bool) {
			call()
			p.CodeChanged()
		})
	}
	around("hsa_queue_create", func(p *report.Process, c *interpose.Call, call func() bool) {
		if call() {
			p.CountQueue(c.Word(c.Args[7]), +1)
		}
	})
	around("hsa_queue_destroy", func(p *report.Process, c *interpose.Call, call func() bool) {
		p.CountQueue(c.Args[0], -1) // first, since another thread's new queue may get its address
		call()
	})
}
