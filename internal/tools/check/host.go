package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// This file finds races between the host and work that it has not waited for.
//
// A launch does not return until its kernel has run, so it is known which of the host's bytes that has used. The
// launching thread then gets watchpoints on a few of them. If it hits one before a call that waits, that is a race.
// Protecting pages would see more, but would make a correct program's system calls on those pages fail.

// footprint is the part of a buffer of the host's that a run has read, or written.
type footprint struct {
	buffer      *buffer
	write       bool
	first, last uint64 // addresses
	bytes       uint64 // in all its accesses
	pc          uint64 // of the first byte's
	run         *run
}

func addFootprint(all []footprint, f footprint) []footprint {
	for i := range all {
		if old := &all[i]; old.buffer == f.buffer && old.write == f.write && old.run == f.run {
			if f.first < old.first {
				old.first, old.pc = f.first, f.pc
			}
			old.last, old.bytes = max(old.last, f.last), old.bytes+f.bytes
			return all
		}
	}
	return append(all, f)
}

// touch notes an access of a kernel to a buffer that the host can use. The runs count from some place in that.
func (w *watcher) touch(site *race.Site, b *buffer, at uint64, runs []span.Run) {
	if w.builtin() || w.work == nil || b.allocated == nil {
		return
	}
	if site.Coherent || site.ForHost && len(runs) == 1 && runs[0].Size <= 8 {
		w.talks = true
	}
	for i := range runs {
		first := b.base + at + runs[i].At
		w.footprints = addFootprint(w.footprints, footprint{b, site.Kind != race.Load, first, first + uint64(runs[i].Size) - 1, uint64(runs[i].Size), site.PC, w.run})
	}
}

// leaveFootprints gives a thread's to its work.
func (w *watcher) leaveFootprints() {
	if len(w.footprints) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.footprints {
		w.work.footprints = addFootprint(w.work.footprints, f)
	}
	w.work.talks = w.work.talks || w.talks
}

// stall is how long a launch waits for work that does not get on, and so may be waiting for the host.
const stall = 30 * time.Millisecond

// watchKernels comes after a call that has put work in a stream.
func (p *process) watchKernels(c *interpose.Call, w *work, claims []*claim) {
	if !p.races || !p.heap.hasHostBuffers() || len(claims) == 0 || p.stalledAt == p.progress.Load()+1 {
		return
	}
	queues, done := p.queues(), false
	c.Await(func() {
		for seen, since := p.progress.Load(), time.Now(); time.Since(since) < stall; time.Sleep(20 * time.Microsecond) {
			done = !slices.ContainsFunc(claims, func(c *claim) bool {
				return slices.ContainsFunc(queues, func(q *gpu.Queue) bool { return q.ID() == c.queue && !q.Ring.SDMA && !q.Completed(c.to) })
			})
			if done || p.failed.Load() {
				return
			}
			if now := p.progress.Load(); now != seen || p.working.Load() > 0 {
				seen, since = now, time.Now()
			}
		}
	})
	p.mu.Lock()
	footprints, talks := w.footprints, w.talks
	p.mu.Unlock()
	switch {
	case !done:
		p.stalledAt = p.progress.Load() + 1
		fallthrough
	case talks: // the host may learn from a flag how far the stream has got
		p.watch(c, nil, true)
	case len(footprints) > 0:
		p.watch(c, footprints, false)
	}
}

// watchCopy comes after a copy or a fill that does not wait.
func (p *process) watchCopy(c *interpose.Call, s submission, t gpu.Transfer) {
	var footprints []footprint
	for _, side := range []struct {
		address uint64
		write   bool
	}{{t.Dst, true}, {t.Src, false}} {
		b := p.heap.holding(side.address)
		switch {
		case t.Fill && !side.write:
		case b == nil: // the call has waited, since that is pageable memory
			return
		case b.ofHost && b.holds(side.address+t.Size-1):
			footprints = append(footprints, footprint{b, side.write, side.address, side.address + t.Size - 1, t.Size, 0, &run{process: p, submission: s}})
		}
	}
	if len(footprints) == 1 && s.op != nil { // the host itself copies between two of its own buffers
		p.watch(c, footprints, false)
	}
}

// watched is one byte of a footprint. Those of a lower rank are likelier to be used.
type watched struct {
	footprint
	address uint64
	rank    int
	hit     bool // guarded by process.mu
}

// watch gives the calling thread watchpoints in some footprints, and in earlier ones unless it is to forget those.
func (p *process) watch(c *interpose.Call, footprints []footprint, forget bool) {
	var points []*watched
	for _, f := range footprints {
		points = append(points, &watched{footprint: f, address: f.first}, &watched{footprint: f, address: f.last, rank: 1})
		if f.bytes > f.last-f.first { // it may have no gaps
			points = append(points, &watched{footprint: f, address: f.first + (f.last-f.first+1)/2, rank: 2})
		}
	}
	p.mu.Lock()
	old := p.watched[c.Thread]
	for _, point := range old {
		if !forget && !point.hit && !p.streams.HostMayFollow(point.run.op) {
			points = append(points, point)
		}
	}
	p.mu.Unlock()
	if len(old)+len(points) == 0 {
		return
	}
	writesFirst := func(w *watched) int { return map[bool]int{true: 2 * w.rank, false: 2*w.rank + 1}[w.write] }
	slices.SortStableFunc(points, func(a, b *watched) int { return cmp.Compare(writesFirst(a), writesFirst(b)) })
	var kept []*watched
	var watchpoints []supervisor.Watchpoint
	for _, point := range points {
		covered := func(k *watched) bool { return k.address == point.address && (k.write || !point.write) }
		if thread := c.Thread; len(kept) < supervisor.MaxWatchpoints && !slices.ContainsFunc(kept, covered) {
			kept = append(kept, point)
			watchpoints = append(watchpoints, supervisor.Watchpoint{
				Address: point.address + point.buffer.toHost, Reads: point.write, Hit: func(after, top uint64) { p.noteHit(thread, point, after, top) },
			})
		}
	}
	if p.watched[c.Thread] = kept; c.Watch(watchpoints) != nil && len(kept) > 0 {
		p.uncheckedProcess("call", "softwave could not trace the program, so it did not see the host use memory that work in a stream was using", "", finding.Race)
	}
}

// hit is a race of the host's, which has yet to be put into words.
type hit struct {
	*watched
	after, top uint64
}

func (p *process) noteHit(thread int, point *watched, after, top uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Within a call, it is the runtime that uses the memory, and that has waited if it must.
	if point.hit = true; p.inCall[thread] == 0 && !p.streams.HostMayFollow(point.run.op) {
		p.hits = append(p.hits, hit{point, after, top})
	}
}

// enter counts the calls that a thread is in, and reports the hits so far. Only now may the program's files be looked at.
func (p *process) enter(thread, calls int) {
	p.mu.Lock()
	if p.inCall[thread] += calls; p.inCall[thread] == 0 {
		delete(p.inCall, thread)
	}
	hits := p.hits
	p.hits = nil
	p.mu.Unlock()
	for _, h := range hits {
		p.reportHit(h)
	}
}

func (p *process) reportHit(h hit) {
	site := p.caller.Site(h.after)
	at := (&hostCall{trace: &interpose.Trace{Sites: []interpose.Site{site}}}).place("")
	if own := func(f codeobject.Frame) bool { return !report.OfLibrary(f.File) }; !slices.ContainsFunc(at.Frames, own) {
		// Functions such as memcpy leave the stack as they find it.
		at = (&hostCall{trace: &interpose.Trace{Sites: []interpose.Site{site, p.caller.Site(h.top)}}}).place("")
	}
	did, role := "wrote", "read"
	if h.write {
		did, role = "used", "written"
	}
	f := h.run.finding(finding.Race, h.pc, nil, "")
	f.Message = fmt.Sprintf("the host %s memory that %s %s, before waiting for that", did, h.run.subject(), verb(h.write))
	f.At, f.Other, f.Buffer, f.Related = at, new(h.run.place(role, h.pc, nil)), h.buffer.at(h.address), h.buffer.history()
	f.Advice = "call hipStreamSynchronize or hipEventSynchronize first"
	p.found.Add(f).Count.Add(1)
}
