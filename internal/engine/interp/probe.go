package interp

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/gpu/memory"
)

// This file is how tools see a running wave.

// Probe is the call of an ir.Probe. The step's first argument is its condition.
type Probe func(m *Machine, s *Step)

// Consult is the call of an ir.Consult. It says whether the block may go on.
type Consult func(m *Machine, s *Step) bool

// Guard gives a machine tighter bounds than those of its address space. With
// one, a bad access is no fault: its loads give zero and its stores do nothing.
type Guard interface {
	// Narrow gives the part of r around an address that may be used unseen, or nil.
	Narrow(r *memory.Region, address uint64) *memory.Region
	// Inspect is shown each access that may leave such a part, or shared or
	// private memory, before it is made. It may be shown any other too.
	Inspect(a *Addresses)
}

// Addresses is where the lanes of one access go.
type Addresses struct {
	*ir.Access
	Step      *Step // the one given to Locate
	Op        ir.Op
	Mask      uint64
	Base      uint64
	Limit     int64
	Low, High []uint32 // one element if all lanes have the same; High is nil for zero
}

// At is a lane's address, before the offsets of its elements.
func (a *Addresses) At(lane int) uint64 {
	low := a.Low[min(lane, len(a.Low)-1)]
	switch {
	case a.High != nil:
		return a.Base + (uint64(a.High[lane])<<32 | uint64(low))
	case a.Signed:
		return a.Base + uint64(int32(low))<<a.Shift
	}
	return a.Base + uint64(low)<<a.Shift
}

// Skips says whether a lane's element at an offset is past the access's limit.
func (a *Addresses) Skips(lane int, offset int32) bool {
	return a.Limited && int64(a.Low[min(lane, len(a.Low)-1)])+int64(offset)+int64(a.Size) > a.Limit
}

// Length is how many of a lane's bytes are within the access's limit.
func (a *Addresses) Length(lane int) (size uint32) {
	for _, offset := range a.Offsets {
		if !a.Skips(lane, offset) {
			size += uint32(a.Size)
		}
	}
	return size
}

// Locate fills a from a step whose arguments begin as those of the access v do.
func (m *Machine) Locate(a *Addresses, s *Step, v *ir.Value) {
	a.Access, a.Step, a.Op, a.High = v.Aux.(*ir.Access), s, v.Op, nil
	a.Mask = m.Uniform(s, ir.ArgMask) & (^uint64(0) >> (64 - m.Lanes))
	a.Base, a.Low = m.Uniform(s, ir.ArgBase), m.Argument(s, ir.ArgLow)
	if a.Limited {
		a.Limit = int64(m.Uniform(s, ir.ArgLimit))
	}
	if s.In[ir.ArgHigh][0].Varying {
		a.High = m.Argument(s, ir.ArgHigh)
	}
}

// Uniform is a step's uniform argument i.
func (m *Machine) Uniform(s *Step, i int) uint64 {
	return uint64(m.word(&s.In[i][0])) | uint64(m.word(&s.In[i][1]))<<32
}

func (m *Machine) word(w *Word) uint32 {
	switch w.Area {
	case InFrame:
		return m.Frame[w.At]
	case InWave:
		return m.Wave[w.At]
	}
	return w.At
}

// Argument is a step's I32 argument i: an element for each lane or, if it is uniform, one.
func (m *Machine) Argument(s *Step, i int) []uint32 { return m.view(&s.In[i][0]).words }

// Result is where a step's result i goes.
func (m *Machine) Result(s *Step, i int) []uint32 { return m.output(&s.Out[i][0]) }

// guardedAccess is access for a machine with a Guard.
func (m *Machine) guardedAccess(s *Step) {
	m.Locate(&m.inspected, s, s.Value)
	m.Guard.Inspect(&m.inspected)
	for i := range s.Out {
		clear(m.Result(s, i))
	}
	// The guard may allow a word that only begins within LDS, so the rest of that word must be there.
	exact := m.Shared
	m.Shared = exact[:min((len(exact)+3)&^3, cap(exact))]
	_ = m.access(s) // the guard has seen whatever fails
	m.Shared = exact
}
