package race

// Group is a work-group that has started.
type Group struct {
	Waves []Wave
	LDS   *Shadow

	thread   *Thread
	serial   uint32
	floor    cell   // of global memory
	barriers uint32 // that some wave has passed
	flushed  clock  // every wave had flushed its stores by this phase
	// learned is what the waves brought to those barriers, and arriving what they bring to the next.
	learned, arriving learning
	flags             knowledge // released through LDS
	// observed is the latest plain stores that its waves have taken for flags, and so have seen.
	observed [4]cell
	// repeated holds its stores that were not recorded, because another wave had stored the same.
	repeated map[repeat]cell
	sketch   sketch
}

// repeat is the recorded store to a word.
type repeat struct {
	shadow *Shadow
	word   uint64
	first  cell
}

// maxRepeats bounds those of a group. They are mostly of a few variables.
const maxRepeats = 1024

func (g *Group) noteRepeat(r repeat, mine cell) {
	if _, again := g.repeated[r]; !again && len(g.repeated) < maxRepeats {
		g.repeated[r] = mine
	}
}

// learning is what has been learned from flags.
type learning struct {
	seen knowledge
	// acquired is what had been seen when the cache was last invalidated.
	acquired knowledge
}

func (l *learning) reset() { l.seen.count, l.acquired.count = 0, 0 }

func (l *learning) join(other *learning) {
	l.seen.join(&other.seen)
	l.acquired.join(&other.acquired)
}

// Wave is one wave of a Group.
type Wave struct {
	group    *Group
	stamp    cell // its serial, number and clock
	barriers uint32
	drains   uint32
	dirty    bool // it has made a plain global store since it last flushed
	flushed  clock
	learning
}

// Start begins a group, by its index in the run.
func (t *Thread) Start(index uint64, waves int, ldsSize uint64) *Group {
	if len(t.spare) == 0 {
		lds := &Shadow{size: ldsSize}
		lds.open()
		t.spare = append(t.spare, &Group{thread: t, LDS: lds, repeated: map[repeat]cell{}})
	}
	g := t.spare[len(t.spare)-1]
	t.spare = t.spare[:len(t.spare)-1]
	g.serial = t.run.first + uint32(index%uint64(t.run.end-t.run.first))
	g.floor = t.run.floor()
	g.barriers, g.flushed, g.flags.count, g.LDS.shared = 0, 0, 0, true
	g.observed = [4]cell{}
	g.sketch.start(waves, ldsSize)
	if len(g.repeated) > 0 {
		clear(g.repeated)
	}
	g.learned.reset()
	g.arriving.reset()
	for _, p := range g.LDS.planes() {
		p.newest.reset()
	}
	g.LDS.displaced.reset()
	if t.run.Blind { // serials repeat
		g.LDS.Clear()
	}
	if cap(g.Waves) < waves {
		g.Waves = make([]Wave, waves)
	}
	g.Waves = g.Waves[:waves]
	for i := range g.Waves {
		w := &g.Waves[i]
		w.group, w.stamp = g, cell(g.serial)<<serialShift|cell(i)<<waveShift
		w.barriers, w.drains, w.dirty, w.flushed = 0, 0, false, 0
		w.reset()
	}
	return g
}

// Resume says that the group runs next on its thread.
func (g *Group) Resume() { g.thread.running.Store(g.serial) }

// Finish says that it has ended.
func (g *Group) Finish() { g.thread.spare = append(g.thread.spare, g) }

// Drained tells the wave how often it has waited for all its stores so far.
func (w *Wave) Drained(times uint32) {
	if times != w.drains && w.dirty && !w.group.thread.run.code.WritesBack() {
		w.WriteBack()
	}
	w.drains = times
}

// WriteBack makes the stores that the wave knows of visible to the whole device.
func (w *Wave) WriteBack() {
	w.flushed, w.dirty = w.tick(), false
}

// tick gives the bound that covers the wave's accesses so far and, until its ticks run out, no later ones.
func (w *Wave) tick() clock {
	bound := w.stamp.clock() + 1
	if bound&lastTick != 0 {
		w.stamp += 1 << tickShift
	}
	return bound
}

// Invalidate drops the cache that the group reads through.
func (w *Wave) Invalidate() {
	w.catchUp()
	w.acquired.join(&w.seen)
	w.acquired.join(&w.group.learned.seen)
}

// Barrier says that the wave has come to its group's barrier.
func (w *Wave) Barrier() {
	w.catchUp()
	w.group.arriving.join(&w.learning)
	w.barriers++
	w.stamp |= lastTick << tickShift
	if w.stamp.phase() < lastPhase {
		w.stamp += 1<<phaseShift - lastTick<<tickShift
	}
}

// catchUp must come before all that a wave does, in case it is the first to pass a barrier.
func (w *Wave) catchUp() {
	if w.barriers > w.group.barriers {
		w.group.pass(w)
	}
}

func (g *Group) pass(first *Wave) {
	dirty, behind := false, false
	for i := range g.Waves {
		dirty, behind = dirty || g.Waves[i].dirty, behind || g.Waves[i].barriers < first.barriers
	}
	if behind && g.sketch.changes != Load { // a barrier that is split lets a wave go on before the others have come
		g.recordSketch()
	}
	g.sketch.drop()
	g.barriers = first.barriers
	if g.barriers%lastPhase == 0 {
		g.LDS.Clear()
		g.LDS.displaced.Store(0)
	}
	g.learned.join(&g.arriving)
	g.arriving.reset()
	if !dirty {
		g.flushed = first.stamp.clock() &^ lastTick
	}
}
