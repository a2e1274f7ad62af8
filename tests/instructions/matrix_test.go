package instructions

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

var matrixName = regexp.MustCompile(`^v_(s?)(?:mfma|mfmac|wmma|wmmac)(_scale|_scale16)?_(\w+?)_(\d+)x(\d+)x(\d+)_?(?:\d+b_)?(\w+?)(?:_1k)?$`)

// gemm is a matrix instruction: D = A×B + C for each block, with A of m×k and B of k×n.
type gemm struct {
	*wave
	in              *isa.Inst
	m, n, k, blocks int
	groups          int // over how many sets of lanes a row of A or a column of B is spread
	factors         [2]kind
	c, d            kind
	addend          isa.Operand
	sparse, scaled  bool
}

func newGEMM(w *wave, in *isa.Inst) *gemm {
	p := matrixName.FindStringSubmatch(in.Name)
	g := &gemm{wave: w, in: in, sparse: p[1] != "", scaled: p[2] != "", addend: in.Src[2], blocks: 1}
	for i, to := range []*int{&g.m, &g.n, &g.k} {
		*to, _ = strconv.Atoi(p[4+i])
	}
	g.d, g.c = kindNamed(strings.Replace(p[3], "bf16f32", "bf16", 1)), kindNamed(strings.Replace(p[3], "bf16f32", "f32", 1))
	types := strings.Split(strings.TrimPrefix(p[7], "x"), "_")
	for i := range g.factors {
		name := types[i%len(types)]
		switch name {
		case "f4":
			name = "fp4"
		case "f8f6f4":
			name = []string{"fp8", "bf8", "fp6", "bf6", "fp4"}[[]uint8{in.CBSZ, in.BLGP}[i]|in.Matrix.Format[i]]
		}
		if f := w.formatNamed(name); f != nil {
			g.factors[i] = kind{bits: f.bits, format: f}
		} else {
			g.factors[i] = kind{bits: int(name[len(name)-1] - '0'), signed: name == "i8" || in.NegLo>>i&1 != 0}
		}
	}
	if g.sparse {
		g.addend = in.Dst
	}
	if w.generation() == 9 {
		g.blocks = int(in.Dst.Dwords) * 32 / g.d.bits * 64 / (g.m * g.n)
	}
	g.groups = min(w.Lanes/(g.n*g.blocks), g.k*g.factors[0].bits/32>>bit(g.sparse))
	if w.generation() == 11 {
		g.groups = 1
	}
	return g
}

// resultAt is the lane and the element that hold D[i][j] of a block, by the manuals' formulas.
func (g *gemm) resultAt(block, i, j int) (lane, item int) {
	switch rows := g.Lanes / 16; {
	case g.generation() == 11 && g.d.bits == 16: // op_sel picks the half of each register
		return i%rows*16 + j, i/rows*2 + int(g.in.OpSel>>2&1)
	case g.generation() == 11:
		return i%rows*16 + j, i / rows
	case g.generation() == 12 && rows == 2:
		return i/8%2*16 + j, i%8 + i/16*8
	case g.generation() == 12:
		return 32*(i/4)%64 + 16*(i/8) + j, i % 4
	case g.d.bits == 64 && g.blocks == 4:
		return 16*i + 4*block + j, 0
	}
	height := 4 - 3*int(bit(g.d.bits == 64))
	blocksPerItem := (64 + g.n*g.m/height - 1) / (g.n * g.m / height)
	rowsPerItem := 64 / blocksPerItem / g.n
	return j + g.n*(i/height%rowsPerItem+rowsPerItem*(block%blocksPerItem)),
		i%height + height*(i/(height*rowsPerItem)+g.m/(height*rowsPerItem)*(block/blocksPerItem))
}

func (k kind) value(raw uint64) float64 {
	if k.format != nil {
		return k.decode(raw)
	}
	return float64(k.integer(raw))
}

// run is how many neighbours in a row of A, or a column of B, are in one lane.
func (g *gemm) run(which int) int {
	each := g.k / g.groups >> bit(g.sparse && which == 0)
	switch {
	case strings.HasSuffix(g.in.Name, "f4"):
		return 32 >> bit(g.factors[which].bits == 8)
	case g.sparse && g.in.Src[1].Dwords == 16, g.sparse && g.Arch == isa.GFX950 && g.in.Src[1].Dwords == 8 && which == 1:
		return each / 2
	}
	return each
}

// line unpacks a row of A (which is 0) or a column of B (which is 1).
func (g *gemm) line(which, block, index int) []float64 {
	in, k, each := g.in, g.factors[which], g.k/g.groups
	broadcasts := g.generation() == 9 && !g.sparse && k.bits != 64 && !strings.HasSuffix(in.Name, "f8f6f4")
	if broadcasts && which == 0 && in.CBSZ != 0 {
		block = block&^(1<<in.CBSZ-1) + int(in.ABID)
	}
	values := make([]float64, g.k)
	for group := range g.groups {
		lane, skipped := index%g.n+g.n*(block+g.blocks*group), index/g.n*each // rows past 16 are in later registers
		if broadcasts && which == 1 {
			lane = []int{lane, lane % 32, lane%32 + 32, (lane + 16) % 64, lane % 16, lane%16 + 16, lane%16 + 32, lane%16 + 48}[in.BLGP]
		}
		for item := range each >> bit(g.sparse && which == 0) {
			held := int(in.Src[which].Dwords) * 32 / k.bits // what does not fit is in the upper half of the wave
			v, run := k.value(g.element(in.Src[which], lane+item/held*32, skipped+item%held, k.bits)), g.run(which)
			at := (item/run*g.groups+group)*run + item%run
			if g.sparse && which == 0 { // two of each four are stored, and two bits say which
				at = at/2*4 + int(g.element(in.Src[2], index+at/(each/2)*g.n, int(in.ABID|in.IndexKey)*each/2+at%(each/2), 2))
			}
			negates := []uint8{in.NegLo, in.NegHi}[item%2]
			if g.sparse { // B's modifiers go by A's element
				negates = (negates ^ negates>>1) & 1
			}
			if k.format != nil && negates>>which&1 != 0 {
				v = -v
			}
			if scale := in.Src[3+which]; g.scaled && g.generation() == 9 {
				v = math.Ldexp(v, int(g.element(scale, index+at/32*g.n, int(in.OpSel>>which&1|in.OpSelHi>>which&1<<1), 8))-127)
			} else if g.scaled {
				v = math.Ldexp(v, int(g.element(scale, index+16*int(in.Matrix.ScaleRow[which]), at*int(scale.Dwords)/32, 8))-127)
			}
			values[at] += v
		}
	}
	return values
}

// steps lists the products in the groups after which an integer sum saturates, as AMD's captures show them.
func (g *gemm) steps() [][]int {
	all := make([][]int, g.k)
	for k := range g.k {
		step := 0
		if g.generation() == 11 {
			step = k * g.factors[0].bits / 16
		} else if g.Arch == isa.GFX1200 { // lanes 0 to 15 of each 32 go first
			step = k * g.groups / g.k % 2
		}
		all[step] = append(all[step], k)
	}
	return slices.DeleteFunc(all, func(step []int) bool { return step == nil })
}

func runMatrix(w *wave, in *isa.Inst) {
	g := newGEMM(w.clone(), in)
	steps := g.steps()
	for block := range g.blocks {
		a, b := make([][]float64, g.m), make([][]float64, g.n)
		for i := range a {
			a[i], b[i%g.n] = g.line(0, block, i), g.line(1, block, i%g.n)
		}
		for i := range g.m {
			for j := range g.n {
				lane, item := g.resultAt(block, i, j)
				var sum float64
				if g.addend.Kind != isa.InlineInt { // which is zero
					sum = g.c.value(g.element(g.addend, lane, item, g.c.bits))
				}
				if g.c.format != nil && in.NegLo&4 != 0 && (g.Arch != isa.GFX1200 || g.factors[0].bits != 8) {
					sum = -sum
				}
				for _, step := range steps {
					for _, k := range step {
						sum += a[i][k] * b[j][k]
					}
					if g.d.format == nil && in.Clamp {
						sum = float64(g.d.saturate(int64(sum)))
					}
				}
				result := uint64(int64(sum))
				if g.d.format != nil {
					result = g.d.encode(sum)
				}
				w.setElement(in.Dst, lane, item, g.d.bits, result)
			}
		}
	}
	w.loosen(in.Dst, g.d.format, 0, 1e-30) // the sign of a zero sum depends on the order
}

// sparsePairs is the ways to pick two of four elements, in order.
var sparsePairs = [...]int64{0x4, 0x8, 0xc, 0x9, 0xd, 0xe}

// prepareMatrix fills the factors with small whole numbers, so that the sums are exact in any order.
func prepareMatrix(r *rig, w *wave, in *isa.Inst) {
	g := newGEMM(w, in)
	w.exec = w.allLanes()
	if g.c.format != nil {
		r.smallIntegers(w, g.addend, g.c.format, 20)
	}
	for which, k := range g.factors {
		o := in.Src[which]
		if k.format != nil {
			r.smallIntegers(w, o, k.format, 3)
		}
		for lane := range w.Lanes {
			for n := 0; w.generation() == 11 && n < int(o.Dwords); n++ { // every 16 lanes hold the same
				w.setDword(o, n, lane, w.dword(o, n, lane%16))
			}
			if scale := in.Src[3+which]; g.scaled {
				w.set(scale, lane, 0x7e7e7e7e7e7e7e7e+r.random.Uint64()&0x0303030303030303)
			}
		}
	}
	for lane := 0; g.sparse && lane < w.Lanes; lane++ {
		w.set(in.Src[2], lane, uint64(fields(16, 4, func(int) int64 { return sparsePairs[r.random.IntN(6)] })))
	}
}

func matrixVariants(in *isa.Inst, text string) []string {
	narrow := func(dwords int, factors []isa.Operand) string { // in fewer registers
		text := text
		for _, o := range factors {
			name := func(n int) string {
				return "v[" + strconv.Itoa(int(o.Index)) + ":" + strconv.Itoa(int(o.Index)+n-1) + "]"
			}
			text = strings.Replace(text, name(int(o.Dwords)), name(int(o.Dwords)*dwords/8), 1)
		}
		return text
	}
	blocks := regexp.MustCompile(`_\d+b_|^v_mfma_..._(4x4|16x16x1f|32x32x1f)`).MatchString(in.Name)
	switch plain := text; {
	case strings.HasSuffix(in.Name, "f8f6f4"):
		six, four, mixed := narrow(6, in.Src[:2]), narrow(4, in.Src[:2]), narrow(4, in.Src[1:2])
		return []string{
			plain + " cbsz:1", six + " cbsz:2 blgp:3", four + " cbsz:4 blgp:4", strings.Replace(four, "op_sel_hi:[0,0,0]", "op_sel:[1,0,0] op_sel_hi:[1,1,0]", 1) + " cbsz:4 blgp:4",
			mixed + " blgp:4", mixed + " matrix_b_fmt:MATRIX_FMT_FP4", plain + " matrix_a_scale:MATRIX_SCALE_ROW1",
			plain + " matrix_b_fmt:MATRIX_FMT_BF8", six + " matrix_a_fmt:MATRIX_FMT_FP6 matrix_b_fmt:MATRIX_FMT_BF6", four + " matrix_a_fmt:MATRIX_FMT_FP4 matrix_b_fmt:MATRIX_FMT_FP4",
		}
	case strings.Contains(in.Name, "smfmac") && strings.HasSuffix(in.Name, "16"):
		return []string{text + " abid:1"}
	case strings.Contains(in.Name, "smfmac"), strings.Contains(in.Name, "f64"):
		return []string{text + " neg:[1,0,1]"}
	case blocks:
		return []string{text + " cbsz:1 abid:1", text + " blgp:1", text + " blgp:2", text + " blgp:3", text + " blgp:6"}
	}
	return []string{text[:strings.LastIndexByte(text, ',')] + ", 0", text + " neg_lo:[1,0,0]", text + " neg_lo:[1,1,0] clamp",
		text + " neg_lo:[0,0,1]", text + " op_sel:[0,0,1]", text + " index_key:1"}
}

func matrixReference(name string) *reference {
	if !matrixName.MatchString(name) {
		return nil
	}
	return &reference{prepare: prepareMatrix, run: runMatrix, variants: matrixVariants}
}
