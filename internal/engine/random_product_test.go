package engine

import "github.com/softwave-gpu/softwave/internal/binary/isa"

// This file makes the matrix products of random programs.

// productForm is a matrix instruction, and how many registers its sums and each of its factors take.
type productForm struct {
	name         string
	sums, factor int
}

var productForms = map[isa.Arch][]productForm{
	isa.GFX942: {
		{"v_mfma_f32_16x16x4_f32", 4, 1}, {"v_mfma_f32_16x16x16_f16", 4, 2}, {"v_mfma_f32_16x16x16_bf16", 4, 2},
		{"v_mfma_f32_16x16x32_fp8_bf8", 4, 2}, {"v_mfma_i32_16x16x32_i8", 4, 2}, {"v_mfma_f64_16x16x4_f64", 8, 2},
	},
	isa.GFX1100: {{"v_wmma_f32_16x16x16_f16", 8, 8}, {"v_wmma_i32_16x16x16_iu8", 8, 4}, {"v_wmma_i32_16x16x16_iu4", 8, 2}},
	isa.GFX1200: {{"v_wmma_f32_16x16x16_f16", 8, 4}, {"v_wmma_f32_16x16x16_fp8_fp8", 8, 2}, {"v_wmma_i32_16x16x16_iu8", 8, 2}},
}

// products adds to the sums in v0-7 several times, with factors from v8-15. Between those, as in a tiled product,
// factors are loaded and stored, and waves meet.
func (g *generator) products(s scope) *piece {
	forms := productForms[g.Arch]
	if forms == nil || s.runs > 8 {
		return nil
	}
	f := pick(g, forms...)
	factor := func(dwords int) string { return registers("v", 8+g.IntN(8)&-dwords, dwords) }
	var steps []*piece
	for range 2 + g.IntN(4) {
		sums := registers("v", g.IntN(8)&-f.sums, f.sums)
		steps = append(steps, plain(g.line("%s %s, %s, %s, %[2]s", f.name, sums, factor(f.factor), factor(f.factor))))
		t := pick(g, transfer{"load_b64", factor(2), 3, false}, transfer{"load_b128", factor(4), 4, false}, transfer{"store_b64", factor(2), 3, true})
		switch kind := g.IntN(8); {
		case kind < 4:
			steps = append(steps, plain(g.index(s, false), g.line("v_lshl_add_u32 v22, v22, %d, s54; ds_%s", t.shift, t.at("v22"))).using(usesSharedArea))
		case kind == 4 && s.together:
			steps = append(steps, plain(g.barrier()))
		case kind == 5:
			steps = append(steps, g.access(s))
		}
	}
	return &piece{bodies: [][]*piece{steps}}
}
