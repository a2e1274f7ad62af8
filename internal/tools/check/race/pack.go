package race

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// A program may have very many small buffers. Their shadows have tables only while they are in use; the others keep their cells as stretches.

const (
	smallBuffer = 32 << 10
	mostOpen    = 256
)

// stretch is some equal cells, from a word on.
type stretch struct {
	first, end uint32
	cell       cell
}

// open gives the shadow its tables. The caller holds mu, or is its only user.
func (s *Shadow) open() {
	s.crowded = crowd{span.NewTable[uint64](s.size/128 + 1)}
	for _, p := range s.planes() {
		p.Table = span.NewTable[cell](s.size/4 + 1)
		for _, part := range p.packed {
			p.fill(uint64(part.first), uint64(part.end), part.cell)
		}
		p.packed = nil
	}
}

// pack takes the tables away, unless a run is using them. It says whether it has. Cells below a floor are not kept.
func (s *Shadow) pack(floor cell) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(s.users, func(r *Run) bool { return !r.ended.Load() }) {
		return false
	}
	s.dropLogs()
	if s.users, s.crowded = nil, (crowd{}); len(s.logs) == 0 {
		s.logs = nil
	}
	for _, p := range s.planes() {
		for word, c := range p.Items {
			switch last := len(p.packed) - 1; {
			case c < floor:
			case last >= 0 && p.packed[last].cell == c && p.packed[last].end == uint32(word):
				p.packed[last].end++
			default:
				p.packed = append(p.packed, stretch{uint32(word), uint32(word) + 1, c})
			}
		}
		p.Table = nil
	}
	return true
}

// opened notes that a small shadow has got its tables, and packs the one that has had them longest if there are too many.
func (d *Detector) opened(s *Shadow) {
	d.mu.Lock()
	defer d.mu.Unlock()
	floor := cell(d.used+1) << serialShift
	if len(d.runs) > 0 {
		floor = cell(d.runs[0].first) << serialShift
	}
	d.open = append(d.open, s)
	for tries := 2; tries > 0 && len(d.open) > mostOpen; tries-- {
		oldest := d.open[0]
		if d.open[0], d.open = nil, d.open[1:]; !oldest.pack(floor) {
			d.open = append(d.open, oldest)
		}
	}
}
