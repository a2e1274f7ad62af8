package lift

import (
	"slices"
	"strings"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/datapath"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// This file reads the factors of a matrix instruction. Where it can, it hands the product their registers as they are,
// with a formula for their elements. Those that are scaled, sparse or less than a byte wide are decoded beforehand.

// encoding is what a factor's elements are.
type encoding struct {
	bits            uint32
	float           *softfloat.Format // nil for integers
	signed, flushed bool
	unit            datapath.Family // that it is prepared for, if any
}

// encodingOf describes A (0) or B (1).
func (l *lifter) encodingOf(x *matrix, which int) encoding {
	switch name := x.factors[which]; name {
	case "i8", "iu8", "iu4":
		return encoding{bits: uint32(name[len(name)-1] - '0'), signed: name == "i8" || x.generation > 9 && l.in.NegLo>>which&1 != 0}
	case "f64", "f32", "xf32", "f16", "bf16":
		k := sumKinds[strings.TrimPrefix(name, "x")][0]
		flushed := k.bits == 16 && l.arch.Has(isa.FlushingProducts) || k == bf16 && l.arch.Has(isa.FlushingBF16)
		return encoding{bits: k.bits, float: k.format, flushed: flushed && x.unit.Family == 0, unit: x.unit.Family}
	default:
		f := l.narrowFormat(name)
		return encoding{bits: uint32(f.Bits()), float: f, unit: x.unit.Family}
	}
}

// factorDword is one register of a factor, in every lane, with the instruction's modifiers applied.
func (l *lifter) factorDword(x *matrix, which int, i uint32) value {
	in, flips := l.in, uint32(0)
	sign := func(flags uint8, at int) uint32 { return uint32(flags>>which&1) << at }
	o := &in.Src[which]
	if i >= uint32(o.Dwords) && x.groups == 2 && x.lanes == 64 { // B fills lanes that A leaves empty
		return l.Shuffle(l.whole(o, slot(which), 0), l.Table(func(lane int) uint32 { return uint32(lane | 32) }))
	}
	v := l.whole(o, slot(which), i)
	switch name := x.factors[which]; {
	case name == "xf32":
		return l.AndNot(v, l.Int(1<<13-1))
	case name == "f64" && i%2 == 1 && l.arch.Has(isa.NegatingBLGP):
		flips = sign(in.BLGP, 31)
	case x.generation == 9:
	case name == "f32":
		flips = sign([]uint8{in.NegLo, in.NegHi}[i%2], 31)
	case x.sparse && which == 1:
	case x.sparse && (name == "f16" || name == "bf16"): // B's modifiers go by the element of A that one of its own meets
		flips = uint32((in.NegLo^in.NegLo>>1)&1)<<15 | uint32((in.NegHi^in.NegHi>>1)&1)<<31
	case name == "f16", name == "bf16":
		flips = sign(in.NegLo, 15) | sign(in.NegHi, 31)
	}
	return l.Xor(v, l.Int(flips))
}

// decoded is an element of 32 bits or fewer as an f32 or an i32. It has no bits above its own.
func (l *lifter) decoded(e encoding, bits value) value {
	if family := e.unit; family != 0 {
		e.unit = 0
		return family.Operand(l.unit(), l.decoded(e, bits), e.float)
	}
	switch e.float {
	case nil:
		return l.field(bits, 0, e.bits, e.signed)
	case softfloat.F32:
		return bits
	case softfloat.F16, softfloat.BF16:
		v := l.widened(bits, map[*softfloat.Format]kind{softfloat.F16: f16, softfloat.BF16: bf16}[e.float])
		if !e.flushed {
			return v
		}
		smallest := l.Int(uint32(127+1-e.float.Bias) << 23)
		tiny := l.LtS(l.And(v, l.Int(uint32(softfloat.F32.Infinity()))), smallest)
		return l.AndNot(v, l.And(tiny, l.Int(uint32(softfloat.F32.Sign()-1))))
	}
	return l.fromNarrow(e.float, bits)
}

// elements decodes each lane's part of a factor.
func (l *lifter) elements(x *matrix, which int) (all []value) {
	e := l.encodingOf(x, which)
	for i := range uint32(x.perLane(which == 0 && x.sparse)) {
		offset := i * e.bits
		v := l.factorDword(x, which, offset/32)
		if offset%32+e.bits > 32 {
			v, offset = l.funnel(l.factorDword(x, which, offset/32+1), v, l.Int(offset)), 0
		}
		all = append(all, l.decoded(e, l.field(v, offset%32, e.bits, false)))
	}
	return all
}

var decoders sync.Map // encoding to *ir.Formula

// packing is for an encoding whose elements take whole bytes. Integers are taken two at a time, and go in the halves of an I32.
func (e encoding) packing() ir.Packing {
	p := ir.Packing{Size: int(e.bits) / 8}
	if e.float == nil {
		p.Size = int(e.bits) / 4
	}
	if p.Size >= 4 {
		return p
	}
	known, ok := decoders.Load(e)
	if !ok {
		known, _ = decoders.LoadOrStore(e, ir.FormulaOf(ir.I32, 1, func(b *ir.Builder, args []value) value {
			l, bits := &lifter{Builder: b}, args[0]
			if e.float != nil {
				return l.decoded(e, bits)
			}
			return l.halves(l.decoded(e, bits), l.decoded(e, l.Shr(bits, l.Int(e.bits))))
		}))
	}
	p.Decode = known.(*ir.Formula)
	return p
}

// denseProduct multiplies factors of which all elements are stored.
func (l *lifter) denseProduct(x *matrix, addends []value) []value {
	var factors [2][]value
	var packings [2]ir.Packing
	for which := range factors {
		e := l.encodingOf(x, which)
		if x.scaled || l.source.spelledOut && !x.wide || e.float != nil && e.bits < 8 || e.bits == 32 && e.unit != 0 {
			factors[which], packings[which] = l.elements(x, which), ir.Packing{Size: 4}
			continue
		}
		for i := range uint32(x.perLane(false)) * e.bits / 32 {
			factors[which] = append(factors[which], l.factorDword(x, which, i))
		}
		packings[which] = e.packing()
	}
	if x.scaled && x.generation == 9 {
		l.scaleFactors(x, &factors)
	} else if x.scaled {
		l.scaleBlocks(x, &factors)
	}
	layout := x.matrixLayout
	if x.sum == i32 {
		layout.k /= 2
	}
	p := layout.product(packings, x.sum == i32, x.unit)
	switch {
	case !x.wide && l.source.spelledOut:
		return l.MatMul(p, addends, factors[0], l.matched(x, p, factors[1]))
	case !x.wide:
		return l.MatMul(p, addends, factors[0], factors[1])
	case x.blocks > 1 || l.source.spelledOut:
		for item := range addends {
			addends[item] = l.wideProducts(p, factors, item, addends[item])
		}
		return addends
	}
	var halves, sums []value
	for _, v := range addends {
		halves = append(halves, l.Lo(v), l.Hi(v))
	}
	for pair := range slices.Chunk(l.MatMul(p, halves, factors[0], factors[1]), 2) {
		sums = append(sums, l.Pack(pair[0], pair[1]))
	}
	return sums
}

// wideProducts is one of each lane's f64 sums. The rows of the four products of 4 by 4 are too short for a MatMul to be compiled.
func (l *lifter) wideProducts(p *ir.Product, factors [2][]value, item int, sum value) value {
	for k := range p.Depth {
		fetch := func(which int) value {
			from := l.Table(func(lane int) uint32 {
				left, right := p.Factors(ir.Element{Item: item, Lane: lane}, k)
				return uint32([]int{left.Lane, right.Lane}[which])
			})
			return l.Pack(l.Shuffle(factors[which][0], from), l.Shuffle(factors[which][1], from))
		}
		sum = l.FMA(fetch(0), fetch(1), sum)
	}
	return sum
}
