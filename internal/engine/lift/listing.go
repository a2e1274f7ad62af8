package lift

import (
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// Register is a scalar word or a vector register of a wave.
type Register struct {
	Vector bool
	Index  uint32
}

// Instruction is one of those that a block was lifted from.
type Instruction struct {
	isa.Inst
	PC            uint64
	Reads, Writes []Register // may repeat
	// Again says that this is a later round of an instruction that has already begun. It is then alone in its block.
	Again bool
}

// Listing is a block with its instructions, for a tool to add to. Each access
// belongs to the one instruction that its PC names.
type Listing struct {
	*ir.Block
	Instructions []Instruction
	// Full says that its vector instructions have every lane active. If not, they have the EXEC of its entry.
	Full bool

	current Instruction
}

// List is Block for tools. If most is not zero, the block has no more instructions than that.
func (s *Source) List(pc uint64, scalars wave.State, most int) *Listing {
	l := s.newLifter(pc, scalars)
	l.listing, l.most = &Listing{Block: l.block}, most
	l.translate()
	return l.listing
}

// These two do nothing to a nil listing.

func (l *Listing) read(vector bool, index uint32) {
	if l != nil {
		l.current.Reads = append(l.current.Reads, Register{vector, index})
	}
}

func (l *Listing) add(pc uint64, in *isa.Inst, writes []ir.Put) {
	if l == nil {
		return
	}
	l.current.Inst, l.current.PC = *in, pc
	for _, p := range writes {
		l.current.Writes = append(l.current.Writes, Register{p.Vector, p.Index})
	}
	l.Instructions, l.current = append(l.Instructions, l.current), Instruction{}
}
