package check

import (
	"fmt"
	"regexp"

	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
)

// This file reports the calls of HIP that fail. Programs ask other functions questions to which an error is a fair answer.

var (
	worksOrFrees = regexp.MustCompile(`hip\w*(Launch|Memcpy|Memset)|^hip(Free|HostFree)`)
	allocates    = regexp.MustCompile(`^hip\w*(Malloc|Alloc)`)
)

// reported is the State of a call whose error has been reported as something else.
type reported struct{}

// noteResult is for each call that the program makes itself.
func (p *process) noteResult(c *interpose.Call, result uint64) {
	switch {
	case interpose.Succeeded(result):
		if p.refused != nil && allocates.MatchString(c.Name) {
			p.refused = nil // it has tried again
		}
	case p.failed.Load() || c.State == reported{}: // after a fault, every call fails
	case allocates.MatchString(c.Name) && uint32(result) == outOfMemory:
		if p.refused == nil {
			p.refused = p.failure(c, result)
		}
	case allocates.MatchString(c.Name) || worksOrFrees.MatchString(c.Name):
		p.found.Add(p.failure(c, result)).Count.Add(1)
	}
}

func (p *process) failure(c *interpose.Call, result uint64) *finding.Finding {
	name, _ := supervisor.Memory(c.Process.PID).String(c.Invoke("hipGetErrorName", result)) // the number will do
	return &finding.Finding{
		Kind: finding.APIError, Message: fmt.Sprintf("%s failed with %s (%d)", c.Name, name, uint32(result)), At: callOf(c).place(""), Unit: "call", Program: p.program,
	}
}

// reportRefused is for a process that has ended.
func (p *process) reportRefused() {
	if f := p.refused; f != nil {
		f.Advice = "the program did not try again"
		p.found.Add(f).Count.Add(1)
	}
}
