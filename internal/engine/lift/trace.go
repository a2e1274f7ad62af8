package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// A trace is a block that goes on past branches and writes to EXEC, the way
// that one wave goes. The methods here do nothing when a plain block is lifted.

type tracer struct {
	*guess.Guesser
	lifted map[uint64]bool // the instructions so far
	to     uint64          // where the current one leads, if not to the next

	registers map[value]value    // what speculatedRegister has given
	terms     map[value]term     // the results of v_div_scale
	quotients map[value]fraction // those of v_div_fmas that end the usual sequence
}

// Trace lifts the code at pc for the wave that a machine holds. Its guards admit
// that wave. It is nil if the wave is going to fail, or if a tool's pass says no.
func (s *Source) Trace(pc uint64, m *interp.Machine, record *guess.Record, pass func(*Listing) bool) *ir.Block {
	l := s.newLifter(pc, m.Wave)
	l.tracer = &tracer{
		Guesser: guess.New(m, l.Builder, record), lifted: map[uint64]bool{},
		registers: map[value]value{}, terms: map[value]term{}, quotients: map[value]fraction{},
	}
	if pass != nil {
		l.listing = &Listing{Block: l.block}
	}
	if l.translate(); l.block.Exit.Kind == ir.Fail {
		return nil
	}
	s.DropDeadWrites(l.block)
	l.tracer.Finish(l.block)
	s.passed("patterns", l.block)
	if pass != nil && !pass(l.listing) || !l.block.Hoist() {
		return nil
	}
	s.passed("hoist", l.block)
	return l.block
}

// guessing says whether the block may check anything more. Loads that watch
// other waves must stay in order, and checks are moved.
func (l *lifter) guessing() bool { return l.tracer != nil && !l.block.Polls }

// advance moves on from an instruction of so many bytes.
func (l *lifter) advance(size int) {
	last := l.pc
	l.pc += uint64(size)
	if t := l.tracer; t != nil {
		if t.lifted[last] = true; t.to != 0 {
			l.pc, t.to = t.to, 0
		}
		if t.lifted[l.pc] && !l.ended {
			l.exit(ir.Exit{Kind: ir.Jump, Next: l.pc})
		}
	}
}

// goTo ends the block with a jump or, in a trace, goes on there.
func (l *lifter) goTo(pc uint64) {
	if l.guessing() && pc != 0 {
		l.tracer.to = pc
	} else {
		l.exit(ir.Exit{Kind: ir.Jump, Next: pc})
	}
}

// speculated gives a value as a constant, in a trace in which it seems to be one.
func (l *lifter) speculated(kind guess.Kind, v value) value {
	if !l.guessing() {
		return v
	}
	if !v.Uniform {
		return l.speculatedRegister(v, math.MaxUint32)
	}
	c := l.tracer.Speculate(l.pc, kind, v)
	l.replace(v, c)
	return c
}

// speculatedRegister is speculated for what a vector register held on entry, if that is no more than a limit.
func (l *lifter) speculatedRegister(v value, limit uint32) value {
	if !l.guessing() || v.Op != ir.GetVector {
		return v
	}
	if l.tracer.registers[v] == nil {
		l.tracer.registers[v] = l.tracer.SpeculateRegister(l.pc, v, l.exec(), limit)
	}
	return l.tracer.registers[v]
}

// speculatedLanes is speculated for a value that differs from lane to lane, but not from wave to wave.
func (l *lifter) speculatedLanes(v value) value {
	if !l.guessing() || l.exec().Op != ir.Const {
		return v
	}
	return l.tracer.SpeculateLanes(l.pc, v)
}

// replace notes that one uniform value has been found to equal another.
func (l *lifter) replace(v, by value) {
	for word := range l.scalars {
		if l.scalars[word] == v {
			l.scalars[word] = by
		}
	}
}

// settleExec tries to go on under an EXEC that has been written: that takes all
// lanes, or those that the block has had so far. It says whether it can.
func (l *lifter) settleExec() bool {
	if l.tracer == nil {
		return false
	}
	want := l.active
	if want == nil {
		want = l.Long(l.AllLanes())
	}
	if !l.guessExec(want) {
		return false
	}
	l.active = want
	return true
}

// guessExec says whether the block may take EXEC to be as wanted.
func (l *lifter) guessExec(want value) bool {
	mask := l.laneMask(wave.Exec)
	if mask == want || !l.guessing() {
		return mask == want
	}
	is, known := l.tracer.Uniform(mask)
	wanted, _ := l.tracer.Uniform(want)
	var outcome uint64
	if is == wanted {
		outcome = 1 + min(wanted, 1)
	}
	if !known || !l.tracer.Steady(l.pc, guess.Mask, outcome) || outcome == 0 {
		return false
	}
	if l.active != nil && l.active.Op == ir.Const {
		l.RequireMask(mask, want)
	} else {
		l.Require(l.Eq(mask, want))
	}
	for i, half := range []value{l.Lo(want), l.Hi(want)}[:l.Lanes/32] {
		l.replace(l.scalars[wave.Exec+i], half)
	}
	return true
}

// branchOnExec is a branch that is taken if any lane is active, or if none is.
func (l *lifter) branchOnExec(ifAny bool) {
	taken := func() value { return l.Xor(l.anyLane(wave.Exec), l.Bool(!ifAny)) }
	if !l.guessing() {
		l.branch(taken())
		return
	}
	// A loop's last branch is left as it is, and so is one after which EXEC would split the block.
	mask, known := l.tracer.Uniform(l.laneMask(wave.Exec))
	switch backward := l.branchTarget() <= l.pc; {
	case !known, backward && (ifAny || mask == 0):
	case !l.changed[wave.Exec] && !l.changed[wave.Exec+1], mask == 0 && l.guessExec(l.Long(0)), mask != 0 && l.settleExec():
		l.branch(l.speculated(guess.Direction, taken()))
		return
	}
	l.exit(ir.Exit{Kind: ir.Branch, Value: taken(), Taken: l.branchTarget(), Next: l.next()})
}
