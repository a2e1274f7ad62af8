package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// This file makes the instructions of random programs that touch only registers.

// pool has random encodings of all the arithmetic that a target supports. They are slow to find, so an era
// of consecutive seeds shares them. Each depends only on its era and its number.
type pool struct {
	*writer
	reference *Engine
	names     []string
	era       uint64
	made      [1024]instruction
}

const seedsInEra = 20000

type instruction struct {
	code       []byte
	writesEXEC bool
}

func newPool(w *writer, reference *Engine) *pool {
	p := &pool{writer: w, reference: reference}
	for _, m := range isa.Names(w.Arch) {
		examples := w.Examples(m.Name)
		if len(examples) == 0 || lift.Status(w.Target, m.Name, false).Status == "unsupported" {
			continue
		}
		f := examples[0].Format
		steers := slices.ContainsFunc([]string{"pc_", "rel", "gpr_idx", "sendmsg", "barrier", "alloc", "sleep"}, func(s string) bool { return strings.Contains(m.Name, s) })
		if (f <= isa.SOPC || f >= isa.VOP1 && f <= isa.VOPD) && !steers {
			p.names = append(p.names, m.Name)
		}
	}
	return p
}

func usable(in *isa.Inst) bool {
	for _, o := range append([]isa.Operand{in.Dst, in.SDst}, in.Src[:]...) {
		end := int(o.Index) + int(o.Dwords)
		switch o.Kind {
		case isa.VGPR:
			if end > usedVectors {
				return false
			}
		case isa.SGPR:
			if end > usedScalars {
				return false
			}
		case isa.None, isa.VCC, isa.EXEC, isa.Null, isa.InlineInt, isa.InlineFloat, isa.Literal:
		default:
			return false
		}
	}
	return in.Pair == nil || usable(in.Pair)
}

func (p *pool) find(r *rand.Rand) instruction {
	for {
		examples := p.Examples(p.names[r.IntN(len(p.names))])
		example := examples[r.IntN(len(examples))]
		code := append(example.Bytes(), make([]byte, 8)...)
		for range 40 {
			next, bit := slices.Clone(code), r.IntN(8*example.Size)
			next[bit/8] ^= 1 << (bit % 8)
			if in, err := isa.Decode(p.Target, next); err == nil && in.Name == example.Name && usable(&in) && in.DPP.Ctrl == example.DPP.Ctrl {
				code = next
			}
		}
		in, _ := isa.Decode(p.Target, code)
		if _, err := p.Assemble(p.Print(&in)); err != nil || !usable(&in) {
			continue
		}
		// The interpreter refuses a modifier that means nothing.
		if code = code[:in.Size]; runCode(p.t, p.reference, p.Target, slices.Concat(code, p.line("s_endpgm")), make([]byte, 1024)) == nil {
			return instruction{code, in.Dst.Kind == isa.EXEC || in.SDst.Kind == isa.EXEC || strings.Contains(in.Name, "exec") || strings.Contains(in.Name, "cmpx")}
		}
	}
}

// arithmetic is any instruction of the pool.
func (g *generator) arithmetic(scope) *piece {
	p, era := g.pool, g.seed/seedsInEra
	if p.era != era {
		p.era = era
		clear(p.made[:])
	}
	n := g.IntN(len(p.made))
	if p.made[n].code == nil {
		p.made[n] = p.find(rand.New(rand.NewPCG(era, uint64(n))))
	}
	if p.made[n].writesEXEC && !g.wild {
		return nil
	}
	return plain(p.made[n].code)
}

// common is an instruction of the kind that compilers mostly emit, and that the optimiser knows most about.
func (g *generator) common(s scope) *piece {
	to, source, uniform := g.vector(), g.vector(), g.scalar()
	switch g.IntN(6) {
	case 0, 1:
		source = to
	case 2:
		source = pick(g, 19, 21)
	}
	if s.scalars != nil && g.oneIn(3) {
		uniform = 72 + pick(g, s.scalars...)
	}
	first := pick(g, registers("v", g.vector(), 1), registers("v", g.vector(), 1), registers("s", uniform, 1), pick(g, "0", "1", "4", "-1"))
	switch g.IntN(12) {
	case 0:
		return plain(g.line("v_mov_b32 v%d, %s", to, first))
	case 1:
		return plain(g.condition(), g.line("v_cndmask_b32 v%d, v%d, v%d, VCC", to, g.vector(), source))
	case 2:
		return plain(g.line("v_add_co_u32 v%d, VCC, %s, v%[1]d", to&^1, first), g.line("v_add_co_ci_u32 v%d, VCC, 0, v%[1]d, VCC", to|1))
	case 3:
		return plain(g.line("v_mad_u64_u32 %s, VCC, v%d, %d, %[1]s", registers("v", to&^1, 2), source, pick(g, 1, 4, 12, -1)))
	case 4:
		return plain(g.line("s_%s s%d, s%d, %s", pick(g, "add_u32", "addc_u32", "mul_i32", "xor_b32", "lshl_b32", "min_u32", "cselect_b32"),
			g.scalar(), uniform, pick(g, "1", "3", "s47", "s5")))
	case 5:
		return plain(g.line("s_%s_mask %s, %s, %s", pick(g, "and", "or", "and_not1"), g.mask(g.scalar()&^1), pick(g, "VCC", "EXEC"), g.mask(g.scalar()&^1)))
	}
	op := pick(g, "add_nc_u32", "add_nc_u32", "sub_nc_u32", "xor_b32", "and_b32", "lshlrev_b32", "ashrrev_i32", "mul_lo_u32", "max_i32", "add_f32", "mul_f32", "fmac_f32")
	return plain(g.line("v_%s v%d, %s, v%d", op, to, first, source))
}

// shuffle lets lanes see each other.
func (g *generator) shuffle(s scope) *piece {
	to, from := g.vector(), g.vector()
	switch g.IntN(6) {
	case 0, 1:
		return plain(g.index(s, false), g.line("v_lshlrev_b32 v22, 2, v22; ds_%s_b32 v%d, v22, v%d", pick(g, "bpermute", "bpermute", "permute"), to, from))
	case 2:
		return plain(g.line("ds_swizzle_b32 v%d, v%d offset:%d", to, from, pick(g, 0x041f, 0x401f, 0x801b)))
	case 3:
		return plain(pick(g, g.line("v_readfirstlane_b32 s%d, v%d", g.scalar(), from), g.line("v_readlane_b32 s%d, v%d, %d", g.scalar(), from, pick(g, 0, 17, g.Lanes-1))))
	case 4:
		return plain(g.line("v_writelane_b32 v%d, s%d, %d", to, g.scalar(), pick(g, 0, 17, g.Lanes-1)))
	}
	return plain(g.line("v_mov_b32_dpp v%d, v%d %s row_mask:%s bank_mask:0xf%s", to, from,
		pick(g, "row_shr:1", "row_shl:4", "row_mirror", "quad_perm:[1,0,3,2]"), pick(g, "0xf", "0xa"), pick(g, "", " bound_ctrl:1")))
}

// library is a chain of float arithmetic as math libraries have it: with negated operands, and scaling for those that are tiny.
func (g *generator) library(scope) *piece {
	dwords, p := pick(g, 1, 1, 2), new(piece)
	register := func() string { return registers("v", g.vector()&-dwords, dwords) }
	to, kind := register(), fmt.Sprint("f", 32*dwords)
	if dwords == 1 && g.oneIn(2) {
		p.code = g.line("v_cmp_gt_f32 VCC, 0x800000, %s; v_mul_f32 v22, 0x4b800000, %[1]s; v_cndmask_b32 %[1]s, %[1]s, v22, VCC", to)
	}
	for range 2 + g.IntN(10) {
		next := g.line("v_add_%s %s, %s, -%[2]s", kind, to, register())
		switch g.IntN(8) {
		case 0:
			next = g.line("v_add_%s %s, -%[2]s, %s", kind, to, register())
		case 1:
			next = g.line("v_fma_%s %s, |%s|, -%s, 0.5", kind, register(), to, register())
		}
		p.code = slices.Concat(p.code, next)
	}
	return p
}
