package lift

import (
	"cmp"
	"sync"

	"github.com/softwave-gpu/softwave/internal/engine/datapath"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// matrixLayout says where the elements of a matrix instruction are in a wave.
//
// A row of A, or a column of B, is dealt out to several groups of lanes. Which
// of its elements a group gets matters only where A and B differ in that.
type matrixLayout struct {
	generation, lanes int
	m, n, k           int
	blocks            int // products that are done side by side
	groups            int
	wide              bool // f64
	// piece is how many elements of A or B go to one group before the next gets
	// some; zero if each group's elements are all in a run.
	piece            [2]int
	crossed          bool // the second and the third of four groups take their turns the other way round
	cbsz, abid, blgp int
}

// cell is an element of the result.
type cell struct{ block, row, column int }

// perLane is how many elements of a factor each lane holds.
func (x *matrixLayout) perLane(compressed bool) int {
	if compressed {
		return x.k / x.groups / 2
	}
	return x.k / x.groups
}

// sums is how many elements of the result each lane holds.
func (x *matrixLayout) sums() int { return x.blocks * x.m * x.n / x.lanes }

// cells lists the result's elements by register, then lane.
func (x *matrixLayout) cells() []cell {
	all := make([]cell, x.sums()*x.lanes)
	for i := range all {
		c := cell{i / x.n / x.m, i / x.n % x.m, i % x.n}
		e := x.sumAt(c)
		all[e.Item*x.lanes+e.Lane] = c
	}
	return all
}

func (x *matrixLayout) sumAt(c cell) ir.Element {
	switch rows := x.lanes / x.n; {
	case x.generation == 11:
		return ir.Element{Item: c.row / rows, Lane: c.row%rows*x.n + c.column}
	case x.generation == 12 && x.lanes == 32:
		return ir.Element{Item: c.row % 8, Lane: c.row/8*16 + c.column}
	case x.generation == 12:
		return ir.Element{Item: c.row % 4, Lane: c.row/4%2*32 + c.row/8*16 + c.column}
	case x.wide && x.blocks > 1:
		return ir.Element{Lane: c.row*16 + c.block*x.n + c.column}
	case x.wide:
		return ir.Element{Item: c.row / rows, Lane: c.row%rows*x.n + c.column}
	default:
		// Bands of four rows fill the lanes, and then the next four registers.
		band := (c.block*x.m + c.row) / 4
		return ir.Element{Item: band/rows*4 + c.row%4, Lane: band%rows*x.n + c.column}
	}
}

// factorAt is element k of a row of A (0) or a column of B (1).
func (x *matrixLayout) factorAt(which, block, index, k int) ir.Element {
	group, e := x.dealt(k, cmp.Or(x.piece[which], x.perLane(false)))
	return ir.Element{Item: e, Lane: (group*x.blocks+block)*x.m + index}
}

// dealt says which group gets element k, and as which of its own, when they are dealt out in pieces.
func (x *matrixLayout) dealt(k, piece int) (group, e int) {
	if group = k / piece % x.groups; x.crossed {
		group = group%2*2 + group/2
	}
	return group, k/(piece*x.groups)*piece + k%piece
}

// broadcastLane is the lane of B that BLGP puts in a lane's place.
func (x *matrixLayout) broadcastLane(lane int) int {
	switch x.blgp {
	case 0:
		return lane
	case 1, 2:
		return lane%32 + 32*(x.blgp-1)
	case 3:
		return (lane + 16) % 64
	}
	return lane%16 + 16*(x.blgp-4)
}

type productKey struct {
	matrixLayout
	packings [2]ir.Packing
	integer  bool
	unit     datapath.Dot
}

var products sync.Map // productKey to *ir.Product

func (x matrixLayout) product(packings [2]ir.Packing, integer bool, unit datapath.Dot) *ir.Product {
	key := productKey{x, packings, integer, unit}
	if known, ok := products.Load(key); ok {
		return known.(*ir.Product)
	}
	cells := x.cells()
	p := &ir.Product{Depth: x.k, Integer: integer, Packings: packings}
	if unit.Family != 0 {
		p.Unit, p.Together = stepOf(unit), unit.Terms
	}
	p.Left, p.Right, p.Sums = x.perLane(false)*packings[0].Size/4, x.perLane(false)*packings[1].Size/4, x.sums()*int(p.Type())
	p.Factors = func(sum ir.Element, k int) (left, right ir.Element) {
		c := cells[sum.Item*x.lanes+sum.Lane]
		from := c.block
		if x.cbsz != 0 {
			from = c.block>>x.cbsz<<x.cbsz + x.abid
		}
		left, right = x.factorAt(0, from, c.row, k), x.factorAt(1, c.block, c.column, k)
		right.Lane = x.broadcastLane(right.Lane)
		return left, right
	}
	known, _ := products.LoadOrStore(key, p)
	return known.(*ir.Product)
}
