package instructions

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// This file tests `--arithmetic hardware` where the captures do not reach: on other targets, layouts, modifiers and EXEC masks.

func TestModelsKeepEachInstructionsMeaning(t *testing.T) {
	for _, arch := range isa.Archs() {
		for _, lanes := range arch.WaveSizes() {
			t.Run(fmt.Sprintf("%v-%d", arch, lanes), func(t *testing.T) {
				t.Parallel()
				r := newRig(t, isa.Target{Arch: arch, Lanes: lanes}, engine.Options{Hardware: true})
				for _, m := range isa.Names(arch) {
					if fast := lift.Status(r.Target, m.Name, false); fast.Status == "approximate" && fast != lift.Status(r.Target, m.Name, true) {
						r.checkMnemonic(m.Name, withCardsError(m.Name))
						r.expectEnginesAgree(&r.Examples(m.Name)[0])
					}
				}
				if !r.checked["v_exp_f32"] {
					t.Error("v_exp_f32 has no model")
				}
			})
		}
	}
}

// withCardsError is a reference that allows what cards do: sines are some ULP out, and even sums of small whole numbers may be inexact.
func withCardsError(name string) *reference {
	ref := *referenceFor(name)
	run := ref.run
	ref.run = func(w *wave, in *isa.Inst) {
		dot := strings.Contains(name, "dot2")
		if run(w, in); dot {
			w.loosen(in.Dst, f32, 0, 0)
		}
		for i := range w.loose {
			switch l := &w.loose[i]; {
			case l.format == formats["bf16"]: // RDNA 3 cuts it at each step
				l.absolute = 2
			case dot || in.Product != nil:
				l.absolute = 0x1p-12
			default:
				l.ulps += 10
			}
		}
	}
	return &ref
}

// expectEnginesAgree runs an instruction on any bits.
func (r *rig) expectEnginesAgree(in *isa.Inst) {
	f := r.frameFor(in)
	before := r.newWave(f, r.install(in.Bytes()), 0)
	want, err := r.run("interp", f, before)
	r.must(err)
	for backend := range r.engines {
		got, err := r.run(backend, f, before)
		r.must(err)
		if d := want.difference(got); d != "" {
			r.Errorf("%s on %s: %s", r.Print(in), backend, d)
		}
	}
}

// roundedOnce adds products to a sum exactly, and rounds that to an f32.
func roundedOnce(sum float32, products []float64) float32 {
	exact := new(big.Float).SetPrec(1000).SetFloat64(float64(sum))
	for _, p := range products {
		exact.Add(exact, big.NewFloat(p))
	}
	sum, _ = exact.Float32()
	return sum
}

// inPairs rounds each product, and adds them as a tree.
func inPairs(sum float32, products []float64) float32 {
	if len(products) == 1 {
		return sum + float32(products[0])
	}
	return sum + (inPairs(0, products[:len(products)/2]) + inPairs(0, products[len(products)/2:]))
}

// No captures of CDNA 1 and 2 are published. The orders of rounding are those of Xie et al., and the host does the arithmetic.
func TestOlderMatrixUnits(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		arch            isa.Arch
		name            string
		depth, together int
		step            func(float32, []float64) float32
	}{
		{isa.GFX908, "v_mfma_f32_16x16x16f16", 16, 4, roundedOnce},
		{isa.GFX908, "v_mfma_f32_16x16x8bf16", 8, 2, roundedOnce},
		{isa.GFX90A, "v_mfma_f32_16x16x16f16", 16, 4, inPairs},
		{isa.GFX90A, "v_mfma_f32_16x16x8bf16", 8, 2, inPairs},
		{isa.GFX90A, "v_mfma_f32_16x16x16bf16_1k", 16, 4, inPairs},
	} {
		r := newRig(t, isa.Target{Arch: c.arch, Lanes: 64}, engine.Options{Hardware: true})
		f := map[bool]*format{false: f16, true: formats["bf16"]}[strings.Contains(c.name, "bf16")]
		for round := range 12 {
			var words []string
			draw := func(f *format) float64 {
				x := f.round(math.Ldexp(1+r.random.Float64(), r.random.IntN(2*round+1)-round) * float64(1-2*r.random.IntN(2)))
				words = append(words, fmt.Sprintf("%x", f32.encode(x)))
				return x
			}
			products := make([]float64, c.depth)
			for k := range products {
				products[k] = draw(f)
			}
			for k := range products {
				products[k] *= draw(f)
			}
			want := float32(draw(f32))
			for ; len(products) > 0; products = products[c.together:] {
				want = c.step(want, products[:c.together])
			}
			row := capture{arch: c.arch, name: c.name, mode: usual, inputs: strings.Join(words, " "), want: fmt.Sprintf("%08x", math.Float32bits(want))}
			if got, _ := r.replay(&row); got != hex(t, row.want) {
				t.Errorf("%v gives %08x", row, got)
			}
		}
	}
}

// No captures of these are published. The sums are exact, so the results follow from the rules of rocjitsu's gfx12_dot.h.
func TestDotsToHalvesOfRDNA4(t *testing.T) {
	t.Parallel()
	r := newRig(t, isa.Target{Arch: isa.GFX1200, Lanes: 32}, engine.Options{Hardware: true})
	for _, c := range []capture{
		{name: "v_dot2_bf16_bf16", mode: usual, inputs: "3f803f80 3b803b00 3f80", want: "3f80"},       // 1 + 2^-8 + 2^-9 is cut, and not rounded
		{name: "v_dot2_f16_f16", mode: usual, inputs: "3c003c00 10000c00 3c00", want: "3c01"},         // 1 + 2^-11 + 2^-12
		{name: "v_dot2_f16_f16", mode: usual | 1<<23, inputs: "7bff7bff 3c003c00 0000", want: "7bff"}, // FP16_OVFL
		{name: "v_dot2_f16_f16", mode: usual, inputs: "7e003c00 3c003c00 0000", want: "fe3d"},         // a factor is a NaN
	} {
		if got, _ := r.replay(&c); got != hex(t, c.want) {
			t.Errorf("%v gives %04x", c, got)
		}
	}
}
