package jit

import (
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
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

// Lead makes l lead where another link, which is compiled, does.
func (l *Link) Lead(to *Link) {
	l.entry.Store(to.entry.Load())
	l.ready.Store(true)
}

// Resume is where a wave that is not running will go on.
func Resume(w wave.State) *Link { return *(**Link)(unsafe.Pointer(&w.Scalars().Resume)) }

// SetResume sets that. The caller keeps the link alive.
func SetResume(w wave.State, l *Link) { w.Scalars().Resume = uintptr(unsafe.Pointer(l)) }

// Unit is code that is freed together. The zero value has no arena: its links
// work, but it cannot compile. It is not safe for concurrent use.
type Unit struct {
	// Installed, if set, is shown each piece of code as it is made, and the name that perf has for it.
	Installed func(name string, address uintptr, code []byte)

	arena    *Arena
	chunks   []chunk
	used     int // of the last chunk
	callouts []*callout
	windows  int // how many its sites have

	interpreted sync.Map // the addresses of accesses
}

// NewUnit starts a unit, which must be freed.
func (a *Arena) NewUnit() *Unit {
	a.users.Add(1)
	return &Unit{arena: a}
}

// InitLink makes a link lead back to Go, until a block is compiled for it.
func (u *Unit) InitLink(l *Link, owner any) {
	if l.Owner = owner; u.arena != nil {
		l.entry.Store(u.arena.runtime.pause[wave.Continues])
	}
}

// Interpreted says whether the access of the instruction at an address has had
// to be interpreted. It may be called while the unit's code runs.
func (u *Unit) Interpreted(pc uint64) bool {
	_, ok := u.interpreted.Load(pc)
	return ok
}

func (u *Unit) newCallout() *callout {
	u.callouts = append(u.callouts, &callout{window: -1})
	return u.callouts[len(u.callouts)-1]
}

// install puts code in the arena, and gives its address.
func (u *Unit) install(code *x86.Asm, name string) (uintptr, error) {
	a := u.arena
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
	bytes := code.Finish(address)
	if _, err := a.file.WriteAt(bytes, int64(offset)); err != nil {
		return 0, fmt.Errorf("cannot store compiled code: %w", err)
	}
	if u.Installed != nil {
		u.Installed(name, address, bytes)
	}
	if a.perfMap != nil {
		if _, err := fmt.Fprintf(a.perfMap, "%x %x %s\n", address, len(bytes), name); err != nil {
			return 0, err
		}
	}
	return address, nil
}

// Linker gives the links that a block jumps to.
type Linker struct {
	To        func(pc uint64) *Link
	Otherwise *Link // for a wave that fails the guards
	// Plain is the block's first translation. For that one, it is set only if the block is to pause
	// as wave.Hot, once in Heat runs. A trace deoptimises to it, and pauses as wave.Deoptimised if that happens often.
	Plain *Link
	Heat  uint32
}

// Compile compiles a block, whose exit must not be Fail, and makes link lead to it.
func (u *Unit) Compile(b *ir.Block, link *Link, linker Linker) error {
	name := fmt.Sprintf("gpu_%x", b.PC)
	if b.Hot {
		name += "_hot"
	}
	scratch, first := scratches.Get().(*scratch), len(u.callouts)
	defer scratches.Put(scratch)
	compile := func(b *ir.Block, other sparse, name string) (uintptr, error) {
		c := &compiler{arena: u.arena, unit: u, block: b, linker: linker, scratch: scratch, sparse: other, loopLanes: u.arena.lanes}
		c.compile()
		return u.install(&c.Asm, name)
	}
	address, err := compile(b, sparse{}, name)
	if dense, mask := denseVersion(b, u.arena.lanes); dense != nil && err == nil {
		address, err = compile(dense, sparse{address, mask}, name+"_dense")
	}
	if err != nil {
		return err
	}
	for _, s := range u.callouts[first:] {
		s.Detach()
	}
	u.arena.installs.Add(1)
	link.entry.Store(address)
	link.ready.Store(true)
	return nil
}

// Free frees the code, which nothing may be running.
func (u *Unit) Free() {
	if u.arena != nil {
		u.arena.giveBack(u.chunks)
		u.arena.Close()
	}
	*u = Unit{}
}
