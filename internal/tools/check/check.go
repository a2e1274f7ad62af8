// Package check finds bugs in a program's kernels as they run. It joins the
// tools of its subpackages to the engine: it adds their probes to each block,
// finds the buffer that each access goes to, and puts what they find into words.
package check

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/host/hsaruntime"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// Tools is the kinds of finding to look for.
type Tools map[finding.Kind]bool

// ParseTools reads a list of kinds, or of the names for several.
func ParseTools(names []string) (Tools, error) {
	groups := map[string][]finding.Kind{"all": finding.Tools, "memory": {finding.OutOfBounds, finding.UseAfterFree, finding.Leak}}
	tools := Tools{}
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		kinds := groups[name]
		if slices.Contains(finding.Kinds, finding.Kind(name)) {
			kinds = []finding.Kind{finding.Kind(name)}
		}
		if kinds == nil {
			return nil, fmt.Errorf("there is no tool %q; give all, memory, or any of %v", name, finding.Kinds)
		}
		for _, k := range kinds {
			tools[k] = true
		}
	}
	if len(tools) == 0 {
		return nil, fmt.Errorf("--tools is empty; give all, memory, or any of %v", finding.Kinds)
	}
	return tools, nil
}

// among gives those of some kinds that are looked for.
func (t Tools) among(kinds []finding.Kind) []finding.Kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k finding.Kind) bool { return !t[k] })
}

// Options say what to check.
type Options struct {
	Tools  Tools          // nil for all
	Kernel *regexp.Regexp // nil for all
	// Exclude leaves out the kernels that it matches.
	Exclude *regexp.Regexp
	Rules   []finding.Rule // beside the built-in ones
	GPUs    int
	// Sources is the files that the report may quote.
	Sources report.Sources
	// Locate finds the code of an address space that is no process's.
	Locate report.Locator
	// Program is the file that such code comes from.
	Program string
}

// Checker is the tool. It is a machine.Tool, and also works as a bare engine.Observer.
type Checker struct {
	Options
	bounds, races, undefined, waits, barriers bool

	found            finding.Set
	kernels, leftOut atomic.Uint64
	running          atomic.Int64 // dispatches
	// described holds a *finding.Finding for each findingKey.
	described sync.Map
	// rulesHeld holds a bool for each ruleAt that has been tried.
	rulesHeld sync.Map

	mu      sync.Mutex
	all     []*process
	byPID   map[int]*process
	bySpace map[*vm.Space]*process
}

// New makes a checker.
func New(o Options) *Checker {
	if o.Tools == nil {
		o.Tools, _ = ParseTools([]string{"all"})
	}
	o.Rules = append(finding.BuiltInRules(), o.Rules...)
	t := o.Tools
	return &Checker{
		Options: o, bounds: t[finding.OutOfBounds] || t[finding.UseAfterFree], races: t[finding.Race], undefined: t[finding.Uninitialized],
		waits: t[finding.MissingWait], barriers: t[finding.Barrier], byPID: map[int]*process{}, bySpace: map[*vm.Space]*process{},
	}
}

// process finds a process's state. It starts afresh if it is stale, because the PID runs another executable.
func (c *Checker) process(pid int, stale func(*process) bool) *process {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.byPID[pid]; p == nil || stale(p) {
		c.byPID[pid] = c.newProcess()
	}
	return c.byPID[pid]
}

// Attached is called when a process begins to use the GPUs.
func (c *Checker) Attached(gpu *kfd.Process, runtime *hsaruntime.Process) {
	p := c.process(gpu.Image.PID, func(p *process) bool { return p.gpu != nil && p.gpu != gpu })
	if p.gpu == gpu {
		return
	}
	p.gpu, p.catalog.Process = gpu, runtime
	p.program, _ = os.Readlink(fmt.Sprintf("/proc/%d/exe", gpu.Image.PID)) // empty if it has died
	c.adopt(p, &gpu.Space, runtime.Locate)
	go func() {
		gpu.Image.Wait()
		for _, q := range gpu.Queues() {
			q.Stop() // a kernel that outlived its shadows would seem to read undefined values
		}
		p.heap.retire()
	}()
}

func (c *Checker) adopt(p *process, space *vm.Space, locate report.Locator) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p.space, p.catalog.Locate, c.bySpace[space] = space, locate, p
}

func (c *Checker) processOf(space *vm.Space) *process {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bySpace[space] == nil {
		p := c.newProcess()
		p.space, p.catalog.Locate, c.bySpace[space] = space, c.Locate, p
	}
	return c.bySpace[space]
}

// Observe is called before each dispatch.
func (c *Checker) Observe(d *engine.Dispatch) *engine.Observation {
	return c.processOf(d.Space).observe(d)
}

// Report ends the check. Leaks count only if the program, and their own process, have run to their ends.
// It waits a little for dispatches that are being stopped because their process has died.
func (c *Checker) Report(finished bool) *finding.Report {
	for deadline := time.Now().Add(5 * time.Second); c.running.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	totals := map[*finding.Finding]uint64{}
	for _, p := range c.all {
		p.reportHits()
		p.reportRefused()
		ended := finished && !p.owesExit
		if p.noteExit(ended); ended && c.Tools[finding.Leak] && !p.failed.Load() {
			p.reportLeaks(totals)
		}
	}
	found := c.found.Report(finding.Scope{KernelsChecked: c.kernels.Load(), KernelsLeftOut: c.leftOut.Load(), Tools: c.Tools.among(finding.Choices)}, c.Rules)
	found.Sources = c.Sources
	return found
}
