package check

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
)

// hazards is those of a kernel. They depend only on its instructions, so they are found in its control-flow graph,
// and a block without any costs nothing as it runs. One is reported when both of its instructions have been reached.
type hazards struct {
	mu sync.Mutex
	// searched holds each instruction that has been in a graph, and says whether a wave has reached its block.
	searched map[uint64]bool
	at       map[uint64][]cfg.Hazard
	// cutShort says that a search has given up, and no block yet says so.
	cutShort atomic.Bool
}

// in gives the hazards of each of a block's instructions that has any. Code that no graph has held yet is the root of a new one:
// the kernel's entry, and then whatever it reaches through pointers.
func (h *hazards) in(k *kernel, block *engine.Block) (found [][]cfg.Hazard) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, in := range block.Instructions {
		if _, ok := h.searched[in.PC]; !ok {
			h.add(k, cfg.Code{Decoder: &cfg.Decoder{Target: block.Source.Target}, Fetch: block.Source.Fetch}.Build(cfg.Kernel, in.PC))
		}
		if h.searched[in.PC] = true; h.at[in.PC] != nil {
			found = append(found, h.at[in.PC])
		}
	}
	return found
}

// add searches a graph. The caller holds mu, or is the only user.
func (h *hazards) add(k *kernel, g *cfg.Graph) {
	for _, op := range g.Ops {
		if _, ok := h.searched[op.PC]; !ok {
			h.searched[op.PC] = false
		}
	}
	// Only code that is built for it is sure to run with XNACK.
	for _, hazard := range g.Hazards(cfg.Conditions{XNACK: k.Object != nil && strings.Contains(k.Object.Features, "xnack+")}) {
		h.at[hazard.PC] = append(h.at[hazard.PC], hazard)
	}
	h.cutShort.Store(h.cutShort.Load() || g.Exhausted())
}

// reached gives the first of some hazards whose earlier instruction has been reached, or nil.
func (h *hazards) reached(list []cfg.Hazard) *cfg.Hazard {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range list {
		if h.searched[list[i].Earlier] {
			return &list[i]
		}
	}
	return nil
}

// reportHazards adds a probe to a block that has any.
func (r *rewriter) reportHazards() {
	h := r.kernel.hazards
	found := h.in(r.kernel, r.Block)
	if r.hot == nil && h.cutShort.Swap(false) {
		r.call(r.Int(1), 0, true, nil, func(w *watcher, _ engine.Call) { w.uncheckedRun("has too many paths to follow", finding.Hazard) })
	}
	if len(found) == 0 {
		return
	}
	r.call(r.Int(1), 0, true, nil, func(w *watcher, _ engine.Call) {
		for _, list := range found {
			if hazard := h.reached(list); hazard != nil {
				w.reportHazard(hazard)
			}
		}
	})
}

func (w *watcher) reportHazard(h *cfg.Hazard) {
	w.count(findingKey{kind: finding.Hazard, at: w.where(h.PC), other: w.where(h.Earlier)}, 1, func() *finding.Finding {
		f := w.finding(finding.Hazard, h.PC, w.lane(1), h.Deed())
		earlier := w.place(finding.Earlier, h.Earlier, nil)
		f.At.Wave, f.Other, f.Unit, f.Advice = true, &earlier, "wave", h.Remedy(f.At.Instruction)
		return f
	})
}
