package jit

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// arena is the memory that all compiled code is in. It is a file that is mapped
// to be read and run, and is filled by writing to the file: no mapping of it is
// ever writable.
type arena struct {
	file    *os.File
	base    uintptr
	runtime runtimeCode

	mu      sync.Mutex
	used    int
	free    map[int][]int // offsets of chunks, by size
	perfMap *os.File

	sharedMu sync.Mutex
	shared   Unit // holds the code that is never freed
	products map[productKey]uintptr
}

const (
	arenaSize = 1 << 30
	chunkSize = 1 << 14
)

var theArena = sync.OnceValues(func() (*arena, error) {
	fd, err := unix.MemfdCreate("softwave-code", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot make a file for compiled code: %w", err)
	}
	a := &arena{file: os.NewFile(uintptr(fd), "compiled code"), free: map[int][]int{}, products: map[productKey]uintptr{}}
	// The file grows as it is written to.
	mapping, err := unix.Mmap(fd, 0, arenaSize, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("cannot map compiled code: %w", err)
	}
	a.base = uintptr(unsafe.Pointer(&mapping[0]))
	if os.Getenv("SOFTWAVE_PERF_MAP") != "" {
		if a.perfMap, err = os.Create(fmt.Sprintf("/tmp/perf-%d.map", os.Getpid())); err != nil {
			return nil, err
		}
	}
	err = a.emitRuntime()
	unlinked.Store(a.runtime.unlinked)
	return a, err
})

// unlinked is the arena's routine of that name, once there is an arena.
var unlinked atomic.Uintptr

// Check says why compiled code cannot be run here, if it cannot.
func Check() error {
	if !supported() {
		return errors.New("compiled code needs an x86-64 CPU with AVX2, FMA and BMI2")
	}
	_, err := theArena()
	return err
}

// CheckWide is Check for a Unit that is Wide.
func CheckWide() error {
	if !supportedWide() {
		return errors.New("the avx512 engine needs an x86-64 CPU with AVX-512 F, DQ and BW")
	}
	return Check()
}

type chunk struct{ offset, size int }

func (a *arena) take(size int) (chunk, error) {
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

// Unit is code that is freed together. The zero value is empty. It is not safe
// for concurrent use.
type Unit struct {
	// Wide asks for AVX-512; see CheckWide.
	Wide bool

	chunks  []chunk
	used    int // of the last chunk
	steps   []*step
	windows int // how many its sites have

	interpreted sync.Map // the addresses of accesses
}

// Interpreted says whether the access of the instruction at an address has had
// to be interpreted. It may be called while the unit's code runs.
func (u *Unit) Interpreted(pc uint64) bool {
	_, ok := u.interpreted.Load(pc)
	return ok
}

func (u *Unit) newStep() *step {
	u.steps = append(u.steps, &step{window: -1})
	return u.steps[len(u.steps)-1]
}

// installs orders the making of steps and links before their use, for the race detector.
// What really does so is compiled code's load of a link, which it cannot see.
var installs atomic.Uint32

// install puts code in the arena, and gives its address.
func (u *Unit) install(a *arena, code *x86.Asm, name string) (uintptr, error) {
	code.Align(64)
	if len(u.chunks) == 0 || u.used+code.Len() > u.chunks[len(u.chunks)-1].size {
		c, err := a.take(code.Len())
		if err != nil {
			return 0, err
		}
		u.chunks, u.used = append(u.chunks, c), 0
	}
	offset := u.chunks[len(u.chunks)-1].offset + u.used
	address := a.base + uintptr(offset)
	u.used += code.Len()
	if _, err := a.file.WriteAt(code.Finish(address), int64(offset)); err != nil {
		return 0, fmt.Errorf("cannot store compiled code: %w", err)
	}
	if a.perfMap != nil {
		if _, err := fmt.Fprintf(a.perfMap, "%x %x %s\n", address, code.Len(), name); err != nil {
			return 0, err
		}
	}
	return address, nil
}

// Linker gives the links that a block jumps to.
type Linker struct {
	To        func(pc uint64) *Link
	Otherwise *Link // for a wave that fails the guards
	// Plain is the block's first translation. For that one, it is set only if
	// the block is to say when it is Hot, which is once in Heat runs. A block
	// that is abandoned goes there, and says Misled if that happens often.
	Plain *Link
	Heat  uint32
}

// Compile compiles a block, whose exit must not be Fail, and makes link lead to it.
func (u *Unit) Compile(b *ir.Block, link *Link, linker Linker) error {
	a, err := theArena()
	if err != nil {
		return err
	}
	name, loopLanes := fmt.Sprintf("gpu_%x", b.PC), sliceLanes
	if b.Hot {
		name += "_hot"
	}
	if u.Wide {
		loopLanes = wideLanes
	}
	scratch, firstStep := scratches.Get().(*scratch), len(u.steps)
	defer scratches.Put(scratch)
	compile := func(b *ir.Block, other sparse, name string) (uintptr, error) {
		c := &compiler{arena: a, unit: u, block: b, linker: linker, scratch: scratch, sparse: other, loopLanes: loopLanes}
		c.compile()
		return u.install(a, &c.Asm, name)
	}
	address, err := compile(b, sparse{}, name)
	if dense, mask := denseVersion(b, loopLanes); dense != nil && err == nil {
		address, err = compile(dense, sparse{address, mask}, name+"_dense")
	}
	if err != nil {
		return err
	}
	for _, s := range u.steps[firstStep:] {
		s.Detach()
	}
	installs.Add(1)
	link.entry.Store(address)
	link.ready.Store(true)
	return nil
}

// Free frees the code, which nothing may be running.
func (u *Unit) Free() {
	if len(u.chunks) > 0 {
		a, _ := theArena() // it has given chunks
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, c := range u.chunks {
			a.free[c.size] = append(a.free[c.size], c.offset)
		}
	}
	*u = Unit{}
}
