package translate

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file writes a block of IR in gfx9's vector instructions. Each value is made when it is first needed, and its
// registers are given back at its last use.

type speller struct {
	*step
	block *ir.Block
	uses  map[*ir.Value]int
	made  map[*ir.Value]isa.Operand
	lent  map[*ir.Value]bool
}

func newSpeller(t *step, block *ir.Block) *speller {
	s := &speller{step: t, block: block, uses: map[*ir.Value]int{}, made: map[*ir.Value]isa.Operand{}, lent: map[*ir.Value]bool{}}
	for _, v := range block.Values {
		for _, a := range v.Args {
			s.uses[a]++
		}
	}
	for _, p := range block.Puts {
		s.uses[p.Value]++
	}
	return s
}

func vectorRegister(index uint64) isa.Operand {
	if index >= lift.FirstAGPR {
		return isa.Operand{Kind: isa.AGPR, Index: uint16(index - lift.FirstAGPR), Dwords: 1}
	}
	return isa.Operand{Kind: isa.VGPR, Index: uint16(index), Dwords: 1}
}

// run writes the block. If it is given a mask, it changes the old code's registers only in those lanes.
func (s *speller) run(active isa.Operand) {
	if i := slices.IndexFunc(s.block.Values, func(v *ir.Value) bool { return v.Op == ir.MatMul }); i >= 0 {
		s.multiply(s.block.Values[i])
		return
	}
	puts := slices.DeleteFunc(slices.Clone(s.block.Puts), func(p ir.Put) bool { return !p.Vector && (p.Index == wave.Touched || p.Index == wave.Exceptions) })
	results := make([]isa.Operand, len(puts))
	for _, p := range puts {
		switch to := vectorRegister(uint64(p.Index)); {
		case !p.Vector:
			s.Refuse("softwave does not expand what writes scalar registers")
		case len(puts) == 1 && active.Kind == isa.None && to.Kind == isa.VGPR && s.computes(p.Value):
			s.compute(p.Value, to)
			return
		}
		s.prepare(p.Value)
	}
	for i, p := range puts {
		if results[i] = s.value(p.Value); !s.lent[p.Value] && results[i].Kind == isa.VGPR {
			results[i] = s.inVGPRs(results[i])
		}
	}
	for i, p := range puts {
		if to := vectorRegister(uint64(p.Index)); active.Kind == isa.None {
			s.copyTo(to, results[i])
		} else {
			s.Emit("v_cndmask_b32 %[1]v, %[1]v, %v, %v", to, results[i], active)
		}
	}
}

// multiply adds one product of f32 for each of a lane's elements.
func (s *speller) multiply(v *ir.Value) {
	p := *s.Product
	if p.Blocks != 1 || p.Sum != "f32" {
		s.Refuse("softwave does not expand a product of this shape")
	}
	f32, _ := nearestShape(s.to, isa.Product{M: p.M, N: p.N, K: 64 / p.M, Blocks: 1, Sum: "f32", Factors: [2]string{"f32", "f32"}})
	factors, sum := v.Args[v.Aux.(*ir.Product).Sums:], s.Src[2]
	for i := range len(factors) / 2 {
		a, b := factors[i], factors[len(factors)/2+i]
		s.prepare(a, b)
		s.Emit("%s %v, %v, %v, %v", f32.name, s.Dst, s.vector(a), s.vector(b), sum)
		s.done(a, b)
		sum = s.Dst
	}
}

// computes says whether a value takes an instruction of its own, which may write any register.
func (s *speller) computes(v *ir.Value) bool {
	return !v.Op.Homed() && v.Op != ir.Splat && v.Op != ir.Result && v.Op != ir.Lo && v.Op != ir.Hi && v.Op != ir.Table
}

// value gives a value as VGPRs, or as an inline constant.
func (s *speller) value(v *ir.Value) isa.Operand {
	if o, ok := s.made[v]; ok {
		return o
	}
	var o isa.Operand
	switch {
	case v.Op == ir.Const && v.Type == ir.I32 && int32(v.Imm) >= -16 && int32(v.Imm) <= 64:
		return isa.Operand{Kind: isa.InlineInt, Dwords: 1, Value: uint64(int32(v.Imm))}
	case v.Op == ir.GetVector && v.Imm < lift.FirstAGPR:
		return vectorRegister(v.Imm)
	case v.Op == ir.Result:
		s.load(v.Args[0])
		return s.made[v]
	case s.computes(v):
		o = s.compute(v, isa.Operand{})
	default:
		o = s.fetch(v)
	}
	s.made[v], s.lent[v] = o, true
	return o
}

// prepare makes those of some values that are not constants. To make one may use a constant, and give its register back.
func (s *speller) prepare(values ...*ir.Value) {
	for _, v := range values {
		if v.Op != ir.Const {
			s.value(v)
		}
	}
}

// vector gives a value as VGPRs.
func (s *speller) vector(v *ir.Value) isa.Operand {
	if o := s.value(v); o.Kind == isa.VGPR {
		return o
	}
	s.made[v], s.lent[v] = s.inVGPRs(s.value(v)), true
	return s.made[v]
}

// done counts a use of some values. A constant is made anew for each, so that it holds no register meanwhile.
func (s *speller) done(values ...*ir.Value) {
	for _, v := range values {
		if s.uses[v]--; s.lent[v] && (s.uses[v] == 0 || v.Op == ir.Const) {
			s.Release(s.made[v])
			delete(s.made, v)
			delete(s.lent, v)
		}
	}
}

// fetch copies to VGPRs a value that needs no arithmetic.
func (s *speller) fetch(v *ir.Value) isa.Operand {
	var from isa.Operand
	switch v.Op {
	case ir.Table:
		return s.table(v.Aux.(*[64]uint32))
	case ir.Const:
		if from = (isa.Operand{Kind: isa.Literal, Dwords: 1, Value: v.Imm}); v.Type == ir.I64 {
			wide := s.VGPRs(2)
			s.setWide(wide, v.Imm)
			return wide
		}
	case ir.GetVector:
		from = vectorRegister(v.Imm)
	case ir.GetScalar:
		if from = sgpr(int(v.Imm), int(v.Type)); v.Imm >= wave.VCC+2 {
			s.Refuse("softwave does not expand it with such a source")
		} else if v.Imm >= wave.VCC {
			from.Kind, from.Index = isa.VCC, from.Index-wave.VCC
		}
	case ir.Splat:
		from = s.value(v.Args[0])
	default:
		from = part(s.value(v.Args[0]), v.Op.Half(), 1)
	}
	o := s.inVGPRs(from)
	s.done(v.Args...)
	return o
}

// table makes a constant for each lane. Most are a sum with a term for each bit of the lane's number.
func (s *speller) table(values *[64]uint32) isa.Operand {
	o := s.inVGPRs(isa.Operand{Kind: isa.Literal, Dwords: 1, Value: uint64(values[0])})
	linear := true
	for lane := 1; lane < len(values); lane++ {
		low := lane & -lane
		linear = linear && values[lane] == values[lane-low]+values[low]-values[0] && int32(values[low]-values[0])<<8>>8 == int32(values[low]-values[0])
	}
	s.Lending(func() {
		factor := s.SGPRs(1)
		if !linear {
			for lane, value := range values {
				s.Emit("s_mov_b32 %v, %#x", factor, value)
				s.Emit("v_writelane_b32 %v, %v, %d", o, factor, lane)
			}
			return
		}
		lane, field := s.laneNumber(), s.VGPRs(1)
		term := func(bit int) uint32 { return values[1<<bit] - values[0] }
		for bit, width := 0, 0; bit < bits.Len(63); bit += width {
			for width = 1; bit+width < bits.Len(63) && term(bit+width) == term(bit)<<width; {
				width++
			}
			if term(bit) != 0 {
				s.Emit("v_bfe_u32 %v, %v, %d, %d", field, lane, bit, width)
				s.Emit("s_mov_b32 %v, %#x", factor, term(bit))
				s.Emit("v_mad_i32_i24 %v, %v, %v, %[1]v", o, field, factor)
			}
		}
	})
	return o
}

// load reads LDS, a dword at a time.
func (s *speller) load(v *ir.Value) {
	access, ok := v.Aux.(*ir.Access)
	if !ok || v.Op != ir.Load || access.Space != ir.Shared || access.Size != 4 || !v.Args[ir.ArgBase].IsConst(0) {
		s.Refuse("softwave does not expand it")
	}
	address := s.vector(v.Args[ir.ArgLow])
	for i, result := range v.Results {
		if result != nil {
			s.made[result], s.lent[result] = s.VGPRs(1), true
			s.Emit("v_add_u32 %v, %d, %v", s.made[result], access.Offsets[i], address)
			s.Emit("ds_read_b32 %[1]v, %[1]v", s.made[result])
		}
	}
	s.done(v.Args[ir.ArgLow])
}

// spellings holds the instructions for operations on 32 bits. D is the result, and A, B and C are the arguments.
var spellings = map[ir.Op]string{
	ir.Add: "v_add_u32 D, A, B", ir.Sub: "v_sub_u32 D, A, B", ir.Mul: "v_mul_lo_u32 D, A, B",
	ir.And: "v_and_b32 D, A, B", ir.Or: "v_or_b32 D, A, B", ir.Xor: "v_xor_b32 D, A, B", ir.AndNot: "v_bfi_b32 D, B, 0, A",
	ir.Shl: "v_lshlrev_b32 D, B, A", ir.Shr: "v_lshrrev_b32 D, B, A", ir.Sar: "v_ashrrev_i32 D, B, A",
	ir.MinU: "v_min_u32 D, A, B", ir.MaxU: "v_max_u32 D, A, B", ir.MinS: "v_min_i32 D, A, B", ir.MaxS: "v_max_i32 D, A, B",
	ir.FAdd: "v_add_f32 D, A, B", ir.FSub: "v_sub_f32 D, A, B", ir.FMul: "v_mul_f32 D, A, B", ir.FMA: "v_fma_f32 D, A, B, C",
	ir.Select: "v_bfi_b32 D, A, B, C", ir.IntToFloat: "v_cvt_f32_i32 D, A",
	// In those that follow, T is a spare VGPR and M a spare mask.
	ir.Eq: "v_cmp_eq_u32 M, A, B; v_cndmask_b32 D, 0, -1, M", ir.LtS: "v_cmp_lt_i32 M, A, B; v_cndmask_b32 D, 0, -1, M",
	ir.LeU:  "v_cmp_le_u32 M, A, B; v_cndmask_b32 D, 0, -1, M",
	ir.FMin: "v_cmp_lt_f32 M, A, B; v_cndmask_b32 D, B, A, M", ir.FMax: "v_cmp_gt_f32 M, A, B; v_cndmask_b32 D, B, A, M",
	ir.FromHalf: "v_cvt_f32_f16 D, A", ir.Shuffle: "v_lshlrev_b32 T, 2, B; ds_bpermute_b32 D, T, A",
	ir.FloatToInt: "v_cvt_i32_f32 T, A; v_mov_b32 U, 0x4f000000; v_cmp_lt_f32 M, A, U; v_bfrev_b32 U, 1; v_cndmask_b32 D, U, T, M",
	// The conversions divide only by powers of two, infinity and NaN, whose fractions have exact reciprocals.
	ir.FDiv: "v_frexp_mant_f32 T, B; v_rcp_f32 T, T; v_frexp_exp_i32_f32 U, B; v_sub_u32 U, 0, U; v_mul_f32 T, 0.5, T; v_add_u32 U, 1, U; " +
		"v_ldexp_f32 U, A, U; v_mul_f32 D, U, T",
}

// wideSpellings holds those for 64 bits.
var wideSpellings = map[ir.Op]string{ir.FMA: "v_fma_f64 D, A, B, C", ir.FAdd: "v_add_f64 D, A, B", ir.FMul: "v_mul_f64 D, A, B"}

// relations names each ir.Relation as a comparison does.
var relations = strings.Fields("f lt eq le gt lg ge o u nge nlg ngt nle neq nlt tru")

func spelling(v *ir.Value) string {
	switch {
	case v.Op == ir.Widen:
		return "v_cvt_f64_f32 D, A"
	case v.Op == ir.Narrow:
		return "v_cvt_f32_f64 D, A"
	case v.Type == ir.I64:
		return wideSpellings[v.Op]
	case v.Op == ir.FCmp:
		return fmt.Sprintf("v_cmp_%s_f%d M, A, B; v_cndmask_b32 D, 0, -1, M", relations[v.Imm], v.Args[0].Type.Bits())
	case slices.ContainsFunc(v.Args, func(a *ir.Value) bool { return a.Type == ir.I64 }):
		return ""
	case v.Op == ir.FRound:
		return "v_" + [...]string{"rndne", "floor", "ceil", "trunc"}[v.Imm] + "_f32 D, A"
	case v.Op == ir.ToHalf && ir.Rounding(v.Imm) == ir.Nearest:
		return "v_cvt_f16_f32 D, A"
	}
	return spellings[v.Op]
}

// compute writes an operation. Unless it is given a register for the result, it takes one.
func (s *speller) compute(v *ir.Value, to isa.Operand) isa.Operand {
	args := make([]isa.Operand, len(v.Args))
	s.prepare(v.Args...)
	for i, a := range v.Args {
		if args[i] = s.value(a); v.Op == ir.Shuffle {
			args[i] = s.vector(a)
		}
	}
	if to.Kind == isa.None {
		to = s.VGPRs(int(v.Type))
	}
	text := spelling(v)
	switch {
	case v.Op == ir.Pack:
		s.copyTo(part(to, 0, 1), args[0])
		s.copyTo(part(to, 1, 1), args[1])
	case v.Type == ir.I64 && v.Op.Bitwise():
		for i := range 2 {
			s.spell(spellings[v.Op], part(to, i, 1), part(args[0], i, 1), part(args[1], i, 1))
		}
	case text == "":
		s.Refuse("softwave does not expand it in this mode")
	default:
		s.spell(text, to, args...)
	}
	s.done(v.Args...)
	return to
}

func (s *speller) spell(text string, to isa.Operand, args ...isa.Operand) {
	s.Lending(func() {
		names := []string{"D", to.String()}
		for i, a := range args {
			names = append(names, string(rune('A'+i)), a.String())
		}
		for _, spare := range []string{"T", "U"} {
			if strings.Contains(text, spare) {
				names = append(names, spare, s.VGPRs(1).String())
			}
		}
		if strings.Contains(text, "M") {
			names = append(names, "M", s.Mask().String())
		}
		for line := range strings.SplitSeq(strings.NewReplacer(names...).Replace(text), "; ") {
			s.Emit("%s", line)
		}
	})
}
