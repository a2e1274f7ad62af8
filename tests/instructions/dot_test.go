package instructions

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

var dotName = regexp.MustCompile(`^v_dot(\d)(c|acc)?_(\w+?)_(\w+?)(?:_(\w+))?$`)

// formatNamed gives gfx942 its own 8-bit formats.
func (w *wave) formatNamed(name string) *format {
	if f := fnuzFormats[name]; f != nil && w.Arch == isa.GFX942 {
		return f
	}
	return formats[name]
}

// smallIntegers fills an operand with whole numbers whose sums and products are exact in any order.
func (r *rig) smallIntegers(w *wave, o isa.Operand, f *format, limit int) {
	if o.Kind != isa.VGPR && o.Kind != isa.AGPR {
		return
	}
	for lane := range w.Lanes {
		for n := range int(o.Dwords) * 32 / f.bits {
			w.setElement(o, lane, n, f.bits, f.encode(float64(r.random.IntN(2*limit+1)-limit)))
		}
	}
}

func dotReference(name string) *reference {
	if name == "v_mqsad_u32_u8" {
		return &reference{run: runQuadDifferences}
	}
	m := dotName.FindStringSubmatch(name)
	if m == nil {
		return nil
	}
	count, _ := strconv.Atoi(m[1])
	width, result, types := 32/count, kindNamed(m[3]), [2]string{m[4], m[4]}
	if m[5] != "" {
		types[1] = m[5]
	}
	addend := func(in *isa.Inst) isa.Operand {
		if m[2] != "" {
			return in.Dst
		}
		return in.Src[2]
	}
	// factor is element n of source i. The iu forms take each source's signedness from neg_lo.
	factor := func(w *wave, in *isa.Inst, i, n, lane int) float64 {
		f, o := w.formatNamed(types[i]), in.Src[i]
		skipIf(o.Kind != isa.VGPR && (f != nil || o.Kind != isa.SGPR) || o.Neg || o.Abs || o.High || in.SDWA)
		if f != nil && count == 2 {
			return f.decode(w.half(in, o, i, kind{bits: 16, format: f}, lane, n))
		}
		mixed := strings.HasPrefix(types[i], "iu")
		skipIf(in.Format == isa.VOP3P && (in.OpSel != 0 || in.OpSelHi != 7) || in.NegHi != 0 || in.NegLo != 0 && !mixed)
		if f != nil {
			return f.decode(w.element(o, lane, n, width))
		}
		return float64(kind{bits: width, signed: types[i][0] == 'i' && (!mixed || in.NegLo>>i&1 != 0)}.integer(w.element(o, lane, n, width)))
	}
	return &reference{
		prepare: func(r *rig, w *wave, in *isa.Inst) {
			if result.format != nil {
				r.smallIntegers(w, addend(in), result.format, 50)
				r.smallIntegers(w, in.Src[0], w.formatNamed(types[0]), 7)
				r.smallIntegers(w, in.Src[1], w.formatNamed(types[1]), 7)
			}
		},
		run: func(w *wave, in *isa.Inst) {
			c := addend(in)
			skipIf(in.NegLo&4 != 0 || in.NegHi&4 != 0 || in.Omod != 0 || in.Format == isa.VOP3P && (in.OpSel&4 != 0 || in.OpSelHi&4 == 0))
			skipIf(result.format != nil && (in.Clamp && !strings.HasPrefix(name, "v_dot2_f32") || c.Kind != isa.VGPR || c.Index == in.Src[0].Index || c.Index == in.Src[1].Index || in.Src[0].Index == in.Src[1].Index))
			w.vector(in, func(from *wave, in *isa.Inst, lane int) bool {
				raw := from.source(c, result, lane)
				sum := float64(result.integer(raw))
				if result.format != nil {
					sum = result.decode(raw)
				}
				for n := range count {
					product := factor(from, in, 0, n, lane) * factor(from, in, 1, n, lane)
					w.undefined |= bit(product != math.Trunc(product) || sum != math.Trunc(sum)) << lane // the order of rounding is open
					sum += product
				}
				switch {
				case result.format != nil:
					w.undefined |= bit(result.round(sum) != sum || sum == 0) << lane
					raw = result.encode(sum)
				case in.Clamp:
					raw = uint64(result.saturate(int64(sum)))
				default:
					raw = uint64(int64(sum))
				}
				w.result(in, result, lane, raw)
				return false
			})
		},
	}
}

func runQuadDifferences(w *wave, in *isa.Inst) {
	skipIf(in.Clamp)
	w.vector(in, func(from *wave, in *isa.Inst, lane int) bool {
		a, b := from.source(in.Src[0], kindNamed("u64"), lane), from.source(in.Src[1], kindNamed("u32"), lane)
		for i := range 4 {
			w.setDword(in.Dst, i, lane, uint32(differences(int64(a>>(8*i)), int64(b), 8, true))+from.dword(in.Src[2], i, lane))
		}
		return false
	})
}
