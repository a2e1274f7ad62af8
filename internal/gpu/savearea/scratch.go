package savearea

import (
	"errors"

	"github.com/softwave-gpu/softwave/internal/engine"
)

// Scratch is how the scratch of a queue's waves would lie in memory on a card: a slot for each, by die and shader engine.
// A debugger finds it through the queue's structure.
type Scratch struct {
	// Register is COMPUTE_TMPRING_SIZE, which gives the number of slots and their size.
	Register uint32
	// Size is that of all the slots. It is zero if no wave has scratch.
	Size uint64
	// Base is their address, which is the caller's to set.
	Base    uint64
	Offsets map[*engine.HeldWave]uint64
}

// engines is how many of a die's shader engines a control stack can name.
func (a *Area) engines() int {
	if a.Dies > 1 || a.Arch.Generation() == 10 {
		return min(a.Engines, 4)
	}
	return min(a.Engines, 8)
}

func (a *Area) slotsPerEngine(parts []part) int {
	most := 1
	for _, p := range parts {
		most = max(most, (p.waves+a.engines()-1)/a.engines())
	}
	return most
}

// Scratch lays out that of some groups, in the slots that Save will name.
func (a *Area) Scratch(groups []*engine.HeldGroup) (s Scratch, err error) {
	parts, largest := a.deal(groups), 0
	for _, g := range groups {
		largest = max(largest, len(g.Waves[0].Private))
	}
	perEngine := a.slotsPerEngine(parts)
	slots, unit, maxUnits := perEngine*a.Engines, 1024, 1<<13-1
	if a.Arch.Generation() >= 11 {
		slots, unit, maxUnits = perEngine, 256, 1<<15-1
	}
	units := (largest + unit - 1) / unit
	if largest == 0 {
		return s, nil
	} else if perEngine > 512 || slots >= 1<<12 || units > maxUnits {
		return s, errors.New("it is more than COMPUTE_TMPRING_SIZE can describe")
	}
	slotSize := uint64(units * unit)
	dieSize := uint64(perEngine*a.Engines) * slotSize
	s = Scratch{Register: uint32(slots | units<<12), Size: uint64(a.Dies) * dieSize, Offsets: map[*engine.HeldWave]uint64{}}
	for die, p := range parts {
		at := uint64(die) * dieSize
		for _, g := range p.groups {
			for _, w := range g.Waves {
				s.Offsets[w], at = at, at+slotSize
			}
		}
	}
	return s, nil
}
