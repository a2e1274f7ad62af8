package instructions

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// This file compares results with those that AMD has captured on cards. They are in testdata, and in a folder beside the repository.

const capturesFolder = "../../../shared/hardware"

// capture is one row of those files, for one target.
type capture struct {
	arch            isa.Arch
	name, modifiers string
	mode            uint32
	inputs          string
	want            string
}

func hex(t *testing.T, text string) uint64 {
	n, err := strconv.ParseUint(text, 16, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// readCaptures gives the single results, and the digests.
func readCaptures(t *testing.T, folder string) (results, digests []capture) {
	files, _ := filepath.Glob(filepath.Join(folder, "*.csv"))
	if files == nil {
		testkit.Missing(t, folder, "put AMD's captures there")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		reader := csv.NewReader(strings.NewReader(string(text)))
		reader.Comment = '#'
		rows, err := reader.ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range rows[1:] {
			for target := range strings.FieldsSeq(row[0]) {
				c := capture{mode: uint32(hex(t, row[2])), inputs: row[3], want: row[4]}
				c.arch, _ = isa.ArchOf(target)
				if c.name, c.modifiers, _ = strings.Cut(row[1], " "); filepath.Base(file) == "digests.csv" {
					digests = append(digests, c)
				} else {
					results = append(results, c)
				}
			}
		}
	}
	return results, digests
}

func (c *capture) mnemonic() string { return strings.TrimSuffix(c.name, "_e64") }

func settingMode(mode uint32) string {
	return fmt.Sprintf("s_setreg_imm32_b32 hwreg(1, 0, 10), %#x; s_setreg_imm32_b32 hwreg(1, 23, 1), %d", mode&0x3ff, mode>>23&1)
}

// fillMatrices gives every row of A, and every column of B, the captured ones. It gives the largest term.
func (r *rig) fillMatrices(w *wave, in *isa.Inst, inputs []uint64) (largest float64) {
	g := newGEMM(w, in)
	factor := func(which, k int) (bits uint64, x float64) {
		f, bits := g.factors[which], inputs[which*g.k+k]
		if w.generation() == 9 && f.bits < 32 { // those are given as f32
			bits = f.encode(f32.decode(bits))
		}
		return bits, f.decode(bits)
	}
	for lane := range w.Lanes {
		for item, each := 0, g.k/g.groups; item < each; item++ {
			k := lane/(g.n*g.blocks)%g.groups*each + item
			a, x := factor(0, k)
			b, y := factor(1, k)
			w.setElement(in.Src[0], lane, item, g.factors[0].bits, a)
			w.setElement(in.Src[1], lane, item, g.factors[1].bits, b)
			largest = max(largest, math.Abs(x*y))
		}
		for n := range int(in.Src[2].Dwords) {
			w.setDword(in.Src[2], n, lane, uint32(fields(32/g.c.bits, g.c.bits, func(int) int64 { return int64(inputs[2*g.k]) })))
		}
	}
	return max(largest, math.Abs(g.c.decode(inputs[2*g.k])))
}

// waveFor is a random wave that is about to set MODE and run some code.
func (r *rig) waveFor(f frame, mode uint32, code []byte) *wave {
	first, err := r.assemble(settingMode(mode))
	r.must(err)
	return r.newWave(f, r.install(slices.Concat(first, code)), 0)
}

// runOnAll runs a wave on each engine. They must agree.
func (r *rig) runOnAll(f frame, w *wave) (after *wave) {
	for backend := range r.engines {
		got, err := r.run(backend, f, w)
		r.must(err)
		if after != nil && (!slices.Equal(got.v, after.v) || !slices.Equal(got.a, after.a)) {
			r.Errorf("the engines differ: %s", after.difference(got))
		}
		after = got
	}
	return after
}

// text writes a capture's instruction, with registers as wide as its numbers.
func (c *capture) text(r *rig) string {
	if matrixName.MatchString(c.name) {
		return r.Print(&r.Examples(c.name)[0])
	}
	var operands []string
	inputs := strings.Fields(c.inputs)
	for i, number := range append([]string{c.want}, inputs[:min(len(inputs), 3)]...) {
		if operands = append(operands, fmt.Sprintf("v%d", 2*i)); len(number) > 8 {
			operands[i] = fmt.Sprintf("v[%d:%d]", 2*i, 2*i+1)
		}
	}
	return c.name + " " + strings.Join(operands, ", ") + " " + c.modifiers
}

// largestOfDot is the largest product of a dot instruction, or infinity if a factor is subnormal.
func largestOfDot(name []string, a, b uint64) (largest float64) {
	left, right := formats[name[4]], formats[cmp.Or(name[5], name[4])]
	for shift := 0; shift < 32; shift += left.bits {
		x, y := left.decode(a>>shift&ones(left.bits)), right.decode(b>>shift&ones(left.bits))
		if largest = max(largest, math.Abs(x*y)); left.subnormal(x) || right.subnormal(y) {
			largest = math.Inf(1)
		}
	}
	return largest
}

// replay runs a capture's instruction on each engine. For a dot or matrix product, it gives the largest of its terms too.
func (r *rig) replay(c *capture) (got uint64, largest float64) {
	var inputs []uint64
	for word := range strings.FieldsSeq(c.inputs) {
		inputs = append(inputs, hex(r.T, word))
	}
	code, err := r.assemble(c.text(r))
	r.must(err)
	in, _ := isa.Decode(r.Target, code)
	f := r.frameFor(&in)
	w := r.waveFor(f, c.mode, code)
	if in.Product != nil {
		largest = r.fillMatrices(w, &in, inputs)
	} else {
		w.vcc = w.allLanes() * bit(len(inputs) > 3 && inputs[3] != 0)
		for i, x := range inputs[:min(len(inputs), 3)] {
			w.eachLane(func(lane int) { w.set(in.Src[i], lane, x) })
		}
	}
	if name := dotName.FindStringSubmatch(c.name); name != nil {
		largest = max(largestOfDot(name, inputs[0], inputs[1]), math.Abs(f32.decode(inputs[2])))
	}
	after, bits := r.runOnAll(f, w), 4*len(c.want)
	got = after.element(in.Dst, 0, 0, bits)
	for n := range max(int(in.Dst.Dwords)*int(bit(in.Product != nil)), 1) {
		after.eachLane(func(lane int) {
			if other := after.element(in.Dst, lane, n*32/bits, bits); other != got {
				r.Errorf("%v: lanes differ: %x and %x", c, got, other)
			}
		})
	}
	return got, largest
}

// distance is how far a result is from a card's, in the last place of the card's or of a larger term. Two NaNs are at none.
func distance(f *format, got, want uint64, largest float64) float64 {
	x, y := f.decode(got), f.decode(want)
	switch {
	case x == y || x != x && y != y:
		return 0
	case x-x != y-y:
		return math.Inf(1)
	}
	_, exponent := math.Frexp(max(math.Abs(y), largest))
	if y == 0 && largest == 0 {
		exponent = 0 - f.bias
	}
	return math.Ldexp(math.Abs(x-y), f.fraction+1-max(exponent, 2-f.bias))
}

type capturedName struct {
	arch isa.Arch
	name string
}

type rigSetting struct {
	isa.Target
	hardware bool
}

// bench replays captures, and notes how far each instruction's fast form is from them.
type bench struct {
	*testing.T
	rigs     map[rigSetting]*rig
	furthest map[capturedName]float64
}

func (b *bench) rig(target isa.Target, hardware bool) *rig {
	setting := rigSetting{target, hardware}
	if b.rigs[setting] == nil {
		b.rigs[setting] = newRig(b.T, target, engine.Options{Hardware: hardware})
	}
	return b.rigs[setting]
}

func (b *bench) note(key capturedName, apart float64) { b.furthest[key] = max(b.furthest[key], apart) }

func (b *bench) check(results []capture) {
	for _, c := range results {
		want, key, f := hex(b.T, c.want), capturedName{c.arch, c.mnemonic()}, []*format{f16, f32, f64}[len(c.want)/8]
		for _, hardware := range []bool{false, true} {
			r := b.rig(isa.Target{Arch: c.arch, Lanes: c.arch.WaveSizes()[0]}, hardware)
			got, largest := r.replay(&c)
			status := lift.Status(r.Target, key.name, hardware)
			exact, excepted := hardware || status.Status == "exact", status.Detail == lift.AddendsNaN && want == f.encode(math.Inf(-1))|1<<(f.fraction-1)
			var apart float64
			switch {
			case exact && got != want && (!excepted || !math.IsNaN(f.decode(got))):
				b.Errorf("%v gives %x; hardware is %v", c, got, hardware)
			case largest == 0 || largest > 0x1p-100 && largest < 0x1p127: // the stated distance is not for products at the ends of the range
				apart = distance(f, got, want, largest)
			}
			b.note(key, apart)
		}
	}
}

func TestResultsAreThoseOfCards(t *testing.T) {
	t.Parallel()
	b := &bench{t, map[rigSetting]*rig{}, map[capturedName]float64{}}
	results, _ := readCaptures(t, "testdata")
	b.check(results)
	b.checkMatrices()
	results, digests := readCaptures(t, capturesFolder)
	b.check(results)
	t.Logf("%s has %d results, and %d digests", capturesFolder, len(results), len(digests))
	// Where the cards' results are too few to show the distance, the model that has just given them stands in.
	for _, name := range []string{"v_rcp_f16", "v_rsq_f16", "v_sqrt_f16", "v_sin_f16", "v_cos_f16", "v_sin_f32", "v_cos_f32"} {
		for _, arch := range []isa.Arch{isa.GFX1100, isa.GFX1200} {
			digests = append(digests, capture{arch: arch, name: name, mode: usual, inputs: map[string]string{"16": "i for i<2^16", "32": "i*2^-24 for i<2^23"}[name[len(name)-2:]]})
		}
	}
	swept := map[[2]string]float64{} // the targets agree, so each range is swept on the first
	for _, c := range digests {
		what := [2]string{c.name, c.inputs}
		if _, done := swept[what]; !done {
			s := newSweep(t, &c)
			card := s.run(true)
			if got := digestOf(card); c.want != "" && got != hex(t, c.want) {
				t.Errorf("%v gives %016x", c, got)
			}
			swept[what] = s.furthest(s.run(false), card)
		}
		b.note(capturedName{c.arch, c.name}, swept[what])
	}
	checkWhatISASays(t, b.furthest)
}

func checkWhatISASays(t *testing.T, furthest map[capturedName]float64) {
	for _, arch := range isa.Archs() {
		for _, m := range isa.Names(arch) {
			measured, found := furthest[capturedName{arch, m.Name}]
			if stated, checked := lift.Captured(arch, m.Name); checked != found || stated != math.Ceil(measured) {
				t.Errorf("%s on %v: lift.Captured gives %v and %v, but the captures give %v and %v", m.Name, arch, stated, checked, math.Ceil(measured), found)
			}
		}
	}
}
