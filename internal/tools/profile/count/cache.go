package count

import (
	"math"
	"math/bits"
)

// The cache model does not depend on the order in which groups run. A group's first
// level keeps all that the group has touched; beyond it, a line that has been
// touched before is still there in the proportion that the dispatch's data fits.

const chunkLines = 512

// chunk holds, for each of some lines, the number of the last access that read it or that wrote it; 0 for none.
type chunk [chunkLines]uint32

// cache is one thread's view of a dispatch's lines.
type cache struct {
	shift       uint
	now, before uint32 // the last access, and the last of an earlier group
	requests    uint64
	chunks      map[uint64]*chunk // by number, doubled, and odd for writes
	spare       []*chunk
	recent      [256]struct {
		key   uint64 // plus one
		chunk *chunk
	}
}

func (c *cache) start(lineSize int) {
	c.shift, c.requests, c.now = uint(bits.Len(uint(lineSize))-1), 0, 0
	if c.chunks == nil {
		c.chunks = map[uint64]*chunk{}
	}
}

func (c *cache) nextGroup() { c.before = c.now }

// touch notes one access to lines, which count from an origin, and says how many of them differ.
func (c *cache) touch(origin uint64, lines []uint64, writes bool) (distinct uint64) {
	if c.now == math.MaxUint32 {
		c.renumber()
	}
	c.now++
	var side, requests uint64
	if writes {
		side = 1
	}
	now, before := uint64(c.now), uint64(c.before)
	for _, line := range lines {
		line += origin
		key := line/chunkLines*2 + side
		recent := &c.recent[uint8(key^key>>8)]
		if recent.key != key+1 {
			recent.key, recent.chunk = key+1, c.find(key)
		}
		// Signs stand in for branches, which scattered lanes would mispredict.
		last := &recent.chunk[line%chunkLines]
		distinct, requests = distinct+(uint64(*last)-now)>>63, requests+(uint64(*last)-before-1)>>63
		*last = uint32(now)
	}
	c.requests += requests
	return distinct
}

// renumber keeps only whether each line was touched by this group, or by an earlier one.
func (c *cache) renumber() {
	for _, lines := range c.chunks {
		for i, last := range lines {
			if lines[i] = min(last, 1); last > c.before {
				lines[i] = 2
			}
		}
	}
	c.before, c.now = 1, 2
}

func (c *cache) find(key uint64) *chunk {
	if c.chunks[key] == nil {
		if len(c.spare) == 0 {
			c.spare = append(c.spare, new(chunk))
		}
		c.chunks[key], c.spare = c.spare[len(c.spare)-1], c.spare[:len(c.spare)-1]
	}
	return c.chunks[key]
}

// footprint has a bit for each line that has been read, and each that has been written.
type footprint map[uint64][chunkLines / 64]uint64

func (c *cache) finish(into footprint) {
	for key, lines := range c.chunks {
		set := into[key]
		for word := range set {
			var touched uint64
			for _, last := range lines[64*word:][:64] {
				touched = touched>>1 | -uint64(last)&(1<<63)
			}
			set[word] |= touched
		}
		into[key], *lines, c.spare = set, chunk{}, append(c.spare, lines)
	}
	clear(c.chunks)
	clear(c.recent[:])
}

func (f footprint) lines() (n uint64) {
	for _, set := range f {
		for _, word := range set {
			n += uint64(bits.OnesCount64(word))
		}
	}
	return n
}

// missed is the bytes that go to or from DRAM, of those requested of a cache.
func missed(requested, distinct, capacity uint64) uint64 {
	if distinct <= capacity || requested <= distinct {
		return min(distinct, requested)
	}
	return distinct + uint64(float64(requested-distinct)*(1-float64(capacity)/float64(distinct)))
}
