package profile

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
)

type traceEvent struct {
	Name     string  `json:"name"`
	Category string  `json:"cat,omitempty"`
	Phase    string  `json:"ph"`
	Start    float64 `json:"ts"`
	Duration float64 `json:"dur"`
	Process  int     `json:"pid"`
	Thread   int     `json:"tid"`
	Args     object  `json:"args"`
}

// tracer gathers events. Each GPU is a process. Its threads are its queues, and then its rows of ranges.
type tracer struct {
	caveat string
	events []traceEvent
	named  map[[2]int]bool // by process and thread, which is zero for the process itself
}

// track is a thread of the trace.
type track struct {
	gpu, thread int
	name        string
}

func (t *tracer) name(kind string, process, thread int, name string) {
	if key := [2]int{process, thread}; !t.named[key] {
		t.named[key], t.events = true, append(t.events, traceEvent{Name: kind, Phase: "M", Process: process, Thread: thread, Args: object{"name": name}})
	}
}

func (t *tracer) add(on track, name, category string, start, end time.Duration, args object) {
	title, phase := fmt.Sprintf("GPU %d: modelled time", on.gpu), "X"
	if t.caveat != "" {
		title, args["unmeasured"] = fmt.Sprintf("GPU %d: time %s", on.gpu, t.caveat), t.caveat
	}
	if category == "mark" {
		phase = "i"
	}
	t.name("process_name", on.gpu+1, 0, title)
	t.name("thread_name", on.gpu+1, on.thread, on.name)
	t.events = append(t.events, traceEvent{name, category, phase, float64(start) / 1e3, float64(end-start) / 1e3, on.gpu + 1, on.thread, args})
}

// writeTrace writes the Trace Event Format, which Perfetto reads.
func (p *Profile) writeTrace(w io.Writer) error {
	t := &tracer{p.caveat(), []traceEvent{}, map[[2]int]bool{}}
	add := func(w *Work, name, category string, args object) {
		start, end := w.interval()
		t.add(track{p.Queues[w.Queue].GPU, w.Queue + 1, p.Queues[w.Queue].Name}, name, category, start, end, args)
	}
	for _, d := range p.Dispatches {
		args := object{"kernel": d.Kernel.Name, "grid": d.Grid, "block": d.Block, "instructions": d.Counters[count.Instructions], "bound_by": bound(&d.Time)}
		if len(d.LaunchedAt) > 0 {
			args["launched_at"] = fmt.Sprint(d.LaunchedAt[0].File, ":", d.LaunchedAt[0].Line)
		}
		add(&d.Work, d.Kernel.Short, "kernel", args)
	}
	for _, c := range p.Copies {
		add(&c.Work, c.Name, "copy", object{"bytes": c.Bytes})
	}
	for _, r := range p.Ranges {
		for _, s := range r.Spans {
			on := track{s.GPU, len(p.Queues) + 1 + s.Row, fmt.Sprint("roctx ", s.Row+1)}
			if r.Mark {
				t.add(on, r.Name, "mark", s.Start, s.End, object{})
			} else {
				t.add(on, r.Name, "range", s.Start, s.End, object{"dispatches": r.Dispatches, "kernel_seconds": seconds(r.KernelSeconds), "copy_seconds": seconds(r.CopySeconds)})
			}
		}
	}
	return json.NewEncoder(w).Encode(object{"traceEvents": t.events})
}
