package kfd

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu/memory"
)

var le = binary.LittleEndian

// allocation is a process's handle to memory, with the address that it is mapped at.
type allocation struct {
	buffer *Buffer // nil for the program's own pages
	region vm.Region
	mapped uint32 // a bit for each device
}

func validRange(address, size uint64) bool {
	return size != 0 && (address|size)%abi.PageSize == 0 && address <= VMLimit && size <= VMLimit+1-address
}

func (p *Process) availableMemory(args *abi.GPUValue) error {
	d, err := p.driver.device(args.GPU)
	if err == nil {
		args.Value = p.driver.Available(d) &^ (memory.HugePage - 1)
	}
	return err
}

func (p *Process) allocate(c *Ioctl, args *abi.AllocMemory) error {
	device, err := p.acquiredDevice(args.GPU, unix.ENODEV)
	if err != nil {
		return err
	}
	size := (args.Size + abi.PageSize - 1) &^ (abi.PageSize - 1)
	if !validRange(args.Address, size) {
		return unix.EINVAL
	}
	var b *Buffer
	switch flags := args.Flags; {
	case flags&abi.AllocUserPtr != 0:
		if args.MmapOffset%abi.PageSize != 0 {
			return unix.EINVAL
		}
		if probe := make([]byte, 1); c.Read(args.MmapOffset, probe) != nil || c.Read(args.MmapOffset+size-1, probe) != nil {
			return unix.EFAULT
		}
		args.Handle = p.add(&allocation{region: p.driver.typed(*p.pages.Region(args.Address, args.MmapOffset, size), flags)})
		return nil
	case flags&(abi.AllocVRAM|abi.AllocGTT|abi.AllocDoorbell|abi.AllocMMIO) != 0:
		b, err = p.driver.newBuffer(device, size, flags, args.Address != 0 && args.Address == p.scratch[device])
	default:
		err = unix.EINVAL
	}
	if err != nil {
		return err
	}
	args.Handle, args.MmapOffset = p.addBuffer(b, args.Address), b.Offset
	return nil
}

// addBuffer makes a handle that takes over the caller's hold on b.
func (p *Process) addBuffer(b *Buffer, address uint64) uint64 {
	region := p.driver.typed(vm.Region{Base: address, Size: b.size(), Host: b.Bytes, Shared: b.fineGrained()}, b.flags)
	// Huge pages take host memory at once, touched or not, so only modest buffers get them.
	if b.size() >= memory.HugePage && b.onDevice() && !b.unused && b.modest {
		region.Warm = func(at, size uint64) { b.UseHugePages(at-address, size) }
	}
	return p.add(&allocation{buffer: b, region: region})
}

func (p *Process) add(a *allocation) uint64 {
	p.lastHandle++
	p.allocations[p.lastHandle] = a
	p.account(a.buffer, +1)
	return p.lastHandle
}

func (p *Process) account(b *Buffer, sign int64) {
	if b.onDevice() && !b.unused {
		p.deviceUsed[b.device.Index].Add(sign * int64(b.size()))
	}
}

func (p *Process) free(c *Ioctl, args *abi.FreeMemory) error {
	a := p.allocations[args.Handle]
	if a == nil {
		return unix.EINVAL
	}
	if p.holdsQueue(a, a.mapped) {
		return unix.EBUSY
	}
	if a.mapped != 0 {
		p.withdraw(c, &a.region)
	}
	delete(p.allocations, args.Handle)
	p.onceUnused(c, func() {
		p.account(a.buffer, -1)
		a.buffer.release()
		p.driver.sweepExports()
	})
	return nil
}

// mapping reads a map or unmap request: the allocation, and a bit for each device.
func (p *Process) mapping(c *Ioctl, args *abi.MapMemory) (a *allocation, devices uint32, err error) {
	if a = p.allocations[args.Handle]; a == nil {
		return nil, 0, unix.ENOMEM
	}
	if args.Count == 0 || args.Count > 1024 || args.Done > args.Count {
		return nil, 0, unix.EINVAL
	}
	ids := make([]byte, 4*args.Count)
	if err := c.Read(args.GPUs, ids); err != nil {
		return nil, 0, err
	}
	for i := args.Done; i < args.Count; i++ {
		d, err := p.acquiredDevice(le.Uint32(ids[4*i:]), unix.ENODEV)
		if err != nil {
			return nil, 0, err
		}
		devices |= 1 << d.Index
	}
	return a, devices, nil
}

func (p *Process) mapMemory(c *Ioctl, args *abi.MapMemory) error {
	a, devices, err := p.mapping(c, args)
	if err != nil {
		return err
	}
	if a.mapped == 0 && devices != 0 {
		if a.region.Base == 0 || p.Space.Map(&a.region) != nil {
			return unix.EINVAL
		}
	}
	a.mapped, args.Done = a.mapped|devices, args.Count
	p.grant(c, &a.region, a.mapped, a.mapped)
	return nil
}

func (p *Process) unmapMemory(c *Ioctl, args *abi.MapMemory) error {
	a, devices, err := p.mapping(c, args)
	if err != nil {
		return err
	}
	if p.holdsQueue(a, a.mapped&devices) {
		return unix.EBUSY
	}
	if a.mapped != 0 && a.mapped&^devices == 0 {
		p.withdraw(c, &a.region)
	}
	a.mapped, args.Done = a.mapped&^devices, args.Count
	p.grant(c, &a.region, a.mapped, a.mapped)
	return nil
}
