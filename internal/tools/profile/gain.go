package profile

import (
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
)

// This file works out what a change to a kernel could save.

// relief is what a change takes away, as shares of each unit's work, and of the time in which waves run.
type relief struct {
	units   [timing.Units]float64
	running float64
}

// effect gives the seconds of work that a change removes from a dispatch, and those by which it shortens the dispatch. That
// is less if the launch, or a unit that the change does not relieve, would then bound it.
func (p *Profile) effect(d *Dispatch, r relief) (removed, saved float64) {
	t, m := &d.Time, p.Model
	running, floor := t.Seconds-t.Launch, float64(m.IntervalNs-m.LaunchNs)/1e9
	removed = r.running * running
	for unit, busy := range t.Busy {
		if floor = max(floor, busy*(1-r.units[unit])); timing.Resource(unit) <= timing.L1 {
			busy /= p.unitsUsed(d) // Busy is the mean of all compute units, the idle ones too
		}
		removed = max(removed, min(busy, running)*r.units[unit])
	}
	return removed, max(0, min(removed, running-floor))
}

// unitsUsed is the share of the compute units that get a group.
func (p *Profile) unitsUsed(d *Dispatch) float64 {
	return min(1, ratio(max(d.Groups(), 1), uint64(p.Model.ComputeUnits)))
}

// lessTraffic is the relief of a kernel whose accesses move some bytes less, counted in whole cache lines.
// The caches beyond the first gain only if they serve more than the accesses then ask for.
func (p *Profile) lessTraffic(k *Kernel, bytes uint64) (r relief) {
	all := k.Counters[count.Lines]*uint64(p.Model.CacheLine) + k.Counters[count.ScratchBytes]
	r.units[timing.L1] = ratio(bytes, all)
	for level := timing.L2; level <= timing.Host; level++ {
		if served := k.Time.Bytes[level]; served > 0 {
			r.units[level] = max(0, 1-float64(all-bytes)/served)
		}
	}
	return r
}

func relieving(unit timing.Resource, share float64) (r relief) {
	r.units[unit] = share
	return r
}
