package translate

import (
	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
)

// This file divides a wait among gfx12's counters. It leaves out those that nothing can have raised.

// afterPending steps over an instruction. The state has a bit for each of the new counters that may not be zero.
func afterPending(pending uint64, op *cfg.Op) uint64 {
	for _, w := range op.Waits() {
		if w.Left == 0 && w.Counter == isa.SharedCounter {
			pending &^= 1<<isa.SharedCounter | 1<<isa.ScalarCounter
		}
	}
	switch c, inOrder := op.Counter(); {
	case c == isa.SharedCounter && !inOrder, op.Name == "s_sendmsg":
		pending |= 1 << isa.ScalarCounter
	case c == isa.SharedCounter, op.Space == isa.FlatSpace:
		pending |= 1 << isa.SharedCounter
	}
	return pending
}

func findPending(u *rewrite.Unit) []uint64 {
	return u.Forward(func(*rewrite.Kernel) uint64 { return 0 }, ^uint64(0), afterPending)
}

func (t *step) splitWait() {
	if t.Dst.Kind != isa.None && t.Dst.Kind != isa.Null {
		t.Refuse("%s cannot wait for a count that is in a register", t.target)
	}
	pending, left := t.Before(t.pending(), afterPending), map[isa.Counter]int{}
	for _, w := range t.Waits() {
		switch {
		case w.Left >= w.Counter.Capacity(t.from):
		case w.Counter != isa.SharedCounter:
			left[w.Counter] = w.Left
		default:
			// Scalar loads complete in any order, so only a wait for all says anything of them.
			if w.Left == 0 && pending>>isa.ScalarCounter&1 != 0 {
				t.Emit("s_wait_kmcnt 0")
			}
			if pending>>isa.SharedCounter&1 != 0 {
				left[w.Counter] = w.Left
			}
		}
	}
	loads, waitsForLoads := left[isa.LoadCounter]
	if shared, both := left[isa.SharedCounter]; both && waitsForLoads {
		t.Emit("s_wait_loadcnt_dscnt %#x", loads<<8|shared)
		return
	}
	for _, c := range []isa.Counter{isa.LoadCounter, isa.StoreCounter, isa.SharedCounter} {
		if n, ok := left[c]; ok {
			t.Emit("%s", cfg.WaitText(t.to, isa.Wait{Counter: c, Left: n}))
		}
	}
}
