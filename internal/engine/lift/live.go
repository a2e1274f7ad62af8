package lift

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// registerSet has a bit for each scalar word and each vector register.
type registerSet [scalarPart + 1024/64]uint64

const scalarPart = (wave.ScalarWords + 63) / 64

func bitOf(vector bool, index uint32) (word, bit uint64) {
	if vector {
		index += 64 * scalarPart
	}
	return uint64(index / 64), 1 << (index % 64)
}

func (s *registerSet) add(vector bool, index uint32) {
	word, bit := bitOf(vector, index)
	s[word] |= bit
}

func (s *registerSet) has(vector bool, index uint32) bool {
	word, bit := bitOf(vector, index)
	return s[word]&bit != 0
}

// summary is what a block does to registers, and where it may go.
type summary struct {
	read, written registerSet
	opaque        bool // it, or what follows it, may read anything
	setsExec      bool
	next          []uint64
}

func successors(e *ir.Exit) (next []uint64, known bool) {
	return e.Targets(), e.Kind != ir.Indirect && e.Kind != ir.Fail
}

func (s *Source) summary(pc uint64) *summary {
	if known := s.summaries[pc]; known != nil {
		return known
	}
	// With EXEC taken as partial, no read is folded away and any write to it shows.
	scalars := typicalScalars()
	scalars[wave.Exec] = 1
	l := s.newLifter(pc, scalars)
	l.typical = true
	l.run()
	next, known := successors(&l.block.Exit)
	sum := &summary{read: l.read, opaque: l.opaque || !known, next: next}
	for word, changed := range l.changed {
		if changed {
			sum.written.add(false, uint32(word))
		}
	}
	sum.setsExec = l.changed[wave.Exec] || l.changed[wave.Exec+1]
	for register := range l.vectors {
		sum.written.add(true, register)
	}
	if s.summaries == nil {
		s.summaries = map[uint64]*summary{}
	}
	s.summaries[pc] = sum
	return sum
}

// lookAhead is how many blocks the search for readers may visit.
const lookAhead = 200

// DropDeadWrites removes the writes of a block that nothing can read. A vector
// write is hidden by a later one only while EXEC is unchanged.
func (s *Source) DropDeadWrites(b *ir.Block) {
	next, known := successors(&b.Exit)
	if !known || len(b.Puts) == 0 || b.AllPutsLive {
		return
	}
	type position struct {
		pc          uint64
		execChanged bool
	}
	type visit struct {
		position
		pending registerSet
	}
	var first visit
	for _, p := range b.Puts {
		for i := range uint32(p.Value.Type) {
			first.pending.add(p.Vector, p.Index+i)
		}
		first.execChanged = first.execChanged || !p.Vector && p.Index&^1 == wave.Exec
	}

	var work []visit
	push := func(v visit, next []uint64) {
		for _, v.pc = range next {
			work = append(work, v)
		}
	}
	push(first, next)
	var live registerSet
	seen := map[position]registerSet{}
	for ; len(work) > 0; work = work[1:] {
		v := work[0]
		before, fresh := seen[v.position], false
		for i := range v.pending {
			v.pending[i] &^= before[i] | live[i]
			before[i] |= v.pending[i]
			fresh = fresh || v.pending[i] != 0
		}
		if !fresh {
			continue
		}
		seen[v.position] = before
		sum := &summary{opaque: true}
		if len(seen) <= lookAhead {
			sum = s.summary(v.pc)
		}
		for i := range v.pending {
			if live[i] |= v.pending[i] & sum.read[i]; sum.opaque {
				live[i] |= v.pending[i]
			}
			if i < scalarPart || !v.execChanged {
				v.pending[i] &^= sum.written[i]
			}
		}
		v.execChanged = v.execChanged || sum.setsExec
		push(v, sum.next)
	}
	b.Puts = slices.DeleteFunc(b.Puts, func(p ir.Put) bool {
		special := !p.Vector && p.Index >= wave.Exec && p.Index != wave.SCC
		return !special && !live.has(p.Vector, p.Index) && (p.Value.Type == ir.I32 || !live.has(false, p.Index+1))
	})
	b.Prune()
	s.passed("dead writes", b)
}
