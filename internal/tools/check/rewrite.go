package check

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/check/undefined"
	"github.com/softwave-gpu/softwave/internal/tools/check/waits"
)

// The words that each wave has for the checker.
const (
	kernargWord  = 0 // and the next
	drainsWord   = 2 // how often it has waited for all its stores
	pendingWord  = 3 // its state in the kernel's waits.Automaton
	branchesWord = 4 // how often it has come to a branch on EXEC
	markedWord   = 5 // whether a register holds a value that the finding nan follows
	shadowWords  = 6 // the shadow of its scalar file
	toolWords    = shadowWords + wave.ScalarWords
)

// kernargBytes is how far from their start a load is taken to be of the kernel's arguments.
const kernargBytes = 4096

// fenceReach is how many instructions before a store its fence is looked for.
const fenceReach = 6

// rewriter adds probes to one block.
type rewriter struct {
	*ir.Builder
	*engine.Block
	kernel           *kernel
	shadows          *undefined.Propagator // nil unless undefined values are followed
	next             int                   // the first instruction whose events are yet to be added
	drains, branches *ir.Value
	puts             []ir.Put
	hot              *hotBlock   // nil for a plain block
	lastLDS          uint64      // the last instruction that was seen to write LDS
	tethered         []*ir.Value // its accesses, if overruns between variables are looked for
}

// Rewrite implements engine.Pass.
func (k *kernel) Rewrite(block *engine.Block) { k.rewrite(block, nil) }

func (k *kernel) rewrite(block *engine.Block, h *hotBlock) {
	r := &rewriter{Builder: block.Reopen(), Block: block, kernel: k, hot: h}
	k.accumulators.Store(block.Source.Accumulators)
	if k.undefined {
		r.shadows = undefined.NewPropagator(r.Builder, block.Source.Registers, block.FirstWord+shadowWords)
		if h != nil {
			r.shadows.Guess(block.Wave, block.PC, &k.history)
		}
	}
	r.drains, r.branches = r.word(drainsWord), r.word(branchesWord)
	if k.waits != nil {
		r.followWaits()
	}
	if k.hazards != nil {
		r.reportHazards()
	}
	r.noteUnfollowed()
	for _, v := range block.Values {
		switch {
		case v.Op.Accesses():
			r.access(v)
		case v.Op.Checks():
			if r.Keep(v); r.shadows != nil {
				r.Require(r.Not(r.shadows.Any(v.Args...)))
			}
		case v.Op == ir.Host && v.Imm == lift.GridBarrier && k.races:
			r.eventsBefore(^uint64(0))
			r.event(func(_ *watcher, wave *race.Wave) { wave.GridArrive() })
			r.Keep(v)
			r.event(func(_ *watcher, wave *race.Wave) { wave.GridPass() })
		default:
			if r.Keep(v); r.shadows != nil {
				r.shadows.Follow(v)
				r.doubtInactive(v)
			}
		}
	}
	if k.nans {
		r.followNonFinite()
	}
	if r.shadows != nil {
		r.checkControl()
	}
	r.eventsBefore(^uint64(0))
	r.followAllocator()
	r.followCalls()
	if h != nil {
		r.checkGuesses()
	}
	r.tieAll()
	if r.drains != r.word(drainsWord) {
		r.setWord(drainsWord, r.drains)
	}
	if r.branches != r.word(branchesWord) {
		r.setWord(branchesWord, r.branches)
	}
	block.Puts = append(block.Puts, r.puts...)
	r.Finish(block.Block)
}

func (r *rewriter) word(i uint32) *ir.Value { return r.GetScalar(r.FirstWord + i) }

// activeLanes is EXEC as the block begins.
func (r *rewriter) activeLanes() *ir.Value {
	return r.And(r.Pack(r.GetScalar(wave.Exec), r.GetScalar(wave.Exec+1)), r.Long(r.AllLanes()))
}

// inArguments says whether a uniform global address is that of one of the kernel's arguments.
func (r *rewriter) inArguments(address *ir.Value) *ir.Value {
	return r.LtU(r.Sub(address, r.Pack(r.word(kernargWord), r.word(kernargWord+1))), r.Long(kernargBytes))
}

func (r *rewriter) setWord(i uint32, v *ir.Value) {
	r.puts = append(r.puts, ir.Put{Index: r.FirstWord + i, Value: v})
}

// watcherOf gives the thread's watcher, ready for the wave that makes a call.
func watcherOf(call engine.Call) *watcher {
	w := call.Watcher().(*watcher)
	w.wave = call.Wave()
	return w
}

// call adds a probe.
func (r *rewriter) call(when *ir.Value, results int, uniform bool, args []*ir.Value, f func(w *watcher, call engine.Call)) []*ir.Value {
	return r.Probe(engine.Probe(func(call engine.Call) { f(watcherOf(call), call) }), when, results, uniform, args...)
}

// event adds a call that is always made. The wave is nil unless races are looked for.
func (r *rewriter) event(f func(w *watcher, wave *race.Wave)) {
	r.call(r.Int(1), 0, true, []*ir.Value{r.drains}, func(w *watcher, call engine.Call) { f(w, w.drained(uint32(call.Uniform(1)))) })
}

// eventsBefore adds the barriers and fences of the instructions before the one at an address.
func (r *rewriter) eventsBefore(pc uint64) {
	k := r.kernel
	for ; r.next < len(r.Instructions) && r.Instructions[r.next].PC != pc; r.next++ {
		in := &r.Instructions[r.next]
		switch at := in.PC; {
		case in.UsesOtherBarrier():
		case in.Barrier.Signals():
			r.Probe(engine.Probe(func(call engine.Call) {
				w, counts := watcherOf(call), call.Uniform(1)
				w.barrier(at, uint32(counts>>32), w.drained(uint32(counts)))
			}), r.Int(1), 0, true, r.Pack(r.drains, r.branches))
		case k.barriers && in.Is(isa.TestsExec):
			r.branches = r.Add(r.branches, r.Int(1))
		case !k.races:
		case in.WritesBack():
			r.event(func(_ *watcher, wave *race.Wave) { wave.WriteBack() })
		case in.Invalidates():
			r.event(func(_ *watcher, wave *race.Wave) { wave.Invalidate() })
		case in.DrainsStores():
			r.drains = r.Add(r.drains, r.Int(1))
		}
	}
}

// followWaits moves the wave to its next state. It calls out only for a state
// that was not foreseen, or that has something to report.
func (r *rewriter) followWaits() {
	block, state := r.kernel.waits.Block(r.Instructions), r.word(pendingWord)
	next, unforeseen := r.Int(0), r.Bool(true)
	for _, from := range block.Foreseen(r.Wave[r.FirstWord+pendingWord]) {
		if t := block.From(from); t.Quiet() {
			is := r.Eq(state, r.Int(from))
			next, unforeseen = r.Select(is, r.Int(t.To), next), r.AndNot(unforeseen, is)
		}
	}
	if r.hot != nil {
		r.Require(r.Not(unforeseen))
		r.setWord(pendingWord, next)
		return
	}
	found := r.call(unforeseen, 1, true, []*ir.Value{state}, func(w *watcher, call engine.Call) {
		t := block.Arrive(uint32(call.Uniform(1)))
		call.Result(0)[0] = t.To
		w.enter(t)
	})
	r.setWord(pendingWord, r.Select(unforeseen, found[0], next))
}

func (r *rewriter) decode(pc uint64) (isa.Inst, bool) {
	code := r.Source.Fetch(pc)
	if len(code) < 4 {
		return isa.Inst{}, false
	}
	in, err := isa.Decode(r.Source.Target, code)
	return in, err == nil
}

// The arguments of an access's probe, after those that give its address.
const (
	argIrregular = ir.ArgData + iota // lanes that do not lie end to end with the first
	argDrains
	argUndefined // lanes that store undefined bits
	argComputed  // lanes that store the results of arithmetic on them
	argData      // one for each element, and then their shadows
)

var accessKinds = map[ir.Op]race.Kind{ir.Load: race.Load, ir.Store: race.Store, ir.Atomic: race.Update}

// access keeps a load, a store or an atomic, with probes. A load's comes after it and a
// store's before, so that a thread that sees data also sees what was noted of it.
func (r *rewriter) access(v *ir.Value) {
	k, acc, mask := r.kernel, v.Aux.(*ir.Access), v.Args[ir.ArgMask]
	r.eventsBefore(acc.PC)
	in := &r.Instructions[r.next].Inst
	a := &access{value: v, form: acc, number: k.accesses.Add(1), route: waits.NoRoute}
	var before []*isa.Inst
	for i := max(r.next-fenceReach, 0); i < r.next; i++ {
		before = append(before, &r.Instructions[i].Inst)
	}
	a.site = k.site(acc.PC, in, accessKinds[v.Op], before, r.decode)
	low, high := acc.Span()
	a.low, a.size, a.recent = uint64(low), uint32(high-low), uint8(a.site.ID)
	if v.Op != ir.Load && acc.Space == ir.Shared {
		a.route, a.continues, r.lastLDS = waits.RouteOf(in), r.lastLDS == acc.PC, acc.PC
		if in.Is(isa.MovesTensor) {
			r.followTensor(a)
		}
	}
	if k.variables != nil {
		r.tethered = append(r.tethered, v)
	}
	if r.shadows == nil && (acc.Space == ir.Private || !k.races && k.allocator == nil && (k.waits == nil || acc.Space != ir.Shared)) {
		r.Keep(v)
		return
	}
	var args []*ir.Value
	if acc.Pattern != nil {
		args = r.followPattern(a)
	} else {
		args = append(slices.Clone(v.Args[1:ir.ArgData]), r.Scattered(v))
	}
	early := v.Op == ir.Load && r.early(a)
	results, data := 0, v.Args[ir.ArgData:]
	if r.shadows != nil {
		results = len(v.Results)
		bad := r.And(r.Ballot(r.shadows.Any(v.Args[ir.ArgBase], v.Args[ir.ArgLow], v.Args[ir.ArgHigh])), mask)
		if early {
			r.Require(r.Eq(bad, r.Long(0)))
		} else {
			r.use(bad, acc.PC, "used an uninitialized value in an address")
		}
	}
	if early {
		r.Keep(v)
		r.guessQuiet(a, args)
		return
	}
	var shadows []*ir.Value
	if v.Op == ir.Load {
		r.Keep(v)
		if v.Uniform { // most are of the kernel's arguments
			mask = r.Select(r.inArguments(v.Args[ir.ArgBase]), r.Long(0), mask)
		}
		shadows = r.call(mask, results, v.Uniform, args, func(w *watcher, call engine.Call) { w.load(a, call) })
	} else {
		stored := slices.Concat(args, []*ir.Value{r.drains}, r.storedShadows(v), data)
		for _, d := range data {
			if r.shadows != nil {
				stored = append(stored, r.shadows.Of(d))
			}
		}
		shadows = r.Probe(engine.Probe(func(call engine.Call) { watcherOf(call).store(a, call) }), mask, results, false, stored...)
		if r.Keep(v); v.Op == ir.Atomic && in.Dst.Kind != isa.None && k.races {
			a.returns = true
			r.call(mask, 0, false, stored, func(w *watcher, call engine.Call) { w.updated(a, call) })
		}
	}
	for i, s := range shadows {
		if v.Uniform {
			s = r.And(s, r.NonZero(mask))
		}
		r.shadows.Set(v.Results[i], s)
	}
}

// storedShadows gives argUndefined and argComputed.
func (r *rewriter) storedShadows(v *ir.Value) []*ir.Value {
	masks := []*ir.Value{r.Long(0), r.Long(0)}
	if r.shadows == nil {
		return masks
	}
	for i, shadow := range []func(*ir.Value) *ir.Value{r.shadows.Of, r.shadows.Computed} {
		sum := r.Int(0)
		for _, d := range v.Args[ir.ArgData:] {
			sum = r.Or(sum, shadow(d))
		}
		sum = r.And(sum, r.Int(^uint32(0)>>(32-8*v.Aux.(*ir.Access).Size)))
		masks[i] = r.And(r.Ballot(r.NonZero(sum)), v.Args[ir.ArgMask])
	}
	return masks
}

// use reports a use of undefined values in some lanes, if there are any.
func (r *rewriter) use(lanes *ir.Value, pc uint64, what string) {
	if k := r.kernel; !k.builtin && !lanes.IsConst(0) {
		r.call(lanes, 0, true, nil, func(w *watcher, call engine.Call) { w.reportUse(pc, call.Uniform(0), what) })
	}
}

// checkControl writes the registers' shadows, and reports an undefined EXEC or branch.
func (r *rewriter) checkControl() {
	const what = "branched on an uninitialized value"
	exec, puts := r.FirstWord+shadowWords+wave.Exec, r.shadows.Puts(r.Puts)
	halves, pc := [2]*ir.Value{r.Int(0), r.Int(0)}, r.PC
	for _, p := range puts {
		if !p.Vector && p.Index-exec < uint32(r.Source.Target.Lanes/32) {
			halves[p.Index-exec] = p.Value
		}
	}
	for _, in := range r.Instructions {
		if slices.Contains(in.Writes, lift.Register{Index: wave.Exec}) {
			pc = in.PC
		}
	}
	lanes := r.Pack(halves[0], halves[1])
	r.use(lanes, pc, what)
	reported := r.NonZero(lanes)
	if v := r.Exit.Value; v != nil {
		active := r.activeLanes()
		r.use(r.Select(r.AndNot(r.shadows.Any(v), reported), active, r.Long(0)), r.Instructions[len(r.Instructions)-1].PC, what)
	}
	// The masks saved beside EXEC would only be reported again where the paths join.
	for _, p := range puts {
		if !p.Vector {
			p.Value = r.AndNot(p.Value, reported)
		}
		if p.Vector || p.Index-exec > 1 {
			r.puts = append(r.puts, p)
		}
	}
}
