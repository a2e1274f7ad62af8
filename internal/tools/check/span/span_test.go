package span

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestLanesThatLieEndToEndOrTogetherAreOneRun(t *testing.T) {
	for name, c := range map[string]struct {
		addresses []uint64
		want      []Run
	}{
		"end to end":  {[]uint64{8, 12, 16}, []Run{{At: 8, Lanes: 0b111, Size: 12, Stride: 4}}},
		"one address": {[]uint64{8, 8, 8}, []Run{{At: 8, Lanes: 0b111, Size: 4}}},
		"with a gap":  {[]uint64{8, 12, 20}, []Run{{At: 8, Lanes: 0b011, Size: 8, Stride: 4}, {At: 20, Lanes: 0b100, Size: 4, Stride: 4}}},
	} {
		var runs []Run
		for lane, at := range c.addresses {
			runs = Extend(runs, lane, at, 4)
		}
		if !slices.Equal(runs, c.want) {
			t.Errorf("%s: got %+v", name, runs)
		}
	}
}

// The model is an array that holds, for each byte, the lanes that touch it and what the last of them stores.
func TestRunsAgreeWithAnArrayOfBytes(t *testing.T) {
	type touch struct {
		lanes uint64
		value byte
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		size, elements := []int{1, 2, 4}[random.IntN(3)], 1+random.IntN(3)
		data := &Vectors{Size: size}
		for range elements {
			data.Elements = append(data.Elements, make([]uint32, 64))
		}
		var want, got [2048]touch
		var runs []Run
		length, at := size*elements, random.IntN(8)
		for lane := range 64 {
			if random.IntN(5) == 0 {
				continue
			}
			at += []int{0, length, length, length + 3}[random.IntN(4)]
			runs = Extend(runs, lane, uint64(at), uint32(length))
			for _, element := range data.Elements {
				element[lane] = random.Uint32()
			}
			for i := range length {
				want[at+i] = touch{want[at+i].lanes | 1<<lane, byte(data.Elements[i/size][lane] >> (i % size * 8))}
			}
		}
		for _, r := range runs {
			for word, end := r.Words(); word < end; word++ {
				for i := range uint64(4) {
					if at := 4*word + i; r.Bytes(word)>>i&1 != 0 {
						got[at] = touch{got[at].lanes | r.LanesAt(word, 1<<i), data.Byte(&r, at)}
					}
				}
			}
		}
		for at := range want {
			if got[at] != want[at] {
				t.Fatalf("byte %d of %+v: got %x, want %x", at, runs, got[at], want[at])
			}
		}
	}
}

func TestTablesOfAnySizeStartAndClearToZero(t *testing.T) {
	for _, n := range []uint64{1, 1000, huge} {
		table := NewTable[uint8](n)
		if table.Items[n-1]++; table.Items[n-1] != 1 || *Around(table, n-1) != 1<<((n-1)%4*8) {
			t.Errorf("%d items: the last is %d, in the word %#x", n, table.Items[n-1], *Around(table, n-1))
		}
		if table.Clear(); slices.Max(table.Items) != 0 {
			t.Errorf("%d items: Clear has left one", n)
		}
	}
}

func TestWithoutAndUnionGiveEachByteOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	count := func(runs []Run) (times [128]int) {
		for _, r := range runs {
			for at := range uint64(r.Size) {
				times[r.At+at]++
			}
		}
		return times
	}
	for range 500 {
		var all, union, parts []Run
		for range 6 {
			r := Run{At: random.Uint64N(100), Size: 1 + random.Uint32N(20)}
			all, parts = append(all, r), Without(parts, r, union)
			union = Union(union, r)
		}
		want := count(all)
		for at := range want {
			want[at] = min(want[at], 1)
		}
		if count(union) != want || count(parts) != want {
			t.Fatalf("%v gives %v and %v", all, union, parts)
		}
	}
}
