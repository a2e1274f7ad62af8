// Package svm lets GPUs use a process's own pages, as the driver's shared virtual memory does.
//
// softwave can always reach such pages by system calls. When a kernel first uses some, they are moved into
// the arena, which the process then maps in their place; move.go does that. Shared pages behave otherwise under
// fork, mremap and madvise, so they are moved back before any such call. Ranges says which pages a GPU may use.
//
// Locks are taken in this order: Pages.mu, Ranges.mu.
package svm

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu/memory"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

const (
	// reach is how far from the address that a kernel uses the pages of its region are moved.
	reach = 512 << 20
	// patience is how long the process's threads may take to stop for a move.
	patience = 5 * time.Second
	// headStart is how long the call for which pages were moved back is given to begin, before a kernel can move them again.
	headStart = 2 * time.Millisecond
)

// Owner is the process whose pages they are.
type Owner struct {
	PID     int
	Freezer supervisor.Freezer
	Space   *vm.Space
	Arena   *memory.Arena
	// Modest says whether the host has the memory to give huge pages to so many more bytes.
	Modest func(bytes uint64) bool
	Warn   func(message string)
	Kill   func()
}

// Pages is the memory of a process, as a vm.Remote whose offsets are addresses.
type Pages struct {
	Owner
	memory     supervisor.Memory
	neighbours func(start, end, low, high uint64) (uint64, uint64)

	pieces  atomic.Pointer[[]piece] // by address; replaced whole, under mu
	leaving atomic.Int32            // evictions that wait for the kernels to let go
	warned  sync.Once

	mu           sync.Mutex
	closed       bool
	mirror       *memory.Mirror // nil until a page is moved
	litter       []piece        // those that the process has unmapped, and whose homes it still has
	notBefore    time.Time      // when the next move may be
	refusedUntil time.Time      // when one is tried again, after the process could not be frozen
}

// piece is pages of one mapping that a kernel has used.
type piece struct {
	start, end uint64
	protection uint64
	// home is where the process keeps the mapping that the pages have been moved from. It is zero if they were not moved.
	home uint64
	// homeProtection is that mapping's, and blank says that its pages are zeros.
	homeProtection uint64
	blank          bool
	// file is softwave's mapping of pages that were shared already. With neither this nor a home, they are out of reach.
	file []byte
}

func (p *piece) writable() bool { return p.protection&unix.PROT_WRITE != 0 }

// part is the piece's pages from one address to another, of which there may be none.
func (p piece) part(start, end uint64) piece {
	start = min(max(start, p.start), p.end)
	end = max(min(end, p.end), start)
	if p.home != 0 {
		p.home += start - p.start
	}
	if p.file != nil {
		p.file = p.file[start-p.start : end-p.start]
	}
	p.start, p.end = start, end
	return p
}

// NewPages makes the Pages of a process, of which none has been moved.
func NewPages(o Owner) *Pages {
	p := &Pages{Owner: o, memory: supervisor.Memory(o.PID)}
	p.pieces.Store(new([]piece))
	return p
}

// Region describes some of the pages, which the GPUs have at base.
func (p *Pages) Region(base, address, size uint64) *vm.Region {
	return &vm.Region{Base: base, Size: size, Remote: p, Offset: address, Shared: true}
}

// after is the index of the first piece that ends above an address.
func after(pieces []piece, address uint64) int {
	return sort.Search(len(pieces), func(i int) bool { return pieces[i].end > address })
}

// view gives the pages around an address that softwave has mapped, within two limits, and says whether a piece holds it.
func (p *Pages) view(address, low, high uint64) (v vm.View, known bool) {
	pieces := *p.pieces.Load()
	i := after(pieces, address)
	if i == len(pieces) || pieces[i].start > address {
		return v, false
	}
	at := pieces[i].part(low, high)
	v = vm.View{Offset: at.start, Host: at.file, ReadOnly: !at.writable()}
	if at.home == 0 {
		return v, true
	}
	joins := func(j int) bool { return pieces[j].home != 0 && pieces[j].writable() == at.writable() }
	for j := i - 1; at.start > low && j >= 0 && pieces[j].end == at.start && joins(j); j-- {
		at.start = max(pieces[j].start, low)
	}
	for j := i + 1; at.end < high && j < len(pieces) && pieces[j].start == at.end && joins(j); j++ {
		at.end = min(pieces[j].end, high)
	}
	v.Offset = at.start
	v.Host, _ = p.mirror.Bytes(at.start, at.end) // with no room for that, they are reached by system calls
	if at.end-at.start >= memory.HugePage {
		v.Warm = func(address, size uint64) { p.warm(max(address, at.start), min(address+size, at.end)) }
	}
	return v, true
}

// ReadAt implements vm.Remote. Like WriteAt, it moves no page, and spares the system call if the pages have been moved.
func (p *Pages) ReadAt(data []byte, address int64) (int, error) {
	if v := p.whole(address, len(data)); v.Host != nil {
		return copy(data, v.Host), nil
	}
	return p.memory.ReadAt(data, address)
}

// WriteAt implements vm.Remote.
func (p *Pages) WriteAt(data []byte, address int64) (int, error) {
	if v := p.whole(address, len(data)); v.Host != nil && !v.ReadOnly {
		return copy(v.Host, data), nil
	}
	return p.memory.WriteAt(data, address)
}

// whole gives a view of some bytes, if softwave has mapped them all.
func (p *Pages) whole(address int64, size int) vm.View {
	if at := uint64(address); p.leaving.Load() == 0 {
		if v, _ := p.view(at, at, at+uint64(size)); len(v.Host) == size {
			return v
		}
	}
	return vm.View{}
}

// View implements vm.Viewer.
func (p *Pages) View(address, low, high uint64, write bool) vm.View {
	if p.leaving.Load() > 0 {
		return vm.View{}
	}
	if v, known := p.view(address, low, high); known && (!write || !v.ReadOnly) {
		return v
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fetch(address, low, high, write)
}

// fetch is View for a caller that has locked mu. It moves the pages if need be.
func (p *Pages) fetch(address, low, high uint64, write bool) vm.View {
	v, known := p.view(address, low, high)
	if known && (!write || !v.ReadOnly) || p.closed {
		return v
	}
	m, ok := (&supervisor.Layout{PID: p.PID}).At(address)
	switch {
	case !ok || m.Protection == 0:
		return vm.View{}
	case known: // the supervisor does not hear when pages are made writable
		p.replace(m.Start, m.End, func(old piece) []piece {
			if old.home != 0 {
				old.protection = m.Protection
			}
			return []piece{old}
		})
	case time.Now().After(p.refusedUntil):
		time.Sleep(time.Until(p.notBefore))
		start, end := p.neighbours(low, high, address&^(memory.HugePage-1), address|(memory.HugePage-1)+1)
		start, end = max(start, address-min(address, reach))&^(page-1), (min(end, address+reach)+page-1)&^(page-1)
		began, unmoved := time.Now(), error(nil)
		if err := p.Freezer.Freeze(began.Add(patience), func(f *supervisor.Frozen) error {
			unmoved = p.adopt(f, address, start, end)
			return nil
		}); err != nil {
			p.refusedUntil = time.Now().Add(time.Second + 10*time.Since(began))
			p.outOfReach(address, fmt.Errorf("softwave cannot stop the program to move them: %w", err))
		} else if unmoved != nil {
			p.outOfReach(address, unmoved)
		}
	}
	v, _ = p.view(address, low, high)
	return v
}

func (p *Pages) outOfReach(address uint64, why error) {
	if _, err := p.memory.ReadAt(make([]byte, 1), int64(address)); err != nil { // the process is ending
		return
	}
	p.warned.Do(func() {
		p.Warn(fmt.Sprintf("kernels reach the host's pages at %#x only by system calls, so they are slow there, and their atomics are not atomic against the host's (%v); use hipHostMalloc instead", address, why))
	})
}

// replace puts what a function makes of them in the place of the parts of pieces between two addresses. The caller has locked mu.
func (p *Pages) replace(start, end uint64, f func(piece) []piece) {
	old := *p.pieces.Load()
	i := after(old, start)
	pieces := slices.Clone(old[:i])
	for ; i < len(old) && old[i].start < end; i++ {
		parts := slices.Concat([]piece{old[i].part(0, start)}, f(old[i].part(start, end)), []piece{old[i].part(end, old[i].end)})
		pieces = append(pieces, slices.DeleteFunc(parts, func(part piece) bool { return part.start == part.end })...)
	}
	p.pieces.Store(new(append(pieces, old[i:]...)))
}

// Update implements vm.Remote.
func (p *Pages) Update(address int64, size int, f func(old uint64) uint64) (uint64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := uint64(address)
	if v := p.fetch(at, at&^(page-1), at|(page-1)+1, true); v.Host != nil && !v.ReadOnly {
		return vm.UpdateWord(v.Host[at-v.Offset:][:size], f), nil
	}
	var word [8]byte
	if _, err := p.memory.ReadAt(word[:size], address); err != nil {
		return 0, err
	}
	old := binary.LittleEndian.Uint64(word[:])
	_, err := p.memory.WriteAt(binary.LittleEndian.AppendUint64(nil, f(old))[:size], address)
	return old, err
}

// concerns says whether a change would be wrong for a piece.
func concerns(c supervisor.Change, p piece) bool {
	return p.start < c.End && p.end > c.Start && (c.Effect != supervisor.Inherited || p.home != 0)
}

// Ready says whether the process may make some changes, or must Evict first.
func (p *Pages) Ready(changes []supervisor.Change) bool {
	pieces := *p.pieces.Load()
	for _, c := range changes {
		for i := after(pieces, c.Start); i < len(pieces) && pieces[i].start < c.End; i++ {
			if concerns(c, pieces[i]) {
				return false
			}
		}
	}
	return true
}

// Evict gives the process back the pages that some changes concern. Kernels go on meanwhile, by system calls.
func (p *Pages) Evict(changes []supervisor.Change) {
	p.leaving.Add(1)
	p.Space.Unmap()
	p.mu.Lock()
	for _, c := range changes {
		if err := p.evict(c); err != nil && !p.closed {
			if _, gone := p.memory.ReadAt(make([]byte, 1), 0); gone != unix.ESRCH { //nolint:errorlint // it is a bare errno
				p.Warn(fmt.Sprintf("cannot give the program back the pages that its kernels have used (%v), so it is ended; please report this", err))
				p.Kill()
			}
			p.pieces.Store(new([]piece))
		}
	}
	p.notBefore = time.Now().Add(headStart)
	p.mu.Unlock()
	p.leaving.Add(-1)
	p.Space.Withdraw() // so that kernels ask for their views again
	p.Space.TrySettle()
}

func (p *Pages) evict(c supervisor.Change) (err error) {
	each := func(giveBack func(piece)) {
		p.replace(c.Start, c.End, func(old piece) []piece {
			switch {
			case !concerns(c, old), old.home != 0 && giveBack == nil:
				return []piece{old}
			case old.home != 0:
				giveBack(old)
				p.mirror.Clear(old.start, old.end)
			case old.file != nil:
				unmapFile(old.file)
			}
			return nil
		})
	}
	if c.Effect == supervisor.Discarded {
		each(func(old piece) { p.litter = append(p.litter, old) })
		return nil
	}
	if each(nil); p.Ready([]supervisor.Change{c}) {
		return nil
	}
	return p.Freezer.Freeze(time.Now().Add(time.Hour), func(f *supervisor.Frozen) error {
		p.sweep(f)
		each(func(old piece) { err = cmp.Or(err, p.moveBack(f, old)) })
		return err
	})
}

// Close frees what softwave holds of a process that has ended, and whose queues have stopped.
func (p *Pages) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, old := range *p.pieces.Swap(new([]piece)) {
		if old.file != nil {
			unmapFile(old.file)
		}
	}
	if p.closed = true; p.mirror != nil {
		p.mirror.Free()
	}
}
