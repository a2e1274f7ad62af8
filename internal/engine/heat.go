package engine

import (
	"cmp"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/opt"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file decides when blocks become a region. The plain code of each block counts down, and pauses
// at zero. The first to do so is the root. The blocks that follow it are then armed, so that each
// pauses at its next run and is lifted again for the wave that it sees. A few runs later, the root
// pauses once more, and the region is made (region.go). One whose checks often fail is dropped (drop.go).

const (
	// defaultHeat is about how many runs of a block cost as much as compiling it in a region. Under a tool, plain code is slower.
	defaultHeat, observedHeat = 8192, 2048
	// watchRuns is how often a root runs while the blocks after it are observed.
	watchRuns = 48
	// comparedRuns is how many runs of a block are compared with the one that was observed. In a tiled loop, they are those of other waves.
	comparedRuns = 3
	// warmShare is the part of the heat that a block needs, to be in another's region.
	warmShare = 64
	// coveredHeat is how many times the heat a block in one region needs, to be the root of another.
	coveredHeat = 8
)

// phase says what the next pause of a node's plain code is for.
type phase uint8

const (
	counting   phase = iota // to make it a root
	armed                   // to observe it, for another root
	restarting              // to make it a root again, now that its region has been dropped
	waiting                 // to make the region that it is the root of
	compiling               // there is none until the compiler has finished a region that it is in
	resting                 // there is none, since its address has a region or can have no more
)

// heat is what a node's plain code has shown. But for Profile, it is under program.mu.
type heat struct {
	jit.Profile
	phase phase
	// counted is the runs before Countdown was last set, to period.
	counted uint32
	period  int32
	// comparisons is how many pauses are yet to be made for that, before the phase's own runs.
	comparisons, after uint32
	hot                *opt.Version // nil until it has been observed
	region             *region      // the last that the first version at an address was the root of
	regions            int
}

func (h *heat) runs() uint32 {
	if h.period == jit.Uncounted {
		return h.counted
	}
	return h.counted + uint32(min(int64(h.period)-int64(h.Countdown.Load()), int64(h.period)))
}

// enter begins a phase, which ends after so many more runs of the plain code.
func (h *heat) enter(next phase, runs uint32) {
	h.phase, h.counted, h.period = next, h.runs(), int32(min(runs, jit.Uncounted))
	h.comparisons = 0
	h.Countdown.Store(h.period)
}

// compareFirst is enter, with a pause at each of the next few runs.
func (h *heat) compareFirst(comparisons uint32, next phase, runs uint32) {
	if comparisons == 0 || h.hot == nil || h.hot.Mask != wave.AllLanes(h.hot.Lanes) {
		h.enter(next, runs)
		return
	}
	h.enter(next, 1) // the run that has paused is counted again
	h.comparisons, h.after = comparisons, runs
}

// heat is the number of runs after which a block becomes a root.
func (p *program) heat() uint32 {
	if p.tools.observed() {
		return cmp.Or(p.engine.options.Heat, observedHeat)
	}
	return cmp.Or(p.engine.options.Heat, defaultHeat)
}

// versions lists the nodes at an address that have been lifted. The caller holds mu.
func (p *program) versions(pc uint64) (all []*node) {
	for n := p.nodes[pc]; n != nil && n.lifted.Load() != nil; n = n.lifted.Load().otherwise {
		all = append(all, n)
	}
	return all
}

// heated answers the pause of a node's plain code, for the wave that a machine holds.
func (p *program) heated(n *node, m *interp.Machine) error {
	var due *draft
	err := p.translating(n, p.engine.newDump(), func() error {
		heat := p.heat()
		switch first := p.nodes[n.pc]; {
		case n.Countdown.Load() >= 0: // another thread has been here
		case n.phase == compiling: // another thread's count has overwritten what enter stored
			n.enter(compiling, jit.Uncounted)
		case n.comparisons > 0:
			if m.Wave.Active(m.Lanes) == n.hot.Mask {
				guess.Compare(n.hot.Block, m)
			}
			n.compareFirst(n.comparisons-1, n.phase, n.after)
		case n.phase == armed:
			p.observe(n, m)
			n.compareFirst(comparedRuns, counting, heat)
		case first.region != nil && !first.region.dropped || first.regions >= maxRegions:
			n.enter(resting, jit.Uncounted)
		case n.runs() < p.leastRuns:
			n.enter(counting, p.leastRuns-n.runs())
		case n.phase != waiting:
			p.arm(n)
			p.observe(n, m)
			n.compareFirst(comparedRuns, waiting, min(watchRuns, heat)<<(first.regions/2))
		default:
			n.enter(counting, heat)
			due = p.gather(p.toGrow(first))
		}
		return nil
	})
	if err != nil || due == nil {
		return err
	}
	return p.compileRegion(n, due, len(m.Shared))
}

// outside gives a test of whether a node seems to belong to a loop round the root's. Such a node will be the root of a region in its turn.
func (p *program) outside(root uint64) func(*node) bool {
	var most uint32
	for _, n := range p.versions(root) {
		most = max(most, n.runs())
	}
	return func(n *node) bool { return n.pc < root && 4*n.runs() < most }
}

// arm has the warm blocks that follow a root observed.
func (p *program) arm(root *node) {
	heat, outside, seen := p.heat(), p.outside(root.pc), map[uint64]bool{root.pc: true}
	for work := []uint64{root.pc}; len(work) > 0; work = work[1:] {
		for _, n := range p.versions(work[0]) {
			switch {
			case !n.plain.Compiled() || n.runs() < heat/warmShare || outside(n):
				continue
			case n.phase == armed, n.phase == restarting, n.hot == nil:
				n.enter(armed, 0)
			case n.phase == counting, n.phase == waiting: // it leaves the making of a region to this root
				n.enter(counting, max(heat, uint32(max(n.Countdown.Load(), 0))))
			}
			l := n.lifted.Load()
			for _, next := range [...]*node{l.next, l.taken} {
				if next != nil && !seen[next.pc] {
					seen[next.pc], work = true, append(work, next.pc)
				}
			}
		}
	}
}

// observe lifts a node's block again, for the wave that a machine holds.
func (p *program) observe(n *node, m *interp.Machine) {
	plain, mask := n.lifted.Load(), m.Wave.Active(m.Lanes)
	h := lift.Heat{Machine: m, Record: &p.guessed, Listed: p.tools.observed()}
	// Tools see the patterns of accesses only under a full mask, so that version must stay apart.
	if h.AnyMask = (!h.Listed || !plain.accesses) && mask != wave.AllLanes(m.Lanes); plain.exit == ir.Jump {
		h.Most = plain.instructions // so that it leads to a block that has been counted
	}
	l, doubted := p.source.Hot(n.pc, h), p.doubts(false)
	if h.Listed && l.Exit.Kind != ir.Fail {
		opt.FindPatterns(l.Block, opt.Options{Doubted: doubted, SharedSize: len(m.Shared)})
	}
	refused := slices.ContainsFunc(l.Origins, func(pc uint64) bool { return doubted(pc, ir.Unnamed) })
	if refused || h.Listed && !p.rewrite(l, m.Wave, true) || !l.Hoist() {
		h.Record = nil
		l = p.source.Hot(n.pc, h)
		p.rewrite(l, m.Wave, false)
	}
	if n.hot = nil; l.Exit.Kind != ir.Fail {
		p.instructions.Add(int64(len(l.Origins)))
		n.hot = &opt.Version{Block: l.Block, Mask: mask}
	}
}
