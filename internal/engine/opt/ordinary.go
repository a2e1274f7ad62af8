package opt

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// Math libraries scale an operand that is nearly too small to be normal, and scale the result back. Such operands
// are rare, so the comparison that finds them is guessed to be false, and the selections after it go.

// wholeKernel stands for the address of a guess that is made, and given up, for all of a kernel's instructions at once.
const wholeKernel = 0

// findsTiny says that a value is such a comparison.
func (s *shaper) findsTiny(v *ir.Value) bool {
	if v.Op != ir.FCmp || v.Uniform || s.forTools || !s.mayCheck(v, ir.Ordinary) || s.Doubted(wholeKernel, ir.Ordinary) {
		return false
	}
	bound := v.Args[1]
	if ir.Relation(v.Imm) == ir.Greater {
		bound = v.Args[0]
	} else if ir.Relation(v.Imm) != ir.Less {
		return false
	}
	format, seen := bound.Type.Format(), s.sample(bound) // compilers keep it in a register
	return seen != nil && s.seenAlike(bound) && format.Value(seen[0]) > 0 && format.Value(seen[0]) <= math.Ldexp(1, -int(format.Bias)*3/4)
}

// requireNever checks that a condition is false in the lanes that matter.
func (s *shaper) requireNever(c *ir.Value) {
	if s.Node.Active != nil {
		c = s.And(c, s.Unballot(s.of(s.Node.Active)))
	}
	s.require(&ir.Value{PC: wholeKernel}, ir.Ordinary, s.Not(c))
}
