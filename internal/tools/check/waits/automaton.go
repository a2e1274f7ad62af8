// Package waits finds registers and LDS that are used before the wait that covers
// their load. It follows each wave's counters, taking every instruction to be as
// slow as the hardware allows.
package waits

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// pending is an instruction that may not have completed.
type pending struct {
	cfg.Pending
	pc     uint64
	route  Route
	writes []lift.Register
}

// Automaton numbers the sets of pending instructions that a kernel's waves get
// into. State zero has none. What a block does to a state is worked out once.
type Automaton struct {
	arch   isa.Arch
	mu     sync.Mutex
	states [][]pending
	known  map[string]uint32
	// arrivals holds, for the address of each block, the first few states that waves have come to it in.
	arrivals map[uint64][]uint32
}

// NewAutomaton starts one for a kernel.
func NewAutomaton(arch isa.Arch) *Automaton {
	return &Automaton{arch: arch, states: [][]pending{nil}, known: map[string]uint32{"": 0}, arrivals: map[uint64][]uint32{}}
}

// EarlyUse is an instruction that uses a register too soon.
type EarlyUse struct {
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
	To    uint32
	Early []EarlyUse
	// Unfinished lists the barriers, and the accesses to LDS, that pending writes could affect.
	Unfinished []Unfinished
}

// Quiet says that there is nothing to the transition but its state.
func (t *Transition) Quiet() bool { return len(t.Early)+len(t.Unfinished) == 0 }

// Block is an Automaton's view of some instructions.
type Block struct {
	automaton    *Automaton
	pc           uint64
	instructions []lift.Instruction
	transitions  sync.Map // by state
}

// Block prepares for a block's instructions.
func (a *Automaton) Block(instructions []lift.Instruction) *Block {
	b := &Block{automaton: a, instructions: instructions}
	if len(instructions) > 0 {
		b.pc = instructions[0].PC
	}
	return b
}

// mostForeseen is how many states a block's code tests for.
const mostForeseen = 6

// Arrive is From, for a state that a wave has come to the block in.
func (b *Block) Arrive(state uint32) *Transition {
	if t, ok := b.transitions.Load(state); ok {
		return t.(*Transition)
	}
	b.automaton.arrive(b.pc, state)
	return b.From(state)
}

func (a *Automaton) arrive(pc uint64, state uint32) []uint32 {
	a.mu.Lock()
	defer a.mu.Unlock()
	if seen := a.arrivals[pc]; len(seen) < mostForeseen && !slices.Contains(seen, state) {
		a.arrivals[pc] = append(seen, state)
	}
	return a.arrivals[pc]
}

// Foreseen lists the states that waves are likely to come to the block in, given that one has just done so.
func (b *Block) Foreseen(state uint32) []uint32 {
	likely := append([]uint32{state, b.From(state).To, 0}, b.automaton.arrive(b.pc, state)...)
	slices.Sort(likely)
	return slices.Compact(likely)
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
		fmt.Fprint(&key, p.pc, p.Later, p.writes)
	}
	n, ok := a.known[key.String()]
	if !ok {
		n = uint32(len(a.states))
		a.states, a.known[key.String()] = append(a.states, list), n
	}
	return n
}

func (a *Automaton) step(list []pending, in *lift.Instruction, t *Transition) []pending {
	if in.Again {
		return list
	}
	waits := in.Waits()
	list = slices.DeleteFunc(list, func(p pending) bool { return p.CoveredBy(waits) })
	next := pending{Pending: cfg.Issue(&in.Inst), pc: in.PC, route: RouteOf(&in.Inst), writes: in.Writes}
	unfinished := Unfinished{PC: in.PC}
	for i := range list {
		p := &list[i]
		if h, ok := a.earlyUse(p, in, &next); ok {
			t.Early, p.writes = append(t.Early, h), nil
		}
		if p.route != NoRoute && (p.route != FromRegisters && in.Unit == isa.DataShare || in.Barrier.Signals() && !in.UsesOtherBarrier()) {
			unfinished.Writes[p.route]++
		}
		if p.Precede(&next.Pending, a.arch) {
			p.writes, p.route = nil, NoRoute
		}
	}
	if unfinished.Writes != [NoRoute]int{} {
		t.Unfinished = append(t.Unfinished, unfinished)
	}
	if next.Counter != isa.NoCounter {
		list = append(list, next)
	}
	return slices.DeleteFunc(list, func(p pending) bool { return len(p.writes) == 0 && p.route == NoRoute })
}

func (a *Automaton) earlyUse(p *pending, in *lift.Instruction, next *pending) (EarlyUse, bool) {
	for _, r := range p.writes {
		reads, writes := slices.Contains(in.Reads, r), slices.Contains(in.Writes, r)
		if p.Conflicts(&in.Inst, &next.Pending, r.Index, reads, writes) {
			return EarlyUse{in.PC, p.pc, r, !reads, p.Counter.Name(a.arch), p.Later}, true
		}
	}
	return EarlyUse{}, false
}
