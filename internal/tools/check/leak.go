package check

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// leaked gives the buffers that the program has allocated and not freed. What a library
// takes straight from HSA is a language's runtime's, which keeps it until the process ends.
func (p *process) leaked() []*buffer {
	return slices.DeleteFunc(p.heap.live(), func(b *buffer) bool {
		file := b.allocated.caller().File
		return b.registered || b.image || b.mapped || ofHSA(b.allocated.name) && (file == nil || file.Path != p.program)
	})
}

// reportLeaks adds to the bytes of each finding, which processes may share.
func (p *process) reportLeaks(totals map[*finding.Finding]uint64) {
	byCaller := map[*interpose.Trace]*finding.Finding{}
	for _, b := range p.leaked() {
		f := byCaller[b.allocated.trace]
		if f == nil {
			f = p.found.Add(&finding.Finding{Kind: finding.Leak, At: b.allocated.place(""), Buffer: b.at(b.base), Unit: "buffer", Program: p.program})
			byCaller[b.allocated.trace] = f
		}
		addLeak(totals, f, b.size, b.allocated.name)
	}
	p.reportLeakedBlocks(totals)
}

func addLeak(totals map[*finding.Finding]uint64, f *finding.Finding, size uint64, from string) {
	totals[f] += size
	f.Count.Add(1)
	f.Message = fmt.Sprintf("%s from %s never freed", report.Count(totals[f], "byte"), from)
}

// exitMarker is called by a process that ends by returning from main, or by exit. Only its parent could tell that from its being killed.
const exitMarker = "softwave_exit_marker"

func (t functionTable) exits() {
	t.def(exitMarker, func(p *process, _ *interpose.Call) uint64 {
		p.askedOfExit, p.owesExit = true, false
		return 0
	})
}

// awaitExit has the process call exitMarker, unless softwave is its parent.
func (p *process) awaitExit(c *interpose.Call) {
	if p.askedOfExit || !p.Tools[finding.Leak] {
		return
	}
	p.askedOfExit = true
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Process.PID)) // empty if it has died
	if !bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid())) {
		p.owesExit = interpose.Succeeded(c.Invoke("__cxa_atexit", c.Stub(exitMarker), 0, 0))
	}
}
