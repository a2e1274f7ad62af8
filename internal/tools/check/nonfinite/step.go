// Package nonfinite follows each NaN and infinity from the instruction that made it out of finite values.
// It goes one instruction at a time, and marks registers, LDS and scratch with that instruction's address.
//
// Arithmetic passes a mark on if its result is not finite. Any other instruction passes it on with the bits:
// a result that equals a source has that source's mark. A value that is finite again has none.
package nonfinite

import (
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// Operand is one register that an instruction reads or writes.
type Operand struct {
	lift.Register
	// tests says which of its bits show that it is not finite, as a float.
	tests []test
	// sources is, for a result, the operands that it is made from.
	sources []int
	kind    kind
}

// test is a float in a word.
type test struct {
	number isa.Number
	shift  uint8
}

// kind says how a result comes about.
type kind uint8

const (
	moved    kind = iota // from the bits of its sources
	computed             // by arithmetic on floats
	consumed             // it is no float, although its sources may be
)

// Step is what an instruction does, for a Wave to follow.
type Step struct {
	PC            uint64
	Reads, Writes []Operand
	constants     []Operand
	literals      []uint32 // of the constants
	// across says that a lane's result may come from other lanes.
	across bool
	// writesAnyLane says that it ignores EXEC, and keeps that it leaves some lanes or halves of its destination alone.
	writesAnyLane, keeps bool
}

// NewStep describes an instruction. The function turns the number of a register into its place in a wave, if it has one that can hold a float.
func NewStep(in *lift.Instruction, lanes int, banks isa.Banks, place func(isa.Register) (lift.Register, bool)) *Step {
	s := &Step{PC: in.PC, across: in.Product != nil || in.DPP.Kind != isa.NoDPP || in.Is(isa.Permutes|isa.PicksLane) || in.Unit == isa.DataShare && in.Access == isa.NoAccess}
	s.writesAnyLane = in.Is(isa.PicksLane)
	s.keeps = s.writesAnyLane || in.Is(isa.D16) || in.DPP.Kind != isa.NoDPP
	for half := &in.Inst; half != nil; half = half.Pair {
		alone, n := *half, half.Numbers()
		alone.Pair = nil
		reads, writes := alone.Uses(lanes, banks)
		var sources []int
		for _, u := range reads {
			if u.Role == isa.AsAddress && (in.Access != isa.NoAccess || in.Data.Kind != isa.None) {
				continue
			}
			number, high := n.Result, n.High[3]
			if i := bits.TrailingZeros(uint(u.Role)); i < len(n.Sources) {
				number, high = n.Sources[i], n.High[i]
			} else if u.Role != isa.AsDst {
				number = isa.RawBits
			}
			for r := u.First; r < u.End; r++ {
				if at, ok := place(r); ok {
					sources, s.Reads = append(sources, len(s.Reads)), append(s.Reads, Operand{Register: at, tests: tests(number, n.Packed, high, r-u.First)})
				}
			}
		}
		for i, o := range half.Src[:len(n.Sources)] {
			if o.Kind == isa.Literal || o.Kind == isa.InlineInt {
				s.constants, s.literals = append(s.constants, Operand{tests: tests(n.Sources[i], n.Packed, false, 1)}), append(s.literals, uint32(o.Value))
			}
		}
		for _, u := range writes {
			for r := u.First; r < u.End; r++ {
				if at, ok := place(r); ok {
					result := Operand{Register: at, sources: sources}
					if u.Role == isa.AsMask || n.Result == isa.OtherNumber && n.Sources[0] > isa.OtherNumber {
						result.kind = consumed
					} else if n.Result > isa.OtherNumber {
						result.kind, result.tests = computed, tests(n.Result, n.Packed, n.High[3], r-u.First)
					}
					s.Writes = append(s.Writes, result)
				}
			}
		}
	}
	s.addIndexed(in)
	return s
}

// addIndexed adds the vector registers that M0 has picked in the place of those that the instruction names.
func (s *Step) addIndexed(in *lift.Instruction) {
	has := func(list []Operand, r lift.Register) bool {
		return !r.Vector || slices.ContainsFunc(list, func(o Operand) bool { return o.Register == r })
	}
	if in.Unit != isa.VectorALU || len(s.Writes) != 1 || s.Writes[0].kind != moved {
		return
	}
	result := &s.Writes[0]
	for _, r := range in.Writes {
		if !has(s.Writes, r) {
			result.Register = r
		}
	}
	for _, r := range in.Reads {
		if !has(s.Reads, r) {
			result.sources, s.Reads = append(result.sources, len(s.Reads)), append(s.Reads, Operand{Register: r})
		}
	}
}

// tests gives the floats in the nth register of an operand.
func tests(number isa.Number, packed, high bool, n isa.Register) []test {
	switch narrow := (test{number: number}).narrow(); {
	case number <= isa.OtherNumber, number == isa.Float64 && n%2 == 0:
		return nil
	case narrow && packed:
		return []test{{number, 0}, {number, 16}}
	case narrow && high:
		return []test{{number, 16}}
	}
	return []test{{number, 0}}
}

func (t test) exponent() uint32 { return t.number.Exponent() << t.shift }

func (t test) narrow() bool { return t.number == isa.Float16 || t.number == isa.BFloat16 }

func (o *Operand) nonFinite(word uint32) bool {
	return slices.ContainsFunc(o.tests, func(t test) bool { return word&t.exponent() == t.exponent() })
}

// isNaN reports whether a word that is not finite has a NaN. Arithmetic makes only quiet ones, which have the bit below the exponent.
func (o *Operand) isNaN(word uint32) bool {
	return slices.ContainsFunc(o.tests, func(t test) bool {
		quiet := t.exponent() | t.exponent()>>1
		return word&quiet == quiet
	})
}

// Exponents gives, for each float that arithmetic puts in a result, the bits that are all set if it is not finite.
func (o *Operand) Exponents() (all []uint32) {
	for _, t := range o.tests {
		all = append(all, t.exponent())
	}
	return all
}

// suspect reports whether a word could hold a NaN or an infinity of any type. They all have the exponent of an f16 set in one half.
func suspect(word uint32) bool {
	e := isa.Float16.Exponent()
	return word&e == e || word>>16&e == e
}
