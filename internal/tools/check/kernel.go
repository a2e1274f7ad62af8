package check

import (
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/check/undefined"
	"github.com/softwave-gpu/softwave/internal/tools/check/waits"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// kernel is a kernel of one process, and the pass over its blocks.
type kernel struct {
	*report.Kernel
	arch       isa.Arch
	descriptor amdhsa.Descriptor
	// builtin says that it is the runtime's, and muted that the user wants no findings in it.
	builtin, muted bool
	// These say what its blocks are instrumented for.
	races, undefined, barriers, nans bool
	waits                            *waits.Automaton
	hazards                          *hazards
	allocator                        *allocator // nil unless its calls of malloc are followed
	variables                        *variables // nil unless overruns between them are looked for
	sources                          report.Sources
	// A wave starts with values in so many registers.
	scalars, vectors int

	callers      sync.Map // each *caller, by its value
	atomics      sync.Map // what namesAtomic has said, by address
	outlets      sync.Map // what outletsOf has said, by address
	graph        func() *cfg.Graph
	history      undefined.History
	accesses     atomic.Uint32
	accumulators atomic.Uint32 // the vector register that is its first AGPR, if it has any
	mu           sync.RWMutex
	sites        []*race.Site // by ID
	byPC         map[siteKey]*race.Site
	updates      map[uint64]bool // the stores that are the race.UpdateOf a load
}

type siteKey struct {
	pc   uint64
	kind race.Kind
}

func (p *process) kernelOf(d *engine.Dispatch) *kernel {
	known := p.catalog.Kernel(d)
	p.mu.Lock()
	defer p.mu.Unlock()
	if k := p.code[known]; k != nil {
		return k
	}
	k := &kernel{
		Kernel: known, arch: d.Device.Arch, builtin: known.Builtin,
		sites: []*race.Site{nil}, byPC: map[siteKey]*race.Site{}, updates: map[uint64]bool{},
	}
	k.muted = !k.builtin && (p.Kernel != nil && !k.matches(p.Kernel) || p.Exclude != nil && k.matches(p.Exclude))
	k.graph = sync.OnceValue(k.buildGraph)
	own := !k.builtin && !k.muted
	if k.sources = p.Sources; own && (p.bounds || p.Tools[finding.Leak]) && p.gpu != nil {
		k.allocator = allocatorOf(known)
	}
	k.undefined, k.races, k.barriers = p.undefined, p.races && !k.muted, p.barriers && own
	k.nans = p.Tools[finding.NaN] && own
	if p.waits && own {
		k.waits = waits.NewAutomaton(k.arch)
	}
	if p.Tools[finding.Hazard] && own {
		k.hazards = &hazards{searched: map[uint64]bool{}, at: map[uint64][]cfg.Hazard{}}
	}
	if own && p.Tools[finding.OutOfBounds] {
		k.variables = p.variablesOf(k)
	}
	_ = d.ReadDescriptor(d.Space, &k.descriptor) // if that fails, so does the dispatch
	k.scalars, k.vectors = k.descriptor.SystemSGPRs(k.arch).End, k.descriptor.ThreadIDRegisters(k.arch)
	p.code[known] = k
	return k
}

// buildGraph is for a kernel whose code object is known.
func (k *kernel) buildGraph() *cfg.Graph {
	code, _ := k.Object.Symbol(k.Metadata.Name)
	fetch := func(pc uint64) []byte { return k.Object.BytesAt(pc - k.Base) }
	return cfg.Code{Decoder: &cfg.Decoder{Target: isa.Target{Arch: k.arch, Lanes: k.Metadata.WaveSize}}, Fetch: fetch}.Build(cfg.Kernel, k.Base+code.Address)
}

func (k *kernel) matches(pattern *regexp.Regexp) bool {
	return pattern.MatchString(k.Name) || k.Metadata != nil && pattern.MatchString(k.Metadata.Name)
}

// Site implements race.Code.
func (k *kernel) Site(id int) *race.Site {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.sites[id]
}

// WritesBack implements race.Code.
func (k *kernel) WritesBack() bool { return k.arch.Has(isa.CachePerDie) }

// site gives the same answer for every version of a block.
func (k *kernel) site(pc uint64, in *isa.Inst, kind race.Kind, before []*isa.Inst, decode race.Decoder) *race.Site {
	k.mu.Lock()
	defer k.mu.Unlock()
	s := k.byPC[siteKey{pc, kind}]
	if s == nil {
		if s = race.NewSite(pc, in, kind, decode); len(k.sites) < race.MaxSites {
			s.ID, k.sites = len(k.sites), append(k.sites, s)
		}
		switch k.byPC[siteKey{pc, kind}] = s; {
		case !k.races || k.builtin:
		case kind == race.Load:
			k.updates[race.UpdateOf(pc, in, decode)] = true
		default:
			s.Accumulates, s.ForHost = k.updates[pc], race.ForHost(pc, in, before, decode)
			s.Narrow = s.Narrow || kind == race.Update && in.Unit == isa.VectorMemory && k.namesNarrowScope(pc)
		}
	}
	return s
}

// place describes an instruction, and the thread that ran it if that is known.
func (k *kernel) place(role string, pc uint64, who *thread) finding.Place {
	p := finding.Place{Role: role, Frames: k.Frames(pc), Code: k.Offset(pc), Instruction: k.instruction(pc)}
	if who != nil {
		p.Group, p.Thread = &who.Group, &who.Thread
		for c := who.callers; c != nil; c = c.outer {
			p.Frames = append(p.Frames, k.Frames(c.pc)...)
		}
	}
	return p
}

func (k *kernel) instruction(pc uint64) string {
	if k.Object != nil {
		target := isa.Target{Arch: k.arch, Lanes: k.Metadata.WaveSize}
		if in, err := isa.Decode(target, k.Object.BytesAt(pc-k.Base)); err == nil {
			return target.Print(&in)
		}
	}
	return "(unknown)"
}

func (k *kernel) instrumented() bool {
	return k.races || k.undefined || k.waits != nil || k.hazards != nil || k.barriers || k.nans || k.allocator != nil || k.variables != nil
}
