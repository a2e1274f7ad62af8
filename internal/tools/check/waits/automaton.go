// Package waits finds registers and LDS that are used before the wait that covers
// their load. It follows each wave's counters, taking every instruction to be as
// slow as the hardware allows.
package waits

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// pending is an instruction that may not have completed.
type pending struct {
	pc      uint64
	counter isa.Counter
	inOrder bool
	later   int // how many that complete after it have been issued
	route   Route
	writes  []lift.Register
	// half says that it fills only half a register, and high which.
	half, high bool
}

// Automaton numbers the sets of pending instructions that a kernel's waves get
// into. State zero has none. What a block does to a state is worked out once.
type Automaton struct {
	arch   isa.Arch
	mu     sync.Mutex
	states [][]pending
	known  map[string]uint32
}

// NewAutomaton starts one for a kernel.
func NewAutomaton(arch isa.Arch) *Automaton {
	return &Automaton{arch: arch, states: [][]pending{nil}, known: map[string]uint32{"": 0}}
}

// Hazard is an instruction that uses a register too soon.
type Hazard struct {
	PC, Load   uint64
	Register   lift.Register
	Overwrites bool
	Counter    string
	Left       int // the wait that would do
}

// Unfinished says how many writes to LDS, by each route, are pending at an instruction.
type Unfinished struct {
	PC     uint64
	Writes [NoRoute]int
}

// Transition is what a block does to a state.
type Transition struct {
	To      uint32
	Hazards []Hazard
	// Unfinished lists the barriers, and the accesses to LDS, that pending writes could affect.
	Unfinished []Unfinished
}

// Quiet says that there is nothing to the transition but its state.
func (t *Transition) Quiet() bool { return len(t.Hazards)+len(t.Unfinished) == 0 }

// Block is an Automaton's view of some instructions.
type Block struct {
	automaton    *Automaton
	instructions []lift.Instruction
	transitions  sync.Map // by state
}

// Block prepares for a block's instructions.
func (a *Automaton) Block(instructions []lift.Instruction) *Block {
	return &Block{automaton: a, instructions: instructions}
}

// From is the block's transition from a state.
func (b *Block) From(state uint32) *Transition {
	if t, ok := b.transitions.Load(state); ok {
		return t.(*Transition)
	}
	a, t := b.automaton, new(Transition)
	a.mu.Lock()
	defer a.mu.Unlock()
	list := slices.Clone(a.states[state])
	for i := range b.instructions {
		list = a.step(list, &b.instructions[i], t)
	}
	t.To = a.number(list)
	b.transitions.Store(state, t)
	return t
}

func (a *Automaton) number(list []pending) uint32 {
	var key strings.Builder
	for _, p := range list {
		fmt.Fprint(&key, p.pc, p.later, p.writes)
	}
	n, ok := a.known[key.String()]
	if !ok {
		n = uint32(len(a.states))
		a.states, a.known[key.String()] = append(a.states, list), n
	}
	return n
}

func (a *Automaton) step(list []pending, in *lift.Instruction, t *Transition) []pending {
	for _, w := range in.Waits() {
		list = slices.DeleteFunc(list, func(p pending) bool { return p.counter == w.Counter && p.later >= w.Left })
	}
	next := pending{pc: in.PC, route: RouteOf(&in.Inst), writes: in.Writes}
	next.counter, next.inOrder = in.Counter()
	next.half, next.high = in.Is(isa.D16) && len(in.Writes) == 1, in.Is(isa.D16High)
	unfinished := Unfinished{PC: in.PC}
	for i := range list {
		p := &list[i]
		if h, ok := a.hazard(p, in, &next); ok {
			t.Hazards, p.writes = append(t.Hazards, h), nil
		}
		if p.route == FromMemory && in.Unit == isa.DataShare || p.route != NoRoute && in.Barrier.Signals() {
			unfinished.Writes[p.route]++
		}
		// A flat instruction raises both counters. Only its loads counter is followed.
		if p.inOrder && next.inOrder && (p.counter == next.counter || p.counter == isa.SharedCounter && in.Format == isa.FLAT) {
			p.later++
		}
	}
	if unfinished.Writes != [NoRoute]int{} {
		t.Unfinished = append(t.Unfinished, unfinished)
	}
	if next.counter != isa.NoCounter {
		list = append(list, next)
	}
	return slices.DeleteFunc(list, func(p pending) bool {
		return p.later >= p.counter.Capacity(a.arch) || len(p.writes) == 0 && p.route == NoRoute
	})
}

func (a *Automaton) hazard(p *pending, in *lift.Instruction, next *pending) (Hazard, bool) {
	// Loads that complete in order may share a destination, or each fill half of it.
	queued := p.inOrder && next.inOrder && p.counter == next.counter
	for _, r := range p.writes {
		reads, writes := slices.Contains(in.Reads, r), slices.Contains(in.Writes, r)
		if queued && writes && in.Is(isa.D16) || p.half && usesOtherHalf(&in.Inst, r, p.high) {
			continue
		}
		if reads || writes && !queued {
			return Hazard{in.PC, p.pc, r, !reads, p.counter.Name(a.arch), p.later}, true
		}
	}
	return Hazard{}, false
}

// usesOtherHalf says whether an instruction names only the other 16 bits of a register.
func usesOtherHalf(in *isa.Inst, r lift.Register, high bool) bool {
	names := func(o isa.Operand) bool { return o.Kind == isa.VGPR && r.Index-uint32(o.Index) < uint32(o.Dwords) }
	if !in.Is(isa.MayUseHalves) || in.Format == isa.VOP3P || names(in.Addr) {
		return false
	}
	return !slices.ContainsFunc(append([]isa.Operand{in.Dst, in.Data}, in.Src[:]...), func(o isa.Operand) bool {
		return names(o) && (o.High || in.Is(isa.D16High)) == high
	})
}
