package check

import (
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file follows calls that were not inlined. At -O0 even __syncthreads and atomicAdd are such.

// caller is a call that has yet to return. A kernel has one for each different stack.
type caller struct {
	pc, back uint64
	outer    *caller
	depth    int
}

// maxCallers bounds the calls that are kept, and so the stacks that recursion makes.
const maxCallers = 8

// thread is one of a dispatch's, with its wave's calls if they are known.
type thread struct {
	engine.Place
	callers *caller
}

// by makes an instruction a different place for each way of calling it.
func (in instruction) by(who *thread) instruction {
	if who != nil && in.kernel != nil {
		in.callers = who.callers
	}
	return in
}

// followCalls adds a probe if the block ends in a call, a return or a trap.
func (r *rewriter) followCalls() {
	if len(r.Instructions) == 0 {
		return
	}
	k, last := r.kernel, &r.Instructions[len(r.Instructions)-1]
	switch {
	case last.Flow == isa.Trap:
		r.call(r.Int(1), 0, true, nil, func(w *watcher, _ engine.Call) { w.trapped.CompareAndSwap(nil, w.lane(1)) })
	case r.Exit.Kind == ir.Fail:
	case last.Flow == isa.Call:
		pc, back := last.PC, last.PC+uint64(last.Size)
		r.call(r.Int(1), 0, true, nil, func(w *watcher, _ engine.Call) {
			wave := &w.group.waves[w.wave]
			if wave.depth++; wave.depth <= maxCallers {
				call := caller{pc, back, wave.callers, wave.depth}
				known, ok := k.callers.Load(call)
				if !ok {
					known, _ = k.callers.LoadOrStore(call, new(call))
				}
				wave.callers = known.(*caller)
			}
		})
	case r.Exit.Kind == ir.Indirect:
		r.call(r.Int(1), 0, true, []*ir.Value{r.Exit.Value}, func(w *watcher, call engine.Call) {
			wave := &w.group.waves[w.wave]
			if c := wave.callers; c != nil && c.back == call.Uniform(1) && wave.depth == c.depth {
				wave.callers, wave.depth = c.outer, c.depth-1
			} else if wave.depth > maxCallers {
				wave.depth--
			}
		})
	}
}
