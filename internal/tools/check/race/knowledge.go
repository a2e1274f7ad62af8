package race

import (
	"cmp"
	"slices"
)

// entry says how far some groups had got. A bound covers the earlier phases of
// all their waves, and the earlier ticks of those in waves.
type entry struct {
	low, high uint32 // serials
	waves     uint32
	// issued bounds the accesses that had been made, and flushed the plain
	// stores that had become visible outside the group.
	issued, flushed clock
}

func (e *entry) covers(c cell, bound clock) bool {
	return e.low <= c.serial() && c.serial() <= e.high &&
		(c.phase() < uint32(bound>>tickBits) || e.waves>>c.wave()&1 != 0 && c.clock() < bound)
}

func (e *entry) includes(x *entry) bool {
	return e.low <= x.low && x.high <= e.high && x.waves&^e.waves == 0 && x.issued <= e.issued && x.flushed <= e.flushed
}

// hull includes both, and perhaps more.
func (e *entry) hull(x *entry) entry {
	return entry{min(e.low, x.low), max(e.high, x.high), e.waves | x.waves, max(e.issued, x.issued), max(e.flushed, x.flushed)}
}

const maxEntries = 15

// knowledge is accesses that are known to have happened. Groups that do the same
// thing share an entry, so it is exact for most kernels.
type knowledge struct {
	count   int
	entries [maxEntries + 1]entry
}

func (k *knowledge) all() []entry { return k.entries[:k.count] }

func (k *knowledge) add(x entry) {
	for i := 0; i < k.count; i++ {
		e := &k.entries[i]
		if e.includes(&x) {
			return
		}
		alike := e.issued == x.issued && e.flushed == x.flushed
		adjoins := e.waves == x.waves && e.low <= x.high+1 && x.low <= e.high+1
		if x.includes(e) || alike && (adjoins || e.low == x.low && e.high == x.high) {
			x = x.hull(e)
			k.count--
			*e, i = k.entries[k.count], -1
		}
	}
	k.entries[k.count] = x
	if k.count++; k.count > maxEntries {
		k.mergeNearest()
	}
}

func (k *knowledge) mergeNearest() {
	all := k.all()
	slices.SortFunc(all, func(a, b entry) int { return cmp.Compare(a.low, b.low) })
	gap := func(i int) int64 { return max(int64(all[i+1].low)-int64(all[i].high), 0) }
	best := 0
	for i := range len(all) - 1 {
		if gap(i) < gap(best) {
			best = i
		}
	}
	k.count--
	all[best] = all[best].hull(&all[best+1])
	all[best+1] = all[k.count]
}

func (k *knowledge) join(other *knowledge) {
	for _, e := range other.all() {
		k.add(e)
	}
}

// dropBefore forgets the groups below a serial.
func (k *knowledge) dropBefore(serial uint32) {
	k.count = len(slices.DeleteFunc(k.all(), func(e entry) bool { return e.high < serial }))
}

func (k *knowledge) covers(c cell, flushed bool) bool {
	for i := range k.count {
		e := &k.entries[i]
		if flushed && e.covers(c, e.flushed) || !flushed && e.covers(c, e.issued) {
			return true
		}
	}
	return false
}
