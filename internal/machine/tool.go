package machine

import (
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/gpu/compute"
	"github.com/softwave-gpu/softwave/internal/interpose"
	"github.com/softwave-gpu/softwave/internal/supervisor"
)

// Tool observes a whole run: its kernels, its copies and its processes.
type Tool interface {
	compute.Observer
	gpu.TransferObserver
	// Starting may change how the program is started, and stand in front of its Handler.
	Starting(o *supervisor.Options) error
	// Attached is called when a process begins to use the GPUs.
	Attached(p *kfd.Process)
}

func (c *Config) devices(pool *compute.Pool, poller *gpu.Poller) []*gpu.Device {
	devices := gpu.NewDevices(c.Model, c.GPUs, pool, poller)
	for _, d := range devices {
		d.Transfers = c.Tool
	}
	return devices
}

func (c *Config) start(o supervisor.Options) (*supervisor.Program, error) {
	_ = interpose.SleepInWaits(&o) // without it, kernels only run more slowly
	if c.Tool != nil {
		if err := c.Tool.Starting(&o); err != nil {
			return nil, err
		}
	}
	return supervisor.Start(o)
}
