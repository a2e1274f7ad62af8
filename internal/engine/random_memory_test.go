package engine

import (
	"fmt"
	"slices"
)

// This file makes the accesses of random programs.

// index puts a number below 80 in v22, or below 208 if there is room. As a rule the lanes are in some pattern.
func (g *generator) index(s scope, room bool) []byte {
	var code []byte
	switch kind := g.IntN(10); {
	case kind == 0:
		code = g.line("v_lshrrev_b32 v22, %d, v21", g.IntN(7))
	case kind == 1:
		code = g.line("v_and_b32 v22, %d, v21", 1<<g.IntN(6)-1)
	case kind == 2:
		code = g.line("v_xor_b32 v22, %d, v21", g.IntN(16))
	case kind == 3:
		code = pick(g, g.line("v_max_u32 v22, 19, v21"), g.line("v_sub_nc_u32 v22, 63, v21"), g.line("v_mov_b32 v22, 5"))
	case kind == 4:
		code = g.line("v_and_b32 v22, 63, v%d", g.vector())
	case kind == 5 && room:
		code = g.line("v_mul_u32_u24 v22, %d, v21", 2+g.IntN(2))
	default:
		code = g.line("v_mov_b32 v22, v21")
	}
	switch kind := g.IntN(6); {
	case kind == 0:
		return append(code, g.line("s_and_b32 s42, s%d, 7; v_add_nc_u32 v22, s42, v22", pick(g, 47, g.scalar()))...)
	case kind <= 3 && s.scalars != nil:
		return append(code, g.line("s_and_b32 s42, s%d, 15; v_add_nc_u32 v22, s42, v22", 72+pick(g, s.scalars...))...)
	case kind <= 4 && s.vectors != nil:
		return append(code, g.line("v_and_b32 v26, 15, v%d; v_add_nc_u32 v22, v26, v22", 28+pick(g, s.vectors...))...)
	}
	return code
}

// address puts in a pair of vector registers the address of the wave's area, plus v22 shifted left.
func (g *generator) address(first, shift int) []byte {
	switch pair, kind := registers("v", first, 2), g.IntN(3); {
	case kind == 0:
		return g.line("v_mad_u64_u32 %s, VCC, v22, %d, s[44:45]", pair, 1<<shift)
	case kind == 1 && g.Arch.Generation() == 9:
		return g.line("v_lshl_add_u64 %s, v[22:23], %d, s[44:45]", pair, shift)
	}
	return g.line("v_lshlrev_b64 v[26:27], %d, v[22:23]; v_mov_b32 v%[3]d, s45; v_add_co_u32 v%[2]d, VCC, s44, v26; v_add_co_ci_u32 v%[3]d, VCC, v27, v%[3]d, VCC", shift, first, first+1)
}

// transfer is the part of a load or a store that does not depend on where it goes.
type transfer struct {
	name  string // such as load_b64
	data  string
	shift int // of its size
	store bool
}

func (g *generator) transfer() transfer {
	shift := pick(g, 0, 1, 2, 2, 2, 3, 4)
	dwords := max(1<<shift/4, 1)
	data := registers("v", g.vector()&-dwords, dwords)
	if g.oneIn(2) {
		return transfer{fmt.Sprint("store_b", 8<<shift), data, shift, true}
	}
	return transfer{"load_" + []string{"u8", "i16", "b32", "b64", "b128"}[shift], data, shift, false}
}

// at gives the operands of a transfer, with its vector address.
func (t transfer) at(address string) string {
	if t.store {
		return t.name + " " + address + ", " + t.data
	}
	return t.name + " " + t.data + ", " + address
}

// access is a load or a store in one of the wave's areas, where they often overlap.
func (g *generator) access(s scope) *piece {
	t := g.transfer()
	index, offset := g.index(s, t.shift < 3), pick(g, 0, 0, 1, 2, 15)<<t.shift
	scale, shared := g.line("v_lshlrev_b32 v22, %d, v22", t.shift), g.line("v_lshl_add_u32 v22, v22, %d, s54", t.shift)
	switch kind := g.IntN(10); {
	case kind == 0 && t.shift == 2:
		pair := g.line("ds_load_2addr_b32 %s, v22 offset1:%d", registers("v", g.vector()&^1, 2), 1+g.IntN(64))
		if t.store {
			pair = g.line("ds_store_2addr_b32 v22, %s, v%d offset1:%d", t.data, g.vector(), pick(g, 1, 64))
		}
		return plain(index, shared, pair).using(usesSharedArea)
	case kind < 4:
		return plain(index, shared, g.line("ds_%s offset:%d", t.at("v22"), offset)).using(usesSharedArea)
	case kind < 6:
		return plain(index, scale, g.line("global_%s, s[44:45] offset:%d", t.at("v22"), offset))
	case kind < 8:
		return plain(index, g.address(24, t.shift), g.throughPointer(t, 24, offset))
	}
	return plain(index, scale, g.line("s_movk_i32 s42, %d", pick(g, 0, 0, 32)), g.line("buffer_%s %s, v22, s[48:51], s42 offen offset:%d", t.name, t.data, offset))
}

func (g *generator) throughPointer(t transfer, first, offset int) []byte {
	if g.oneIn(4) {
		return g.line("flat_%s offset:%d", t.at(registers("v", first, 2)), offset)
	}
	return g.line("global_%s, off offset:%d", t.at(registers("v", first, 2)), offset)
}

// walk is an access through a pointer that a loop advances.
func (g *generator) walk(s scope) *piece {
	if s.pointers == nil {
		return nil
	}
	t, depth, offset := g.transfer(), pick(g, s.pointers...), pick(g, 0, 0, 16, 64)
	if g.oneIn(4) {
		return plain(g.line("v_lshlrev_b32 v22, %d, v21", t.shift), g.line("global_%s, %s offset:%d", t.at("v22"), registers("s", 76+2*depth, 2), offset))
	}
	return plain(g.throughPointer(t, 32+2*depth, offset))
}

// scalarLoad reads the constants of the group, or those of the first.
func (g *generator) scalarLoad(s scope) *piece {
	dwords, from := pick(g, 1, 1, 2, 4), g.scalar()
	if s.scalars != nil && !g.oneIn(4) {
		from = 72 + pick(g, s.scalars...)
	}
	load := fmt.Sprintf("s_load_b%d %s", 32*dwords, registers("s", g.scalar()&-dwords, dwords))
	offset := g.line("s_and_b32 s42, s%d, 15; s_lshl_b32 s42, s42, 4", from)
	switch g.IntN(3) {
	case 0:
		return plain(g.line("%s, s[84:85], %d", load, constantsAt+16*g.IntN(4)))
	case 1:
		return plain(offset, g.line("%s, s[52:53], s42", load))
	}
	return plain(offset, g.line("s_add_u32 s42, s52, s42; s_addc_u32 s43, s53, 0; %s, s[42:43], 16", load))
}

// private is an access to scratch.
func (g *generator) private(name, data string, address, offset int) []byte {
	if g.Arch.Generation() == 10 {
		return g.line("buffer_%s %s, v%d, s[88:91], s92 offen offset:%d", name, data, address, offset)
	}
	return g.line("scratch_%s, off offset:%d", transfer{name: name, data: data, store: name[0] == 's'}.at(fmt.Sprint("v", address)), offset)
}

func (g *generator) scratch(s scope) *piece {
	t := g.transfer()
	return plain(g.index(s, true), g.line("v_lshlrev_b32 v22, %d, v22; v_and_b32 v22, %d, v22", t.shift, privateBytes/2-1),
		g.private(t.name, t.data, 22, pick(g, 0, 16, privateBytes/2))).using(usesScratch)
}

// atomic updates the wave's areas, or counters that others update in the same way.
func (g *generator) atomic(s scope) *piece {
	ops := []string{"add%s_u32", "max%s_u32", "min%s_i32", "xor%s_b32"}
	which, data, result := g.IntN(len(ops)), g.vector(), g.vector()
	op, index := fmt.Sprintf(ops[which], ""), g.index(s, true)
	counter := slices.Concat(index, g.line("v_and_b32 v22, 31, v22; v_lshlrev_b32 v22, 2, v22"))
	switch g.IntN(6) {
	case 0:
		return plain(counter, g.line("ds_%s v22, v%d offset:%d", op, data, sharedCountersAt+128*which)).using(usesSharedRest)
	case 1:
		return plain(counter, g.line("v_add_nc_u32 v22, %d, v22", countersAt+128*which), g.line("global_atomic_%s v22, v%d, %s", op, data, pick(g, "s[40:41]", "s[84:85]")))
	case 2:
		return plain(index, g.line("v_lshl_add_u32 v22, v22, 2, s54; ds_%s v%d, v22, v%d", fmt.Sprintf(ops[which], "_rtn"), result, data)).using(usesSharedArea)
	case 3:
		return plain(index, g.line("v_lshl_add_u32 v22, v22, 2, s54; ds_%s v22, v%d", op, data)).using(usesSharedArea)
	case 4:
		return plain(index, g.address(24, 2), g.line("global_atomic_%s v[24:25], v%d, off", op, data))
	}
	returns := map[int]string{9: "sc0", 10: "glc", 11: "glc", 12: "th:TH_ATOMIC_RETURN"}[int(g.Arch.Generation())]
	return plain(index, g.line("v_lshlrev_b32 v22, 2, v22; global_atomic_%s v%d, v22, v%d, s[44:45] %s", op, result, data, returns))
}
