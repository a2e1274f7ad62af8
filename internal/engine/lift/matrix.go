package lift

import (
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/datapath"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// matrix is one matrix instruction.
type matrix struct {
	matrixLayout
	sparse, scaled bool
	sum, addend    kind
	factors        [2]string // the types of A and B, as the name has them
	unit           datapath.Dot
}

var sumKinds = map[string][2]kind{
	"f32": {f32, f32}, "f64": {f64, f64}, "i32": {i32, i32}, "f16": {f16, f16}, "bf16": {bf16, bf16}, "bf16f32": {bf16, f32},
}

// matrixProduct is the meaning of every matrix instruction, since its isa.Product says all that it does.
func (l *lifter) matrixProduct() {
	p := l.in.Product
	x := matrix{sparse: p.Sparse, scaled: p.Scaled, factors: p.Factors, sum: sumKinds[p.Sum][0], addend: sumKinds[p.Sum][1]}
	x.matrixLayout = matrixLayout{generation: l.arch.Generation(), lanes: l.Lanes, m: p.M, n: p.N, k: p.K}
	if p.Factors[0] == "f4" {
		l.stacked(x)
	} else {
		l.matrix(&x)
	}
}

var narrowTypes = [...]string{"fp8", "bf8", "fp6", "bf6", "fp4"}

// settle completes a matrix from the instruction's modifiers.
func (l *lifter) settle(x *matrix) {
	in, cdna := l.in, x.generation == 9
	x.blocks, x.wide = 1, x.sum == f64
	switch {
	case x.m != x.n, x.sparse && x.sum != x.addend:
		l.refuse("softwave does not know its register layout")
	case x.sparse && cdna && in.Src[0].Dwords > 2:
		x.piece[1] = x.k * x.m / 128 // half of what a lane holds
	case x.sparse && in.Src[0].Dwords == 8: // gfx1250's own shapes
		x.piece = [2]int{x.k / 8, x.k / 4}
	case x.factors[0] == "f8f6f4":
		formats := [2]uint8{in.CBSZ, in.BLGP}
		if !cdna {
			formats = in.Matrix.Format
		}
		for i, format := range formats {
			if int(format) >= len(narrowTypes) {
				l.refuse("softwave does not know its register layout for these formats")
			}
			if x.factors[i], x.piece[i] = narrowTypes[format], 32; format < 2 {
				x.piece[i] = 16
			}
		}
	case cdna && !x.sparse:
		x.blocks = in.Product.Blocks
		if !x.wide {
			x.cbsz, x.abid, x.blgp = int(in.CBSZ), int(in.ABID), int(in.BLGP)
		}
		if 1<<x.cbsz > x.blocks || x.abid >= 1<<x.cbsz && x.cbsz != 0 {
			l.refuse("its cbsz and abid name a block that it does not have")
		}
	}
	x.groups = x.lanes / (x.m * x.blocks)
	switch {
	case x.generation == 11:
		x.groups = 1
	case x.factors[0] == "iu4" && (x.k == 16 || x.k == 32 && x.sparse):
		x.groups = 2
	}
}

// wholeBits is a field of an operand that may span registers, in every lane.
func (l *lifter) wholeBits(o *isa.Operand, s slot, offset, width uint32, signed bool) value {
	v := l.whole(o, s, offset/32)
	if offset%32+width > 32 {
		return l.field(l.funnel(l.whole(o, s, offset/32+1), v, l.Int(offset)), 0, width, signed)
	}
	return l.field(v, offset%32, width, signed)
}

func (l *lifter) negatedIf(c bool, v value) value {
	if c {
		return l.neg(v)
	}
	return v
}

// sumOffset is where element e of each lane's part of C or D starts, in bits.
func (l *lifter) sumOffset(k kind, e int) uint32 {
	if k.bits == 16 && l.arch.Generation() == 11 {
		return uint32(32*e) + uint32(l.in.OpSel>>2&1)*16
	}
	return uint32(e) * k.bits
}

func (l *lifter) addendElement(x *matrix, e int) value {
	in, k := l.in, x.addend
	o, s, offset := &in.Src[2], slot(2), l.sumOffset(k, e)
	if x.sparse {
		o, s = &in.Dst, dstSlot
	}
	var v value
	switch {
	case isConstant(o):
		v = l.widened(l.constant(o, k), k)
	case k == f64:
		v = l.Pack(l.whole(o, s, offset/32), l.whole(o, s, offset/32+1))
	default:
		v = l.widened(l.wholeBits(o, s, offset, k.bits, false), k)
	}
	switch {
	case k == i32, l.arch.Has(isa.PlainByteAddend) && l.encodingOf(x, 0).bits == 8:
		return v
	case x.generation == 9:
		return l.negatedIf(k == f64 && l.arch.Has(isa.NegatingBLGP) && in.BLGP&4 != 0, v)
	case in.NegHi&4 != 0:
		v = l.abs(v)
	}
	return l.negatedIf(in.NegLo&4 != 0, v)
}

// orderAsRDNA4 deals the factors out in the order that the unit adds them. Each step takes one lane's elements.
// Where a lane holds only half a step's, the rest are 32 lanes further on.
func (x *matrix) orderAsRDNA4() {
	each := x.perLane(x.sparse)
	if x.sum == i32 && !x.sparse { // in pairs
		each /= 2
	}
	piece := min(x.unit.Terms, each)
	x.piece, x.crossed = [2]int{piece, piece}, piece < x.unit.Terms
}

// productsInRange is how many integer products, each below 2^23, can be added to a number below 2^30 without overflow.
const productsInRange = 128

// headroom is how many more products some integer addends can take without overflow. In hot code it may be a guess.
func (l *lifter) headroom(addends []value) int {
	least, far := productsInRange, l.Int(0)
	for _, v := range addends {
		if left := l.productsLeft[v]; left > 0 {
			least = min(least, left)
		} else {
			far = l.Or(far, l.Add(v, l.Int(1<<30)))
		}
	}
	if !l.exec().IsConst(l.AllLanes()) || !l.usually(l.LtS(l.Bool(true), far)) {
		return 0
	}
	if l.productsLeft == nil {
		l.productsLeft = map[value]int{}
	}
	return least
}

// matrix multiplies, in every lane: these instructions take no notice of EXEC.
func (l *lifter) matrix(x *matrix) {
	l.settle(x)
	addends := make([]value, x.sums())
	for e := range addends {
		addends[e] = l.addendElement(x, e)
	}
	start, clamps, headroom := addends, x.sum == i32 && l.in.Clamp, 0
	if clamps {
		headroom = l.headroom(addends)
		clamps = headroom == 0
	}
	if x.unit = l.matrixUnit(x); clamps {
		x.unit = l.clampingUnit(x)
	}
	if x.unit.Family == datapath.RDNA4 {
		x.orderAsRDNA4()
	}
	clampsOnce := clamps && x.unit.Family == 0
	if clampsOnce {
		start = slices.Repeat([]value{l.Int(0)}, len(addends))
	}
	var sums []value
	if x.sparse {
		sums = l.sparseProduct(x, slices.Concat(l.elements(x, 0), l.elements(x, 1), start))
	} else {
		sums = l.denseProduct(x, start)
	}
	if x.sum != i32 && x.factors[0] != "f64" && x.factors[0] != "f32" {
		l.bound, l.modelled = dotBound, x.unit.Family != 0
	}
	for e := range sums {
		if clampsOnce {
			sums[e] = l.add(i32, sums[e], addends[e])
		} else if headroom > 0 {
			l.productsLeft[sums[e]] = headroom - 1
		}
	}
	l.writeSums(x.sum, sums)
}

// narrowedSum encodes a sum of 16 bits. A model has rounded it already.
func (l *lifter) narrowedSum(v value, k kind) value {
	switch {
	case !l.modelled:
		return l.narrowed(v, k)
	case k == f16:
		return l.ToHalf(v, ir.Nearest)
	}
	return l.Shr(v, l.Int(16))
}

func (l *lifter) writeSums(k kind, sums []value) {
	d := &l.in.Dst
	dwords := make([]value, d.Dwords)
	for e, v := range sums {
		offset := l.sumOffset(k, e)
		switch i := offset / 32; k.bits {
		case 64:
			dwords[i], dwords[i+1] = l.Lo(v), l.Hi(v)
		case 32:
			dwords[i] = v
		default:
			if dwords[i] == nil {
				dwords[i] = l.Int(0)
				if l.arch.Generation() == 11 {
					dwords[i] = l.whole(d, dstSlot, i)
				}
			}
			dwords[i] = l.insert(dwords[i], l.narrowedSum(v, k), offset%32, 16)
		}
	}
	for i, v := range dwords {
		l.setUnmaskedVector(l.vectorIndex(d, dstSlot)+uint32(i), v)
	}
}

// scaleFactors applies the power of two that each 32 elements of a row or column share.
func (l *lifter) scaleFactors(x *matrix, factors *[2][]value) {
	for which := range factors {
		o, pick := &l.in.Src[3+which], uint32(l.in.OpSel>>which&1|l.in.OpSelHi>>which&1<<1)
		exponent := l.byteOf(l.whole(o, 0, 0), pick)
		if o.Kind == isa.InlineFloat {
			exponent = l.exponent(l.constant(o, f32))
		}
		scale := l.scaleOf(exponent)
		for half := range 2 {
			mine := scale
			if x.piece[which] == 16 {
				mine = l.Shuffle(scale, l.Table(func(lane int) uint32 { return uint32(lane%x.m + (half*x.groups+lane/x.m)/2*x.m) }))
			}
			for e := 16 * half; e < 16*(half+1); e++ {
				factors[which][e] = l.FMul(factors[which][e], mine)
			}
		}
	}
}

// scaleBlocks is gfx1250's scaling. One lane has all the scales of a row or
// column, a byte for each 32 elements, or in two registers for each 16.
func (l *lifter) scaleBlocks(x *matrix, factors *[2][]value) {
	for which := range factors {
		o, controls := &l.in.Src[3+which], l.in.Matrix
		if !isVector(o) || controls.ScaleFormat[which] == 1 {
			l.refuse("softwave takes scales only from VGPRs, and not as E5M3")
		}
		from := l.Table(func(lane int) uint32 { return uint32(lane%16 + 16*int(controls.ScaleRow[which])) })
		piece, block := x.piece[which], 32/int(o.Dwords)
		for first := 0; first < len(factors[which]); first += 16 {
			at := func(lane int) int { return (first/piece*2*piece + lane/16*piece + first%piece) / block }
			word := l.Shuffle(l.whole(o, slot(which), uint32(at(0)/4)), from)
			code := l.byteOf(l.Shr(word, l.Table(func(lane int) uint32 { return uint32(at(lane) % 4 * 8) })), 0)
			scale := l.scaleOf(code)
			if controls.ScaleFormat[which] == 2 {
				scale = l.fromNarrow(softfloat.E4M3, code)
			}
			for e := first; e < first+16; e++ {
				factors[which][e] = l.FMul(factors[which][e], scale)
			}
		}
	}
}

// stacked is the 32-row product of fp4, which is two of 16 rows that share B.
func (l *lifter) stacked(x matrix) {
	whole := l.in
	defer func() { l.in = whole }()
	x.m, x.factors, x.piece = 16, [2]string{"fp4", "fp4"}, [2]int{32, 32}
	for half := range uint16(2) {
		part, y := *whole, x
		for _, o := range []*isa.Operand{&part.Dst, &part.Src[0], &part.Src[2]} {
			if isVector(o) {
				o.Index, o.Dwords = o.Index+8*half, 8
			}
		}
		part.Matrix.ScaleRow[0] = uint8(half) // each row of A has its scales in the lane of its number
		l.in = &part
		l.matrix(&y)
	}
}
