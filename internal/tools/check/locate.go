package check

import (
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// part is the lanes of an access that go to one buffer.
type part struct {
	*buffer
	runs []span.Run
}

// flatten makes an address in any space a global one, as a flat instruction would give it.
func flatten(space ir.Space, address uint64) uint64 {
	const laneBits = 63 << 52
	switch {
	case space == ir.Shared:
		return engine.SharedAperture | uint64(uint32(address))
	case space == ir.Private || address&^laneBits>>32 == engine.PrivateAperture>>32:
		return engine.PrivateAperture | uint64(uint32(address))
	}
	return address
}

// local gives the LDS or the scratch whose aperture an address is in, or nil.
func (w *watcher) local(address uint64) *buffer {
	switch address >> 32 {
	case engine.SharedAperture >> 32:
		return &w.group.lds
	case engine.PrivateAperture >> 32:
		return &w.group.scratch
	}
	return nil
}

func (w *watcher) holder(a *access, address uint64) *buffer {
	b := w.local(address)
	if b == nil {
		recent := &w.recent[a.recent]
		if *recent == nil || !(*recent).holds(address) {
			*recent = w.find(address)
		}
		return *recent
	}
	if !b.holds(address) {
		return nil
	}
	return b
}

// locate divides an access into runs. It leaves out what is in no buffer.
func (w *watcher) locate(a *access, call engine.Call) []part {
	at := &w.addresses
	if a.runs != nil {
		address := flatten(a.form.Space, call.Uniform(ir.ArgBase)+a.low)
		if b, mask := w.holder(a, address), call.Uniform(ir.ArgMask); b != nil && b.holds(address+a.reach-1) && mask != 0 && a.value.Op != ir.Atomic {
			at.Access, at.Op = a.form, a.value.Op
			return w.only(b, span.Moved(w.runs[:0], a.runs, address-b.base))
		}
	}
	call.Locate(at, a.value)
	first, last := bits.TrailingZeros64(at.Mask), 63-bits.LeadingZeros64(at.Mask)
	if at.Mask == 0 {
		return nil
	}
	if dense := at.Mask >> first; first == last || dense&(dense+1) == 0 && call.Uniform(argIrregular) == 0 {
		address, size := flatten(at.Space, at.At(first)+a.low), uint32(last-first+1)*a.size
		b := w.holder(a, address)
		if b != nil && b != &w.group.scratch && b.holds(address+uint64(size)-1) && at.At(last)-at.At(first) == uint64(size-a.size) &&
			!at.Skips(last, at.Offsets[len(at.Offsets)-1]) {
			w.runs[0] = span.Run{At: address - b.base, Lanes: at.Mask, Size: size, Stride: a.size}
			return w.only(b, w.runs[:1])
		}
	}
	if at.Space != ir.Shared {
		return w.locateScattered(a)
	}
	slot := &w.patterns[(a.number*uint32(len(w.group.Waves))+uint32(w.wave))%uint32(len(w.patterns))]
	if *slot == nil {
		*slot = new(pattern)
	}
	p := *slot
	if p.access == a && p.mask == at.Mask && vm.Same(p.low[:len(at.Low)], at.Low) {
		return w.only(&w.group.lds, p.runs)
	}
	parts := w.locateScattered(a)
	if len(parts) == 1 {
		p.access, p.mask, p.runs = a, at.Mask, append(p.runs[:0], parts[0].runs...)
		copy(p.low[:], at.Low)
	}
	return parts
}

// locateScattered is a quicker locateEach, if the lanes are all within one buffer.
func (w *watcher) locateScattered(a *access) []part {
	at, size := &w.addresses, uint64(a.size)
	first := at.At(bits.TrailingZeros64(at.Mask)) + a.low
	address := flatten(at.Space, first)
	b := w.holder(a, address)
	if b == nil || b.size < size || at.Limited {
		return w.locateEach(a)
	}
	bias, last, each := a.low+address-b.base-first, b.size-size, uint64(0)
	if b.space == scratch {
		each = b.size
	}
	count, next, before := 0, ^uint64(0), uint64(w.wave*w.group.Lanes)
	for mask := at.Mask; mask != 0; mask &= mask - 1 {
		lane := bits.TrailingZeros64(mask)
		offset := at.At(lane) + bias
		if offset > last {
			return w.locateEach(a)
		}
		// Only a lane that is at the end of the last run, or just before that, can join it.
		if offset += (before + uint64(lane)) * each; count > 0 && (offset == next || offset+size == next) {
			count = len(span.Extend(w.runs[:count], lane, offset, a.size))
		} else {
			w.runs[count&63] = span.Run{At: offset, Lanes: mask & -mask, Size: a.size, Stride: a.size}
			count++
		}
		next = offset + size
	}
	if count >= manyRuns && !a.scattered.Load() {
		a.scattered.Store(true)
	}
	return w.only(b, w.runs[:count])
}

// only gives an access that is all in one buffer.
func (w *watcher) only(b *buffer, runs []span.Run) []part {
	w.parts = append(w.parts[:0], part{b, runs})
	return w.parts
}

// pattern is the last addresses in LDS of some wave at some access, which mostly repeat.
type pattern struct {
	access *access
	mask   uint64
	low    [64]uint32
	runs   []span.Run
}

func (w *watcher) locateEach(a *access) []part {
	at, parts := &w.addresses, w.parts[:0]
	var b *buffer
	runs := w.runs[:0] // of b
	for mask := at.Mask; mask != 0; mask &= mask - 1 {
		lane, size := bits.TrailingZeros64(mask), a.size
		if at.Limited {
			if size = at.Length(lane); size == 0 {
				continue
			}
		}
		address := at.At(lane) + a.low
		if at.Space == ir.Shared {
			address = engine.SharedAperture | uint64(uint32(address))
		} else if at.Space == ir.Private || address >= engine.SharedAperture {
			address = flatten(at.Space, address)
		}
		if b == nil || !b.holds(address) {
			if len(runs) > 0 {
				parts, runs = append(parts, part{b, runs}), runs[len(runs):]
			}
			if b = w.holder(a, address); b == nil {
				continue
			}
		}
		offset := address - b.base
		size = uint32(min(uint64(size), b.size-offset))
		if b == &w.group.scratch {
			offset += uint64(w.wave*w.group.Lanes+lane) * b.size
		}
		runs = span.Extend(runs, lane, offset, size)
	}
	if len(runs) > 0 {
		parts = append(parts, part{b, runs})
	}
	w.parts = parts
	return parts
}
