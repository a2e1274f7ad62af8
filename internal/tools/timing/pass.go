package timing

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// The words that each wave has. The first two are the 64 bits of its work so far. It leaves a trace while that is below the third.
const (
	workWord = iota
	_
	limitWord
	words
)

// pass is the engine.HotPass of all kernels.
type pass struct{ model *model.Model }

// block is the instructions of a translation. The tiers cut code into blocks differently, so nothing may depend on where one ends.
type block []instruction

// site is an access of a block.
type site struct {
	*instruction
	value *ir.Value
	index uint32 // of the instruction in its block
	// sharedCycles is what a pattern in LDS costs at an address of a whole word.
	sharedCycles uint16
}

// RewriteHot implements engine.HotPass.
func (p *pass) RewriteHot(code *engine.Block) bool {
	p.Rewrite(code)
	return true
}

// Rewrite implements engine.Pass.
func (p *pass) Rewrite(code *engine.Block) {
	b := code.Reopen()
	pace, described, total := speedsOf(p.model, b.Lanes), make(block, len(code.Instructions)), uint64(0)
	for i := range code.Instructions {
		in := &code.Instructions[i]
		if in.UsesOtherBarrier() || in.Is(isa.MovesTensor) {
			code.Source.Notify("the timing model does not know " + in.Name + ", so the time of a kernel that has it is only a guess")
		}
		described[i] = pace.describe(&in.Inst, in.PC)
		total += uint64(described[i].work)
	}
	first := code.FirstWord
	work := b.Pack(b.GetScalar(first+workWord), b.GetScalar(first+workWord+1))
	traced := b.AndNot(b.LtU(b.Lo(work), b.GetScalar(first+limitWord)), b.NonZero(b.Hi(work)))
	var patterns []*site
	var anchors []*ir.Value
	for _, v := range code.Values {
		switch {
		case v.Op == ir.Host && (v.Imm == lift.ReadClock || v.Imm == lift.ReadCycles):
			decides := branchesOn(code.Block, v)
			b.Probe(engine.Probe(func(c engine.Call) { tracerOf(c).readsClock(c.Wave(), c.Uniform(1), decides) }), b.Int(1), 0, true,
				b.Add(work, b.Long(described.workBefore(v.PC))))
		case !v.Op.Accesses():
		case v.Aux.(*ir.Access).Pattern != nil:
			patterns, anchors = append(patterns, p.newSite(described, v)), append(anchors, ir.Anchor(v))
		default:
			s := p.newSite(described, v)
			b.Probe(engine.Probe(func(c engine.Call) { tracerOf(c).access(s, c) }), b.And(b.ExtendSigned(traced), v.Args[ir.ArgMask]), 0, true, v.Args[1:ir.ArgData]...)
		}
		b.Keep(v)
	}
	b.Probe(engine.Probe(func(c engine.Call) { tracerOf(c).block(&described, patterns, c) }), traced, 0, true, anchors...)
	work = b.Add(work, b.Long(total))
	code.Puts = append(code.Puts, ir.Put{Index: first + workWord, Value: b.Lo(work)}, ir.Put{Index: first + workWord + 1, Value: b.Hi(work)})
	b.Finish(code.Block)
}

func (p *pass) newSite(in block, v *ir.Value) *site {
	access := v.Aux.(*ir.Access)
	i := slices.IndexFunc(in, func(in instruction) bool { return in.pc == access.PC })
	s := &site{instruction: &in[i], value: v, index: uint32(i)}
	if access.Pattern != nil && access.Space == ir.Shared {
		s.sharedCycles = patternCycles(p.model.Arch, v, 0)
	}
	return s
}

// branchesOn says whether the way out of a block depends on one of its values.
func branchesOn(code *ir.Block, source *ir.Value) bool {
	derived := map[*ir.Value]bool{source: true}
	for _, v := range code.Values {
		derived[v] = derived[v] || slices.ContainsFunc(v.Args, func(arg *ir.Value) bool { return derived[arg] })
	}
	return code.Exit.Kind == ir.Branch && derived[code.Exit.Value]
}

// workBefore sums the work of the instructions that come before the one at an address.
func (in block) workBefore(pc uint64) (work uint64) {
	for i := 0; i < len(in) && in[i].pc != pc; i++ {
		work += uint64(in[i].work)
	}
	return work
}
