package amd64

import (
	"math"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file finds where each register is live. Only those that several blocks name take part in the data flow.

type bitSet []uint64

func (s bitSet) has(i int32) bool { return s[i/64]>>(i%64)&1 != 0 }
func (s bitSet) add(i int32)      { s[i/64] |= 1 << (i % 64) }
func (s bitSet) remove(i int32)   { s[i/64] &^= 1 << (i % 64) }

// block is instructions that run one after another. The last may branch.
type block struct {
	first, end int
	next       [2]int32 // the blocks that may follow, or -1
}

type liveness struct {
	blocks  []block
	globals []reg
	words   int      // in a bitSet
	sets    []uint64 // for each block: what is live on entry, and what it writes
}

const never = math.MaxInt32

func (l *liveness) liveIn(b int32) bitSet  { return l.sets[int(2*b)*l.words:][:l.words] }
func (l *liveness) written(b int32) bitSet { return l.sets[int(2*b+1)*l.words:][:l.words] }

// live says whether a register is needed at the start of a block.
func (c *code) live(r reg, b int32) bool {
	v := &c.vregs[r]
	return v.block < 0 && c.liveIn(b).has(v.global)
}

func (c *code) findBlocks() {
	c.blocks = append(c.blocks[:0], block{})
	for i := range c.insts {
		in := &c.insts[i]
		starts := in.form == bound || in.form == boundLoop || in.form == entered
		if starts && c.blocks[len(c.blocks)-1].first != i {
			c.blocks = append(c.blocks, block{first: i})
		}
		if c.blocks[len(c.blocks)-1].end = i + 1; starts {
			c.labels[in.label].block, c.labels[in.label].start = int32(len(c.blocks)-1), i
		}
		if in.form == jumped || in.form == branched || in.form == left {
			c.blocks = append(c.blocks, block{first: i + 1, end: i + 1})
		}
	}
	for i := range c.blocks {
		b := &c.blocks[i]
		if b.next = [2]int32{int32(i + 1), -1}; b.end == len(c.insts) && b.end == b.first {
			b.next[0] = -1
			continue
		}
		switch last := &c.insts[b.end-1]; last.form {
		case jumped, branched:
			l := &c.labels[last.label]
			if b.next[1] = l.block; last.form == jumped {
				b.next[0] = -1
			}
			if b.end <= c.rarely {
				l.end = b.end
			}
		case left:
			if b.end == len(c.insts) || c.insts[b.end].form != entered {
				b.next[0] = -1
			}
		default:
		}
	}
}

// findGlobals numbers the registers that are read in a block before it has written them.
func (c *code) findGlobals() {
	c.globals = c.globals[:0]
	for i, b := range c.blocks {
		for j := b.first; j < b.end; j++ {
			in := &c.insts[j]
			for _, r := range in.src {
				if v := &c.vregs[r]; r > target.Fixed && v.block >= 0 && v.block != int32(i+1) {
					v.block, v.global, c.globals = -1, int32(len(c.globals)), append(c.globals, r)
				}
			}
			if v := &c.vregs[in.dst]; v.block >= 0 {
				v.block = int32(i + 1)
			}
		}
	}
}

func (c *code) findLiveness() {
	c.findBlocks()
	c.findGlobals()
	c.liveness.words = (len(c.globals) + 63) / 64
	words := c.liveness.words
	c.sets = slices.Grow(c.sets[:0], (2*len(c.blocks)+1)*words)[:(2*len(c.blocks)+1)*words]
	clear(c.sets)
	for i, b := range c.blocks {
		in, written := c.liveIn(int32(i)), c.written(int32(i))
		for j := b.first; j < b.end; j++ {
			for _, r := range c.insts[j].src {
				if v := &c.vregs[r]; v.block < 0 && !written.has(v.global) {
					in.add(v.global)
				}
			}
			if v := &c.vregs[c.insts[j].dst]; v.block < 0 {
				written.add(v.global)
			}
		}
	}
	for changed := true; changed; {
		changed = false
		for i := int32(len(c.blocks) - 1); i >= 0; i-- {
			in, written := c.liveIn(i), c.written(i)
			for _, next := range c.blocks[i].next {
				for w := 0; next >= 0 && w < words; w++ {
					if more := c.liveIn(next)[w] &^ written[w] &^ in[w]; more != 0 {
						in[w], changed = in[w]|more, true
					}
				}
			}
		}
	}
	c.markLastUses(c.liveIn(int32(len(c.blocks))))
}

// markLastUses fills in each instruction's dies and next.
func (c *code) markLastUses(live bitSet) {
	for i := range c.vregs {
		c.vregs[i].next, c.vregs[i].uses = never, 0 // from here on, uses says whether a local register is live
	}
	// set makes a register live or dead, and says whether it was dead.
	set := func(r reg, now bool) (dead bool) {
		switch v := &c.vregs[r]; {
		case v.block >= 0 && now:
			dead, v.uses = v.uses == 0, 1
		case v.block >= 0:
			dead, v.uses = v.uses == 0, 0
		case now:
			dead = !live.has(v.global)
			live.add(v.global)
		default:
			dead = !live.has(v.global)
			live.remove(v.global)
		}
		return dead
	}
	for _, b := range slices.Backward(c.blocks) {
		clear(live)
		for _, next := range b.next {
			for w := 0; next >= 0 && w < len(live); w++ {
				live[w] |= c.liveIn(next)[w]
			}
		}
		for i := b.end - 1; i >= b.first; i-- {
			in := &c.insts[i]
			if in.dst > target.Fixed {
				if in.next[operands] = c.vregs[in.dst].next; set(in.dst, false) {
					in.dies |= 1 << operands
				}
			}
			for j, r := range in.src {
				if r > target.Fixed {
					if in.next[j] = c.vregs[r].next; set(r, true) {
						in.dies |= 1 << j
					}
				}
			}
			for _, r := range in.src {
				c.vregs[r].next = int32(i)
			}
		}
	}
}
