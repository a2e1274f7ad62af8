package profile

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// Range is a range or a mark of roctx. The model has no time for the host's own work, so a range lasts as long as the work that was asked for in it.
type Range struct {
	Name string
	Mark bool
	// Dispatches, and the times of kernels and of copies, include those of the ranges within it.
	Dispatches                 int
	KernelSeconds, CopySeconds float64
	// Spans has one for each GPU that did some of its work. With no work it has one of no length, where the work before it ends.
	Spans []*Span

	host *host
	// thread is zero if the work of all the process's threads counts.
	thread   int
	from, to int // see host.events
}

// Span is where a range lies on a GPU's timeline. Those of a row do not overlap.
type Span struct {
	GPU, Row   int
	Start, End time.Duration
}

// followRanges stands in for functions that libroctx64 and librocprofiler-sdk-roctx both have.
func (p *Profiler) followRanges(s *interpose.Setup) {
	// follow has a function told of each call that has been made.
	follow := func(name string, note func(h *host, c *interpose.Call, result uint64)) {
		s.Functions[name] = func(c *interpose.Call) uint64 {
			result := c.Forward()
			p.mu.Lock()
			defer p.mu.Unlock()
			note(p.hostOf(c), c, result)
			return result
		}
	}
	begin := func(h *host, c *interpose.Call, thread int) *Range {
		name, err := supervisor.Memory(c.Process.PID).String(c.Args[0])
		if err != nil {
			name = "(a name that is too long, or cannot be read)"
		}
		r := &Range{Name: name, host: h, thread: thread, from: h.next(), to: math.MaxInt}
		p.profile.Ranges = append(p.profile.Ranges, r)
		return r
	}
	follow("roctxMarkA", func(h *host, c *interpose.Call, _ uint64) {
		r := begin(h, c, c.Thread)
		r.Mark, r.to = true, r.from
	})
	follow("roctxRangePushA", func(h *host, c *interpose.Call, _ uint64) {
		h.pushed[c.Thread] = append(h.pushed[c.Thread], begin(h, c, c.Thread))
	})
	follow("roctxRangePop", func(h *host, c *interpose.Call, _ uint64) {
		if open := h.pushed[c.Thread]; len(open) > 0 {
			open[len(open)-1].to, h.pushed[c.Thread] = h.next(), open[:len(open)-1]
		}
	})
	follow("roctxRangeStartA", func(h *host, c *interpose.Call, id uint64) { h.started[id] = begin(h, c, 0) })
	follow("roctxRangeStop", func(h *host, c *interpose.Call, _ uint64) {
		if r := h.started[c.Args[0]]; r != nil {
			r.to = h.next()
			delete(h.started, c.Args[0])
		}
	})
}

// asked is some work whose call is known.
type asked struct {
	*Work
	kernel bool
}

// placeRanges gives each range its times and spans.
func (p *Profile) placeRanges() {
	byHost := map[*host][]asked{}
	add := func(w *Work, kernel bool) {
		if w.call != nil {
			byHost[w.call.host] = append(byHost[w.call.host], asked{w, kernel})
		}
	}
	for _, d := range p.Dispatches {
		add(&d.Work, true)
	}
	for _, c := range p.Copies {
		add(&c.Work, false)
	}
	for _, works := range byHost {
		slices.SortStableFunc(works, func(a, b asked) int { return a.call.event - b.call.event })
	}
	for _, r := range p.Ranges {
		p.place(r, byHost[r.host])
	}
	stack(p.Ranges)
}

// place is given all the work of the range's process, in the order of its calls.
func (p *Profile) place(r *Range, works []asked) {
	first := sort.Search(len(works), func(i int) bool { return works[i].call.event > r.from })
	for _, w := range works[first:] {
		if w.call.event > r.to {
			break
		}
		if r.thread == 0 || r.thread == w.call.thread {
			r.include(w, p.Queues[w.Queue].GPU)
		}
	}
	switch {
	case len(r.Spans) > 0:
	case first > 0:
		_, end := works[first-1].interval()
		r.Spans = []*Span{{GPU: p.Queues[works[first-1].Queue].GPU, Start: end, End: end}}
	case len(works) > 0:
		start, _ := works[0].interval()
		r.Spans = []*Span{{GPU: p.Queues[works[0].Queue].GPU, Start: start, End: start}}
	default:
		r.Spans = []*Span{{}}
	}
}

func (r *Range) include(w asked, gpu int) {
	if w.kernel {
		r.Dispatches, r.KernelSeconds = r.Dispatches+1, r.KernelSeconds+w.Time.Seconds
	} else {
		r.CopySeconds += w.Time.Seconds
	}
	start, end := w.interval()
	if i := slices.IndexFunc(r.Spans, func(s *Span) bool { return s.GPU == gpu }); i >= 0 {
		r.Spans[i].Start, r.Spans[i].End = min(r.Spans[i].Start, start), max(r.Spans[i].End, end)
	} else {
		r.Spans = append(r.Spans, &Span{GPU: gpu, Start: start, End: end})
	}
}

// stack puts each span in the first row that is free. A range comes before those within it, so it lies above them.
func stack(ranges []*Range) {
	var spans []*Span
	for _, r := range ranges {
		spans = append(spans, r.Spans...)
	}
	slices.SortStableFunc(spans, func(a, b *Span) int { return cmp.Compare(a.Start, b.Start) })
	free := map[int][]time.Duration{} // when each row of each GPU is
	for _, s := range spans {
		if s.Row = slices.IndexFunc(free[s.GPU], func(t time.Duration) bool { return t <= s.Start }); s.Row < 0 {
			s.Row, free[s.GPU] = len(free[s.GPU]), append(free[s.GPU], 0)
		}
		free[s.GPU][s.Row] = s.End
	}
}
