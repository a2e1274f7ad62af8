package profile

import (
	"embed"
	"html/template"
	"io"

	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
)

//go:embed page
var pageFiles embed.FS

// writePage writes a page that needs no other file. page/report.js describes its data.
func (p *Profile) writePage(w io.Writer) error {
	index, sources := map[*Kernel]int{}, map[string][]string{}
	kernels, events, advice := []object{}, [][5]int64{}, []object{}
	for i, k := range p.Kernels {
		index[k] = i
		lines, code := []object{}, []object{}
		for _, l := range k.Lines() {
			if _, read := sources[l.File]; !read && l.Line != 0 {
				sources[l.File] = p.sources.File(l.File)
			}
			lines = append(lines, object{"file": l.File, "line": l.Line, "counters": named(l.Counters)})
		}
		for _, in := range k.Instructions {
			code = append(code, object{"offset": in.Offset, "text": in.Text, "file": in.Place().File, "line": in.Place().Line, "counters": named(in.Counters)})
		}
		kernels = append(kernels, object{
			"name": k.Name, "runs": k.Dispatches, "lanes": k.Largest.Lanes, "occupancy": k.Largest.Occupancy,
			"counters": named(k.Counters), "lines": lines, "code": code,
		})
	}
	for _, d := range p.Dispatches {
		events = append(events, [5]int64{int64(d.Queue), d.Start.Microseconds(), d.End.Microseconds(), int64(index[d.Kernel]), int64(d.Counters[count.Instructions])})
	}
	for _, c := range p.Copies {
		events = append(events, [5]int64{int64(c.Queue), c.Start.Microseconds(), c.End.Microseconds(), -1, int64(c.Bytes)})
	}
	for _, a := range p.Advice {
		advice = append(advice, object{"advice": a, "where": a.String()})
	}
	roofs := object{}
	for i, name := range []string{"f16", "f32", "f64"} {
		roofs["vector "+name] = float64(p.Model.VectorFlops[i]) / p.cycle()
		if peak := p.Model.MatrixFlops[i]; peak > 0 {
			roofs["matrix "+name] = float64(peak) / p.cycle()
		}
	}
	script, _ := pageFiles.ReadFile("page/report.js") // they are embedded
	style, _ := pageFiles.ReadFile("page/report.css")
	return template.Must(template.ParseFS(pageFiles, "page/report.html")).Execute(w, object{
		"Script": template.JS(script), "Style": template.CSS(style), "Card": p.Model.Name + " (" + p.Model.Target + ")",
		"Data": object{
			"sample": p.Sample, "uncounted": append([]string{}, p.Uncounted...), "queues": append([]string{}, p.Queues...), "events": events, "kernels": kernels, "sources": sources, "advice": advice,
			"roofs": roofs, "bandwidth": 1e9 * float64(p.Model.MemoryGBps), "counters": count.Names[:count.L2Bytes],
		},
	})
}
