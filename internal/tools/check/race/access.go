package race

import (
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// Access is the part of an instruction's access that lies in one buffer.
type Access struct {
	Site *Site
	// Shadow is nil for memory that is not checked, though flags in it still work.
	Shadow *Shadow
	Base   uint64 // the global address that Runs count from
	Runs   []span.Run
	// A store has its Data, and the Memory that it is about to change, unless that is out of reach.
	Data   *span.Vectors
	Memory []byte
	// Fleeting says that all later work follows this, so it need not be recorded.
	Fleeting bool
}

// Conflict is an earlier access that one races with.
type Conflict struct {
	Run   *Run
	Site  *Site // nil if the kernel has too many
	Group uint64
	Wave  int
	Write bool
	Cause Cause
	// Lanes is those of the later access that are concerned, and At the first byte.
	Lanes, At uint64
}

// Cause is what is missing between two accesses.
type Cause uint8

// The causes.
const (
	NoBarrier Cause = iota
	NoFlag
	NoRelease
	NoAcquire
	NarrowScope
	NoStreamOrder
	ordered
)

// stampIn is the wave's stamp in a shadow. Once phases have run out, LDS is cleared and uses them again.
func (w *Wave) stampIn(s *Shadow) cell {
	if w.barriers < lastPhase || s == nil || !s.shared {
		return w.stamp
	}
	return w.stamp - cell(lastPhase-w.barriers%lastPhase)<<phaseShift
}

// floor is a cell below which all of a shadow's come before the wave's.
func (w *Wave) floor(s *Shadow) cell {
	if s.shared {
		return w.stampIn(s) >> phaseShift << phaseShift
	}
	return w.group.floor
}

// mark is a cell that is no less than the wave's, and seldom changes.
func (w *Wave) mark(s *Shadow) cell {
	if s.shared {
		return w.stampIn(s) | (1<<phaseShift - 1)
	}
	return cell(w.group.thread.run.end)<<serialShift - 1
}

// informed says whether the wave has learned anything from flags.
func (w *Wave) informed() bool { return w.seen.count+w.group.learned.seen.count > 0 }

// followsPlainly says whether program order or a barrier puts the wave after c.
func (w *Wave) followsPlainly(s *Shadow, c cell) bool {
	if c.serial() != w.group.serial {
		return s.shared // another group's LDS
	}
	return c.wave() == w.stamp.wave() || c.phase() != w.stampIn(s).phase() || c.phase() == lastPhase
}

// noteOutOfPhases is for an access that conflicts with c unless a barrier is between them.
func (w *Wave) noteOutOfPhases(s *Shadow, c cell) {
	if c.phase() == lastPhase && !s.shared && c.serial() == w.group.serial && c.wave() != w.stamp.wave() {
		w.group.thread.run.OutOfPhases.Store(true)
	}
}

// order says what keeps the wave from following c. stored says that c wrote,
// and loading that the wave reads through its cache.
func (w *Wave) order(s *Shadow, c cell, stored, loading bool) Cause {
	g, t := w.group, w.group.thread
	if w.followsPlainly(s, c) || stored && slices.Contains(g.observed[:], c) {
		return ordered
	}
	seen := func(flushed bool) bool { return w.seen.covers(c, flushed) || g.learned.seen.covers(c, flushed) }
	if c.serial() == g.serial {
		if seen(false) {
			return ordered
		}
		return NoBarrier
	}
	other := t.runOf(c.serial())
	if other != t.run && (other == nil || t.run.op.Follows(other.op) || other.op.Follows(t.run.op) || w.heardFromSuccessor(other)) {
		return ordered
	}
	cached := stored && c&atomicBit == 0
	switch {
	case !seen(false) && other != t.run:
		return NoStreamOrder
	case !seen(false):
		return NoFlag
	case cached && !seen(true):
		return NoRelease
	case loading && !w.acquired.covers(c, cached) && !g.learned.acquired.covers(c, cached):
		return NoAcquire
	}
	return ordered
}

// heardFromSuccessor says whether the wave has seen a flag of a run that follows r.
func (w *Wave) heardFromSuccessor(r *Run) bool {
	for _, k := range []*knowledge{&w.seen, &w.group.learned.seen} {
		for _, e := range k.all() {
			if later := w.group.thread.runOf(e.high); later != nil && later != r && later.op != nil && later.op.Follows(r.op) {
				return true
			}
		}
	}
	return false
}

// compare notes a conflict between the wave's access to a word and an earlier one, if there is one.
func (w *Wave) compare(a *Access, run *span.Run, word uint64, c cell, stored bool) {
	bytes := run.Bytes(word) & uint8(c)
	if c < w.floor(a.Shadow) || bytes == 0 || c&a.Site.bits()&atomicBit != 0 {
		return
	}
	cause := w.order(a.Shadow, c, stored, a.Site.Kind == Load && !a.Site.Coherent)
	if cause != ordered && stored && a.Site.Kind == Load {
		// It makes no difference which of two equal stores a load sees, so it need follow only its own group's.
		if own, ok := w.group.repeated[repeat{a.Shadow, word, c}]; ok && bytes&^uint8(own) == 0 && w.followsPlainly(a.Shadow, own) {
			return
		}
	}
	if cause == ordered {
		w.noteOutOfPhases(a.Shadow, c)
		return
	}
	t := w.group.thread
	other := t.runOf(c.serial())
	if other == nil {
		return
	}
	site := other.code.Site(c.site())
	if a.Site.tolerates(site, c&atomicBit != 0) {
		narrow := a.Site.Narrow || site != nil && site.Narrow
		if !narrow || c.serial() == w.group.serial {
			return
		}
		cause = NarrowScope
	}
	lanes := run.LanesAt(word, bytes)
	for i := range t.conflicts {
		old := &t.conflicts[i]
		// Each wave of the group keeps a conflict of its own in global memory, since its read may prove to be discarded.
		apart := !a.Shadow.shared && (cause == NoBarrier || old.Cause == NoBarrier) && (old.Cause != cause || old.Wave != c.wave())
		if old.Run == other && old.Site == site && !apart {
			old.Lanes |= lanes
			return
		}
	}
	if site != nil {
		stored = site.Kind != Load
	}
	at := 4*word + uint64(bits.TrailingZeros8(bytes))
	t.conflicts = append(t.conflicts, Conflict{other, site, uint64(c.serial() - other.first), c.wave(), stored, cause, lanes, at})
}

// single says whether an access is to one variable.
func (a *Access) single() bool { return len(a.Runs) == 1 && a.Runs[0].Size <= 8 }

// signals says whether a plain store could be an atomic one that others wait for. If other
// waves' atomics replace its cell, or it passes on what it has learned, the cell will not do.
func (w *Wave) signals(a *Access) bool {
	if !a.single() || a.Shadow == nil {
		return false
	}
	last := a.Shadow.writes.Items[a.Runs[0].At/4]
	return last >= w.floor(a.Shadow) && last&atomicBit != 0 || w.informed()
}

// Write checks a store or an atomic update that is about to be made.
func (w *Wave) Write(a *Access) []Conflict {
	w.catchUp()
	t, s, site := w.group.thread, a.Shadow, a.Site
	t.conflicts = t.conflicts[:0]
	me, listed := w.stampIn(s)|site.bits(), false
	if s == w.group.LDS {
		if listed = site.plain(); listed {
			listed = w.sketchRuns(site.Kind, a.Runs, me)
		} else {
			w.group.recordSketch()
		}
	}
	if signals := w.signals(a); signals || site.Atomic() || w.informed() {
		var k knowledge
		if site.Kind == Update && s != nil {
			w.learnFromStores(s, a.Runs, &k) // it passes on what it replaces
		}
		if site.Atomic() {
			k.add(w.progress())
		} else if signals {
			k.add(w.implied(s, me))
		}
		w.release(a, &k)
	}
	if s == nil || listed {
		return nil
	}
	w.recordWrite(a, me)
	return t.conflicts
}

// StoreAlone is Write for a store to LDS, if it is plain that there is no conflict and nothing to release. Otherwise it says that Write must follow.
func (w *Wave) StoreAlone(site *Site, runs []span.Run) bool {
	w.catchUp()
	return site.plain() && !w.informed() && w.sketchRuns(Store, runs, w.stampIn(w.group.LDS)|site.bits())
}

// UpdateScattered is Write for an atomic in LDS, if it is plain that there is no conflict. Otherwise it does nothing, and says so.
func (w *Wave) UpdateScattered(site *Site, lanes *span.Scatter) bool {
	w.catchUp()
	s := w.group.LDS
	if !site.plain() || !w.sketchScatter(Update, lanes, w.stampIn(s)|site.bits()) {
		return false
	}
	var k knowledge
	k.add(w.progress())
	w.release(&Access{Shadow: s}, &k)
	return true
}

func (w *Wave) recordWrite(a *Access, me cell) {
	s := a.Shadow
	w.dirty = w.dirty || !s.shared && me&atomicBit == 0
	floor := w.floor(s)
	s.writes.raise(w.mark(s))
	s.recordPostponed(floor)
	contested := s.reads.newest.Load() >= uint64(floor)
	for i := range a.Runs {
		run, mine := &a.Runs[i], me
		if a.Data != nil {
			lanes := a.Data.Elements[0]
			mine |= cell(lanes[min(run.First(), len(lanes)-1)]*0x9e3779b1>>29) << hashShift
		}
		first, end := run.Words()
		if last := s.writes.Items[first]; me&atomicBit != 0 && end == first+1 && run.Aligned() && last&atomicBit != 0 && last >= floor &&
			(last^mine)&actorMask == 0 && !contested {
			s.writes.Items[first] = mine | allBytes
			continue
		}
		if me&atomicBit == 0 && run.Aligned() && !a.single() && s.writes.quiet(first, end, floor, me) {
			if !a.Fleeting {
				s.writes.fill(first, end, mine|allBytes)
			}
			if s.reads.quiet(first, end, floor, me) && s.others.quiet(first, end, floor, me) {
				continue
			}
		}
		for word := first; word < end; word++ {
			w.writeWord(a, run, word, mine|cell(run.Bytes(word)))
		}
	}
}

func (w *Wave) writeWord(a *Access, run *span.Run, word uint64, mine cell) {
	s := a.Shadow
	floor, last := w.floor(s), s.writes.Items[word]
	if last >= floor && last&mine&atomicBit == 0 && !w.followsPlainly(s, last) {
		if w.repeats(a, run, word, last, mine) {
			w.group.noteRepeat(repeat{s, word, last}, mine)
			return
		}
		w.compare(a, run, word, last, true)
	} else if last&mine&atomicBit == 0 && last&mine&allBytes != 0 {
		w.noteOutOfPhases(s, last)
	}
	if s.others.newest.Load() >= uint64(floor) {
		w.compare(a, run, word, s.others.Items[word], false)
	}
	if mine&atomicBit != 0 && last >= floor && (last&atomicBit == 0 || (last^mine)&actorMask != 0) {
		if other := s.others.Items[word]; other < floor || other&atomicBit != 0 || w.followsPlainly(s, other) && s.shared {
			s.others.Items[word] = last
			s.others.raise(w.mark(s))
			s.displaced.raise(w.mark(s))
		}
	}
	if a.single() && last >= floor && last&atomicBit == 0 && last&^mine&allBytes != 0 && (last^mine)&actorMask != 0 {
		w.keepFlag(a, word, last)
	}
	if !a.single() || s.shared || mine&atomicBit != 0 {
		s.writes.put(word, mine)
	} else if !s.writes.replace(word, last, mine) {
		w.writeWord(a, run, word, mine) // groups that start together set one variable at the same instant
		return
	}
	if s.reads.newest.Load() >= uint64(floor) {
		w.compare(a, run, word, s.reads.Items[word], false)
	}
}

// repeats says whether a store only writes again what another wave is writing.
// Many threads may set a flag so, and it makes no difference which comes first.
func (w *Wave) repeats(a *Access, run *span.Run, word uint64, last, mine cell) bool {
	if a.Data == nil || a.Memory == nil || mine&^last&allBytes != 0 {
		return false
	}
	// When every group sets a variable with the same instruction, some of them may be in order by chance.
	twins := a.single() && last.site() == mine.site() && last.serial() != mine.serial() && w.group.thread.run.has(last.serial())
	if !twins && w.order(a.Shadow, last, true, false) == ordered {
		return false
	}
	// The other store may be recorded and not yet made. Then its hash must serve.
	if (last^mine)&(7<<hashShift|atomicBit) == 0 && w.group.thread.elsewhere(last.serial()) {
		return true
	}
	for at := max(4*word, run.At); at < min(4*word+4, run.At+uint64(run.Size)); at++ {
		if a.Memory[at] != a.Data.Byte(run, at) {
			return false
		}
	}
	return true
}
