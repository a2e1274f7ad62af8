package timing

import (
	"cmp"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// This file goes from the simulation of a few groups to the time of the whole grid.

// workshop is the memory that one estimate needs, kept for the next.
type workshop struct {
	unit    unit
	numbers numbering
}

// outcome is the simulation's result for the busiest unit, in cycles.
type outcome struct {
	cycles float64
	// pace is the cycles that a wave takes for each unit of its work.
	pace        float64
	busy, bytes [Units]float64
	rewritten   float64
	spent       map[uint64]*[Activities]float64
}

// survey studies the memory of a dispatch that has ended. It gives nil if some of the sample is missing.
func (w *workshop) survey(p *plan, seen *totals, memory *vm.Space, past *history) *survey {
	if p == nil || len(p.order) == 0 || slices.ContainsFunc(p.order, func(g *groupTrace) bool { return !g.ended }) {
		return nil
	}
	p.evenOut(seen, memory)
	s, lines := &survey{plan: p, spins: p.polls()}, 0
	for _, g := range p.order {
		for i := range g.waves {
			lines += len(g.waves[i].lines)
		}
	}
	w.numbers.reset(lines)
	s.findArrays(memory)
	s.numberLines(&w.numbers)
	traced, _ := work(p.order)
	s.weigh(s.meanWork(*seen)*float64(p.groups)/float64(max(traced, 1)), past)
	return s
}

// meanWork is that of a group of the grid. If waves may have spun, the sample stands for all.
func (s *survey) meanWork(seen totals) float64 {
	if s.spins {
		_, whole := work(s.order)
		return float64(whole) / float64(len(s.order))
	}
	return float64(seen.work) / float64(seen.groups)
}

func (p *plan) polls() (yes bool) {
	for _, g := range p.order {
		g.eachAccess(func(a *access, _ []uint64) { yes = yes || a.polls && !a.writes })
	}
	return yes
}

func longestWave(groups []*groupTrace) (longest uint64) {
	for _, g := range groups {
		for i := range g.waves {
			longest = max(longest, g.waves[i].whole)
		}
	}
	return longest
}

// weight is a rough measure of how long a unit takes for some groups.
func weight(groups []*groupTrace) uint64 {
	const wavesAtOnce = 16
	_, whole := work(groups)
	return longestWave(groups) + whole/wavesAtOnce
}

// simulate runs the busiest unit that was traced, and makes up for the work that was not.
func (w *workshop) simulate(s *survey, seen totals, detailed bool) outcome {
	u, share := &w.unit, float64(s.load)/float64(s.groups)
	if u.spent = nil; detailed {
		u.spent = map[uint64]*[Activities]float64{}
	}
	groups := slices.MaxFunc(s.candidates, func(a, b []*groupTrace) int { return cmp.Compare(weight(a), weight(b)) })
	if cutOf(groups) > 1 {
		groups = s.main
	}
	cycles := u.runWhole(s, groups, share)
	out, simulated := u.outcome(groups), uint64(len(groups))
	switch {
	case simulated == s.load:
	case simulated > s.slots:
		round := u.starts[simulated-1] - u.starts[simulated-1-s.slots]
		cycles += float64(s.load-simulated) * round / float64(s.slots)
	default:
		cycles *= float64(s.load / s.slots)
		if rest := s.load % s.slots; rest > 0 {
			cycles += u.runWhole(s, groups[:rest], share)
		}
	}
	_, whole := work(groups)
	times := cutOf(groups) * float64(s.load) / float64(simulated)
	if !s.spins {
		// Where units are filled many times, they even out the groups' work. The longest wave bounds any grid.
		if s.load > s.slots {
			uneven := s.meanWork(seen) * float64(simulated) / float64(max(whole, 1))
			cycles, times = cycles*uneven, times*uneven
		}
		alone := float64(s.slot) * float64(seen.longest-longestWave(groups))
		cycles = max(cycles, out.pace*float64(longestWave(groups))+alone)
	}
	for r := range out.busy {
		out.busy[r], out.bytes[r] = out.busy[r]*times, out.bytes[r]*times/share
	}
	out.busy[Dispatcher] = u.interval * float64(s.load)
	out.cycles = max(cycles, slices.Max(out.busy[:]))
	s.writeBack(&out, out.rewritten*times/share)
	return out
}

// writeBack adds the time that the dies' L2 caches take to give up some changed bytes. What they still hold at the end, the kernel waits for.
func (s *survey) writeBack(out *outcome, bytes float64) {
	const heldPart = 0.3 // of the caches
	held := min(bytes, heldPart*float64(s.L2KiB<<10)*float64(s.dies))
	cyclesAByte := float64(s.PeakEngineMHz()) / 1e3 / float64(s.WriteBackGBps) * float64(s.Dies) / float64(s.dies)
	out.cycles = max(out.cycles, (bytes-held)*cyclesAByte) + held*cyclesAByte
	out.busy[L2] = max(out.busy[L2], bytes*cyclesAByte)
	// They go as far out as the rest of the kernel's bytes do.
	outer := [...]float64{L3: bytes * oneIf(s.L3KiB > 0), DRAM: bytes * (1 - survivors(s.footprint, float64(s.L3KiB<<10)))}
	for _, level := range []Resource{L3, DRAM} {
		out.bytes[level], out.busy[level] = out.bytes[level]+outer[level], out.busy[level]+outer[level]/s.bytesACycle(level)
		out.cycles = max(out.cycles, out.busy[level])
	}
}

// runWhole is run, for waves that go on beyond their traces as they did in the second half of those.
func (u *unit) runWhole(s *survey, groups []*groupTrace, share float64) float64 {
	end := u.run(s, groups, share)
	u.end = end + 2*(end-u.timeAtHalfway)*(cutOf(groups)-1)
	return u.end
}

// outcome sums up the run that has just been made.
func (u *unit) outcome(groups []*groupTrace) outcome {
	out := outcome{bytes: u.bytes, rewritten: u.rewritten, spent: u.spent}
	out.pace = (u.end - u.starts[len(u.starts)-1]) / float64(max(longestWave(groups), 1))
	for r := range out.busy {
		out.busy[r] = u.servers[r].busy
	}
	for _, s := range u.simds {
		n := float64(len(u.simds))
		out.busy[Vector], out.busy[Matrix], out.busy[Scalar] = out.busy[Vector]+s.vector.busy/n, out.busy[Matrix]+s.matrix.busy/n, out.busy[Scalar]+s.scalar.busy/n
	}
	u.spent = nil
	return out
}

// boundShare is how busy a unit must be to count as the bound.
const boundShare = 0.6

// estimate puts an outcome in seconds, with the cost of the launch.
func (s *survey) estimate(o outcome) *Estimate {
	cycle := 1e-6 / float64(s.PeakEngineMHz())
	running := o.cycles * cycle
	e := &Estimate{Seconds: max(running+float64(s.LaunchNs)/1e9, float64(s.IntervalNs)/1e9), Bytes: o.bytes, Instructions: o.spent}
	e.Launch = e.Seconds - running
	busiest := slices.Max(o.busy[:])
	switch e.Bound = Resource(slices.Index(o.busy[:], busiest)); {
	case e.Launch > running:
		e.Bound = Launch
	case busiest < boundShare*o.cycles:
		e.Bound = Latency
	case e.Bound == Vector && o.busy[Matrix] > busiest/2: // RDNA's products count as both
		e.Bound = Matrix
	}
	for r, busy := range o.busy {
		// Each compute unit has its own of the first few, and the average one may have less work than the busiest.
		if e.Busy[r] = busy * cycle; Resource(r) <= L1 {
			e.Busy[r] *= float64(s.groups) * float64(s.width) / float64(s.load) / float64(max(s.ComputeUnits, s.width))
		}
	}
	divide(e.Instructions, running)
	return e
}

// divide scales some times so that they sum to a whole.
func divide(spent map[uint64]*[Activities]float64, whole float64) {
	var sum uint64 // of whole cycles, so that the map's order does not matter
	for _, times := range spent {
		for _, t := range times {
			sum += uint64(t)
		}
	}
	for _, times := range spent {
		for i, t := range times {
			times[i] = float64(uint64(t)) * whole / float64(max(sum, 1))
		}
	}
}
