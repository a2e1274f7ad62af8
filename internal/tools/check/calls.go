package check

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// The checker follows calls at two levels. Those of the HSA runtime are few, and are made whichever
// way a program reaches the GPU: they give the packets of each call (ledger.go), and the buffers and
// copies of programs without HIP (hsa.go). Those of HIP add what HSA is not told: which stream work is
// in (streams.go, copies.go, graphs.go), and which buffers are the program's (allocation.go).
// Work or memory that comes from a call of HIP that is not listed is a finding (unchecked.go).

// hostCall is a call that the program has made.
type hostCall struct {
	name  string
	trace *interpose.Trace
}

// callOf describes a call. Only a call that a runtime has not made itself is worth a backtrace.
func callOf(c *interpose.Call) *hostCall {
	if ofHSA(c.Name) && byHIP(c) {
		return &hostCall{c.Name, c.Site()}
	}
	return &hostCall{c.Name, c.Trace()}
}

func ofHSA(name string) bool { return strings.HasPrefix(name, "hsa_") }

func (h *hostCall) caller() interpose.Site { return h.trace.Sites[0] }

func (h *hostCall) place(role string) finding.Place {
	if h == nil {
		return finding.Place{Role: role, Code: "a call that softwave does not follow"}
	}
	place, interpreted := finding.Place{Role: role, Code: h.caller().String()}, false
	for _, site := range h.trace.Sites {
		place.Backtrace = append(place.Backtrace, site.String())
		if interpreted = interpreted || len(h.trace.Python) > 0 && site.Interprets(); !interpreted {
			place.Frames = append(place.Frames, report.WithLines(site.Frames())...)
		}
	}
	if place.Frames = append(place.Frames, h.trace.Python...); h.caller().File != nil {
		place.Binary = h.caller().File.Path
	}
	return place
}

type function func(p *process, c *interpose.Call) uint64

type functionTable map[string]function

// perThread ends the name of a function's form for programs that give each thread a default stream.
const perThread = "_spt"

// def gives one meaning to several names. One that ends in * also has a perThread form.
func (t functionTable) def(names string, f function) {
	for name := range strings.FieldsSeq(names) {
		name, both := strings.CutSuffix(name, "*")
		if t[name] = f; both {
			t[name+perThread] = f
		}
	}
}

// environment gives each buffer, even one from a pool, a mapping of its own with a mebibyte of
// nothing after it, and each stream's packets to the thread that submits them.
var environment = []string{
	"HSA_DISABLE_FRAGMENT_ALLOCATOR=1", "HSA_SVM_GUARD_PAGES=256", "DEBUG_HIP_MEM_POOL_VMHEAP=0", "AMD_DIRECT_DISPATCH=1",
	"LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD=0",
}

// Starting prepares to follow the program's calls.
func (c *Checker) Starting(s *interpose.Setup) {
	t := functionTable{}
	t.packets()
	t.runtime()
	t.allocations()
	t.launches()
	t.copies()
	t.graphs()
	t.mappings()
	t.openMP()
	t.exits()
	if c.races {
		t.synchronization()
	}
	s.Forced = append(s.Forced, environment...)
	for name, f := range t {
		s.Functions[name] = func(call *interpose.Call) uint64 {
			p := c.process(call.Process.PID, func(p *process) bool {
				return p.caller != call.Process && (p.caller != nil || p.gpu != nil && !p.gpu.Image.Live())
			})
			if p.caller = call.Process; strings.Contains(name, "hip") || call.Caller.In(interpose.HIP) {
				p.usesHIP.Store(true)
			}
			if call.Outer != nil {
				return f(p, call)
			}
			p.enter(call.Thread, +1)
			defer p.enter(call.Thread, -1)
			result := f(p, call)
			p.compareSnapshots(call, false)
			p.awaitExit(call)
			if c.Tools[finding.APIError] && !ofHSA(name) {
				p.noteResult(call, result)
			}
			return result
		}
	}
}
