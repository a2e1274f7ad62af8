// Package check finds bugs in a program's kernels as they run. It joins the
// tools of its subpackages to the engine: it adds their probes to each block,
// finds the buffer that each access goes to, and puts what they find into words.
package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/check/finding"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/gpu/compute"
	"github.com/softwave-gpu/softwave/internal/interpose"
	"github.com/softwave-gpu/softwave/internal/memory"
	"github.com/softwave-gpu/softwave/internal/report"
	"github.com/softwave-gpu/softwave/internal/supervisor"
)

// Tools is the kinds of finding to look for.
type Tools map[finding.Kind]bool

// ParseTools reads a list of kinds, or of the names for several.
func ParseTools(names []string) (Tools, error) {
	groups := map[string][]finding.Kind{"all": finding.Kinds, "memory": {finding.OutOfBounds, finding.UseAfterFree, finding.Leak}}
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

// Options say what to check.
type Options struct {
	Tools  Tools          // nil for all
	Kernel *regexp.Regexp // nil for all
	Rules  []finding.Rule
	GPUs   int
	// Locate finds the code of an address space that is no process's.
	Locate report.Locator
	Warn   func(message string)
}

// Checker is the tool. It is a machine.Tool, and also works as a bare compute.Observer.
type Checker struct {
	Options
	bounds, races, undefined, waits, barriers bool

	found   finding.Set
	kernels atomic.Uint64
	warned  sync.Map
	// described holds a *finding.Finding for each findingKey.
	described sync.Map

	mu      sync.Mutex
	all     []*process
	byPID   map[int]*process
	bySpace map[*memory.Space]*process
}

// New makes a checker.
func New(o Options) *Checker {
	if o.Tools == nil {
		o.Tools, _ = ParseTools([]string{"all"})
	}
	t := o.Tools
	return &Checker{
		Options: o, bounds: t[finding.OutOfBounds] || t[finding.UseAfterFree], races: t[finding.Race], undefined: t[finding.Uninitialized],
		waits: t[finding.MissingWait], barriers: t[finding.Barrier], byPID: map[int]*process{}, bySpace: map[*memory.Space]*process{},
	}
}

func (c *Checker) warnOnce(message string) {
	if _, again := c.warned.LoadOrStore(message, true); !again && c.Warn != nil {
		c.Warn(message)
	}
}

// environment gives each buffer a mapping of its own, with a mebibyte of nothing
// after it, and each stream's packets to the thread that submits them.
var environment = []string{"HSA_DISABLE_FRAGMENT_ALLOCATOR=1", "HSA_SVM_GUARD_PAGES=256", "AMD_DIRECT_DISPATCH=1"}

// Starting prepares to follow the program's calls of HIP.
func (c *Checker) Starting(o *supervisor.Options) error {
	for _, setting := range environment {
		name, _, _ := strings.Cut(setting, "=")
		o.Env = append(slices.DeleteFunc(o.Env, func(s string) bool { return strings.HasPrefix(s, name+"=") }), setting)
	}
	if err := interpose.Install(o, "libamdhip64", c.functions()); err != nil {
		c.warnOnce(fmt.Sprintf("%v; buffers are known only to the page, and leaks and races between streams go unseen", err))
	}
	return nil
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
func (c *Checker) Attached(gpu *kfd.Process) {
	p := c.process(gpu.Image.PID, func(p *process) bool { return p.gpu != nil && p.gpu != gpu })
	if p.gpu == gpu {
		return
	}
	p.gpu = gpu
	c.adopt(p, &gpu.Space, report.Afresh(gpu.Image.PID))
	go func() {
		gpu.Image.Wait()
		p.heap.retire()
	}()
}

func (c *Checker) adopt(p *process, space *memory.Space, locate report.Locator) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p.space, p.catalog.Locate, c.bySpace[space] = space, locate, p
}

func (c *Checker) processOf(space *memory.Space) *process {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bySpace[space] == nil {
		p := c.newProcess()
		p.space, p.catalog.Locate, c.bySpace[space] = space, c.Locate, p
	}
	return c.bySpace[space]
}

// Observe is called before each dispatch.
func (c *Checker) Observe(d *compute.Dispatch) *compute.Observation {
	return c.processOf(d.Space).observe(d)
}

// Report ends the check. Leaks count only if the program has run to its end.
func (c *Checker) Report(finished bool) *finding.Report {
	c.mu.Lock()
	defer c.mu.Unlock()
	if finished && c.Tools[finding.Leak] {
		var leaked []*buffer
		for _, p := range c.all {
			if !p.failed.Load() {
				leaked = append(leaked, p.heap.live()...)
			}
		}
		c.reportLeaks(leaked)
	}
	return c.found.Report(c.kernels.Load(), c.Rules)
}

func (c *Checker) reportLeaks(leaked []*buffer) {
	byCaller, total := map[interpose.Caller]*finding.Finding{}, map[*finding.Finding]uint64{}
	for _, b := range leaked {
		f := byCaller[b.allocated.caller]
		if f == nil {
			f = c.found.Add(&finding.Finding{Kind: finding.Leak, At: b.allocated.place(""), Buffer: b.at(b.base), Unit: "buffer"})
			byCaller[b.allocated.caller] = f
		}
		total[f] += b.size
		f.Count.Add(1)
		f.Message = fmt.Sprintf("%s from %s never freed", report.Count(total[f], "byte"), b.allocated.name)
	}
}
