package race

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file finds in machine code what the source had said: that a store is half of an update, or is a flag for the host.

// UpdateOf gives the address of the store that puts back, at the same place, the result of arithmetic on what a load has read. It gives zero if none follows soon.
func UpdateOf(pc uint64, load *isa.Inst, decode Decoder) uint64 {
	type derived struct {
		isa.Operand
		accumulated bool
	}
	values := []derived{{load.Dst, false}}
	from := func(operands ...isa.Operand) (any, accumulated bool) {
		for _, v := range values {
			for _, o := range operands {
				if overlap(v.Operand, o) {
					any, accumulated = true, accumulated || v.accumulated
				}
			}
		}
		return any, accumulated
	}
	for range reach {
		pc += uint64(load.Size)
		in, ok := decode(pc)
		if !ok || in.Flow != isa.Continue || in.Barrier != isa.NoBarrier {
			break
		}
		if _, accumulated := from(in.Data); accumulated && in.Access == isa.Store && samePlace(load, &in) {
			return pc
		}
		for half := &in; half != nil; half = half.Pair {
			if overlap(half.Dst, load.Addr) || overlap(half.Dst, load.Base) {
				return 0
			}
			any, accumulated := from(half.Src[:]...)
			if tied := half.Is(isa.Accumulates) && half.Flops == 2 && half.Src[2].Kind == isa.None; tied && !any {
				any, accumulated = from(half.Dst)
			}
			values = slices.DeleteFunc(values, func(v derived) bool { return v.Operand == half.Dst })
			if any && half.Access == isa.NoAccess {
				values = append(values, derived{half.Dst, accumulated || half.Is(isa.Accumulates)})
			}
		}
		pc += uint64(in.Size) - uint64(load.Size)
	}
	return 0
}

// samePlace says whether a store has the address of a load. A scalar load has no offsets for lanes, and those of its store are then zero.
func samePlace(load, store *isa.Inst) bool {
	same := func(a, b isa.Operand) bool { return a.Kind == b.Kind && a.Index == b.Index }
	return same(load.Base, store.Base) && load.Offset == store.Offset && (load.Unit == isa.ScalarMemory || same(load.Addr, store.Addr) && load.Unit == store.Unit)
}

func overlap(a, b isa.Operand) bool {
	return a.Kind != isa.None && a.Kind == b.Kind && a.Index < b.Index+uint16(b.Dwords) && b.Index < a.Index+uint16(a.Dwords)
}

// ForHost says whether a write could be one that the host is meant to poll, given the few instructions before it.
// Before gfx942 such a store looks like any other, but a wait follows it if it is volatile, and a fence comes before it if it releases.
func ForHost(pc uint64, in *isa.Inst, before []*isa.Inst, decode Decoder) bool {
	if in.Access == isa.Atomic {
		return in.MayBeSystemWide()
	}
	next, ok := decode(pc + uint64(in.Size))
	if ok && next.DrainsStores() {
		return true
	}
	return slices.ContainsFunc(before, (*isa.Inst).MayReleaseToHost)
}
