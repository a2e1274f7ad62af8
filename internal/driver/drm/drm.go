// Package drm answers the ioctls of the render nodes, /dev/dri/renderD*: facts
// about a device, and the mapping of shared buffers.
package drm

import (
	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/gpu"
)

// Node is one device's render node.
type Node struct {
	Driver *kfd.Driver
	Device *gpu.Device
}

// Ioctl answers a request.
func (n Node) Ioctl(p *kfd.Process, c *kfd.Ioctl) {
	switch c.Request.Number() {
	case abi.DRMGetVersion:
		kfd.Answer(c, func(args *abi.DRMVersion) error { return version(c, args) })
	case abi.DRMGetClient:
		kfd.Answer(c, func(args *abi.Client) error { args.Authenticated = 1; return nil })
	case abi.DRMGetCap:
		kfd.Answer(c, capability)
	case abi.DRMInfo:
		kfd.Answer(c, func(args *abi.Info) error { return n.info(c, args) })
	case abi.DRMPrimeFDToHandle:
		kfd.Answer(c, func(args *abi.Prime) error { return p.ImportGEM(c, n.Device, args) })
	case abi.DRMPrimeHandleToFD:
		kfd.Answer(c, func(args *abi.Prime) error { return p.ExportGEM(c, args) })
	case abi.DRMMmapGEM:
		kfd.Answer(c, p.MmapGEM)
	case abi.DRMMapGEM:
		kfd.Answer(c, p.MapGEM)
	case abi.DRMCloseGEM:
		kfd.Answer(c, p.CloseGEM)
	default:
		c.Return(0, unix.EINVAL)
	}
}

func version(c *kfd.Ioctl, args *abi.DRMVersion) error {
	args.Major, args.Minor, args.Patch = 3, 57, 0
	for i, text := range []string{"amdgpu", "20150101", "AMD GPU"} {
		field := &args.Text[i]
		if field.Address != 0 {
			if err := c.Write(field.Address, []byte(text[:min(uint64(len(text)), field.Length)])); err != nil {
				return err
			}
		}
		field.Length = uint64(len(text))
	}
	return nil
}

func capability(args *abi.Cap) error {
	const prime, importAndExport = 5, 3
	if args.Capability != prime {
		return unix.EINVAL
	}
	args.Value = importAndExport
	return nil
}
