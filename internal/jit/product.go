package jit

import (
	"slices"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/interp"
	"github.com/softwave-gpu/softwave/internal/ir"
	"github.com/softwave-gpu/softwave/internal/jit/x86"
)

// A matrix product is a call to a routine that is made once for its shape. The
// caller lists the addresses of the vectors in Context.vectors.

// maxProductVectors bounds the arguments and results of a compiled product.
const maxProductVectors = 512

func vectorField(i int) x86.Operand { return field(unsafe.Offsetof(layout.vectors) + 8*uintptr(i)) }

func (c *compiler) product(s *step) bool {
	routine := c.arena.productRoutine(s.Value.Aux.(*ir.Product), c.block.Lanes)
	if routine == 0 {
		return false
	}
	for i, p := range slices.Concat(s.In, s.Out) {
		at := field(unsafe.Offsetof(layout.scratch))
		if p[0].Area != interp.Constant {
			at = address(p[0])
		}
		c.Op(x86.Lea, qword, x86.RAX, at)
		c.Op(x86.Store, qword, x86.RAX, vectorField(i))
	}
	c.Call(c.Outside(routine))
	return true
}

// productRoutine is the address of a shape's routine, or 0 if it has none.
func (a *arena) productRoutine(p *ir.Product, lanes int) uintptr {
	a.sharedMu.Lock()
	defer a.sharedMu.Unlock()
	routine, known := a.products[p]
	if !known {
		if code := emitProduct(p, lanes); code != nil {
			routine, _ = a.shared.install(a, code, "gpu_matrix") // on failure, the interpreter does it
		}
		a.products[p] = routine
	}
	return routine
}

// tile is one slice of the result. At each step it multiplies one element of
// the left factor by a slice of the right.
type tile struct {
	sum         ir.Element
	left, right []ir.Element
}

// tiles lists the slices of the result, if each has that form.
func tiles(p *ir.Product, lanes int) []tile {
	var all []tile
	for vector := range p.Sums {
		for first := 0; first < lanes; first += sliceLanes {
			t := tile{sum: ir.Element{Vector: vector, Lane: first}}
			for k := range p.Depth {
				left, right := p.Factors(t.sum, k)
				for i := 1; i < sliceLanes; i++ {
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

func emitProduct(p *ir.Product, lanes int) *x86.Asm {
	rest := tiles(p, lanes)
	if rest == nil || p.Left+p.Right+2*p.Sums > maxProductVectors {
		return nil
	}
	a := new(x86.Asm)
	var pointsTo [3]int // RAX, RCX and RDX, each one more than a vector's number
	at := func(r x86.Reg, first int, e ir.Element) x86.Operand {
		if pointsTo[r] != first+e.Vector+1 {
			pointsTo[r] = first + e.Vector + 1
			a.Op(x86.Mov, qword, r, vectorField(first+e.Vector))
		}
		return x86.At(r, int32(4*e.Lane))
	}
	const maxTiles, rightReg, leftReg = 8, 14, 15
	for len(rest) > 0 {
		// Tiles with the same right factors stay in registers together.
		var block []tile
		rest = slices.DeleteFunc(rest, func(t tile) bool {
			joins := len(block) == 0 || len(block) < maxTiles && slices.Equal(t.right, block[0].right)
			if joins {
				block = append(block, t)
			}
			return joins
		})
		for i, t := range block {
			a.Vex(x86.Vmovups, x86.Reg(i), 0, at(x86.RDX, p.Left+p.Right, t.sum))
		}
		for k, right := range block[0].right {
			a.Vex(x86.Vmovups, rightReg, 0, at(x86.RCX, p.Left, right))
			for i, t := range block {
				a.Vex(x86.Vpbroadcastd, leftReg, 0, at(x86.RAX, 0, t.left[k]))
				if sum := x86.Reg(i); p.Integer {
					a.Vex(x86.Vpmulld, leftReg, leftReg, direct(rightReg))
					a.Vex(x86.Vpaddd, sum, sum, direct(leftReg))
				} else {
					a.Vex(x86.Vfmadd231ps, sum, leftReg, direct(rightReg))
				}
			}
		}
		for i, t := range block {
			a.Vex(x86.VmovupsTo, x86.Reg(i), 0, at(x86.RDX, p.Left+p.Right+p.Sums, t.sum))
		}
	}
	a.Ret()
	return a
}
