package ir

import (
	"math/rand/v2"
	"testing"
)

// Random chains of packing and masking are built, and computed beside that in Go's own arithmetic.
func TestBitsThatAreDroppedDoNotMatter(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	masks := []uint32{0xff, 0xffff, 0xffff0000, 0xff00, 0xffffff, 0xfff0, 1, 3, 77, 0x1d0000}
	for range 20000 {
		b, want := NewBuilder(64), []uint32{r.Uint32(), ^uint32(0), r.Uint32()}
		registers, values := want, []*Value{b.GetVector(0), b.GetVector(1), b.GetVector(2)}
		for range 12 {
			i, j := len(values)-1-r.IntN(3), r.IntN(len(values))
			x, y, p, q := values[i], values[j], want[i], want[j]
			mask, n := masks[r.IntN(len(masks))], 8*r.Uint32N(4)
			if r.IntN(3) == 0 {
				y, q = b.Int(mask), mask
			}
			var v *Value
			var result uint32
			switch r.IntN(14) {
			case 0:
				v, result = b.Add(x, y), p+q
			case 1:
				v, result = b.Sub(x, y), p-q
			case 2:
				v, result = b.Mul(x, y), p*q
			case 3, 4:
				v, result = b.Or(x, y), p|q
			case 5:
				v, result = b.Xor(x, y), p^q
			case 6:
				v, result = b.AndNot(x, y), p&^q
			case 7:
				v, result = b.Shl(x, b.Int(n)), p<<n
			case 8:
				v, result = b.Shr(x, b.Int(n)), p>>n
			case 9:
				v, result = b.Sar(x, b.Int(n)), uint32(int32(p)>>n)
			case 10:
				v, result = b.MinU(x, y), min(p, q)
			default:
				v, result = b.And(x, b.Int(mask)), p&mask
			}
			if got := uint32(evaluate(v, registers)); got != result || result&^v.MayBeSet() != 0 {
				t.Fatalf("%s gives %#x, and may have the bits %#x; want %#x", v.line(64), got, v.MayBeSet(), result)
			}
			values, want = append(values, v), append(want, result)
		}
	}
}

func TestAHalfThatIsInsertedIsReadAsItWas(t *testing.T) {
	b := NewBuilder(32)
	half, other := b.And(b.GetVector(0), b.Int(0xffff)), b.GetVector(1)
	if got := b.And(b.Or(b.And(other, b.Int(0xffff0000)), half), b.Int(0xffff)); got != half {
		t.Errorf("the low half is %s", got.line(32))
	}
	if got := b.Shr(b.Or(b.And(other, b.Int(0xffff)), b.Shl(half, b.Int(16))), b.Int(16)); got != half {
		t.Errorf("the high half is %s", got.line(32))
	}
}
