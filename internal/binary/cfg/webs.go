package cfg

import "github.com/softwave-gpu/softwave/internal/binary/isa"

// This file divides the life of each VGPR into webs. A web is the reads of a register, with all the writes that they may
// see in any lane. So each web can be moved to a register of its own, whatever the others do.

// Web numbers one, from one up.
type Web int32

// Touch is the webs of a VGPR that an instruction names. Read or Written is zero if it does not do that.
type Touch struct {
	Index         uint16
	Read, Written Web
	// Kept says that the result is worked out from the old value, or keeps some of it, in the active lanes.
	Kept bool
}

// Webs holds those of a graph.
type Webs struct {
	parents []Web
	touches []Touch
	first   []int32   // of each instruction's touches
	entries [][]Touch // for each block, the VGPRs that are live as it begins, as Read
}

// Count is above the number of every web.
func (w *Webs) Count() int { return len(w.parents) }

// Of lists the VGPRs of an instruction.
func (w *Webs) Of(op int) []Touch { return w.touches[w.first[op]:w.first[op+1]] }

// Entering lists those that are live as a block begins.
func (w *Webs) Entering(block int) []Touch { return w.entries[block] }

func (w *Webs) add() Web {
	w.parents = append(w.parents, Web(len(w.parents)))
	return Web(len(w.parents) - 1)
}

func (w *Webs) root(of Web) Web {
	for ; w.parents[of] != of; of = w.parents[of] {
		w.parents[of] = w.parents[w.parents[of]]
	}
	return of
}

// Webs finds them. The graph must hold all the code that can run, and that must not index registers.
func (l *Liveness) Webs() *Webs {
	g := l.graph
	w := &Webs{parents: []Web{0}, first: make([]int32, len(g.Ops)+1), entries: make([][]Touch, len(g.Blocks))}
	for n, block := range g.Blocks {
		before, _ := l.Around(block.First)
		for index := range uint16(256) {
			if before.Has(isa.RegVGPR + isa.Register(index)) {
				w.entries[n] = append(w.entries[n], Touch{Index: index, Read: w.add()})
			}
		}
	}
	for n, block := range g.Blocks {
		var now [256]Web
		for _, t := range w.entries[n] {
			now[t.Index] = t.Read
		}
		for i := block.First; i < block.End; i++ {
			_, after := l.Around(i)
			w.step(g.Ops[i].Instruction, after, &now)
			w.first[i+1] = int32(len(w.touches))
		}
		for _, next := range [...][]int{block.Next, block.Callees, block.Resumes} {
			for _, to := range next {
				for _, t := range w.entries[to] {
					w.parents[w.root(t.Read)] = w.root(now[t.Index])
				}
			}
		}
	}
	for _, touches := range append(w.entries, w.touches) {
		for i := range touches {
			touches[i].Read, touches[i].Written = w.root(touches[i].Read), w.root(touches[i].Written)
		}
	}
	return w
}

// step notes the touches of an instruction, and the webs that its VGPRs are in after it.
func (w *Webs) step(in *Instruction, after *Live, now *[256]Web) {
	first := len(w.touches)
	each := func(uses []isa.Use, f func(*Touch, isa.Role)) {
		for _, u := range uses {
			span := u.Meet(isa.Span{First: isa.RegVGPR, End: isa.RegVGPR + 256})
			for r := span.First; r < span.End; r++ {
				at := first
				for at < len(w.touches) && w.touches[at].Index != uint16(r-isa.RegVGPR) {
					at++
				}
				if at == len(w.touches) {
					w.touches = append(w.touches, Touch{Index: uint16(r - isa.RegVGPR), Kept: !in.writesWhole()})
				}
				f(&w.touches[at], u.Role)
			}
		}
	}
	each(in.Reads, func(t *Touch, role isa.Role) {
		// A buffer's atomic has one field for its data and its result, and v_swap writes its source.
		t.Read, t.Kept = now[t.Index], t.Kept || role == isa.AsDst || role == isa.AsData && in.Space == isa.BufferSpace || len(in.Writes) > 1 && in.Writes[1].Role == isa.AsSrc0
	})
	each(in.Writes, func(t *Touch, _ isa.Role) {
		if now[t.Index] == 0 || !t.Kept && !after.Inactive.Has(isa.RegVGPR+isa.Register(t.Index)) {
			now[t.Index] = w.add()
		}
		t.Written = now[t.Index]
	})
}
