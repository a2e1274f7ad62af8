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
	lanes   int // in a slice of a loop: avx2Lanes or avx512Lanes
	file    *os.File
	mapping []byte
	base    uintptr
	runtime runtimeCode
	perfMap io.Writer

	users                atomic.Int32  // units, and one until Close
	nextScore, nextTrail atomic.Uint32 // deal out the counters of each Context
	// installs orders the making of callouts and links before their use, for the race detector.
	// What really does so is compiled code's load of a link, which it cannot see.
	installs atomic.Uint32

	mu   sync.Mutex // guards the next two; no other lock is taken under it
	used int
	free map[int][]int // offsets of chunks, by size

	sharedMu sync.Mutex // guards the next two
	shared   Unit       // holds the routines that all units use
	products map[productKey]uintptr
}

const (
	arenaSize = 1 << 30
	chunkSize = 1 << 14
)

// Check says why compiled code cannot be run on this CPU, if it cannot.
func Check() error {
	if !supportsAVX2() {
		return errors.New("compiled code needs an x86-64 CPU with AVX2, FMA and BMI2")
	}
	return nil
}

// CheckAVX512 is Check for code that uses AVX-512.
func CheckAVX512() error {
	if !supportsAVX512() {
		return errors.New("the avx512 engine needs an x86-64 CPU with AVX-512 F, DQ and BW")
	}
	return Check()
}

// NewArena makes an arena for AVX2 or AVX-512 code. If perfMap is not nil, each piece
// of code is named there as Linux's perf reads it; it must allow concurrent writes.
func NewArena(avx512 bool, perfMap io.Writer) (*Arena, error) {
	a, check := &Arena{lanes: avx2Lanes, perfMap: perfMap, free: map[int][]int{}, products: map[productKey]uintptr{}}, Check
	if avx512 {
		a.lanes, check = avx512Lanes, CheckAVX512
	}
	if err := check(); err != nil {
		return nil, err
	}
	fd, err := unix.MemfdCreate("softwave-code", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot make a file for compiled code: %w", err)
	}
	a.file, a.shared.arena = os.NewFile(uintptr(fd), "compiled code"), a
	// The file grows as it is written to.
	if a.mapping, err = unix.Mmap(fd, 0, arenaSize, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_SHARED); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot map compiled code: %w", err), a.file.Close())
	}
	a.base = uintptr(unsafe.Pointer(&a.mapping[0]))
	a.users.Store(1)
	if err := a.emitRuntime(); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// AVX512 says which instructions the arena's code uses.
func (a *Arena) AVX512() bool { return a.lanes == avx512Lanes }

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
