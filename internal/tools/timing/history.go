package timing

import (
	"math"
	"slices"
)

// history is what a GPU's earlier work has left in its caches.
type history struct {
	uses []use // the latest last
	// These count the bytes that have passed through one L2, and through the L3.
	throughL2, throughL3 float64
}

// use is a range that some work has used, and the history's counts from before that work.
type use struct {
	extent
	beforeL2, beforeL3 float64
	// onDie is the part of it that each die has used. A dispatch of the same layout has each use the same part again.
	onDie  float64
	layout layout
}

// maxUses is how many ranges are remembered.
const maxUses = 256

// add notes some work, by the ranges that it has used, and the bytes that it has passed through one L2 and through the L3.
func (h *history) add(used []use, throughL2, throughL3 float64) {
	for _, e := range used {
		e.beforeL2, e.beforeL3 = h.throughL2, h.throughL3
		h.uses = slices.DeleteFunc(h.uses, func(u use) bool { return e.low <= u.low && u.high <= e.high })
		h.uses = append(h.uses, e)
	}
	h.uses = h.uses[max(0, len(h.uses)-maxUses):]
	h.throughL2, h.throughL3 = h.throughL2+throughL2, h.throughL3+throughL3
}

// warmth gives the parts of a range that are still in the L2 and in the L3.
func (h *history) warmth(e extent, p *plan) (inL2, inL3 float64) {
	left := 1.0
	for _, u := range slices.Backward(h.uses) {
		if u.low >= e.high || e.low >= u.high {
			continue
		}
		part := min(left, float64(min(u.high, e.high)-max(u.low, e.low))/e.length())
		switch kept := part * survivors(h.throughL2-u.beforeL2, float64(p.L2KiB<<10)); {
		case p.Dies > 1 && u.written: // another die may read it, so it has left the L2
		case u.layout == p.layout:
			inL2 += kept
		default:
			inL2 += kept * u.onDie
		}
		inL3, left = inL3+part*survivors(h.throughL3-u.beforeL3, float64(p.L3KiB<<10)), left-part
	}
	return inL2, inL3
}

// survivors is the part of some lines that a cache keeps while so many bytes pass through it.
func survivors(bytes, room float64) float64 {
	const steepness = 4 // as the bandwidth of streams falls once they outgrow the MI300A's L3
	return math.Pow(min(1, room/max(bytes, 1)), steepness)
}
