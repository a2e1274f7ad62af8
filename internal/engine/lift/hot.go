package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// A block that has become hot is lifted again, for a region. It then takes for constants the operands
// that seem to be, and writes only what may be read. The methods here do nothing when a plain block is lifted.

type hotState struct {
	*guess.Guesser // nil if nothing is to be guessed

	registers map[value]value    // what speculatedRegister has given
	terms     map[value]term     // the results of v_div_scale
	quotients map[value]fraction // those of v_div_fmas that end the usual sequence
	addends   map[value]value    // what fusedAddend has given, and what it was given
}

// Heat says how to lift a hot block.
type Heat struct {
	// Machine holds a wave that is at the start of the block.
	Machine *interp.Machine
	// Record, if set, allows guesses.
	Record *guess.Record
	// Most, if not zero, is how many instructions the block may have.
	Most int
	// AnyMask makes a block that does not care whether EXEC is full.
	AnyMask bool
	// Listed says that a tool needs the instructions.
	Listed bool
}

// Hot lifts the code at pc again. The block admits the machine's wave, and its values say what that held. Its checks have yet to be hoisted.
func (s *Source) Hot(pc uint64, h Heat) *Listing {
	l := s.newLifter(pc, h.Machine.Wave)
	l.hot = &hotState{registers: map[value]value{}, terms: map[value]term{}, quotients: map[value]fraction{}, addends: map[value]value{}}
	l.most, l.anyMask, l.block.Hot = h.Most, h.AnyMask, true
	listing := &Listing{Block: l.block}
	if h.Listed {
		l.listing = listing
	}
	if h.Record != nil {
		l.hot.Guesser = guess.New(h.Machine, l.Builder, h.Record)
	}
	if l.translate(); h.Record != nil {
		l.hot.Sample(l.block)
	}
	return listing
}

// guessing says whether the block may check anything more. Loads that watch
// other waves must stay in order, and checks are moved.
func (l *lifter) guessing() bool { return l.hot != nil && l.hot.Guesser != nil && !l.block.Polls }

// speculated gives a value as a constant, in a hot block in which it seems to be one.
func (l *lifter) speculated(kind guess.Kind, v value) value {
	if !l.guessing() {
		return v
	}
	if !v.Uniform {
		return l.speculatedRegister(v, math.MaxUint32)
	}
	c := l.hot.Speculate(l.pc, kind, v)
	for word := range l.scalars {
		if l.scalars[word] == v {
			l.scalars[word] = c
		}
	}
	return c
}

// speculatedRegister is speculated for what a vector register held on entry, if that is no more than a limit.
func (l *lifter) speculatedRegister(v value, limit uint32) value {
	if !l.guessing() || v.Op != ir.GetVector {
		return v
	}
	if l.hot.registers[v] == nil {
		l.hot.registers[v] = l.hot.SpeculateRegister(l.pc, v, l.exec(), limit)
	}
	return l.hot.registers[v]
}

// speculatedLanes is speculated for a value that differs from lane to lane, but not from wave to wave.
func (l *lifter) speculatedLanes(v value) value {
	if !l.guessing() || l.exec().Op != ir.Const {
		return v
	}
	return l.hot.SpeculateLanes(l.pc, v)
}
