package check

import (
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// Transfer checks a copy engine's work.
func (c *Checker) Transfer(t gpu.Transfer) (done func()) {
	p := c.processOf(t.Space)
	return p.copy(p.submissionOf(t.Queue, t.Index), t)
}

func (p *process) copy(s submission, t gpu.Transfer) (done func()) {
	r, written := &run{process: p, submission: s}, func() {}
	if b := p.heap.holding(t.Dst); b != nil && b.ofHost {
		written = b.writers.begin()
	}
	if p.races && r.op != nil && r.copies {
		r.races = p.detector.Begin(r.op, 1, copyCode{}, r)
	}
	r.transfer(t)
	return func() {
		if written(); r.races != nil {
			r.races.End()
		}
	}
}

// uploaded marks the destination of a fill, or of a copy from the host. A call's packets
// may all be the runtime's own setting up, while the CPU moves the bytes.
func (p *process) uploaded(whole gpu.Transfer) {
	for t := range p.parts(whole) {
		from, to := p.heap.holding(t.Src), p.heap.holding(t.Dst)
		if (t.Fill || from == nil || from.ofHost) && to != nil && to.defined != nil && to.freed.Load() == nil {
			to.defined.Fill(&span.Run{At: t.Dst - to.base, Size: uint32(min(t.Size, to.base+to.size-t.Dst))})
		}
	}
}

// copyCode is what a copy engine runs: a load and a store.
type copyCode struct{}

var copySites = [...]*race.Site{1: {ID: 1, Kind: race.Load}, 2: {ID: 2, Kind: race.Store}}

func (copyCode) Site(id int) *race.Site { return copySites[id] }
func (copyCode) WritesBack() bool       { return false }

func (r *run) transfer(whole gpu.Transfer) {
	r.progress.Add(1)
	for t := range r.parts(whole) {
		r.transferPart(t)
	}
}

func (r *run) transferPart(t gpu.Transfer) {
	var from *buffer
	var source span.Run
	if !t.Fill {
		from, source = r.transferSide(t.Src, t.Size, copySites[1])
	}
	to, destination := r.transferSide(t.Dst, t.Size, copySites[2])
	tracked := from != nil && from.tracked()
	if tracked && (to == nil || to.defined == nil || to.ofHost) && !from.defined.Defined(&source) {
		from.defined.Results(&source, func(at uint64, origin any) { r.reachesHost(origin.(*result), from, from.base+at, 1) })
	}
	switch {
	case to == nil || to.defined == nil:
	case tracked && source.Size == destination.Size:
		to.defined.Copy(&destination, from.defined, source.At, from.untouched(t.Src))
	default:
		to.defined.Fill(&destination)
	}
}

// transferSide checks one end of a transfer, and gives the part of it that is in a buffer.
func (r *run) transferSide(address, size uint64, site *race.Site) (*buffer, span.Run) {
	if region := r.space.Find(address); r.bounds && region != nil && r.heap.owner(region, address) != nil {
		if s, bad := r.examine(address, size, site.Kind == race.Store); bad {
			r.reportStray(s, 0, nil, 1)
		}
	}
	b := r.find(address)
	if b == nil {
		return nil, span.Run{}
	}
	run := span.Run{At: address - b.base, Lanes: 1, Size: uint32(min(size, b.base+b.size-address))}
	if r.races != nil && b.races != nil && !r.races.Blind && (!r.fleeting() || !r.races.Alone()) {
		thread := r.races.Join()
		defer thread.Leave()
		wave, check := &thread.Start(0, 1, 0).Waves[0], (*race.Wave).Read
		if site.Kind == race.Store {
			check = (*race.Wave).Write
		}
		for _, c := range check(wave, &race.Access{Site: site, Shadow: b.races, Base: b.base, Runs: []span.Run{run}, Fleeting: r.fleeting()}) {
			r.reportRace(site, nil, b, &c)
		}
	}
	return b, run
}
