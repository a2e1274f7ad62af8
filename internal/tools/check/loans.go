package check

import (
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/undefined"
)

// This file is for launches that have no program: their caller says what the buffers are, and takes the findings of each.

// Loan is a mapped region that is one buffer. The host may read and write it between launches, unseen.
// Its words have values unless they hold the pattern of undefined.Poison.
type Loan struct {
	Region *vm.Region
	// Name says to the user which buffer it is. One with no name is the runtime's, and only its bounds are checked.
	Name string
}

// slackSize is how far a kernel may overrun a loan and go on, so that one launch shows more than its first bug.
const slackSize = 64 << 10

// Lend describes the buffers of the next dispatch. The addresses after each must be free. No kernel may be running, now or at takeBack.
func (c *Checker) Lend(space *vm.Space, loans []Loan) (takeBack func()) {
	p := c.processOf(space)
	var buffers []*buffer
	var slack []*vm.Region
	for _, l := range loans {
		r := l.Region
		b := &buffer{base: r.Base, size: r.Size, space: global, bytes: r.Host, mapping: r, exact: r}
		if buffers = append(buffers, b); l.Name != "" {
			b.ofHost, b.places = true, []finding.Place{{Role: finding.Passed, Code: l.Name}}
			p.shadowLoan(b)
			b.slack = &vm.Region{Base: r.Base + r.Size, Size: slackSize, Host: make([]byte, slackSize), ReadOnly: r.ReadOnly}
			if space.Map(b.slack) == nil {
				slack = append(slack, b.slack)
			}
		}
		p.heap.add(b)
	}
	return func() {
		space.Unmap(slack...)
		for _, b := range buffers {
			p.heap.remove(b)
			b.dropShadows()
		}
	}
}

func (p *process) shadowLoan(b *buffer) {
	if p.races {
		b.races = p.detector.NewShadow(b.size)
	}
	if p.undefined {
		b.defined = undefined.NewMemory(b.size)
		b.defined.DefineUnpoisoned(b.bytes)
	}
}

// Take reports what has been found since it was last called. No kernel may be running.
func (c *Checker) Take() *finding.Report {
	found := c.found.Report(finding.Scope{KernelsChecked: c.kernels.Swap(0), Tools: c.Tools.among(finding.Choices)}, c.Rules)
	found.Sources = c.Sources
	c.found.Clear()
	c.described.Clear()
	c.rulesHeld.Clear()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.all {
		p.failed.Store(false)
	}
	return found
}
