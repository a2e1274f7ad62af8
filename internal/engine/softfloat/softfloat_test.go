package softfloat

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

// The figures are those of IEEE 754, the OCP formats' specifications and the FNUZ proposal.
func TestRanges(t *testing.T) {
	for name, c := range map[string]struct {
		f                 *Format
		smallest, largest float64
		nans              int
	}{
		"f16": {F16, 0x1p-24, 65504, 2046}, "bf16": {BF16, 0x1p-133, 0x1.fep127, 254},
		"e5m2": {E5M2, 0x1p-16, 57344, 6}, "e4m3": {E4M3, 0x1p-9, 448, 2},
		"e5m2fnuz": {E5M2FNUZ, 0x1p-17, 57344, 1}, "e4m3fnuz": {E4M3FNUZ, 0x1p-10, 240, 1},
		"e3m2": {E3M2, 0.0625, 28, 0}, "e2m3": {E2M3, 0.125, 7.5, 0}, "e2m1": {E2M1, 0.5, 6, 0},
	} {
		nans := 0
		for x := range 2 * c.f.Sign() {
			if v := c.f.Value(x); math.IsNaN(v) {
				nans++
			} else if got := c.f.Round(v, Nearest); got != x {
				t.Errorf("%s: %#x is %g, which rounds to %#x", name, x, v, got)
			}
		}
		if small, large := c.f.Value(1), c.f.Value(c.f.Largest()); small != c.smallest || large != c.largest || nans != c.nans {
			t.Errorf("%s: from %g to %g with %d NaNs, want %+v", name, small, large, nans, c)
		}
		for x := uint64(1); x < c.f.Largest(); x++ {
			between := (c.f.Value(x) + c.f.Value(x+1)) / 2
			for r, want := range map[Rounding]uint64{Nearest: x + x%2, Down: x, Up: x + 1, TowardZero: x} {
				if got := c.f.Round(between, r); got != want {
					t.Errorf("%s: %g in mode %d is %#x, want %#x", name, between, r, got, want)
				}
			}
		}
	}
}

func TestFMAAgainstBigFloat(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	modes := map[Rounding]big.RoundingMode{Nearest: big.ToNearestEven, Down: big.ToNegativeInf, Up: big.ToPositiveInf, TowardZero: big.ToZero}
	for _, f := range []*Format{F32, F64} {
		for range 2000 {
			random := func() uint64 { return f.Round(math.Ldexp(r.NormFloat64(), r.IntN(60)-30), Nearest) }
			a, b, c := random(), random(), random()
			product := new(big.Float).SetPrec(200).Mul(big.NewFloat(f.Value(a)), big.NewFloat(f.Value(b)))
			for mode, bigMode := range modes {
				want, _ := new(big.Float).SetPrec(f.FractionBits+1).SetMode(bigMode).Add(product, big.NewFloat(f.Value(c))).Float64()
				if got := f.Value(f.ScaledFMA(a, b, c, 3, mode)); got != 8*want {
					t.Fatalf("8 * fma(%#x, %#x, %#x) in mode %d is %g, want %g", a, b, c, mode, got, 8*want)
				}
			}
		}
	}
}
