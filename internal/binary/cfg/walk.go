package cfg

// trail is what a search knows of the path by which it has come.
type trail struct {
	// count is how far the first instruction has got towards its end. Of two paths, the one with less finds all that the other does.
	count   int
	armed   bool   // an instruction that the search needs has come between
	guarded bool   // the walker's guard still holds
	gone    uint32 // the registers of the first instruction's result that have been replaced
	back    int    // the block that the last call returns to, plus one
}

// walker follows all paths from an instruction.
type walker struct {
	*Graph
	// leave, if set, is called with an instruction that may call, or return to, code that is not in the graph.
	leave func(op *Op)
	// active says that the first instruction matters only if it has an active lane. Until a path is armed, that holds for a branch on EXEC too.
	active bool
	// guards says that searches remember the comparison that leads to their first instruction, in guard.
	guards bool
	guard  guard

	search  int
	reached []arrivals // by block
	work    []arrival
}

type arrival struct {
	block int
	trail
}

type arrivals struct {
	search int
	trails []trail
}

func (g *Graph) walker() *walker { return &walker{Graph: g, reached: make([]arrivals, len(g.Blocks))} }

// from calls step for the instructions after one, along each path until it returns false.
func (w *walker) from(first int, step func(t trail, op int) (trail, bool)) {
	w.search++
	origin := w.Ops[first].PC
	at, i := arrival{block: w.Ops[first].Block}, first+1
	if w.guards {
		w.guard = w.guardAt(first)
		at.guarded = w.guard.compare != nil
	}
	for {
		on := true
		for end := w.Blocks[at.block].End; on && i < end; i++ {
			if !w.spend(origin) {
				w.work = w.work[:0]
				return
			}
			at.guarded = at.guarded && !w.guard.spoiledBy(w.Ops[i].Instruction)
			at.trail, on = step(at.trail, i)
		}
		if on {
			w.pass(at)
		}
		if len(w.work) == 0 {
			return
		}
		at, w.work = w.work[len(w.work)-1], w.work[:len(w.work)-1]
		i = w.Blocks[at.block].First
	}
}

// pass goes on from the end of a block.
func (w *walker) pass(at arrival) {
	block, t := &w.Blocks[at.block], at.trail
	if block.Returns && t.back != 0 {
		back := t.back - 1
		t.back = 0
		w.enter(back, t)
		return
	}
	if t.guarded {
		if next, ok := w.decides(w.guard, at.block); ok {
			w.enter(next, t)
			return
		}
	}
	if block.Open && w.leave != nil {
		w.leave(w.Last(at.block))
	}
	for _, n := range block.Resumes {
		w.enter(n, t)
	}
	if w.Last(at.block).class&call == 0 {
		next := block.Next
		if w.active && !t.armed && len(next) == 2 && w.Last(at.block).Name == "s_cbranch_execz" {
			next = next[1:] // the label comes first
		}
		for _, n := range next {
			w.enter(n, t)
		}
		return
	}
	if t.back = 0; len(block.Next) > 0 {
		t.back = block.Next[0] + 1
	}
	for _, n := range block.Callees {
		w.enter(n, t)
	}
}

// enter adds a block to the work, unless this search has been there by a path that was no better.
func (w *walker) enter(block int, t trail) {
	r := &w.reached[block]
	if r.search != w.search {
		r.search, r.trails = w.search, r.trails[:0]
	}
	i := 0
	for i < len(r.trails) && r.trails[i] != (trail{r.trails[i].count, t.armed, t.guarded, t.gone, t.back}) {
		i++
	}
	switch {
	case !w.spend(w.Last(block).PC):
		return
	case i == len(r.trails):
		r.trails = append(r.trails, t)
	case r.trails[i].count <= t.count:
		return
	}
	r.trails[i], w.work = t, append(w.work, arrival{block, t})
	if w.fuel > i {
		w.fuel -= i
	}
}
