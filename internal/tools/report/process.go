package report

import (
	"maps"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// Process is what has been learned from a live process's calls of the HSA runtime.
// It keeps a copy of each loaded code object, because the program may free or delete
// its own as soon as the code is loaded. A nil Process knows nothing.
type Process struct {
	owner *supervisor.Image

	mu       sync.Mutex
	followed bool
	list     linkMap
	images   map[uint64]image // by base
	queues   map[uint64]int
}

// image parses a copy of a code object, once. It gives nil if that fails.
type image func() *codeobject.Object

// processes holds a *Process for each ID.
var processes sync.Map

// Follow makes a Process, which lasts until the process ends or runs another executable.
func Follow(owner *supervisor.Image) {
	if p := ProcessOf(owner.PID); p != nil && p.owner == owner {
		return
	}
	p := &Process{owner: owner, list: linkMap{pid: owner.PID}, queues: map[uint64]int{}}
	processes.Store(owner.PID, p)
	go func() {
		owner.Wait()
		processes.CompareAndDelete(owner.PID, p)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.images = nil
	}()
}

// ProcessOf gives the Process that Follow has made, or nil.
func ProcessOf(pid int) *Process {
	known, _ := processes.Load(pid)
	p, _ := known.(*Process)
	return p
}

// CodeChanged must be called after code is loaded or unloaded, before the program goes on.
func (p *Process) CodeChanged() {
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

// CountQueue says that the program has created or destroyed a queue. The runtime may give it the same one twice.
func (p *Process) CountQueue(address uint64, change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queues[address] += change
	maps.DeleteFunc(p.queues, func(_ uint64, n int) bool { return n <= 0 })
}

// Reached says that one of the process's calls has reached softwave.
func (p *Process) Reached() { p.look(func() { p.followed = true }) }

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
