// Package drm answers the ioctls of the render nodes, /dev/dri/renderD*: facts
// about a device, the mapping of shared buffers, and sync objects.
package drm

import (
	"fmt"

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
	case abi.DRMCreateGEM:
		kfd.Answer(c, func(args *abi.GEMCreation) error { return p.CreateGEM(n.Device, args) })
	case abi.DRMMmapGEM:
		kfd.Answer(c, p.MmapGEM)
	case abi.DRMMapGEM:
		kfd.Answer(c, func(args *abi.MapGEM) error { return p.MapGEM(c, args) })
	case abi.DRMMetadataGEM:
		kfd.Answer(c, p.MetadataGEM)
	case abi.DRMOperateGEM:
		kfd.Answer(c, func(args *abi.OperateGEM) error { return p.OperateGEM(c, args) })
	case abi.DRMCloseGEM:
		kfd.Answer(c, func(args *abi.ID) error { return p.CloseGEM(c, args) })
	case abi.DRMCreateSyncobj:
		kfd.Answer(c, p.CreateSyncobj)
	case abi.DRMDestroySyncobj:
		kfd.Answer(c, p.DestroySyncobj)
	case abi.DRMResetSyncobjs:
		kfd.Answer(c, func(args *abi.Syncobjs) error { return p.ResetSyncobjs(c, args.AsPoints()) })
	case abi.DRMSignalSyncobjs:
		kfd.Answer(c, func(args *abi.Syncobjs) error { return p.SignalSyncobjs(c, args.AsPoints()) })
	case abi.DRMSignalTimelines:
		kfd.Answer(c, func(args *abi.SyncobjPoints) error { return p.SignalSyncobjs(c, *args) })
	case abi.DRMQueryTimelines:
		kfd.Answer(c, func(args *abi.SyncobjPoints) error { return p.QuerySyncobjs(c, *args) })
	case abi.DRMWaitSyncobjs:
		go kfd.Answer(c, func(args *abi.WaitSyncobjs) error { return p.WaitSyncobjs(c, args.Handles, 0, &args.SyncobjWait) })
	case abi.DRMWaitTimelines:
		go kfd.Answer(c, func(args *abi.WaitTimelines) error {
			return p.WaitSyncobjs(c, args.Handles, args.Points, &args.SyncobjWait)
		})
	default:
		c.Return(0, kfd.Unsupported(""))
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
	const prime, syncobjs, timelines, importAndExport = 0x05, 0x13, 0x14, 3
	switch args.Capability {
	case prime:
		args.Value = importAndExport
	case syncobjs, timelines:
		args.Value = 1
	default:
		return kfd.Unsupported(fmt.Sprintf("capability %#x", args.Capability))
	}
	return nil
}
