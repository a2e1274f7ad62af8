package check

import (
	"math/bits"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
	"github.com/softwave-gpu/softwave/internal/tools/check/waits"
)

// This file is the probes of loads, stores and atomics.

// access is one of a block's.
type access struct {
	value  *ir.Value
	form   *ir.Access
	number uint32 // differs from that of the kernel's other accesses
	site   *race.Site
	recent uint8  // its place in watcher.recent
	low    uint64 // a lane's first byte, from its address
	size   uint32 // bytes a lane
	// route is how it writes LDS, and continues says that its instruction has already begun to.
	route     waits.Route
	continues bool
	returns   bool // it is an atomic that gives the old value
	// One with a pattern has the same runs each time, within so many bytes.
	runs  []span.Run
	reach uint64
	// scattered says that its lanes have been seen in many runs.
	scattered atomic.Bool
}

func (b *buffer) tracked() bool { return b.defined != nil && !b.exported.Load() }

// raced describes a part to the race detector, or gives nil if that has no use for it.
func (w *watcher) raced(site *race.Site, p *part) *race.Access {
	if !w.racing[p.space] {
		return nil
	}
	a := &w.access
	a.Site, a.Shadow, a.Base, a.Runs, a.Data, a.Memory = site, p.races, p.base, p.runs, nil, nil
	if p.slab && w.allocating() {
		a.Shadow = nil
	}
	if site.Kind == race.Load && p.space == global {
		w.loaded.note(site, p.buffer)
	}
	if p.ofHost {
		w.touch(site, p.buffer, 0, p.runs)
	}
	if site.Coherent || site.Locks || site.Compares {
		w.rest()
	}
	return a
}

func (w *watcher) reportRaces(site *race.Site, b *buffer, conflicts []race.Conflict) {
	if len(conflicts) == 0 || w.allocating() { // malloc keeps its records with relaxed atomic stores, which look like plain ones
		return
	}
	for i := range conflicts {
		if c := &conflicts[i]; !w.putOff(site, b, c) {
			w.reportRace(site, w.lane(c.Lanes), b, c)
		}
	}
}

func (w *watcher) load(a *access, call engine.Call) {
	if a.scattered.Load() && w.loadScattered(a, call) {
		w.loadShadows(a, call, nil)
		return
	}
	parts := w.locate(a, call)
	w.loadShadows(a, call, parts)
	for i := range parts {
		p := &parts[i]
		w.checkPending(a, p)
		if p.slab {
			w.checkBlocks(a.site, p)
		}
		if access := w.raced(a.site, p); access != nil {
			w.reportRaces(a.site, p.buffer, w.group.races.Waves[w.wave].Read(access))
		}
	}
}

// loadShadows gives a probe its results.
func (w *watcher) loadShadows(a *access, call engine.Call, parts []part) {
	if call.Results() == 0 {
		return
	}
	shadow := &w.shadow
	shadow.Size, shadow.Elements = w.addresses.Size, shadow.Elements[:0]
	for i := range call.Results() {
		clear(call.Result(i))
	}
	for i := range parts {
		p := &parts[i]
		if !p.tracked() || p.defined.Filled(p.size) || p.slab && w.allocating() {
			continue
		}
		for i := range p.runs {
			if run := &p.runs[i]; !p.defined.Defined(run) {
				for i := len(shadow.Elements); i < call.Results(); i++ {
					shadow.Elements = append(shadow.Elements, call.Result(i))
				}
				w.loadUndefined(a, p.buffer, run)
			}
		}
	}
	if len(shadow.Elements) > 0 {
		w.excuseNeighbours(a.site, call)
	}
}

func (w *watcher) loadUndefined(a *access, b *buffer, run *span.Run) {
	wave := &w.group.waves[w.wave]
	if at, any := b.defined.Load(run, &w.shadow); any {
		from, copied := b.defined.SourceOf(at)
		switch known, _ := from.(*source); {
		case known != nil:
			wave.source = known
		case !copied && (b.space != scratch || wave.source == nil) && (wave.source == nil || wave.source.pc != a.site.PC):
			wave.source = w.firstRead(a.site.PC, b, b.base+at%b.size)
		}
	}
	if w.builtin() {
		b.defined.Results(run, func(at uint64, origin any) {
			wave.carried, wave.carriedAt = origin.(*result), source{buffer: b, address: b.base + at}
		})
	}
}

func (w *watcher) firstRead(pc uint64, b *buffer, address uint64) *source {
	if b.slab {
		w.mallocs.mu.RLock()
		defer w.mallocs.mu.RUnlock()
		if block := w.mallocs.around(address); block != nil {
			b = block.buffer()
		}
	}
	return &source{w.kernel, pc, b, address}
}

// untouched is the source of what a copy takes from a buffer, where nothing has written that.
func (b *buffer) untouched(address uint64) *source { return &source{buffer: b, address: address} }

func (w *watcher) checkPending(a *access, p *part) {
	if g := w.group; p.space == lds && g.waits.Busy(w.wave) {
		w.findOvertaken(a, p)
	}
}

func (w *watcher) findOvertaken(a *access, p *part) {
	g := w.group
	if write, at, lanes := g.waits.Overtakes(w.wave, g.waves[w.wave].barriers, a.site.PC, p.runs); lanes != 0 {
		w.reportOvertaking(a.site, &write, at, lanes)
	}
}

// vectors gives n of a probe's arguments.
func (w *watcher) vectors(v *span.Vectors, call engine.Call, first, n int) *span.Vectors {
	v.Size, v.Elements = w.addresses.Size, v.Elements[:0]
	for i := range n {
		v.Elements = append(v.Elements, call.Argument(first+i))
	}
	return v
}

// polling says whether an atomic adds or ors nothing, and so only reads.
func (w *watcher) polling(a *access, call engine.Call) bool {
	at := &w.addresses
	if !a.returns || at.Like != ir.Add && at.Like != ir.Or {
		return false
	}
	for i := range at.Offsets {
		data := call.Argument(argData + i)
		for mask := at.Mask; mask != 0; mask &= mask - 1 {
			if data[bits.TrailingZeros64(mask)] != 0 {
				return false
			}
		}
	}
	return true
}

// store comes before a store or an atomic.
func (w *watcher) store(a *access, call engine.Call) {
	wave := w.drained(uint32(call.Uniform(argDrains)))
	if a.scattered.Load() && w.storeScattered(a, call, wave) {
		w.group.waves[w.wave].stores.add(a.site)
		return
	}
	parts := w.locate(a, call)
	if len(parts) > 0 || w.addresses.Mask != 0 && !w.addresses.Limited {
		w.group.waves[w.wave].stores.add(a.site)
	}
	if a.site.Kind == race.Update {
		w.loadShadows(a, call, parts)
	}
	if a.route != waits.NoRoute && w.kernel.waits != nil {
		var runs []span.Run
		if len(parts) > 0 {
			runs = parts[0].runs
		}
		w.group.waits.Waves[w.wave].Wrote(a.site.PC, a.route, runs, a.continues)
	}
	if a.returns && w.polling(a, call) {
		return
	}
	if mayBeWidened(&w.addresses) {
		w.narrow(call, parts)
	}
	for i := range parts {
		p := &parts[i]
		w.checkPending(a, p)
		if p.slab {
			w.checkBlocks(a.site, p)
		}
		if p.ofHost {
			w.mayWrite(p.buffer)
		}
		if w.kernel.undefined {
			w.storeShadows(a, call, p)
		}
		if access := w.raced(a.site, p); access != nil {
			if a.site.Kind == race.Store {
				separate := apart(p.runs)
				if separate && p.space == lds && wave.StoreAlone(a.site, p.runs) {
					continue
				}
				if access.Data, access.Memory = w.vectors(&w.data, call, argData, len(w.addresses.Offsets)), p.bytes; !separate {
					w.checkLanes(a, p, access.Data)
				}
			}
			w.reportRaces(a.site, p.buffer, wave.Write(access))
		}
	}
}

// updated comes after an atomic that gives the old value.
func (w *watcher) updated(a *access, call engine.Call) {
	parts, site := w.locate(a, call), a.site
	if w.polling(a, call) {
		site = &pollingSite
	}
	for i := range parts {
		if access := w.raced(site, &parts[i]); access != nil {
			w.group.races.Waves[w.wave].Acquire(access)
		}
	}
}

var pollingSite = race.Site{Kind: race.Load, Coherent: true}

// result is a store of undefined bytes that were not mere padding.
type result struct {
	run    *run
	pc     uint64
	who    *thread
	source *source
}

func (w *watcher) result(a *access, lanes uint64) *result {
	return &result{w.run, a.site.PC, w.lane(lanes), w.group.waves[w.wave].source}
}

func (w *watcher) storeShadows(a *access, call engine.Call, p *part) {
	bad := call.Uniform(argUndefined)
	switch {
	case a.site.Kind == race.Update && w.addresses.Like != ir.Splat:
		w.updateShadows(a, p, bad)
	case bad != 0:
		w.storeUndefined(a, call, p, bad)
	case p.defined != nil && !p.defined.Filled(p.size):
		for i := range p.runs {
			p.defined.Define(&p.runs[i])
		}
	}
}

func (w *watcher) updateShadows(a *access, p *part, bad uint64) {
	if !p.tracked() || bad == 0 && p.defined.Filled(p.size) {
		return
	}
	for i := range p.runs {
		run := &p.runs[i]
		if run.Lanes&bad == 0 && p.defined.Defined(run) {
			continue
		}
		origin := w.result(a, run.Lanes)
		if p.defined.Update(run, bad, origin) && p.ofHost {
			w.reachesHost(origin, p.buffer, p.base+run.At, bits.OnesCount64(run.Lanes))
		}
	}
}

func (w *watcher) storeUndefined(a *access, call engine.Call, p *part, bad uint64) {
	shadow := w.vectors(&w.shadow, call, argData+len(a.value.Args)-ir.ArgData, len(w.addresses.Offsets))
	wave := &w.group.waves[w.wave]
	results, origin, where := call.Uniform(argComputed), (*result)(nil), source{buffer: p.buffer}
	switch {
	case p.space != global: // a result counts only once it is in global memory
	case w.builtin():
		if results, origin, where = 0, wave.carried, wave.carriedAt; origin != nil {
			results = bad
		}
	default:
		if results |= copiedWhole(shadow, bad, a.size); results != 0 {
			origin = w.result(a, results)
		}
	}
	for i := range p.runs {
		run := &p.runs[i]
		if lanes := run.Lanes & results; lanes != 0 && origin != nil && (p.ofHost || w.builtin() && p.defined == nil) {
			if !w.builtin() {
				where.address = p.base + run.Of(bits.TrailingZeros64(lanes))
			}
			w.reachesHost(origin, where.buffer, where.address, bits.OnesCount64(lanes))
		}
		if p.defined != nil {
			p.defined.Store(run, shadow, results, origin, wave.source)
		}
	}
}

// copiedWhole is the lanes that store nothing but undefined bits. Padding comes
// with the data around it: in the same lane, or in short gaps between many.
func copiedWhole(shadow *span.Vectors, bad uint64, size uint32) uint64 {
	ones := ^uint32(0) >> (32 - 8*shadow.Size)
	for _, element := range shadow.Elements {
		for mask := bad; mask != 0; mask &= mask - 1 {
			if lane := bits.TrailingZeros64(mask); element[min(lane, len(element)-1)]&ones != ones {
				bad &^= 1 << lane
			}
		}
	}
	const widestPadding = 7
	long := bad
	for n := size; n <= widestPadding; n += size {
		long &= long >> 1
	}
	if gaps := bits.OnesCount64(bad &^ (bad << 1)); size == 1 && (gaps > 1 || long == 0) || long == 0 && gaps > 1 {
		return 0
	}
	return bad
}
