package instructions

import (
	"encoding/csv"
	"fmt"
	"maps"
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

// This file compares results with those that AMD has captured on cards. They are in a folder beside the repository.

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
func readCaptures(t *testing.T) (results, digests []capture) {
	files, _ := filepath.Glob(filepath.Join(capturesFolder, "*.csv"))
	if files == nil {
		testkit.Missing(t, capturesFolder, "put AMD's captures there")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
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

// fillMatrices gives every row of A, and every column of B, the captured ones. It gives the largest product.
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
			w.setDword(in.Src[2], n, lane, uint32(inputs[2*g.k]))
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
	text := fmt.Sprintf("%s v4, %s %s", c.name, "v0, v1, v2"[:4*min(len(inputs), 3)-2], c.modifiers)
	if matrixName.MatchString(c.name) {
		text = r.Print(&r.Examples(c.name)[0])
	}
	code, err := r.assemble(text)
	r.must(err)
	in, _ := isa.Decode(r.Target, code)
	first, err := r.assemble(settingMode(c.mode))
	r.must(err)
	f := r.frameFor(&in)
	w := r.newWave(f, r.install(slices.Concat(first, code)), 0)
	if in.Product != nil {
		largest = r.fillMatrices(w, &in, inputs)
	}
	for i := 0; in.Product == nil && i < len(inputs); i++ {
		w.eachLane(func(lane int) { w.v[i][lane] = uint32(inputs[i]) })
	}
	if m := dotName.FindStringSubmatch(c.name); m != nil {
		f := formats[m[4]]
		for _, shift := range []int{0, 16} {
			x, y := f.decode(inputs[0]>>shift&0xffff), f.decode(inputs[1]>>shift&0xffff)
			if largest = max(largest, math.Abs(x*y)); f.subnormal(x) || f.subnormal(y) {
				largest = math.Inf(1)
			}
		}
	}
	if in.Product != nil || dotName.MatchString(c.name) {
		largest = max(largest, math.Abs(f32.decode(inputs[len(inputs)-1])))
	}
	results := map[uint64]bool{}
	for backend := range r.engines {
		after, err := r.run(backend, f, w)
		r.must(err)
		for n := range int(in.Dst.Dwords) {
			after.eachLane(func(lane int) { results[uint64(after.dword(in.Dst, n, lane))&ones(4*len(c.want))] = true })
		}
	}
	if len(results) != 1 {
		r.Errorf("%v: engines or lanes differ: %x", c, slices.Sorted(maps.Keys(results)))
	}
	return slices.Min(slices.Collect(maps.Keys(results))), largest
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

func TestResultsAreThoseOfCards(t *testing.T) {
	t.Parallel()
	results, digests := readCaptures(t)
	type setting struct {
		arch     isa.Arch
		hardware bool
	}
	rigs, furthest := map[setting]*rig{}, map[capturedName]float64{}
	for _, c := range results {
		want, key := hex(t, c.want), capturedName{c.arch, c.mnemonic()}
		for _, hardware := range []bool{false, true} {
			r := rigs[setting{c.arch, hardware}]
			if r == nil {
				r = newRig(t, isa.Target{Arch: c.arch, Lanes: c.arch.WaveSizes()[0]}, engine.Options{Hardware: hardware})
				rigs[setting{c.arch, hardware}] = r
			}
			got, largest := r.replay(&c)
			var apart float64
			switch exact := hardware || lift.Status(r.Target, key.name, false).Status == "exact"; {
			case exact && got != want:
				t.Errorf("%v gives %x; hardware is %v", c, got, hardware)
			case largest == 0 || largest > 0x1p-100 && largest < 0x1p127: // the stated distance is not for products at the ends of the range
				apart = distance([]*format{f16, f32}[len(c.want)/8], got, want, largest)
			}
			furthest[key] = max(furthest[key], apart)
		}
	}
	t.Logf("%d results, and %d digests", len(results), len(digests))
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
		furthest[capturedName{c.arch, c.name}] = max(furthest[capturedName{c.arch, c.name}], swept[what])
	}
	checkWhatISASays(t, furthest)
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
