package count

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// rewriter adds counting to one block.
type rewriter struct {
	*ir.Builder
	*Kernel
	code     *engine.Block
	amounts  []*ir.Value // that the block adds to its tallies, which are the kernel's last
	patterns []*access   // of global memory
}

// RewriteHot implements engine.HotPass.
func (k *Kernel) RewriteHot(code *engine.Block) bool {
	k.Rewrite(code)
	return true
}

// Rewrite implements engine.Pass.
func (k *Kernel) Rewrite(code *engine.Block) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.tallies)+3+2*len(code.Values) > maxTallies {
		k.overflow = true
		return
	}
	r := &rewriter{Builder: code.Reopen(), Kernel: k, code: code}
	k.lanes = r.Lanes
	r.instructions()
	first := r.tally(0)
	for _, v := range code.Values {
		if v.Op.Accesses() {
			r.access(v)
		}
		r.Keep(v)
	}
	r.tally(first)
	r.touchPatterns()
	r.Finish(code.Block)
}

// charge adds to an instruction's counters, some times for each run of the block. That is a uniform I32.
func (r *rewriter) charge(pc uint64, c Counters, times *ir.Value) {
	if times.Op == ir.Const {
		c.Add(&c, times.Imm-1)
		times = r.Int(1)
	}
	if c == (Counters{}) {
		return
	}
	i := slices.Index(r.amounts, times)
	if i < 0 {
		i, r.amounts, r.tallies = len(r.amounts), append(r.amounts, times), append(r.tallies, new(tally))
	}
	t := r.tallies[len(r.tallies)-len(r.amounts)+i]
	t.charges = append(t.charges, charge{pc, &c})
	t.sum.Add(&c, 1)
}

// tally adds the amounts from the first on to their tallies, and gives the next.
func (r *rewriter) tally(first int) int {
	for i := first; i < len(r.amounts); i++ {
		r.Tally(uint32(len(r.tallies)-len(r.amounts)+i), r.Extend(r.amounts[i]))
	}
	return len(r.amounts)
}

func (r *rewriter) instructions() {
	all := r.Int(uint32(r.Lanes))
	active := all
	if !r.code.Full {
		active = r.lanesIn(r.Pack(r.GetScalar(wave.Exec), r.GetScalar(wave.Exec+1)))
	}
	times := [...]*ir.Value{perRun: r.Int(1), perLane: active, perPartial: r.oneIf(r.Ne(active, all))}
	for i := range r.code.Instructions {
		in := &r.code.Instructions[i]
		if in.Again {
			continue
		}
		if r.text[in.PC] == "" {
			r.text[in.PC] = r.code.Source.Target.Print(&in.Inst)
		}
		if in.Product != nil {
			r.factors[in.PC] = in.Product.Factors[0]
		}
		for j, c := range costOf(&in.Inst) {
			r.charge(in.PC, c, times[j])
		}
		if r.KeepsInstructions {
			runs := r.tallies[len(r.tallies)-len(r.amounts)] // the block's first charge is for a run
			runs.instructions = append(runs.instructions, in.Inst)
		}
	}
}

func (r *rewriter) lanesIn(mask *ir.Value) *ir.Value {
	return r.Count(ir.OnesCount, r.And(mask, r.Long(r.AllLanes())))
}

func (r *rewriter) oneIf(truth *ir.Value) *ir.Value { return r.And(truth, r.Int(1)) }

func (r *rewriter) access(v *ir.Value) {
	acc, mask := v.Aux.(*ir.Access), v.Args[ir.ArgMask]
	in := &r.code.Instructions[slices.IndexFunc(r.code.Instructions, func(in lift.Instruction) bool { return in.PC == acc.PC })]
	if in.Unit == isa.ScalarMemory {
		return
	}
	low, high := acc.Span()
	a := &access{index: len(r.accesses), pc: acc.PC, value: v, low: uint64(low), size: uint64(high - low), writes: v.Op != ir.Load}
	a.reads = v.Op == ir.Load || v.Op == ir.Atomic && in.Dst.Kind != isa.None
	r.accesses = append(r.accesses, a)

	var eachLane Counters
	if v.Op == ir.Atomic {
		eachLane[Atomics] = 1
	}
	switch acc.Space {
	case ir.Private:
		eachLane[ScratchBytes] = a.size
	case ir.Shared:
		eachLane[LDSBytes] = a.size
		r.shared(a)
	default:
		r.global(a)
	}
	r.charge(a.pc, eachLane, r.lanesIn(mask))
}

func (r *rewriter) global(a *access) {
	v := a.value
	if v.Aux.(*ir.Access).Pattern != nil {
		r.patterns = append(r.patterns, a)
		read, written := a.moves(a.size)
		r.charge(a.pc, Counters{BytesRead: read, BytesWritten: written}, r.Int(uint32(r.Lanes)))
		return
	}
	r.Probe(engine.Probe(func(call engine.Call) { call.Watcher().(*watcher).countGlobal(a, call) }),
		v.Args[ir.ArgMask], 0, true, append(slices.Clone(v.Args[1:ir.ArgData]), r.Scattered(v))...)
}

// touchPatterns counts all the block's global accesses that have one, in one call.
func (r *rewriter) touchPatterns() {
	var anchors []*ir.Value
	var patterns []*pattern
	for _, a := range r.patterns {
		anchors, patterns = append(anchors, ir.Anchor(a.value)), append(patterns, newPattern(a, r.model.CacheLine))
	}
	if len(anchors) == 0 {
		return
	}
	r.Probe(engine.Probe(func(call engine.Call) {
		w := call.Watcher().(*watcher)
		for i, p := range patterns {
			w.countPattern(p, call.Uniform(1+i))
		}
	}), r.Int(1), 0, true, anchors...)
}

// shared counts the cycles of an access to LDS. Moving all its lanes by whole words does not change them.
func (r *rewriter) shared(a *access) {
	v, acc, banks := a.value, a.value.Aux.(*ir.Access), &r.banks
	mask, low := v.Args[ir.ArgMask], v.Args[ir.ArgLow]
	if acc.Pattern != nil {
		r.Require(r.Eq(r.And(r.Lo(ir.Anchor(v)), r.Int(3)), r.Int(0)))
		var c Counters
		c[LDSCycles], c[Conflicts] = banks.PatternCost(v, 0)
		r.charge(a.pc, c, r.Int(1))
		return
	}
	if a.size == 4 && a.low%4 == 0 && !low.Uniform && v.Args[ir.ArgBase].IsConst(0) {
		// Words that lie end to end take a cycle for each phase that has an active lane.
		misaligned := r.And(r.ReadLane(low, r.Count(ir.TrailingZeros, mask)), r.Int(3))
		irregular := r.Or(r.NonZero(r.Scattered(v)), r.NonZero(misaligned))
		phases := r.Int(0)
		for lane := 0; lane < r.Lanes; lane += banks.Count {
			phases = r.Sub(phases, r.NonZero(r.And(mask, r.Long(^uint64(0)>>(64-min(banks.Count, r.Lanes))<<lane))))
		}
		r.charge(a.pc, Counters{LDSCycles: 1}, r.AndNot(phases, irregular))
		mask = r.Select(irregular, mask, r.Long(0))
	}
	r.Probe(engine.Probe(func(call engine.Call) { call.Watcher().(*watcher).countShared(a, call, uint32(call.Wave())) }),
		mask, 0, true, v.Args[1:ir.ArgData]...)
}
