package check

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/check/waits"
)

// This file puts findings into words.

// instruction is one of a kernel's or, for a copy, the call that asked for it.
type instruction struct {
	kernel  *kernel
	pc      uint64
	callers *caller
	trace   *interpose.Trace
}

type findingKey struct {
	kind      finding.Kind
	at, other instruction
	why       string // for finding.Unchecked
}

func (r *run) where(pc uint64) instruction {
	switch {
	case !r.builtin():
		return instruction{kernel: r.kernel, pc: pc}
	case r.call != nil:
		return instruction{trace: r.call.trace}
	}
	return instruction{}
}

// count adds to a finding, which is described only the first time.
func (c *Checker) count(key findingKey, n int, describe func() *finding.Finding) {
	known, ok := c.described.Load(key)
	if !ok {
		known, _ = c.described.LoadOrStore(key, c.found.Add(describe()))
	}
	known.(*finding.Finding).Count.Add(uint64(n))
}

func (r *run) subject() string {
	switch {
	case !r.builtin():
		return "kernel " + r.kernel.Name
	case r.call != nil:
		return r.call.name
	}
	return "a copy"
}

func (r *run) place(role string, pc uint64, who *thread) finding.Place {
	if r.builtin() {
		return r.call.place(role)
	}
	return r.kernel.place(role, pc, who)
}

func (r *run) finding(kind finding.Kind, pc uint64, who *thread, did string) *finding.Finding {
	f := &finding.Finding{Kind: kind, Message: r.subject() + " " + did, At: r.place("", pc, who), Unit: "access", Program: r.program}
	if !r.builtin() {
		f.Kernel, f.Launches = r.kernel.Name, r.launched("launched")
	}
	return f
}

// launched is the place of a kernel's launch, if that is known.
func (r *run) launched(role string) []finding.Place {
	if r.builtin() || r.call == nil {
		return nil
	}
	return []finding.Place{r.call.place(role)}
}

func verb(write bool) string {
	if write {
		return "wrote"
	}
	return "read"
}

func (b *buffer) noun() string {
	return [...]string{global: "global memory", lds: "LDS", scratch: "scratch"}[b.space]
}

// explain adds where undefined bytes have come from.
func (s *source) explain(f *finding.Finding) {
	if s == nil {
		f.Advice = "the wave has read no uninitialized memory, so the value comes from a register that it never set"
		return
	}
	if s.buffer == nil {
		f.Related = append(f.Related, s.kernel.place("an inactive lane was read", s.pc, nil))
		f.Advice = "a shuffle gives nothing of use from a thread that does not take part in it"
		return
	}
	if s.kernel != nil && !s.kernel.builtin {
		f.Related = append(f.Related, s.kernel.place("uninitialized "+s.buffer.noun()+" was read", s.pc, nil))
	}
	f.Buffer, f.Related = s.buffer.at(s.address), append(f.Related, s.buffer.history()...)
}

func (w *watcher) reportUse(pc, lanes uint64, what string) {
	w.count(findingKey{kind: finding.Uninitialized, at: w.where(pc).by(w.lane(lanes))}, bits.OnesCount64(lanes), func() *finding.Finding {
		f := w.finding(finding.Uninitialized, pc, w.lane(lanes), what)
		f.Unit = "use"
		w.group.waves[w.wave].source.explain(f)
		return f
	})
}

// reachesHost reports n words of a result that the host can now read.
func (r *run) reachesHost(origin *result, b *buffer, address uint64, n int) {
	k := origin.run.kernel
	r.count(findingKey{kind: finding.Uninitialized, at: instruction{kernel: k, pc: origin.pc}.by(origin.who)}, n, func() *finding.Finding {
		f := &finding.Finding{
			Kind: finding.Uninitialized, Kernel: k.Name, At: k.place("", origin.pc, origin.who), Unit: "use", Buffer: b.at(address), Program: r.program,
			Message: "kernel " + k.Name + " stored an uninitialized result, which reached the host", Launches: origin.run.launched("launched"),
		}
		if origin.source.explain(f); r.builtin() && r.call != nil {
			f.Related = append(f.Related, r.call.place("copied to the host"))
		}
		return f
	})
}

// threadOf is the first thread of a wave of the run's nth group.
func (r *run) threadOf(n uint64, wave int) *thread {
	if r.builtin() {
		return nil
	}
	g := engine.Group{Lanes: int(r.lanes.Load())}
	for i, count := range r.counts() {
		g.ID[i], n = uint32(n%uint64(count)), n/uint64(count)
		block := uint32(r.dispatch.Block[i])
		g.Size[i] = min(block, r.dispatch.Grid[i]-g.ID[i]*block)
	}
	return &thread{Place: g.Place(wave, 0, 0)}
}

var remedies = map[race.Cause]string{
	race.NoBarrier:     "no barrier orders the two waves",
	race.NoFlag:        "nothing orders the two groups",
	race.NoRelease:     "a flag passed between them, but the writer did not first release its data to the device; add __threadfence() before it sets the flag",
	race.NoAcquire:     "a flag passed between them, but the reader did not then acquire at the device's scope; add __threadfence() after it sees the flag or takes its ticket",
	race.NarrowScope:   "they are in different groups, and the scope of one is only its own group",
	race.NoStreamOrder: "they are in different streams, and no event or wait orders them",
}

// party is one of a race's two accesses.
type party struct {
	*run
	pc    uint64
	who   *thread
	write bool
	// rough says that only the wave is known, and lost that the instruction is not.
	rough, lost bool
}

func (p *party) place(role string) finding.Place {
	if p.lost {
		return finding.Place{Role: role, Code: "one of the many instructions of " + p.subject()}
	}
	place := p.run.place(role, p.pc, p.who)
	place.Wave = p.rough
	return place
}

func (r *run) reportRace(site *race.Site, who *thread, b *buffer, c *race.Conflict) {
	earlier := c.Run.Owner.(*run)
	if earlier == r && (r.builtin() || r.met(otherBarrier)) {
		return
	}
	if c.Cause != race.NarrowScope && c.Site != nil && r.atomic(site) && earlier.atomic(c.Site) {
		return
	}
	other := party{run: earlier, write: c.Write, rough: true, lost: c.Site == nil}
	if c.Site != nil {
		other.pc = c.Site.PC
	}
	key := findingKey{kind: finding.Race, at: r.where(site.PC).by(who), other: earlier.where(other.pc)}
	describe := func() *finding.Finding {
		other.who = earlier.threadOf(c.Group, c.Wave)
		// Which came first varies from run to run. A kernel is named before a copy, and a read before a write.
		both := []party{{run: r, pc: site.PC, who: who, write: site.Kind != race.Load}, other}
		rank := func(p party) string { return fmt.Sprint(p.lost, p.builtin(), p.write, p.subject()) }
		slices.SortStableFunc(both, func(a, b party) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.pc, a.pc)) })
		first, second, whom := &both[0], &both[1], both[1].subject()
		if earlier == r {
			whom = "another wave"
		}
		f := first.finding(finding.Race, first.pc, nil, fmt.Sprintf("%s %s that %s %s", verb(first.write), b.noun(), whom, verb(second.write)))
		place := second.place(map[bool]string{true: "written", false: "read"}[second.write])
		f.At, f.Other, f.Related, f.Buffer, f.Advice = first.place(""), &place, b.history(), b.at(b.base+c.At), remedies[c.Cause]
		if earlier != r {
			f.Launches = append(f.Launches, second.launched("the other was launched")...)
		}
		if c.Cause == race.NoStreamOrder && earlier.work != nil && earlier.work == r.work {
			f.Advice = "they are nodes of one graph, and neither depends on the other"
		}
		return f
	}
	if c.Cause == race.NoStreamOrder {
		key.why = r.op.Doubt(earlier.op)
	}
	if key.why == "" {
		r.count(key, bits.OnesCount64(c.Lanes), describe)
		return
	}
	r.unchecked(key, []finding.Kind{finding.Race}, func() *finding.Finding {
		f := describe()
		f.Message += " in another stream, and softwave cannot tell whether " + key.why + " orders them"
		f.Advice = "it is a race unless that does; an event would be followed"
		return f
	})
}

func (w *watcher) reportBarrier(both [2]arrival) {
	if w.met(otherBarrier) {
		return
	}
	var pcs [2]uint64
	var who [2]*thread
	for i, a := range both {
		pcs[i], who[i] = a.pc, &thread{w.group.Place(a.wave, 0, 0), a.callers}
	}
	w.count(findingKey{kind: finding.Barrier, at: w.where(pcs[0]).by(who[0]), other: w.where(pcs[1]).by(who[1])}, 1, func() *finding.Finding {
		f := w.finding(finding.Barrier, pcs[0], who[0], "has waves of one group that met at different barriers")
		other := w.place("the other waited", pcs[1], who[1])
		f.At.Wave, other.Wave = true, true
		f.Other, f.Unit = &other, "wave"
		return f
	})
}

func (k *kernel) registerName(r lift.Register) string {
	switch first := k.accumulators.Load(); {
	case r.Vector && first != 0 && r.Index >= first:
		return fmt.Sprint("a", r.Index-first)
	case r.Vector:
		return fmt.Sprint("v", r.Index)
	case r.Index&^1 == wave.VCC:
		return "vcc"
	}
	return fmt.Sprint("s", r.Index)
}

func (w *watcher) reportEarlyUse(h *waits.EarlyUse) {
	w.count(findingKey{kind: finding.MissingWait, at: w.where(h.PC), other: w.where(h.Load)}, 1, func() *finding.Finding {
		f := w.finding(finding.MissingWait, h.PC, w.lane(1), finding.BeforeLoad(w.kernel.registerName(h.Register), h.Overwrites))
		load := w.place("loaded", h.Load, nil)
		f.At.Wave, f.Other, f.Unit = true, &load, "wave"
		f.Advice = finding.WaitFor(h.Counter, h.Left, f.At.Instruction)
		return f
	})
}

func (w *watcher) reportOvertaking(site *race.Site, write *waits.Write, at, lanes uint64) {
	if w.met(otherBarrier) {
		return
	}
	w.count(findingKey{kind: finding.MissingWait, at: w.where(site.PC), other: w.where(write.PC)}, bits.OnesCount64(lanes), func() *finding.Finding {
		f := w.finding(finding.MissingWait, site.PC, w.lane(lanes), verb(site.Kind != race.Load)+" LDS before a write to it had been waited for")
		writer := thread{Place: w.group.Place(write.Wave, 0, 0)}
		other := w.place("written", write.PC, &writer)
		other.Wave = true
		f.Other, f.Buffer, f.Advice = &other, w.group.lds.at(w.group.lds.base+at), "wait for the write before this access"
		if write.Wave != w.wave {
			f.Advice = "the writer must wait for it before the barrier"
		}
		return f
	})
}

// noteWeak implements engine.Observation's Weak.
func (r *run) noteWeak(at engine.Place, address uint64, message string) {
	if _, again := r.weak.LoadOrStore(at.PC, true); again {
		return
	}
	r.count(findingKey{kind: finding.IgnoredAtomic, at: r.where(at.PC)}, 1, func() *finding.Finding {
		what, advice, _ := strings.Cut(message, "; ")
		f := r.finding(finding.IgnoredAtomic, at.PC, &thread{Place: at}, "has an atomic that falls short: "+what)
		if b := r.heap.holding(address); b != nil {
			f.Buffer, f.Related = b.at(address), b.history()
		}
		f.Unit, f.Advice = "run", advice
		return f
	})
}
