package count

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// This file counts what depends on the addresses of an access.

// access is a load, a store or an atomic of a block.
type access struct {
	index         int
	pc            uint64
	value         *ir.Value
	low, size     uint64 // a lane's first byte, from its address, and how many
	reads, writes bool
	total         accessCounts
}

// moves is how many of some bytes of global memory count as read, and as written.
func (a *access) moves(bytes uint64) (read, written uint64) {
	if a.reads {
		read = bytes
	}
	if a.writes {
		written = bytes
	}
	return read, written
}

// accessCounts holds the counters from BytesRead to ScratchBytes.
type accessCounts [ScratchBytes - BytesRead + 1]uint64

func (c *accessCounts) add(counter Counter, n uint64) { c[counter-BytesRead] += n }

// sharedAccess is the last addresses in LDS of some wave at some access, which mostly repeat.
type sharedAccess struct {
	access            *access
	mask              uint64
	low               [64]uint32
	cycles, conflicts uint64
}

func (w *watcher) countShared(a *access, call engine.Call, wave uint32) {
	at := &w.at
	call.Locate(at, a.value)
	last := &w.recent[(uint32(a.index)*8+wave+wave/8*131)%uint32(len(w.recent))]
	if last.access != a || last.mask != at.Mask || !vm.Same(last.low[:len(at.Low)], at.Low) {
		last.access, last.mask = a, at.Mask
		copy(last.low[:], at.Low)
		last.cycles, last.conflicts = w.banks.Cost(at, at.Mask)
	}
	c := w.countsOf(a)
	c.add(LDSCycles, last.cycles)
	c.add(Conflicts, last.conflicts)
}

// pattern is an access to global memory whose lanes are at known distances from one address.
type pattern struct {
	*access
	// lines holds, for each place in a line that the address may have, the lines touched, counting from that one.
	lines []atomic.Pointer[[]uint64]
}

func newPattern(a *access, lineSize int) *pattern {
	return &pattern{a, make([]atomic.Pointer[[]uint64], lineSize)}
}

func (w *watcher) countPattern(p *pattern, anchor uint64) {
	shift := w.cache.shift & 63
	within := anchor & (1<<shift - 1)
	lines, offsets := p.lines[within].Load(), p.value.Aux.(*ir.Access).Pattern
	if lines == nil {
		var all []uint64
		for _, offset := range offsets {
			first := int64(within+p.low) + int64(offset)
			for line := first >> shift; line <= (first+int64(p.size)-1)>>shift; line++ {
				all = append(all, uint64(line))
			}
		}
		slices.Sort(all)
		lines = new(slices.Compact(all))
		p.lines[within].Store(lines)
	}
	w.countLines(p.access, anchor>>shift, *lines, uint64(len(offsets))*p.size)
}

// countLines notes that some bytes are in lines, which count from an origin and may repeat.
func (w *watcher) countLines(a *access, origin uint64, lines []uint64, bytes uint64) {
	c, shift, touched := w.countsOf(a), w.cache.shift&63, w.cache.touch(origin, lines, a.writes)
	c.add(Lines, touched)
	c.add(FewestLines, min((bytes+1<<shift-1)>>shift, touched))
}

const lowestAperture = 1 << 47

func (w *watcher) countGlobal(a *access, call engine.Call) {
	at, c := &w.at, w.countsOf(a)
	call.Locate(at, a.value)
	first, last := bits.TrailingZeros64(at.Mask), 63-bits.LeadingZeros64(at.Mask)
	start, dense := at.At(first)+a.low, at.Mask>>first
	bytes, regular := uint64(last-first+1)*a.size, call.Uniform(ir.ArgData) == 0
	w.lines = w.lines[:0]
	switch whole := dense&(dense+1) == 0 && start < lowestAperture; {
	case whole && regular && !at.Skips(last, at.Offsets[len(at.Offsets)-1]):
		w.addLines(start, bytes)
	case whole && !at.Limited && w.addLanes(a, first, last):
	default:
		bytes = w.countLanes(a, c)
	}
	read, written := a.moves(bytes)
	c.add(BytesRead, read)
	c.add(BytesWritten, written)
	w.countLines(a, 0, w.lines, bytes)
}

func (w *watcher) addLines(address, size uint64) {
	shift := w.cache.shift & 63
	for line := address >> shift; line <= (address+size-1)>>shift; line++ {
		w.lines = append(w.lines, line)
	}
}

// addLanes notes the lines of some lanes. It says no, and notes none, if one may be in an aperture.
func (w *watcher) addLanes(a *access, first, last int) bool {
	at, lines, shift, all := &w.at, w.lines, w.cache.shift&63, uint64(0)
	for lane := first; lane <= last; lane++ {
		address := at.At(lane) + a.low
		if lines, all = append(lines, address>>shift), all|address; address>>shift != (address+a.size-1)>>shift {
			lines = append(lines, address>>shift+1)
		}
	}
	if all < lowestAperture {
		w.lines = lines
	}
	return all < lowestAperture
}

// countLanes takes each lane for itself, as a flat access needs. It gives the bytes that are in global memory.
func (w *watcher) countLanes(a *access, c *accessCounts) (bytes uint64) {
	at, shared := &w.at, uint64(0)
	for mask := at.Mask; mask != 0; mask &= mask - 1 {
		lane := bits.TrailingZeros64(mask)
		address, size := at.At(lane)+a.low, a.size
		if at.Limited {
			size = uint64(at.Length(lane))
		}
		switch {
		case address>>32 == engine.SharedAperture>>32:
			shared |= 1 << lane
		case address >= lowestAperture:
			c.add(ScratchBytes, size)
		case size > 0:
			bytes += size
			w.addLines(address, size)
		}
	}
	if shared != 0 {
		cycles, conflicts := w.banks.Cost(at, shared)
		c.add(LDSBytes, uint64(bits.OnesCount64(shared))*a.size)
		c.add(LDSCycles, cycles)
		c.add(Conflicts, conflicts)
	}
	return bytes
}
