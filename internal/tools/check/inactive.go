package check

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// doubtInactive makes undefined what a shuffle takes from a lane that is not active. The hardware gives zero, but HIP promises nothing.
// Only ds_bpermute_b32 counts, which is what __shfl is: libraries use the zeros of DPP and of swizzles on purpose.
func (r *rewriter) doubtInactive(v *ir.Value) {
	if v.Op != ir.Shuffle && v.Op != ir.ReadLane || r.Full ||
		!slices.ContainsFunc(r.Instructions, func(in lift.Instruction) bool { return in.PC == v.PC && in.Name == "ds_bpermute_b32" }) {
		return
	}
	exec := r.activeLanes()
	missing, shuffle := r.Shuffle(r.Not(r.Unballot(exec)), v.Args[1]), &source{kernel: r.kernel, pc: v.PC}
	r.shadows.Set(v, r.Or(r.shadows.Of(v), missing))
	r.call(r.And(r.Ballot(missing), exec), 0, true, nil, func(w *watcher, _ engine.Call) {
		if h := &w.group.waves[w.wave]; h.source == nil || h.source.buffer == nil {
			h.source = shuffle
		}
	})
}
