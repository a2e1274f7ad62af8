package profile

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/report"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
)

// Advice is a change that is likely to make the program faster.
type Advice struct {
	Kind   string `json:"kind"`
	Kernel string `json:"kernel"`
	Short  string `json:"short_name"`
	Place
	Evidence string `json:"evidence"`
	Change   string `json:"change"`
	// Saved is the most modelled time that the change could save, in seconds. Gain is that as a share of the time of all kernels and copies.
	Saved float64 `json:"modelled_seconds_saved"`
	Gain  float64 `json:"modelled_gain"`
}

const (
	many      = 100 // launches or copies
	smallCopy = 64 << 10
	// slight is the share of the time in which a kernel's waves run, below which a flaw's work is not worth a word.
	slight = 0.02
)

func ratio(a, b uint64) float64 { return float64(a) / float64(max(b, 1)) }

func (p *Profile) advise(calls map[*interpose.Trace]*copyCalls, lines hostLines) {
	for _, k := range p.Kernels {
		if len(k.Instructions) > 0 {
			a := &adviser{Profile: p, Kernel: k, lines: k.Lines()}
			a.accesses()
			a.arithmetic()
			a.grid()
			a.launches()
		}
	}
	p.adviseOnCopies(calls, lines)
	if kernels, copies := p.seconds(); kernels+copies > 0 {
		for i := range p.Advice {
			p.Advice[i].Gain = p.Advice[i].Saved / (kernels + copies)
		}
	}
	slices.SortFunc(p.Advice, func(a, b Advice) int {
		return cmp.Or(cmp.Compare(b.Gain, a.Gain), cmp.Compare(a.Short+a.Kind+a.String(), b.Short+b.Kind+b.String()))
	})
}

func (p *Profile) adviseOnCopies(calls map[*interpose.Trace]*copyCalls, lines hostLines) {
	for _, c := range p.Copies {
		if c.call != nil && c.call.copies != nil {
			c.call.copies.launches += c.Time.Launch
		}
	}
	sums := map[Place]copyCalls{}
	for trace, c := range calls {
		at := Place{Offset: trace.Sites[0].Offset}
		if own := lines.of(trace); len(own) > 0 {
			at.File, at.Line = own[0].File, own[0].Line
		}
		sums[at] = copyCalls{sums[at].calls + c.calls, sums[at].bytes + c.bytes, sums[at].launches + c.launches}
	}
	for at, c := range sums {
		if c.calls >= many && c.bytes/c.calls < smallCopy {
			p.Advice = append(p.Advice, Advice{
				Kind: "tiny-copies", Place: at, Evidence: fmt.Sprintf("%d copies of %d bytes on average", c.calls, c.bytes/c.calls),
				Change: "gather the data, and copy it at once", Saved: c.launches * ratio(c.calls-1, c.calls),
			})
		}
	}
}

// adviser looks at one kernel.
type adviser struct {
	Profile *Profile
	*Kernel
	lines []*Line
}

func (a *adviser) give(kind string, at Place, saved float64, change, evidence string) {
	a.Profile.Advice = append(a.Profile.Advice, Advice{Kind: kind, Kernel: a.Name, Short: a.Short, Place: at, Evidence: evidence, Change: change, Saved: saved})
}

// weigh gives some advice, unless the flaw is slight.
func (a *adviser) weigh(kind string, at Place, of func(*Dispatch) relief, change, evidence string, args ...any) {
	var removed, saved float64
	for _, d := range a.Runs {
		work, time := a.Profile.effect(d, of(d))
		removed, saved = removed+work, saved+time
	}
	if removed > slight*(a.Time.Seconds-a.Time.Launch) {
		a.give(kind, at, saved, change, fmt.Sprintf(evidence, args...))
	}
}

// always is for a change that does the same to each dispatch.
func always(r relief) func(*Dispatch) relief { return func(*Dispatch) relief { return r } }

func (a *adviser) worst(measure func(c *count.Counters) uint64) Place {
	return slices.MaxFunc(a.lines, func(x, y *Line) int { return cmp.Compare(measure(&x.Counters), measure(&y.Counters)) }).Place
}

// shareOf is the part of the waves' time that goes to the instructions which add to a counter.
func (a *adviser) shareOf(c count.Counter) float64 {
	var part, whole float64
	for _, in := range a.Instructions {
		if whole += in.Spent.total(); in.Counters[c] > 0 {
			part += in.Spent.total()
		}
	}
	return part / cmp.Or(whole, 1)
}

func (a *adviser) accesses() {
	p := a.Profile
	for _, l := range a.lines {
		c := &l.Counters
		if lines, fewest := c[count.Lines], c[count.FewestLines]; lines > 2*fewest {
			a.weigh("strided-access", l.Place, always(p.lessTraffic(a.Kernel, (lines-fewest)*uint64(p.Model.CacheLine))),
				"let neighbouring threads use neighbouring addresses, or go through a tile in LDS",
				"it touches %d cache lines where %d would hold its bytes", lines, fewest)
		}
		if conflicts := c[count.Conflicts]; 3*conflicts >= c[count.LDSCycles] && conflicts > 0 {
			change := "pad the rows of the array by one word, or swizzle its indexes"
			if c[count.Atomics] > 0 {
				change = "spread the atomics over more addresses, or combine them within the wave first"
			}
			a.weigh("bank-conflicts", l.Place, always(relieving(timing.LDS, ratio(conflicts, a.Counters[count.LDSCycles]))),
				change, "%d of its %d LDS cycles are bank conflicts", conflicts, c[count.LDSCycles])
		}
	}
	if bytes := a.Counters[count.ScratchBytes]; bytes > 0 {
		change := "index local arrays by constants, and inline calls, so that they stay in registers"
		if a.Metadata.VGPRSpills > 0 {
			change = "keep fewer values live, or allow more registers with __launch_bounds__"
		}
		r := p.lessTraffic(a.Kernel, bytes)
		r.running = a.shareOf(count.ScratchBytes)
		a.weigh("spills", a.worst(func(c *count.Counters) uint64 { return c[count.ScratchBytes] }), always(r),
			change, "%d bytes move to and from scratch; the compiler spilled %d vector registers", bytes, a.Metadata.VGPRSpills)
	}
}

func (a *adviser) arithmetic() {
	c, lanes := &a.Counters, uint64(a.Largest.Lanes)
	if active := ratio(c[count.ActiveLanes], c[count.VALU]*lanes); active < 0.6 && c[count.VALU] > 0 {
		r := relieving(timing.Vector, 1-active)
		r.units[timing.Scalar] = 1 - active // fewer waves run the same code
		a.weigh("divergence", a.worst(func(c *count.Counters) uint64 { return c[count.VALU]*lanes - c[count.ActiveLanes] }), always(r),
			fmt.Sprintf("give the %d threads of a wave the same path, and make groups a multiple of that", lanes),
			"%.0f%% of the lanes of its vector instructions are active", 100*active)
	}
	// Code that means to use f64 keeps it in memory, and seldom converts.
	if c[count.F64] > 0 && c[count.Conversions] >= 2*a.Waves && 20*c[count.Conversions]*lanes >= c[count.F64] {
		a.weigh("accidental-f64", a.worst(func(c *count.Counters) uint64 { return c[count.Conversions] }), always(relieving(timing.Vector, a.doublesShare())),
			"write constants as 0.5f, and call the float forms of functions, such as sqrtf",
			"%d f64 flops come with %d conversions from and to f32", c[count.F64], c[count.Conversions])
	}
}

// doublesShare is the part of the vector unit's work that f32 would spare it: all of each conversion, and what f64 arithmetic takes beyond one pass.
func (a *adviser) doublesShare() float64 {
	const fullRate = 128 // flops of a compute unit in a cycle, if each lane does a multiply-add in a pass
	passes, doubles := max(1, fullRate/float64(a.Profile.Model.VectorFlops[2])), a.Counters[count.Conversions]
	for _, in := range a.Instructions {
		if in.Counters[count.F64] > in.Counters[count.MatrixF64] {
			doubles += in.Counters[count.VALU]
		}
	}
	extra := (passes - 1) * float64(doubles)
	return (float64(a.Counters[count.Conversions]) + extra) / (float64(a.Counters[count.VALU]) + extra)
}

// entry is the place for advice on the kernel as a whole.
func (a *adviser) entry() Place {
	return a.Instructions[max(0, slices.IndexFunc(a.Instructions, func(in *Instruction) bool { return in.Offset == a.Metadata.Entry }))].Place
}

func (a *adviser) grid() {
	d, m := a.Largest, a.Profile.Model
	if o := d.Occupancy; o != nil && 2*o.Waves < o.Most {
		// More waves at once make for fewer rounds of them, if the grid has more than one.
		fewerRounds := func(d *Dispatch) relief {
			if d.Occupancy == nil {
				return relief{}
			}
			rounds := ratio(d.Waves, uint64(d.Occupancy.Waves*m.SIMDsPerCU*m.ComputeUnits))
			return relief{running: 1 - max(1/max(math.Ceil(rounds), 1), float64(d.Occupancy.Waves)/float64(d.Occupancy.Most))}
		}
		a.weigh("low-occupancy", a.entry(), fewerRounds,
			map[bool]string{true: "use less LDS for each thread", false: "keep fewer values live, or limit registers with __launch_bounds__"}[o.Limit == "LDS"],
			"%d of %d waves fit a SIMD, limited by %s (%d VGPRs; %d bytes of LDS a group)", o.Waves, o.Most, o.Limit, a.Metadata.VGPRs, d.LDS)
	}
	if d.Groups() < uint64(m.ComputeUnits) && a.Time.Bound != timing.Launch {
		a.weigh("small-grid", a.entry(), func(d *Dispatch) relief { return relief{running: 1 - a.Profile.unitsUsed(d)} },
			"divide the work among more groups", "it has %s for %d compute units", report.Count(d.Groups(), "group"), m.ComputeUnits)
	}
}

func (a *adviser) launches() {
	var tiny, inGraph, instructions uint64
	var launches float64
	for _, d := range a.Runs {
		if d.Time.Bound != timing.Launch {
			continue
		}
		if tiny, instructions, launches = tiny+1, instructions+d.Counters[count.Instructions], launches+d.Time.Launch; d.InGraph {
			inGraph++
		}
	}
	if tiny < many {
		return
	}
	change := "do more in each launch, or join the kernel with its neighbours"
	if tiny-inGraph >= many {
		change = "do more in each launch, or replay them as a graph"
	}
	a.give("tiny-launches", a.entry(), launches*ratio(tiny-1, tiny), change, fmt.Sprintf("%d launches of %d instructions on average", tiny, instructions/tiny))
}
