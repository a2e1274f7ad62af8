package amd64

import (
	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file is the reverse of load.go.

var (
	narrowing  = [...]x86.Vex{1: x86.VpmovdbTo, 2: x86.VpmovdwTo, 4: x86.VmovupsTo}
	extracting = [...]x86.Vex{1: x86.VpextrbTo, 2: x86.VpextrwTo, 4: x86.VpextrdTo}
)

// rows gives the registers that hold lanes of 1, 2 or 4 dwords as they lie in memory.
func (c *code) rows(data []reg) []reg {
	switch len(data) {
	case 1:
		return data
	case 2:
		q := c.pack(data[0], data[1])
		return q[:]
	}
	even, odd := c.interleave(data[0], data[2]), c.interleave(data[1], data[3])
	first, second := c.interleave(even[0], odd[0]), c.interleave(even[1], odd[1])
	return []reg{first[0], first[1], second[0], second[1]}
}

func (c *code) extraction() x86.Vex {
	if c.AVX512 {
		return x86.Vextract128
	}
	return x86.VextractTo
}

func (c *code) Store(at target.Places, size int, data []reg) {
	dwords, rows := len(data), c.rows(data)
	if (c.AVX512 || dwords == 1) && spaced(&at, 0, c.Lanes(), int32(size*dwords)) {
		for i, row := range rows {
			c.storeRow(c.place(&at, 0).Plus(int32(64*i)), size, row)
		}
		return
	}
	each := 4 / dwords // lanes in a piece
	for first := 0; first < c.Lanes(); first += each {
		row, piece := first%4/each, first/4
		if c.AVX512 {
			row, piece = first/each/4, first/each%4
		}
		c.storePiece(&at, size*dwords, first, each, c.asVector(rows[row]), piece)
	}
}

// storePiece stores some lanes of so many bytes, which are one piece of a register.
func (c *code) storePiece(at *target.Places, bytes, first, lanes int, r reg, piece int) {
	if lanes == 1 || bytes*lanes == pieceBytes && spaced(at, first, lanes, int32(bytes)) {
		if m := c.place(at, first); piece == 0 {
			c.vexTo(x86.VmovupsTo.Short(), r).at(m)
		} else {
			c.opTo(c.extraction(), r).at(m).with(byte(piece))
		}
		return
	}
	if piece > 0 {
		r = c.into(vector, c.opTo(c.extraction(), r).with(byte(piece)))
	}
	for i := range lanes {
		if m := c.place(at, first+i); bytes == 8 {
			c.vexTo([]x86.Vex{x86.VmovlpsTo, x86.VmovhpsTo}[i], r).at(m)
		} else {
			c.vexTo(extracting[bytes], r).at(m).with(byte(4 / bytes * i))
		}
	}
}

// storeRow stores the elements of a register end to end. AVX2 first packs bytes or halves, with `vpshufb` and `vunpck`.
func (c *code) storeRow(m target.Mem, size int, x reg) {
	if c.AVX512 || size == 4 {
		c.opTo(narrowing[size], x).at(m)
		return
	}
	picks, join, store := []uint32{0x0c080400, 0, 0, 0}, x86.Vunpcklps, x86.VmovlpsTo
	if size == 2 {
		picks, join, store = []uint32{0x05040100, 0x0d0c0908, 0, 0}, join.Double(), x86.VmovupsTo.Short()
	}
	x = c.binary(x86.Vpshufb, x, c.Constant(picks))
	upper := c.into(vector, c.opTo(x86.VextractTo, x).with(1))
	c.vexTo(store, c.vex(join.Short(), vector, x, upper).dst).at(m)
}

func (c *code) HasStoreMasked(size, count int) bool { return count == 1 && (c.AVX512 || size == 4) }

// StoreMasked emits `vmaskmovps`, or a store under a mask register.
func (c *code) StoreMasked(m target.Mem, size int, data []reg, bits reg) {
	if condition := c.Condition(bits, 0); c.AVX512 {
		c.opTo(narrowing[size], data[0]).at(m).src[2] = condition
	} else {
		c.opTo(x86.VmaskmovpsTo, data[0]).at(m).src[1] = condition
	}
}
