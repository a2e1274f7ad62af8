package kfd

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
)

// export is a dma-buf: an empty file of the buffer's size, known by its inode.
// The programs' descriptors share a lock on it, which tells when the last is closed.
type export struct {
	buffer *Buffer
	file   *os.File
	info   os.FileInfo
}

// exportBuffer gives the caller a dma-buf descriptor for b.
func (d *Driver) exportBuffer(c *Ioctl, b *Buffer, flags uint32) (int, error) {
	d.sweepExports()
	fd, err := unix.MemfdCreate("softwave-dmabuf", unix.MFD_CLOEXEC)
	if err != nil {
		return 0, err
	}
	e := &export{file: os.NewFile(uintptr(fd), "dma-buf")}
	var theirs *os.File
	if e.info, err = e.file.Stat(); err == nil {
		theirs, err = os.Open(fmt.Sprintf("/proc/self/fd/%d", fd))
	}
	if err != nil {
		return 0, errors.Join(err, e.file.Close())
	}
	if err := errors.Join(e.file.Truncate(int64(b.size())), unix.Flock(int(theirs.Fd()), unix.LOCK_SH)); err != nil {
		return 0, errors.Join(err, e.file.Close(), theirs.Close())
	}
	e.buffer = b.hold()
	d.mu.Lock()
	d.exports = append(d.exports, e)
	d.mu.Unlock()
	return c.Install(theirs, flags&unix.O_CLOEXEC != 0)
}

// sweepExports lets go of the dma-bufs that no program has open.
func (d *Driver) sweepExports() {
	var closed []*export
	d.mu.Lock()
	d.exports = slices.DeleteFunc(d.exports, func(e *export) bool {
		if unix.Flock(int(e.file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
			return false
		}
		closed = append(closed, e)
		return true
	})
	d.mu.Unlock()
	for _, e := range closed {
		_ = e.file.Close()
		e.buffer.release()
	}
}

// importBuffer gives a hold on the buffer behind one of the caller's descriptors.
func (d *Driver) importBuffer(c *Ioctl, fd int) (*Buffer, error) {
	info, err := os.Stat(c.Descriptor(fd))
	if err != nil {
		return nil, unix.EBADF
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.exports {
		if os.SameFile(e.info, info) {
			e.buffer.holders++
			return e.buffer, nil
		}
	}
	return nil, unix.EINVAL
}

func (p *Process) shareable(handle uint64) (*Buffer, error) {
	if a := p.allocations[handle]; a != nil && a.buffer != nil {
		return a.buffer, nil
	}
	return nil, unix.EINVAL
}

func (p *Process) exportDMABuf(c *Ioctl, args *abi.ExportDMABuf) error {
	b, err := p.shareable(args.Handle)
	if err != nil {
		return err
	}
	p.shares.Store(true)
	fd, err := p.driver.exportBuffer(c, b, args.Flags)
	args.FD = uint32(fd)
	return err
}

func (p *Process) dmabufInfo(c *Ioctl, args *abi.DMABufInfo) error {
	b, err := p.driver.importBuffer(c, int(args.FD))
	if err != nil {
		return err
	}
	defer b.release()
	p.driver.mu.Lock()
	metadata := b.described()
	p.driver.mu.Unlock()
	if args.Metadata != 0 {
		if args.MetadataSize < metadata.Size {
			return unix.EINVAL
		}
		if err := c.Write(args.Metadata, metadata.Data[:metadata.Size]); err != nil {
			return err
		}
	}
	args.Size, args.MetadataSize, args.GPU = b.size(), metadata.Size, b.device.ID()
	args.Flags = b.flags & (abi.AllocVRAM | abi.AllocGTT | abi.AllocPublic)
	return nil
}

func (p *Process) importDMABuf(c *Ioctl, args *abi.ImportDMABuf) error {
	if _, err := p.acquiredDevice(args.GPU, unix.ENODEV); err != nil {
		return err
	}
	b, err := p.driver.importBuffer(c, int(args.FD))
	if err == nil {
		args.Handle, err = p.adopt(b, args.Address)
	}
	return err
}

// adopt is addBuffer for an address that has not been checked.
func (p *Process) adopt(b *Buffer, address uint64) (uint64, error) {
	if !validRange(address, b.size()) {
		b.release()
		return 0, unix.EINVAL
	}
	p.shares.Store(true)
	return p.addBuffer(b, address), nil
}

func (p *Process) exportIPC(_ *Ioctl, args *abi.ExportIPC) error {
	b, err := p.shareable(args.Handle)
	if err != nil {
		return err
	}
	p.shares.Store(true)
	p.driver.mu.Lock()
	defer p.driver.mu.Unlock()
	if b.name == [16]byte{} {
		copy(b.name[:], rand.Text())
		p.driver.named[b.name], b.nameFlags = b, args.Flags
	}
	args.Name = b.name
	return nil
}

func (p *Process) importIPC(_ *Ioctl, args *abi.ImportIPC) (err error) {
	if _, err := p.acquiredDevice(args.GPU, unix.ENODEV); err != nil {
		return err
	}
	p.driver.mu.Lock()
	b := p.driver.named[args.Name]
	if b != nil {
		b.holders++
		args.Flags = b.nameFlags
	}
	p.driver.mu.Unlock()
	if b == nil {
		return unix.EINVAL
	}
	args.MmapOffset = b.Offset
	args.Handle, err = p.adopt(b, args.Address)
	return err
}
