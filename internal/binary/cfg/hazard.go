package cfg

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Hazard is an instruction that, on some path, follows an earlier one more closely than the hardware allows.
type Hazard struct {
	PC, Earlier uint64
	// Need and Have count the wait states between them, or the vector instructions if only those count.
	// For a hazard whose remedy is one particular instruction they are 1 and 0.
	Need, Have int
	// Cautious says that LLVM pads the pair, but that the manuals do not ask for it or AMD's own assembly does without.
	Cautious bool

	register isa.Register
	rule     *rule
	arch     isa.Arch
}

// Deed says what the instruction did, in words that follow the name of a kernel.
func (h *Hazard) Deed() string {
	deed := strings.Replace(h.rule.deed, "%s", h.register.String(), 1)
	if h.Cautious {
		deed += ", by LLVM's cautious rule"
	}
	return deed
}

// Remedy says what to put before the instruction, which is given as text.
func (h *Hazard) Remedy(instruction string) string {
	cure, lack := h.Cure()
	switch {
	case h.rule.cure == anyVector:
		return fmt.Sprintf("put %s before %s", anyVector, instruction)
	case h.rule.cure != "":
		return fmt.Sprintf("put %s before %s", cure, instruction)
	case cure != "":
		return fmt.Sprintf("vector instructions between them: %d of %d; put %d %s before %s", h.Have, h.Need, lack, cure, instruction)
	}
	nops := strings.Repeat(fmt.Sprintf("s_nop %d and ", LongestNop-1), (lack-1)/LongestNop) + fmt.Sprint("s_nop ", (lack-1)%LongestNop)
	return fmt.Sprintf("wait states between them: %d of %d; put %s before %s", h.Have, h.Need, nops, instruction)
}

// rule is one kind of hazard, between a first instruction and a second.
type rule struct {
	on            isa.Feature
	wave64, xnack bool  // it holds only with these
	first, second class // an instruction must be of one of the kinds
	// starts, if set, narrows the first instructions.
	starts func(s *hazardSearch, op int) bool
	// link gives the registers by which the second depends on the first, if it does.
	link link
	// states is what must stand between them. If need is set it gives that for each pair, and states is the most that it gives.
	states int
	need   func(a isa.Arch, first, second *Instruction) int
	// counts is the instructions that count for one each. If it is zero, all count for their wait states.
	counts class
	// via, if set, is an instruction that must come between. Arms is one that need not. Either makes the path armed.
	via, arms func(first, op *Instruction) bool
	// ends, if set, is an instruction after which the first is harmless.
	ends func(first, op *Instruction, armed bool) bool
	// replaceable says that once another product has written a register of the first's result, the wait states count from that one.
	replaceable bool
	// cautious, if set, picks the pairs whose hazard is Cautious.
	cautious func(first, second *Instruction, armed bool) bool

	deed string // %s stands for the register
	cure string // unless it is s_nop or v_nop
}

// nothing is the counts of a rule that no distance satisfies.
const nothing class = 1 << 63

type link func(first, second *Instruction) isa.Span

// meet gives the first registers of a kind that two lists share, each in some roles.
func meet(these []isa.Use, roles isa.Role, those []isa.Use, theirRoles isa.Role, kind isa.Span) isa.Span {
	for _, u := range these {
		if u.Role&roles != 0 {
			if both := find(those, theirRoles, u.Meet(kind)); both.Any() {
				return both
			}
		}
	}
	return isa.Span{}
}

// readAs links a write of some registers to a later read.
func readAs(roles isa.Role, kind isa.Span) link {
	return func(first, second *Instruction) isa.Span {
		return meet(first.Writes, isa.AnyRole, second.Reads, roles, kind)
	}
}

// overwritten links a read to a later write.
func overwritten(roles isa.Role, kind isa.Span) link {
	return func(first, second *Instruction) isa.Span {
		return meet(first.Reads, roles, second.Writes, isa.AnyRole, kind)
	}
}

// touched links a write of vector registers to a later read or write.
func touched(first, second *Instruction) isa.Span {
	return cmp.Or(readAs(isa.AnyRole, vectors)(first, second), meet(first.Writes, isa.AnyRole, second.Writes, isa.AnyRole, vectors))
}

// always links any two instructions.
func always(_, _ *Instruction) isa.Span { return exec }

// or gives the registers of the first of two links that has any.
func (l link) or(other link) link {
	return func(first, second *Instruction) isa.Span { return cmp.Or(l(first, second), other(first, second)) }
}

// fails reports that two instructions have no link.
func (l link) fails(first, second *Instruction, _ bool) bool { return !l(first, second).Any() }

// only narrows a link.
func (l link) only(holds func(first, second *Instruction) bool) link {
	return func(first, second *Instruction) isa.Span {
		if !holds(first, second) {
			return isa.Span{}
		}
		return l(first, second)
	}
}

var rules = slices.Concat(waitStateRules, matrixRules, clauseRules, rdnaRules)

type hazardSearch struct {
	*walker
	Conditions
	found []Hazard
	// vectorRead is, for each instruction, the pairs of SGPRs that the vector ALU may have read by then. It is nil until it is needed.
	vectorRead []uint64
}

// Conditions say which hazards count.
type Conditions struct {
	XNACK    bool // memory instructions may be run again after a page fault
	Cautious bool // see Hazard
}

// Hazards lists them by address, and for one address with the largest lack first.
func (g *Graph) Hazards(c Conditions) []Hazard {
	s := hazardSearch{walker: g.walker(), Conditions: c}
	for n := range rules {
		r := &rules[n]
		if !g.Target.Arch.Has(r.on) || r.wave64 && g.Target.Lanes != 64 || r.xnack && !c.XNACK || g.classes&r.first == 0 || g.classes&r.second == 0 {
			continue
		}
		for i := range g.Ops {
			if g.Ops[i].class&r.first != 0 && (r.starts == nil || r.starts(&s, i)) {
				s.follow(r, i)
			}
		}
	}
	if g.Target.Arch.Has(isa.HalfWaveBugs) && g.Target.Lanes == 64 {
		s.followForwarding()
	}
	slices.SortStableFunc(s.found, func(a, b Hazard) int { return cmp.Or(cmp.Compare(a.PC, b.PC), (b.Need-b.Have)-(a.Need-a.Have)) })
	return s.found
}

// bitsOf has a bit for each register of a whole, which is set if a part has it.
func bitsOf(part, whole isa.Span) uint32 {
	if part = part.Meet(whole); !part.Any() {
		return 0
	}
	return 1<<(part.End-whole.First) - 1<<(part.First-whole.First)
}

// follow looks for the second instructions of a rule. A path ends at the first that it finds, since what cures that one comes before the rest.
func (s *hazardSearch) follow(r *rule, at int) {
	first, arch := &s.Ops[at], s.Target.Arch
	s.from(at, func(t trail, i int) (trail, bool) {
		op := &s.Ops[i]
		if op.class&r.second != 0 && (t.armed || r.via == nil) {
			if shared := r.link(first.Instruction, op.Instruction); shared.Any() && (t.gone == 0 || t.gone&bitsOf(shared, first.result()) == 0) {
				need := r.states
				if r.need != nil {
					need = r.need(arch, first.Instruction, op.Instruction)
				}
				cautious := r.cautious != nil && r.cautious(first.Instruction, op.Instruction, t.armed)
				if t.count < need && (s.Cautious || !cautious) {
					if r.cure != "" {
						need, t.count = 1, 0
					}
					s.found = append(s.found, Hazard{op.PC, first.PC, need, t.count, cautious, shared.First, r, arch})
					return t, false
				}
			}
		}
		if r.ends != nil && r.ends(first.Instruction, op.Instruction, t.armed) {
			return t, false
		}
		if r.replaceable && op.class&r.first != 0 {
			t.gone |= bitsOf(op.result(), first.result())
		}
		t.armed = t.armed || r.via != nil && r.via(first.Instruction, op.Instruction) || r.arms != nil && r.arms(first.Instruction, op.Instruction)
		if r.counts == 0 {
			t.count += op.states
		} else if op.class&r.counts != 0 {
			t.count++
		}
		return t, t.count < r.states
	})
}
