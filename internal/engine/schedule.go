package engine

import "slices"

// This file chooses the group that has a thread's next turn.
//
// A thread runs a group to its end before it starts the next, which keeps one group's
// registers in cache. A group that seems to wait for another is set aside, and more are
// started, until as many are resident as the GPU holds. Those then take turns.
//
// A card starts groups in order, one for each that ends. So a group fits if fewer than
// the limit of those before it have yet to end, whichever thread has claimed them.
// A cluster fits, and is claimed, as a whole.

// maxResident bounds a thread's groups where the GPU has no limit, or a greater one.
const maxResident = 16384

// rotation is the engine's own order of a thread's resident groups.
type rotation struct {
	at      int // the group whose turn is next
	round   int // how many get a turn before the first does again
	waiting int // turns in a row in which a group seemed to wait, and none could be started
	pauses  uint
}

// choose picks a group, or gives nil if the thread has no more to do. It says whether the rotation has picked it.
func (w *worker) choose() (g *group, rotates bool, err error) {
	if s := w.job.scheduler; s != nil {
		picked, err := s.Next(w)
		if g, _ = picked.(*group); g != nil || err != nil {
			return g, false, err
		}
	}
	if w.rotation.at >= len(w.resident) && !w.admit() {
		return nil, false, nil
	}
	return w.resident[w.rotation.at], true, nil
}

// rotate moves on after a group's turn. It says whether all the groups have only waited for a while.
func (w *worker) rotate(g *group) (idle bool) {
	r := &w.rotation
	switch {
	case g.ended: // the next has taken its place
		r.waiting = 0
	case w.waits(g), w.last.barred && w.filling != nil:
		if r.waiting++; w.Start() != nil {
			r.waiting = 0
		}
		// Those just admitted run in the next round, so that rounds end.
		r.at++
	default:
		r.at, r.waiting = r.at+1, 0
	}
	if r.at >= len(w.resident) || r.at >= r.round {
		r.at, r.round = 0, len(w.resident)
	}
	if idle = r.waiting > 2*len(w.resident)+64; idle { // which holds again after another round
		r.waiting -= len(w.resident)
	}
	return idle
}

// waits guesses, after a turn, whether a group is waiting for another.
func (w *worker) waits(g *group) bool {
	w.rotation.pauses++
	return w.last.waited || (w.last.slept || w.context.Polled != 0) && (g.stuck() || w.rotation.pauses%64 == 0)
}

// Start implements Thread.
func (w *worker) Start() Resident {
	if !w.job.roomForMore(len(w.resident)) || !w.admit() {
		return nil
	}
	return w.resident[len(w.resident)-1]
}

// Looped implements Thread.
func (w *worker) Looped() bool { return w.last.looped }

// roomForMore says whether a thread may start another group beside so many. Zeroed
// groups take all their memory at once, and may come from files that are not trusted.
func (j *job) roomForMore(resident int) bool {
	const zeroedBytes = 4 << 30
	return resident < maxResident && (!j.zeroed || resident*(j.groupWaves()*(4*j.waveWords+j.privateBytes)+j.sharedBytes) < zeroedBytes)
}

// firstUnfit is the number of the first group that the GPU has no room for yet.
func (w *worker) firstUnfit() uint64 {
	return w.job.done.Load() + w.done - w.announced + w.job.holds()
}

// holds is how many of the job's groups the GPU has room for now.
func (j *job) holds() uint64 {
	if j.room != nil {
		return min(j.room(), j.resident)
	}
	return j.resident
}

// admit starts one more group, if any is left and fits. A thread that has none always starts one, since other threads announce their progress late.
func (w *worker) admit() bool {
	if c := w.filling; c != nil {
		w.place(c.first + c.started)
		return true
	}
	step := w.job.together
	if w.next == w.end && len(w.order) == 0 {
		w.next, w.end = w.job.claim(w.engine.options.Threads)
	}
	for ; w.random != nil && len(w.order) < 64 && w.next < w.end; w.next += step {
		w.order = append(w.order, w.next)
		if w.next+step == w.end {
			first, end := w.job.claim(1)
			w.next, w.end = first-step, end
		}
	}
	n, unfit := w.next, max(w.firstUnfit(), step-1)-(step-1)
	switch {
	case len(w.order) > 0:
		i := w.random.IntN(len(w.order))
		if w.order[i] >= unfit {
			i = 0
		}
		if n = w.order[i]; len(w.resident) > 0 && n >= unfit {
			return false
		}
		w.order = slices.Delete(w.order, i, i+1)
	case n == w.end, len(w.resident) > 0 && n >= unfit:
		return false
	default:
		w.next += step
	}
	w.place(n)
	return true
}

// place starts the job's nth group.
func (w *worker) place(n uint64) {
	if len(w.spare) == 0 {
		w.spare = append(w.spare, new(group))
	}
	g := w.spare[len(w.spare)-1]
	w.spare = w.spare[:len(w.spare)-1]
	if g.barriers = (barriers{}); w.job.together > 1 {
		w.startInCluster(g, n)
	} else {
		w.starter.start(g, w.job, w.job.sample.index(n))
	}
	w.resident = append(w.resident, g)
}

// retire counts a group that has ended, and keeps its memory for another. It is looked for from the rotation's place on.
func (w *worker) retire(g *group) {
	for _, watcher := range w.watchers {
		watcher.Finished(&g.shown[watcher.tool])
	}
	if g.cluster != nil {
		g.cluster.leave(g)
	}
	at := w.rotation.at + slices.Index(w.resident[w.rotation.at:], g)
	w.done, w.resident, w.spare = w.done+1, slices.Delete(w.resident, at, at+1), append(w.spare, g)
}
