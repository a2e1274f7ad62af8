package engine

import (
	"errors"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/lower"
	"github.com/softwave-gpu/softwave/internal/engine/opt"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file makes a region of the blocks that have been observed.

// maxRegions bounds those made for one root. In the last, the optimiser guesses nothing.
const maxRegions = 12

// Under a tool, a very large region gains little on plain code, and its guesses fail one after another. So after one with more
// than costly bytes of code, blocks must run so many more times for each byte to become roots. That takes a few times as long as the compiler did.
const costly, runsAByte = 192 << 10, 4

// region is the owner of a compiled one's checks. It is under program.mu.
type region struct {
	root    *node
	members []*node
	// exits holds, for each block that it leaves for, an instruction that leads there.
	exits   map[uint64]uint64
	dropped bool // no link leads to it, or will
}

// draft is all that compiling a region needs, so that it can be done without program.mu.
type draft struct {
	*region
	graph   *opt.Graph // nil if no block has been observed
	doubted func(uint64, ir.Guess) bool
	start   *opt.Start // if the region is only for waves that have yet to run
}

// toGrow drops a region that leads to a block and would now take it in, and gives its root. If there is none, it gives that block's node.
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
	p.unlink(best)
	return best.root
}

// doubts says what is not to be guessed, as things stand. The caller holds mu.
func (p *program) doubts(all bool) func(uint64, ir.Guess) bool {
	struck := p.guessed.Doubts()
	return func(pc uint64, kind ir.Guess) bool {
		return all || struck.Doubted(pc, kind) || kind == ir.InRange && p.unit.Interpreted(pc)
	}
}

// gather picks the blocks of a region. The caller holds mu.
func (p *program) gather(root *node) *draft {
	root.regions++
	r, outside := &draft{region: &region{root: root}, doubted: p.doubts(root.regions == maxRegions)}, p.outside(root.pc)
	versions := func(pc uint64) (all []opt.Version) {
		for _, n := range p.versions(pc) {
			if n.hot != nil && !outside(n) {
				v := *n.hot
				v.Runs, v.Taken = n.runs(), n.Taken.Load()
				all, r.members = append(all, v), append(r.members, n)
			}
		}
		return all
	}
	r.graph = opt.Gather(root.pc, versions, func(pc uint64) opt.Liveness {
		return shadowed{p.source.Live(pc), p.source.Registers, p.tools.scalarShadows}
	}, r.doubted)
	if r.graph != nil {
		if r.exits = r.graph.Exits(); root == p.start && !r.graph.Reentered() {
			r.start = p.layout.start(p.source.Target.Lanes)
		}
	}
	root.region, p.regions = r.region, append(p.regions, r.region)
	for _, n := range r.members {
		n.enter(compiling, jit.Uncounted)
	}
	return r
}

// shadowed is the liveness of a kernel's registers, and of the shadows that a tool keeps after them.
type shadowed struct {
	*lift.Liveness
	registers uint32
	scalars   uint32 // the word that shadows the first, or 0
}

func (s shadowed) Scalar(word uint32) bool {
	if word-s.scalars < wave.ScalarWords {
		word -= s.scalars
	}
	return s.Liveness.Scalar(word)
}

func (s shadowed) Vector(r uint32) bool { return s.Liveness.Vector(r % s.registers) }
func (s shadowed) VectorGiven(r uint32, full func(uint32) bool) bool {
	return s.Liveness.VectorGiven(r%s.registers, full)
}
func (s shadowed) Inactive(r uint32) bool { return s.Liveness.Inactive(r % s.registers) }

// compileRegion answers the pause of a node, while other threads go on with plain code.
func (p *program) compileRegion(n *node, r *draft, sharedSize int) error {
	var code lower.Code
	d := p.engine.newDump()
	err := p.recovering(n, d, func() (err error) {
		if r.graph == nil {
			return nil
		}
		code, err = p.lowerRegion(r, opt.Options{Doubted: r.doubted, Start: r.start, SharedSize: sharedSize}, d)
		if errors.Is(err, lower.ErrNoRoom) || errors.Is(err, jit.ErrNoWindow) { // the plain code stays
			return nil
		}
		return err
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(code.Bytes) > costly && p.tools.observed() {
		p.leastRuns += runsAByte * uint32(len(code.Bytes))
	}
	if err == nil && code.Address != 0 && !r.dropped {
		if r.start == nil {
			r.root.link.Point(code.Address)
		}
		if r.root == p.start {
			p.fresh.Point(code.Address)
		}
	}
	for _, member := range r.members {
		if member.phase == compiling {
			member.enter(counting, coveredHeat*p.heat())
		}
	}
	return err
}

func (p *program) lowerRegion(r *draft, o opt.Options, d *dump) (lower.Code, error) {
	if d != nil || p.engine.options.Verify {
		o.AfterPass = func(pass string, made *ir.Region) { p.afterPass(d, pass, made.PC, made) }
	}
	linker := lower.Linker{
		Unit: p.unit, Owner: r.region, Spare: p.spareWord,
		To:     func(pc uint64) *jit.Link { return &p.find(pc).link },
		Plain:  func(pc uint64) *jit.Link { return &p.find(pc).plain },
		Parked: func(pc uint64) any { return p.find(pc) },
	}
	code, err := p.engine.compiler.Compile(r.graph.Compile(o), linker)
	if errors.Is(err, lower.ErrNoRoom) {
		o.NoParks = true
		code, err = p.engine.compiler.Compile(r.graph.Compile(o), linker)
	}
	if err == nil {
		d.installed(code)
	}
	return code, err
}
