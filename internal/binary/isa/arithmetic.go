package isa

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Precision is the size of the floats that an instruction computes with.
type Precision uint8

// The precisions. Half includes bf16, and Single includes xf32.
const (
	OtherPrecision Precision = iota // integers, and floats of eight bits or fewer
	Half
	Single
	Double
)

// These match a mnemonic, or the type of a product's factors.
var precisions = rules[Precision]{
	{Single, "v_fma_mix* v_mad_mix*"}, // whatever their operands are
	{Half, "*f16"},
	{Single, "*f32"},
	{Double, "*f64"},
}

// A multiply-add is two operations, and a packed instruction does each twice. Comparisons, conversions,
// minima and maxima are none.
var flops = rules[uint8]{
	{4, "v_dot2* v_pk_fma*"},
	{2, "v_fma* v_mad* v_mac_* v_div_fmas_* v_pk_add_* v_pk_mul_*"},
	{1, "v_add_* v_sub_* v_subrev_* v_mul_* v_rcp_* v_rsq_* v_sqrt_* v_exp_* v_log_* v_sin_* v_cos_* v_tanh_* v_s_*"},
}

// Product describes a matrix instruction, which adds the product of an M×K and a K×N matrix to an M×N one.
type Product struct {
	M, N, K int
	Blocks  int // how many such products it makes at once
	Sparse  bool
	Scaled  bool
	// These are types as the mnemonic has them, such as f32, iu8 or f8f6f4.
	Sum     string
	Factors [2]string
}

// Operations counts the multiplications and additions of the whole wave, as if no factor were sparse.
func (p *Product) Operations() int { return 2 * p.M * p.N * p.K * p.Blocks }

const products patterns = "v_mfma_*x* v_smfmac_* v_wmma_*x* v_swmmac_*"

// productName matches the family, the scaling, the sum's type, M, N, K, the type of A, and that of B if it differs.
var productName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^v_([a-z]+)(_scale|_scale16)?_([a-z0-9]+)_(\d+)x(\d+)x(\d+)(?:_\d+b)?_?([a-z0-9]+)(?:_(fp8|bf8)|_1k)?$`)
})

func (x *Facts) findArithmetic(f *form) {
	if products.match(f.name) {
		x.Product = productOf(f)
		x.Precision = precisions.of(x.Product.Factors[0])
	} else if precision, n := precisions.of(x.Single), flops.of(x.Single); precision != OtherPrecision && n != 0 {
		x.Precision, x.Flops = precision, n
	}
}

func productOf(f *form) *Product {
	part := productName().FindStringSubmatch(f.name)
	number := func(s string) int {
		n, _ := strconv.Atoi(s) // the pattern admits digits only
		return n
	}
	p := &Product{
		M: number(part[4]), N: number(part[5]), K: number(part[6]), Blocks: 1,
		Sparse: strings.HasPrefix(part[1], "s"), Scaled: part[2] != "",
		Sum: part[3], Factors: [2]string{part[7], cmp.Or(part[8], part[7])},
	}
	if part[1] == "mfma" { // it has as many blocks as fill its destination
		if p.Blocks = int(f.slots[0].dwords) * 64 / (p.M * p.N); p.Sum == "f64" {
			p.Blocks /= 2
		}
	}
	return p
}
