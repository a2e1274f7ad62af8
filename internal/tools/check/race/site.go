package race

import (
	"slices"
	"strings"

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
	// These describe an Update that gives the old value: that it counts, or that it could be polling a lock.
	Ticket, Locks bool
	Compares      bool
	// Opens says that a load begins a loop of compare-and-swap, and Small that an access is of less than a word.
	Opens, Small bool
}

func (s *Site) atomic() bool { return s.Kind == Update || s.Coherent }

func (s *Site) bits() cell {
	if s.atomic() && !s.Narrow {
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
	return s.atomic() && other.atomic() || either(s, other) || either(other, s)
}

// The bits of isa.Inst.Cache, and the scopes of gfx12.
const (
	sc0, sc1    = 1, 8 // sc0 is glc before gfx942
	scopeDevice = 2
)

// WritesBack says whether a target keeps plain stores in a cache that the device's other dies do not see.
func WritesBack(arch isa.Arch) bool { return arch == isa.GFX942 || arch == isa.GFX950 }

// Decoder gives the instruction at an address, if there is one.
type Decoder func(pc uint64) (isa.Inst, bool)

// NewSite describes an instruction.
func NewSite(arch isa.Arch, pc uint64, in *isa.Inst, kind Kind, decode Decoder) *Site {
	s := &Site{PC: pc, Kind: kind}
	named := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(in.Name, part) })
	}
	s.Small = kind == Store && named("_byte", "_short", "_b8", "_b16")
	s.Opens = kind == Load && Opens(pc, decode)
	switch {
	case kind == Update:
		returns := in.Dst.Kind != isa.None
		s.Compares = compares(in)
		s.Locks = returns && named("swap", "cmpst", "xchg", "_or", "_and")
		s.Ticket = returns && named("_add", "_sub", "_inc", "_dec", "append", "consume")
	case in.Format == isa.DS || kind == Store && (in.LDS || named("_lds")):
	case arch.Generation() >= 12:
		s.Coherent, s.Narrow = in.Scope != 0, in.Scope != 0 && in.Scope < scopeDevice
	case WritesBack(arch) && in.Format != isa.SMEM:
		s.Coherent, s.Narrow = in.Cache&(sc0|sc1) != 0, in.Cache&(sc0|sc1) == sc0
	default:
		s.Coherent = in.Cache&sc0 != 0 && (kind == Load || arch.Generation() == 9)
	}
	if kind == Load && !s.Coherent && in.Format != isa.SMEM {
		var fenced bool
		s.Coherent, fenced = polls(arch, pc, in, decode)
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
		if !ok || in.Name == "s_endpgm" || strings.HasPrefix(in.Name, "s_barrier") {
			break
		}
		if spills := strings.HasPrefix(in.Name, "scratch_") || strings.HasPrefix(in.Name, "buffer_store"); in.Data.Kind != isa.None && !spills {
			return compares(&in)
		}
		pc += uint64(in.Size)
	}
	return false
}

func compares(in *isa.Inst) bool {
	return strings.Contains(in.Name, "cmpswap") || strings.Contains(in.Name, "cmpst")
}

// polls says whether a load waits for a flag. In LDS, and within a group, an atomic load is
// an ordinary instruction. But a compiler would have moved an ordinary load out of a loop that
// changes neither its address nor memory. It may also have put one round of that loop first.
// If the loop invalidates the cache, it sees other groups' stores too.
func polls(arch isa.Arch, pc uint64, load *isa.Inst, decode Decoder) (again, fenced bool) {
	for range reach {
		in, ok := decode(pc)
		if !ok || in.Name == "s_endpgm" || strings.HasPrefix(in.Name, "s_barrier") {
			break
		}
		pc += uint64(in.Size)
		if branches := in.Name == "s_branch" || strings.HasPrefix(in.Name, "s_cbranch"); branches && int16(in.Imm) < 0 {
			if again, fenced := onlyRepeats(arch, pc+uint64(int16(in.Imm))*4, pc, load, decode); again {
				return true, fenced
			}
		}
	}
	return false, false
}

// onlyRepeats says whether some code makes a load again, with nothing that could change its result.
func onlyRepeats(arch isa.Arch, pc, end uint64, load *isa.Inst, decode Decoder) (again, fenced bool) {
	if end-pc > 8*reach {
		return false, false
	}
	overlap := func(a, b isa.Operand) bool {
		return a.Kind != isa.None && a.Kind == b.Kind && a.Index < b.Index+uint16(b.Dwords) && b.Index < a.Index+uint16(a.Dwords)
	}
	for pc < end {
		in, ok := decode(pc)
		if !ok || in.Data.Kind != isa.None || strings.HasPrefix(in.Name, "s_barrier") || strings.Contains(in.Name, "pc_") {
			return false, false
		}
		for half := &in; half != nil; half = half.Pair {
			for _, o := range []isa.Operand{load.Addr, load.Base, load.SOffset} {
				if overlap(half.Dst, o) || overlap(half.SDst, o) {
					return false, false
				}
			}
		}
		_, invalidates := Fence(arch, &in)
		fenced = fenced || invalidates
		again = again || in.Name == load.Name && in.Addr == load.Addr && in.Base == load.Base && in.Offset == load.Offset
		pc += uint64(in.Size)
	}
	return again, fenced
}

// Fence is what an instruction does to the caches that groups do not share.
func Fence(arch isa.Arch, in *isa.Inst) (writesBack, invalidates bool) {
	switch in.Name {
	case "buffer_wbl2":
		return WritesBack(arch) && in.Cache&sc1 != 0, false
	case "buffer_wbinvl1", "buffer_wbinvl1_vol", "buffer_gl1_inv", "s_dcache_inv", "s_dcache_inv_vol":
		return false, true
	case "buffer_inv":
		return false, in.Cache&sc1 != 0
	case "global_inv", "global_wbinv":
		return false, in.Scope >= scopeDevice
	}
	return false, false
}
