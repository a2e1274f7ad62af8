package isa

// The passes of matrix instructions, as LLVM's scheduling models give them (SISchedule.td).
var (
	firstPasses = rules[int]{
		{4, "*_f64_4x4x*"},
		{2, "*_4x4x*"},
		{8, "*_16x16x*"},
		{16, "*"},
	}
	laterPasses = rules[int]{
		{4, "*_f64_4x4x*"},
		{2, "*_4x4x*"},
		{8, "v_mfma_*_16x16x[14]_*"},
		{4, "*_16x16x*"},
		{16, "v_mfma_*_32x32x[12]_* v_mfma_*_32x32x4_2b_*"},
		{8, "*"},
	}
	wavePasses = rules[int]{
		{16, "*_iu8 *_iu4 *_16x16x4_f32"},
		{8, "*"},
	}
)

// Passes counts the steps in which the matrix unit of CDNA or gfx1250 carries out a Product.
func (in *Inst) Passes() int {
	const firstNarrowFormat = 2 // those before it have eight bits
	mixed := in.Product.Factors[0] == "f8f6f4"
	switch {
	case in.arch.Has(Coexecution):
		if mixed && min(in.Matrix.Format[0], in.Matrix.Format[1]) < firstNarrowFormat {
			return 2 * wavePasses.of(in.Name)
		}
		return wavePasses.of(in.Name)
	case !in.arch.Has(gfx94x):
		return firstPasses.of(in.Name)
	case mixed && min(in.CBSZ, in.BLGP) < firstNarrowFormat, in.arch == GFX950 && in.Precision == Double && in.Product.M == 16:
		return 2 * laterPasses.of(in.Name)
	}
	return laterPasses.of(in.Name)
}

// Narrow reports whether a product's factors have fewer than 32 bits. From gfx942 on, those have a unit of their own, which AMD calls XDL.
func (p *Product) Narrow() bool { return p.Factors[0] != "f32" && p.Factors[0] != "f64" }
