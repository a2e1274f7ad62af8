package vm

import (
	"cmp"
	"slices"
	"sync"
)

// This file lets an unmap wait for those who may be using the memory. It waits only for holds that began before it, and delays no new one.

// generation is the time between two calls of Withdraw.
type generation struct {
	number uint64
	holds  sync.RWMutex // read-locked by Hold; Settle locks it, once the generation has ended, to wait for the holders
}

// Hold keeps the Host of every region that is found valid until Release, which must come soon: unmapping waits for it.
type Hold struct {
	// A region that was found under an earlier hold is still valid if Generation is the same.
	Generation uint64
	held       *generation
}

// Release ends the hold.
func (h Hold) Release() { h.held.holds.RUnlock() }

func (s *Space) generation() *generation { return cmp.Or(s.current.Load(), &s.first) }

// Hold implements Memory.
func (s *Space) Hold() Hold {
	for {
		if g := s.generation(); g.holds.TryRLock() {
			if s.generation() == g {
				return Hold{g.number, g}
			}
			g.holds.RUnlock()
		}
	}
}

// endGeneration starts the next. The caller has locked edit.
func (s *Space) endGeneration() {
	old := s.generation()
	s.current.Store(&generation{number: old.number + 1})
	s.unsettled = append(s.unsettled, old)
}

// Settle waits until nothing uses the regions that have been withdrawn.
func (s *Space) Settle() {
	s.settle(func(holds *sync.RWMutex) bool {
		holds.Lock()
		return true
	})
}

// TrySettle is Settle if that need not wait for a holder, and says whether it was.
func (s *Space) TrySettle() bool { return s.settle((*sync.RWMutex).TryLock) }

func (s *Space) settle(lock func(*sync.RWMutex) bool) bool {
	s.edit.Lock()
	ended := slices.Clone(s.unsettled)
	s.edit.Unlock()
	if len(ended) == 0 {
		return true
	}
	for _, g := range ended {
		if !lock(&g.holds) {
			return false
		}
		g.holds.Unlock()
	}
	s.accesses.Lock()
	defer s.accesses.Unlock()
	s.edit.Lock()
	defer s.edit.Unlock()
	s.unsettled = slices.DeleteFunc(s.unsettled, func(g *generation) bool { return slices.Contains(ended, g) })
	return true
}
