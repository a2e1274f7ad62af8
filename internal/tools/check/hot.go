package check

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// A hot block guesses that there is nothing to report of its registers and of the loads
// that come before its first change. If there is, the plain block runs and reports it.

// hotBlock is what a rewriter knows of one.
type hotBlock struct {
	scanned int  // values
	changed bool // one of those changes something
	batches []*batch
	// alone holds the early loads that have no pattern.
	alone []func()
}

// batch is early loads at known distances from one address.
type batch struct {
	anchor    *ir.Value
	first     *access
	recent    uint8 // first.recent
	space     ir.Space
	low, high int64
	reads     []race.Reads
	all       *race.Batch // once it is finished
}

// RewriteHot implements engine.HotPass.
func (k *kernel) RewriteHot(block *engine.Block) bool {
	inner := block.Instructions[:max(len(block.Instructions), 1)-1]
	if block.Polls || k.allocator != nil && block.Exit.Kind == ir.Indirect || slices.ContainsFunc(inner, func(in lift.Instruction) bool { return in.Flow == isa.Call }) {
		return false
	}
	if k.waits != nil && !k.waits.Block(block.Instructions).From(block.Wave[block.FirstWord+pendingWord]).Quiet() {
		return false
	}
	if k.hazards != nil && len(k.hazards.in(k, block)) > 0 {
		return false
	}
	k.rewrite(block, new(hotBlock))
	return true
}

// early says that a load that has just been reached comes before any change.
func (r *rewriter) early(a *access) bool {
	h := r.hot
	if h == nil || a.site.Coherent || a.site.Opens {
		return false
	}
	for _, v := range r.Values()[h.scanned:] {
		h.changed = h.changed || v.Op.Changes()
	}
	h.scanned = r.Len()
	return !h.changed
}

// followPattern works out the runs of an access that has one, and gives address arguments that say the same.
func (r *rewriter) followPattern(a *access) []*ir.Value {
	v := a.value
	pattern := v.Aux.(*ir.Access).Pattern
	lowest := slices.Min(pattern)
	for lane, offset := range pattern {
		a.runs = span.Extend(a.runs, lane, uint64(offset-lowest), a.size)
	}
	a.reach = uint64(slices.Max(pattern)-lowest) + uint64(a.size)
	offsets := r.Table(func(lane int) uint32 { return uint32(pattern[lane] - lowest) })
	return []*ir.Value{r.Add(ir.Anchor(v), r.Long(uint64(lowest))), r.Long(0), offsets, r.Int(0), v.Args[ir.ArgMask]}
}

// guessQuiet takes it that there is nothing to say of an early load, whose probe would have these arguments.
func (r *rewriter) guessQuiet(a *access, args []*ir.Value) {
	v, acc := a.value, a.value.Aux.(*ir.Access)
	switch {
	case acc.Pattern != nil:
		r.hot.join(a, ir.Anchor(v), int64(slices.Min(acc.Pattern)), a.runs)
	case v.Uniform && !acc.Limited && v.Args[ir.ArgLow].IsConst(0) && v.Args[ir.ArgHigh].IsConst(0):
		anchor, offset := v.Args[ir.ArgBase], int64(0)
		if x := anchor.Args; anchor.Op == ir.Add && x[1].Op == ir.Const && x[1].Imm < 1<<12 {
			anchor, offset = x[0], int64(x[1].Imm)
		}
		r.hot.join(a, anchor, offset, []span.Run{{Lanes: 1, Size: a.size, Stride: a.size}})
	default:
		r.hot.alone = append(r.hot.alone, func() {
			r.Consult(engine.Consult(func(call engine.Call) bool { return watcherOf(call).quietLoad(a, call) }), v.Args[ir.ArgMask], args...)
		})
	}
}

// join adds a load, whose runs count from some distance past an anchor, to that anchor's batch.
func (h *hotBlock) join(a *access, anchor *ir.Value, distance int64, runs []span.Run) {
	space := a.value.Aux.(*ir.Access).Space
	distance += int64(a.low)
	i := slices.IndexFunc(h.batches, func(b *batch) bool { return b.anchor == anchor && b.space == space })
	if i < 0 {
		i, h.batches = len(h.batches), append(h.batches, &batch{anchor: anchor, first: a, recent: a.recent, space: space, low: distance, high: distance})
	}
	b := h.batches[i]
	runs = span.Moved(nil, runs, uint64(distance))
	for _, run := range runs {
		b.low, b.high = min(b.low, int64(run.At)), max(b.high, int64(run.At)+int64(run.Size))
	}
	b.reads = append(b.reads, race.Reads{Site: a.site, Runs: runs})
}

// finish makes the runs count from the lowest byte.
func (b *batch) finish() {
	for i := range b.reads {
		b.reads[i].Runs = span.Moved(nil, b.reads[i].Runs, uint64(-b.low))
	}
	b.all = race.NewBatch(b.reads)
}

// checkGuesses comes after all the hot block's other checks. So if its region
// deoptimises, the plain blocks go on to make the reads that have been recorded.
func (r *rewriter) checkGuesses() {
	if r.shadows != nil {
		r.shadows.CheckGuesses()
	}
	var anchors []*ir.Value
	batches, needed := r.hot.batches, r.Bool(false)
	for _, b := range batches {
		b.finish()
		if anchors = append(anchors, b.anchor); b.space == ir.Global && b.first.value.Uniform {
			needed = r.Or(needed, r.Not(r.inArguments(b.anchor)))
		} else {
			needed = r.Bool(true)
		}
	}
	if len(batches) > 0 {
		r.Consult(engine.Consult(func(call engine.Call) bool {
			w := watcherOf(call)
			for i, b := range batches {
				if !w.quietBatch(b, call.Uniform(1+i)) {
					return false
				}
			}
			return true
		}), needed, anchors...)
	}
	for _, consult := range r.hot.alone {
		consult()
	}
}

// quietRuns says that runs, which count from some place in a buffer, are defined and not being written.
func (w *watcher) quietRuns(b *buffer, at uint64, runs []span.Run) bool {
	if b.slab {
		return false
	}
	if b.tracked() && !b.defined.Filled(b.size) {
		for _, run := range runs {
			if run.At += at; !b.defined.Defined(&run) {
				return false
			}
		}
	}
	return b.space != lds || !w.group.waits.Busy(w.wave)
}

// quietLoad is load, for one that is yet to be made. It says whether there is nothing to report.
func (w *watcher) quietLoad(a *access, call engine.Call) bool {
	if a.scattered.Load() && w.loadScattered(a, call) {
		return true
	}
	parts := w.locate(a, call)
	for i := range parts {
		p := &parts[i]
		if !w.quietRuns(p.buffer, 0, p.runs) {
			return false
		}
		if access := w.raced(a.site, p); access != nil && len(w.group.races.Waves[w.wave].Read(access)) > 0 {
			return false
		}
	}
	return true
}

// quietBatch is quietLoad for several.
func (w *watcher) quietBatch(loads *batch, anchor uint64) bool {
	first, b := anchor+uint64(loads.low), w.recent[loads.recent]
	if loads.space != ir.Global || b == nil || !b.holds(first) {
		if anchor-w.dispatch.Kernarg < kernargBytes && loads.space == ir.Global {
			return true
		}
		first = flatten(loads.space, first)
		if b = w.holder(loads.first, first); b == nil || b.space == scratch {
			return false
		}
	}
	filled := b.space == global && !b.slab && b.defined != nil && b.defined.Filled(b.size)
	if !b.holds(first+uint64(loads.high-loads.low)-1) || !filled && !w.quietRuns(b, first-b.base, loads.all.Bytes) {
		return false
	}
	if b.space == global {
		w.loaded.noteBatch(loads, b)
	}
	if b.ofHost && w.racing[global] {
		w.touch(loads.first.site, b, first-b.base, loads.all.Bytes)
	}
	return !w.racing[b.space] || b.races == nil || !w.access.Fleeting && w.group.races.Waves[w.wave].ReadAll(b.races, first-b.base, loads.all)
}
