package jit

import (
	"slices"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// A matrix product is a call to a routine that is made once for its shape. The
// caller lists the addresses of the vectors in Context.vectors: the results,
// then the arguments. It sets Context.productEnd to the end of that list.

func vectorField(i int) x86.Operand { return field(unsafe.Offsetof(layout.vectors) + 8*uintptr(i)) }

var productEndField = field(unsafe.Offsetof(layout.productEnd))

// product calls the routine for a matrix product, if its shape has one. It clobbers RAX, RCX, RDX, RSI and all vector registers.
//
//	for each vector: lea rax, [vector];  mov [ctx.vectors + 8*i], rax
//	call routine
func (c *compiler) product(s *callout) bool {
	routine, places := c.arena.productRoutine(productKey{s.Value.Aux.(*ir.Product), c.loopLanes}, c.block.Lanes), slices.Concat(s.Out, s.In)
	if routine == 0 || len(places) > ir.MaxProductVectors {
		return false
	}
	c.vacate(termReg)
	for i, p := range places {
		at := field(unsafe.Offsetof(layout.scratch))
		if p[0].Area != interp.Constant {
			at = address(p[0])
		}
		c.Op(x86.Lea, qword, x86.RAX, at)
		c.Op(x86.Store, qword, x86.RAX, vectorField(i))
	}
	c.Op(x86.Lea, qword, x86.RAX, vectorField(len(places)))
	c.Op(x86.Store, qword, x86.RAX, productEndField)
	c.Call(c.Outside(routine))
	return true
}

type productKey struct {
	*ir.Product
	width int // lanes a slice
}

// productRoutine is the address of a shape's routine, or 0 if it has none.
func (a *Arena) productRoutine(p productKey, lanes int) uintptr {
	a.sharedMu.Lock()
	defer a.sharedMu.Unlock()
	routine, known := a.products[p]
	if !known {
		if code := emitProduct(p, lanes); code != nil {
			routine, _ = a.shared.install(code, "gpu_matrix") // on failure, the interpreter does it
		}
		a.products[p] = routine
	}
	return routine
}

// tile is one slice of the result. For each k it multiplies one element of
// the left factor by a slice of the right.
type tile struct {
	sum         ir.Element
	left, right []ir.Element
}

// tiles lists the slices of the result, if each has that form.
func tiles(p productKey, lanes int) []tile {
	var all []tile
	for vector := range p.Sums {
		for first := 0; first < lanes; first += p.width {
			t := tile{sum: ir.Element{Vector: vector, Lane: first}}
			for k := range p.Depth {
				left, right := p.Factors(t.sum, k)
				for i := 1; i < p.width; i++ {
					a, b := p.Factors(ir.Element{Vector: vector, Lane: first + i}, k)
					if a != left || b != (ir.Element{Vector: right.Vector, Lane: right.Lane + i}) {
						return nil
					}
				}
				t.left, t.right = append(t.left, left), append(t.right, right)
			}
			all = append(all, t)
		}
	}
	return all
}

// The registers of a product's routine. The lowest vector registers hold sums.
const (
	termReg  = x86.RSI // points into the list, at the current term
	maxSums  = 12
	rightReg = 12 // and the next
	leftReg  = 14
	spareReg = 15
)

// takeBlock removes from the tiles some whose sums can stay in registers
// together: rows that share a left factor, in two columns that share a right one.
func takeBlock(rest []tile) (rows [][]tile, left []tile) {
	var column []tile
	for _, t := range rest {
		if slices.Equal(t.right, rest[0].right) {
			column = append(column, t)
		}
	}
	take := func(left, right []ir.Element) (found []tile) {
		i := slices.IndexFunc(rest, func(t tile) bool { return slices.Equal(t.left, left) && (right == nil || slices.Equal(t.right, right)) })
		if i >= 0 {
			found = []tile{rest[i]}
			rest = slices.Delete(rest, i, i+1)
		}
		return found
	}
	var second []ir.Element
	blocks := (2*len(column) + maxSums - 1) / maxSums
	for i, t := range column[:(len(column)+blocks-1)/blocks] {
		row := take(t.left, t.right)
		if row == nil { // it was the twin of an earlier one, and has gone with that
			continue
		}
		if i == 0 || second != nil {
			row = append(row, take(t.left, second)...)
		}
		if i == 0 && len(row) == 2 {
			second = row[1].right
		}
		rows = append(rows, row)
	}
	return rows, rest
}

// emitProduct makes a shape's routine.
//
//	for each block of up to maxSums slices of the result:
//	    load the sums
//	    for each term and k:  vmovups the right factors;  for each row: vpbroadcastd the left factor;  vfmadd231ps
//	    store the sums
func emitProduct(p productKey, lanes int) *x86.Asm {
	rest := tiles(p, lanes)
	if rest == nil {
		return nil
	}
	a := new(x86.Asm)
	var pointsTo [3]x86.Operand // where RAX, RCX and RDX were loaded from
	at := func(r x86.Reg, list x86.Operand, e ir.Element) x86.Operand {
		if entry := list.Plus(int32(8 * e.Vector)); pointsTo[r] != entry {
			pointsTo[r] = entry
			a.Op(x86.Mov, qword, r, entry)
		}
		return x86.At(r, int32(4*e.Lane))
	}
	for len(rest) > 0 {
		var rows [][]tile
		rows, rest = takeBlock(rest)
		eachSum := func(op x86.Vex, list x86.Operand) {
			for i, row := range rows {
				for j, t := range row {
					vector(a, p.width, op, x86.Reg(2*i+j), 0, at(x86.RDX, list, t.sum))
				}
			}
		}
		eachSum(x86.Vmovups, vectorField(p.Sums))
		a.Op(x86.Lea, qword, termReg, vectorField(2*p.Sums))
		top := a.Here()
		clear(pointsTo[:x86.RDX])
		for k := range p.Depth {
			for j, t := range rows[0] {
				vector(a, p.width, x86.Vmovups, rightReg+x86.Reg(j), 0, at(x86.RCX, x86.At(termReg, int32(8*p.Left)), t.right[k]))
			}
			for i, row := range rows {
				vector(a, p.width, x86.Vpbroadcastd, leftReg, 0, at(x86.RAX, x86.At(termReg, 0), row[0].left[k]))
				for j := range row {
					if sum, right := x86.Reg(2*i+j), direct(rightReg+x86.Reg(j)); p.Integer {
						vector(a, p.width, x86.Vpmaddwd, spareReg, leftReg, right)
						vector(a, p.width, x86.Vpaddd, sum, sum, direct(spareReg))
					} else {
						vector(a, p.width, x86.Vfmadd231ps, sum, leftReg, right)
					}
				}
			}
		}
		a.Imm(x86.Add, qword, direct(termReg), int32(8*(p.Left+p.Right)))
		a.Op(x86.Cmp, qword, termReg, productEndField)
		a.JumpIf(x86.Below, top)
		eachSum(x86.VmovupsTo, vectorField(0))
	}
	a.Ret()
	return a
}
