package record

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// role is the part that an instruction has in what waves see of each other.
// Which instructions have one is part of the file's format.
type role int

const (
	unseen    role = iota // it is not a step
	accesses              // a plain load or store, or what else must keep its place among the steps
	commutes              // an atomic whose order among its like makes no difference
	sensitive             // an atomic whose order does, a reading of a clock, or a use of a barrier that is not the group's
	polls                 // it brings the wave what another has written
)

func roleOf(in *isa.Inst) role {
	switch {
	case in.Unit == isa.VectorMemory && in.Space == isa.ScratchSpace:
		return unseen
	case in.Returns(), in.Access == isa.GridBarrier, in.Access == isa.Load && in.Coherent():
		return polls
	case in.Access == isa.Atomic && slices.Contains(commutingUpdates, in.Update):
		return commutes
	case in.Access == isa.Atomic, in.ReadsClock(), in.Is(isa.AsksMessage), in.UsesOtherBarrier():
		return sensitive
	case in.Access != isa.NoAccess, in.Unit == isa.DataShare, in.MayReleaseOthers():
		return accesses
	}
	return unseen
}

var commutingUpdates = []isa.Update{isa.Add, isa.And, isa.Or, isa.Xor, isa.MinMax}

// habits is what a kernel's code may do.
type habits struct {
	ordered bool // its results may depend on the order of waves
	polls   bool
	calls   bool
	// commuting is the atomic that it uses in global memory, and in LDS.
	commuting [2]string
}

// unknownHabits assumes the most.
var unknownHabits = habits{ordered: true, polls: true}

// scan adds what some code does.
func (h *habits) scan(code []byte, target isa.Target) {
	for len(code) >= 4 {
		in, err := isa.Decode(target, code)
		if err != nil { // padding, or data
			code = code[4:]
			continue
		}
		code = code[min(in.Size, len(code)):]
		h.calls = h.calls || in.Flow == isa.Call || in.Flow == isa.IndirectJump
		switch roleOf(&in) {
		case polls:
			h.ordered, h.polls = true, true
		case sensitive:
			h.ordered = true
		case commutes:
			usual := &h.commuting[0]
			if in.Unit == isa.DataShare {
				usual = &h.commuting[1]
			}
			h.ordered, *usual = h.ordered || *usual != "" && *usual != in.Name, in.Name
		case unseen, accesses:
		}
	}
}
