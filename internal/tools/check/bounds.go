package check

import (
	"fmt"
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// This file makes a watcher an engine.Bounds. The engine checks every access anyway,
// so all it takes is to give the engine the buffers' exact sizes.

// Narrow implements engine.Bounds.
func (w *watcher) Narrow(r *vm.Region, address uint64) *vm.Region {
	switch b := w.heap.owner(r, address); {
	case b == nil:
		if r = w.allowed(r, address); r != nil {
			w.noteUse(r)
		}
		return r
	case !b.holds(address) || b.freed.Load() != nil:
	case b.exact == nil:
		return r.Part(b.base, b.size)
	default:
		return b.exact
	}
	return nil
}

// stray is an access that is not allowed.
type stray struct {
	kind          finding.Kind
	address, size uint64
	write         bool
	common        int64   // see finding.Access.Address
	buffer        *buffer // that it was meant for, if any is near
	why           string  // if there is none
	faults        bool    // on the hardware too
}

// nearby is how far from a buffer an access is taken to be meant for it.
const nearby = 1 << 20

// examine says what is wrong with an access to global memory.
func (r *run) examine(address, size uint64, write bool) (s stray, bad bool) {
	s = stray{kind: finding.OutOfBounds, address: address, size: size, write: write}
	region := r.space.Find(address)
	if r.dispatch != nil && region != nil && !region.Allows(r.gpuIndex(), write) {
		if !region.Allows(r.gpuIndex(), false) { // it may well be within its buffer
			s.kind = finding.Fault
		}
		s.faults, s.why = true, report.Address(r.space, r.gpuIndex(), address)
		return s, true
	}
	if s.faults = region == nil; !s.faults {
		s.buffer = r.heap.owner(region, address)
	}
	unlent := !s.faults && s.buffer == nil && r.allowed(region, address) == nil
	if s.faults || unlent {
		below, above := r.heap.around(address)
		past, before := uint64(nearby), uint64(nearby)
		if below != nil {
			past = address - min(address, below.base+below.size)
		}
		if above != nil {
			before = above.base - address
		}
		if near := map[bool]uint64{false: nearby, true: page}[unlent]; past < near && past <= before {
			s.buffer = below
		} else if before < near {
			s.buffer = above
		}
	} else if s.buffer == nil {
		if s.faults = r.space.Find(address+size-1) == nil; !s.faults {
			return s, false
		}
	}
	switch b := s.buffer; {
	case b == nil && unlent:
		s.why = "in host memory that is not registered"
	case b == nil:
		s.why = report.Address(r.space, r.gpuIndex(), address)
	case b.holds(address) && b.freed.Load() != nil:
		s.kind = finding.UseAfterFree
	case b.holds(address) && (b.holds(address+size-1) || r.heap.continues(b)):
		return s, false
	}
	return s, true
}

// commonAddress gives the address that all active lanes of an access have, or zero if they differ.
// The addresses of LDS and scratch are signed, so that those before the start are negative.
func commonAddress(at *engine.Addresses) int64 {
	address := at.At(bits.TrailingZeros64(at.Mask))
	for mask := at.Mask; mask != 0; mask &= mask - 1 {
		if at.At(bits.TrailingZeros64(mask)) != address {
			return 0
		}
	}
	if at.Space == ir.Shared || at.Space == ir.Private {
		return int64(int32(address))
	}
	return int64(address)
}

// Inspect implements engine.Bounds.
func (w *watcher) Inspect(at *engine.Addresses) {
	var first stray
	var lanes uint64
	low, high := at.Span()
	for mask := at.Mask; mask != 0; mask &= mask - 1 {
		lane, size := bits.TrailingZeros64(mask), uint64(high-low)
		if at.Limited {
			size = uint64(at.Length(lane))
		}
		if s, bad := w.examineLane(at, lane, flatten(at.Space, at.At(lane)+uint64(low)), size); bad && !w.widened(at, lane, &s) {
			if lanes == 0 {
				first = s
			}
			lanes |= 1 << lane
		}
		if len(at.Low) == 1 && at.High == nil && !mayBeWidened(at) { // they are all alike
			if lanes != 0 {
				lanes = at.Mask
			}
			break
		}
	}
	if lanes == 0 {
		return
	}
	// A flat address in LDS or scratch is of no use to a rule: the start of its aperture is a multiple of everything.
	if at.Space == ir.Shared || at.Space == ir.Private || w.local(first.address) == nil {
		first.common = commonAddress(at)
	}
	w.wave = at.Call.Wave()
	w.reportStray(first, at.PC, w.lane(lanes), bits.OnesCount64(lanes))
}

func (w *watcher) examineLane(at *engine.Addresses, lane int, address, size uint64) (stray, bool) {
	s := stray{kind: finding.OutOfBounds, address: address, size: size, write: at.Op != ir.Load, buffer: w.local(address)}
	switch b := s.buffer; {
	case size == 0:
		return s, false
	case b != nil:
		// The engine may have joined loads from LDS that are far apart.
		for _, offset := range at.Offsets {
			s.address = flatten(at.Space, at.At(lane)+uint64(offset))
			if s.size = min(size, uint64(at.Size*len(at.Offsets))); !b.holds(s.address) || !b.holds(s.address+uint64(at.Size)-1) {
				return s, true
			}
		}
		return s, false
	case at.InScratch(address, size):
		return s, false
	case at.Op == ir.Atomic && address%size != 0:
		s.why, s.faults = "which an atomic instruction needs to be aligned", true
		return s, true
	}
	if at.InBounds(address, size) {
		return s, false
	}
	if at.Op == ir.Load && at.Mask == 1 && len(at.Low) == 1 && size == 4 {
		size = 1 // a scalar load fetches a whole word for the sake of any byte of it
	}
	return w.examine(address, size, s.write)
}

func (r *run) reportStray(s stray, pc uint64, who *thread, count int) {
	if !r.Tools[s.kind] && !s.faults {
		return
	}
	key := findingKey{kind: s.kind, at: r.where(pc).by(who)}
	describe := func() *finding.Finding {
		f := r.finding(s.kind, pc, who, fmt.Sprintf("%s %s %s", verb(s.write), report.Count(s.size, "byte"), s.describe()))
		if b := s.buffer; b != nil {
			f.Buffer, f.Related = b.at(s.address), b.history()
			if b.space != global {
				f.Buffer.Offset = int64(int32(s.address - b.base))
			}
		}
		return f
	}
	if !r.suppresses(s.access(), key, describe) {
		r.count(key, count, describe)
	}
}

func (s *stray) access() finding.Access {
	in := global
	if s.buffer != nil {
		in = s.buffer.space
	}
	return finding.Access{Space: in.String(), Write: s.write, Address: s.common}
}

// ruleAt is a rule, and a place at which it may hold.
type ruleAt struct {
	rule *finding.Rule
	key  findingKey
}

// suppresses says whether a rule leaves out one access. The place's other accesses can still make a finding.
func (c *Checker) suppresses(a finding.Access, key findingKey, describe func() *finding.Finding) bool {
	for i := range c.Rules {
		if rule := &c.Rules[i]; rule.Picks(a) {
			holds, known := c.rulesHeld.Load(ruleAt{rule, key})
			if !known {
				holds = c.found.Suppress(rule, describe())
				c.rulesHeld.Store(ruleAt{rule, key}, holds)
			}
			if holds.(bool) {
				return true
			}
		}
	}
	return false
}

func (s *stray) describe() string {
	b := s.buffer
	if b == nil {
		return fmt.Sprintf("at address %#x, %s", s.address, s.why)
	}
	what := [...]string{global: "a %d-byte buffer", lds: "its group's %d bytes of LDS", scratch: "its %d bytes of scratch"}[b.space]
	if what = fmt.Sprintf(what, b.size); b.name != "" {
		what = fmt.Sprintf("the %d-byte %s variable %s", b.size, [...]string{global: "device", lds: "shared", scratch: "local"}[b.space], codeobject.Demangle(b.name))
	}
	switch {
	case s.kind == finding.UseAfterFree:
		return "of " + what + " that has been freed"
	case b.holds(s.address):
		return "across the end of " + what
	case s.address < b.base || b.space != global && int32(s.address) < 0:
		return "before the start of " + what
	}
	return "past the end of " + what
}
