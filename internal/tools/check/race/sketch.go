package race

import "github.com/softwave-gpu/softwave/internal/tools/check/span"

// Between two barriers, the waves of a group nearly always only read LDS, or only update it with atomics, or
// keep to words of their own. Nothing can race then. So a phase's accesses are only listed for as long as it is
// plain that one of these holds, and are put in their cells, in order, when it no longer is.

// sketch is the accesses to LDS of the group's present phase that are not in their cells.
type sketch struct {
	list     []postponed
	scatters []span.Scatter
	// changes is Load if all are loads, or else the kind of the others.
	changes Kind

	// Once there is a store, these say who has used what. An item counts only in its round.
	round  uint64
	chunks []chunk
	own    []ownWords // for each wave, one for each chunk
}

// chunk has a bit for each of 64 words.
type chunk struct{ round, used, usedBySeveral, written uint64 }

// ownWords is those of a chunk that one wave has used.
type ownWords struct{ round, used uint64 }

// These bound a sketch.
const maxListed, maxScatters = 1 << 14, 1 << 9

func (k *sketch) start(waves int, ldsSize uint64) {
	if chunks := int(ldsSize/256 + 1); len(k.chunks) != chunks || len(k.own) < waves*chunks {
		k.chunks, k.own = make([]chunk, chunks), make([]ownWords, waves*chunks)
	}
	k.drop()
}

func (k *sketch) drop() { k.list, k.scatters, k.changes = k.list[:0], k.scatters[:0], Load }

// claim notes that a wave uses some bytes. It says that no other wave has written their words or, for a store, used them.
func (k *sketch) claim(wave int, at uint64, size uint32, stores bool) bool {
	own := k.own[wave*len(k.chunks):]
	for first, end := at/4, (at+uint64(size)+3)/4; first < end; first = first&^63 + 64 {
		c, mine, words := &k.chunks[first/64], &own[first/64], ^uint64(0)>>((64-min(end-first, 64))&63)<<(first%64)
		if c.round != k.round {
			*c = chunk{round: k.round}
		}
		if mine.round != k.round {
			*mine = ownWords{round: k.round}
		}
		others := c.used&^mine.used | c.usedBySeveral
		if stores {
			c.written |= words
		}
		if words&others&c.written != 0 {
			return false
		}
		c.used, c.usedBySeveral, mine.used = c.used|words, c.usedBySeveral|words&others, mine.used|words
	}
	return true
}

// claimFor is claim for all of an access.
func (k *sketch) claimFor(p *postponed) bool {
	wave, alone := p.by.wave(), true
	switch {
	case p.batch != nil:
		for i := range p.batch.Bytes {
			alone = alone && k.claim(wave, p.at+p.batch.Bytes[i].At, p.batch.Bytes[i].Size, false)
		}
	case p.scattered:
		s := &k.scatters[p.at]
		for _, at := range s.Places() {
			alone = alone && k.claim(wave, uint64(at), s.Size, false)
		}
	default:
		alone = k.claim(wave, p.at, p.size, p.kind == Store)
	}
	return alone
}

// admit makes ready for an access of some kind, and says whether such an access can be listed with those before it.
func (k *sketch) admit(kind Kind) bool {
	switch {
	case kind == k.changes, kind == Load && k.changes == Store:
	case kind == Store && k.changes == Load:
		k.round++
		for i := range k.list {
			k.claimFor(&k.list[i]) // loads never conflict
		}
		k.changes = Store
	case len(k.list) == 0:
		k.changes = kind
	default:
		return false
	}
	return len(k.list) < maxListed && len(k.scatters) < maxScatters
}

// sketches says whether the wave may list an access of some kind to LDS. If not, all that were listed are in their cells.
func (w *Wave) sketches(kind Kind) bool {
	g, floor := w.group, uint64(w.floor(w.group.LDS))
	if g.LDS.writes.newest.Load() < floor && (kind == Load || g.LDS.reads.newest.Load() < floor) && w.barriers == g.barriers && g.sketch.admit(kind) {
		return true
	}
	g.recordSketch()
	return false
}

// sketch lists an access to LDS, and says whether that will do.
func (w *Wave) sketch(p postponed) bool {
	k := &w.group.sketch
	if k.changes == Store && !k.claimFor(&p) {
		w.group.recordSketch()
		return false
	}
	k.list = append(k.list, p)
	return true
}

// sketchRuns lists all of an access to LDS or none, and says which.
func (w *Wave) sketchRuns(kind Kind, runs []span.Run, me cell) bool {
	if !w.sketches(kind) {
		return false
	}
	k := &w.group.sketch
	list := k.list
	for i := range runs {
		r := &runs[i]
		if k.changes == Store && !k.claim(me.wave(), r.At, r.Size, kind == Store) {
			w.group.recordSketch()
			return false
		}
		list = append(list, postponed{at: r.At, size: r.Size, kind: kind, by: me})
	}
	k.list = list
	return true
}

// sketchScatter is sketchRuns for loads and atomics.
func (w *Wave) sketchScatter(kind Kind, s *span.Scatter, me cell) bool {
	if !w.sketches(kind) {
		return false
	}
	k := &w.group.sketch
	k.scatters = append(k.scatters, *s)
	return w.sketch(postponed{at: uint64(len(k.scatters) - 1), kind: kind, scattered: true, by: me})
}

// sketched stands for the instructions of listed accesses, which conflict with nothing when they are recorded.
var sketched = [...]Site{Store: {Kind: Store}, Update: {Kind: Update}}

func (g *Group) recordSketch() {
	k := &g.sketch
	for i := range k.list {
		p := &k.list[i]
		w := &g.Waves[p.by.wave()]
		// The wave may be at the next barrier by now.
		stamp, barriers := w.stamp, w.barriers
		w.stamp, w.barriers = p.by>>tickShift<<tickShift, 0
		runs := append(g.thread.listed[:0], span.Run{At: p.at, Size: p.size})
		if p.scattered {
			runs = k.scatters[p.at].Runs(runs[:0])
		}
		switch {
		case p.batch != nil:
			w.record(g.LDS, p)
		case p.kind == Load:
			w.recordReads(g.LDS, runs, p.by)
		default:
			w.recordWrite(&Access{Site: &sketched[p.kind], Shadow: g.LDS, Runs: runs}, p.by)
		}
		w.stamp, w.barriers = stamp, barriers
	}
	k.drop()
}
