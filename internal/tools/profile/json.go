package profile

import (
	"encoding/json"
	"io"
	"strconv"

	"github.com/softwave-gpu/softwave/internal/tools/inspect"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
)

const (
	jsonName = "profile.json"
	// jsonVersion rises if a field changes its meaning. Users keep these files to compare with.
	jsonVersion = 1
)

// named writes counters as an object, leaving out those that are zero.
type named count.Counters

func (c named) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i, n := range c {
		if n == 0 {
			continue
		}
		if len(text) > 1 {
			text = append(text, ',')
		}
		text = strconv.AppendUint(append(strconv.AppendQuote(text, count.Names[i]), ':'), n, 10)
	}
	return append(text, '}'), nil
}

type jsonFlops struct {
	F16 uint64 `json:"f16"`
	F32 uint64 `json:"f32"`
	F64 uint64 `json:"f64"`
}

type jsonDispatch struct {
	Kernel       string             `json:"kernel"`
	Waves        uint64             `json:"waves"`
	Instructions uint64             `json:"instructions"`
	Flops        jsonFlops          `json:"flops"`
	BytesRead    uint64             `json:"bytes_read"`
	BytesWritten uint64             `json:"bytes_written"`
	Grid         [3]uint32          `json:"grid"`
	Block        [3]uint16          `json:"block"`
	Complete     bool               `json:"complete"`
	Occupancy    *inspect.Occupancy `json:"occupancy"`
	Counters     named              `json:"counters"`
}

type jsonLine struct {
	Place
	Text     string `json:"text,omitempty"`
	Counters named  `json:"counters"`
}

type jsonKernel struct {
	Kernel       string     `json:"kernel"`
	Dispatches   uint64     `json:"dispatches"`
	Counters     named      `json:"counters"`
	Lines        []jsonLine `json:"lines"`
	Instructions []jsonLine `json:"instructions"`
}

func (p *Profile) writeJSON(w io.Writer) error {
	dispatches, kernels := []jsonDispatch{}, []jsonKernel{}
	for _, d := range p.Dispatches {
		c := &d.Counters
		dispatches = append(dispatches, jsonDispatch{
			d.Kernel.Name, d.Waves, c[count.Instructions], jsonFlops{c[count.F16], c[count.F32], c[count.F64]},
			c[count.BytesRead], c[count.BytesWritten], d.Grid, d.Block, d.Lost == "", d.Occupancy, named(*c),
		})
	}
	for _, k := range p.Kernels {
		out := jsonKernel{Kernel: k.Name, Dispatches: k.Dispatches, Counters: named(k.Counters)}
		for _, l := range k.Lines() {
			out.Lines = append(out.Lines, jsonLine{l.Place, "", named(l.Counters)})
		}
		for _, in := range k.Instructions {
			place := in.Place()
			place.Offset = in.Offset
			out.Instructions = append(out.Instructions, jsonLine{place, in.Text, named(in.Counters)})
		}
		kernels = append(kernels, out)
	}
	e := json.NewEncoder(w)
	e.SetEscapeHTML(false)
	return e.Encode(object{
		"version": jsonVersion, "target": p.Model.Target, "sample": p.Sample,
		"dispatches": dispatches, "kernels": kernels, "advice": append([]Advice{}, p.Advice...), "uncounted": append([]string{}, p.Uncounted...),
	})
}

type object = map[string]any
