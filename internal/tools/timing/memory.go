package timing

// server does one thing at a time. Times are in cycles.
type server struct{ free, busy float64 }

// serve gives the time at which it has done some work that comes at another.
func (s *server) serve(at, cycles float64) float64 {
	s.free, s.busy = max(s.free, at)+cycles, s.busy+cycles
	return s.free
}

// sustain is serve for a server that keeps up only a part of its peak. Work that finds it idle goes at the peak.
func (s *server) sustain(at, cycles float64, percent int) float64 {
	begin := max(s.free, at)
	s.free, s.busy = begin+cycles*100/float64(percent), s.busy+cycles
	return begin + cycles
}

// hierarchy is the caches and memories, as one unit sees them. Of those that all units share, it has its part of the bandwidth and of the room.
type hierarchy struct {
	*survey
	servers [Units]server
	bytes   [Units]float64
	// cyclesAByte is each one's pace, for this unit.
	cyclesAByte [Units]float64
	share       float64 // of all the dispatch's work
	states      []lineState
	// fills counts the lines that have come into each set of the first cache, and then into the scalar one.
	fills          [maxSets + 1]uint32
	sets, ways     uint32
	l2Bytes        float64 // that this unit has taken up in the L2
	l2Part, l3Part float64 // of their room
	inFirstRound   bool
	// rewritten is the bytes that have been read into the L2 of one of several dies, and then changed there.
	rewritten float64
}

// lineState is what the unit has done with a line. A cache is taken to hold it until as many others as fit have come in since its last use.
type lineState struct {
	arrives     float64
	l2Bytes     float64
	fills       uint32
	inL1, seen  bool
	read, dirty bool
}

const (
	maxSets = 64
	// scalarLines is the size of the scalar cache, which is 16 KiB on every card.
	scalarLines = 16 << 10 / scalarLine
	// channels is how many atomics one die's L2 works on at once.
	channels = 16
	// sector is the least that a store moves.
	sector = 64
)

func (h *hierarchy) start(s *survey, states []lineState, share float64) {
	clear(states)
	*h = hierarchy{survey: s, states: states, share: share, inFirstRound: true, sets: uint32(s.L1Sets)}
	h.ways = uint32(max(uint64(s.width*s.L1KiB<<10)/s.lineSize()/uint64(h.sets), 1))
	h.l2Part, h.l3Part = float64(s.L2KiB<<10)*float64(s.dies)*share, float64(s.L3KiB<<10)*share
	for level := L2; level <= Host; level++ {
		h.cyclesAByte[level] = 1 / (s.bytesACycle(level) * share)
	}
}

// bytesACycle is what a level that all units share serves to all of them.
func (p *plan) bytesACycle(level Resource) float64 {
	if level == L2 {
		return float64(p.L2BytesPerCycle*p.ComputeUnits) * float64(p.dies) / float64(p.Dies)
	}
	gigabytes := [...]float64{L3: float64(p.L3GBps), DRAM: float64(p.MemoryGBps*p.MemoryPercent) / 100, Host: float64(p.HostGBps)}
	return gigabytes[level] * 1e3 / float64(p.PeakEngineMHz())
}

// move has a level serve some bytes. It gives the time at which it began to: a unit's share bounds its rate, but does not slow a lone line.
func (h *hierarchy) move(level Resource, at, bytes float64) float64 {
	cycles := bytes * h.cyclesAByte[level]
	h.bytes[level] += bytes
	return h.servers[level].serve(at, cycles) - cycles
}

// dealt says whether it is the turn of something that has a chance.
func dealt(credit *float64, chance float64) bool {
	if *credit += chance; *credit < 0.5 {
		return false
	}
	*credit--
	return true
}

// source is where a line that a unit has not used is found. One that another unit is fetching takes as long as if it were not there.
type source struct {
	level  Resource
	shared bool
}

func (h *hierarchy) sourceOf(a *array) source {
	switch {
	case a.region != nil && a.region.OnHost && !h.Integrated:
		return source{level: Host}
	case dealt(&a.warmCredit, a.warm):
		return source{level: L2}
	case dealt(&a.l2Credit, a.brought):
		return source{L2, h.inFirstRound}
	case dealt(&a.l3Credit, a.inL3):
		return source{level: L3}
	}
	return source{level: DRAM}
}

// beyond has some bytes come from a level, or go to it, by way of those before it. It gives the time at which they set out.
func (h *hierarchy) beyond(level Resource, at, bytes float64) float64 {
	if level >= L3 && h.L3KiB > 0 && level != Host {
		at = h.move(L3, at, bytes)
	}
	if level >= DRAM {
		at = h.move(level, at, bytes)
	}
	return at
}

func (h *hierarchy) latency(from source, a *array) float64 {
	if from.shared && h.L3KiB > 0 && a.inL3 >= 0.5 {
		from.level = L3
	} else if from.shared {
		from.level = DRAM
	}
	return float64([...]int{L2: h.L2Latency, L3: h.L3Latency, DRAM: h.MemoryLatency, Host: h.HostLatency}[from.level])
}

// find says where a line is that the first cache lacks. Lines that lie side by side share their luck, so it is given the source of the one before.
func (h *hierarchy) find(state *lineState, a *array, bytes float64, before *source) source {
	from, since := source{level: L2}, h.l2Bytes-state.l2Bytes
	switch {
	case state.seen && since < h.l2Part:
		state.l2Bytes = h.l2Bytes
		return from
	case !state.seen && before.level == 0:
		*before = h.sourceOf(a)
		fallthrough
	case !state.seen:
		from = *before
	case dealt(&a.l2Credit, a.brought):
	case since < h.l3Part || dealt(&a.l3Credit, a.inL3):
		from.level = L3
	default:
		from.level = DRAM
	}
	// The room that a line takes is shared among the units that use it.
	h.l2Bytes += bytes * a.crowding * (1 - a.brought)
	state.seen, state.l2Bytes, state.dirty = from.level != Host, h.l2Bytes, state.dirty && from.level == L2
	return from
}

// access carries one out. It gives the times at which the first cache takes it, and at which it is complete.
func (h *hierarchy) access(a *access, lines []uint64, at float64) (taken, done float64) {
	if a.space >= scalarSpace {
		return at, h.scalar(a, &h.states[lines[0]], at)
	}
	first, size := &h.servers[L1], float64(h.lineSize())
	taken, before := max(at, first.free), first.busy
	h.bytes[L1] += float64(a.bytes)
	cycles, fill := float64(a.cycles)/float64(h.width), size/float64(min(h.L1BytesPerCycle, sector)*h.width)
	var run source
	for i, n := range lines {
		if i > 0 && h.lines[n]-h.lines[lines[i-1]] != 1 {
			run = source{}
		}
		state, fills := &h.states[n], &h.fills[h.lines[n]%uint64(h.sets)]
		switch {
		case a.writes:
			done = max(done, h.write(a, state, first.serve(at, fill/2), &run, max(sector, float64(a.bytes)/float64(len(lines)))))
			continue
		case a.bypassesL1 || !state.inL1 || *fills-state.fills >= h.ways:
			from := h.find(state, a.array, size, &run)
			state.arrives = h.beyond(from.level, h.move(L2, first.serve(at, fill), size), size) + h.latency(from, a.array)
			*fills++
		}
		state.inL1, state.read, state.fills, done = true, true, *fills, max(done, state.arrives)
	}
	// Looking lines up goes on beside filling them.
	end := first.serve(at, max(0, cycles-(first.busy-before)))
	if a.repeats > 0 {
		apart := min(a.array.size/size, channels*float64(h.dies))
		done = max(done, h.servers[Atomics].serve(end, float64(a.repeats)*float64(h.AtomicCycles)/apart/h.share))
	}
	return taken, max(done, end+float64(h.L1Latency))
}

// write passes a store or an atomic to the L2, which writes each line back once.
func (h *hierarchy) write(a *access, state *lineState, at float64, run *source, bytes float64) float64 {
	size := float64(h.lineSize())
	at = h.move(L2, at, min(bytes, size))
	from := h.find(state, a.array, size, run)
	switch {
	case from.level == Host:
		at = h.beyond(Host, at, min(bytes, size))
	case state.dirty:
	case from.level != L2:
		at = h.beyond(from.level, at, size)
	case a.space == scratchSpace || h.Dies == 1:
	case state.read:
		h.rewritten += size * a.array.size / a.array.fetched
	default: // it passes through, since other dies may want it
		at = h.beyond(L3, at, size*a.array.size/a.array.fetched)
	}
	if state.dirty = true; a.repeats > 0 {
		return at + max(float64(h.StoreLatency), h.latency(from, a.array))
	}
	return at + float64(h.StoreLatency)
}

func (h *hierarchy) scalar(a *access, state *lineState, at float64) float64 {
	fills := &h.fills[maxSets]
	if !state.inL1 || *fills-state.fills >= scalarLines {
		from := h.find(state, a.array, scalarLine, new(source))
		state.arrives = h.beyond(from.level, h.move(L2, at, scalarLine), scalarLine) + h.latency(from, a.array) - float64(h.L1Latency-h.ScalarLatency)
		*fills++
	}
	state.inL1, state.fills = true, *fills
	return max(state.arrives, at+float64(h.ScalarLatency))
}
