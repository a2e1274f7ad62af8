package lift

import "github.com/softwave-gpu/softwave/internal/binary/isa"

// A block ends before an instruction that a branch leads to. Otherwise the code after a join would be lifted
// twice, and a loop would have a copy of its first block as a second way in. Such labels are found by reading ahead.

// readAhead is how many bytes are read, from the start of a block.
const readAhead = 4096

type labels struct {
	found map[uint64]bool
	// The code from first up to next has been read. farthest is the last label that its branches name.
	first, next, farthest uint64
	ended                 bool // nothing leads to next
}

func (s *Source) findLabels(pc uint64) {
	l := &s.labels
	if l.found == nil {
		l.found = map[uint64]bool{}
	}
	if pc < l.first || pc >= l.next {
		l.first, l.next, l.farthest, l.ended = pc, pc, pc, false
	}
	for !l.ended && l.next < pc+readAhead {
		in, err := isa.Decode(s.Target, s.Fetch(l.next))
		if l.ended = err != nil; l.ended {
			return
		}
		if in.Branches() {
			to := in.Destination(l.next)
			l.found[to], l.farthest = l.found[to] || to > l.next || !s.Peels, max(l.farthest, to)
		}
		l.next += uint64(in.Size)
		l.ended = l.next > l.farthest && (in.Flow == isa.End || in.Flow == isa.Jump || in.Flow == isa.IndirectJump)
	}
}
