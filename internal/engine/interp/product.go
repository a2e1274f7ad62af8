package interp

import "github.com/softwave-gpu/softwave/internal/engine/ir"

// multiply does an ir.MatMul.
func multiply(p *ir.Product, in, out [][]uint32) {
	lanes, n := len(in[0]), p.Together
	step := make([]uint64, 2*n+1)
	sums := decode(p.SumPacking(), in[:p.Sums])
	for term := in[p.Sums:]; len(term) > 0; term = term[p.Left+p.Right:] {
		left, right := decode(p.Packings[0], term[:p.Left]), decode(p.Packings[1], term[p.Left:][:p.Right])
		for i := range sums {
			for k := range p.Depth {
				a, b := p.Factors(ir.Element{Item: i / lanes, Lane: i % lanes}, k)
				x, y := left[a.Item*lanes+a.Lane], right[b.Item*lanes+b.Lane]
				if p.Unit == nil {
					sums[i] = p.Step(x, y, sums[i])
				} else if step[k%n], step[n+k%n], step[2*n] = x, y, sums[i]; k%n == n-1 {
					sums[i] = p.Unit.Of(step...)
				}
			}
		}
	}
	dwords := int(p.Type())
	for vector := range out {
		for lane := range out[vector] {
			out[vector][lane] = uint32(sums[vector/dwords*lanes+lane] >> (vector % dwords * 32))
		}
	}
}

// decode lists the elements of a matrix by item, and then by lane.
func decode(p ir.Packing, vectors [][]uint32) []uint64 {
	lanes := len(vectors[0])
	all := make([]uint64, 4*len(vectors)/p.Size*lanes)
	for i := range all {
		if all[i] = p.Bits(func(n int) []uint32 { return vectors[n] }, ir.Element{Item: i / lanes, Lane: i % lanes}); p.Decode != nil {
			all[i] = p.Decode.Of(all[i])
		}
	}
	return all
}
