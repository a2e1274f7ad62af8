package check

// The hardware only counts the waves that arrive at a barrier, wherever each of them is.
// Waves at different barriers are a bug when threads have gone different ways by accident,
// but two kinds of program do it on purpose:
//
//   - Some waves have a role of their own, as the master of an OpenMP team does. They part
//     from the others by a scalar branch. A branch on a thread's own values uses EXEC.
//   - Half of the waves pass one extra barrier before some code, and the others one after it.
//     So they run the same code one barrier apart, which is called ping-pong scheduling.
//
// In both, all waves pass the same number of barriers in the end. Each wave is compared with
// the lowest that is still running, once all have come to a barrier.

// meeting is a barrier instruction, and the calls that led to it.
type meeting struct {
	pc      uint64
	callers *caller
}

// arrival is a wave at a barrier.
type arrival struct {
	meeting
	wave int
}

// pace is how a wave goes through its group's barriers.
type pace struct {
	barriers     uint32 // that it has come to
	last, before meeting
	// branches counts its branches on EXEC up to the last barrier, and diverged says that some came after the one before.
	branches uint32
	diverged bool
	relation relation
	// parted is the first barrier at which it was not with the wave that it is compared with.
	parted *[2]arrival
}

type relation uint8

const (
	together    relation = iota
	ownRole              // until they next meet at one barrier
	maybeBehind          // the next barrier will show whether they are staggered
	staggered
)

// arrive notes that the running wave has come to a barrier, having made some branches on EXEC.
func (w *watcher) arrive(pc uint64, branches uint32) (count uint32) {
	g, me := w.group, &w.group.waves[w.wave]
	if me.barriers == g.barriers {
		w.compareArrivals()
		g.barriers++
	}
	me.barriers++
	me.before, me.last = me.last, meeting{pc, me.callers}
	me.diverged, me.branches = branches != me.branches, branches
	return me.barriers
}

// compareArrivals looks at the barrier that the group has last passed.
func (w *watcher) compareArrivals() {
	g, lowest := w.group, -1
	for i := 0; w.kernel.barriers && g.barriers > 0 && i < len(g.waves); i++ {
		switch {
		case g.waves[i].barriers != g.barriers:
		case lowest < 0:
			lowest = i
		default:
			w.compareWaves(lowest, i)
		}
	}
}

func (w *watcher) compareWaves(first, second int) {
	a, b := &w.group.waves[first].pace, &w.group.waves[second].pace
	behind, ahead := a.last == b.before, b.last == a.before
	if b.relation == maybeBehind {
		if b.relation = staggered; behind == ahead { // waves that swap two barriers are not staggered
			w.reportParting(b)
		}
	}
	if a.last == b.last {
		if b.relation == ownRole {
			b.relation = together
		}
		return
	}
	if b.relation == ownRole || b.relation == staggered && (behind || ahead) {
		return
	}
	if b.relation == together && !a.diverged && !b.diverged {
		b.relation = ownRole
	} else {
		b.relation, b.parted = maybeBehind, nil
	}
	if b.parted == nil {
		b.parted = &[2]arrival{{a.last, first}, {b.last, second}}
	}
}

func (w *watcher) reportParting(p *pace) {
	w.reportBarrier(*p.parted)
	p.relation, p.parted = together, nil
}

// endBarriers is for a group whose waves have all ended.
func (w *watcher) endBarriers() {
	w.compareArrivals()
	waves := w.group.waves
	for i := range waves {
		if p := &waves[i].pace; p.parted != nil && (p.relation == maybeBehind || p.barriers != waves[p.parted[0].wave].barriers) {
			w.reportParting(p)
		}
	}
}
