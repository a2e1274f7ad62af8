package engine

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// This file decides which kernels' translations are kept. A library's tests run hundreds of kernels, most of them for a moment, so
// those that have been idle longest make room for new ones. One that is then needed again is kept, so that it is translated only twice.

const (
	// maxPrograms bounds the kernels kept for a space.
	maxPrograms = 512
	// idleInstructions bounds the size of those that may make room. An instruction takes about 300 bytes.
	idleInstructions = 48 << 10
	// So many of the last kernels never count as idle.
	recentPrograms = 8
)

// programs is the translated kernels of one memory.
type programs struct {
	announced atomic.Uint64 // counts calls of CodeChanged
	mu        sync.Mutex    // guards the rest; taken before the memory is held
	byKey     map[programKey]*cached
	evicted   map[programKey]bool
	clock     uint64 // counts dispatches
}

type cached struct {
	*program
	key  programKey
	used uint64 // the clock at its last dispatch
	kept bool   // only maxPrograms drops it
}

func newPrograms() *programs {
	return &programs{byKey: map[programKey]*cached{}, evicted: map[programKey]bool{}}
}

// acquire gives the program for a kernel, which the caller must release.
func (c *programs) acquire(e *Engine, memory vm.Memory, key programKey, scheduler Scheduler) *program {
	hold := memory.Hold()
	hold.Release()
	now := stamp{c.announced.Load(), hold.Generation}
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.byKey[key]
	if p == nil || !p.current(now) {
		c.drop(key)
		c.makeRoom()
		// A tool may keep something for each translation, so to make one again would save nothing.
		p = &cached{program: newProgram(e, memory, key, now), key: key, kept: c.evicted[key] || key.tools.observed()}
		if c.byKey[key] = p; scheduler != nil {
			p.isGate = scheduler.IsGate
		}
	}
	c.clock++
	p.used = c.clock
	p.users.Add(1)
	return p.program
}

func (c *programs) makeRoom() {
	if len(c.evicted) > 8*maxPrograms {
		clear(c.evicted)
	}
	var idle int64
	for i, p := range slices.SortedFunc(maps.Values(c.byKey), func(a, b *cached) int { return cmp.Compare(b.used, a.used) }) {
		mayGo := i >= recentPrograms && !p.kept
		if mayGo {
			idle += p.instructions.Load()
		}
		if mayGo && idle > idleInstructions {
			c.evicted[p.key] = true
			c.drop(p.key)
		}
	}
	// The choice is random, because a program that goes round more kernels than fit needs next the one that has been idle longest.
	for key := range c.byKey {
		if len(c.byKey) < maxPrograms {
			break
		}
		c.drop(key)
	}
}

func (c *programs) drop(key programKey) {
	if p := c.byKey[key]; p != nil {
		delete(c.byKey, key)
		p.release()
	}
}

func (c *programs) dropAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.byKey {
		c.drop(key)
	}
}
