package svm

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// This file reaches the pages that a process shares with others. They cannot be moved, so softwave maps their file too.

// isDevice says whether a mapping is of the GPUs' own memory.
func (p *Pages) isDevice(m supervisor.Mapping) bool {
	pieces := *p.pieces.Load()
	i := after(pieces, m.Start)
	return p.Arena.Has(m.Device, m.Inode) && (i == len(pieces) || pieces[i].start > m.Start || pieces[i].home == 0)
}

// Valid says whether the process has all of some pages, and none is a GPU's own.
func (p *Pages) Valid(start, end uint64) bool {
	p.mu.Lock() // no page is missing for a move
	defer p.mu.Unlock()
	for layout := (supervisor.Layout{PID: p.PID}); start < end; {
		m, ok := layout.At(start)
		if !ok || p.isDevice(m) {
			return false
		}
		start = m.End
	}
	return true
}

// mapFile maps the file of a piece of a shared mapping.
func mapFile(pid int, m supervisor.Mapping, p *piece) ([]byte, error) {
	var size uint64
	is := func(path string) bool {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			return false
		}
		s := info.Sys().(*syscall.Stat_t)
		size = uint64(s.Size)
		return s.Dev == m.Device && s.Ino == m.Inode
	}
	// Only a privileged process may follow the first path.
	path := fmt.Sprintf("/proc/%d/map_files/%x-%x", pid, m.Start, m.End)
	if _, err := os.Stat(path); err != nil {
		path = fmt.Sprintf("/proc/%d/root%s", pid, m.Name)
	}
	if !is(path) {
		fd, ok := supervisor.FindDescriptor(pid, is)
		if !ok {
			return nil, errors.New("they are shared, and their file has no name and no descriptor")
		}
		path = supervisor.Descriptor(pid, fd)
	}
	offset := m.Offset + p.start - m.Start
	if offset+p.end-p.start > (size+page-1)&^(page-1) {
		return nil, errors.New("their mapping is longer than its file")
	}
	mode, protection := os.O_RDONLY, unix.PROT_READ
	if p.writable() {
		mode, protection = os.O_RDWR, protection|unix.PROT_WRITE
	}
	file, err := os.OpenFile(path, mode, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	// unix.Mmap would not let parts be unmapped. The memory is outside Go's heap, and stays until unmapFile.
	host, err := unix.MmapPtr(int(file.Fd()), int64(offset), nil, uintptr(p.end-p.start), protection, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(host), p.end-p.start), nil
}

func unmapFile(host []byte) { _ = unix.MunmapPtr(unsafe.Pointer(&host[0]), uintptr(len(host))) }
