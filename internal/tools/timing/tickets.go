package timing

import (
	"cmp"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// This file is for kernels whose groups take their tasks from a shared counter. On a card they all run at once, and get about
// equal parts. Here the first to start take everything, so the sample is made anew, as if they had not.

// tickets counts the runs of the instruction that a group has most often taken a number with, always from one address.
func (g *groupTrace) tickets() (most int) {
	type counter struct {
		pc          uint64
		fingerprint uint32
	}
	var runs map[counter]int
	g.eachAccess(func(a *access, _ []uint64) {
		if !a.takesTicket {
			return
		}
		if runs == nil {
			runs = map[counter]int{}
		}
		runs[counter{a.pc, a.fingerprint}]++
		most = max(most, runs[counter{a.pc, a.fingerprint}])
	})
	return most
}

// evenOut gives each group of the sample an average part of the work, if all have asked for tasks and one has taken far more than its part.
func (p *plan) evenOut(seen *totals, memory *vm.Space) {
	const farMore = 4
	if slices.ContainsFunc(p.order, func(g *groupTrace) bool { return g.tickets() == 0 }) {
		return
	}
	greedy := *slices.MaxFunc(p.order, func(a, b *groupTrace) int { return cmp.Compare(a.whole(), b.whole()) })
	part := float64(seen.work) / float64(seen.groups) / float64(greedy.whole())
	if part*farMore > 1 || greedy.tickets() < 2 {
		return
	}
	strides := greedy.strides(part * cutOf([]*groupTrace{&greedy}))
	for _, g := range p.order {
		g.waves = make([]waveTrace, len(greedy.waves))
		for i, w := range greedy.waves {
			whole := uint64(float64(w.whole) * part)
			g.waves[i] = waveTrace{blocks: w.blocks, accesses: slices.Clone(w.accesses), lines: slices.Clone(w.lines)}
			g.waves[i].finish(min(whole, w.work), whole)
			g.waves[i].whole = max(whole, g.waves[i].work)
		}
		g.eachAccess(func(a *access, lines []uint64) {
			for i, line := range lines {
				lines[i] = p.moved(line, g.index*strides[a.pc], a.space, memory)
			}
		})
	}
	seen.longest = longestWave(p.order)
}

// moved is the line so many further on. It wraps round in its allocation, since the next one may be in slower memory.
func (p *plan) moved(line, by uint64, in space, memory *vm.Space) uint64 {
	if memory == nil || !in.allocated() {
		return line + by
	}
	size, number := p.lineOf(in), line&lineNumber
	region := memory.Find(number * size)
	if region == nil {
		return line + by
	}
	first, end := ceilDiv(region.Base, size), ceilDiv(region.Base+region.Size, size)
	return line - number + first + (number-first+by)%(end-first)
}

func (g *groupTrace) whole() uint64 {
	_, whole := work([]*groupTrace{g})
	return whole
}

// strides gives the lines by which each instruction's accesses move on in so many times the trace. Those that stay within a table do not.
func (g *groupTrace) strides(times float64) map[uint64]uint64 {
	early, all := map[uint64]*extent{}, map[uint64]*extent{}
	g.eachAccess(func(a *access, lines []uint64) {
		if all[a.pc] == nil {
			early[a.pc], all[a.pc] = new(extent), new(extent)
		}
		reach := extent{low: slices.Min(lines), high: slices.Max(lines) + 1}
		if all[a.pc].include(reach); !a.late {
			early[a.pc].include(reach)
		}
	})
	strides := map[uint64]uint64{}
	for pc, reach := range all {
		if early[pc].length() < 0.75*reach.length() {
			strides[pc] = uint64(reach.length()*times) + 1
		}
	}
	return strides
}
