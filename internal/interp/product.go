package interp

import "github.com/softwave-gpu/softwave/internal/ir"

var (
	fusedStep   = (&ir.Value{Op: ir.FMA, Type: ir.I32, Args: []*ir.Value{{Type: ir.I32}}}).Func()
	integerStep = func(a, b, c uint64) uint64 { return a*b + c }
)

func multiply(p *ir.Product, in, out [][]uint32) {
	step := fusedStep
	if p.Integer {
		step = integerStep
	}
	left, right, addend := in[:p.Left], in[p.Left:], in[p.Left+p.Right:]
	for vector, sums := range out {
		for lane := range sums {
			sum := uint64(addend[vector][lane])
			for k := range p.Depth {
				a, b := p.Factors(ir.Element{Vector: vector, Lane: lane}, k)
				sum = step(uint64(left[a.Vector][a.Lane]), uint64(right[b.Vector][b.Lane]), sum)
			}
			sums[lane] = uint32(sum)
		}
	}
}
