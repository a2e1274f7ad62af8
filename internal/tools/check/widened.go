package check

import (
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// The hardware has no atomics of 8 or 16 bits. A compiler widens one to the aligned word around
// it: an and, an or or an xor whose operand leaves the other bytes alone, or else a load and
// then a loop of compare-and-swap. The other bytes may be past the end of the buffer, have no
// value yet, or be another thread's. So such an atomic counts as an access to the bytes that it
// changes, and the load before it is excused for the others.

// changes gives the bits of a word that a lane of an atomic may change. Its operands are a call's arguments from first on.
func changes(call engine.Call, first int, like ir.Op, lane int) uint32 {
	operand := func(i int) uint32 {
		lanes := call.Argument(first + i)
		return lanes[min(lane, len(lanes)-1)]
	}
	switch like {
	case ir.Select:
		return operand(0) ^ operand(1)
	case ir.And:
		return ^operand(0)
	case ir.Or, ir.Xor:
		return operand(0)
	}
	return ^uint32(0)
}

// mayBeWidened says whether an access is an atomic of a kind and a size that a narrower one becomes.
func mayBeWidened(at *engine.Addresses) bool {
	return at.Op == ir.Atomic && len(at.Offsets) == 1 && (at.Like == ir.Select || at.Like == ir.And || at.Like == ir.Or || at.Like == ir.Xor)
}

// widened says whether a lane's access crosses the end of its buffer only because it has been widened.
func (w *watcher) widened(at *engine.Addresses, lane int, s *stray) bool {
	b := s.buffer
	if s.kind != finding.OutOfBounds || b == nil || !b.holds(s.address) || s.size != 4 || s.address%4 != 0 {
		return false
	}
	if at.Op == ir.Load {
		return race.Opens(at.PC, w.decode)
	}
	return mayBeWidened(at) && changes(at.Call, ir.ArgData, at.Like, lane)>>(8*(b.base+b.size-s.address)) == 0
}

func (w *watcher) decode(pc uint64) (isa.Inst, bool) {
	var code [isa.MaxSize]byte
	_ = w.space.Read(pc, code[:]) // there is padding after a kernel; if not, nothing is excused
	in, err := isa.Decode(isa.Target{Arch: w.kernel.arch, Lanes: w.group.Lanes}, code[:])
	return in, err == nil
}

// narrow cuts each lane of an atomic that may be widened down to the byte or the half that it changes, if it is only one.
func (w *watcher) narrow(call engine.Call, parts []part) {
	all := w.narrowed[:0]
	for i := range parts {
		p, runs := &parts[i], all[len(all):]
		if p.space == scratch { // its runs count from the first thread's
			continue
		}
		for _, run := range p.runs {
			for lanes := run.Lanes; lanes != 0; lanes &= lanes - 1 {
				lane := bits.TrailingZeros64(lanes)
				offset, size := changedPart(changes(call, argData, w.addresses.Like, lane))
				if at := run.Of(lane) + offset; at < p.size {
					runs = span.Extend(runs, lane, at, uint32(min(size, p.size-at)))
				}
			}
		}
		p.runs, all = runs, runs
	}
}

func changedPart(changed uint32) (offset, size uint64) {
	low, high := uint64(bits.TrailingZeros32(changed)/8), uint64(3-bits.LeadingZeros32(changed)/8)
	if changed == 0 || low/2 != high/2 {
		return 0, 4
	}
	return low, high - low + 1
}

// excuseNeighbours takes a word that a loop of compare-and-swap reads for defined, if any of it is.
// Whether the part that the loop changes is defined shows when it does so.
func (w *watcher) excuseNeighbours(site *race.Site, call engine.Call) {
	if (site.Opens || site.Compares) && call.Results() == 1 {
		shadows := call.Result(0)
		for lane, shadow := range shadows {
			if shadow != ^uint32(0) {
				shadows[lane] = 0
			}
		}
	}
}
