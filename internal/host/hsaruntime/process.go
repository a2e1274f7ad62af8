// Package hsaruntime knows what the HSA runtime holds in each of a run's processes: the code
// objects that it has loaded, and the queues that it has made for the program.
package hsaruntime

import (
	"maps"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// Process is what has been learned from a live process's calls of the HSA runtime.
// It keeps a copy of each loaded code object, because the program may free or delete
// its own as soon as the code is loaded. Followed, MadeQueue and HasCode may be called on a nil Process.
type Process struct {
	pid   int
	owner *supervisor.Image // nil unless a Table follows the process

	mu       sync.Mutex
	followed bool
	list     linkMap
	images   map[uint64]image // by base
	queues   map[uint64]int
}

// image parses a copy of a code object, once. It gives nil if that fails.
type image func() *codeobject.Object

// newProcess makes a Process that has learned nothing from calls.
func newProcess(pid int) *Process {
	return &Process{pid: pid, list: linkMap{pid: pid}, queues: map[uint64]int{}}
}

// Locator gives a function that finds the code object that is loaded at an address, and its base,
// or nil if there is none. The function remembers the objects that it has found, and is for one goroutine.
func (p *Process) Locator() func(address uint64) (*codeobject.Object, uint64) {
	list, parsed := linkMap{pid: p.pid}, map[uint64]*codeobject.Object{}
	return func(address uint64) (*codeobject.Object, uint64) {
		var base, name uint64
		for b, n := range list.entries {
			if b <= address && b > base {
				base, name = b, n
			}
		}
		o, seen := parsed[base]
		if !seen {
			if kept := p.image(base); kept != nil {
				o = kept()
			} else {
				o, _ = codeobject.Parse(list.read(name)) // without it the report gives addresses
			}
			parsed[base] = o
		}
		if o == nil || o.BytesAt(address-base) == nil {
			return nil, 0
		}
		return o, base
	}
}

// Locate is a Locator that remembers nothing, for a tool that lives while code is unloaded and its addresses are used again.
func (p *Process) Locate(address uint64) (*codeobject.Object, uint64) { return p.Locator()(address) }

// codeChanged must be called after code is loaded or unloaded, before the program goes on.
func (p *Process) codeChanged() {
	p.mu.Lock()
	defer p.mu.Unlock()
	images := map[uint64]image{}
	for base, name := range p.list.entries {
		if images[base] = p.images[base]; images[base] == nil {
			data := p.list.read(name)
			images[base] = sync.OnceValue(func() *codeobject.Object {
				o, _ := codeobject.Parse(data) // without it, reports give addresses
				return o
			})
		}
	}
	p.images = images
}

// countQueue says that the program has created or destroyed a queue. The runtime may give it the same one twice.
func (p *Process) countQueue(address uint64, change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queues[address] += change
	maps.DeleteFunc(p.queues, func(_ uint64, n int) bool { return n <= 0 })
}

// reached says that one of the process's calls has reached softwave.
func (p *Process) reached() { p.look(func() { p.followed = true }) }

// look calls f with the lock held, unless p is nil.
func (p *Process) look(f func()) {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		f()
	}
}

// Followed says whether any of the process's calls have been seen.
func (p *Process) Followed() (yes bool) {
	p.look(func() { yes = p.followed })
	return yes
}

// MadeQueue says whether a queue is one that the program, or HIP, has asked for.
func (p *Process) MadeQueue(address uint64) (yes bool) {
	p.look(func() { yes = p.queues[address] > 0 })
	return yes
}

// HasCode says whether a code object, with its variables, is loaded in a range of addresses.
func (p *Process) HasCode(start, size uint64) (yes bool) {
	p.look(func() {
		for base := range p.images {
			yes = yes || base-start < size
		}
	})
	return yes
}

func (p *Process) image(base uint64) (kept image) {
	p.look(func() { kept = p.images[base] })
	return kept
}
