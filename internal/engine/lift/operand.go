package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// kind is how an instruction takes an operand. In the IR, 16-bit integers are
// extended to 32 bits, and 16-bit floats are f32.
type kind struct {
	name   string
	bits   uint32
	signed bool
	format *softfloat.Format // nil for an integer
	raw    bool              // a float that is neither flushed nor converted
}

var (
	b16  = kind{name: "b16", bits: 16}
	u16  = kind{name: "u16", bits: 16}
	i16  = kind{name: "i16", bits: 16, signed: true}
	b32  = kind{name: "b32", bits: 32}
	u32  = kind{name: "u32", bits: 32}
	i32  = kind{name: "i32", bits: 32, signed: true}
	b64  = kind{name: "b64", bits: 64}
	u64  = kind{name: "u64", bits: 64}
	i64  = kind{name: "i64", bits: 64, signed: true}
	f16  = kind{name: "f16", bits: 16, format: softfloat.F16}
	bf16 = kind{name: "bf16", bits: 16, format: softfloat.BF16}
	f32  = kind{name: "f32", bits: 32, format: softfloat.F32}
	f64  = kind{name: "f64", bits: 64, format: softfloat.F64}
)

func (k kind) encoded() kind {
	k.raw = true
	return k
}

func (k kind) irType() ir.Type { return ir.Type((k.bits + 31) / 32) }

// Bits of the MODE register.
const (
	modeClampsNaN     = 1 << 8
	modeIEEE          = 1 << 9
	modeBanksShift    = 12 // gfx1250: two bits each for the destination and three sources
	modeHalfSaturates = 1 << 23
	modeIndexing      = 1 << 27
)

// slot is which of an instruction's four register fields an operand is in.
type slot uint32

const dstSlot slot = 3

// vectorIndex is the number, in the wave's file, of an operand's first register.
func (l *lifter) vectorIndex(o *isa.Operand, s slot) uint32 {
	index := uint32(o.Index)
	switch {
	case o.Kind == isa.AGPR:
		return index + l.source.Accumulators
	case l.arch.Has(isa.SeparateAccumulators) && index+uint32(o.Dwords) > l.source.Accumulators:
		l.refuse("it uses a vector register past the %d that the kernel's descriptor asks for", l.source.Accumulators)
	case l.arch.Has(isa.RegisterBanks):
		return index + l.mode()>>(modeBanksShift+(s+1)%4*2)&3<<8
	case l.arch.Has(isa.IndexingMode) && l.mode()&modeIndexing != 0 && l.in.Unit == isa.VectorALU:
		if m0 := l.assume(wave.M0, 0xf0ff); m0>>(12+s)&1 != 0 {
			return l.relative(index, m0&0xff, s)
		}
	}
	return index
}

// relative adds an index to a register. Past the last, a source is v0.
func (l *lifter) relative(register, index uint32, s slot) uint32 {
	l.opaque = true
	if register += index; register >= l.source.Registers && s != dstSlot {
		return 0
	}
	return register
}

var scalarBases = map[isa.Kind]uint32{
	isa.SGPR: 0, isa.TTMP: wave.TTMP, isa.VCC: wave.VCC, isa.EXEC: wave.Exec, isa.M0: wave.M0,
	isa.FlatScratch: wave.FlatScratch, isa.XnackMask: wave.XnackMask,
}

var apertures = map[isa.Kind]uint64{
	isa.SharedBase: SharedAperture, isa.SharedLimit: SharedAperture + math.MaxUint32,
	isa.PrivateBase: PrivateAperture, isa.PrivateLimit: PrivateAperture + math.MaxUint32,
	isa.FlatScratchBase: FlatScratchBase,
}

func isVector(o *isa.Operand) bool { return o.Kind == isa.VGPR || o.Kind == isa.AGPR }

func isConstant(o *isa.Operand) bool { return o.Kind >= isa.InlineInt && o.Kind <= isa.Literal64 }

// dword is register i of an operand, with no modifier applied.
func (l *lifter) dword(o *isa.Operand, s slot, i uint32) value {
	if isVector(o) {
		return l.vector(l.vectorIndex(o, s) + i)
	}
	if o.Kind == isa.TTMP && uint32(o.Index)+i < 4 { // no launch sets these
		return l.Int(0)
	}
	if base, ok := scalarBases[o.Kind]; ok {
		return l.scalar(base + uint32(o.Index) + i)
	}
	if base, ok := apertures[o.Kind]; ok {
		return l.Int(uint32(base >> (32 * (uint32(o.Index) + i))))
	}
	var flag value
	switch o.Kind {
	case isa.None, isa.Null:
		return l.Int(0)
	case isa.SCC:
		flag = l.scalar(wave.SCC)
	case isa.VCCZ:
		flag = l.Eq(l.laneMask(wave.VCC), l.Long(0))
	case isa.EXECZ:
		flag = l.Eq(l.laneMask(wave.Exec), l.Long(0))
	case isa.InlineInt, isa.InlineFloat, isa.Literal, isa.Literal64:
		return l.constant(o, b32)
	default:
		l.refuse("softwave does not implement one of its operands")
	}
	return l.And(flag, l.Int(1>>i))
}

// dwords is the first n registers of an operand.
func (l *lifter) dwords(o *isa.Operand, s slot, n int) []value {
	out := make([]value, n)
	for i := range out {
		out[i] = l.dword(o, s, uint32(i))
	}
	return out
}

func (l *lifter) constant(o *isa.Operand, k kind) value {
	c := o.Value
	switch {
	case o.Kind == isa.InlineFloat && k.bits == 64:
	case o.Kind == isa.InlineFloat && k.format == softfloat.BF16:
		c = softfloat.BF16.Round(math.Float64frombits(c), softfloat.TowardZero)
	case o.Kind == isa.InlineFloat && k.format == softfloat.F16:
		c = softfloat.F16.Round(math.Float64frombits(c), softfloat.Nearest)
	case o.Kind == isa.InlineFloat:
		c = softfloat.F32.Round(math.Float64frombits(c), softfloat.Nearest)
	case o.Kind == isa.Literal && k.format == softfloat.F64:
		c <<= 32
	case o.Kind == isa.Literal && k.signed:
		c = uint64(int32(c))
	}
	return l.Const(k.irType(), c)
}

// scalesIndex holds the instructions with which compilers turn an index into an address.
var scalesIndex = map[string]bool{"v_lshl_add_u64": true, "v_lshlrev_b64": true}

// bitsOf is the 32 or 64 bits of an operand, with no modifier applied.
func (l *lifter) bitsOf(o *isa.Operand, s slot, k kind) value {
	switch {
	case isConstant(o):
		return l.constant(o, k)
	case k.bits == 64:
		low, high := l.dword(o, s, 0), l.dword(o, s, 1)
		if scalesIndex[l.in.Single] && l.in.DPP.Kind == isa.NoDPP { // an index often keeps its zero half from long before
			high = l.speculatedRegister(high, 0)
		}
		return l.Pack(low, high)
	}
	return l.dword(o, s, 0)
}

// src is source i, with its modifiers applied.
func (l *lifter) src(i int, k kind) value {
	s := slot(i)
	if l.arch.Has(isa.RegisterBanks) && i == 2 && l.in.Format == isa.VOPD && l.in.Src[1].Kind == isa.Literal {
		s = 1 // the constant of v_dual_fmamk is in no field
	}
	v := l.bitsOf(&l.in.Src[i], s, k)
	if i == 0 && l.in.DPP.Kind != isa.NoDPP {
		v = l.crossLanes(v)
	}
	return l.modified(&l.in.Src[i], v, k)
}

// accumulator is the destination, read as a source.
func (l *lifter) accumulator(k kind) value {
	o := isa.Operand{High: l.in.Dst.High}
	return l.modified(&o, l.bitsOf(&l.in.Dst, dstSlot, k), k)
}

func selection(s isa.Sel) (offset, width uint32) {
	if s >= isa.Word0 {
		return 16 * uint32(s-isa.Word0), 16
	}
	return 8 * uint32(s-isa.Byte0), 8
}

func (l *lifter) modified(o *isa.Operand, v value, k kind) value {
	switch {
	case o.Sel != isa.Whole:
		offset, width := selection(o.Sel)
		v = l.field(v, offset, width, o.Sext)
	case o.High && k.bits == 16:
		v = l.Shr(v, l.Int(16))
	}
	sign := l.Const(v.Type, 1<<(k.bits-1))
	if o.Abs {
		v = l.AndNot(v, sign)
	}
	if o.Neg {
		v = l.Xor(v, sign)
	}
	return l.decode(v, k)
}

// decode turns an operand's bits into the value that the IR computes with.
func (l *lifter) decode(v value, k kind) value {
	switch {
	case k.format != nil && !k.raw:
		return l.decodeFloat(v, k)
	case k.bits == 16:
		return l.field(v, 0, 16, k.signed)
	}
	return v
}

// field extracts and extends bits of an I32.
func (l *lifter) field(v value, offset, width uint32, signed bool) value {
	if signed {
		return l.Sar(l.Shl(v, l.Int(32-offset-width)), l.Int(32-width))
	}
	return l.And(l.Shr(v, l.Int(offset)), l.Int(1<<width-1))
}

// insert replaces bits of an I32 with the low bits of v.
func (l *lifter) insert(into, v value, offset, width uint32) value {
	if offset+width < 32 {
		v = l.field(v, 0, width, false)
	}
	return l.Or(l.AndNot(into, l.Int((1<<width-1)<<offset)), l.Shl(v, l.Int(offset)))
}

// halves joins the low 16 bits of two values.
func (l *lifter) halves(lo, hi value) value { return l.insert(lo, hi, 16, 16) }

// result writes the destination, with its modifiers applied.
func (l *lifter) result(k kind, v value) {
	if k.format != nil && !k.raw {
		v = l.encodeFloat(v, k)
	}
	d := &l.in.Dst
	old := func() value { return l.dword(d, dstSlot, 0) }
	switch {
	case d.Sel != isa.Whole:
		offset, width := selection(d.Sel)
		switch l.in.DstUnused {
		case isa.UnusedPreserve:
			v = l.insert(old(), v, offset, width)
		default:
			v = l.Shl(l.field(v, 0, width, l.in.DstUnused == isa.UnusedSext), l.Int(offset))
		}
	case k.bits != 16:
	case d.High:
		v = l.insert(old(), v, 16, 16)
	case l.in.KeepsHighHalf():
		v = l.insert(old(), v, 0, 16)
	default:
		v = l.field(v, 0, 16, false)
	}
	if v.Type == ir.I64 {
		l.write(d, l.Lo(v), l.Hi(v))
	} else {
		l.write(d, v)
	}
}

// write sets the registers of an operand.
func (l *lifter) write(o *isa.Operand, dwords ...value) {
	base, scalar := scalarBases[o.Kind]
	for i, v := range dwords {
		switch {
		case isVector(o):
			register := l.vectorIndex(o, dstSlot) + uint32(i)
			if l.enabled != nil {
				v = l.Select(l.enabled, v, l.vector(register))
			}
			l.setVector(register, v)
		case o.Kind == isa.TTMP: // only the trap handler may write them
		case scalar && v.Uniform:
			l.setScalar(base+uint32(o.Index)+uint32(i), v)
		case o.Kind != isa.Null && o.Kind != isa.None:
			l.refuse("its destination cannot be written")
		}
	}
}

// condition is the truth of each lane's bit in a mask operand.
func (l *lifter) condition(o *isa.Operand) value {
	if isVector(o) {
		l.refuse("a lane mask cannot be in a vector register")
	}
	if l.Lanes == 32 {
		return l.Unballot(l.bitsOf(o, 0, b32))
	}
	return l.Unballot(l.bitsOf(o, 0, b64))
}

// maskOf has a bit for each active lane's truth; other lanes give 0.
func (l *lifter) maskOf(c value) value {
	if l.enabled != nil {
		c = l.And(c, l.enabled)
	}
	if l.exec().IsConst(l.AllLanes()) {
		return l.Ballot(c)
	}
	return l.And(l.Ballot(c), l.exec())
}

func (l *lifter) writeMask(o *isa.Operand, c value) {
	mask := l.maskOf(c)
	l.write(o, []value{l.Lo(mask), l.Hi(mask)}[:l.Lanes/32]...)
}
