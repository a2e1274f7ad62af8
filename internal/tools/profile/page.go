package profile

import (
	"embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"time"

	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
	"github.com/softwave-gpu/softwave/internal/tools/timing"
)

//go:embed page
var pageFiles embed.FS

// pageScripts are joined in this order.
var pageScripts = []string{"data", "tables", "code", "units", "timeline", "roofline", "report"}

// writePage writes a page that needs no other file. page/data.js describes its data.
func (p *Profile) writePage(w io.Writer) error {
	sources, kernels, advice := map[string][]string{}, []object{}, []object{}
	for _, k := range p.Kernels {
		described := p.jsonKernel(k)
		for _, l := range described.Lines {
			if _, read := sources[l.File]; !read && l.Line != 0 {
				sources[l.File] = p.sources.File(l.File)
			}
		}
		kernels = append(kernels, object{"kernel": described, "lanes": k.Largest.Lanes, "occupancy": k.Largest.Occupancy})
	}
	for _, a := range p.Advice {
		advice = append(advice, object{"advice": a, "where": a.String()})
	}
	var script []byte
	for _, name := range pageScripts {
		part, _ := pageFiles.ReadFile("page/" + name + ".js") // they are embedded
		script = append(script, part...)
	}
	style, _ := pageFiles.ReadFile("page/report.css")
	_, copies := p.seconds()
	return template.Must(template.ParseFS(pageFiles, "page/report.html")).Execute(w, object{
		"Script": template.JS(script), "Style": template.CSS(style), "Card": p.Model.Name + " (" + p.Model.Target + ")",
		"Data": object{
			"sample": p.Sample, "unpicked": p.Unpicked, "unmeasured": p.caveat(), "uncounted": append([]string{}, p.Uncounted...), "copySeconds": copies,
			"kernels": kernels, "sources": sources, "advice": advice, "counters": count.Names[:count.L2Bytes],
			"timeline": p.pageTimeline(), "roofs": p.roofs(), "bandwidths": p.bandwidths(),
		},
	})
}

// pageTimeline gives the rows of each GPU: first its ranges, and then its queues.
func (p *Profile) pageTimeline() object {
	type row struct{ gpu, queue, depth int } // a row of ranges has the queue -1
	var rows []row
	for i, q := range p.Queues {
		rows = append(rows, row{q.GPU, i, 0})
	}
	for _, r := range p.Ranges {
		for _, s := range r.Spans {
			if !slices.Contains(rows, row{s.GPU, -1, s.Row}) {
				rows = append(rows, row{s.GPU, -1, s.Row})
			}
		}
	}
	slices.SortFunc(rows, func(a, b row) int {
		return slices.Compare([]int{a.gpu, a.queue, a.depth}, []int{b.gpu, b.queue, b.depth})
	})
	names, index := []string{}, map[row]int64{}
	for i, r := range rows {
		name := "roctx"
		if index[r] = int64(i); r.queue >= 0 {
			name = p.Queues[r.queue].Name
		}
		if rows[len(rows)-1].gpu > 0 {
			name = fmt.Sprintf("GPU %d %s", r.gpu, name)
		}
		names = append(names, name)
	}

	const kernel, copied, marked = 0, 1, 2
	bars, ranges, kernels := [][5]int64{}, []object{}, map[*Kernel]int{}
	add := func(r row, start, end time.Duration, kind, what int64) {
		bars = append(bars, [5]int64{index[r], int64(start), int64(end), kind, what})
	}
	addWork := func(w *Work, kind, what int64) {
		start, end := w.interval()
		add(row{p.Queues[w.Queue].GPU, w.Queue, 0}, start, end, kind, what)
	}
	for i, k := range p.Kernels {
		kernels[k] = i
	}
	for _, d := range p.Dispatches {
		addWork(&d.Work, kernel, int64(kernels[d.Kernel]))
	}
	for _, c := range p.Copies {
		addWork(&c.Work, copied, int64(c.Bytes))
	}
	for i, r := range p.Ranges {
		ranges = append(ranges, object{"name": r.Name, "mark": r.Mark, "dispatches": r.Dispatches, "kernels": seconds(r.KernelSeconds), "copies": seconds(r.CopySeconds)})
		for _, s := range r.Spans {
			add(row{s.GPU, -1, s.Row}, s.Start, s.End, marked, int64(i))
		}
	}
	return object{"rows": names, "bars": bars, "ranges": ranges}
}

// roofs gives the peak flop/s of each kind of arithmetic that some kernel has.
func (p *Profile) roofs() map[string]float64 {
	roofs, perSecond := map[string]float64{}, float64(p.Model.ComputeUnits)/p.cycle()
	for _, k := range p.Kernels {
		c := &k.Counters
		for i, name := range []string{"f16", "f32", "f64"} {
			all, matrix := c[count.F16+count.Counter(i)], c[count.MatrixF16+count.Counter(i)]
			if all > matrix {
				roofs["vector "+name] = float64(p.Model.VectorFlops[i]) * perSecond
			}
			if matrix > 0 && p.Model.MatrixFlops[i] > 0 {
				roofs["matrix "+name] = float64(p.Model.MatrixFlops[i]) * perSecond
			}
		}
		// A model's file has no peak for the narrower types. It is the pace of the matrix unit in a kernel that has no others.
		if busy := k.Time.Busy[timing.Matrix]; busy > 0 && c[count.MatrixOther] > 0 && c[count.MatrixF16]+c[count.MatrixF32]+c[count.MatrixF64] == 0 {
			const name = "matrix 8 bits or fewer"
			roofs[name] = max(roofs[name], float64(c[count.MatrixOther])/busy)
		}
	}
	return roofs
}

// bandwidths gives the peak bytes/s of each level of memory that the card has.
func (p *Profile) bandwidths() map[string]float64 {
	m, perSecond := p.Model, float64(p.Model.ComputeUnits)/p.cycle()
	peaks := map[string]float64{"l1": float64(m.L1BytesPerCycle) * perSecond, "l2": float64(m.L2BytesPerCycle) * perSecond, "dram": 1e9 * float64(m.MemoryGBps)}
	if m.L3KiB > 0 {
		peaks["l3"] = 1e9 * float64(m.L3GBps)
	}
	return peaks
}
