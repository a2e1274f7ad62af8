package kfd

import (
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/gpu"
)

// samplingVersion is that of the interface, 1.2: the first with host traps on gfx950, and the last without stochastic sampling.
const samplingVersion = 1<<16 | 2

var (
	sampledTargets = []string{"gfx90a", "gfx942", "gfx950"}
	hostTrap       = abi.SampleMethod{Least: 1, Most: math.MaxUint64, Method: abi.SampleHostTrap, Unit: abi.SampleMicroseconds}
)

// trace is a process's request for samples from a device.
type trace struct {
	process *Process
	device  *gpu.Device
	method  abi.SampleMethod
	sampler *gpu.Sampler // nil unless it has been started; guarded by Process.mu
}

func (p *Process) pcSample(c *Ioctl, args *abi.PCSample) error {
	d, err := p.driver.device(args.GPU)
	if err != nil {
		return err
	}
	if args.Version = samplingVersion; d.Meter == nil || !slices.Contains(sampledTargets, d.Model.Target) {
		return unix.EOPNOTSUPP
	}
	switch args.Op {
	case abi.SampleQuery:
		return p.querySampling(c, args, d)
	case abi.SampleCreate:
		return p.createTrace(c, args, d)
	}
	p.driver.mu.Lock()
	t := p.driver.traces[args.Trace]
	p.driver.mu.Unlock()
	switch {
	case t == nil || t.process != p || t.device != d || args.Op > abi.SampleStop:
		return unix.EINVAL
	case args.Op == abi.SampleDestroy && t.sampler != nil:
		return unix.EBUSY
	case args.Op == abi.SampleDestroy:
		p.driver.mu.Lock()
		defer p.driver.mu.Unlock()
		delete(p.driver.traces, args.Trace)
		return nil
	case (args.Op == abi.SampleStart) == (t.sampler != nil):
		return unix.EALREADY
	case args.Op == abi.SampleStart:
		t.sampler = &gpu.Sampler{Microseconds: t.method.Interval, Memory: func() uint64 { return p.trapHandler(d).memory }}
	default:
		t.sampler.Stop()
		t.sampler = nil
	}
	p.assignSamplers()
	return nil
}

// methodInUse gives the one method that all of a device's traces have. The caller holds Driver.mu.
func (d *Driver) methodInUse(device *gpu.Device) (abi.SampleMethod, bool) {
	for _, t := range d.traces {
		if t.device == device {
			return t.method, true
		}
	}
	return hostTrap, false
}

func (p *Process) querySampling(c *Ioctl, args *abi.PCSample, d *gpu.Device) error {
	room := args.Count
	if args.Count = 1; args.Methods == 0 || room == 0 {
		return nil
	}
	p.driver.mu.Lock()
	method, _ := p.driver.methodInUse(d)
	p.driver.mu.Unlock()
	if args.Flags&abi.SampleQueryAll != 0 {
		method = hostTrap
	}
	return c.Write(args.Methods, abi.Encode(&method))
}

func (p *Process) createTrace(c *Ioctl, args *abi.PCSample, d *gpu.Device) error {
	var method abi.SampleMethod
	data := abi.Encode(&method)
	if args.Count != 1 {
		return unix.EINVAL
	}
	if err := c.Read(args.Methods, data); err != nil {
		return err
	}
	if abi.Decode(data, &method); method.Method != hostTrap.Method || method.Unit != hostTrap.Unit || method.Interval < hostTrap.Least {
		return unix.EOPNOTSUPP
	}
	p.driver.mu.Lock()
	defer p.driver.mu.Unlock()
	if present, ok := p.driver.methodInUse(d); ok && present.Interval != method.Interval {
		if err := c.Write(args.Methods, abi.Encode(&present)); err != nil {
			return err
		}
		return unix.EEXIST
	}
	p.driver.lastTrace++
	args.Trace = p.driver.lastTrace
	p.driver.traces[args.Trace] = &trace{process: p, device: d, method: method}
	return nil
}

// assignSamplers gives each queue the sampler of a trace that has been started on its device. The caller holds Process.mu.
func (p *Process) assignSamplers() {
	samplers := map[*gpu.Device]*gpu.Sampler{}
	p.driver.mu.Lock()
	for _, t := range p.driver.traces {
		if t.process == p && t.sampler != nil {
			samplers[t.device] = t.sampler
		}
	}
	p.driver.mu.Unlock()
	for id, q := range p.queues {
		q.SampleWith(samplers[q.Device], id)
	}
}
