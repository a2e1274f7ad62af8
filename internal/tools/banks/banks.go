// Package banks works out how many cycles an access to LDS takes. In a cycle each bank gives one word, to any
// number of lanes. A wave goes in phases, each of as many lanes as could use every bank once.
package banks

import (
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// Rules is a target's rules, and the memory with which one goroutine applies them.
type Rules struct {
	Count int
	// crossed says that a phase of a 16-byte read takes four lanes from each of two rows.
	crossed bool

	words [64][maxPhaseLanes]uint32 // those that each bank gives in the phase under way
}

const maxPhaseLanes = 64

// Follow takes the rules of a target.
func (b *Rules) Follow(arch isa.Arch) {
	b.Count, b.crossed = 32, arch.Has(isa.CrossedLDSRows)
	if arch.Has(isa.LDSBanks64) {
		b.Count = 64
	}
}

// Cost is the cycles that some lanes take, and how many of those are due to conflicts.
func (b *Rules) Cost(at *engine.Addresses, lanes uint64) (cycles, conflicts uint64) {
	from, to := at.Span()
	low, size := uint64(from), uint32(to-from)
	width := b.Count >> bits.Len32((size-1)/4) // lanes a phase
	for phase := range 64 / width {
		mask := wave.AllLanes(width) << (phase * width)
		if b.crossed && size == 16 && at.Op == ir.Load {
			mask = (0xf<<(phase%4*4) | 0xf<<(16+(phase%4^1)*4)) << (phase / 4 * 32)
		}
		if mask &= lanes; mask == 0 {
			continue
		}
		var load [64]uint8
		busiest := uint8(0)
		for ; at.Op == ir.Atomic && size == 4 && mask != 0; mask &= mask - 1 { // no two lanes share a word
			bank := uint32(at.At(bits.TrailingZeros64(mask))+low) / 4 & uint32(b.Count-1) % 64
			load[bank]++
			busiest = max(busiest, load[bank])
		}
		for ; mask != 0; mask &= mask - 1 {
			address := uint32(at.At(bits.TrailingZeros64(mask)) + low)
			for word := address / 4; word <= (address+size-1)/4; word++ {
				if bank := word & uint32(b.Count-1) % 64; at.Op == ir.Atomic || !slices.Contains(b.words[bank][:load[bank]], word) {
					b.words[bank][load[bank]%maxPhaseLanes] = word
					load[bank]++
					busiest = max(busiest, load[bank])
				}
			}
		}
		cycles, conflicts = cycles+uint64(busiest), conflicts+uint64(busiest)-1
	}
	return cycles, conflicts
}

// PatternCost is Cost for an access that has a Pattern, at an anchor. Moving all lanes by whole words does not change it.
func (b *Rules) PatternCost(access *ir.Value, anchor uint32) (cycles, conflicts uint64) {
	at := engine.Addresses{Access: access.Aux.(*ir.Access), Op: access.Op}
	for _, offset := range at.Pattern {
		at.Low = append(at.Low, anchor+uint32(offset))
	}
	return b.Cost(&at, wave.AllLanes(len(at.Low)))
}
