package cfg

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Pending is an instruction that has raised a counter, and is taken to be as slow as the hardware allows.
type Pending struct {
	Counter isa.Counter
	Later   int // how many that complete after it have been issued

	inOrder, flat bool
	// half says that it fills only half a register, and high which.
	half, high bool
}

// Issue gives what an instruction leaves pending. Its Counter is isa.NoCounter if that is nothing.
func Issue(in *isa.Inst) Pending {
	p := Pending{flat: in.Format == isa.FLAT, half: in.Is(isa.D16) && in.Dst.Dwords == 1, high: in.Is(isa.D16High)}
	p.Counter, p.inOrder = in.Counter()
	return p
}

// CoveredBy reports whether it must have completed after some waits.
func (p *Pending) CoveredBy(waits []isa.Wait) bool {
	for _, w := range waits {
		if w.Counter == p.Counter && p.Later >= w.Left {
			return true
		}
	}
	return false
}

// Precede notes that another instruction has been issued. It reports whether the counter is then so full that p must have completed.
func (p *Pending) Precede(next *Pending, a isa.Arch) (completed bool) {
	// A flat instruction raises both counters. Only its loads counter is followed.
	if p.inOrder && next.inOrder && (p.Counter == next.Counter || p.Counter == isa.SharedCounter && next.flat) {
		p.Later++
		return p.Later >= p.Counter.Capacity(a)
	}
	return false
}

// Conflicts reports whether an instruction, which issues next, may not yet read or write a register that p loads.
// The index is the register's number among those of its kind.
func (p *Pending) Conflicts(in *isa.Inst, next *Pending, index uint32, reads, writes bool) bool {
	// Loads that complete in order may share a destination, or each fill half of it.
	queued := p.inOrder && next.inOrder && p.Counter == next.Counter
	if queued && writes && in.Is(isa.D16) || p.half && (reads || writes) && usesOtherHalf(in, index, p.high) {
		return false
	}
	return reads || writes && !queued
}

// usesOtherHalf says whether an instruction names only the other 16 bits of a register.
func usesOtherHalf(in *isa.Inst, index uint32, high bool) bool {
	names := func(o isa.Operand) bool { return o.Kind == isa.VGPR && index%256-uint32(o.Index) < uint32(o.Dwords) }
	if !in.Is(isa.MayUseHalves) || in.Format == isa.VOP3P || names(in.Addr) {
		return false
	}
	return !slices.ContainsFunc(append([]isa.Operand{in.Dst, in.Data}, in.Src[:]...), func(o isa.Operand) bool {
		return names(o) && (o.High || in.Is(isa.D16High)) == high
	})
}

// StoresToLDS reports whether an instruction writes LDS from registers.
func StoresToLDS(in *isa.Inst) bool { return in.Space == isa.SharedSpace && in.Data.Kind != isa.None }
