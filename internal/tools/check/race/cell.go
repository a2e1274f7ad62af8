// Package race finds accesses to one place, one of them a write, that nothing orders.
//
// Each word of memory has a cell for its last write and two for its reads. A cell
// names a wave and that wave's clock: a phase, which counts barriers, and a tick,
// which counts fences. Streams order whole runs, and phases order the waves of a
// group. All other order is carried by flags, as knowledge of other waves' clocks.
//
// Whatever must be approximated is taken as ordered, so a limit can hide a race
// but never invents one. Threads update cells without locks, for the same reason.
package race

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// cell is one access. Its fields are in an order that makes earlier runs, and
// earlier phases of a group, compare as less.
type cell uint64

const (
	allBytes    = 0xf    // which bytes of the word
	atomicBit   = 1 << 4 // it is known to be atomic
	hashShift   = 5      // 3 bits of what it wrote
	siteShift   = 8
	tickShift   = 19
	waveShift   = 23
	phaseShift  = 28
	serialShift = 39 // of its group, among all of the process's

	// MaxSites is one more than the greatest Site.ID.
	MaxSites = 1 << (tickShift - siteShift)
	// MaxGroups is one more than the most groups of a run whose global accesses can be checked.
	MaxGroups = 1<<(64-serialShift) - 1

	tickBits  = waveShift - tickShift
	lastTick  = 1<<tickBits - 1
	lastPhase = 1<<(serialShift-phaseShift) - 1
	actorMask = ^cell(1<<serialShift-1) | 31<<waveShift
)

func (c cell) serial() uint32 { return uint32(c >> serialShift) }
func (c cell) phase() uint32  { return uint32(c>>phaseShift) & lastPhase }
func (c cell) wave() int      { return int(c>>waveShift) & 31 }
func (c cell) site() int      { return int(c>>siteShift) % MaxSites }
func (c cell) clock() clock   { return clock(c.phase())<<tickBits | clock(c>>tickShift)&lastTick }

// supersedes says that c is of the same bytes as another access, in a later phase of its group. A postponed read may be recorded after such a one.
func (c cell) supersedes(other cell) bool {
	return c.serial() == other.serial() && c.phase() > other.phase() && other&^c&allBytes == 0
}

// clock is a phase and a tick.
type clock uint16

// Shadow is the cells of a buffer, or of a group's LDS.
type Shadow struct {
	shared bool
	size   uint64
	// reads holds the oldest read that the newest does not follow, and others another wave's.
	// A write that an atomic has replaced goes to others too, and raises displaced.
	writes, reads, others plane
	displaced             watermark
	crowded               crowd
	number                uint32 // differs from that of most others
	// No read in logs is above logged. Runs up to hurried record theirs at once.
	logged, hurried watermark

	mu    sync.Mutex
	era   uint32
	logs  []*readLog
	users []*Run // of a small one; some may have ended
}

// plane is one cell for each word.
type plane struct {
	*span.Table[cell] // nil while the shadow is packed
	packed            []stretch
	newest            watermark // no cell is greater
}

// watermark is a cell that only goes up.
type watermark struct{ atomic.Uint64 }

func (m *watermark) raise(c cell) {
	for old := m.Load(); old < uint64(c) && !m.CompareAndSwap(old, uint64(c)); {
		old = m.Load()
	}
}

// reset spares the cost of a store if it can.
func (m *watermark) reset() {
	if m.Load() != 0 {
		m.Store(0)
	}
}

func (p *plane) raise(c cell) { p.newest.raise(c) }

// quiet says whether some words have no cell from floor up but those of me's wave.
func (p *plane) quiet(first, end uint64, floor, me cell) bool {
	if p.newest.Load() < uint64(floor) {
		return true
	}
	cells := p.Items[first:end]
	if len(cells) >= 8 && (cells[0] < floor || (cells[0]^me)&actorMask == 0) && uniform(cells) {
		return true
	}
	for _, c := range cells {
		if c >= floor && (c^me)&actorMask != 0 {
			return false
		}
	}
	return true
}

func (p *plane) fill(first, end uint64, c cell) {
	cells := p.Items[first:end]
	for ; len(cells) >= 4; cells = cells[4:] {
		*(*[4]cell)(cells) = [4]cell{c, c, c, c}
	}
	for i := range cells {
		cells[i] = c
	}
}

// uniform says whether some cells are all the same, as those of one access are.
func uniform(cells []cell) bool { return vm.Same(cells[1:], cells[:len(cells)-1]) }

// merged is the cell for an access to part of a word. It keeps the bytes of others just like it.
func merged(old, c cell) cell {
	if (old^c)>>siteShift == 0 {
		c |= old & allBytes
	}
	return c
}

func (p *plane) put(word uint64, c cell) { p.Items[word] = merged(p.Items[word], c) }

// replace is put, unless another thread has changed the cell from old. It says whether that has not happened.
func (p *plane) replace(word uint64, old, c cell) bool {
	return atomic.CompareAndSwapUint64((*uint64)(&p.Items[word]), uint64(old), uint64(merged(old, c)))
}

// NewShadow makes the shadow of size bytes.
func (d *Detector) NewShadow(size uint64) *Shadow {
	s := &Shadow{size: size, number: d.shadows.Add(1)}
	if size >= smallBuffer {
		s.open()
	}
	return s
}

func (s *Shadow) planes() [3]*plane { return [3]*plane{&s.writes, &s.reads, &s.others} }

// Clear forgets every access.
func (s *Shadow) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clear()
}

func (s *Shadow) clear() {
	s.logs = nil
	s.logged.Store(0)
	s.hurried.Store(0)
	if s.crowded.Table != nil {
		s.crowded.Clear()
	}
	for _, p := range s.planes() {
		if p.packed = nil; p.Table != nil {
			p.Clear()
		}
		p.newest.Store(0)
	}
}

// Forget drops the accesses to some bytes, which an allocator has handed out again. A run must be using the shadow.
func (s *Shadow) Forget(run *span.Run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recordLogs(0)
	first, end := run.Words()
	for _, p := range s.planes() {
		clear(p.Items[first:end])
	}
}

// Prepare must be called before a run uses s.
func (s *Shadow) Prepare(r *Run) {
	s.mu.Lock()
	if s.era != r.era {
		s.era = r.era
		s.clear()
	}
	if s.size < smallBuffer && !slices.Contains(s.users, r) {
		s.users = append(slices.DeleteFunc(s.users, func(user *Run) bool { return user.ended.Load() }), r)
	}
	packed := s.writes.Table == nil
	if packed {
		s.open()
	}
	s.mu.Unlock()
	if packed {
		r.detector.opened(s)
	}
}
