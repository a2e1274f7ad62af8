package kfd

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/gpu/memory"
)

// Buffer is memory in the arena. It lives while any process has a handle to it.
type Buffer struct {
	*memory.Block
	driver *Driver
	device *gpu.Device
	flags  uint32
	// unused marks memory that the runtime reserves for hardware state that softwave keeps elsewhere.
	unused bool
	// modest says that all buffers together took no more than a quarter of the host's memory, once this one had been made.
	modest bool

	// These are guarded by Driver.mu.
	holders   int
	name      [16]byte      // by which other processes may import it
	nameFlags uint32        // the exporter's own, for those processes
	metadata  *abi.Metadata // nil until it is set, as for nearly all
}

// described gives the buffer's metadata. The caller holds Driver.mu.
func (b *Buffer) described() abi.Metadata {
	if b.metadata == nil {
		return abi.Metadata{}
	}
	return *b.metadata
}

func (b *Buffer) size() uint64 { return uint64(len(b.Bytes)) }

func (b *Buffer) onDevice() bool { return b != nil && b.flags&abi.AllocVRAM != 0 }

// fineGrained says whether the runtime means the memory to be used by several agents at once.
func (b *Buffer) fineGrained() bool {
	return !b.onDevice() || b.flags&(abi.AllocCoherent|abi.AllocUncached) != 0
}

// typed gives a region what the flags of its allocation mean, and as yet no rights.
func (d *Driver) typed(r vm.Region, flags uint32) vm.Region {
	r.ReadOnly, r.Rights, r.Grain = flags&abi.AllocWritable == 0, new(vm.Rights), vm.FineHost
	r.OnHost = flags&abi.AllocVRAM == 0
	switch {
	case flags&(abi.AllocCoherent|abi.AllocUncached) == 0:
		r.Grain = vm.Coarse
	case flags&abi.AllocVRAM != 0 || d.Devices[0].Model.Integrated:
		r.Grain = vm.FineDevice
	}
	return r
}

// modest says whether all buffers, and some more bytes, take no more than a quarter of the host's memory.
func (d *Driver) modest(more uint64) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.allocated+more <= d.HostMemory/4
}

// Available is how much more device memory could be allocated.
func (d *Driver) Available(device *gpu.Device) uint64 {
	d.sweepExports()
	d.mu.Lock()
	defer d.mu.Unlock()
	return min(device.Model.MemoryBytes()-uint64(device.MemoryUsed.Load()), d.hostRoom())
}

// hostRoom keeps GPU memory within what the host could back: an allocation that
// fails is better than a process killed when it first touches the pages.
func (d *Driver) hostRoom() uint64 {
	limit := (d.HostMemory + d.hostSwap) / 8 * 7
	return limit - min(limit, d.allocated)
}

func (d *Driver) newBuffer(device *gpu.Device, size uint64, flags uint32, unused bool) (*Buffer, error) {
	d.sweepExports()
	d.mu.Lock()
	defer d.mu.Unlock()
	b := &Buffer{driver: d, device: device, flags: flags, unused: unused, holders: 1}
	if b.onDevice() && !unused && size > device.Model.MemoryBytes()-uint64(device.MemoryUsed.Load()) {
		return nil, unix.ENOMEM
	}
	if !unused && size > d.hostRoom() {
		if b.onDevice() {
			d.hostFull.Do(func() {
				d.observer.Warn(fmt.Sprintf("an allocation of %d MiB fits the GPU, but fails because this machine has room for only %d MiB more", size>>20, d.hostRoom()>>20))
			})
		}
		return nil, unix.ENOMEM
	}
	var err error
	if b.Block, err = d.Arena.Allocate(size); err != nil {
		return nil, unix.ENOMEM
	}
	b.account(int64(size))
	b.modest = d.allocated <= d.HostMemory/4
	return b, nil
}

func (b *Buffer) account(bytes int64) {
	if b.unused {
		return
	}
	b.driver.allocated += uint64(bytes)
	if b.onDevice() {
		b.device.MemoryUsed.Add(bytes)
	} else {
		b.driver.SystemUsed.Add(bytes)
	}
}

func (b *Buffer) hold() *Buffer {
	b.driver.mu.Lock()
	defer b.driver.mu.Unlock()
	b.holders++
	return b
}

// release undoes a hold. It accepts nil.
func (b *Buffer) release() {
	if b == nil {
		return
	}
	b.driver.mu.Lock()
	b.holders--
	last := b.holders == 0
	if last {
		b.account(-int64(b.size()))
		delete(b.driver.named, b.name)
	}
	b.driver.mu.Unlock()
	if last {
		b.Free()
	}
}
