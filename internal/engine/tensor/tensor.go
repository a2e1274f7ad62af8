// Package tensor reads the descriptors of gfx1250's tensor instructions, and says where each piece of a tile comes from and goes to.
// The layout is that of MLIR's AMDGPU dialect. Where that leaves a meaning open, it is the one that AMD's emulator, rocjitsu, gives.
package tensor

import (
	"errors"
	"math/bits"
)

// GroupWords is how many SGPRs each of an instruction's four operands has.
var GroupWords = [...]int{4, 8, 4, 4}

// Descriptor is those operands, end to end. One that is left out is zero.
type Descriptor [20]uint32

// BarrierWord is the word whose low half is the address of the barrier in LDS, in units of 8 bytes.
const BarrierWord = 5

// field is some bits of a Descriptor.
type field struct{ offset, width uint32 }

// The first bit of each group.
const group1, group2, group3 = 128, 384, 512

var (
	count       = field{0, 2}
	wideIndices = field{30, 1}
	gathers     = field{31, 1}
	sharedBase  = field{32, 32}
	globalBase  = field{64, 57}

	elementLog  = field{group1 + 16, 2}
	signals     = field{group1 + 18, 1}
	iterates    = field{group1 + 19, 1}
	pads        = field{group1 + 20, 1}
	intervalLog = field{group1 + 22, 3} // of pairs of dwords
	padding     = field{group1 + 25, 7} // in dwords, less one

	extents = [...]field{{group1 + 48, 32}, {group1 + 80, 32}, {group2, 32}, {group2 + 32, 32}, {group3 + 48, 32}}
	tiles   = [...]field{{group1 + 112, 16}, {group1 + 128, 16}, {group1 + 144, 16}, {group2 + 112, 16}, {group3 + 80, 16}}
	strides = [...]field{1: {group1 + 160, 48}, {group1 + 208, 48}, {group2 + 64, 48}, {group3, 48}}
)

// iteration is the dimension whose fields an iterating copy uses for its steps in LDS and in memory, and for its count less one.
const iteration = 3

func (d *Descriptor) get(f field) uint64 {
	word, shift := f.offset/32, f.offset%32
	return (uint64(d[word]) | uint64(d[min(int(word)+1, len(d)-1)])<<32) >> shift & (1<<f.width - 1)
}

// widest is the most bytes of a piece.
const widest = 16

// Shape gives the bytes of the pieces that a tile is moved in, and says whether a barrier in LDS is told when it has been.
// It asks for some bits of some words of the second group, and its answer holds for any descriptor that has those.
func Shape(known func(word, mask uint32) uint32) (piece int, signalling bool) {
	low := func(f field, width uint32) uint32 {
		return known((f.offset-group1)/32, (1<<width-1)<<(f.offset%32)) >> (f.offset % 32)
	}
	log := low(elementLog, elementLog.width)
	spare := uint32(bits.TrailingZeros(widest)) - log
	// Several elements move as one if no row, bound or pad comes between them.
	if piece = 1 << log; low(iterates, 1) == 0 && (low(pads, 1) == 0 || low(intervalLog, intervalLog.width) > 0) &&
		low(tiles[0], spare) == 0 && low(extents[0], spare) == 0 {
		piece = widest
	}
	return piece, low(signals, 1) != 0
}

// The reasons why a descriptor cannot be followed.
var (
	ErrCount     = errors.New("bad count")
	ErrIndices   = errors.New("bad indices")
	ErrRank      = errors.New("bad rank")
	ErrIteration = errors.New("bad iteration")
	ErrSize      = errors.New("too large")
)

const maxBytes = 16 << 20

// beyondLDS stands for any greater address in LDS, so that none wraps around.
const beyondLDS = 1 << 30

// Copy is what a descriptor asks for. Its lengths are in elements.
type Copy struct {
	Enabled bool // it is not the null descriptor
	Pieces  uint32

	d                    *Descriptor
	log                  uint64 // of the bytes of an element
	run                  uint32 // elements a piece
	rank                 int
	tile                 [len(tiles)]uint32
	extent, stride       [len(tiles)]uint64
	gathers, iterates    bool
	intervalLog, padding uint64 // in bytes
}

// Plan reads a descriptor, for a load or a store whose pieces have the size that Shape has given.
func (d *Descriptor) Plan(loads bool, piece int) (c Copy, err error) {
	if n := d.get(count); n == 0 {
		return c, nil
	} else if n > 1 {
		return c, ErrCount
	}
	c = Copy{Enabled: true, d: d, log: d.get(elementLog), gathers: d.get(gathers) != 0}
	c.run, c.iterates = uint32(piece>>c.log), !c.gathers && d.get(iterates) != 0
	if loads && d.get(pads) != 0 {
		c.intervalLog, c.padding = d.get(intervalLog)+3, 4*(d.get(padding)+1)
	}
	for i := range tiles {
		if c.gathers && i > 1 || c.iterates && i == iteration {
			continue
		}
		if c.tile[i], c.extent[i], c.stride[i] = uint32(d.get(tiles[i])), d.get(extents[i]), d.get(strides[i]); c.tile[i] != 0 {
			c.rank = i + 1
		}
	}
	c.stride[0] = 1
	switch wide := d.get(wideIndices); {
	case c.gathers && c.tile[1] > 16>>wide, !c.gathers && wide != 0:
		return c, ErrIndices
	case c.tile[0] == 0, c.gathers && c.tile[1] == 0:
		return c, nil
	}
	elements := uint64(1)
	if c.iterates {
		if elements = d.get(tiles[iteration]) + 1; c.rank < 2 || c.rank > 3 || elements > 1 && !c.nested() {
			return c, ErrIteration
		}
	}
	for _, n := range c.tile[:c.rank] {
		if elements *= uint64(n); n == 0 {
			return c, ErrRank
		} else if elements<<c.log > maxBytes {
			return c, ErrSize
		}
	}
	c.Pieces = uint32(elements) / c.run
	return c, nil
}

// nested says whether each dimension steps over all of those below it, so that an offset has only one place in the tensor.
func (c *Copy) nested() bool {
	span := uint64(1)
	for i, extent := range c.extent[:c.rank] {
		if extent <= 1 {
			continue
		}
		if c.stride[i] < span {
			return c.d.get(strides[iteration]) == 0
		}
		if high, low := bits.Mul64(c.stride[i], extent-1); high != 0 || low >= 1<<62 {
			span = 1 << 62
		} else {
			span += low
		}
	}
	return true
}

// Locate gives the addresses of a piece, and says whether it lies within the tensor. One that does not is loaded as zeros, and is not stored.
func (c *Copy) Locate(piece uint32) (global uint64, shared uint32, inside bool) {
	var at [len(tiles)]uint64
	rest, volume := piece*c.run, uint32(1)
	for i, n := range c.tile[:c.rank] {
		at[i], rest, volume = uint64(rest%n), rest/n, volume*n
	}
	place := uint64(piece*c.run - rest*volume)
	switch {
	case c.gathers:
		width := uint32(16) << c.d.get(wideIndices)
		at[1] = c.d.get(field{group2 + uint32(at[1])*width, width})
	case c.iterates:
		place += uint64(rest) * c.d.get(extents[iteration])
		offset := uint64(rest) * c.d.get(strides[iteration])
		for i := c.rank - 1; i > 0 && offset != 0; i-- {
			if c.extent[i] > 1 {
				at[i], offset = at[i]+offset/c.stride[i], offset%c.stride[i]
			}
		}
		at[0] += offset
	}
	inside = true
	for i, x := range at[:c.rank] {
		global, inside = global+x*c.stride[i], inside && x < c.extent[i]
	}
	place <<= c.log
	return c.d.get(globalBase) + global<<c.log, uint32(min(c.d.get(sharedBase)+place+place>>c.intervalLog*c.padding, beyondLDS)), inside
}
