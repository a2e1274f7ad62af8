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
	"github.com/softwave-gpu/softwave/internal/tools/check/order"
	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// This file finds races between the host and work that it has not waited for.
//
// A launch does not return until its kernel has run, so it is known which of the host's bytes that has used. The
// launching thread then gets watchpoints on a few of them. If it hits one before a call that waits, that is a race.
// Protecting pages would see more, but would make a correct program's system calls on those pages fail.
// snapshot.go finds writes to the other bytes, though not the instruction that made them.

// footprint is the part of a buffer of the host's that a run has read, or written.
type footprint struct {
	buffer      *buffer
	write       bool
	first, last uint64    // addresses
	used        *span.Set // by the host's addresses; nil for all between those
	pc          uint64    // of the first byte's
	run         *run
}

// footprintIn finds a run's among some, and adds it if it is not there.
func footprintIn(all *[]footprint, r *run, b *buffer, write bool) *footprint {
	for i := range *all {
		if f := &(*all)[i]; f.buffer == b && f.write == write && f.run == r {
			return f
		}
	}
	*all = append(*all, footprint{buffer: b, write: write, first: ^uint64(0), used: new(span.Set), run: r})
	return &(*all)[len(*all)-1]
}

func (f *footprint) reach(first, last, pc uint64) {
	if f.last = max(f.last, last); first < f.first {
		f.first, f.pc = first, pc
	}
}

func (f *footprint) add(first, size, pc uint64) {
	f.reach(first, first+size-1, pc)
	f.used.Add(first+f.buffer.toHost, size)
}

// touch notes an access of a kernel to a buffer that the host can use. The runs count from some place in that.
func (w *watcher) touch(site *race.Site, b *buffer, at uint64, runs []span.Run) {
	if w.builtin() || w.work == nil || b.allocated == nil || len(runs) == 0 {
		return
	}
	if site.Coherent || site.ForHost && len(runs) == 1 && runs[0].Size <= 8 {
		w.talks = true
		w.mayWrite(nil) // the host may answer
	}
	f := footprintIn(&w.footprints, w.run, b, site.Kind != race.Load)
	for i := range runs {
		f.add(b.base+at+runs[i].At, uint64(runs[i].Size), site.PC)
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
		all := footprintIn(&w.work.footprints, f.run, f.buffer, f.write)
		all.reach(f.first, f.last, f.pc)
		all.used.Join(f.used)
	}
	w.work.talks = w.work.talks || w.talks
}

// stall is how long a launch waits for work that does not get on, and so may be waiting for the host.
const stall = 30 * time.Millisecond

// watchKernels comes after a call that has put work in a stream.
func (p *process) watchKernels(c *interpose.Call, w *work, claims []*claim) {
	if !p.races || !p.heap.hasHostBuffers() || len(claims) == 0 {
		return
	}
	if p.stalledAt == p.progress.Load()+1 {
		p.leaveUnawaited(w.op)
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
	if done {
		w.footprints = nil
	}
	p.mu.Unlock()
	switch {
	case !done:
		p.stalledAt = p.progress.Load() + 1
		p.leaveUnawaited(w.op)
		fallthrough
	case talks: // the host may learn from a flag how far the stream has got
		p.watch(c, nil, true)
	case len(footprints) > 0:
		p.watch(c, footprints, false)
		for _, f := range footprints {
			p.takeSnapshot(c, f)
		}
	}
}

// leaveUnawaited notes a launch whose kernel may be waiting for the host. It stands for the earlier ones of its stream.
func (p *process) leaveUnawaited(op *order.Op) {
	p.unawaited = append(slices.DeleteFunc(p.unawaited, op.Follows), op)
}

// mayAwaitHost says whether work could be held up by a kernel that is waiting for the host.
func (p *process) mayAwaitHost(op *order.Op) bool {
	p.withStreams(func(m *order.Model) { p.unawaited = slices.DeleteFunc(p.unawaited, m.HostFollows) })
	return slices.ContainsFunc(p.unawaited, op.Follows)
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
			footprints = append(footprints, footprint{b, side.write, side.address, side.address + t.Size - 1, nil, 0, &run{process: p, submission: s}})
		}
	}
	if len(footprints) != 1 || s.op == nil || p.mayAwaitHost(s.op) { // the host itself copies between two of its own buffers
		return
	}
	p.watch(c, footprints, false)
	f, plain := footprints[0], false
	// The copy may not have run yet, and a function of the host's that is before it in the stream may still fill its source.
	if p.withStreams(func(m *order.Model) { plain = m.Plain() }); plain && !f.write {
		f.used = new(span.Set)
		f.add(f.first, min(t.Size, mostSnapshotBytes), 0)
		p.takeSnapshot(c, f)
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
		if middle := f.first + (f.last-f.first+1)/2; f.used == nil || f.used.Has(middle+f.buffer.toHost) {
			points = append(points, &watched{footprint: f, address: middle, rank: 2})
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
		point.buffer.spoilSnapshots()
	}
}

// enter counts the calls that a thread is in.
func (p *process) enter(thread, calls int) {
	p.mu.Lock()
	if p.inCall[thread] += calls; p.inCall[thread] == 0 {
		delete(p.inCall, thread)
	}
	p.mu.Unlock()
	p.reportHits()
}

// reportHits puts those so far into words. The program's files may be looked at only during a call, or after the run.
func (p *process) reportHits() {
	p.mu.Lock()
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
	did := "wrote"
	if h.write {
		did = "used"
	}
	p.found.Add(h.hostRace(did, at, h.address)).Count.Add(1)
}

// hostRace describes what the host did with a byte of the footprint.
func (f *footprint) hostRace(did string, at finding.Place, address uint64) *finding.Finding {
	role := "read"
	if f.write {
		role = "written"
	}
	found := f.run.finding(finding.Race, f.pc, nil, "")
	found.Message = fmt.Sprintf("the host %s memory that %s %s, before waiting for that", did, f.run.subject(), verb(f.write))
	found.At, found.Other, found.Buffer, found.Related = at, new(f.run.place(role, f.pc, nil)), f.buffer.at(address), f.buffer.history()
	found.Advice = "call hipStreamSynchronize or hipEventSynchronize first"
	return found
}
