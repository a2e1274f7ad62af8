package count

import (
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// banks is a target's rules for LDS. In a cycle each bank gives one word, to any
// number of lanes. A wave goes in phases, each of as many lanes as could use every bank once.
type banks struct {
	count int
	// crossed says that a phase of a 16-byte read takes four lanes from each of two rows.
	crossed bool

	words [64][maxPhaseLanes]uint32 // those that each bank gives in the phase under way
}

const maxPhaseLanes = 64

func (b *banks) follow(arch isa.Arch) {
	b.count, b.crossed = 32, arch.Has(isa.CrossedLDSRows)
	if arch.Has(isa.LDSBanks64) {
		b.count = 64
	}
}

// cost is the cycles that some lanes take, and how many of those are due to conflicts.
func (b *banks) cost(at *engine.Addresses, a *access, lanes uint64) (cycles, conflicts uint64) {
	width := b.count >> bits.Len64((a.size-1)/4) // lanes a phase
	for phase := range 64 / width {
		mask := ^uint64(0) >> (64 - width) << (phase * width)
		if b.crossed && a.size == 16 && at.Op == ir.Load {
			mask = (0xf<<(phase%4*4) | 0xf<<(16+(phase%4^1)*4)) << (phase / 4 * 32)
		}
		if mask &= lanes; mask == 0 {
			continue
		}
		var load [64]uint8
		busiest := uint8(0)
		for ; at.Op == ir.Atomic && a.size == 4 && mask != 0; mask &= mask - 1 { // no two lanes share a word
			bank := uint32(at.At(bits.TrailingZeros64(mask))+a.low) / 4 & uint32(b.count-1) % 64
			load[bank]++
			busiest = max(busiest, load[bank])
		}
		for ; mask != 0; mask &= mask - 1 {
			address := uint32(at.At(bits.TrailingZeros64(mask)) + a.low)
			for word := address / 4; word <= (address+uint32(a.size)-1)/4; word++ {
				if bank := word & uint32(b.count-1) % 64; at.Op == ir.Atomic || !slices.Contains(b.words[bank][:load[bank]], word) {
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
