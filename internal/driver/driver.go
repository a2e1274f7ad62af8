// Package driver stands in for the amdgpu kernel driver. It routes a supervised
// program's calls to the parts that answer them: kfd, drm and sysfs.
//
// A descriptor for a device is really one for the arena that holds all GPU
// memory, so mmap needs no help. Its file position says which device it is.
package driver

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/driver/drm"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/driver/sysfs"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// IoctlTypes are the families of ioctl that the driver answers.
var IoctlTypes = []byte{abi.TypeKFD, abi.TypeDRM}

// Environment is what programs need in theirs: it makes the runtime take pinned
// memory from the driver, where softwave can map it.
var Environment = []string{"HSA_USERPTR_FOR_PAGED_MEM=0"}

// Driver is a supervisor.Handler.
type Driver struct {
	kfd      *kfd.Driver
	tree     *sysfs.Tree
	devices  map[string]uint64 // device numbers, by path
	opened   bool              // a device has been opened
	warn     func(string)
	noTree   sync.Once
	refusals refusals
}

// New makes the handler for k's devices. The name of its temporary folder begins with tempPrefix.
func New(k *kfd.Driver, tempPrefix string, warn func(string)) *Driver {
	d := &Driver{kfd: k, tree: sysfs.New(k, tempPrefix), warn: warn, devices: map[string]uint64{"/dev/kfd": unix.Mkdev(abi.MajorKFD, 0)}}
	for _, device := range k.Devices {
		for i, path := range sysfs.Nodes(device) {
			d.devices[path] = unix.Mkdev(abi.MajorDRM, uint32(i*abi.FirstRenderMinor+device.Index))
		}
	}
	return d
}

// Close removes the driver's files.
func (d *Driver) Close() error { return d.tree.Close() }

// Resolve implements supervisor.Handler.
func (d *Driver) Resolve(path string) (supervisor.Node, bool) {
	if n, ok := d.resolveDescriptor(path); ok {
		return n, true
	}
	file, ok, err := d.tree.Resolve(path)
	if err != nil && !errors.Is(err, os.ErrClosed) {
		d.noTree.Do(func() {
			d.warn(fmt.Sprintf("cannot write the files that describe the GPU: %v; set TMPDIR to a folder that can be written", err))
		})
	}
	if !ok {
		return supervisor.Node{}, false
	}
	return supervisor.Node{Path: file, Device: d.devices[path]}, true
}

// Follow implements supervisor.Handler.
func (d *Driver) Follow(path string, last bool) (string, bool) { return d.tree.Follow(path, last) }

// MayMean implements supervisor.Handler.
func (d *Driver) MayMean(relative string) bool { return d.tree.MayMean(relative) }

// NameOf implements supervisor.Handler.
func (d *Driver) NameOf(file string) (string, bool) { return d.tree.NameOf(file) }

// Entries implements supervisor.Handler.
func (d *Driver) Entries(dir string) []string { return d.tree.Entries(dir) }

// StandIn implements supervisor.Handler.
func (d *Driver) StandIn(dir string) string {
	if file, err := d.tree.File(filepath.Clean(dir)); err == nil {
		return file
	}
	return "" // which names no file
}

// Open implements supervisor.Handler.
func (d *Driver) Open(c *supervisor.Call, n supervisor.Node, flags int) (*os.File, error) {
	if pid, fd, ok := descriptorPath(n.Path, "fdinfo"); ok {
		return sysfs.MemoryFile(d.describe(pid, fd))
	}
	if n.Device == 0 {
		return d.tree.Open(n.Path, flags)
	}
	if _, err := d.kfd.Attach(c); err != nil {
		return nil, err
	}
	if unix.Major(n.Device) == abi.MajorKFD {
		d.checkAddressSpace(c.Thread())
	}
	f, err := d.kfd.Arena.Open()
	if err != nil {
		return nil, err
	}
	if _, err := f.Seek(int64(n.Device), io.SeekStart); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	d.opened = true
	return f, nil
}

// DeviceOf implements supervisor.Handler.
func (d *Driver) DeviceOf(c *supervisor.Call, fd int) uint64 { return d.deviceOf(c.Thread(), fd) }

func (d *Driver) deviceOf(thread, fd int) uint64 {
	if !d.opened || !d.kfd.Arena.Is(supervisor.Descriptor(thread, fd)) {
		return 0
	}
	position, _ := supervisor.Position(thread, fd) // zero if the thread has died
	return uint64(position)
}

// Remapping implements supervisor.Handler.
func (d *Driver) Remapping(thread int, changes func() []supervisor.Change) func() {
	return d.kfd.Remapping(thread, changes)
}

// Ioctl implements supervisor.Handler.
func (d *Driver) Ioctl(c *supervisor.Call, fd int, request uint32, arg uint64) {
	call := &kfd.Ioctl{Caller: watched{c, &d.refusals, abi.Request(request)}, Request: abi.Request(request), Arg: arg}
	call.DeviceOf = func(fd int) uint64 { return d.DeviceOf(c, fd) }
	p := d.kfd.ProcessOf(c)
	if p != nil && p.Faulted() { // the cause is known, and what the runtime now asks about it is no other
		call.Caller = c
	}
	// Nothing else that a GPU program opens has requests of this type, and they are the frequent ones.
	if p != nil && call.Request.Type() == abi.TypeKFD {
		p.Ioctl(call)
		return
	}
	device := d.DeviceOf(c, fd)
	index := int(unix.Minor(device) % abi.FirstRenderMinor)
	switch {
	case device == 0:
		c.Continue()
	case call.Request.Type() == abi.TypeKFD:
		call.Return(0, unix.EBADF) // a child may not use its parent's descriptor
	case unix.Major(device) != abi.MajorDRM || index >= len(d.kfd.Devices):
		c.Return(0, unix.ENOTTY)
	default:
		p, err := d.kfd.Attach(c)
		if err != nil {
			c.Return(0, err)
			return
		}
		d.tree.Settle()
		drm.Node{Driver: d.kfd, Device: d.kfd.Devices[index]}.Ioctl(p, call)
	}
}
