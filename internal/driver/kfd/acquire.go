package kfd

import (
	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/gpu"
)

// acquireVM gives the process an address space on a GPU. In Linux, that belongs to an open DRM node.
func (p *Process) acquireVM(c *Ioctl, args *abi.AcquireVM) error {
	d, err := p.driver.device(args.GPU)
	if err != nil {
		return err
	}
	if unix.Major(c.DeviceOf(int(args.FD))) != abi.MajorDRM {
		return Mistake{unix.EINVAL, "drm_fd is not open on a file in /dev/dri"}
	}
	if p.acquired.Or(1<<d.Index) == 0 {
		p.driver.observer.Attached(p)
	}
	return nil
}

// acquiredDevice finds a GPU for a request that needs an address space on it. Linux's error for the lack of one depends on the request.
func (p *Process) acquiredDevice(id uint32, lacking unix.Errno) (*gpu.Device, error) {
	d, err := p.driver.device(id)
	if err == nil && p.acquired.Load()&(1<<d.Index) == 0 {
		return nil, Mistake{lacking, "ACQUIRE_VM for that GPU must come first"}
	}
	return d, err
}
