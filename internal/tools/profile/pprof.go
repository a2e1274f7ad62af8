package profile

import (
	"cmp"
	"io"
	"strings"

	pprof "github.com/google/pprof/profile"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
)

func (p *Profile) writePprof(w io.Writer) error {
	mapping := &pprof.Mapping{ID: 1, File: p.Model.Target, HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true}
	out := &pprof.Profile{DefaultSampleType: count.Names[count.Instructions], Mapping: []*pprof.Mapping{mapping}}
	for _, name := range count.Names[:count.L2Bytes] {
		out.SampleType = append(out.SampleType, &pprof.ValueType{Type: name, Unit: map[bool]string{true: "bytes", false: "count"}[strings.Contains(name, "bytes")]})
	}
	functions := map[[2]string]*pprof.Function{}
	for _, k := range p.Kernels {
		for _, in := range k.Instructions {
			location := &pprof.Location{ID: uint64(len(out.Location) + 1), Mapping: mapping, Address: in.Offset}
			frames := in.Frames
			if len(frames) == 0 {
				frames = []codeobject.Frame{{}}
			}
			for _, f := range frames {
				key := [2]string{cmp.Or(f.Function, k.Name), f.File}
				if functions[key] == nil {
					functions[key] = &pprof.Function{ID: uint64(len(functions) + 1), Name: key[0], Filename: key[1]}
					out.Function = append(out.Function, functions[key])
				}
				location.Line = append(location.Line, pprof.Line{Function: functions[key], Line: int64(f.Line)})
			}
			sample := &pprof.Sample{Location: []*pprof.Location{location}, Label: map[string][]string{"kernel": {k.Name}}}
			for _, n := range in.Counters[:count.L2Bytes] {
				sample.Value = append(sample.Value, int64(n))
			}
			out.Location, out.Sample = append(out.Location, location), append(out.Sample, sample)
		}
	}
	return out.Write(w)
}
