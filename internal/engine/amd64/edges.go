package amd64

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file makes the paths that meet at a label agree on what the host registers hold.
// The path that runs into the label decides, or else the first that jumps there. The
// others go by way of some moves, which lie after all the code.

type label struct {
	host       x86.Label
	block      int32
	start, end int // the instructions of a loop
	bound      bool
	state      state // once it is bound
	firstEdge  int   // one more than the index of the last edge that leads to it
}

// edge is a jump whose moves have yet to be made.
type edge struct {
	from  state
	to    target.Label
	moves x86.Label // where it goes
	prior int       // as label.firstEdge
}

// loop is one that the allocator is in.
type loop struct {
	end    int
	pinned uint64
	before []pin // to restore at its end
}

type pin struct {
	reg reg
	at  int8
}

// restore makes a state the current one.
func (c *code) restore(s *state) {
	eachHost(c.taken, c.drop)
	c.state = *s
	eachHost(c.taken, func(at int8) { c.vregs[c.held[at]].at = at })
}

// dropDead frees the host registers whose values a block does not need.
func (c *code) dropDead(b int32) {
	eachHost(c.taken, func(at int8) {
		if !c.live(c.held[at], b) {
			c.drop(at)
		}
	})
}

// agrees says whether a path can go to a label with no moves.
func (c *code) agrees(from *state, l *label) bool {
	agrees := true
	eachHost(l.state.taken|from.dirty, func(at int8) {
		if r := from.held[at]; r == l.state.held[at] {
			agrees = agrees && from.dirty&^l.state.dirty>>at&1 == 0
		} else {
			agrees = agrees && l.state.held[at] == 0 && !c.live(r, l.block)
		}
	})
	return agrees
}

// conform emits the moves that give the current state the shape of a label's.
func (c *code) conform(l *label) {
	c.dropDead(l.block)
	want := &l.state
	eachHost(c.taken, func(at int8) {
		switch to := slices.Index(want.held[:], c.held[at]); {
		case to < 0:
			c.evict(at)
		case want.dirty>>to&1 == 0:
			c.writeHome(at)
		}
	})
	for {
		var missing uint64
		eachHost(want.taken, func(at int8) {
			if c.held[at] != want.held[at] {
				missing |= 1 << at
			}
		})
		switch {
		case missing == 0:
			return
		case missing&^c.taken == 0: // they form cycles
			at := int8(bits.TrailingZeros64(missing))
			if spare := c.allowed(&c.vregs[c.held[at]]) &^ c.taken &^ want.taken; spare != 0 {
				c.move(c.held[at], int8(bits.TrailingZeros64(spare)))
			} else {
				c.evict(at)
			}
		default:
			eachHost(missing&^c.taken, func(at int8) { c.move(want.held[at], at) })
		}
	}
}

// move puts a register in a free host register, and in no other.
func (c *code) move(r reg, to int8) {
	c.fetch(to, r)
	from, dirty := c.vregs[r].at, false
	if from >= 0 {
		dirty = c.dirty>>from&1 != 0
		c.drop(from)
	}
	c.hold(r, to, dirty)
}

// towards gives the host label that a jump to a label should name.
func (c *code) towards(to target.Label) x86.Label {
	l := &c.labels[to]
	if l.bound && c.agrees(&c.state, l) {
		return l.host
	}
	c.edges = append(c.edges, edge{c.state, to, c.asm.NewLabel(), l.firstEdge})
	l.firstEdge = len(c.edges)
	return c.edges[len(c.edges)-1].moves
}

func (c *code) jump(to target.Label) {
	if l := &c.labels[to]; l.bound {
		c.conform(l)
		c.asm.Jump(l.host)
	} else {
		c.asm.Jump(c.towards(to))
	}
	c.reachable = false
}

// bind emits a label, and settles its state.
func (c *code) bind(in *inst) {
	l := &c.labels[in.label]
	switch {
	case c.reachable:
	case l.firstEdge > 0:
		c.restore(&c.edges[l.firstEdge-1].from)
	default: // only later code jumps here
		c.restore(new(state))
	}
	c.reachable = true
	c.dropDead(l.block)
	// The jumps that have come so far have the last word on what is dirty, and go straight here if they can.
	for i := l.firstEdge; i > 0; i = c.edges[i-1].prior {
		from := &c.edges[i-1].from
		eachHost(from.dirty, func(at int8) {
			if here := c.vregs[from.held[at]].at; here >= 0 {
				c.dirty |= 1 << here
			}
		})
	}
	c.admit(l)
	if in.form == boundLoop && l.end > l.start {
		c.enterLoop(l)
		c.asm.Pad(16)
	}
	l.state, l.bound = c.state, true
	c.admit(l)
	c.asm.Bind(l.host)
}

// admit lets the jumps to a label that agree with the current state land here.
func (c *code) admit(l *label) {
	here := label{block: l.block, state: c.state}
	for i := l.firstEdge; i > 0; i = c.edges[i-1].prior {
		if e := &c.edges[i-1]; e.to != 0 && c.agrees(&e.from, &here) {
			c.asm.Bind(e.moves)
			e.to = 0
		}
	}
}

// finishEdges emits the moves of the jumps that need some.
func (c *code) finishEdges() {
	for i := range c.edges {
		if e := &c.edges[i]; e.to != 0 {
			c.asm.Bind(e.moves)
			c.restore(&e.from)
			c.jump(e.to)
		}
	}
}

// enterLoop pins the values that a loop uses most in host registers, and leaves enough for what lives within one round.
func (c *code) enterLoop(l *label) {
	var inside, most [mask + 1]int
	var used []reg
	var updated [2]reg // the last results that have only replaced variables
	for i := l.start; i < l.end; i++ {
		in := &c.insts[i]
		if in.form == called || in.form == settled {
			most = [...]int{hostCount, hostCount, hostCount}
		}
		weigh := func(r reg, weight int32, change int) {
			if v := &c.vregs[r]; c.live(r, l.block) {
				if v.weight += weight; v.weight == weight {
					used = append(used, r)
				}
			} else if inside[v.class] = max(inside[v.class]+change, 0); inside[v.class] > most[v.class] {
				most[v.class] = inside[v.class]
			}
		}
		for j, r := range in.src {
			if r > target.Fixed && in.form != flushed && !slices.Contains(updated[:], r) {
				weigh(r, 2, -int(in.dies>>j&1))
			}
		}
		if c.updates(i) {
			updated = [...]reg{in.dst, updated[0]}
		} else if in.dst > target.Fixed && in.form != forgotten {
			weigh(in.dst, 5, 1)
		}
	}
	slices.SortStableFunc(used, func(x, y reg) int { return cmp.Compare(c.vregs[y].weight, c.vregs[x].weight) })
	room := [...]int{bits.OnesCount64(generalRegisters), c.Registers(), bits.OnesCount64(maskRegisters)}
	for k := range room {
		room[k] -= most[k] + 1
	}
	chosen := slices.DeleteFunc(used, func(r reg) bool {
		v := &c.vregs[r]
		v.weight = 0
		room[v.class]--
		return room[v.class] < 0
	})
	c.pinAll(l, chosen, room)
}

// updates says that an instruction's result only replaces a variable that it reads, and so needs no host register of its own.
func (c *code) updates(i int) bool {
	in := &c.insts[i]
	for _, next := range c.insts[i+1 : min(i+3, len(c.insts))] { // both registers of an I64 are computed before they are assigned
		if in.dst != 0 && next.form == assigned && next.src[0] == in.dst {
			return next.dies&1 != 0 && slices.Contains(in.src[:], next.dst)
		}
	}
	return false
}

// pinAll makes the chosen registers those of a loop. Of the others that are held, so many of each class may stay.
func (c *code) pinAll(l *label, chosen []reg, room [mask + 1]int) {
	eachHost(c.taken, func(at int8) {
		if r := c.held[at]; !slices.Contains(chosen, r) {
			if room[c.vregs[r].class]--; room[c.vregs[r].class] < 0 {
				c.evict(at)
			} else {
				chosen = append(chosen, r)
			}
		}
	})
	entered := loop{end: l.end}
	c.busy = c.taken
	for _, r := range chosen {
		if v := &c.vregs[r]; v.at >= 0 || c.allowed(v)&^c.taken != 0 {
			c.use(r)
			entered.before, entered.pinned, v.pinned = append(entered.before, pin{r, v.pinned}), entered.pinned|1<<v.at, v.at+1
		}
	}
	for i := l.start; i < l.end; i++ {
		if in := &c.insts[i]; in.form == assigned && in.dst > target.Fixed && c.vregs[in.dst].at >= 0 {
			c.dirty |= 1 << c.vregs[in.dst].at
		}
	}
	c.loops = append(c.loops, entered)
}

// leaveLoops unpins the registers of the loops that end before an instruction.
func (c *code) leaveLoops(before int) {
	for n := len(c.loops) - 1; n >= 0 && c.loops[n].end <= before; n-- {
		for _, p := range c.loops[n].before {
			c.vregs[p.reg].pinned = p.at
		}
		c.loops = c.loops[:n]
	}
}
