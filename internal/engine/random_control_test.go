package engine

import "slices"

// This file makes the loops, branches and barriers of random programs.

// scope is where a piece stands.
type scope struct {
	depth    int
	together bool  // all of the group's waves come here, equally often
	runs     int   // at most how often
	scalars  []int // the depths of the enclosing loops that count in a scalar register
	vectors  []int // and of those that count in a vector register
	pointers []int // and of those that advance pointers
}

const (
	// maxRuns bounds scope.runs.
	maxRuns = 48
	// maxWalk is how far a loop's pointer may get from where it starts.
	maxWalk = 1024
)

func (g *generator) sequence(s scope, most int) (pieces []*piece) {
	const few = 6
	if g.small {
		most = min(s.depth+1, 3)
	}
	for n := 1 + g.IntN(most); len(pieces) < n && (!g.small || g.pieces < few || len(pieces) == 0); {
		g.pieces++
		if p := pick(g, g.kinds...)(g, s); p != nil {
			pieces = append(pieces, p)
		}
	}
	return pieces
}

// inside makes the body of a structure.
func (g *generator) inside(s scope) []*piece {
	s.depth++
	return g.sequence(s, 8-2*min(s.depth, 3)+1)
}

// trips picks a mask that bounds a loop's count, which is at most one more. It is 0 if there is no room for a loop.
func (g *generator) trips(s *scope) int {
	most := pick(g, 1, 3, 3, 7, 7, 15)
	for most > 0 && (s.runs*(most+1) > maxRuns || g.small && s.runs*(most+1) > maxRuns/4) {
		most /= 2
	}
	s.runs *= most + 1
	return most
}

// pointers may give a loop a vector and a scalar pointer into the wave's area: how they start, and how they advance.
func (g *generator) pointers(s *scope) (first, next []byte) {
	if g.oneIn(3) {
		return nil, nil
	}
	s.pointers = append(slices.Clip(s.pointers), s.depth)
	v, step := 32+2*s.depth, pick(g, 4, 16, 16, 64, -16, -64)
	first = slices.Concat(g.line("v_lshlrev_b32 v22, %d, v21; v_add_nc_u32 v22, %d, v22", pick(g, 0, 1, 2, 2, 3, 4), maxWalk+pick(g, 0, 512, 896)), g.address(v, 0))
	if g.wild { // any lane may come to use it
		first = slices.Concat(g.line("s_or_saveexec_mask %s, -1", g.mask(42)), first, g.line("s_mov_mask EXEC, %s", g.mask(42)))
	}
	first = append(first, g.line("s_add_u32 s%d, s44, %d; s_addc_u32 s%d, s45, 0", 76+2*s.depth, maxWalk+pick(g, 0, 896), 77+2*s.depth)...)
	next = g.line("v_add_co_u32 v%d, VCC, %d, v%[1]d; v_add_co_ci_u32 v%[3]d, VCC, %[4]d, v%[3]d, VCC", v, step, v+1, step>>31)
	if g.Arch.Generation() == 9 && step >= -16 && g.oneIn(2) {
		next = g.line("v_lshl_add_u64 %s, %[1]s, 0, %d", registers("v", v, 2), step)
	}
	return first, append(next, g.line("s_add_u32 s%d, s%[1]d, %d; s_addc_u32 s%d, s%[3]d, %d", 76+2*s.depth, step, 77+2*s.depth, step>>31)...)
}

func (g *generator) uniformLoop(s scope) *piece {
	most, counter := g.trips(&s), 72+s.depth
	if most == 0 || s.depth == maxDepth {
		return nil
	}
	var count []byte
	switch g.IntN(5) {
	case 0:
		count = g.line("s_and_b32 s%d, s47, %d", counter, most)
	case 1:
		count = g.line("s_load_b32 s42, s[52:53], %d; s_and_b32 s%d, s42, %d", 4*g.IntN(4), counter, most)
	case 2:
		count, s.together = g.line("s_and_b32 s%d, s%d, %d", counter, g.scalar(), most), false
	default:
		count = g.line("s_mov_b32 s%d, %d", counter, most)
	}
	s.scalars = append(slices.Clip(s.scalars), s.depth)
	first, next := g.pointers(&s)
	test, form := g.line("s_sub_u32 s%d, s%[1]d, 1; s_cmp_lt_i32 s%[1]d, 0", counter), g.IntN(4)
	p := &piece{code: slices.Concat(count, first), bodies: [][]*piece{g.inside(s)}}
	p.join = func(b [][]byte) []byte { return g.repeat(slices.Concat(b[0], next, test), "s_cbranch_scc0") }
	switch form {
	case 0: // tested at the top
		p.join = func(b [][]byte) []byte {
			return g.repeat(slices.Concat(test, g.line("s_cbranch_scc1 %d", (len(b[0])+len(next))/4+1), b[0], next), "s_branch")
		}
	case 1: // with a second way out
		s.together = false
		leave := g.line("s_bitcmp1_b32 s%d, %d", g.scalar(), g.IntN(3))
		p.bodies = [][]*piece{g.inside(s), g.inside(s)}
		p.join = func(b [][]byte) []byte {
			rest := slices.Concat(b[1], next, test)
			return g.repeat(slices.Concat(b[0], leave, g.line("s_cbranch_scc1 %d", len(rest)/4+1), rest), "s_cbranch_scc0")
		}
	}
	return p
}

// divergentLoop is one that lanes leave at different times.
func (g *generator) divergentLoop(s scope) *piece {
	most, counter := g.trips(&s), 28+s.depth
	if most == 0 || s.depth == maxDepth {
		return nil
	}
	before, other := g.mask(56+2*s.depth), g.mask(64+2*s.depth)
	s.together, s.vectors = false, append(slices.Clip(s.vectors), s.depth)
	first, next := g.pointers(&s)
	count := pick(g, g.line("v_and_b32 v%d, %d, v%d", counter, most, g.vector()), g.line("v_and_b32 v%d, %d, v21", counter, most),
		g.line("v_lshrrev_b32 v%d, 3, v19; v_and_b32 v%[1]d, %d, v%[1]d", counter, most), g.line("v_mov_b32 v%d, %d", counter, most))
	enter, top := g.line("s_mov_mask %s, EXEC", before), []byte(nil)
	next = append(next, g.line("v_add_nc_u32 v%d, -1, v%[1]d", counter)...)
	switch {
	case g.wild:
		top = g.line("s_mov_mask %s, EXEC", other)
		next = slices.Concat(g.line("s_mov_mask EXEC, %s", other), next, g.line("v_cmp_le_i32 VCC, 0, v%d; s_and_mask EXEC, EXEC, VCC", counter))
	case g.oneIn(4):
		next = append(next, g.line("v_cmp_le_i32 VCC, 0, v%d; s_and_mask EXEC, EXEC, VCC", counter)...)
	case g.oneIn(3) && s.depth+1 < maxDepth:
		return g.breakingLoop(s, slices.Concat(count, first), next)
	default: // LLVM gathers the lanes that have left
		enter, before = g.line("s_mov_mask %s, 0", other), other
		if g.oneIn(3) {
			next = slices.Concat(next, g.condition(), g.line("s_or_mask %s, VCC, %[1]s", other))
		}
		next = append(next, g.line("v_cmp_gt_i32 VCC, 0, v%d; s_or_mask %s, VCC, %[2]s; s_and_not1_mask EXEC, EXEC, %[2]s", counter, other)...)
	}
	return &piece{code: slices.Concat(count, first), bodies: [][]*piece{g.inside(s)}, join: func(b [][]byte) []byte {
		return slices.Concat(enter, g.repeat(slices.Concat(top, b[0], next), "s_cbranch_execnz"), g.line("s_or_mask EXEC, EXEC, %s", before))
	}}
}

// breakingLoop is one that lanes may also leave in the middle. They wait for the end of the round, with a flag that LLVM keeps in one of two ways.
func (g *generator) breakingLoop(s scope, first, next []byte) *piece {
	left, saved, flag, inner := g.mask(64+2*s.depth), g.mask(56+2*s.depth), g.mask(66+2*s.depth), s
	inner.depth++ // so that nothing in the bodies uses the flag
	raise, lower := g.line("s_mov_mask %s, -1", flag), g.line("s_or_not1_mask %s, VCC, EXEC", flag)
	if g.oneIn(2) {
		raise, lower = g.line("s_or_mask %s, %[1]s, EXEC", flag), g.line("s_and_not1_mask %s, %[1]s, EXEC; s_or_mask %[1]s, %[1]s, VCC", flag)
	}
	stays, skips := g.condition(), !g.oneIn(4)
	next = slices.Concat(next, g.line("v_cmp_gt_i32 VCC, 0, v%d", 28+s.depth), lower)
	return &piece{code: first, bodies: [][]*piece{g.inside(inner), g.inside(inner)}, join: func(b [][]byte) []byte {
		rest := slices.Concat(b[1], next)
		if skips {
			rest = g.skip("s_cbranch_execz", rest)
		}
		round := slices.Concat(b[0], stays, raise, g.line("s_and_saveexec_mask %s, VCC", saved), rest,
			g.line("s_or_mask EXEC, EXEC, %s; s_and_mask %[1]s, EXEC, %s; s_or_mask %s, %[1]s, %[3]s; s_and_not1_mask EXEC, EXEC, %[3]s", saved, flag, left))
		return slices.Concat(g.line("s_mov_mask %s, 0", left), g.repeat(round, "s_cbranch_execnz"), g.line("s_or_mask EXEC, EXEC, %s", left))
	}}
}

// condition sets VCC, for active lanes only. Some hold for all lanes, or none, until a later group.
func (g *generator) condition() []byte {
	switch g.IntN(5) {
	case 0:
		return g.line("v_cmp_%s_u32 VCC, %d, v%d", pick(g, "gt", "le", "eq", "ne"), pick(g, 0, 1, 16, 17, 32, 64), pick(g, 19, 21))
	case 1:
		return g.line("v_lshl_add_u32 v22, s47, 6, v21; v_cmp_%s_u32 VCC, %d, v22", pick(g, "gt", "le"), 100*g.IntN(12))
	case 2:
		return g.line("v_and_b32 v22, %d, v%d; v_cmp_%s_u32 VCC, 0, v22", pick(g, 1, 3, 63), pick(g, 21, g.vector()), pick(g, "eq", "ne"))
	case 3:
		return g.line("v_cmp_%s VCC, s%d, v%d", pick(g, "lt_u32", "ge_i32", "ne_u32"), g.scalar(), g.vector())
	}
	return g.line("v_cmp_%s VCC, v%d, v%d", pick(g, "lt_u32", "gt_i32", "lt_f32", "eq_u32"), g.vector(), g.vector())
}

// divergentBranch is an if, with or without an else.
func (g *generator) divergentBranch(s scope) *piece {
	if s.depth == maxDepth {
		return nil
	}
	s.together = false
	saved, skips := g.mask(56+2*s.depth), [2]bool{!g.oneIn(4), !g.oneIn(4)}
	p := &piece{code: g.condition(), bodies: [][]*piece{g.inside(s)}}
	if g.oneIn(3) {
		p.bodies = append(p.bodies, g.inside(s))
	}
	turn := pick(g, g.line("s_or_saveexec_mask %s, %[1]s; s_xor_mask EXEC, EXEC, %[1]s", saved), g.line("s_and_not1_saveexec_mask %s, %[1]s", saved))
	p.join = func(b [][]byte) []byte {
		for i := range b {
			if skips[i] {
				b[i] = g.skip("s_cbranch_execz", b[i])
			}
		}
		if len(b) == 2 {
			b[0] = slices.Concat(g.line("s_xor_mask %s, EXEC, %[1]s", saved), b[0], turn, b[1])
		}
		return slices.Concat(g.line("s_and_saveexec_mask %s, VCC", saved), b[0], g.line("s_or_mask EXEC, EXEC, %s", saved))
	}
	return p
}

func (g *generator) uniformBranch(s scope) *piece {
	if s.depth == maxDepth {
		return nil
	}
	p, branch := new(piece), pick(g, "s_cbranch_scc0", "s_cbranch_scc1")
	switch kind := g.IntN(5); {
	case kind == 0: // what changes once the code is hot
		p.code = g.line("s_cmp_%s_u32 s47, %d", pick(g, "lt", "eq"), g.IntN(g.launch.groups))
	case kind == 1 && s.scalars != nil:
		p.code = g.line("s_cmp_%s_u32 s%d, %d", pick(g, "lt", "eq"), 72+pick(g, s.scalars...), g.IntN(4))
	case kind == 2:
		p.code, s.together = g.line("s_bitcmp1_b32 s%d, %d", pick(g, 46, g.scalar()), g.IntN(2)), false
	case kind == 3:
		p.code, s.together, branch = g.condition(), false, pick(g, "s_cbranch_vccz", "s_cbranch_vccnz")
	default: // whatever was left in the flags
		s.together, branch = false, pick(g, branch, "s_cbranch_vccz", "s_cbranch_execz", "s_cbranch_execnz")
	}
	if p.bodies = [][]*piece{g.inside(s)}; g.oneIn(3) {
		p.bodies = append(p.bodies, g.inside(s))
	}
	p.join = func(b [][]byte) []byte {
		if len(b) == 1 {
			return g.skip(branch, b[0])
		}
		return append(g.skip(branch, append(b[0], g.line("s_branch %d", len(b[1])/4)...)), b[1]...)
	}
	return p
}

func (g *generator) maskChange(scope) *piece {
	if !g.wild {
		return nil
	}
	return plain(g.line("s_%s_mask EXEC, EXEC, %s", pick(g, "and", "or", "or", "and_not1", "xor"), g.mask(g.scalar()&^1)))
}

// meeting is a barrier, across which the waves as a rule exchange something.
func (g *generator) meeting(s scope) *piece {
	if !s.together {
		return nil
	}
	other := pick(g, g.line("v_xor_b32 v22, %d, v19", pick(g, 1, 32, 64, 127)), g.line("v_add_nc_u32 v22, %d, v19", pick(g, 1, 33, 64)),
		g.line("v_mov_b32 v22, %d", g.IntN(64)), g.line("v_mov_b32 v22, v%d", g.vector()))
	other = append(other, g.line("v_and_b32 v22, 255, v22; v_lshlrev_b32 v22, 2, v22")...)
	switch kind := g.IntN(4); {
	case kind == 0:
		return plain(g.line("v_lshlrev_b32 v22, 2, v19; ds_store_b32 v22, v%d offset:%d", g.vector(), sharedExchangeAt), g.barrier(),
			other, g.line("ds_load_b32 v%d, v22 offset:%d", g.vector(), sharedExchangeAt), g.barrier()).using(usesSharedRest)
	case kind == 1:
		point := g.line("v_add_nc_u32 v22, %d, v22", exchangeAt)
		return plain(g.line("v_lshlrev_b32 v22, 2, v19"), point, g.line("global_store_b32 v22, v%d, s[40:41]", g.vector()), g.barrier(),
			other, point, g.line("global_load_b32 v%d, v22, s[40:41]", g.vector()), g.barrier())
	case kind == 2 && s.pointers == nil: // each takes over the next one's areas
		return plain(g.barrier(), g.line("s_add_u32 s46, s46, 1; s_cmp_eq_u32 s46, %d; s_cselect_b32 s46, 0, s46", g.waves), g.findAreas())
	}
	return plain(g.barrier())
}
