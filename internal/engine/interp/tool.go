package interp

import (
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file is all that tools see of a running wave.

// MaxTools is how many tools can observe one dispatch.
const MaxTools = 4

// Tool is what one tool keeps in a Machine.
type Tool struct {
	Watcher any
	// Tallies must hold every counter that one of the tool's ir.Tally names.
	Tallies []uint64
}

// Probe is the function of an ir.Probe. The call's first argument is its condition.
type Probe func(c Call)

// Consult is the function of an ir.Consult. Its first argument is its condition too. It says whether the block may go on.
type Consult func(c Call) bool

// Call is one call of a tool: its arguments and results, and which wave makes it. It is valid until the tool returns.
type Call struct {
	m  *Machine
	op *Operation
}

// CallsTool says whether the operation is a probe or a consultation.
func (s *Operation) CallsTool() bool { return s.probe != nil || s.consult != nil }

// CallTool makes such an operation, whose condition holds. It says whether the block may go on.
func (m *Machine) CallTool(s *Operation) bool {
	if s.probe == nil {
		return s.consult(Call{m, s})
	}
	s.probe(Call{m, s})
	return true
}

// Watcher is what the tool has given for this host thread.
func (c Call) Watcher() any { return c.m.Tools[c.op.Value.Imm].Watcher }

// Wave is the number of the wave in its group.
func (c Call) Wave() int { return c.m.Wave.Number() }

// Uniform is the uniform argument i.
func (c Call) Uniform(i int) uint64 { return c.m.uniform(&c.op.In[i]) }

// Argument is the I32 argument i: an element for each lane or, if it is uniform, one.
func (c Call) Argument(i int) []uint32 { return c.m.view(&c.op.In[i][0]).words }

// Results is how many results the call has.
func (c Call) Results() int { return len(c.op.Out) }

// Result is where result i goes.
func (c Call) Result(i int) []uint32 { return c.m.output(&c.op.Out[i][0]) }

// Locate fills a, for a call whose arguments begin as those of the access v do.
func (c Call) Locate(a *Addresses, v *ir.Value) {
	a.Access, a.Call, a.Op, a.High = v.Aux.(*ir.Access), c, v.Op, nil
	a.Mask = c.Uniform(ir.ArgMask) & wave.AllLanes(c.m.Lanes)
	a.Base, a.Low = c.Uniform(ir.ArgBase), c.Argument(ir.ArgLow)
	if a.Limited {
		a.Limit = int64(c.Uniform(ir.ArgLimit))
	}
	a.alike, a.sign, a.shift = ^(len(a.Low) - 1), 0, uint64(a.Shift)
	if c.op.In[ir.ArgHigh][0].Varying {
		a.High, a.shift = c.Argument(ir.ArgHigh), 0
	} else if a.Signed {
		a.sign = 1 << 31
	}
}

// Bounds gives a machine tighter bounds than those of its address space. With
// them, a bad access is no fault: its loads give zero and its stores do nothing.
type Bounds interface {
	// Narrow gives the part of r around an address that may be used unseen, or nil.
	Narrow(r *vm.Region, address uint64) *vm.Region
	// Inspect is shown each access that may leave such a part, or shared or
	// private memory, before it is made. It may be shown any other too.
	Inspect(a *Addresses)
}

// Addresses is where the lanes of one access go.
type Addresses struct {
	*ir.Access
	Call      Call // that located them
	Op        ir.Op
	Mask      uint64
	Base      uint64
	Limit     int64
	Low, High []uint32 // one element if all lanes have the same; High is nil for zero

	// These keep At so short that it is inlined in the tools' loops.
	alike       int    // the bits of a lane's number that do not matter to Low
	sign, shift uint64 // the sign bit of Low, if it has one, and how far it is shifted
}

// At is a lane's address, before the offsets of its elements.
func (a *Addresses) At(lane int) uint64 {
	offset := uint64(a.Low[lane&^a.alike])
	if a.High != nil {
		offset |= uint64(a.High[lane]) << 32
	}
	return a.Base + (offset^a.sign-a.sign)<<(a.shift&63)
}

// Gather gives each active lane's address plus a bias, in the lanes' order, and says whether none is above a limit.
func (a *Addresses) Gather(to *[64]uint32, bias uint64, limit uint32) bool {
	highest := uint64(0)
	if a.High == nil && a.Mask == wave.AllLanes(len(a.Low)) && len(a.Low) > 1 {
		sign, shift := a.sign, a.shift&63
		bias += a.Base - sign<<shift
		for lane, low := range a.Low {
			at := (uint64(low)^sign)<<shift + bias
			to[lane&63], highest = uint32(at), max(highest, at)
		}
		return highest <= uint64(limit)
	}
	for i, mask := 0, a.Mask; mask != 0; i, mask = i+1, mask&(mask-1) {
		at := a.At(bits.TrailingZeros64(mask)) + bias
		to[i&63], highest = uint32(at), max(highest, at)
	}
	return highest <= uint64(limit)
}

// Skips says whether a lane's element at an offset is past the access's limit.
func (a *Addresses) Skips(lane int, offset int32) bool {
	return a.Limited && int64(a.Low[lane&^a.alike])+int64(offset)+int64(a.Size) > a.Limit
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

// InScratch says whether some bytes of global memory are the group's scratch, reached through its plain address.
func (a *Addresses) InScratch(address, size uint64) bool {
	m := a.Call.m
	return uint32(address>>32) == m.BackingWindow && uint64(uint32(address))+size <= uint64(len(m.Backing))
}

// InBounds says whether the access may use some bytes of global memory, by the machine's Bounds.
func (a *Addresses) InBounds(address, size uint64) bool {
	r := a.Call.m.Region(address)
	return r != nil && address-r.Base+size <= r.Size && (a.Op == ir.Load || !r.ReadOnly)
}

// boundedAccess is access for a machine with Bounds.
func (m *Machine) boundedAccess(s *Operation) {
	call := Call{m, s}
	call.Locate(&m.inspected, s.Value)
	m.Bounds.Inspect(&m.inspected)
	for i := range s.Out {
		clear(call.Result(i))
	}
	// The bounds may allow a word that only begins within LDS, so the rest of that word must be there.
	exact := m.Shared
	m.Shared = exact[:min((len(exact)+3)&^3, cap(exact))]
	_ = m.access(s) // Inspect has seen whatever fails
	m.Shared = exact
}
