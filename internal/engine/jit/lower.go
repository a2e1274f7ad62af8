package jit

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// vectorForm says whether lower can compile a lane-local operation. The interpreter does the others.
func vectorForm(v *ir.Value) bool {
	switch v.Op {
	case ir.Table, ir.Splat, ir.Pack, ir.Lo, ir.Hi, ir.Ballot, ir.Unballot, ir.MulWideU, ir.MulWideS,
		ir.IntToFloat, ir.FloatToInt, ir.Widen, ir.Narrow, ir.FromHalf, ir.ToHalf,
		ir.AndNot, ir.LtS, ir.LeU, ir.Select, ir.SarHalves, ir.PickBytes:
		return true
	}
	_, listed := hostOps[v.Op]
	return listed || v.Op.Shifts()
}

type hostOp struct {
	form form
	op   x86.Vex
}

// Floats never commute here: which NaN comes out depends on the order.
var hostOps = map[ir.Op]hostOp{
	ir.Add: {commutes, x86.Vpaddd}, ir.Sub: {binary, x86.Vpsubd}, ir.Mul: {commutes, x86.Vpmulld},
	ir.And: {commutes, x86.Vpand}, ir.Or: {commutes, x86.Vpor}, ir.Xor: {commutes, x86.Vpxor},
	ir.MinU: {commutes, x86.Vpminud}, ir.MaxU: {commutes, x86.Vpmaxud},
	ir.MinS: {commutes, x86.Vpminsd}, ir.MaxS: {commutes, x86.Vpmaxsd}, ir.Eq: {commutes, x86.Vpcmpeqd},
	ir.FAdd: {binary, x86.Vaddps}, ir.FSub: {binary, x86.Vsubps}, ir.FMul: {binary, x86.Vmulps},
	ir.FDiv: {binary, x86.Vdivps}, ir.FSqrt: {unary, x86.Vsqrtps}, ir.FMA: {fused, x86.Vfmadd213ps},
	ir.FRound: {unary, x86.Vroundps}, ir.FCmp: {binary, x86.Vcmpps}, ir.DotHalves: {commutes, x86.Vpmaddwd},
}

// shifts holds the forms with a constant count, and with one for each lane.
var shifts = map[ir.Op][2]x86.Vex{
	ir.Shl: {x86.Vpslld, x86.Vpsllvd}, ir.Shr: {x86.Vpsrld, x86.Vpsrlvd}, ir.Sar: {x86.Vpsrad, x86.Vpsravd},
}

// predicates is vcmpps's code for each set of relations.
var predicates = [16]byte{0x0b, 0x11, 0x00, 0x12, 0x1e, 0x0c, 0x1d, 0x07, 0x03, 0x19, 0x08, 0x1a, 0x16, 0x04, 0x15, 0x0f}

// middleSwapped is vpermq's control for going between the order of lanes and that of parts.quads.
const middleSwapped = 0xd8

func one(r *vreg) *parts { return &parts{halves: [2]*vreg{r}} }

func (l *loopCompiler) lower(v *ir.Value) *parts {
	switch v.Op {
	case ir.Table:
		return one(&vreg{from: tabled, varying: true, address: l.table(v.Aux.(*[64]uint32)[:l.block.Lanes])})
	case ir.Result:
		return one(&vreg{from: loaded, varying: true, read: v})
	case ir.Splat:
		return l.partsOf(v.Args[0])
	case ir.Lo, ir.Hi:
		return one(l.halves(v.Args[0])[v.Op.Half()])
	case ir.Unballot:
		return one(l.unballot(v.Args[0]))
	case ir.MulWideU:
		return l.multiplyWide(x86.Vpmuludq, v)
	case ir.MulWideS:
		return l.multiplyWide(x86.Vpmuldq, v)
	case ir.IntToFloat, ir.FloatToInt, ir.Widen, ir.Narrow, ir.FromHalf, ir.ToHalf:
		return l.convert(v)
	}
	var src [2][]*vreg
	if v.Args[len(v.Args)-1].Type == ir.I32 {
		for _, a := range v.Args {
			src[0] = append(src[0], l.halves(a)[0])
		}
		return one(l.apply(v, false, src[0]))
	}
	for _, a := range v.Args {
		w := l.quads(a)
		src[0], src[1] = append(src[0], w[0]), append(src[1], w[1])
	}
	both := [2]*vreg{l.apply(v, true, src[0]), l.apply(v, true, src[1])}
	if v.Type == ir.I32 {
		return one(l.lowWords(both))
	}
	return &parts{quads: both}
}

// apply is an operation whose arguments and result are all of one width.
func (l *loopCompiler) apply(v *ir.Value, double bool, src []*vreg) *vreg {
	switch v.Op {
	case ir.AndNot:
		return l.op(binary, x86.Vpandn, src[1], src[0])
	case ir.LtS:
		return l.op(binary, x86.Vpcmpgtd, src[1], src[0])
	case ir.LeU:
		if l.avx512() {
			const notAbove = 2
			return l.op(binary, x86.Vpcmpud, src[0], src[1]).with(l, notAbove)
		}
		return l.op(commutes, x86.Vpcmpeqd, l.op(commutes, x86.Vpmaxud, src[0], src[1]), src[1])
	case ir.Select:
		return l.op(blend, x86.Vblendvps, src[2], src[1], src[0])
	case ir.SarHalves:
		return l.op(shifting, x86.Vpsraw, src[0]).with(l, byte(v.Imm))
	case ir.PickBytes:
		return l.op(binary, x86.Vpshufb, src[0], l.byteIndexes(v.Args[1], src[1]))
	case ir.Shl, ir.Shr, ir.Sar:
		if count := v.Args[1]; count.Op == ir.Const {
			return l.op(shifting, shifts[v.Op][0], src[0]).with(l, byte(count.Imm))
		}
		return l.op(binary, shifts[v.Op][1], src[0], l.op(commutes, x86.Vpand, src[1], l.constant(31)))
	}
	host := hostOps[v.Op]
	if double && v.Op.Float() {
		host.op = host.op.Double()
	}
	r := l.op(host.form, host.op, src...)
	switch v.Op {
	case ir.FRound:
		const quietly = 8
		r.with(l, byte(v.Imm)|quietly)
	case ir.FCmp:
		r.with(l, predicates[v.Imm])
	}
	return r
}

// byteIndexes turns a selector of each lane's bytes into one of each four lanes' bytes.
func (l *loopCompiler) byteIndexes(selector *ir.Value, lanes *vreg) *vreg {
	const each, used = 0x01010101, ir.NoByte | 3
	var known uint32
	if selector.Op == ir.Const {
		known = uint32(selector.Imm) & (used * each)
	}
	indexes := l.inMemory(loaded, l.slice([]uint32{known, known + 4*each, known + 8*each, known + 12*each}))
	if selector.Op == ir.Const {
		return indexes
	}
	return l.op(commutes, x86.Vpor, l.op(commutes, x86.Vpand, lanes, l.constant(used*each)), indexes)
}

func (l *loopCompiler) unballot(mask *ir.Value) *vreg {
	r := new(vreg)
	l.code = append(l.code, instruction{form: unballot, dst: r, address: address(l.placeOf(mask)[0])})
	return r
}

// multiplyWide gives both halves of 32-bit products. The host multiplies only even lanes, so the odd ones are shifted down.
//
//	vpmuludq evens, x, y;  vpsrlq x, 32;  vpsrlq y, 32;  vpmuludq odds, x, y;  then blend the low words, and the high
func (l *loopCompiler) multiplyWide(op x86.Vex, v *ir.Value) *parts {
	down, up := x86.Vpsrld.Double(), x86.Vpslld.Double()
	var even, odd [2]*vreg
	for i, a := range v.Args {
		even[i] = l.halves(a)[0]
		if odd[i] = even[i]; !a.Uniform {
			odd[i] = l.op(shifting, down, even[i]).with(l, 32)
		}
	}
	evens, odds := l.op(commutes, op, even[:]...), l.op(commutes, op, odd[:]...)
	if l.avx512() {
		return l.productHalvesAVX512(evens, odds)
	}
	const oddLanes = 0xaa
	return &parts{halves: [2]*vreg{
		l.op(binary, x86.Vpblendd, evens, l.op(shifting, up, odds).with(l, 32)).with(l, oddLanes),
		l.op(binary, x86.Vpblendd, l.op(shifting, down, evens).with(l, 32), odds).with(l, oddLanes),
	}}
}

// conversion is the instruction for a change of type, and whether that changes the value's width.
func conversion(v *ir.Value) (op x86.Vex, resizes bool) {
	resizes = v.Type != v.Args[0].Type
	switch {
	case v.Op == ir.Widen:
		return x86.Vcvtps2pd, true
	case v.Op == ir.Narrow:
		return x86.Vcvtpd2ps, true
	case v.Op == ir.FromHalf:
		return x86.Vcvtph2ps, true
	case v.Op == ir.IntToFloat && resizes:
		return x86.Vcvtdq2pd, true
	case v.Op == ir.IntToFloat:
		return x86.Vcvtdq2ps, false
	case resizes:
		return x86.Vcvttpd2dq, true
	}
	return x86.Vcvttps2dq, false
}

func (l *loopCompiler) convert(v *ir.Value) *parts {
	from := v.Args[0]
	switch op, resizes := conversion(v); {
	case v.Op == ir.ToHalf:
		return one(l.op(unary, x86.Vpmovzxwd, l.op(outward, x86.Vcvtps2phTo, l.halves(from)[0]).with(l, byte(v.Imm))))
	case !resizes:
		return one(l.op(unary, op, l.halves(from)[0]))
	case l.avx512():
		return l.convertAVX512(v, op)
	case from.Type == ir.I64:
		w := l.quads(from)
		joined := l.op(binary, x86.Vinsertf128, l.op(unary, op, w[0]), l.op(unary, op, w[1])).with(l, 1)
		return one(l.op(unary, x86.Vpermq, joined).with(l, middleSwapped))
	case v.Op == ir.FromHalf:
		x := l.halves(from)[0]
		return one(l.op(unary, op, l.op(unary, x86.Vpermq, l.op(binary, x86.Vpackusdw, x, x)).with(l, middleSwapped)))
	default:
		ordered := l.op(unary, x86.Vpermq, l.halves(from)[0]).with(l, middleSwapped)
		return &parts{quads: [2]*vreg{l.op(unary, op, ordered), l.op(unary, op, l.op(outward, x86.VextractTo, ordered).with(l, 1))}}
	}
}
