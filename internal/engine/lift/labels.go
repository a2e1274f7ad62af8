package lift

import (
	"slices"
	"sort"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// A block ends before an instruction that a branch leads to. Otherwise the code after a join would be lifted
// twice, and a loop would have a copy of its first block as a second way in. Such labels are found by reading ahead.

// readAhead is how many bytes are read, from the start of a block.
const readAhead = 4096

type labels struct {
	found map[uint64]bool
	runs  []run    // in order, and apart
	in    isa.Inst // room for the one that is being read
}

// run is code that has been read, from first up to next.
type run struct {
	first, next uint64
	farthest    uint64 // the last label that its branches name
	ended       bool   // nothing leads to next
}

func (s *Source) findLabels(pc uint64) {
	l, in := &s.labels, &s.labels.in
	if l.found == nil {
		l.found = map[uint64]bool{}
	}
	i := sort.Search(len(l.runs), func(i int) bool { return l.runs[i].next > pc })
	if i == len(l.runs) || pc < l.runs[i].first {
		l.runs = slices.Insert(l.runs, i, run{first: pc, next: pc, farthest: pc})
	}
	for r := &l.runs[i]; !r.ended && r.next < pc+readAhead; {
		if i+1 < len(l.runs) && r.next >= l.runs[i+1].first {
			later := l.runs[i+1]
			r.next, r.farthest = max(r.next, later.next), max(r.farthest, later.farthest)
			r.ended = later.ended && r.next > r.farthest
			l.runs = slices.Delete(l.runs, i+1, i+2)
			continue
		}
		if r.ended = in.Decode(s.Target, s.Fetch(r.next)) != nil; r.ended {
			r.next += 4 // so that no run is empty
			return
		}
		if in.Branches() {
			to := in.Destination(r.next)
			l.found[to], r.farthest = l.found[to] || to > r.next || !s.Peels, max(r.farthest, to)
		}
		r.next += uint64(in.Size)
		r.ended = r.next > r.farthest && (in.Flow == isa.End || in.Flow == isa.Jump || in.Flow == isa.IndirectJump)
	}
}
