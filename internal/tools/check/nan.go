package check

import (
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/nonfinite"
)

// This file is the probes of the finding nan. Each block has one instruction then.
// Until a wave has a marked register, they are called only for a result that is not finite, and for LDS and scratch.

// markedHalf is two bytes of LDS, or of one thread's scratch.
type markedHalf struct {
	address uint64
	thread  int
}

// followNonFinite comes after the block's own values.
func (r *rewriter) followNonFinite() {
	if len(r.Instructions) == 0 {
		return
	}
	in, banks := &r.Instructions[0], isa.Banks(0)
	if r.kernel.arch.Has(isa.RegisterBanks) {
		banks = isa.BanksOfMode(r.Wave[wave.Mode])
	}
	step := nonfinite.NewStep(in, r.Lanes, banks, r.placeOf)
	var values []*ir.Value
	for _, o := range step.Reads {
		values = append(values, r.register(o.Register, nil))
	}
	marked := r.word(markedWord)
	for _, v := range r.Block.Values {
		if v.Op.Accesses() && !v.Uniform {
			marked = r.Or(marked, r.followAccess(step, v, values))
		}
	}
	if len(step.Writes) == 0 {
		return
	}
	when := r.Extend(marked)
	for _, o := range step.Writes {
		v := r.register(o.Register, r.Puts)
		values = append(values, v)
		for _, exponent := range o.Exponents() {
			when = r.Or(when, r.Ballot(r.Eq(r.And(v, r.Int(exponent)), r.Int(exponent))))
		}
	}
	active := r.activeLanes()
	now := r.call(when, 1, true, append([]*ir.Value{active}, values...), func(w *watcher, call engine.Call) {
		marks := &w.group.waves[w.wave].marks
		marks.Run(step, w.wave, call.Uniform(1), func(i int) []uint32 { return call.Argument(2 + i) })
		if call.Result(0)[0] = 0; marks.Marked() {
			call.Result(0)[0] = 1
		}
	})
	r.setWord(markedWord, r.And(now[0], r.NonZero(when)))
}

// placeOf gives the SGPRs, VCC and the vector registers their places in a wave.
func (r *rewriter) placeOf(n isa.Register) (lift.Register, bool) {
	switch {
	case n >= isa.RegAGPR:
		n += isa.Register(r.Source.Accumulators) - (isa.RegAGPR - isa.RegVGPR)
		fallthrough
	case n >= isa.RegVGPR:
		return lift.Register{Vector: true, Index: uint32(n - isa.RegVGPR)}, uint32(n-isa.RegVGPR) < r.Source.Registers
	}
	return lift.Register{Index: uint32(n)}, n < isa.RegEXEC
}

// register is what one holds after some puts.
func (r *rewriter) register(at lift.Register, puts []ir.Put) *ir.Value {
	for _, p := range puts {
		switch wide := p.Value.Type == ir.I64; {
		case p.Vector != at.Vector:
		case p.Index == at.Index && wide:
			return r.Lo(p.Value)
		case p.Index+1 == at.Index && wide:
			return r.Hi(p.Value)
		case p.Index == at.Index:
			return p.Value
		}
	}
	if at.Vector {
		return r.GetVector(at.Index)
	}
	return r.GetScalar(at.Index)
}

// followAccess moves marks to or from LDS and scratch, and reports those that go to global memory. It gives a word that is not zero if it loads any.
func (r *rewriter) followAccess(step *nonfinite.Step, v *ir.Value, sources []*ir.Value) *ir.Value {
	words, mask := v.Args[ir.ArgData:], v.Args[ir.ArgMask]
	if v.Op == ir.Load {
		words = slices.Clone(v.Results)
		for i := range words {
			if words[i] == nil {
				words[i] = r.Int(0)
			}
		}
	}
	args := slices.Concat(v.Args[1:ir.ArgData], words, sources)
	loads := r.call(mask, 1, true, args, func(w *watcher, call engine.Call) {
		marks := &w.group.waves[w.wave].marks
		if call.Result(0)[0] = 0; len(w.group.marks) > 0 || v.Op != ir.Load && marks.Marked() {
			w.moveMarks(step, v, call, len(words))
		}
		if marks.Marked() {
			call.Result(0)[0] = 1
		}
	})
	return r.And(loads[0], r.NonZero(mask))
}

func (w *watcher) moveMarks(step *nonfinite.Step, v *ir.Value, call engine.Call, words int) {
	g, at := w.group, &w.addresses
	call.Locate(at, v)
	marks := &g.waves[w.wave].marks
	sources := func(i int) []uint32 { return call.Argument(ir.ArgData + words + i) }
	for lanes := at.Mask; lanes != 0; lanes &= lanes - 1 {
		lane := bits.TrailingZeros64(lanes)
		for i, offset := range at.Offsets[:min(words, len(at.Offsets))] {
			if at.Skips(lane, offset) {
				continue
			}
			elements := call.Argument(ir.ArgData + i)
			word := elements[min(lane, len(elements)-1)] & (^uint32(0) >> (32 - 8*at.Size))
			where := markedHalf{address: flatten(at.Space, at.At(lane)+uint64(offset)) &^ 1}
			local := w.local(where.address)
			if local == &g.scratch {
				where.thread = w.wave*g.Lanes + lane
			}
			var mark nonfinite.Mark
			if v.Op != ir.Load {
				mark = marks.Stored(step, lane, word, sources)
			}
			if local == nil && mark.PC != 0 {
				w.reportNonFinite(mark, step.PC, lane)
			}
			for n := 0; local != nil && n < at.Size; n, where.address = n+2, where.address+2 {
				switch {
				case v.Op == ir.Load && g.marks[where].PC != 0:
					marks.Loaded(lane, word, g.marks[where])
				case mark.PC != 0:
					g.marks[where] = mark
				case v.Op == ir.Store:
					delete(g.marks, where)
				}
			}
		}
	}
}

func (w *watcher) reportNonFinite(m nonfinite.Mark, store uint64, lane int) {
	w.count(findingKey{kind: finding.NaN, at: w.where(m.PC)}, 1, func() *finding.Finding {
		what := map[bool]string{false: "an infinity", true: "a NaN"}[m.NaN]
		f := w.finding(finding.NaN, m.PC, &thread{Place: w.group.Place(int(m.Wave), int(m.Lane), 0)}, "made a NaN or an infinity from finite values, which reached memory")
		f.Related, f.Unit = append(f.Related, w.place("stored", store, w.lane(1<<lane))), "store"
		f.Advice = "it began as " + what + ", in " + f.At.Instruction
		return f
	})
}
