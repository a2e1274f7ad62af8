package interp

import "github.com/softwave-gpu/softwave/internal/engine/ir"

// multiply does an ir.MatMul.
func multiply(p *ir.Product, in, out [][]uint32) {
	for vector, sums := range out {
		copy(sums, in[vector])
		for lane := range sums {
			for term := in[p.Sums:]; len(term) > 0; term = term[p.Left+p.Right:] {
				for k := range p.Depth {
					a, b := p.Factors(ir.Element{Vector: vector, Lane: lane}, k)
					sums[lane] = ir.MultiplyAdd(p.Integer, term[a.Vector][a.Lane], term[p.Left+b.Vector][b.Lane], sums[lane])
				}
			}
		}
	}
}
