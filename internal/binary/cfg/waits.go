package cfg

import (
	"cmp"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Misuse is what an instruction does before a wait that it needs.
type Misuse uint8

// The misuses.
const (
	Uses       Misuse = iota // it reads a register that is being loaded
	Overwrites               // it writes one
	Signals                  // it is a barrier, a store to LDS is pending, and LDS is used after it
	Calls                    // it calls code that is not in the graph while a register is being loaded
	Returns                  // it returns to such code
)

// MissingWait is an instruction that, on some path, comes before the wait that covers an earlier one.
type MissingWait struct {
	PC, Earlier uint64
	Misuse      Misuse
	Register    isa.Register // unless the Misuse is Signals
	Wait        isa.Wait     // the one that would do
}

// MissingWaits lists them by address. An instruction has one for each counter, whose Wait covers all that it needs of that.
func (g *Graph) MissingWaits() []MissingWait {
	s := waitSearch{walker: g.walker(), after: g.walker(), usesLDS: map[int]bool{}}
	s.guards = true
	for i := range g.Ops {
		op := &g.Ops[i]
		if op.issued.Counter == isa.NoCounter {
			continue
		}
		if op.result().Any() {
			s.followLoad(i)
		}
		if g.classes&barrier != 0 && StoresToLDS(&op.Inst) && !op.GDS {
			s.followStore(i)
		}
	}
	slices.SortStableFunc(s.found, func(a, b MissingWait) int {
		return cmp.Or(cmp.Compare(a.PC, b.PC), cmp.Compare(a.Wait.Counter, b.Wait.Counter), a.Wait.Left-b.Wait.Left)
	})
	return slices.CompactFunc(s.found, func(a, b MissingWait) bool { return a.PC == b.PC && a.Wait.Counter == b.Wait.Counter })
}

type waitSearch struct {
	*walker
	after   *walker      // for a search within a search
	usesLDS map[int]bool // by barrier
	found   []MissingWait
}

// follow calls meets for each instruction at which an earlier one may be pending. A path ends where that gives a misuse.
func (s *waitSearch) follow(first int, meets func(p *Pending, op int) (Misuse, isa.Register, bool)) {
	earlier := &s.Ops[first]
	p := earlier.issued
	add := func(op *Op, m Misuse, r isa.Register) {
		s.found = append(s.found, MissingWait{op.PC, earlier.PC, m, r, isa.Wait{Counter: p.Counter, Left: p.Later}})
	}
	s.leave = func(op *Op) {
		if loaded := earlier.result(); loaded.Any() && op.Flow == isa.Call {
			add(op, Calls, loaded.First)
		} else if loaded.Any() {
			add(op, Returns, loaded.First)
		}
	}
	s.from(first, func(t trail, i int) (trail, bool) {
		op := &s.Ops[i]
		if p.Later = t.count; p.CoveredBy(op.waits) {
			return t, false
		}
		if m, r, ok := meets(&p, i); ok {
			add(op, m, r)
			return t, false
		}
		completed := p.Precede(&op.issued, s.Target.Arch)
		t.count, t.armed = p.Later, s.active && (t.armed || op.writes(exec))
		return t, !completed
	})
}

func (s *waitSearch) followLoad(load int) {
	loaded := s.Ops[load].result()
	s.active = false // compilers wait on those paths too
	s.follow(load, func(p *Pending, i int) (Misuse, isa.Register, bool) {
		op := &s.Ops[i]
		read, written := find(op.Reads, isa.AnyRole, loaded), find(op.Writes, isa.AnyRole, loaded)
		misuse, r := Uses, read.First
		if !read.Any() {
			misuse, r = Overwrites, written.First
		}
		return misuse, r, (read.Any() || written.Any()) && p.Conflicts(&op.Inst, &op.issued, uint32(r-isa.RegVGPR), read.Any(), written.Any())
	})
}

func (s *waitSearch) followStore(store int) {
	s.active = true
	s.follow(store, func(_ *Pending, i int) (Misuse, isa.Register, bool) {
		return Signals, 0, s.Ops[i].class&barrier != 0 && s.precedesLDS(i)
	})
}

// precedesLDS reports whether an access to LDS may come between a barrier and the next.
func (s *waitSearch) precedesLDS(at int) bool {
	uses, known := s.usesLDS[at]
	if !known {
		s.after.from(at, func(t trail, i int) (trail, bool) {
			op := &s.Ops[i]
			uses = uses || op.Space == isa.SharedSpace || op.Space == isa.FlatSpace
			return t, !uses && op.class&barrier == 0
		})
		s.usesLDS[at] = uses
	}
	return uses
}

// WaitsAtOnce reports whether the code at an address waits for all loads before it does anything else, as functions that clang compiles do.
func (c Code) WaitsAtOnce(pc uint64) bool {
	pending := []Pending{{Counter: isa.LoadCounter}, {Counter: isa.SharedCounter}}
	if c.Target.Arch.Has(isa.SplitCounters) {
		pending = append(pending, Pending{Counter: isa.ScalarCounter})
	}
	for range 16 {
		in, err := c.decode(c.Fetch(pc), 0)
		if err != nil || in.Unit != isa.Sequencer || in.Flow != isa.Continue {
			break
		}
		pending, pc = slices.DeleteFunc(pending, func(p Pending) bool { return p.CoveredBy(in.waits) }), pc+uint64(in.Size)
	}
	return len(pending) == 0
}
