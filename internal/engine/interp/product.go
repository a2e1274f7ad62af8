package interp

import "github.com/softwave-gpu/softwave/internal/engine/ir"

// multiply does an ir.MatMul.
func multiply(p *ir.Product, in, out [][]uint32) {
	lanes := len(in[0])
	sums := decode(p.SumPacking(), in[:p.Sums])
	for term := in[p.Sums:]; len(term) > 0; term = term[p.Left+p.Right:] {
		left, right := decode(p.Packings[0], term[:p.Left]), decode(p.Packings[1], term[p.Left:][:p.Right])
		for i := range sums {
			for k := range p.Depth {
				a, b := p.Factors(ir.Element{Item: i / lanes, Lane: i % lanes}, k)
				sums[i] = p.Step(left[a.Item*lanes+a.Lane], right[b.Item*lanes+b.Lane], sums[i])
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
			all[i] = p.Decode.Apply(all[i], 0, 0)
		}
	}
	return all
}
