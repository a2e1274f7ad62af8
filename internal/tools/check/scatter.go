package check

import (
	"math"
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/check/waits"
)

// This file is short cuts for accesses whose lanes are all over one buffer. Each says whether it has
// dealt with the access, which it does only if there is nothing to report. If not, the usual probe follows.

// manyRuns is how many make an access count as scattered.
const manyRuns = 12

// gather fills w.scatter, if the lanes are all within one buffer that needs no more care, and gives that buffer.
func (w *watcher) gather(a *access, call engine.Call) *buffer {
	at := &w.addresses
	if call.Locate(at, a.value); at.Mask == 0 || at.Limited || a.site.Coherent {
		return nil
	}
	first := at.At(bits.TrailingZeros64(at.Mask))
	address, size := flatten(at.Space, first+a.low), uint64(a.size)
	b := w.holder(a, address)
	if b == nil || b.size < size || b.size > math.MaxUint32 || b.slab || b.ofHost || b.space == lds && w.group.waits.Busy(w.wave) {
		return nil
	}
	if w.scatter.Mask, w.scatter.Size = at.Mask, a.size; !at.Gather(&w.scatter.At, address-b.base-first, uint32(b.size-size)) {
		return nil
	}
	if b.space == scratch {
		places, mask := w.scatter.Places(), at.Mask
		for i := range places {
			places[i], mask = places[i]+uint32(w.wave*w.group.Lanes+bits.TrailingZeros64(mask))*uint32(b.size), mask&(mask-1)
		}
	}
	return b
}

// gatherDefined is gather, if all the bytes are defined.
func (w *watcher) gatherDefined(a *access, call engine.Call) *buffer {
	if b := w.gather(a, call); b != nil && (!b.tracked() || b.defined.Filled(b.size) || b.defined.DefinedAt(&w.scatter)) {
		return b
	}
	return nil
}

func (w *watcher) loadScattered(a *access, call engine.Call) bool {
	b := w.gatherDefined(a, call)
	if b == nil || !w.racing[b.space] || b.races == nil {
		return b != nil
	}
	if b.space == global {
		w.loaded.note(a.site, b)
	}
	return !w.access.Fleeting && w.group.races.Waves[w.wave].ReadScattered(b.races, a.site, &w.scatter)
}

// storeScattered takes stores to scratch, and atomics in LDS that give no result.
func (w *watcher) storeScattered(a *access, call engine.Call, wave *race.Wave) bool {
	if call.Uniform(argUndefined) != 0 {
		return false
	}
	if a.form.Space == ir.Private && a.value.Op == ir.Store {
		b := w.gather(a, call)
		if b != nil && b.defined != nil {
			b.defined.DefineAt(&w.scatter)
		}
		return b != nil
	}
	if a.form.Space != ir.Shared || a.value.Op != ir.Atomic || a.returns || a.continues || a.site.Compares {
		return false
	}
	if w.gatherDefined(a, call) == nil || mayBeWidened(&w.addresses) || wave != nil && !wave.UpdateScattered(a.site, &w.scatter) {
		return false
	}
	if w.loadShadows(a, call, nil); a.route != waits.NoRoute && w.kernel.waits != nil {
		w.group.waits.Waves[w.wave].Scattered(a.site.PC, a.route, &w.scatter)
	}
	return true
}
