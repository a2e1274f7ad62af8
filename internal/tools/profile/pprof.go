package profile

import (
	"cmp"
	"io"
	"math"
	"strings"

	pprof "github.com/google/pprof/profile"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
)

const pprofTime = "modelled_time"

// pprofTypes names the values of a sample: the counters, the time, and each kind of stall.
func pprofTypes() (types []*pprof.ValueType) {
	for _, name := range count.Names[:count.L2Bytes] {
		types = append(types, &pprof.ValueType{Type: name, Unit: map[bool]string{true: "bytes", false: "count"}[strings.Contains(name, "bytes")]})
	}
	types = append(types, &pprof.ValueType{Type: pprofTime, Unit: "nanoseconds"})
	for activity := timing.Issuing + 1; activity < timing.Activities; activity++ {
		types = append(types, &pprof.ValueType{Type: "stall_" + activity.String(), Unit: "nanoseconds"})
	}
	return types
}

// nanoseconds rounds each kind of time so that the errors do not add up: an instruction may well take less than one.
type nanoseconds [timing.Activities]float64

func (owed *nanoseconds) values(c *Cost) (values []int64) {
	for _, n := range c.Counters[:count.L2Bytes] {
		values = append(values, int64(n))
	}
	times := c.Spent
	times[timing.Issuing] = c.Spent.total()
	for i, t := range times {
		whole := math.Floor(owed[i] + t*1e9 + 0.5)
		owed[i], values = owed[i]+t*1e9-whole, append(values, int64(whole))
	}
	return values
}

func (p *Profile) writePprof(w io.Writer) error {
	mapping := &pprof.Mapping{ID: 1, File: p.Model.Target, HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true}
	out := &pprof.Profile{DefaultSampleType: pprofTime, SampleType: pprofTypes(), Mapping: []*pprof.Mapping{mapping}}
	if p.caveat() != "" {
		out.Comments = []string{"Times are " + p.caveat()}
	}
	functions, owed := map[[2]string]*pprof.Function{}, new(nanoseconds)
	add := func(k *Kernel, offset uint64, frames []codeobject.Frame, c *Cost) {
		location := &pprof.Location{ID: uint64(len(out.Location) + 1), Mapping: mapping, Address: offset}
		for _, f := range frames {
			key := [2]string{cmp.Or(f.Function, k.Name), f.File}
			if functions[key] == nil {
				functions[key] = &pprof.Function{ID: uint64(len(functions) + 1), Name: key[0], Filename: key[1]}
				out.Function = append(out.Function, functions[key])
			}
			location.Line = append(location.Line, pprof.Line{Function: functions[key], Line: int64(f.Line)})
		}
		labels := map[string][]string{"kernel": {k.Name}, "short_name": {k.Short}, "bound_by": {k.Time.Bound.String()}}
		out.Location, out.Sample = append(out.Location, location), append(out.Sample, &pprof.Sample{Location: []*pprof.Location{location}, Label: labels, Value: owed.values(c)})
	}
	for _, k := range p.Kernels {
		for _, in := range k.Instructions {
			frames := usersFrames(in.Frames)
			if len(frames) == 0 {
				frames = []codeobject.Frame{{File: in.Place.File, Line: in.Place.Line}}
			}
			add(k, in.Offset, frames, &in.Cost)
		}
		add(k, 0, []codeobject.Frame{{Function: "(launch)"}}, &Cost{Spent: Spent{timing.Issuing: k.Time.Launch}})
	}
	return out.Write(w)
}
