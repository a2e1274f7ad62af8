package jit

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// Link is a place that a wave can be sent to. Unit.InitLink must come before any other use.
type Link struct {
	entry atomic.Uintptr // compiled code jumps through this, so it is first
	ready atomic.Bool
	// Owner is for the caller.
	Owner any
}

// Compiled says whether the link leads to compiled code.
func (l *Link) Compiled() bool { return l.ready.Load() }

// Point makes the link lead to code that Unit.Install has given.
func (l *Link) Point(address uintptr) {
	l.entry.Store(address)
	l.ready.Store(true)
}

// Lead makes l lead where another link does.
func (l *Link) Lead(to *Link) {
	l.entry.Store(to.entry.Load())
	l.ready.Store(to.Compiled())
}

// Resume is where a wave that is not running will go on.
func Resume(w *wave.Scalars) *Link { return *(**Link)(unsafe.Pointer(&w.Resume)) }

// SetResume sets that. The caller keeps the link alive.
func SetResume(w *wave.Scalars, l *Link) { w.Resume = uintptr(unsafe.Pointer(l)) }

// Profile is what the plain code of a block counts. Threads share it without a lock, so it is not exact.
type Profile struct {
	// Countdown falls by one at each run. The run that makes it negative pauses as wave.Hot instead.
	Countdown atomic.Int32
	// Taken counts the runs that take the block's branch.
	Taken atomic.Uint32
}

// Uncounted, as a Countdown, stops both counts. Threads then only read the Profile, and so do not slow each other down.
const Uncounted = math.MaxInt32

// Check is one that may fail in a region.
type Check struct {
	PC    uint64
	Guess ir.Guess
	// Owner is for the caller.
	Owner any
}

// Unit is code that is freed together. The zero value has no arena: its links work, but it can hold no code.
// Several goroutines may add to it at once.
type Unit struct {
	arena *Arena

	mu      sync.Mutex // guards the next five
	chunks  []chunk
	used    int   // of the last chunk
	kept    []any // what the code points to
	windows int64 // how many its accesses have
	checks  []Check

	published   atomic.Pointer[[]Check]
	interpreted sync.Map // the addresses of accesses
}

// NewUnit starts a unit, which must be freed.
func (a *Arena) NewUnit() *Unit {
	a.users.Add(1)
	return &Unit{arena: a}
}

// InitLink makes a link lead back to Go, until it is pointed at code.
func (u *Unit) InitLink(l *Link, owner any) {
	if l.Owner = owner; u.arena != nil {
		l.entry.Store(u.arena.Unlinked)
	}
}

// Interpreted says whether the access of the instruction at an address has had to be interpreted.
func (u *Unit) Interpreted(pc uint64) bool {
	_, ok := u.interpreted.Load(pc)
	return ok
}

// NewCheck gives the number with which code says that a check has failed.
func (u *Unit) NewCheck(c Check, credit int) Miss {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.checks = append(u.checks, c)
	return Miss(len(u.checks)*CreditCount + credit)
}

// Check is the reverse, once the code has been installed.
func (u *Unit) Check(m Miss) *Check { return &(*u.published.Load())[m/CreditCount-1] }

// Install puts code in the arena, and gives its address. The unit keeps alive what the code points to.
func (u *Unit) Install(size int, encode func(address uintptr) []byte, name string, pointsTo any) (address uintptr, code []byte, err error) {
	a := u.arena
	offset, err := u.reserve(size, pointsTo)
	if err != nil {
		return 0, nil, err
	}
	address = a.base + uintptr(offset)
	code = encode(address)
	if _, err := a.file.WriteAt(code, int64(offset)); err != nil {
		return 0, nil, fmt.Errorf("cannot store compiled code: %w", err)
	}
	if a.installs.Add(1); a.perfMap != nil {
		_, err = fmt.Fprintf(a.perfMap, "%x %x %s\n", address, size, name)
	}
	return address, code, err
}

func (u *Unit) reserve(size int, pointsTo any) (offset int, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.chunks) == 0 || u.used+size > u.chunks[len(u.chunks)-1].size {
		c, err := u.arena.take(size)
		if err != nil {
			return 0, err
		}
		u.chunks, u.used = append(u.chunks, c), 0
	}
	u.used, u.kept = u.used+size, append(u.kept, pointsTo)
	u.published.Store(new(u.checks))
	return u.chunks[len(u.chunks)-1].offset + u.used - size, nil
}

// Free frees the code, which nothing may be running.
func (u *Unit) Free() {
	if u.arena != nil {
		u.arena.giveBack(u.chunks)
		u.arena.Close()
	}
	u.arena, u.chunks, u.kept = nil, nil, nil
}
