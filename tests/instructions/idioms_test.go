package instructions

import (
	"fmt"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// idiom is code that is lifted in a cheaper way once it is hot. It reads v0 to v3, and its results are in v4 to v7.
// The sequences for roots and quotients are those of clang 22, with other registers.
type idiom struct {
	name   string
	format *format // of its operands, which are between 1 and 2 while it warms up
	code   string
	// has and lacks are the operations and constants that its hot IR must and must not hold.
	has, lacks string
	// hard, if set, gives operands for v0 that are likely to show a difference.
	hard func() []uint64
	// hardware runs it with the cards' own arithmetic.
	hardware bool
}

const (
	rootOfFloat = `v_mul_f32 v8, 0x4f800000, v0; v_cmp_gt_f32 VCC, s20, v0; v_cndmask_b32 v8, v0, v8, VCC; v_sqrt_f32 v9, v8;
		ADD v10, -1, v9; v_fma_f32 v11, -v10, v9, v8; v_cmp_ge_f32 MASK, 0, v11; ADD v11, 1, v9; v_cndmask_b32 v10, v9, v10, MASK;
		v_fma_f32 v9, -v11, v9, v8; v_cmp_lt_f32 MASK, 0, v9; v_cndmask_b32 v9, v10, v11, MASK; v_mul_f32 v10, 0x37800000, v9;
		v_cndmask_b32 v9, v9, v10, VCC; v_cmp_class_f32 VCC, v8, v16; v_cndmask_b32 v4, v9, v8, VCC`
	rootOfDouble = `v_cmp_gt_f64 VCC, s[22:23], v[0:1]; v_cndmask_b32 v8, 0, v17, VCC; v_ldexp_f64 v[4:5], v[0:1], v8; v_rsq_f64 v[10:11], v[4:5];
		v_mul_f64 v[12:13], v[4:5], v[10:11]; v_mul_f64 v[10:11], v[10:11], 0.5; v_fma_f64 v[14:15], -v[10:11], v[12:13], 0.5;
		v_fma_f64 v[12:13], v[12:13], v[14:15], v[12:13]; v_fma_f64 v[8:9], -v[12:13], v[12:13], v[4:5];
		v_fma_f64 v[10:11], v[10:11], v[14:15], v[10:11]; v_fma_f64 v[12:13], v[8:9], v[10:11], v[12:13];
		v_fma_f64 v[14:15], -v[12:13], v[12:13], v[4:5]; v_fma_f64 v[12:13], v[14:15], v[10:11], v[12:13];
		v_cndmask_b32 v10, 0, v18, VCC; v_ldexp_f64 v[10:11], v[12:13], v10; v_cmp_class_f64 VCC, v[4:5], v16;
		v_cndmask_b32 v5, v11, v5, VCC; v_cndmask_b32 v4, v10, v4, VCC`
	twoQuotients = `v_div_scale_f32 v8, MASK, v1, v1, v0; v_div_scale_f32 v12, MASK, v3, v3, -v2; v_rcp_f32 v9, v8; v_rcp_f32 v13, v12;
		v_div_scale_f32 v10, VCC, v0, v1, v0; v_div_scale_f32 v14, MASK, -v2, v3, -v2;
		v_fma_f32 v11, -v8, v9, 1.0; v_fma_f32 v15, -v12, v13, 1.0; v_fmac_f32 v9, v11, v9; v_fmac_f32 v13, v15, v13;
		v_mul_f32 v11, v10, v9; v_mul_f32 v15, v14, v13; v_fma_f32 v4, -v8, v11, v10; v_fma_f32 v5, -v12, v15, v14;
		v_fmac_f32 v11, v4, v9; v_fmac_f32 v15, v5, v13; v_fma_f32 v8, -v8, v11, v10; v_fma_f32 v12, -v12, v15, v14;
		v_div_fmas_f32 v8, v8, v9, v11; MOVE VCC, MASK; v_div_fmas_f32 v12, v12, v13, v15;
		v_div_fixup_f32 v4, v8, v1, v0; v_div_fixup_f32 v5, v12, v3, -v2`
	quotientOfDoubles = `v_div_scale_f64 v[8:9], MASK, v[2:3], v[2:3], v[0:1]; v_rcp_f64 v[10:11], v[8:9];
		v_div_scale_f64 v[12:13], MASK, v[0:1], v[2:3], v[0:1]; v_cmp_gt_f64 VCC, s[22:23], v[0:1];
		v_fma_f64 v[14:15], -v[8:9], v[10:11], 1.0; v_fma_f64 v[10:11], v[10:11], v[14:15], v[10:11];
		v_fma_f64 v[14:15], -v[8:9], v[10:11], 1.0; v_fma_f64 v[10:11], v[10:11], v[14:15], v[10:11];
		v_mul_f64 v[14:15], v[12:13], v[10:11]; v_fma_f64 v[8:9], -v[8:9], v[14:15], v[12:13]; MOVE VCC, MASK;
		v_div_fmas_f64 v[8:9], v[8:9], v[10:11], v[14:15]; v_div_fixup_f64 v[4:5], v[8:9], v[2:3], v[0:1]`
)

var idioms = []idiom{
	{name: "root of f32", format: f32, code: rootOfFloat, has: "fsqrt", lacks: "fma fmul"},
	{name: "root of f64", format: f64, code: rootOfDouble, has: "fsqrt", lacks: "fma fmul fdiv", hard: rootsNearTies},
	{name: "root of f32 with another scale", format: f32, code: strings.Replace(rootOfFloat, "0x37800000", "0x37000000", 1), has: "fma"},
	{name: "root of f64 with another step", format: f64, code: strings.Replace(rootOfDouble, "v[12:13], 0.5", "v[12:13], 1.0", 1), has: "fma"},
	{name: "two quotients of f32", format: f32, code: twoQuotients, has: "fdiv", lacks: "fma patch"},
	{name: "quotient of f64", format: f64, code: quotientOfDoubles, has: "fdiv", lacks: "fma patch"},
	{name: "quotient of f64 with the cards' NaNs", format: f64, code: quotientOfDoubles, has: "fdiv", lacks: "fma patch", hardware: true},
	{name: "ldexp of f32", format: f32, code: "v_cvt_i32_f32 v8, v1; v_ldexp_f32 v4, v0, v8", has: "fmul", lacks: "mins fcmp"},
	{name: "ldexp of f64", format: f64, code: "v_cvt_i32_f64 v8, v[2:3]; v_ldexp_f64 v[4:5], v[0:1], v8", has: "fmul", lacks: "mins fcmp"},
	{name: "frexp of f32", format: f32, code: "v_frexp_mant_f32 v4, v0; v_frexp_exp_i32_f32 v5, v0", has: "require", lacks: "fmul"},
	{name: "frexp of f64", format: f64, code: "v_frexp_mant_f64 v[4:5], v[0:1]; v_frexp_exp_i32_f64 v6, v[0:1]", has: "require", lacks: "fmul"},
	{name: "unsigned", format: f32, code: "v_cvt_u32_f32 v4, v0", has: "ftoi", lacks: "fsub"},
	{name: "log", format: f32, code: "v_log_f32 v4, v0", has: "fma", lacks: "fcmp"},
	{name: "rsq of a scaled operand", format: f32, has: "fsqrt", lacks: "0x7f800000",
		code: "v_mul_f32 v8, 0x4b800000, v0; v_cmp_gt_f32 VCC, s20, v0; v_cndmask_b32 v8, v0, v8, VCC; v_rsq_f32 v4, v8"},
}

// rootsNearTies gives the f64 between 1 and 4 whose roots are nearest to halfway between two f64. Those are the x
// for which x * 2^106 differs by a small k from the square of an odd number of 54 bits. The last step of
// the compilers' sequence errs by less than 2^-103, so it could round wrongly only where k is below 32.
func rootsNearTies() (all []uint64) {
	for k := int64(-1023); k < 1024; k += 8 {
		root := uint64(1) // of k, modulo a power of two that grows
		for place := 3; place < 56; place++ {
			root += (root*root - uint64(k)) >> place & 1 << (place - 1)
		}
		for _, r := range []uint64{root, -root} {
			odd := new(big.Int).SetUint64(r%(1<<53) + 1<<53)
			if x, accuracy := odd.Sub(odd.Mul(odd, odd), big.NewInt(k)).Float64(); accuracy == big.Exact {
				all = append(all, math.Float64bits(x*0x1p-106))
			}
		}
	}
	return all
}

// TestIdioms checks that hot code is lifted in the cheaper way, and gives the bits that the interpreter gives for each instruction.
func TestIdioms(t *testing.T) {
	if len(testkit.Engines()) == 1 {
		t.Skip("this host has no compiler, so no code gets hot")
	}
	for _, target := range []isa.Target{{Arch: isa.GFX942, Lanes: 64}, {Arch: isa.GFX1100, Lanes: 32}} {
		for _, i := range idioms {
			for partial, lanes := range []string{"all lanes", "some lanes"} {
				t.Run(fmt.Sprintf("%v/%s/%s", target.Arch, i.name, lanes), func(t *testing.T) { i.check(t, target, partial) })
			}
		}
	}
}

// Hot code guesses that integer sums are too small to saturate.
func TestClampedProductsLeaveTheirShortCut(t *testing.T) {
	if len(testkit.Engines()) == 1 {
		t.Skip("this host has no compiler, so no code gets hot")
	}
	var code string
	for n := 8; n < 16; n++ {
		code += fmt.Sprintf("v_mov_b32 v%d, v0; ", n)
	}
	code += strings.Repeat("v_wmma_i32_16x16x16_iu8 v[8:15], v[0:3], v[0:3], v[8:15] neg_lo:[1,1,0] clamp; ", 2) + "v_mov_b32 v4, v8; v_mov_b32 v5, v15"
	idiom{format: f32, code: code, has: "require matmul"}.check(t, isa.Target{Arch: isa.GFX1100, Lanes: 32}, 0)
}

func (i idiom) check(t *testing.T, target isa.Target, partial int) {
	dump := t.TempDir()
	r := newRig(t, target, engine.Options{Heat: 2, Dump: dump, Hardware: i.hardware})
	words := []string{"VCC", "vcc", "MASK", "s[24:25]", "MOVE", "s_mov_b64", "ADD", "v_add_u32"}
	if target.Lanes == 32 {
		words = []string{"VCC", "vcc_lo", "MASK", "s24", "MOVE", "s_mov_b32", "ADD", "v_add_nc_u32"}
	}
	code, err := r.assemble(strings.NewReplacer(words...).Replace(i.code + "; MOVE VCC, 0; MOVE MASK, 0" + clearing(8, 15)))
	r.must(err)
	pc, dwords := r.install(code), i.format.bits/32
	run := func(prepare func(w *wave, lane int)) {
		w := r.newWave(memoryFrame, pc, partial)
		w.s[20], w.s[22], w.s[23] = 0x0f800000, 0, 0x10000000
		for lane := range w.Lanes {
			w.v[16][lane], w.v[17][lane], w.v[18][lane] = 0x260, 0x100, 0xffffff80
			prepare(w, lane)
		}
		want, err := r.run("interp", memoryFrame, w)
		r.must(err)
		for _, backend := range testkit.Engines()[1:] {
			got, err := r.run(backend, memoryFrame, w)
			r.must(err)
			if d := want.difference(got); d != "" {
				t.Fatalf("on %s: %s; it had %s", backend, d, describeInputs(w, &isa.Inst{Src: [5]isa.Operand{vgpr(0, 2), vgpr(2, 2)}}, d))
			}
		}
	}
	ordinary := func(w *wave, lane int) {
		for n := 0; n < 4; n += dwords {
			w.set(vgpr(n, dwords), lane, i.format.encode(1+r.random.Float64()))
		}
	}
	for range 8 {
		run(ordinary)
	}
	i.checkIR(t, dump, pc)

	// Waves with one odd operand at a time find the ends of what has been guessed.
	for _, x := range edgesOf(i.format) {
		for n := 0; n < 4; n += 2 {
			run(func(w *wave, lane int) {
				if ordinary(w, lane); lane < 8 {
					w.set(vgpr(n*dwords/2, dwords), lane, x)
				}
			})
			for range 8 { // so that the guesses stay
				run(ordinary)
			}
		}
	}
	for range 20 {
		run(func(*wave, int) {})
	}
	if i.hard != nil {
		for hard := i.hard(); len(hard) > 0; hard = hard[min(len(hard), r.Lanes):] {
			run(func(w *wave, lane int) { w.set(vgpr(0, dwords), lane, hard[lane%len(hard)]) })
		}
	}
}

// edgesOf gives floats at the ends of a format's range, and those whose values are the ends of its exponents and of integers.
func edgesOf(f *format) []uint64 {
	infinity, bias := f.encode(math.Inf(1)), float64(f.bias)
	all := []uint64{1, 1<<f.fraction - 1, 1 << f.fraction, infinity - 1, infinity + 1, infinity | 1<<(f.fraction-1) | 1<<(f.bits-1)}
	for _, x := range []float64{0, math.Copysign(0, -1), -0.5, -1, math.Inf(1), math.Inf(-1), bias, bias + 1, 1 - bias, -bias, 1 << 31, 1 << 32} {
		all = append(all, f.encode(x))
	}
	return all
}

// checkIR looks at the last IR of the hot code that starts at pc.
func (i idiom) checkIR(t *testing.T, dump string, pc uint64) {
	files, _ := filepath.Glob(fmt.Sprintf("%s/*-%x.ir", dump, pc))
	var hot string
	for _, file := range files {
		if text := string(testkit.Must[[]byte](t)(os.ReadFile(file))); strings.Contains(text, "_hot") {
			hot = text[strings.LastIndex(text, "# after"):]
		}
	}
	for want, operations := range map[bool]string{true: i.has, false: i.lacks} {
		for operation := range strings.FieldsSeq(operations) {
			if regexp.MustCompile(`\b`+operation+`\b`).MatchString(hot) != want {
				t.Fatalf("the hot IR holds %s: got %v, want %v\n%s", operation, !want, want, hot)
			}
		}
	}
}
