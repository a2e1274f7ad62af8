package profile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// This file ties each piece of a GPU's work to the program's call that asked for it. Whatever launches a kernel asks the HSA runtime for a place
// in a queue, so that one function shows all launches. The runtime writes a copy's packets itself, after those that its own queues had before the call.

// host is what is known of the calls of one process.
type host struct {
	process *interpose.Process
	// events counts its calls that submit work, and those of roctx. They are in that order.
	events int
	// claims holds, for each of the program's queues, the calls whose packets may be yet to run, in the order of those.
	claims map[uint64][]claim
	copies []*copyClaim
	// pushed holds each thread's open ranges, and started those that any thread may stop.
	pushed  map[int][]*Range
	started map[uint64]*Range
}

// call is one that has given a GPU some work.
type call struct {
	host          *host
	event, thread int
	trace         *interpose.Trace // nil for a copy
	graph         bool
	copies        *copyCalls // nil unless it is within hipMemcpy
}

// claim is some packets of a queue.
type claim struct {
	*call
	from, to uint64
}

// copyClaim is a call of a copy, with the index that the next packet of each of the runtime's queues had before it and after it. Until it returns, to is nil.
type copyClaim struct {
	*call
	from, to map[uint64]uint64
}

// copyCalls is the calls of hipMemcpy at one place in the program.
type copyCalls struct {
	calls, bytes uint64
	// launches is the modelled time that it takes to start their copies, in seconds.
	launches float64
}

// graphLaunch is the State of a call of hipGraphLaunch. That of hipMemcpy is its *copyCalls.
type graphLaunch struct{}

// Starting prepares to follow the program's calls.
func (p *Profiler) Starting(s *interpose.Setup) {
	define := func(prefix string, f interpose.Function, endings ...string) {
		for _, ending := range endings {
			s.Functions[prefix+ending] = f
		}
	}
	define("hsa_queue_add_write_index_", p.reservePackets, "relaxed", "scacquire", "screlease", "scacq_screl")
	define("hsa_amd_memory_async_copy", p.startCopy, "", "_on_engine", "_rect")
	define("hipMemcpy", p.memcpy, "", "_spt", "Async", "Async_spt", "WithStream", "HtoD", "DtoH", "DtoD", "HtoDAsync", "DtoHAsync", "DtoDAsync")
	define("hipGraphLaunch", func(c *interpose.Call) uint64 {
		c.State = graphLaunch{}
		return c.Forward()
	}, "", "_spt")
	p.followRanges(s)
}

// hostOf gives the process of a call. The caller holds p.mu.
func (p *Profiler) hostOf(c *interpose.Call) *host {
	if h := p.hosts[c.Process.PID]; h == nil || h.process != c.Process {
		p.hosts[c.Process.PID] = &host{process: c.Process, claims: map[uint64][]claim{}, pushed: map[int][]*Range{}, started: map[uint64]*Range{}}
	}
	return p.hosts[c.Process.PID]
}

// next numbers an event.
func (h *host) next() int {
	h.events++
	return h.events
}

func (h *host) newCall(c *interpose.Call, trace *interpose.Trace) *call {
	made := &call{host: h, event: h.next(), thread: c.Thread, trace: trace}
	for outer := c.Outer; outer != nil; outer = outer.Outer {
		switch state := outer.State.(type) {
		case graphLaunch:
			made.graph = true
		case *copyCalls:
			made.copies = state
		}
	}
	return made
}

// reservePackets stands in for a function that takes a queue and a number of packets, and gives the index of the first.
func (p *Profiler) reservePackets(c *interpose.Call) uint64 {
	trace := c.Trace()
	from := c.Forward()
	p.mu.Lock()
	defer p.mu.Unlock()
	h, queue := p.hostOf(c), c.Args[0]
	claims := h.claims[queue]
	// Threads may return out of order. And if a claim has the index already, it is of an old queue that had this address.
	i := len(claims)
	for i > 0 && claims[i-1].to > from {
		i--
	}
	if i < len(claims) && (claims[i].from <= from || from == 0) {
		claims, i = nil, 0
	}
	h.claims[queue] = slices.Insert(claims, i, claim{h.newCall(c, trace), from, from + c.Args[1]})
	return from
}

func (p *Profiler) startCopy(c *interpose.Call) uint64 {
	from := p.nextPackets(c.Process.PID)
	p.mu.Lock()
	h := p.hostOf(c)
	made := &copyClaim{call: h.newCall(c, nil), from: from}
	h.copies = append(h.copies, made)
	p.mu.Unlock()
	result := c.Forward()
	to := p.nextPackets(c.Process.PID)
	p.mu.Lock()
	defer p.mu.Unlock()
	made.to = to
	return result
}

// nextPackets gives the index of the next packet in each queue of a process.
func (p *Profiler) nextPackets(pid int) map[uint64]uint64 {
	p.mu.Lock()
	process := p.processes[pid]
	p.mu.Unlock()
	next := map[uint64]uint64{}
	if process != nil {
		for _, q := range process.Queues() {
			next[q.ID()] = q.Submitted()
		}
	}
	return next
}

// memcpy counts calls, since some of them never reach a GPU.
func (p *Profiler) memcpy(c *interpose.Call) uint64 {
	trace := c.Trace()
	p.mu.Lock()
	sum := cmp.Or(p.calls[trace], new(copyCalls))
	sum.calls, sum.bytes, p.calls[trace], c.State = sum.calls+1, sum.bytes+c.Args[2], sum, sum
	p.mu.Unlock()
	return c.Forward()
}

// callOf gives the call that a packet comes from, or nil. It must be asked of a queue's packets in their order.
func (h *host) callOf(queue, index uint64, runtimes bool) *call {
	if h == nil {
		return nil
	}
	if runtimes {
		for _, c := range slices.Backward(h.copies) {
			switch {
			case c.from[queue] > index:
			case c.to == nil || index < c.to[queue]:
				return c.call
			default:
				return nil // the runtime has made it for itself, as it does to load code
			}
		}
		return nil
	}
	claims := h.claims[queue]
	for len(claims) > 0 && claims[0].to <= index {
		claims = claims[1:]
	}
	if h.claims[queue] = claims; len(claims) > 0 && claims[0].from <= index {
		return claims[0].call
	}
	return nil
}

// hostLines remembers the user's lines in each trace.
type hostLines map[*interpose.Trace][]Place

// runtimeLibraries may have debug information that names any folder, and may be installed anywhere.
var runtimeLibraries = []interpose.Library{interpose.HIP, interpose.HSA, "libc", "libpthread", "libstdc++", "libc++", "libgomp", "libomp", "libomptarget"}

// maxCallers bounds the lines that are kept of a trace.
const maxCallers = 4

// of gives those of a trace, innermost first. It is empty if the program has no debug information.
func (known hostLines) of(trace *interpose.Trace) []Place {
	places, seen := known[trace]
	if seen || trace == nil {
		return places
	}
	add := func(frames []codeobject.Frame) {
		for _, f := range frames {
			// A kernel's stub is the compiler's, and has the line of the kernel.
			if len(places) < maxCallers && f.Line != 0 && !report.OfLibrary(f.File) && !strings.Contains(f.Function, "__device_stub__") {
				places = append(places, Place{File: f.File, Line: f.Line})
			}
		}
	}
	for _, site := range trace.Sites {
		if len(places) == maxCallers || len(trace.Python) > 0 && site.Interprets() {
			break
		}
		if site.File != nil && !report.OfLibrary(site.File.Path) && !slices.ContainsFunc(runtimeLibraries, site.In) {
			add(site.Frames())
		}
	}
	add(trace.Python)
	known[trace] = places
	return places
}
