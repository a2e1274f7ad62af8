package check

import (
	"cmp"
	"slices"

	"github.com/softwave-gpu/softwave/internal/tools/check/race"
)

// This file leaves out a race whose read makes no difference. If a tile has fewer elements than its group has threads, Triton has
// the spare waves load it too, and drops their stores. So in x[i] += 1, they read what the first waves write, and discard the sum.
// Whether a wave will store what it has read is known only when its group ends, so such a race is put off until then.

// siteSet holds some of a kernel's sites, and may seem to hold others.
type siteSet [8]uint64

func (s *siteSet) add(site *race.Site)      { s[site.ID/64%len(s)] |= 1 << (site.ID % 64) }
func (s *siteSet) has(site *race.Site) bool { return s[site.ID/64%len(s)]>>(site.ID%64)&1 != 0 }

// loaded is the buffers that a thread's loads have read in this dispatch.
type loaded struct {
	// bySite is by ID. It holds anywhere for a load that has read several.
	bySite []*buffer
	// batches is those that have last been noted, by batch.recent.
	batches [32]struct {
		batch  *batch
		buffer *buffer
	}
}

func (l *loaded) note(site *race.Site, b *buffer) {
	if site.ID >= len(l.bySite) {
		l.bySite = append(l.bySite, make([]*buffer, site.ID+1-len(l.bySite))...)
	}
	if last := &l.bySite[site.ID]; *last == nil {
		*last = b
	} else if *last != b && *last != anywhere {
		*last = anywhere
	}
}

func (l *loaded) noteBatch(loads *batch, b *buffer) {
	if last := &l.batches[int(loads.recent)%len(l.batches)]; last.batch != loads || last.buffer != b {
		last.batch, last.buffer = loads, b
		for _, reads := range loads.reads {
			l.note(reads.Site, b)
		}
	}
}

// doubt is a race between two waves of a group, of which the reader does nothing with its value but perhaps store it.
type doubt struct {
	group          *group
	buffer         *buffer
	load, other    *race.Site
	reader, writer int
	lanes          uint64
}

// doubted is the first sight of a doubt.
type doubted struct {
	doubt
	order, times int
	report       func()
}

// putOff says whether a conflict of the running wave is now a doubt.
func (w *watcher) putOff(site *race.Site, b *buffer, c *race.Conflict) bool {
	if c.Cause != race.NoBarrier || b.space != global || c.Site == nil {
		return false
	}
	d := doubt{w.group, b, site, c.Site, w.wave, c.Wave, c.Lanes}
	if site.Kind != race.Load {
		d.load, d.other, d.reader, d.writer = c.Site, site, c.Wave, w.wave
	}
	if d.load.Kind != race.Load || !w.kernel.outletsOf(d.load).only {
		return false
	}
	if w.doubts == nil {
		w.doubts = map[doubt]*doubted{}
	}
	if w.doubts[d] == nil {
		who, conflict := w.lane(c.Lanes), *c
		w.doubts[d] = &doubted{doubt: d, order: len(w.doubts), report: func() { w.reportRace(site, who, b, &conflict) }}
	}
	w.doubts[d].times++
	return true
}

// settleDoubts reports those of a group, or of all groups, whose reads may have mattered.
func (w *watcher) settleDoubts(g *group) {
	if len(w.doubts) == 0 {
		return
	}
	var races []*doubted
	for key, d := range w.doubts {
		if g == nil || d.group == g {
			if delete(w.doubts, key); !w.discarded(&d.doubt) {
				races = append(races, d)
			}
		}
	}
	slices.SortFunc(races, func(a, b *doubted) int { return cmp.Compare(a.order, b.order) })
	for _, d := range races {
		for range d.times {
			d.report()
		}
	}
}

// discarded says that the reader has stored nothing of what it read. Only two reads of a word are remembered, so its read may stand for others.
// The same must therefore hold for all its loads from the buffer. And it must be a spare of the writer itself: their numbers differ only
// in bits that no storing wave has.
func (w *watcher) discarded(d *doubt) bool {
	for id, b := range w.loaded.bySite {
		if b != d.buffer && b != anywhere {
			continue
		}
		if storing, known := w.storing(d.group, w.kernel.Site(id)); !known || slices.Contains(storing, d.reader) {
			return false
		}
	}
	storing, known := w.storing(d.group, d.load)
	used := 0
	for _, wave := range storing {
		used |= wave
	}
	return known && d.reader&used == d.writer
}

// storing lists the waves that may have stored a load's value, if that is all that any can have done with it.
func (w *watcher) storing(g *group, load *race.Site) (waves []int, known bool) {
	if load == nil {
		return nil, false
	}
	outlets := w.kernel.outletsOf(load)
	for _, pc := range outlets.stores {
		site := w.kernel.storeAt(pc)
		if site == nil {
			return nil, false
		}
		for i := range g.waves {
			if g.waves[i].stores.has(site) {
				waves = append(waves, i)
			}
		}
	}
	return waves, outlets.only
}

// outlets is the stores that a load's value may reach. Only says that there are some, and that it can reach nothing else.
type outlets struct {
	stores []uint64
	only   bool
}

func (k *kernel) outletsOf(load *race.Site) outlets {
	known, ok := k.outlets.Load(load.PC)
	if !ok {
		var o outlets
		if k.Object != nil {
			o.stores, o.only = k.graph().Outlets(load.PC)
		}
		o.only = o.only && len(o.stores) > 0
		known, _ = k.outlets.LoadOrStore(load.PC, o)
	}
	return known.(outlets)
}

// storeAt gives nil for a store or an atomic that has no probe.
func (k *kernel) storeAt(pc uint64) *race.Site {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return cmp.Or(k.byPC[siteKey{pc, race.Store}], k.byPC[siteKey{pc, race.Update}])
}
