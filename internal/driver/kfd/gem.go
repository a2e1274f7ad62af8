package kfd

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu"
)

// gem is a render node's handle to a buffer. HIP's virtual memory calls work through these.
type gem struct {
	buffer *Buffer
	device *gpu.Device
}

// view is a part of a buffer that GEM handles have mapped at an address.
type view struct {
	buffer   *Buffer
	offset   uint64
	region   *vm.Region
	writable map[uint32]bool // by handle
}

// withGEM calls f, under the lock, with a handle's buffer.
func (p *Process) withGEM(handle uint32, f func(*Buffer) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.gems[handle]
	if g == nil || p.released {
		return unix.ENOENT
	}
	return f(g.buffer)
}

// ImportGEM gives a device's handle to the buffer behind a dma-buf.
func (p *Process) ImportGEM(c *Ioctl, device *gpu.Device, args *abi.Prime) error {
	p.shares.Store(true)
	b, err := p.driver.importBuffer(c, int(args.FD))
	if err != nil {
		return err
	}
	args.Handle, err = p.addGEM(b, device)
	return err
}

// CreateGEM makes a buffer. Its handle takes the place of the size.
func (p *Process) CreateGEM(device *gpu.Device, args *abi.GEMCreation) error {
	flags, size := uint32(abi.AllocWritable), (args.Size+abi.PageSize-1)&^(abi.PageSize-1)
	switch {
	case size == 0:
		return unix.EINVAL
	case args.Domains&abi.GEMDomainVRAM != 0:
		flags |= abi.AllocVRAM
	case args.Domains&abi.GEMDomainGTT != 0:
		flags |= abi.AllocGTT
	default:
		return Unsupported(fmt.Sprintf("domains %#x", args.Domains))
	}
	for own, flag := range gemFlags {
		if args.Flags&flag != 0 {
			flags |= own &^ abi.AllocVRAM
		}
	}
	b, err := p.driver.newBuffer(device, size, flags, false)
	if err != nil {
		return err
	}
	handle, err := p.addGEM(b, device)
	*args = abi.GEMCreation{Size: uint64(handle)}
	return err
}

// gemFlags gives the render node's flag for those of an allocation.
var gemFlags = map[uint32]uint64{
	abi.AllocVRAM | abi.AllocPublic: abi.GEMCPUAccess, abi.AllocCoherent: abi.GEMCoherent, abi.AllocUncached: abi.GEMUncached,
}

// addGEM gives a device's one handle to b, and takes over the caller's hold on that.
func (p *Process) addGEM(b *Buffer, device *gpu.Device) (uint32, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.released {
		b.release()
		return 0, unix.ESRCH
	}
	for handle, g := range p.gems {
		if *g == (gem{b, device}) {
			b.release()
			return handle, nil
		}
	}
	handle := uint32(1)
	for p.gems[handle] != nil {
		handle++
	}
	p.gems[handle] = &gem{b, device}
	return handle, nil
}

// ExportGEM makes a dma-buf of a handle.
func (p *Process) ExportGEM(c *Ioctl, args *abi.Prime) error {
	return p.withGEM(args.Handle, func(b *Buffer) error {
		fd, err := p.driver.exportBuffer(c, b, args.Flags)
		args.FD = int32(fd)
		return err
	})
}

// MmapGEM gives the offset at which the program can map a handle's buffer.
func (p *Process) MmapGEM(args *abi.MmapGEM) error {
	return p.withGEM(uint32(args.Value), func(b *Buffer) error {
		args.Value = b.Offset
		return nil
	})
}

// MetadataGEM sets or gets the metadata of a handle's buffer, which every process that has the buffer shares.
func (p *Process) MetadataGEM(args *abi.MetadataGEM) error {
	return p.withGEM(args.Handle, func(b *Buffer) error {
		p.driver.mu.Lock()
		defer p.driver.mu.Unlock()
		switch {
		case args.Operation == abi.GEMGetMetadata:
			args.Metadata = b.described()
		case args.Operation != abi.GEMSetMetadata, int(args.Size) > len(args.Data):
			return unix.EINVAL
		default:
			b.metadata = new(args.Metadata)
			clear(b.metadata.Data[args.Size:])
		}
		return nil
	})
}

// OperateGEM says how a handle's buffer was made.
func (p *Process) OperateGEM(c *Ioctl, args *abi.OperateGEM) error {
	return p.withGEM(args.Handle, func(b *Buffer) error {
		if args.Operation != abi.GEMGetCreation {
			return Unsupported(fmt.Sprintf("operation %d", args.Operation))
		}
		made := abi.GEMCreation{Size: b.size(), Alignment: abi.PageSize, Domains: abi.GEMDomainGTT}
		if b.onDevice() {
			made.Domains = abi.GEMDomainVRAM
		}
		for asked, flag := range gemFlags {
			if b.flags&asked == asked {
				made.Flags |= flag
			}
		}
		return c.Write(args.Value, abi.Encode(&made))
	})
}

// CloseGEM drops a handle and its mappings.
func (p *Process) CloseGEM(c *Ioctl, args *abi.ID) error {
	return p.withGEM(args.ID, func(b *Buffer) error {
		for _, v := range p.views {
			if _, mapped := v.writable[args.ID]; mapped {
				delete(v.writable, args.ID)
				_ = p.refresh(c, v) // the range is the view's own, so mapping it again cannot fail
			}
		}
		delete(p.gems, args.ID)
		p.onceUnused(c, b.release)
		return nil
	})
}

// MapGEM maps or unmaps a part of a handle's buffer.
func (p *Process) MapGEM(c *Ioctl, args *abi.MapGEM) error {
	return p.fenced(c, args, func() error { return p.mapGEM(c, args) })
}

func (p *Process) mapGEM(c *Ioctl, args *abi.MapGEM) error {
	return p.withGEM(args.Handle, func(b *Buffer) error {
		v := p.views[args.Address]
		switch {
		case args.Operation == abi.GEMUnmap && v != nil && v.buffer == b:
			delete(v.writable, args.Handle)
			return p.refresh(c, v)
		case args.Operation == abi.GEMUnmap:
			return unix.ENOENT
		case args.Operation != abi.GEMMap:
			return Unsupported(fmt.Sprintf("operation %d", args.Operation))
		case !validRange(args.Address, args.Size), args.Offset%abi.PageSize != 0,
			args.Offset > b.size(), args.Size > b.size()-args.Offset:
			return unix.EINVAL
		case v == nil:
			region := new(p.driver.typed(vm.Region{Base: args.Address, Size: args.Size, Host: b.Bytes[args.Offset:][:args.Size], Shared: b.fineGrained()}, b.flags|abi.AllocWritable))
			if p.Space.Map(region) != nil {
				return unix.EINVAL
			}
			v = &view{b.hold(), args.Offset, region, map[uint32]bool{}}
			p.views[args.Address] = v
		case v.buffer != b || v.offset != args.Offset || v.region.Size != args.Size:
			return unix.EINVAL
		}
		v.writable[args.Handle] = args.Flags&abi.GEMWritable != 0
		return p.refresh(c, v)
	})
}

// refresh makes the address space agree with a view's handles.
func (p *Process) refresh(c *Ioctl, v *view) error {
	if len(v.writable) == 0 {
		p.withdraw(c, v.region)
		delete(p.views, v.region.Base)
		p.onceUnused(c, v.buffer.release)
		return nil
	}
	var readers, writers uint32
	for handle, writable := range v.writable {
		bit := uint32(1) << p.gems[handle].device.Index
		if readers |= bit; writable {
			writers |= bit
		}
	}
	p.grant(c, v.region, readers, writers)
	next := *v.region
	if next.ReadOnly = writers == 0; next.ReadOnly == v.region.ReadOnly {
		return nil
	}
	p.withdraw(c, v.region)
	v.region = &next
	return p.Space.Map(v.region)
}
