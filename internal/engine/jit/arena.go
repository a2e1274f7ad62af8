package jit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Arena is the memory that an engine's compiled code is in. It is a file that is mapped
// to be read and run, and is filled by writing to the file: no mapping of it is ever writable.
type Arena struct {
	// Unlinked is the code that a link leads to before it is pointed: it pauses as wave.Continues.
	// It must be set before any link is made.
	Unlinked uintptr

	file    *os.File
	mapping []byte
	base    uintptr
	perfMap io.Writer

	users atomic.Int32 // units, and one until Close
	// installs orders the making of callouts and links before their use, for the race detector.
	// What really does so is compiled code's load of a link, which it cannot see.
	installs atomic.Uint32

	mu   sync.Mutex // guards the next two; no other lock is taken under it
	used int
	free map[int][]int // offsets of chunks, by size
}

const (
	arenaSize = 1 << 30
	chunkSize = 1 << 14
)

// NewArena makes an empty arena. If perfMap is not nil, each piece of code is
// named there as Linux's perf reads it; it must allow concurrent writes.
func NewArena(perfMap io.Writer) (*Arena, error) {
	fd, err := unix.MemfdCreate("softwave-code", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot make a file for compiled code: %w", err)
	}
	a := &Arena{file: os.NewFile(uintptr(fd), "compiled code"), perfMap: perfMap, free: map[int][]int{}}
	// The file grows as it is written to.
	if a.mapping, err = unix.Mmap(fd, 0, arenaSize, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_SHARED); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot map compiled code: %w", err), a.file.Close())
	}
	a.base = uintptr(unsafe.Pointer(&a.mapping[0]))
	a.users.Store(1)
	return a, nil
}

// Close gives the arena's memory back, once all its units have been freed. No more may be made.
func (a *Arena) Close() {
	if a.users.Add(-1) == 0 {
		// Neither call can fail for what NewArena made.
		_ = unix.Munmap(a.mapping)
		_ = a.file.Close()
	}
}

type chunk struct{ offset, size int }

func (a *Arena) take(size int) (chunk, error) {
	c := chunk{size: chunkSize}
	for c.size < size {
		c.size *= 2
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if free := a.free[c.size]; len(free) > 0 {
		c.offset, a.free[c.size] = free[len(free)-1], free[:len(free)-1]
		return c, nil
	}
	if a.used+c.size > arenaSize {
		return c, errors.New("the 1 GiB for compiled code is full")
	}
	c.offset = a.used
	a.used += c.size
	return c, nil
}

func (a *Arena) giveBack(chunks []chunk) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range chunks {
		a.free[c.size] = append(a.free[c.size], c.offset)
	}
}
