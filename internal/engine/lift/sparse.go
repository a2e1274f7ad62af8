package lift

import (
	"cmp"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file multiplies an A of which two in each four elements are stored.
// Two bits of the index register say which of its four each one is.

// sparseTerm says where the parts of one product are. Each Lane is that for the first row or column.
type sparseTerm struct {
	index, a ir.Element
	b        [4]ir.Element // by the index
}

// sparseTerms lists the products of a sum, in the order that they are added.
func (x *matrix) sparseTerms() (all []sparseTerm) {
	at := func(k, piece int) ir.Element {
		group, e := x.dealt(k, piece)
		return ir.Element{Item: e, Lane: group * x.m}
	}
	stored := x.perLane(true)
	pieceA, pieceB, pieceOfIndices := cmp.Or(x.piece[0], stored), cmp.Or(x.piece[1], 2*stored), stored
	if x.unit.Family != 0 { // all three are in the same lane
		pieceB, pieceOfIndices = 2*pieceA, pieceA
	}
	for k := range x.k / 2 {
		t := sparseTerm{index: at(k, pieceOfIndices), a: at(k, pieceA)}
		for i := range t.b {
			t.b[i] = at(k/2*4+i, pieceB)
		}
		all = append(all, t)
	}
	return all
}

// sparseStep adds some products to a sum, as an ir.Product's Unit does. It gives their number too.
func (x *matrix) sparseStep() (step func(args ...uint64) uint64, together int) {
	if x.unit.Family != 0 {
		return stepOf(x.unit).Of, x.unit.Terms
	}
	integer := x.sum == i32
	return func(args ...uint64) uint64 {
		return uint64(ir.MultiplyAdd(integer, uint32(args[0]), uint32(args[1]), uint32(args[2])))
	}, 1
}

// sparseProduct takes the elements of A, of B and of the addend.
func (l *lifter) sparseProduct(x *matrix, args []value) []value {
	in, stored, dense := l.in, x.perLane(true), x.perLane(false)
	set := uint32(in.IndexKey)
	if x.generation == 9 && in.CBSZ == 0 {
		set = uint32(in.ABID)
	}
	if set != 0 && stored >= 16 && l.arch == isa.GFX1250 {
		l.refuse("softwave does not know what index_key picks where one set fills the register")
	}
	indices := []value{l.Shr(l.whole(&in.Src[2], 2, 0), l.Int(set*2*uint32(stored))), l.whole(&in.Src[2], 2, uint32(in.Src[2].Dwords-1))}
	for i := 0; x.sum == i32 && i < stored; i++ {
		args[i] = l.And(args[i], l.Int(0xffff)) // one element, not a pair
	}
	cells, terms, lanes := x.cells(), x.sparseTerms(), x.lanes
	step, n := x.sparseStep()
	return l.WaveCall(x.sums(), func(in, out [][]uint32) {
		index, a, b, addends := in[:2], in[2:], in[2+stored:], in[2+stored+dense:]
		operands := make([]uint64, 2*n+1)
		for at, cell := range cells {
			operands[2*n] = uint64(addends[at/lanes][at%lanes])
			for first := 0; first < len(terms); first += n {
				for i := range n {
					t := &terms[first+i]
					right := t.b[index[t.index.Item/16][t.index.Lane+cell.row]>>(t.index.Item%16*2)&3]
					operands[i], operands[n+i] = uint64(a[t.a.Item][t.a.Lane+cell.row]), uint64(b[right.Item][right.Lane+cell.column])
				}
				operands[2*n] = step(operands...)
			}
			out[at/lanes][at%lanes] = uint32(operands[2*n])
		}
	}, append(indices, args...)...)
}
