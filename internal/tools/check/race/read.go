package race

import "github.com/softwave-gpu/softwave/internal/tools/check/span"

// Read checks a load that has just been made. The result is valid until the thread's next access.
func (w *Wave) Read(a *Access) []Conflict {
	w.catchUp()
	t, s := w.group.thread, a.Shadow
	t.conflicts = t.conflicts[:0]
	if s != nil {
		floor, me := w.floor(s), w.stampIn(s)|a.Site.bits()
		// It is recorded first, so that of two accesses at once at least one sees the other.
		if !a.Site.Coherent && !a.Fleeting {
			if !w.postponeRuns(s, a.Runs, me) {
				w.recordReads(s, a.Runs, me)
			}
		} else if s.shared && w.group.sketch.changes != Load {
			w.group.recordSketch()
		}
		if s.writes.newest.Load() >= uint64(floor) {
			w.compareWithWrites(a, floor, me)
		}
	}
	if a.Site.Coherent {
		w.Acquire(a)
	}
	return t.conflicts
}

// Reads is the runs of a load that is not coherent.
type Reads struct {
	Site *Site
	Runs []span.Run
}

// Batch is loads of one wave whose runs count from one place.
type Batch struct {
	// Bytes is those that any of them reads, in order.
	Bytes []span.Run
	reads []Reads
}

// NewBatch gives each byte to the first load that reads it, since a word's cell holds only one read of a wave.
func NewBatch(loads []Reads) *Batch {
	b := new(Batch)
	for _, load := range loads {
		fresh := Reads{Site: load.Site}
		for _, run := range load.Runs {
			fresh.Runs = span.Without(fresh.Runs, run, b.Bytes)
			b.Bytes = span.Union(b.Bytes, run)
		}
		if fresh.Runs != nil {
			b.reads = append(b.reads, fresh)
		}
	}
	return b
}

// ReadAll is Read for a batch. It says whether that conflicts with nothing.
func (w *Wave) ReadAll(s *Shadow, at uint64, b *Batch) bool {
	w.catchUp()
	// Once reads are no longer postponed, most are of what many have read before.
	if g := w.group; s.hurried.Load() >= uint64(g.floor) && !w.informed() && s.crowded.hasAll(g.thread.run.first, at, b.Bytes) && s.writes.newest.Load() < uint64(g.floor) {
		return true
	}
	all := postponed{at: at, batch: b, by: w.stampIn(s)}
	if w.postpone(s, all) {
		return true
	}
	if floor := uint64(w.floor(s)); s.writes.newest.Load() < floor {
		if w.record(s, &all); s.writes.newest.Load() < floor {
			return true
		}
	}
	for _, reads := range b.reads {
		if len(w.Read(&Access{Site: reads.Site, Shadow: s, Runs: span.Moved(w.group.thread.runs[:0], reads.Runs, at)})) > 0 {
			return false
		}
	}
	return true
}

// ReadScattered is Read for a load that is not coherent, if it is plain that there is no conflict. Otherwise it says that Read must follow.
func (w *Wave) ReadScattered(s *Shadow, site *Site, lanes *span.Scatter) bool {
	w.catchUp()
	t, floor, me := w.group.thread, uint64(w.floor(s)), w.stampIn(s)|site.bits()
	if s.shared {
		return w.sketchScatter(Load, lanes, me)
	}
	if s.writes.newest.Load() >= floor || w.informed() {
		return false
	}
	if runs := lanes.Bytes(t.runs[:fewRuns]); runs == nil || !w.postponeRuns(s, runs, me) {
		if runs == nil {
			runs = s.crowded.without(&t.runs, t.run.first, lanes)
			t.fetch(s, runs)
		}
		w.recordReads(s, runs, me)
	}
	return s.writes.newest.Load() < floor
}

// fetch has the host load the first cells of some runs all at once, rather than miss its cache on one after another.
func (t *Thread) fetch(s *Shadow, runs []span.Run) {
	reads, others, sum := s.reads.Items, s.others.Items, cell(0)
	for i := range runs {
		sum |= reads[runs[i].At/4] | others[runs[i].At/4]
	}
	t.fetched = sum
}

func (w *Wave) compareWithWrites(a *Access, floor, me cell) {
	s := a.Shadow
	displaced := s.displaced.Load() >= uint64(floor)
	for i := range a.Runs {
		run := &a.Runs[i]
		first, end := run.Words()
		if !displaced && s.writes.quiet(first, end, floor, me) {
			continue
		}
		for word := first; word < end; word++ {
			w.compare(a, run, word, s.writes.Items[word], true)
			if c := s.others.Items[word]; displaced && c&atomicBit != 0 {
				w.compare(a, run, word, c, true)
			}
		}
	}
}

func (w *Wave) recordReads(s *Shadow, runs []span.Run, me cell) {
	floor, mark, tag := w.floor(s), w.mark(s), w.group.thread.run.first
	s.reads.raise(mark)
	informed, raised := w.informed(), false
	filters := !informed && !s.shared
	for i := range runs {
		run := &runs[i]
		first, end := run.Words()
		if filters && s.crowded.has(tag, first, end) {
			continue
		}
		mine, aligned := me|allBytes, run.Aligned()
		if !aligned && end-first >= 10 {
			from, to := 4*(first+1), 4*(end-1)
			w.recordReads(s, []span.Run{{At: run.At, Size: uint32(from - run.At)}, {At: from, Size: uint32(to - from)}, {At: to, Size: run.Size - uint32(to-run.At)}}, me)
			continue
		}
		if aligned && end-first >= 8 {
			if first, end = w.group.thread.recorded.add(s, me>>tickShift, first, end); first == end {
				continue
			}
		}
		reads, others := s.reads.Items[first:end], s.others.Items[first:end]
		// The cells of a long run tend to be all alike.
		if c := reads[0]; aligned && len(reads) >= 8 && !informed && uniform(reads) {
			if !s.shared && c.supersedes(mine) {
				continue
			}
			if c < floor || w.followsPlainly(s, c) {
				s.reads.fill(first, end, mine)
				continue
			}
			if other := others[0]; uniform(others) {
				if other < floor || (other^c)>>serialShift == 0 || s.shared {
					s.others.raise(mark)
					s.others.fill(first, end, mine)
				} else if filters && c&other&allBytes == allBytes {
					s.crowded.add(tag, first, end)
				}
				continue
			}
		}
		for j, c := range reads {
			if !aligned {
				mine = me | cell(run.Bytes(first+uint64(j)))
			}
			if !s.shared && c.supersedes(mine) {
				continue
			}
			follows := c < floor || (c^me)&actorMask == 0 || (c^me)>>serialShift == 0 && (c^me)>>phaseShift != 0
			if follows || s.shared && (c^me)>>serialShift != 0 || informed && w.order(s, c, false, false) == ordered {
				if reads[j] = mine; (c^me)>>tickShift == 0 {
					reads[j] |= c & allBytes
				}
			} else if other := others[j]; other < floor || (other^c)>>serialShift == 0 || s.shared {
				if !raised {
					s.others.raise(mark)
				}
				others[j], raised = mine, true
			} else if filters && c&other&allBytes == allBytes {
				s.crowded.add(tag, first+uint64(j), first+uint64(j)+1)
			}
		}
	}
}

// window is the words that one wave has last recorded its reads of, since its clock last changed. A loop that slides over an array reads most of them again.
type window struct {
	shadow     *Shadow
	by         cell
	first, end uint64
}

// add gives those of some words that are new to the window, or else all of them.
func (v *window) add(s *Shadow, by cell, first, end uint64) (uint64, uint64) {
	if v.shadow != s || v.by != by || first < v.first || first > v.end {
		*v = window{s, by, first, end}
		return first, end
	}
	first, v.end = min(v.end, end), max(v.end, end)
	return first, end
}

// crowd marks the words that two groups have read, so that no further read by one run would be kept.
// Each item has that run's tag above the bits of 32 words. It is small enough to stay in the host's cache.
type crowd struct{ *span.Table[uint64] }

func wordBits(first, end uint64) uint64 {
	return (1<<min(end-first, 32) - 1) << (first % 32) & (1<<32 - 1)
}

func (c crowd) has(tag uint32, first, end uint64) bool {
	for ; first < end; first = first&^31 + 32 {
		if want := wordBits(first, end); c.Items[first/32]&(want|(1<<32-1)<<32) != want|uint64(tag)<<32 {
			return false
		}
	}
	return true
}

// hasAll is has for runs that count from some place.
func (c crowd) hasAll(tag uint32, at uint64, runs []span.Run) bool {
	for i := range runs {
		if first := at + runs[i].At; !c.has(tag, first/4, (first+uint64(runs[i].Size)+3)/4) {
			return false
		}
	}
	return true
}

// without gives a run for each lane, but for those that the crowd plainly has. It has no branch that depends on them.
func (c crowd) without(runs *[64]span.Run, tag uint32, lanes *span.Scatter) []span.Run {
	var places [64]uint32
	items, size, count := c.Items, lanes.Size, uint64(0)
	for _, at := range lanes.Places() {
		want := (uint64(1)<<((at%4+size+3)/4&63) - 1) << (at / 4 % 32)
		lacks := items[at/128]&(want|(1<<32-1)<<32) ^ (want | uint64(tag)<<32) | want>>32
		places[count&63] = at
		count += (lacks | -lacks) >> 63
	}
	for i, at := range places[:count] {
		runs[i] = span.Run{At: uint64(at), Size: size}
	}
	return runs[:count]
}

func (c crowd) add(tag uint32, first, end uint64) {
	for ; first < end; first = first&^31 + 32 {
		item := c.Items[first/32]
		if item>>32 != uint64(tag) {
			item = uint64(tag) << 32
		}
		c.Items[first/32] = item | wordBits(first, end)
	}
}
