package profile

import (
	"encoding/json"
	"io"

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

func (i Interval) event(name, category string, args object) traceEvent {
	return traceEvent{name, category, "X", float64(i.Start) / 1e3, float64(i.End-i.Start) / 1e3, 1, i.Queue + 1, args}
}

// writeTrace writes the Trace Event Format, which Perfetto reads.
func (p *Profile) writeTrace(w io.Writer) error {
	events := []traceEvent{{Name: "process_name", Phase: "M", Process: 1, Args: object{"name": "softwave: emulator time, not GPU time"}}}
	for i, name := range p.Queues {
		events = append(events, traceEvent{Name: "thread_name", Phase: "M", Process: 1, Thread: i + 1, Args: object{"name": name}})
	}
	for _, d := range p.Dispatches {
		events = append(events, d.event(d.Kernel.Name, "kernel", object{"grid": d.Grid, "block": d.Block, "instructions": d.Counters[count.Instructions]}))
	}
	for _, c := range p.Copies {
		events = append(events, c.event(c.Name, "copy", object{"bytes": c.Bytes}))
	}
	return json.NewEncoder(w).Encode(object{"traceEvents": events})
}
