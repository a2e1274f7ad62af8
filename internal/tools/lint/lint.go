// Package lint finds missing waits and hazards in code objects, without running them.
// Package cfg does the searching. This one chooses where to start, and puts the results into words.
package lint

import (
	"fmt"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// tools is the kinds of finding that lint looks for.
var tools = []finding.Kind{finding.MissingWait, finding.Hazard}

// Linter collects the findings in any number of code objects. Its zero value is ready, for one goroutine.
type Linter struct {
	// Lenient leaves out the hazards that are cfg.Hazard.Cautious.
	Lenient bool

	found    finding.Set
	kernels  uint64
	bytes    uint64
	decoders map[isa.Target]*cfg.Decoder
}

// Add checks a code object, which is in the file at a path. It fails only if the object is corrupt.
func (l *Linter) Add(path string, e codeobject.Entry) error {
	o := &object{Linter: l, path: path, id: e.Target + e.Features, said: map[placed]bool{}}
	var known bool
	if o.arch, known = isa.ArchOf(e.Target); !known {
		o.uncheckedWhole("softwave does not know the instructions of "+e.Target, "choose the other targets with --target")
		return nil
	}
	var err error
	if o.Object, err = codeobject.Parse(e.Data); err != nil {
		return fmt.Errorf("%s: the code for %s: %w", path, e.Target, err)
	}
	if _, text := o.Text(); len(o.Segments) == 0 && len(text) > 0 {
		o.uncheckedWhole("the code for "+o.id+" has not been linked", "link it with ld.lld -shared")
		return nil
	}
	o.lint()
	return nil
}

// Report gives the findings that no rule suppresses.
func (l *Linter) Report(rules []finding.Rule) *finding.Report {
	r := l.found.Report(finding.Scope{KernelsChecked: l.kernels, Tools: tools, Static: true, CodeBytes: l.bytes}, rules)
	r.Sources = report.AllSources()
	return r
}

func (l *Linter) decoder(t isa.Target) *cfg.Decoder {
	if l.decoders == nil {
		l.decoders = map[isa.Target]*cfg.Decoder{}
	}
	if l.decoders[t] == nil {
		l.decoders[t] = &cfg.Decoder{Target: t}
	}
	return l.decoders[t]
}
