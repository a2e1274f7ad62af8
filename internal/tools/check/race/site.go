package race

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Kind is what an instruction does to memory.
type Kind uint8

// The kinds.
const (
	Load Kind = iota
	Store
	Update
)

// Site is a memory instruction, as the memory model sees it.
type Site struct {
	PC   uint64
	ID   int // zero if there is none to spare
	Kind Kind
	// Coherent says that a load or store is atomic or volatile, and Narrow that its scope is only the group.
	Coherent, Narrow bool
	// Locks says that an Update gives the old value, and could be polling a lock.
	Locks, Compares bool
	// Opens says that a load begins a loop of compare-and-swap, and Small that an access is of less than a word.
	Opens, Small bool
	// Accumulates says that a store is the UpdateOf a load. ForHost is as the function says.
	Accumulates, ForHost bool
}

// Atomic says whether the instruction shows the access to be so.
func (s *Site) Atomic() bool { return s.Kind == Update || s.Coherent }

// plain says that it is no load or store that could be a flag, and no atomic of a narrow scope.
func (s *Site) plain() bool { return !s.Coherent && !s.Narrow }

func (s *Site) bits() cell {
	if s.Atomic() && !s.Narrow {
		return cell(s.ID)<<siteShift | atomicBit
	}
	return cell(s.ID) << siteShift
}

// tolerates says whether two accesses may be unordered. The other's site may be unknown.
func (s *Site) tolerates(other *Site, otherAtomic bool) bool {
	if other == nil {
		return otherAtomic || s.Kind == Load && s.Coherent || s.Locks || s.Compares
	}
	either := func(a, b *Site) bool {
		// A plain store may be an atomic one, and a loop of compare-and-swap begins with a plain load.
		// That load may be of a whole word for the sake of other bytes than a small store's; then the swap decides.
		return a.Kind == Load && a.Coherent || a.Locks && b.Kind == Store && !b.Small || a.Compares && b.Kind == Load || a.Opens && b.Small
	}
	return s.Atomic() && other.Atomic() || either(s, other) || either(other, s)
}

// Decoder gives the instruction at an address, if there is one.
type Decoder func(pc uint64) (isa.Inst, bool)

// NewSite describes an instruction.
func NewSite(pc uint64, in *isa.Inst, kind Kind, decode Decoder) *Site {
	s := &Site{PC: pc, Kind: kind}
	s.Small = kind == Store && in.Is(isa.StoresPart)
	s.Opens = kind == Load && Opens(pc, decode)
	switch {
	case kind == Update:
		s.Compares = in.Update == isa.CompareSwap
		s.Locks = in.Returns() && slices.Contains([]isa.Update{isa.Swap, isa.CompareSwap, isa.Or, isa.And}, in.Update)
		s.Narrow = in.GroupWide()
	case in.Unit == isa.DataShare || kind == Store && (in.LDS || in.Is(isa.FromLDS)):
	default:
		scope := in.Coherence()
		s.Coherent, s.Narrow = scope != isa.NoScope, scope == isa.GroupScope
	}
	if kind == Load && !s.Coherent && in.Unit != isa.ScalarMemory {
		var fenced bool
		s.Coherent, fenced = polls(pc, in, decode)
		s.Narrow = s.Coherent && !fenced
	}
	return s
}

// reach is how many instructions from a load its loop is looked for.
const reach = 32

// Opens says whether the next instruction to write memory, after the load at an address, is a compare-and-swap.
// Stores that may be spills, of which there are many at -O0, do not count.
func Opens(pc uint64, decode Decoder) bool {
	for range 2 * reach {
		in, ok := decode(pc)
		if !ok || in.Flow == isa.End || in.Barrier != isa.NoBarrier {
			break
		}
		if in.Data.Kind != isa.None && !maySpill(&in) {
			return in.Update == isa.CompareSwap
		}
		pc += uint64(in.Size)
	}
	return false
}

// maySpill says whether an instruction is a store of the kind that compilers save registers with.
func maySpill(in *isa.Inst) bool {
	return in.Access == isa.Store && (in.Format == isa.SCRATCH || in.Format == isa.MUBUF)
}

// polls says whether a load waits for a flag. In LDS, and within a group, an atomic load is
// an ordinary instruction. But a compiler would have moved an ordinary load out of a loop that
// changes neither its address nor memory. It may also have put one round of that loop first.
// If the loop invalidates the cache, it sees other groups' stores too.
func polls(pc uint64, load *isa.Inst, decode Decoder) (again, fenced bool) {
	for range reach {
		in, ok := decode(pc)
		if !ok || in.Flow == isa.End || in.Barrier != isa.NoBarrier {
			break
		}
		pc += uint64(in.Size)
		if in.Branches() && int16(in.Imm) < 0 {
			if again, fenced := onlyRepeats(pc+uint64(int16(in.Imm))*4, pc, load, decode); again {
				return true, fenced
			}
		}
	}
	return false, false
}

// onlyRepeats says whether some code makes a load again, with nothing that could change its result.
func onlyRepeats(pc, end uint64, load *isa.Inst, decode Decoder) (again, fenced bool) {
	if end-pc > 8*reach {
		return false, false
	}
	for pc < end {
		in, ok := decode(pc)
		if !ok || in.Data.Kind != isa.None || in.Barrier != isa.NoBarrier || in.Is(isa.UsesPC) {
			return false, false
		}
		for half := &in; half != nil; half = half.Pair {
			for _, o := range []isa.Operand{load.Addr, load.Base, load.SOffset} {
				if overlap(half.Dst, o) || overlap(half.SDst, o) {
					return false, false
				}
			}
		}
		fenced = fenced || in.Invalidates()
		again = again || in.Name == load.Name && in.Addr == load.Addr && in.Base == load.Base && in.Offset == load.Offset
		pc += uint64(in.Size)
	}
	return again, fenced
}
