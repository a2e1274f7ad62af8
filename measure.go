package softwave

import (
	"errors"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/tools/profile"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
)

// measure adds the tools that count and time the next launch, if it needs them. It gives what to call afterwards.
func (g *GPU) measure(tools []engine.Observer, asked bool) ([]engine.Observer, func(*Result)) {
	counts := asked || g.options.Profile
	if counts || g.options.ModelClock {
		tools = append(tools, g.theTimer())
	}
	if !counts {
		return tools, func(*Result) {}
	}
	profiler := g.theProfiler()
	before := profiler.Last(true)
	return append(tools, profiler), func(r *Result) {
		d := profiler.Last(g.options.Profile)
		if d == before { // the kernel did not start
			return
		}
		r.Counters, r.ModelledSeconds = make(map[string]uint64, len(count.Names)), d.Time.Seconds
		for i, name := range count.Names {
			r.Counters[name] = d.Counters[i]
		}
		if d.Lost != "" {
			g.options.Notify("the counters leave out part of kernel " + d.Kernel.Name + ", which " + d.Lost)
		}
	}
}

func (g *GPU) theTimer() *timing.Timer {
	if g.timer == nil {
		g.timer = timing.New(g.model)
		g.timer.SetsClocks = g.options.ModelClock
	}
	return g.timer
}

func (g *GPU) theProfiler() *profile.Profiler {
	if g.profiler == nil {
		g.profiler = profile.New(g.model, g.theTimer(), 1)
		g.profiler.Locate, g.profiler.Sources = g.locate, g.device.Sources
	}
	return g.profiler
}

// WriteProfile writes the files of `softwave profile` to a folder, for the launches since it was last called.
// It gives a few lines about them. It needs [Options.Profile].
func (g *GPU) WriteProfile(dir string) (summary string, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.options.Profile {
		return "", errors.New("there is no profile to write, because the GPU was opened without one")
	}
	if err := profile.Prepare(dir); err != nil {
		return "", err
	}
	p := g.theProfiler().Finish()
	p.Release, g.profiler = Version(), nil
	return p.Summary(dir), p.Write(dir)
}
