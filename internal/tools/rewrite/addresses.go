package rewrite

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file moves the addresses that code forms from the program counter. It runs the scalar instructions after an
// s_getpc_b64 for as long as they only add constants to it, and so learns the address. The new code adds first what that has moved by.

// readsPC says whether an instruction is s_getpc_b64.
func readsPC(in *isa.Inst) bool { return in.Is(isa.UsesPC) && in.Flow == isa.Continue }

// formingSteps bounds the instructions from an s_getpc_b64 to the last addition.
const formingSteps = 64

// formedAddress gives the address that the instructions from one on form, if that one is an s_getpc_b64.
func formedAddress(g *cfg.Graph, op int) (address uint64, ok bool) {
	first := &g.Ops[op]
	low, named := first.Dst.Register()
	if !readsPC(&first.Inst) || !named {
		return 0, false
	}
	pc := first.PC + uint64(first.Size)
	m := machine{known: map[isa.Register]uint32{low: uint32(pc), low + 1: uint32(pc >> 32)}}
	pair := isa.Span{First: low, End: low + 2}
	for range formingSteps {
		i, found := g.At(pc)
		if !found {
			break
		}
		in := &g.Ops[i]
		result, _ := in.Dst.Register()
		// The pair may be changed in place, and not used in any other way.
		reads, writes := within(in.Reads, pair), within(in.Writes, pair)
		if reads != writes || reads.End > reads.First+1 {
			break
		}
		if pc, found = m.step(in); !found {
			break
		}
		lo, haveLow := m.known[low]
		hi, haveHigh := m.known[low+1]
		if !haveLow || !haveHigh {
			break
		}
		if result == low+1 && in.Is(isa.ReadsSCC) {
			address, ok = uint64(hi)<<32|uint64(lo), true
		}
	}
	return address, ok
}

// within gives the registers of a pair that some uses name.
func within(uses []isa.Use, pair isa.Span) (named isa.Span) {
	for _, u := range uses {
		if part := u.Meet(pair); part.Any() && named.Any() && part != named {
			return pair
		} else if part.Any() {
			named = part
		}
	}
	return named
}

// machine holds the scalar values that are known.
type machine struct {
	known    map[isa.Register]uint32
	scc      uint64
	knowsSCC bool
}

func (m *machine) value(o isa.Operand) (uint32, bool) {
	if r, ok := o.Register(); ok {
		v, known := m.known[r]
		return v, known
	}
	return uint32(o.Value), o.Kind == isa.InlineInt || o.Kind == isa.Literal || o.Kind == isa.None
}

// step runs an instruction, and gives the address of the next if that is known.
func (m *machine) step(in *cfg.Op) (next uint64, ok bool) {
	next = in.PC + uint64(in.Size)
	if in.Flow != isa.Continue {
		if taken := "s_cbranch_scc" + string(rune('0'+m.scc)); in.Name == taken {
			next = in.Destination(in.PC)
		}
		return next, m.knowsSCC && strings.HasPrefix(in.Name, "s_cbranch_scc")
	}
	x, knowsX := m.value(in.Src[0])
	y, knowsY := m.value(in.Src[1])
	wide, carries, known := uint64(0), false, knowsX && knowsY && (m.knowsSCC || !in.Is(isa.ReadsSCC))
	switch in.Name {
	case "s_mov_b32":
		wide = uint64(x)
	case "s_sext_i32_i16":
		wide = uint64(int16(x))
	case "s_abs_i32":
		wide = uint64(max(int32(x), -int32(x)))
	case "s_add_i32", "s_add_co_i32":
		wide = uint64(x + y)
	case "s_add_u32", "s_add_co_u32":
		wide, carries = uint64(x)+uint64(y), true
	case "s_addc_u32", "s_add_co_ci_u32":
		wide, carries = uint64(x)+uint64(y)+m.scc, true
	case "s_sub_u32", "s_sub_co_u32":
		wide, carries = uint64(x)-uint64(y), true
	case "s_subb_u32", "s_sub_co_ci_u32":
		wide, carries = uint64(x)-uint64(y)-m.scc, true
	case "s_cmp_ge_i32", "s_cmp_lt_i32":
		if carries = true; int32(x) < int32(y) == (in.Name == "s_cmp_lt_i32") {
			wide = 1 << 32
		}
	default:
		known = false
	}
	if in.Is(isa.WritesSCC) {
		m.scc, m.knowsSCC = wide>>32&1, known && carries
	}
	for _, u := range in.Writes {
		for r := u.First; r < u.End; r++ {
			if delete(m.known, r); known {
				m.known[r] = uint32(wide)
			}
		}
	}
	return next, true
}

// reference is what two additions after an s_getpc_b64 must give: the address of something, less a bias.
type reference struct {
	kind   referenceKind
	target uint64
	bias   uint64
	from   int // the line of the s_getpc_b64
	high   bool
}

type referenceKind uint8

const (
	toData     referenceKind = iota // the target is an address, which stays
	toCode                          // it is the index of an old instruction
	toVariable                      // it is an offset in the unit's part of that
)

// refer writes an s_getpc_b64, and the additions.
func (s *Site) refer(pair isa.Operand, r reference) {
	add, carry := "s_add_u32", "s_addc_u32"
	s.Emit("s_getpc_b64 %v", pair)
	if r.from = len(s.lines) - 1; s.To.Arch.Generation() == 12 { // whose program counter has 48 bits, and no sign
		add, carry = "s_add_co_u32", "s_add_co_ci_u32"
		s.Emit("s_sext_i32_i16 %[1]v, %[1]v", Part(pair, 1, 1))
	}
	s.KeepingSCC(func() {
		for i, name := range []string{add, carry} {
			s.Emit("%s %[2]v, %[2]v, 0x7fffffff", name, Part(pair, i, 1))
			half := r
			half.high = i == 1
			s.lines[len(s.lines)-1].refers = &half
		}
	})
	s.placed = true
}

// Variable puts in a pair of SGPRs the address of some bytes that the unit has reserved.
func (s *Site) Variable(pair isa.Operand, offset uint64) {
	s.refer(pair, reference{kind: toVariable, target: offset})
}

// moveAddress writes what stands for an s_getpc_b64.
func (s *Site) moveAddress() {
	address, ok := formedAddress(s.unit.Graph, s.index)
	if !ok {
		s.Refuse("the address that it gives cannot be followed")
	}
	r := reference{target: address, bias: address - s.pc - uint64(s.Op.Size)}
	if s.Object.IsCode(address) {
		op, reached := s.unit.Graph.At(address)
		if !reached {
			s.Refuse("it gives the address of code that cannot be rewritten")
		}
		r.kind, r.target = toCode, uint64(op)
	}
	s.refer(s.Op.Dst, r)
}
