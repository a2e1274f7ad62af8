package profile

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/softwave-gpu/softwave/internal/tools/inspect"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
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

// seconds is written with nine digits, which leaves out the noise of a sum's order.
type seconds float64

func (s seconds) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(s), 'g', 9, 64), nil
}

type jsonFlops struct {
	F16   uint64 `json:"f16"`
	F32   uint64 `json:"f32"`
	F64   uint64 `json:"f64"`
	Other uint64 `json:"other"`
}

// jsonTime is the modelled time of a dispatch or a kernel.
type jsonTime struct {
	Seconds seconds            `json:"modelled_seconds"`
	Caveat  string             `json:"unmeasured,omitempty"`
	Launch  seconds            `json:"modelled_launch_seconds"`
	Bound   string             `json:"bound_by"`
	Shares  map[string]float32 `json:"share_of_peak"`
	Bytes   map[string]uint64  `json:"modelled_bytes_served"`
}

func (p *Profile) jsonTime(t *timing.Estimate) jsonTime {
	out := jsonTime{seconds(t.Seconds), p.caveat(), seconds(t.Launch), t.Bound.String(), map[string]float32{}, map[string]uint64{}}
	for unit := range timing.Units {
		if t.Busy[unit] > 0 {
			out.Shares[unit.String()] = float32(t.Busy[unit] / t.Seconds)
		}
		if t.Bytes[unit] > 0 {
			out.Bytes[unit.String()] = uint64(t.Bytes[unit] + 0.5)
		}
	}
	return out
}

// stalls gives the time that waves spend waiting, by its cause.
func (s *Spent) stalls() map[string]seconds {
	out := map[string]seconds{}
	for activity := timing.Issuing + 1; activity < timing.Activities; activity++ {
		if s[activity] > 0 {
			out[activity.String()] = seconds(s[activity])
		}
	}
	return out
}

type jsonDispatch struct {
	Kernel       string             `json:"kernel"`
	Short        string             `json:"short_name"`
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
	GPU          int                `json:"gpu"`
	Start        float64            `json:"modelled_start"`
	jsonTime
	LaunchedAt []Place `json:"launched_at,omitempty"`
	InGraph    bool    `json:"in_graph,omitempty"`
}

type jsonLine struct {
	Place
	Text     string             `json:"text,omitempty"`
	Counters named              `json:"counters"`
	Seconds  seconds            `json:"modelled_seconds"`
	Stalls   map[string]seconds `json:"stalls,omitempty"`
}

func (c *Cost) jsonLine(at Place, text string) jsonLine {
	return jsonLine{at, text, named(c.Counters), seconds(c.Spent.total()), c.Spent.stalls()}
}

type jsonLaunches struct {
	At      []Place `json:"launched_at"`
	InGraph bool    `json:"in_graph,omitempty"`
	Runs    int     `json:"dispatches"`
	Seconds seconds `json:"modelled_seconds"`
}

type jsonKernel struct {
	Kernel     string `json:"kernel"`
	Short      string `json:"short_name"`
	Dispatches int    `json:"dispatches"`
	Counters   named  `json:"counters"`
	jsonTime
	Stalls       map[string]seconds `json:"stalls"`
	Launches     []jsonLaunches     `json:"launches"`
	Lines        []jsonLine         `json:"lines"`
	Instructions []jsonLine         `json:"instructions"`
}

func (p *Profile) jsonKernel(k *Kernel) jsonKernel {
	spent := k.spent()
	out := jsonKernel{k.Name, k.Short, len(k.Runs), named(k.Counters), p.jsonTime(&k.Time), spent.stalls(), []jsonLaunches{}, []jsonLine{}, []jsonLine{}}
	for _, l := range k.Launches {
		out.Launches = append(out.Launches, jsonLaunches{l.At, l.InGraph, l.Runs, seconds(l.Seconds)})
	}
	for _, l := range k.Lines() {
		out.Lines = append(out.Lines, l.jsonLine(l.Place, ""))
	}
	for _, in := range k.Instructions {
		out.Instructions = append(out.Instructions, in.jsonLine(Place{in.Place.File, in.Place.Line, in.Offset}, in.Text))
	}
	return out
}

type jsonRange struct {
	Name        string  `json:"name"`
	Mark        bool    `json:"mark,omitempty"`
	Dispatches  int     `json:"dispatches"`
	Seconds     seconds `json:"modelled_seconds"`
	CopySeconds seconds `json:"modelled_copy_seconds"`
	Caveat      string  `json:"unmeasured,omitempty"`
}

// jsonModel says what the times were modelled with.
type jsonModel struct {
	Name string `json:"name"`
	// Digest changes with any key of the model's file.
	Digest  string `json:"digest"`
	Release string `json:"softwave"`
	Caveat  string `json:"unmeasured,omitempty"`
}

func (p *Profile) writeJSON(w io.Writer) error {
	dispatches, kernels, ranges := []jsonDispatch{}, []jsonKernel{}, []jsonRange{}
	for _, d := range p.Dispatches {
		c := &d.Counters
		dispatches = append(dispatches, jsonDispatch{
			d.Kernel.Name, d.Kernel.Short, d.Waves, c[count.Instructions], jsonFlops{c[count.F16], c[count.F32], c[count.F64], c.OtherFlops()},
			c[count.BytesRead], c[count.BytesWritten], d.Grid, d.Block, d.Lost == "", d.Occupancy, named(*c),
			p.Queues[d.Queue].GPU, d.Time.Start, p.jsonTime(&d.Time), d.LaunchedAt, d.InGraph,
		})
	}
	for _, k := range p.Kernels {
		kernels = append(kernels, p.jsonKernel(k))
	}
	for _, r := range p.Ranges {
		ranges = append(ranges, jsonRange{r.Name, r.Mark, r.Dispatches, seconds(r.KernelSeconds), seconds(r.CopySeconds), p.caveat()})
	}
	keys, err := json.Marshal(p.Model.WithECC(false)) // a program's code may choose the ECC, which does not change a time
	if err != nil {
		return err
	}
	e := json.NewEncoder(w)
	e.SetEscapeHTML(false)
	return e.Encode(object{
		"version": jsonVersion, "target": p.Model.Target, "sample": p.Sample, "kernel_pattern": p.Picked,
		"model":      jsonModel{p.Model.Name, fmt.Sprintf("%.8x", sha256.Sum256(keys)), p.Release, p.caveat()},
		"dispatches": dispatches, "kernels": kernels, "ranges": ranges, "advice": append([]Advice{}, p.Advice...), "uncounted": append([]string{}, p.Uncounted...),
	})
}

type object = map[string]any
