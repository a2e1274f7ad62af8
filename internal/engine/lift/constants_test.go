package lift

import (
	"math/rand/v2"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Some instructions are lifted another way when an operand is a constant. With
// every operand constant, the builder folds them to their result.

func constantLifter() *lifter {
	return (&Source{Target: isa.Target{Arch: isa.GFX942, Lanes: 64}}).newLifter(0, typicalScalars())
}

func TestEveryConstantSetOfClasses(t *testing.T) {
	// The least and the greatest magnitude of zero, subnormal, normal, infinity, and the two NaNs.
	for k, ends := range map[kind][6][2]uint64{
		f16: {{0, 0}, {1, 0x3ff}, {0x400, 0x7bff}, {0x7c00, 0x7c00}, {0x7c01, 0x7dff}, {0x7e00, 0x7fff}},
		f32: {{0, 0}, {1, 0x7fffff}, {0x800000, 0x7f7fffff}, {0x7f800000, 0x7f800000}, {0x7f800001, 0x7fbfffff}, {0x7fc00000, 0x7fffffff}},
		f64: {{0, 0}, {1, 1<<52 - 1}, {1 << 52, 0x7ff<<52 - 1}, {0x7ff << 52, 0x7ff << 52}, {0x7ff<<52 + 1, 0xfff<<51 - 1}, {0xfff << 51, 1<<63 - 1}},
	} {
		l := constantLifter()
		for sign, bits := range [2][6]int{{6, 7, 8, 9, 0, 1}, {5, 4, 3, 2, 0, 1}} {
			for class, bit := range bits {
				for set := range uint32(1024) {
					x := ends[class][set/4%2] | uint64(sign)<<(k.bits-1)
					if got := l.inClass(k, l.Const(k.irType(), x), l.Int(set)); got != l.Bool(set>>bit&1 != 0) {
						t.Fatalf("%s %#x in classes %#x: got %#x", k.name, x, set, got.Imm)
					}
				}
			}
		}
	}
}

func TestConstantByteSelectors(t *testing.T) {
	// What each selector gives for these two sources.
	const hi, lo = 0x07a6c5e4, 0x83624120
	bytes := [14]uint32{0x20, 0x41, 0x62, 0x83, 0xe4, 0xc5, 0xa6, 0x07, 0, 0xff, 0xff, 0, 0, 0xff}
	l, r := constantLifter(), rand.New(rand.NewPCG(1, 1))
	for selector, want := range map[uint32]uint32{
		0x05040100: 0xc5e44120, 0x07060100: 0x07a64120, 0x05040302: 0xc5e48362, 0x07060302: 0x07a68362, 0x07040102: 0x07e44162,
	} {
		if got := permuteBytes(l, l.Int(hi), l.Int(lo), l.Int(selector)); got != l.Int(want) {
			t.Errorf("selector %#x: got %#x, want %#x", selector, got.Imm, want)
		}
	}
	for range 5000 {
		var selector, want, pick uint32
		for i := range 4 {
			if pick = (pick + 1) % 14; r.IntN(2) == 0 {
				pick = r.Uint32N(14)
			}
			selector, want = selector|pick<<(8*i), want|bytes[pick]<<(8*i)
		}
		if got := permuteBytes(l, l.Int(hi), l.Int(lo), l.Int(selector)); got != l.Int(want) {
			t.Fatalf("selector %#x: got %#x, want %#x", selector, got.Imm, want)
		}
	}
}
