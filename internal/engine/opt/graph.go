package opt

import (
	"cmp"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file picks the blocks of a region, and finds their loops and their order.

const (
	// These bound the time that one compilation takes.
	maxValues, maxVertices = 8000, 256
	// An edge is left out if it is taken in fewer than one of so many runs.
	seldom = 128
)

// Graph is the blocks that a region is to be made of.
type Graph struct {
	vertices []*vertex // each after those that lead to it, but round a loop; a loop's lie together
	live     map[uint64]Liveness
	full     bool // some block has been left out for its size
}

type vertex struct {
	Version
	// next is the vertices for the exit's Next and Taken, and then that for a wave that fails the guards. Any may be nil.
	next  [3]*vertex
	never [2]bool // the way has hardly been taken
	preds []*vertex

	number    int // in postorder, from 1
	dominator *vertex
	loop      *vertex // the header of the innermost loop that it is in, which may be itself
	outer     *vertex // for a header, that of the next loop out
	latches   []*vertex
	members   []*vertex
}

const otherwise = 2

// Gather finds the blocks that can be reached from an address. It is nil if there is none.
func Gather(root uint64, versions func(pc uint64) []Version, live func(pc uint64) Liveness, doubted func(uint64, ir.Guess) bool) *Graph {
	g, first, size := &Graph{live: map[uint64]Liveness{}}, map[uint64]*vertex{}, 0
	var all []*vertex
	at := func(pc uint64) *vertex {
		if _, known := first[pc]; !known {
			first[pc] = nil
			for _, v := range slices.Backward(needed(versions(pc), doubted(pc, ir.Version))) {
				if size += len(v.Values); len(all) == 0 || size <= maxValues && len(all) < maxVertices {
					first[pc] = &vertex{Version: v, next: [3]*vertex{otherwise: first[pc]}}
					all = append(all, first[pc])
				} else {
					g.full = true
				}
			}
		}
		return first[pc]
	}
	if g.live[root] = live(root); at(root) == nil {
		return nil
	}
	for i := 0; i < len(all); i++ {
		v := all[i]
		for which, pc := range v.Exit.Targets() {
			count := [...]uint32{v.Runs - min(v.Taken, v.Runs), v.Taken}[which]
			v.never[which] = v.Exit.Kind == ir.Branch && count*seldom < v.Runs && !doubted(v.lastPC(), ir.Direction)
			if g.live[pc] = live(pc); !v.leaves() && (!v.never[which] || count > 0 && pc > v.PC && v.Exit.Taken <= v.PC) {
				v.next[which], v.never[which] = at(pc), false
			}
			for v.parks() && v.next[0] != nil && v.next[0].touched() {
				v.next[0] = v.next[0].next[otherwise]
			}
		}
	}
	g.order(first[root])
	return g
}

// Exits gives, for each block that the graph leads to and has room for, the address of an instruction that leads there.
func (g *Graph) Exits() map[uint64]uint64 {
	exits := map[uint64]uint64{}
	for _, v := range g.vertices {
		for which, pc := range v.Exit.Targets() {
			if v.next[which] == nil && !v.leaves() && !g.full {
				exits[pc] = v.lastPC()
			}
		}
	}
	for _, v := range g.vertices {
		delete(exits, v.PC)
	}
	return exits
}

// needed picks among the versions of a block. One that is seldom run is left out, and one for any mask stands in for that for a full one.
func needed(versions []Version, doubted bool) []Version {
	var runs uint32
	for _, v := range versions {
		runs += v.Runs
	}
	versions = slices.DeleteFunc(versions, func(v Version) bool { return !doubted && v.Runs < runs/seldom })
	for i, v := range versions {
		others := slices.DeleteFunc(slices.Clone(v.Guards), func(g ir.Guard) bool { return g.Word == wave.Exec })
		if at := slices.IndexFunc(versions, func(wider Version) bool { return wider.Block != nil && slices.Equal(wider.Guards, others) }); at >= 0 && at != i {
			versions[at].Runs, versions[at].Taken = versions[at].Runs+v.Runs, versions[at].Taken+v.Taken
			if versions[i].Block = nil; v.Runs > versions[at].Runs/2 {
				versions[at].Mask = v.Mask
			}
		}
	}
	versions = slices.DeleteFunc(versions, func(v Version) bool { return v.Block == nil })
	rank := func(v Version) int64 { return int64(v.Runs) | map[bool]int64{true: 1 << 32}[v.touched()] }
	slices.SortStableFunc(versions, func(x, y Version) int { return cmp.Compare(rank(y), rank(x)) })
	return versions
}

// touched says that a version is only for waves which have touched memory, and so not for one that has just been parked.
func (v Version) touched() bool {
	return slices.ContainsFunc(v.Guards, func(g ir.Guard) bool { return g.Word == wave.Touched && !g.Equal })
}

func (v Version) parks() bool { return v.Exit.Kind == ir.Wait || v.Exit.Kind == ir.GiveWay }

// leaves says that a block's exit needs the scheduler, or is not known, so that it ends the region.
func (v *vertex) leaves() bool {
	return v.Polls || v.Exit.Kind == ir.Yield || len(v.Exit.Targets()) == 0
}

func (v *vertex) lastPC() uint64 {
	if len(v.Origins) == 0 {
		return v.PC
	}
	return v.Origins[len(v.Origins)-1]
}

func (v *vertex) dominates(other *vertex) bool {
	for other != nil && other != v {
		other = other.dominator
	}
	return other == v
}

// in says whether a vertex is in the loop of a header. All are in that of nil.
func (v *vertex) in(header *vertex) bool {
	loop := v.loop
	for loop != nil && loop != header {
		loop = loop.outer
	}
	return loop == header
}

func (g *Graph) order(root *vertex) {
	var post []*vertex
	var visit func(v *vertex)
	visit = func(v *vertex) {
		v.number = -1
		for _, next := range v.next {
			if next != nil {
				if next.preds = append(next.preds, v); next.number == 0 {
					visit(next)
				}
			}
		}
		post = append(post, v)
		v.number = len(post)
	}
	visit(root)
	findDominators(post)
	findLoops(post)
	g.sort(root)
}

// findDominators is the method of Cooper, Harvey and Kennedy.
func findDominators(post []*vertex) {
	root := post[len(post)-1]
	for changed := true; changed; {
		changed = false
		for _, v := range slices.Backward(post[:len(post)-1]) {
			var common *vertex
			for _, p := range v.preds {
				switch {
				case p != root && p.dominator == nil:
				case common == nil:
					common = p
				default:
					for common != p {
						if common.number < p.number {
							common = common.dominator
						} else {
							p = p.dominator
						}
					}
				}
			}
			changed, v.dominator = changed || v.dominator != common, common
		}
	}
}

// findLoops finds them from the innermost out. An edge that goes back into a loop other than at its header leaves the region instead.
func findLoops(post []*vertex) {
	for _, v := range post {
		for i, next := range v.next {
			switch {
			case next == nil || next.number < v.number:
			case next.dominates(v):
				next.latches = append(next.latches, v)
			default:
				at := slices.Index(next.preds, v)
				v.next[i], next.preds = nil, slices.Delete(next.preds, at, at+1)
			}
		}
	}
	for _, header := range post {
		if header.latches == nil {
			continue
		}
		header.members = []*vertex{header}
		for work := slices.Clone(header.latches); len(work) > 0; work = work[1:] {
			if !slices.Contains(header.members, work[0]) {
				header.members, work = append(header.members, work[0]), append(work, work[0].preds...)
			}
		}
		for _, v := range header.members {
			if v.loop == nil {
				v.loop = header
			} else if v.loop == v && v.outer == nil && v != header {
				v.outer = header
			}
		}
	}
}

// sort lists the vertices so that each loop is finished before what follows it, and the likelier way comes first.
func (g *Graph) sort(root *vertex) {
	seen, ready := map[*vertex]int{}, []*vertex{root}
	for loop := root.loop; len(ready) > 0; {
		i := len(ready) - 1
		for i >= 0 && !ready[i].in(loop) {
			i--
		}
		if i < 0 {
			loop = loop.outer
			continue
		}
		v := ready[i]
		ready, g.vertices, loop = slices.Delete(ready, i, i+1), append(g.vertices, v), v.loop
		order := []*vertex{v.next[otherwise], v.next[1], v.next[0]}
		if 2*v.Taken > v.Runs {
			order[1], order[2] = order[2], order[1]
		}
		for _, next := range order {
			if next != nil && !next.dominates(v) {
				if seen[next]++; seen[next] == len(next.preds)-len(next.latches) {
					ready = append(ready, next)
				}
			}
		}
	}
}
