package instructions

import (
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// This file replays captures of matrix instructions whose operands differ from lane to lane. testdata/matrices.txt describes them.

// matrixCapture is one line of that file.
type matrixCapture struct {
	isa.Target
	code []byte
	fill string
	mode uint32
	want map[int]uint32
}

const (
	capturedMode = 0xf0 // unless a line gives another
	// A and B start at v0 and v8, and the sums at v16 and v24. The indices of a sparse A come last.
	firstCapturedSum, capturedIndices = 16, 32
)

func readMatrixCaptures(t *testing.T, file string) (all []matrixCapture) {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		words, at := strings.Fields(line), 0
		c := matrixCapture{code: le.AppendUint64(nil, hex(t, words[3]+words[2])), fill: words[4], mode: capturedMode, want: map[int]uint32{}}
		if fill, mode, found := strings.Cut(c.fill, "@"); found {
			c.fill, c.mode = fill, uint32(hex(t, mode))
		}
		c.Arch, _ = isa.ArchOf(words[0])
		c.Lanes, _ = strconv.Atoi(words[1])
		for _, word := range words[5:] {
			if number, rest, numbered := strings.Cut(word, ":"); numbered {
				at, _ = strconv.Atoi(number)
				word = rest
			}
			c.want[at] = uint32(hex(t, word))
			at++
		}
		all = append(all, c)
	}
	return all
}

// finiteWord takes each float of a word, without its sign, modulo the count of finite ones.
func finiteWord(word uint32, f *format) uint32 {
	return uint32(fields(32/f.bits, f.bits, func(i int) int64 {
		code := uint64(word) >> (i * f.bits)
		return int64(code&f.sign() | code&(f.sign()-1)%(f.largest()+1))
	}))
}

// sparseIndices makes a valid index register of any word.
func sparseIndices(x uint32) uint32 {
	return uint32(fields(8, 4, func(i int) int64 { return sparsePairs[x>>(4*i)&15%6] }))
}

// seed fills the registers from the xorshift sequence that the captures were made with.
func (g *gemm) seed(fill string) {
	x, sums := uint32(0x12056f10), [...]uint32{0, 1, 0x80000000, 0x3f800001, 0xbf800001, 0x43800001, 0xc3800001, 0x80000001}
	if fill == "integers" {
		x, sums = 0x12056101, [...]uint32{0, 1, 0xffffffff, 0x7fffffff, 0x80000000, 0x7ffff000, 0x80001000, 0x12345678}
	}
	for n := range capturedIndices + 1 {
		for lane := range g.Lanes {
			x ^= x << 13
			x ^= x >> 17
			x ^= x << 5
			switch word := &g.v[n][lane]; {
			case n == capturedIndices:
				*word = sparseIndices(x)
			case n < firstCapturedSum && lane >= 16 && g.generation() == 11:
				*word = g.v[n][lane%16]
			case n < firstCapturedSum && fill == "finite":
				*word = finiteWord(x, g.factors[n/8].format)
			case n < firstCapturedSum, fill == "random":
				*word = x
			default:
				*word = sums[x>>24&7]
			}
		}
	}
}

func (c *matrixCapture) prepare(t *testing.T, g *gemm) {
	if !strings.Contains(c.fill, "=") {
		g.seed(c.fill)
		return
	}
	clear(g.v)
	for setting := range strings.SplitSeq(c.fill, ",") {
		first, word, _ := strings.Cut(setting, "=")
		for n, _ := strconv.Atoi(first); n <= capturedIndices; n++ {
			g.eachLane(func(lane int) { g.v[n][lane] = uint32(hex(t, word)) })
		}
	}
}

// furthest is the greatest distance between two results of a product of floats.
func (g *gemm) furthest(got, want *wave) (most float64) {
	for i := range g.m {
		row := g.line(0, 0, i)
		for j := range g.n {
			lane, item := g.resultAt(0, i, j)
			largest := math.Abs(g.c.value(g.element(g.addend, lane, item, g.c.bits)))
			for k, y := range g.line(1, 0, j) {
				largest = max(largest, math.Abs(row[k]*y))
			}
			most = max(most, distance(g.d.format, got.element(g.in.Dst, lane, item, g.d.bits), want.element(g.in.Dst, lane, item, g.d.bits), largest))
		}
	}
	return most
}

// fillModerately gives a product numbers from 1/8 to 8, of either sign.
func (g *gemm) fillModerately(random *rand.Rand) {
	for i, o := range []isa.Operand{g.in.Src[0], g.in.Src[1], g.addend} {
		k := []kind{g.factors[0], g.factors[1], g.c}[i]
		for n := range int(o.Dwords) * 32 / k.bits {
			for lane := range g.Lanes {
				code := k.encode(math.Exp2(6*random.Float64()-3)) | random.Uint64()&k.sign()
				if i < 2 && lane >= 16 && g.generation() == 11 {
					code = g.element(o, lane%16, n, k.bits)
				}
				g.setElement(o, lane, n, k.bits, code)
			}
		}
	}
}

// measure notes the distance of an approximate product over 2,048 sums of those. The model of the card stands in for the card.
func (b *bench) measure(key capturedName) {
	target := isa.Target{Arch: key.arch, Lanes: 32}
	fast, card, random := b.rig(target, false), b.rig(target, true), rand.New(rand.NewPCG(1, 1))
	code, err := target.Assemble(target.Print(&target.Examples(key.name)[0]))
	fast.must(err)
	in, _ := isa.Decode(target, code)
	for range 8 {
		w := fast.waveFor(largeFrame, usual, code)
		g := newGEMM(w, &in)
		if g.sparse {
			w.eachLane(func(lane int) { w.set(in.Src[2], lane, uint64(sparseIndices(random.Uint32()))) })
		}
		g.fillModerately(random)
		got := fast.runOnAll(largeFrame, w)
		w.pc = card.waveFor(largeFrame, usual, code).pc
		b.note(key, g.furthest(got, card.runOnAll(largeFrame, w)))
	}
}

func (b *bench) checkMatrices() {
	measured := map[capturedName]bool{}
	for _, c := range readMatrixCaptures(b.T, "testdata/matrices.txt") {
		in, err := isa.Decode(c.Target, c.code)
		if err != nil {
			b.Errorf("%x: %v", c.code, err)
			continue
		}
		key, exact := capturedName{c.Arch, in.Name}, lift.Status(c.Target, in.Name, false).Status != "approximate"
		for _, hardware := range []bool{true, false}[:1+bit(exact)] {
			r := b.rig(c.Target, hardware)
			w := r.waveFor(largeFrame, c.mode, c.code)
			c.prepare(b.T, newGEMM(w, &in))
			got := r.runOnAll(largeFrame, w)
			for at, want := range c.want {
				if word := got.dword(in.Dst, at/c.Lanes, at%c.Lanes); word != want {
					b.Errorf("%v in %d lanes, on %s: word %d is %08x, and a card's %08x; hardware is %v", c.Print(&in), c.Lanes, c.fill, at, word, want, hardware)
				}
			}
		}
		if exact {
			b.note(key, 0)
		} else if !measured[key] {
			measured[key] = true
			b.measure(key)
		}
	}
}
