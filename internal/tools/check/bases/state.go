package bases

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// state is a wave's registers at one instruction. Those that it lacks are unknown.
type state struct {
	registers map[isa.Register]value
	depth     uint8 // how many branches on EXEC are open
}

// start is that of a kernel, whose first registers hold IDs and sizes.
func start() *state {
	const scalars, vectors = 32, 3
	s := &state{registers: map[isa.Register]value{}}
	for r := range isa.Register(scalars) {
		s.set(r, index)
	}
	for r := range isa.Register(vectors) {
		s.set(isa.RegVGPR+r, index)
	}
	return s
}

func (s *state) get(r isa.Register) value {
	if v, ok := s.registers[r]; ok {
		return v
	}
	return unknown
}

func (s *state) set(r isa.Register, v value) {
	if s.registers[r] = v; v == unknown {
		delete(s.registers, r)
	}
}

// join gives the state after two ways meet. Either may be nil.
func (s *state) join(other *state) *state {
	if s == nil || other == nil {
		return cmp.Or(s, other)
	}
	both := &state{map[isa.Register]value{}, min(s.depth, other.depth)}
	for r, v := range s.registers {
		both.set(r, either(v, other.get(r)))
	}
	return both
}

func (s *state) read(o isa.Operand) value {
	if o.Kind == isa.None || o.Kind == isa.Null || o.Kind == isa.InlineInt || o.Kind == isa.Literal {
		return value{constant: uint32(o.Value)}
	}
	if r, ok := o.Register(); ok {
		v := s.get(r)
		v.depth, v.mask, v.looped = 0, false, false
		return v
	}
	return unknown
}

func (s *state) address(op *cfg.Op) value {
	v := sum(sum(s.read(op.Addr), s.read(op.SOffset)), value{constant: uint32(op.Offset)})
	if op.Space != isa.BufferSpace { // there it is a descriptor
		v = sum(v, s.read(op.Base))
	}
	return v
}

func (s *state) step(op *cfg.Op) {
	if op.Flow == isa.Call {
		clear(s.registers)
		return
	}
	var results [2]value
	for i, half := 0, &op.Inst; half != nil; i, half = i+1, half.Pair {
		results[i] = s.result(op.PC, half)
	}
	s.followExec(op, &results[0])
	for _, w := range op.Writes {
		for r := w.First; r < w.End; r++ {
			if s.set(r, unknown); loadsNumbers(&op.Inst) {
				s.write(r, index)
			}
		}
	}
	for i, half := 0, &op.Inst; half != nil && op.Access == isa.NoAccess; i, half = i+1, half.Pair {
		if r, ok := half.Dst.Register(); ok && r != isa.RegEXEC && len(op.Writes) > 0 {
			s.write(r, results[i])
		}
	}
}

// loadsNumbers says whether an instruction loads from global memory, where no pointer into LDS or scratch is kept as an offset.
func loadsNumbers(in *isa.Inst) bool {
	return in.Access != isa.NoAccess && (in.Unit == isa.ScalarMemory || in.Format == isa.GLOBAL)
}

func (s *state) write(r isa.Register, v value) {
	if r >= isa.RegVGPR && v != unknown {
		v.depth = s.depth
	}
	s.set(r, v)
}

// followExec counts the branches on EXEC. Where one ends, a vector register that was written within it holds other values in other lanes.
// It is given the instruction's result, which may be a saved EXEC.
func (s *state) followExec(op *cfg.Op, result *value) {
	var saved value
	for _, o := range op.Src[:2] {
		if r, ok := o.Register(); ok && s.get(r).mask {
			saved = s.get(r)
		}
	}
	save := value{stride: 1, choice: true, mask: true, depth: s.depth}
	writes := slices.ContainsFunc(op.Writes, func(w isa.Use) bool { return w.Meet(isa.Span{First: isa.RegEXEC, End: isa.RegEXEC + 2}).Any() })
	switch name := strings.TrimSuffix(strings.TrimSuffix(op.Name, "_b32"), "_b64"); {
	case !writes && name == "s_mov" && op.Src[0].Kind == isa.EXEC:
		*result = save
	case !writes && saved.mask && (name == "s_xor" || name == "s_mov"):
		*result = saved
	case !writes, name == "s_andn2", name == "s_and_not1": // lanes leave a loop
	case name == "s_and_saveexec", name == "s_and", op.Unit == isa.VectorALU, name == "s_mov" && !saved.mask && op.Src[0].Kind == isa.SGPR:
		*result = save
		s.forget(s.depth + 1)
		s.depth = min(s.depth, 250) + 1
	case saved.mask && (name == "s_or" || name == "s_mov"):
		s.depth = saved.depth
		s.forget(s.depth + 1)
	default: // an else, or an end that cannot be matched
		s.forget(max(s.depth, 1))
		if saved.mask {
			*result = saved
		}
	}
}

// forget drops the vector registers that were written at a depth or below it.
func (s *state) forget(depth uint8) {
	maps.DeleteFunc(s.registers, func(r isa.Register, v value) bool { return r >= isa.RegVGPR && v.depth >= depth })
}

func (s *state) result(pc uint64, in *isa.Inst) value {
	f := formulas[in.Single]
	if in.Name == "s_getpc_b64" {
		return value{constant: uint32(pc) + uint32(in.Size), pc: true}
	} else if f == nil || in.SDWA || in.DPP != (isa.DPP{}) {
		return unknown
	}
	if in.Format == isa.SOPK {
		return f(value{constant: uint32(int16(in.Imm))}, s.read(in.Dst), value{})
	}
	return f(s.read(in.Src[0]), s.read(in.Src[1]), s.read(in.Src[2]))
}

// formulas are those of the instructions that compilers compute addresses with. An or adds bits that were clear.
var formulas = func() map[string]func(a, b, c value) value {
	all := map[string]func(a, b, c value) value{}
	def := func(names string, f func(a, b, c value) value) {
		for name := range strings.FieldsSeq(names) {
			all[name] = f
		}
	}
	def("s_mov_b32 s_mov_b64 s_movk_i32 v_mov_b32 v_mov_b64 v_readfirstlane_b32 v_accvgpr_read_b32 v_accvgpr_write_b32", func(a, _, _ value) value { return a })
	def("s_add_u32 s_add_i32 s_addk_i32 s_add_co_u32 s_add_co_i32 s_addk_co_i32 s_add_nc_u64 s_or_b32 v_add_u32 v_add_i32 v_add_co_u32 v_add_nc_u32 v_add_nc_i32 v_or_b32",
		func(a, b, _ value) value { return sum(a, b) })
	def("v_add3_u32 v_or3_b32", func(a, b, c value) value { return sum(sum(a, b), c) })
	def("s_sub_u32 s_sub_i32 s_sub_co_u32 s_sub_co_i32 s_sub_nc_u64 v_sub_u32 v_sub_co_u32 v_sub_nc_u32", func(a, b, _ value) value { return difference(a, b) })
	def("v_subrev_u32 v_subrev_co_u32 v_subrev_nc_u32", func(a, b, _ value) value { return difference(b, a) })
	def("s_mul_i32 s_mulk_i32 v_mul_lo_u32 v_mul_u32_u24 v_mul_i32_i24", func(a, b, _ value) value { return product(a, b) })
	def("v_mad_u32_u24 v_mad_i32_i24 v_mad_u64_u32 v_mad_i64_i32 v_mad_co_u64_u32 v_mad_co_i64_i32", func(a, b, c value) value { return sum(product(a, b), c) })
	def("s_lshl_b32 s_lshl_b64", func(a, b, _ value) value { return shifted(a, b) })
	def("v_lshlrev_b32 v_lshlrev_b64", func(a, b, _ value) value { return shifted(b, a) })
	def("v_lshl_add_u32 v_lshl_add_u64 v_lshl_or_b32", func(a, b, c value) value { return sum(shifted(a, b), c) })
	def("v_add_lshl_u32", func(a, b, c value) value { return shifted(sum(a, b), c) })
	for i, name := range strings.Fields("s_lshl1_add_u32 s_lshl2_add_u32 s_lshl3_add_u32 s_lshl4_add_u32") {
		def(name, func(a, b, _ value) value { return sum(product(a, value{constant: 2 << i}), b) })
	}
	def("s_and_b32 v_and_b32", func(a, b, _ value) value { return masked(a, b) })
	def("v_and_or_b32", func(a, b, c value) value { return sum(masked(a, b), c) })
	def("s_lshr_b32 v_lshrrev_b32 s_bfe_u32 v_bfe_u32 v_mbcnt_lo_u32_b32 v_mbcnt_hi_u32_b32", func(_, _, _ value) value { return index })
	def("s_cselect_b32 s_cselect_b64 v_cndmask_b32", func(a, b, _ value) value {
		v := either(a, b)
		v.choice = !v.rooted // the constant may be in either
		return v
	})
	return all
}()
