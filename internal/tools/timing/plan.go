package timing

import (
	"cmp"
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// This file picks the groups that leave traces. Groups are taken to be dealt to the dies and their compute units in turn.

const (
	// roundWork is shared among the waves that fill the simulated unit once. Any other wave is traced for briefWork.
	roundWork, briefWork = 1 << 19, 1 << 12
	// simulatedRounds is how often the unit is filled, at most.
	simulatedRounds = 3
	// spareWaves may be traced to find the busiest unit of a grid that fits the GPU at once.
	spareWaves = 96
)

// layout is what decides which die uses which memory, as far as can be told.
type layout struct {
	kernel      uint64
	row, groups uint64 // in x, and in all
}

// plan is how a dispatch lies on the GPU.
type plan struct {
	speeds
	layout
	waves int // of a whole group
	// A unit is what holds a group: a compute unit, or a pair of them.
	width        int
	units, slots uint64 // and the groups that each holds
	load         uint64 // the groups that the busiest unit runs
	dies         uint64

	traces map[uint64]*groupTrace
	order  []*groupTrace // the same, as they were picked
	// candidates holds the groups of each unit that may be simulated, in the order that they start.
	candidates [][]*groupTrace
	// main is the groups of a round that are traced at length.
	main []*groupTrace
	// anchor is a group in the middle of the grid, and neighbours are those that its die has started just before it, along x and y.
	anchor     *groupTrace
	neighbours []*groupTrace
}

func ceilDiv(a, b uint64) uint64 { return (a + b - 1) / b }

func newPlan(m *model.Model, d *engine.Dispatch, kernel *amdhsa.Descriptor, every uint64) *plan {
	p := &plan{speeds: speedsOf(m, kernel.Lanes(m.Arch)), layout: layout{kernel: d.Descriptor, groups: 1}, width: 1, traces: map[uint64]*groupTrace{}}
	for i, size := range d.Block {
		p.groups *= ceilDiv(uint64(d.Grid[i]), uint64(size))
	}
	threads := d.GroupThreads()
	p.row, p.waves = ceilDiv(uint64(d.Grid[0]), uint64(d.Block[0])), (threads+p.lanes-1)/p.lanes
	if m.Arch.Has(isa.PairedUnits) && kernel.Has(amdhsa.ProcessorMode) {
		p.width = 2
	}
	all := uint64(max(m.ComputeUnits/p.width, 1))
	p.slots = min(m.Resident(kernel, threads, int(d.GroupSize))/all, uint64(p.width*m.GroupsPerUnit))
	p.units = min(cmp.Or(ceilDiv(uint64(d.Units), uint64(p.width)), all), all, p.groups)
	if p.groups > 0 {
		p.load, p.dies = ceilDiv(p.groups, p.units), min(uint64(m.Dies), p.groups)
		p.choose(every)
	}
	return p
}

func (p *plan) choose(every uint64) {
	pick := func(index, limit uint64) *groupTrace {
		if every > 1 {
			index = engine.Sampled(index, every, p.groups)
		}
		if p.traces[index] == nil {
			p.traces[index] = &groupTrace{index: index, limit: uint32(limit)}
			p.order = append(p.order, p.traces[index])
		}
		return p.traces[index]
	}
	// Only the first units have the whole load.
	busiest, together := p.groups-(p.load-1)*p.units, min(p.load, p.slots)
	waves, units := together*uint64(p.waves), uint64(1)
	if p.load <= p.slots {
		units = min(max(spareWaves/waves, 1), busiest)
	}
	p.candidates = make([][]*groupTrace, units)
	for i := range units {
		// The first is in the middle, away from the grid's edges.
		unit := ((busiest-1)/2 + i*busiest/units) % busiest
		for round, first := range p.rounds() {
			limit, main := uint64(briefWork), i == 0 && (p.load <= p.slots || round == min(1, int(p.load/p.slots)-1))
			if main {
				limit = max(roundWork/max(waves, 8), briefWork)
			}
			for n := first; n < min(first+together, p.load); n++ {
				index := unit + n*p.units
				// Later groups go to whichever unit is free. So the sample does not fall in step with a pattern in the grid.
				if p.load > p.slots && n+1 < p.load {
					index = (unit+n)%p.units + n*p.units
				}
				p.candidates[i] = append(p.candidates[i], pick(index, limit))
			}
			if main {
				p.main = p.candidates[i][len(p.candidates[i])-int(together):]
			}
		}
	}
	middle := p.groups/p.row/2*p.row + p.row/2
	p.anchor = pick(middle, briefWork)
	above := p.row * p.dies / gcd(p.row, p.dies)
	for _, distance := range []uint64{p.dies, above} {
		if distance <= middle && every <= 1 {
			p.neighbours = append(p.neighbours, pick(middle-distance, briefWork))
		}
	}
	// These two show how far each array reaches.
	pick(0, briefWork)
	pick(p.groups-1, briefWork)
}

// rounds gives the first of the unit's groups in each round that is traced. If there are more rounds, these are spread among them.
func (p *plan) rounds() (firsts []uint64) {
	for round := range min(ceilDiv(p.load, p.slots), simulatedRounds) {
		high, low := bits.Mul64(p.load-min(p.load, simulatedRounds*p.slots), 2*round+1)
		skipped, _ := bits.Div64(high, low, 2*simulatedRounds)
		firsts = append(firsts, round*p.slots+skipped)
	}
	return firsts
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
