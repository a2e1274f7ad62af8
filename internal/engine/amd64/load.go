package amd64

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// This file loads a slice from its places, with the fewest instructions that their offsets allow.

// pieceBytes is the part of a register within which shuffles are cheap.
const pieceBytes = 16

func (c *code) pieces() int { return c.Lanes() / 4 }

func (c *code) load(m target.Mem) reg { return c.op(x86.Vmovups, 0, 0).at(m).dst }

// place is the address of one lane.
func (c *code) place(at *target.Places, lane int) target.Mem {
	if at.Offsets != nil {
		return at.Plus(at.Offsets[lane])
	}
	return at.Indexed(c.Read(at.Indices.Plus(int32(4*lane)), 4), at.Scale)
}

// spaced says that some lanes are known to lie so many bytes apart.
func spaced(at *target.Places, first, lanes int, gap int32) bool {
	for i := range lanes {
		if at.Offsets == nil || at.Offsets[first+i] != at.Offsets[first]+int32(i)*gap {
			return false
		}
	}
	return true
}

// distinct is how many places the lanes have.
func distinct(at *target.Places) (n int) {
	for i, offset := range at.Offsets {
		if !slices.Contains(at.Offsets[:i], offset) {
			n++
		}
	}
	return n
}

var (
	widening     = [...]x86.Vex{1: x86.Vpmovzxbd, 2: x86.Vpmovzxwd, 4: x86.Vmovups}
	broadcasting = [...]x86.Vex{1: x86.Vpbroadcastb, 2: x86.Vpbroadcastw, 4: x86.Vpbroadcastd, 8: x86.Vpbroadcastq}
)

func (c *code) Load(at target.Places, size int, results []reg) {
	switch n := len(results); {
	case n == 1:
		results[0] = c.loadOne(&at, size)
	case spaced(&at, 0, c.Lanes(), 0):
		for i := range results {
			results[i] = c.loadOne(&at, size)
			at.Disp += 4
		}
	case n == 2:
		q := target.Slice{c.loadRow(&at, 2, 0), c.loadRow(&at, 2, 1)}
		results[0], results[1] = c.halfOf(q, lowHalf), c.halfOf(q, highHalf)
	default:
		var even, odd target.Slice
		for i := range even {
			x, y := c.loadRow(&at, 4, 2*i), c.loadRow(&at, 4, 2*i+1)
			even[i], odd[i] = c.evens(x, y), c.odds(x, y)
		}
		results[0], results[1], results[2], results[3] = c.evens(even[0], even[1]), c.evens(odd[0], odd[1]), c.odds(even[0], even[1]), c.odds(odd[0], odd[1])
	}
}

// laneOf is the first lane in a piece of a row: one of the registers that hold lanes of so many dwords as they lie in memory.
func (c *code) laneOf(dwords, row, piece int) int {
	if c.AVX512 {
		return (4*row + piece) * 4 / dwords
	}
	return row*4/dwords + 4*piece
}

// assemble makes a register of pieces: `vmovups xmm`, and `vinsertf128` or `vinsertf32x4` for each other.
// The function gives a piece's address or, if it has had to put it together, its register.
func (c *code) assemble(piece func(n int) (target.Mem, reg)) reg {
	insert := x86.Vinsertf128
	if c.AVX512 {
		insert = x86.Vinsert128
	}
	m, all := piece(0)
	if all == 0 {
		all = c.vex(x86.Vmovups.Short(), vector, 0, 0).at(m).dst
	}
	for n := 1; n < c.pieces(); n++ {
		m, r := piece(n)
		all = c.op(insert, all, r).at(m).with(byte(n)).dst
	}
	return all
}

func (c *code) loadRow(at *target.Places, dwords, row int) reg {
	if first := c.laneOf(dwords, row, 0); c.AVX512 && spaced(at, first, 16/dwords, int32(4*dwords)) {
		return c.load(c.place(at, first))
	}
	return c.assemble(func(piece int) (target.Mem, reg) {
		lane := c.laneOf(dwords, row, piece)
		first := c.place(at, lane)
		if dwords == 4 || spaced(at, lane, 2, 8) {
			return first, 0
		}
		low := c.vex(x86.Vmovq, vector, 0, 0).at(first).dst
		second := c.place(at, lane+1)
		return target.Mem{}, c.vex(x86.Vmovhps, vector, low, 0).at(second).dst
	})
}

func (c *code) loadOne(at *target.Places, size int) (r reg) {
	switch {
	case spaced(at, 0, c.Lanes(), int32(size)) && (!at.Aligned || int(at.Offsets[0]-at.Low)%(4*c.Lanes()) == 0):
		return c.op(widening[size], 0, 0).at(c.place(at, 0)).dst
	case spaced(at, 0, c.Lanes(), 0):
		r = c.op(broadcasting[size], 0, 0).at(c.place(at, 0)).dst
	case at.Offsets == nil:
	case size < 4:
		if r = c.loadByShuffle(at, size); r != 0 {
			return r
		}
	case distinct(at) > 2:
		r = c.loadByPermutation(at)
	}
	if r == 0 {
		if r = c.loadEight(at, size, 0); c.AVX512 {
			r = c.op(x86.Vinsert256, r, c.loadEight(at, size, 8)).with(1).dst
		}
	}
	if size < 4 {
		r = c.bitwise(ir.And, r, c.words(1<<(8*size)-1))
	}
	return r
}

// loadEight loads eight lanes with a `vpbroadcast` from each place, and `vpblendd`.
// The two halves are joined last, so that neither waits for the other.
func (c *code) loadEight(at *target.Places, size, first int) reg {
	var halves [2]reg
	var filled, upper byte
	for lane := range 8 {
		if filled>>lane&1 != 0 {
			continue
		}
		takers := byte(1 << lane)
		for other := lane + 1; other < 8 && at.Offsets != nil; other++ {
			if at.Offsets[first+other] == at.Offsets[first+lane] {
				takers |= 1 << other
			}
		}
		m := c.place(at, first+lane)
		r := c.vex(broadcasting[size], vector, 0, 0).at(m).dst
		if into := halves[lane/4]; into != 0 {
			r = c.vex(x86.Vpblendd, vector, into, r).with(takers).dst
		}
		if halves[lane/4], filled = r, filled|takers; lane >= 4 {
			upper |= takers
		}
	}
	if upper == 0 {
		return halves[0]
	}
	return c.vex(x86.Vpblendd, vector, halves[0], halves[1]).with(upper).dst
}

// loadByShuffle loads bytes or halves with `vpshufb`, if those of each four lanes are within a piece. Otherwise it gives 0.
func (c *code) loadByShuffle(at *target.Places, size int) reg {
	var picks [16]uint32
	var starts [4]int32
	for piece := range c.pieces() {
		offsets := at.Offsets[4*piece:][:4]
		starts[piece] = min(slices.Min(offsets), at.High-pieceBytes)
		if starts[piece] < at.Low || slices.Max(offsets)+int32(size) > starts[piece]+pieceBytes {
			return 0
		}
		for i, offset := range offsets {
			picks[4*piece+i] = uint32(offset-starts[piece])*0x01010101 + 0x03020100 | uint32(uint64(0x80808080)<<(8*size))
		}
	}
	bytes := c.assemble(func(piece int) (target.Mem, reg) { return at.Plus(starts[piece]), 0 })
	return c.binary(x86.Vpshufb, bytes, c.Constant(picks[:c.Lanes()]))
}

// loadByPermutation loads dwords that lie within a few registers' worth of memory, with `vpermd` or `vpermi2d`. Otherwise it gives 0.
func (c *code) loadByPermutation(at *target.Places) (r reg) {
	stretch, most := int32(4*c.Lanes()), 3
	if c.AVX512 || at.Aligned {
		most = 4
	}
	var starts []int32
	for _, offset := range slices.Sorted(slices.Values(at.Offsets)) {
		if len(starts) == 0 || offset >= starts[len(starts)-1]+stretch {
			if starts = append(starts, min(offset, at.High-stretch)); at.Aligned {
				starts[len(starts)-1] = offset - (offset-at.Low)%stretch
			}
		}
		if start := starts[len(starts)-1]; len(starts) > most || start < at.Low || (offset-start)%4 != 0 {
			return 0
		}
	}
	var indices [16]uint32
	var takers [4]uint64
	for lane, offset := range at.Offsets {
		n := slices.IndexFunc(starts, func(start int32) bool { return offset < start+stretch })
		indices[lane], takers[n] = uint32(n*c.Lanes())+uint32(offset-starts[n])/4, takers[n]|1<<lane
	}
	order := c.Constant(indices[:c.Lanes()])
	for n, start := range starts {
		switch part := c.load(at.Plus(start)); {
		case !c.AVX512 && n > 0:
			r = c.op(x86.Vpblendd, r, c.binary(x86.Vpermd, order, part)).with(byte(takers[n])).dst
		case !c.AVX512 || len(starts) == 1:
			r = c.binary(x86.Vpermd, order, part)
		case n%2 == 0:
			both := c.ternary(tied, x86.Vpermi2d, order, part, c.load(at.Plus(starts[min(n+1, len(starts)-1)]))).dst
			if n > 0 {
				both = c.choose(ir.I32, c.Condition(c.Const(takers[2]|takers[3]), 0), both, r)
			}
			r = both
		}
	}
	return r
}

func (c *code) Permute(from target.Mem, lanes int, indices target.Mem) reg {
	if !c.AVX512 {
		return c.loadOne(&target.Places{Mem: target.Mem{Base: from.Base, Disp: from.Disp, Scale: 4}, Indices: indices}, 4)
	}
	order := c.load(indices)
	pick := func(at int32) reg {
		return c.ternary(tied, x86.Vpermi2d, order, c.load(from.Plus(at)), c.load(from.Plus(at+64))).dst
	}
	if lanes == 32 {
		return pick(0)
	}
	return c.choose(ir.I32, c.comparison(x86.Vptestmd, order, c.words(32)).dst, pick(128), pick(0))
}
