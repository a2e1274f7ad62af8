package lift

import (
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/datapath"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// This file picks the model of a card's unit that an instruction gets, mostly when Source.Hardware asks for one.

func (l *lifter) unit() datapath.Unit { return datapath.Unit{Builder: l.Builder} }

var unitFamilies = map[isa.Arch]datapath.Family{
	isa.GFX908: datapath.CDNA1, isa.GFX90A: datapath.CDNA2, isa.GFX942: datapath.CDNA3,
	isa.GFX1100: datapath.RDNA3, isa.GFX1150: datapath.RDNA3, isa.GFX1200: datapath.RDNA4,
}

// unitFamily is that of the target's dot and matrix products, or 0 if there is to be no model of them.
func (l *lifter) unitFamily() datapath.Family {
	if !l.source.Hardware {
		return 0
	}
	return unitFamilies[l.arch]
}

// matrixUnit gives the step of a matrix product. It is the zero Dot if there is to be no model of it.
func (l *lifter) matrixUnit(x *matrix) datapath.Dot {
	e := l.encodingOf(x, 0)
	d := datapath.Dot{Family: l.unitFamily(), Factor: e.float, Sum: x.sum.format}
	switch {
	case e.float == nil, x.factors[0] == "f32", x.factors[0] == "f64":
	case d.Family == datapath.RDNA4:
		d.Terms = 64 / int(e.bits)
	case x.sparse:
	case d.Family == datapath.CDNA3:
		d.Terms = min(x.k, 128/int(e.bits))
	case e.bits != 16:
	case d.Family == datapath.RDNA3:
		d.Terms = 2
	case d.Family != 0: // as many as a lane holds
		d.Terms = x.perLane(false)
	}
	if d.Terms == 0 {
		return datapath.Dot{}
	}
	d.Saturates = l.saturates(x.sum)
	return d
}

// clampingUnit gives the step of an integer product with clamp, which saturates after each. It is the zero Dot where that is not known.
// The default arithmetic uses it too, because such a product is exact.
func (l *lifter) clampingUnit(x *matrix) datapath.Dot {
	switch family := unitFamilies[l.arch]; family {
	case datapath.RDNA3: // 16 bits of each factor
		return datapath.Dot{Family: family, Terms: 8 / int(l.encodingOf(x, 0).bits)}
	case datapath.RDNA4: // half of the products, which are in pairs unless half of A's elements are left out
		return datapath.Dot{Family: family, Terms: x.k / 4}
	}
	return datapath.Dot{}
}

// unitDot is a dot instruction as RDNA's units compute it, or nil if there is to be no model of it. Its sum is an f32 that has been rounded to a kind.
func (l *lifter) unitDot(k kind, formats [2]*softfloat.Format, factors [2][]value, sum value) value {
	family := l.unitFamily()
	if family != datapath.RDNA4 && (family != datapath.RDNA3 || k != f32) {
		return nil
	}
	var operands [2][]value
	for which, f := range formats {
		for _, x := range factors[which] {
			operands[which] = append(operands[which], family.Operand(l.unit(), x, f))
		}
	}
	l.bound, l.modelled = dotBound, true
	d := datapath.Dot{Family: family, Terms: len(factors[0]), Factor: formats[0], Sum: k.format, Saturates: l.saturates(k)}
	return d.Step(l.unit(), operands[0], operands[1], sum)
}

var unitSteps sync.Map // datapath.Dot to *ir.Formula

func stepOf(d datapath.Dot) *ir.Formula {
	known, ok := unitSteps.Load(d)
	if !ok {
		known, _ = unitSteps.LoadOrStore(d, ir.FormulaOf(ir.I32, 2*d.Terms+1, func(b *ir.Builder, args []value) value {
			return d.Step(datapath.Unit{Builder: b}, args[:d.Terms], args[d.Terms:2*d.Terms], args[2*d.Terms])
		}))
	}
	return known.(*ir.Formula)
}

// unitFunction is a transcendental function as the cards compute it, or nil if there is to be no model of it.
func (l *lifter) unitFunction(k kind, f transcendental) func(datapath.Unit, value) value {
	switch {
	case !l.source.Hardware, k != f32 && k != f16:
		return nil
	case k == f16 && f.half != nil:
		return f.half
	}
	return f.single
}
