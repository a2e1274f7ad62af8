package lift

import "github.com/softwave-gpu/softwave/internal/engine/ir"

// This file recognises how compilers move a small float away from the subnormals.

// scaling is a float that is multiplied by a factor where a condition holds.
type scaling struct{ condition, of, factor value }

// scalingOf takes one apart. It gives the zero scaling for anything else.
func (l *lifter) scalingOf(v value) scaling {
	if v.Op != ir.Select {
		return scaling{}
	}
	of := v.Args[2]
	if factorBeside(v.Args[1], ir.FMul, of) == nil && of.Op == ir.FAdd && of == l.canonical(of.Args[0]) {
		of = of.Args[0]
	}
	if factor := factorBeside(v.Args[1], ir.FMul, of); factor != nil {
		return scaling{v.Args[0], of, factor}
	}
	return scaling{}
}

// bound is what a scaling's condition holds its float to be less than, or nil.
func (s scaling) bound() value {
	switch c := s.condition; {
	case c == nil || c.Op != ir.FCmp:
	case ir.Relation(c.Imm) == ir.Greater && c.Args[1] == s.of:
		return c.Args[0]
	case ir.Relation(c.Imm) == ir.Less && c.Args[0] == s.of:
		return c.Args[1]
	}
	return nil
}

// flushedOperand is an f32 as the transcendental instructions read it. Compilers often scale subnormals away first.
func (l *lifter) flushedOperand(v value) value {
	if s := l.scalingOf(v); s.bound() != nil {
		bound, factor := l.constantOperand(s.bound()), l.constantOperand(s.factor)
		if bound.Op == ir.Const && factor.Op == ir.Const && f32.format.Value(bound.Imm) >= 0x1p-126 && f32.format.Value(factor.Imm) >= 0x1p23 {
			return v
		}
	}
	if v.Op == ir.IntToFloat || v.Op == ir.FromHalf || v.Op == ir.FSqrt {
		return v
	}
	return l.flush(v, f32.format)
}
