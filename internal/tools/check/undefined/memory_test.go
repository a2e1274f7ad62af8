package undefined

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

func wordShadow(bits uint32) *span.Vectors {
	return &span.Vectors{Size: 4, Elements: [][]uint32{{bits}}}
}

// oneLane is an access to at most four bytes.
func oneLane(at uint64, size uint32) *span.Run {
	return &span.Run{At: at, Lanes: 1, Size: size, Stride: size}
}

// undefinedBits loads the shadow of a word.
func undefinedBits(m *Memory, at uint64) uint32 {
	shadow := wordShadow(0)
	m.Load(oneLane(at, 4), shadow)
	return shadow.Elements[0][0]
}

// The model is an array that says of each byte whether it is defined.
func TestMemoryAgreesWithAnArrayOfBytes(t *testing.T) {
	const size = 96
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		memories := [2]*Memory{NewMemory(size), NewMemory(size)}
		var models [2][size]bool
		for range 30 {
			to := random.IntN(2)
			m, model := memories[to], models[to][:]
			r := &span.Run{At: random.Uint64N(size / 2), Size: 1 + random.Uint32N(size/2-4)}
			switch random.IntN(4) {
			case 0:
				m.Fill(r)
				copy(model[r.At:], slices.Repeat([]bool{true}, int(r.Size)))
			case 1:
				from := random.Uint64N(size/8)*4 + r.At%4
				m.Copy(r, memories[1-to], from, nil)
				copy(model[r.At:], models[1-to][from:][:r.Size])
			default:
				r = oneLane(r.At, 1+r.Size%4)
				var bits uint32
				for i := range uint64(r.Size) {
					if model[r.At+i] = random.IntN(2) == 0; !model[r.At+i] {
						bits |= 0xff << (8 * i)
					}
				}
				m.Store(r, wordShadow(bits), 0, nil, nil)
			}
			for at := range uint64(size - 3) {
				var want uint32
				for i, set := range model[at:][:4] {
					if !set {
						want |= 0xff << (8 * i)
					}
				}
				if got := undefinedBits(m, at); got != want || want != 0 && m.Filled(at+4) {
					t.Fatalf("at %d after a change of %+v: got %#x, want %#x; Filled gives %v", at, r, got, want, m.Filled(at+4))
				}
			}
		}
	}
}

func TestResultsKeepTheirOriginThroughACopyAndPaddingHasNone(t *testing.T) {
	device, host := NewMemory(64), NewMemory(1024)
	device.Store(oneLane(0, 4), wordShadow(0xff000000), 0, "padding", nil)
	device.Store(oneLane(8, 4), wordShadow(1), 1, "a sum", nil)
	device.Store(oneLane(16, 4), wordShadow(1), 1, "a sum", nil)
	device.Define(oneLane(16, 4))
	host.Copy(&span.Run{At: 512, Size: 64}, device, 0, nil)
	found := map[uint64]any{}
	host.Results(&span.Run{Size: 1024}, func(at uint64, origin any) { found[at] = origin })
	if len(found) != 1 || found[520] != "a sum" {
		t.Errorf("got %v", found)
	}
}

func TestAWriteByTheHostDefinesItsWord(t *testing.T) {
	m, bytes := NewMemory(12), make([]byte, 12)
	m.Poison(bytes)
	bytes[5] = 0
	if got, want := [...]uint32{undefinedBits(m, 0), undefinedBits(m, 4), undefinedBits(m, 8)}, [...]uint32{^uint32(0), 0, ^uint32(0)}; got != want {
		t.Errorf("got %#x, want %#x", got, want)
	}
}

func TestUndefinedBytesKeepTheirFirstSource(t *testing.T) {
	first, second := NewMemory(1024), NewMemory(1024)
	first.Store(oneLane(0, 4), wordShadow(^uint32(0)), 0, nil, "a load")
	second.Copy(&span.Run{Size: 1024}, first, 0, "the first")
	for at, want := range map[uint64]any{0: "a load", 512: "the first"} {
		if got, copied := second.SourceOf(at); got != want || !copied {
			t.Errorf("at %d: got %v, %v", at, got, copied)
		}
	}
	if _, copied := first.SourceOf(4); copied {
		t.Error("nothing has been stored there")
	}
}
