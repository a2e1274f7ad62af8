package engine

import (
	"errors"
	"math"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/lower"
	"github.com/softwave-gpu/softwave/internal/engine/opt"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file decides when blocks become a region. The plain code of each block counts down, and pauses
// at zero. The first to do so is the root. The blocks that follow it are then armed, so that each
// pauses at its next run and is lifted again for the wave that it sees. A few runs later, the root
// pauses once more, and the region is compiled. One whose checks often fail is dropped, and made anew.

const (
	// watchRuns is how often a root runs while the blocks after it are observed.
	watchRuns = 48
	// warmShare is the part of the heat that a block needs, to be in another's region.
	warmShare = 64
	// coveredHeat is how many times the heat a block in one region needs, to be the root of another.
	coveredHeat = 8
	// maxRegions bounds those made for one root. In the last, the optimiser guesses nothing.
	maxRegions = 12
	// A check that fails costs so many runs of its node. A node in debt by more than maxDebt has its region dropped.
	missCost, maxDebt, maxCredit = 8, 256, 2048
)

// heat is what a node's plain code has shown. But for Profile, it is under program.mu.
type heat struct {
	jit.Profile
	// counted is the runs before Countdown was last set, to period.
	counted uint32
	period  int32
	armed   bool // the next pause is to observe the block
	pending bool // the next pause after that is to compile its region
	hot     *opt.Version
	region  *region // the last that the first version at an address was the root of
	regions int
}

// region is the owner of a compiled one's checks.
type region struct {
	root    *node
	members []*node
	// exits holds, for each block that it leaves for, an instruction that leads there.
	exits   map[uint64]uint64
	dropped bool
}

func (h *heat) runs() uint32 {
	return h.counted + uint32(min(int64(h.period)-int64(h.Countdown.Load()), int64(h.period)))
}

// pauseAfter lets the plain code run so many more times.
func (h *heat) pauseAfter(runs uint32) {
	h.counted, h.period = h.runs(), int32(min(runs, math.MaxInt32))
	h.Countdown.Store(h.period)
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
	var r *region
	var graph *opt.Graph
	var doubted func(uint64, ir.Guess) bool
	err := p.translating(n, p.engine.newDump(), func() error {
		heat := p.engine.options.Heat
		switch first := p.nodes[n.pc]; {
		case n.Countdown.Load() >= 0: // another thread has been here
		case n.armed && !n.pending:
			n.pauseAfter(heat)
			p.observe(n, m)
		case first.region != nil && !first.region.dropped || first.regions >= maxRegions:
			n.pauseAfter(math.MaxInt32)
		case n.armed || !n.pending:
			p.arm(n)
			p.observe(n, m)
			n.pauseAfter(min(watchRuns, heat) << (first.regions / 2))
			n.pending = true
		default:
			n.pauseAfter(heat)
			n.pending, first = false, p.toGrow(first)
			first.regions++
			r, doubted = &region{root: first}, p.doubts(first.regions == maxRegions)
			graph = p.gather(r, doubted)
			first.region, p.regions = r, append(p.regions, r)
			for _, member := range r.members { // they wait for the compiler, however long it takes
				member.pending = false
				member.pauseAfter(math.MaxInt32)
			}
		}
		return nil
	})
	if err != nil || graph == nil {
		return err
	}
	// Other threads go on with plain code meanwhile.
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, member := range r.members {
			if member.period == math.MaxInt32 {
				member.pauseAfter(coveredHeat * p.engine.options.Heat)
			}
		}
	}()
	d := p.engine.newDump()
	return p.recovering(n, d, func() error {
		return p.compileRegion(r, graph, opt.Options{Doubted: doubted, SharedSize: len(m.Shared)}, d)
	})
}

// toGrow gives the root of a region that leads to a block, and would now take it in. If there is none, it gives that block's node.
func (p *program) toGrow(n *node) *node {
	p.regions = slices.DeleteFunc(p.regions, func(r *region) bool { return r.dropped })
	var best *region
	for _, r := range p.regions {
		if _, leads := r.exits[n.pc]; leads && r.root.regions < maxRegions/2 && r.root.pc < n.pc && (best == nil || r.root.pc < best.root.pc) {
			best = r
		}
	}
	if best == nil {
		return n
	}
	p.guessed.Strike(best.exits[n.pc], ir.Direction)
	best.dropped = true
	return best.root
}

// outside says that a node seems to belong to a loop round the root's. It will be the root of a region in its turn.
func (p *program) outside(n *node, root uint64) bool {
	return n.pc < root && slices.ContainsFunc(p.versions(root), func(first *node) bool { return 4*n.runs() < first.runs() })
}

// arm has the warm blocks that follow a root observed.
func (p *program) arm(root *node) {
	seen := map[uint64]bool{root.pc: true}
	for work := []uint64{root.pc}; len(work) > 0; work = work[1:] {
		for _, n := range p.versions(work[0]) {
			if !n.plain.Compiled() || n.runs() < p.engine.options.Heat/warmShare || p.outside(n, root.pc) {
				continue
			}
			if n.pending, n.armed = false, n.armed || n.hot == nil; n.armed {
				n.pauseAfter(0)
			} else {
				n.pauseAfter(max(p.engine.options.Heat, uint32(max(n.Countdown.Load(), 0))))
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
	if h.AnyMask = !h.Listed && mask != wave.AllLanes(m.Lanes); plain.exit == ir.Jump {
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
	if n.armed, n.hot = false, nil; l.Exit.Kind != ir.Fail {
		n.hot = &opt.Version{Block: l.Block, Mask: mask}
	}
}

// doubts says what is not to be guessed, from now on. The caller holds mu.
func (p *program) doubts(all bool) func(uint64, ir.Guess) bool {
	struck := p.guessed.Doubts()
	return func(pc uint64, kind ir.Guess) bool {
		return all || struck.Doubted(pc, kind) || kind == ir.InRange && p.unit.Interpreted(pc)
	}
}

// gather picks the blocks of a region.
func (p *program) gather(r *region, doubted func(uint64, ir.Guess) bool) *opt.Graph {
	versions := func(pc uint64) (all []opt.Version) {
		for _, n := range p.versions(pc) {
			if n.hot != nil && !p.outside(n, r.root.pc) {
				v := *n.hot
				v.Runs, v.Taken = n.runs(), n.Taken.Load()
				all, r.members = append(all, v), append(r.members, n)
			}
		}
		return all
	}
	graph := opt.Gather(r.root.pc, versions, func(pc uint64) opt.Liveness { return shadowed{p.source.Live(pc), p.source.Registers} }, doubted)
	if graph != nil {
		r.exits = graph.Exits()
	}
	return graph
}

// shadowed is the liveness of a kernel's registers, and of the shadows that a tool keeps after them.
type shadowed struct {
	*lift.Liveness
	registers uint32
}

func (s shadowed) Vector(r uint32) bool   { return s.Liveness.Vector(r % s.registers) }
func (s shadowed) Inactive(r uint32) bool { return s.Liveness.Inactive(r % s.registers) }

func (p *program) compileRegion(r *region, graph *opt.Graph, o opt.Options, d *dump) error {
	if d != nil || p.engine.options.Verify {
		o.AfterPass = func(pass string, made *ir.Region) { p.afterPass(d, pass, made.PC, made) }
	}
	linker := lower.Linker{
		Unit: p.unit, Owner: r, Spare: p.spareWord,
		To:     func(pc uint64) *jit.Link { return &p.find(pc).link },
		Plain:  func(pc uint64) *jit.Link { return &p.find(pc).plain },
		Parked: func(pc uint64) any { return p.find(pc) },
	}
	code, err := p.engine.compiler.Compile(graph.Compile(o), linker)
	if errors.Is(err, lower.ErrNoRoom) {
		o.NoParks = true
		code, err = p.engine.compiler.Compile(graph.Compile(o), linker)
	}
	switch {
	case errors.Is(err, lower.ErrNoRoom), errors.Is(err, jit.ErrNoWindow): // the plain code stays
		return nil
	case err == nil:
		d.installed(code)
		p.mu.Lock()
		defer p.mu.Unlock()
		if !r.dropped {
			r.root.link.Point(code.Address)
		}
	}
	return err
}

// missed notes that a check has failed, and drops its region if that has happened too often.
func (w *worker) missed(number uint32) {
	p := w.job.program
	check := p.unit.Check(number)
	credit := &w.context.Credits[check.Credit]
	if *credit = min(*credit, maxCredit) - missCost; *credit < -maxDebt {
		*credit = 0
		p.drop(check.Owner.(*region), check.PC, check.Guess)
	}
}

// drop goes back to plain code, in which a region's blocks are observed again. Waves that are in it may stay there.
func (p *program) drop(r *region, pc uint64, wrong guess.Kind) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.dropped {
		return
	}
	p.guessed.Strike(pc, wrong)
	p.engine.noteDrop(r.root.pc, pc, wrong)
	for _, n := range r.members {
		if first := p.nodes[n.pc]; first.region != nil && !first.region.dropped {
			first.region.dropped = true
			first.link.Lead(&first.plain)
		}
		if n.hot != nil && slices.Contains(n.hot.Origins, pc) {
			n.hot = nil
		}
		n.armed, n.pending = true, n.pc == r.root.pc
		n.pauseAfter(0)
	}
}
