package supervisor

import (
	"encoding/binary"
	"reflect"
	"sync"

	"golang.org/x/sys/unix"
)

// This file tells the Handler of the calls that change what a process's addresses mean, before they are made.

// Change is what a call may do to the pages from Start to End.
type Change struct {
	Start, End uint64
	Effect     Effect
}

// Effect is a kind of Change.
type Effect uint8

// The effects.
const (
	// Altered pages stay where they are, with other rights or contents.
	Altered Effect = iota
	// Removed pages are moved or replaced, unless the call fails.
	Removed
	// Discarded pages are removed, and nothing will read them again.
	Discarded
	// Inherited pages are copied to a new process, or fall to a debugger, so that the process cannot be frozen.
	Inherited
)

// Unmaps says whether the addresses will mean other pages, or none.
func (e Effect) Unmaps() bool { return e == Removed || e == Discarded }

var everything = []Change{{End: 1 << 63, Effect: Inherited}}

// ownCall, as a sixth argument, marks a call that Frozen makes. mmap needs all six, and has ownMapping instead.
const ownCall = 0x736f6674

// ownMapping is a flag that Linux ignores. The dynamic loader gives it too, when it fills a range that it has just reserved.
const ownMapping = unix.MAP_DENYWRITE

// alteringAdvice is that which private and shared pages take differently. The last is MADV_GUARD_INSTALL.
var alteringAdvice = []uint32{
	unix.MADV_DONTNEED, unix.MADV_FREE, unix.MADV_REMOVE, unix.MADV_DOFORK, unix.MADV_WIPEONFORK, unix.MADV_KEEPONFORK, unix.MADV_DONTNEED_LOCKED, 102,
}

func pageUp(address uint64) uint64 { return (address + pageSize - 1) &^ (pageSize - 1) }

// pagesOf is the change of a call that takes an address and a size. There is none if Linux will refuse those.
func pagesOf(address, size uint64, effect Effect) []Change {
	if end := pageUp(address + size); address%pageSize == 0 && end > address && end <= 1<<47 {
		return []Change{{address, end, effect}}
	}
	return nil
}

func ranged(effect Effect) func(*Call) []Change {
	return func(c *Call) []Change { return pagesOf(c.args[0], c.args[1], effect) }
}

// remapCalls give the changes of each call. The filter leaves out the forms that have none.
var remapCalls = map[int32]func(c *Call) []Change{
	unix.SYS_MUNMAP:        ranged(Discarded),
	unix.SYS_MMAP:          ranged(Removed),
	unix.SYS_MPROTECT:      mprotect,
	unix.SYS_PKEY_MPROTECT: mprotect,
	unix.SYS_MADVISE:       ranged(Altered),
	unix.SYS_MREMAP:        mremap,
	unix.SYS_BRK:           brk,
	unix.SYS_CLONE:         func(*Call) []Change { return everything },
	unix.SYS_CLONE3: func(c *Call) []Change {
		flags := make([]byte, 8)
		if _, err := c.Memory().ReadAt(flags, int64(c.args[0])); err != nil || binary.LittleEndian.Uint64(flags)&unix.CLONE_VM != 0 {
			return nil
		}
		return everything
	},
}

func mprotect(c *Call) []Change {
	if c.args[2]&unix.PROT_GROWSDOWN != 0 { // it reaches to the bottom of the stack
		return pagesOf(0, c.args[0]+c.args[1], Altered)
	}
	return pagesOf(c.args[0], c.args[1], Altered)
}

func mremap(c *Call) []Change {
	address, old, size, flags := c.args[0], pageUp(c.args[1]), pageUp(c.args[2]), c.args[3]
	moves := flags&(unix.MREMAP_FIXED|unix.MREMAP_DONTUNMAP) != 0
	if !moves && size > old && flags&unix.MREMAP_MAYMOVE != 0 {
		next, ok := (&Layout{PID: c.Thread()}).From(address + old)
		moves = ok && next.Start < address+size
	}
	switch {
	case flags&unix.MREMAP_FIXED != 0:
		return append(pagesOf(address, old, Removed), pagesOf(c.args[4], size, Removed)...)
	case moves:
		return pagesOf(address, old, Removed)
	case size < old:
		return pagesOf(address+size, old-size, Removed)
	}
	return pagesOf(address, old, Altered)
}

// brk gives back the pages from its argument to the end of the heap, if there are any. The heap may be in several mappings.
func brk(c *Call) []Change {
	start := pageUp(c.args[0])
	if _, err := c.Memory().ReadAt(make([]byte, 1), int64(start)); err != nil {
		return nil
	}
	end, layout := start, Layout{PID: c.Thread()}
	for m, ok := layout.At(end); ok; m, ok = layout.At(end) {
		end = m.End
	}
	return pagesOf(start, end-start, Removed)
}

// whenReady calls proceed once the handler is ready for some changes to a thread's process. No process is frozen between the two.
func (c *Call) whenReady(h Handler, thread int, changes func() []Change, proceed func()) {
	for {
		before := freezes.Load()
		if prepare := h.Remapping(thread, changes); prepare != nil {
			var taken sync.Once
			c.OnInterrupt(func() { taken.Do(func() { c.Return(0, restartAlways) }) })
			go func() {
				prepare()
				c.OnInterrupt(nil)
				taken.Do(func() { c.whenReady(h, thread, changes, proceed) })
			}()
			return
		}
		if unlessFrozenSince(before, proceed) {
			return
		}
	}
}

// ownMemory tells softwave's own calls from the program's. The filter leaves them alone: it binds one of softwave's
// own threads, and Go's allocator could make such a call there with a lock that the supervisor needs to answer it.
type ownMemory struct {
	code Mapping
	// heap is an address in Go's. A build with cgo has the C library's code make it grow, so that call is known by its arguments.
	heap uint64
}

// Go's heap grows by mappings of this kind, at multiples of this size.
const heapMapping, heapChunk = unix.MAP_ANON | unix.MAP_FIXED | unix.MAP_PRIVATE, 4 << 20

var findOwnMemory = sync.OnceValue(func() ownMemory {
	layout := &Layout{PID: unix.Getpid()}
	code, _ := layout.At(uint64(reflect.ValueOf(pageUp).Pointer()))
	return ownMemory{code, uint64(reflect.ValueOf(layout).Pointer())}
})
