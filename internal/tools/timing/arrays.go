package timing

import (
	"cmp"
	"math"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// This file works out what one unit's simulation cannot see: what other units, and earlier dispatches, have left in the shared caches.

// array is a range of memory that some instructions use. Sizes are in bytes.
type array struct {
	extent
	space  space
	region *vm.Region // nil if it is not known
	into   *array     // the one that it has been merged with

	// These count lines of the sample: all that differ, those that differ within a group, the anchor's, and those of them that its neighbours have.
	distinct, requested, anchored, shared float64
	// users is the range of the indexes of the sample's groups that use it.
	users extent
	// late counts the requested lines that were new in the second half of a wave's trace.
	late       float64
	anchorSpan extent

	// size is how much of it the whole grid uses, and fetched how much the groups do, each by itself.
	size, fetched float64
	// crowding is the room that each of its bytes takes in an L2. A die that has only its own pieces of long rows leaves some sets idle.
	crowding float64
	// The chances that a line is in the L2 from before the dispatch, that another unit has brought it there, and that it is otherwise in the L3.
	warm, brought, inL3 float64
	// The chances are dealt out in turn, so that no run differs from another.
	l2Credit, l3Credit, warmCredit float64
}

// extent is a range of addresses.
type extent struct {
	low, high uint64
	written   bool
}

func (e extent) length() float64 { return float64(e.high - e.low) }

func (e *extent) include(other extent) {
	if e.high == 0 {
		*e = other
	}
	*e = extent{min(e.low, other.low), max(e.high, other.high), e.written || other.written}
}

// survey is the memory that a sample uses.
type survey struct {
	*plan
	arrays []*array
	// lines holds the address of each, divided by its size. The traces have its index here.
	lines []uint64
	// footprint is all that the grid uses, and dieFootprint what passes through one L2.
	footprint, dieFootprint float64
	// spins says that some wave of the sample polls.
	spins bool
}

func (s speeds) lineOf(in space) uint64 {
	if in >= scalarSpace {
		return scalarLine
	}
	return s.lineSize()
}

// eachAccess visits those of a group that go to a cache.
func (g *groupTrace) eachAccess(visit func(a *access, lines []uint64)) {
	for i := range g.waves {
		w := &g.waves[i]
		for j := range w.accesses {
			if a := &w.accesses[j]; a.space != sharedSpace {
				visit(a, w.lines[a.first:a.end])
			}
		}
	}
}

// lineNumber is the bits of a line that do not name its space.
const lineNumber = 1<<spaceShift - 1

func (s *survey) extentOf(a *access, lines []uint64) extent {
	size := s.lineOf(a.space)
	return extent{slices.Min(lines) & lineNumber * size, (slices.Max(lines)&lineNumber + 1) * size, a.writes}
}

// findArrays gives an array to each instruction in each allocation, and merges those that overlap.
func (s *survey) findArrays(memory *vm.Space) {
	type key struct {
		pc     uint64
		region *vm.Region
	}
	found := map[key]*array{}
	var all []*array
	var region *vm.Region
	for _, g := range s.order {
		g.eachAccess(func(a *access, lines []uint64) {
			reach, k := s.extentOf(a, lines), key{pc: uint64(a.space)}
			if a.space.allocated() {
				if memory != nil && (region == nil || reach.low-region.Base >= region.Size) {
					region = memory.Find(reach.low)
				}
				k = key{a.pc, region}
			}
			if a.array = found[k]; a.array == nil {
				a.array = &array{space: a.space, region: k.region}
				found[k], all = a.array, append(all, a.array)
			}
			a.array.include(reach)
		})
	}
	sorted := slices.SortedStableFunc(slices.Values(all), func(a, b *array) int { return cmp.Or(cmp.Compare(a.space, b.space), cmp.Compare(a.low, b.low)) })
	var last *array
	for _, a := range sorted {
		if last == nil || a.space != last.space || a.region != last.region || a.low >= last.high {
			last = a
		}
		a.into = last
		last.include(a.extent)
	}
	// The order is that of first use, which does not depend on where the allocations lie.
	s.arrays = slices.DeleteFunc(all, func(a *array) bool { return a.into != a })
}

// numberLines replaces the lines of the traces by small numbers, and counts those of each array.
func (s *survey) numberLines(numbers *numbering) {
	type use struct {
		last      *groupTrace
		neighbour bool
	}
	var uses []use
	rest := slices.DeleteFunc(slices.Clone(s.order), func(g *groupTrace) bool { return slices.Contains(s.neighbours, g) })
	for i, g := range slices.Concat(slices.Compact(slices.Clone(s.neighbours)), rest) {
		isNeighbour := i < len(s.order)-len(rest)
		g.eachAccess(func(a *access, lines []uint64) {
			array := a.array.into
			array.users.include(extent{low: g.index, high: g.index + 1})
			if a.array = array; g == s.anchor {
				array.anchorSpan.include(s.extentOf(a, lines))
			}
			for j, line := range lines {
				n := numbers.of(line, len(s.lines))
				if lines[j] = uint64(n); n == len(s.lines) {
					s.lines, uses, array.distinct = append(s.lines, line), append(uses, use{}), array.distinct+1
				}
				if u := &uses[n]; u.last != g {
					u.last, u.neighbour, array.requested = g, u.neighbour || isNeighbour, array.requested+1
					array.late += oneIf(a.late)
					if g == s.anchor {
						array.anchored, array.shared = array.anchored+1, array.shared+oneIf(u.neighbour)
					}
				}
			}
		})
	}
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

// weigh scales each array from the sample to the grid, whose work is so many times that of the traces. It then sets its chances.
func (s *survey) weigh(times float64, past *history) {
	cut, mainCut, anchorCut, dies := cutOf(s.order), cutOf(s.main), cutOf([]*groupTrace{s.anchor}), float64(s.dies)
	together := min(1, float64(s.units*s.slots)/float64(s.groups))
	// inUse is what the groups that run together use: a reuse that is no further off than that finds its line if this fits.
	var inUse, dieInUse float64
	for _, a := range s.arrays {
		// Beyond the traces, it grows as it did in their second halves.
		growth := func(cut float64) float64 { return 1 + min(1, 2*a.late/a.requested)*(cut-1) }
		// If the groups at an end of the grid are idle, those between them and the sample may not be.
		line, reach := float64(s.lineOf(a.space)), a.length()*growth(mainCut)*float64(s.groups)/a.users.length()
		if a.fetched = a.requested * line * times * growth(cut) / cut; a.region != nil {
			reach = min(reach, float64(a.region.Size))
		}
		switch a.size = max(min(reach, a.fetched), a.distinct*line); a.space {
		case scratchSpace:
			a.size = max(a.fetched*together, a.distinct*line)
		case argumentSpace:
			a.size = a.distinct * line
		default:
		}
		a.fetched = max(a.fetched, a.size)
		used, onDie := min(a.size, a.anchorSpan.length()*growth(anchorCut)+a.size*together), a.onDie(dies)
		if a.crowding = 1; dies > 1 && 2*a.anchored*line < a.anchorSpan.length() {
			a.crowding = 1 / either(float64(s.L2Percent)/100, (onDie*dies-1)/(dies-1))
		}
		s.footprint, s.dieFootprint = s.footprint+a.size, s.dieFootprint+a.size*onDie*a.crowding
		inUse, dieInUse = inUse+used, dieInUse+used*onDie*a.crowding
	}
	l2, l3 := float64(s.L2KiB<<10), float64(s.L3KiB<<10)
	for _, a := range s.arrays {
		near := min(a.shared/max(a.anchored, 1), 1-a.size/a.fetched)
		far := max(0, 1-a.size*a.onDie(dies)*dies/a.fetched) * min(1, l2/dieInUse)
		var warmL3 float64
		switch a.space {
		case scratchSpace:
			a.warm, warmL3 = min(1, l2/dieInUse), min(1, l3/inUse)
		case argumentSpace:
			warmL3 = oneIf(l3 > 0)
		default:
			a.warm, warmL3 = past.warmth(a.extent, s.plan)
		}
		a.brought = max(near, far)
		a.inL3 = either(warmL3, max(0, 1-a.size/(a.fetched*(1-a.brought)))*min(1, l3/inUse))
	}
}

// onDie is the part of the array that one of some dies uses, if its lines' users are spread among them by chance.
func (a *array) onDie(dies float64) float64 { return 1 - math.Pow(1-1/dies, a.fetched/a.size) }

// either is the chance of at least one of two things that do not depend on each other.
func either(p, q float64) float64 { return 1 - (1-p)*(1-q) }

// numbering is a hash table from lines to their numbers. It stands in for a map, since every traced line is looked up.
type numbering struct {
	entries []struct {
		line   uint64
		number int // plus one
	}
	shift uint
}

// reset empties the table, and makes room for some lines.
func (t *numbering) reset(lines int) {
	size := 16
	for t.shift = 60; size < lines+lines/4; size *= 2 {
		t.shift--
	}
	t.entries = slices.Grow(t.entries[:0], size)[:size]
	clear(t.entries)
}

// of gives a line's number, which is next if it has none yet.
func (t *numbering) of(line uint64, next int) int {
	for i := line * golden >> t.shift; ; i = (i + 1) & uint64(len(t.entries)-1) {
		e := &t.entries[i]
		if e.number == 0 {
			e.line, e.number = line, next+1
		}
		if e.line == line {
			return e.number - 1
		}
	}
}
