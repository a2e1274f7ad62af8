package interpose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
)

// Trace is the calls that a thread has yet to return from, innermost first. Equal ones of a process are the same *Trace.
type Trace struct {
	Sites []Site
	// Python is the thread's frames in that language, if it has any.
	Python []codeobject.Frame
}

// Trace has the thread find its own, with the C library's unwinder. That takes a few microseconds, and
// can be done only by the call's own Function. After that has asked, anyone may; before, others get just the Caller.
func (c *Call) Trace() *Trace {
	if c.trace == nil {
		c.trace = c.unwind(c.running)
	}
	return c.trace
}

// Site is a Trace of only the Caller.
func (c *Call) Site() *Trace { return c.unwind(false) }

func (c *Call) unwind(whole bool) *Trace {
	p, addresses := c.Process, []uint64(nil)
	var python []codeobject.Frame
	if whole {
		// The first address is in the stub.
		if n := int32(c.Invoke("backtrace", c.at+8*stackArguments, traceDepth)); n > 1 && n <= traceDepth {
			addresses = slices.Clone(c.frame.Trace[1:n])
		}
		python = c.pythonFrames()
	}
	key := fmt.Sprintf("%p %x %x %v", c.Caller.File, c.Caller.Offset, addresses, python)
	if p.traces[key] == nil {
		t := &Trace{Sites: []Site{c.Caller}, Python: python}
		for i := 1; i < len(addresses); i++ {
			if site := p.Site(addresses[i]); site.File != nil {
				t.Sites = append(t.Sites, site)
			}
		}
		p.traces[key] = t
	}
	return p.traces[key]
}

// Interprets says whether the site is in Python's interpreter, or in what that calls C with.
func (s Site) Interprets() bool {
	return s.File != nil && (s.File.export("Py_GetVersion") != 0 || s.In("libffi") || strings.Contains(s.File.Path, "/lib-dynload/"))
}
