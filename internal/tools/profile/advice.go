package profile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Advice is a change that is likely to make the program faster.
type Advice struct {
	Kind   string `json:"kind"`
	Kernel string `json:"kernel"`
	Place
	Evidence string `json:"evidence"`
	Change   string `json:"change"`
	// Gain is a modelled share of the whole run's time.
	Gain float64 `json:"modelled_gain"`
}

const (
	many      = 100 // launches or copies
	smallCopy = 64 << 10
	// slight is the share of a kernel's modelled work below which a flaw is not worth a word.
	slight = 0.02
)

func ratio(a, b uint64) float64 { return float64(a) / float64(max(b, 1)) }

func (p *Profile) advise(calls map[interpose.Site]*copyCalls) {
	var total float64
	for _, k := range p.Kernels {
		if total += k.Modelled; len(k.Instructions) > 0 {
			a := &adviser{Profile: p, Kernel: k, lines: k.Lines(), work: k.Modelled - overhead*float64(k.Dispatches)}
			a.accesses()
			a.arithmetic()
			a.launch()
		}
	}
	for caller, c := range calls {
		cost := overhead * float64(c.calls)
		if total += cost; c.calls >= many && c.bytes/c.calls < smallCopy {
			f, _ := report.Own(report.WithLines(caller.Frames()))
			p.Advice = append(p.Advice, Advice{
				"tiny-copies", "", Place{f.File, f.Line, caller.Offset}, fmt.Sprintf("%d copies of %d bytes on average", c.calls, c.bytes/c.calls),
				"gather the data, and copy it at once", cost,
			})
		}
	}
	for i := range p.Advice {
		p.Advice[i].Gain = min(p.Advice[i].Gain/total, 1)
	}
	slices.SortFunc(p.Advice, func(a, b Advice) int {
		return cmp.Or(cmp.Compare(b.Gain, a.Gain), cmp.Compare(a.Kernel+a.Kind+a.String(), b.Kernel+b.Kind+b.String()))
	})
}

// adviser looks at one kernel.
type adviser struct {
	Profile *Profile
	*Kernel
	lines []*Line
	work  float64 // its modelled time, less that of launching it
}

func (a *adviser) add(kind string, at Place, saved float64, change, evidence string, args ...any) {
	if saved >= slight*a.work {
		a.Profile.Advice = append(a.Profile.Advice, Advice{kind, a.Name, at, fmt.Sprintf(evidence, args...), change, saved})
	}
}

func (a *adviser) worst(measure func(c *count.Counters) uint64) Place {
	return slices.MaxFunc(a.lines, func(x, y *Line) int { return cmp.Compare(measure(&x.Counters), measure(&y.Counters)) }).Place
}

func (a *adviser) accesses() {
	p := a.Profile
	for _, l := range a.lines {
		c := &l.Counters
		if lines, fewest := c[count.Lines], c[count.FewestLines]; lines > 2*fewest {
			a.add("strided-access", l.Place, p.timeOf(&count.Counters{count.Lines: lines - fewest}).cache,
				"let neighbouring threads use neighbouring addresses, or go through a tile in LDS",
				"it touches %d cache lines where %d would hold its bytes", lines, fewest)
		}
		if conflicts := c[count.Conflicts]; 3*conflicts >= c[count.LDSCycles] && conflicts > 0 {
			change := "pad the rows of the array by one word, or swizzle its indexes"
			if c[count.Atomics] > 0 {
				change = "spread the atomics over more addresses, or combine them within the wave first"
			}
			a.add("bank-conflicts", l.Place, float64(conflicts)*p.cycle(), change, "%d of its %d LDS cycles are bank conflicts", conflicts, c[count.LDSCycles])
		}
	}
	if bytes := a.Counters[count.ScratchBytes]; bytes > 0 {
		change := "index local arrays by constants, and inline calls, so that they stay in registers"
		if a.Metadata.VGPRSpills > 0 {
			change = "keep fewer values live, or allow more registers with __launch_bounds__"
		}
		a.add("spills", a.worst(func(c *count.Counters) uint64 { return c[count.ScratchBytes] }), p.timeOf(&count.Counters{count.ScratchBytes: bytes}).cache,
			change, "%d bytes move to and from scratch; the compiler spilled %d vector registers", bytes, a.Metadata.VGPRSpills)
	}
}

func (a *adviser) arithmetic() {
	c, lanes, p := &a.Counters, uint64(a.Largest.Lanes), a.Profile
	if active := ratio(c[count.ActiveLanes], c[count.VALU]*lanes); active < 0.6 && c[count.VALU] > 0 {
		a.add("divergence", a.worst(func(c *count.Counters) uint64 { return c[count.VALU]*lanes - c[count.ActiveLanes] }), p.timeOf(c).arithmetic*(1-active),
			fmt.Sprintf("give the %d threads of a wave the same path, and make groups a multiple of that", lanes),
			"%.0f%% of the lanes of its vector instructions are active", 100*active)
	}
	// Code that means to use f64 keeps it in memory, and seldom converts.
	if c[count.F64] > 0 && c[count.Conversions] >= 2*a.Waves && 20*c[count.Conversions]*lanes >= c[count.F64] {
		saved := p.timeOf(&count.Counters{count.F64: c[count.F64], count.VALU: c[count.Conversions]}).arithmetic
		a.add("accidental-f64", a.worst(func(c *count.Counters) uint64 { return c[count.Conversions] }), saved,
			"write constants as 0.5f, and call the float forms of functions, such as sqrtf",
			"%d f64 flops come with %d conversions from and to f32", c[count.F64], c[count.Conversions])
	}
}

func (a *adviser) launch() {
	d, units, entry := a.Largest, uint64(a.Profile.Model.ComputeUnits), a.Instructions[0].Place()
	for _, in := range a.Instructions {
		if in.Offset == a.Metadata.Entry {
			entry = in.Place()
		}
	}
	if o := d.Occupancy; o != nil && 2*o.Waves < o.Most {
		a.add("low-occupancy", entry, a.work*(1-float64(2*o.Waves)/float64(o.Most))/2,
			map[bool]string{true: "use less LDS for each thread", false: "keep fewer values live, or limit registers with __launch_bounds__"}[o.Limit == "LDS"],
			"%d of %d waves fit a SIMD, limited by %s (%d VGPRs; %d bytes of LDS a group)", o.Waves, o.Most, o.Limit, a.Metadata.VGPRs, d.LDS)
	}
	// On fewer units than the model shares it among, the work takes longer.
	spread := a.work * ratio(units, min(d.Groups(), units))
	if d.Groups() < units {
		a.add("small-grid", entry, spread-a.work, "divide the work among more groups",
			"it has %s for %d compute units", report.Count(d.Groups(), "group"), units)
	}
	if launches := overhead * float64(a.Dispatches); a.Dispatches >= many && spread < launches {
		a.add("tiny-launches", entry, launches, "do more in each launch, or replay them as a graph",
			"%d launches of %d instructions on average", a.Dispatches, a.Counters[count.Instructions]/a.Dispatches)
	}
}
