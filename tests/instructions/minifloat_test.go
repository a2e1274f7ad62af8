package instructions

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

var minifloatName = regexp.MustCompile(`^v_cvt_(scalef32_|scale_)?(sr_)?(?:(2x)?(pk)(\d*)_)?([a-z]+\d+)_([a-z]+\d+)$`)

// conversion is an instruction that converts to or from a float of 8 bits or fewer, or that rounds stochastically.
type conversion struct {
	scaled, stochastic, interleaved bool
	byRow                           bool // the scale is a byte, in one of the first 16 lanes
	count                           int
	from, to                        string
}

func minifloatReference(name string) *reference {
	p := minifloatName.FindStringSubmatch(name)
	if p == nil || formats[p[6]] == nil || formats[p[7]] == nil || min(formats[p[6]].bits, formats[p[7]].bits) > 8 && p[2] == "" {
		return nil
	}
	c := conversion{scaled: p[1] != "", byRow: p[1] == "scale_", stochastic: p[2] != "", interleaved: p[3] != "", count: 1 + len(p[4])/2, to: p[6], from: p[7]}
	if n, err := strconv.Atoi(p[5]); err == nil {
		c.count = n << bit(c.interleaved)
	}
	return &reference{prepare: c.prepare, run: c.run, variants: func(_ *isa.Inst, text string) []string {
		return []string{
			text, text + " byte_sel:1", text + " byte_sel:2", strings.Replace(text, ".l", ".h", 1),
			text + " op_sel:[1,0,0]", text + " op_sel:[0,0,1]", text + " op_sel:[0,0,1,1]", text + " op_sel:[0,0,0,1]",
			strings.Replace(text, "src0_sel:DWORD", "src0_sel:BYTE_2", 1), strings.Replace(text, "src0_sel:DWORD", "src0_sel:WORD_1", 1),
		}
	}}
}

// apart reports whether the values to convert are in two operands.
func (c conversion) apart() bool {
	return c.interleaved || c.count == 2 && c.from == "f32" && (!c.stochastic || !c.scaled)
}

func (c conversion) scale(in *isa.Inst) isa.Operand { return in.Src[1+bit(c.apart() || c.stochastic)] }

func (c conversion) prepare(r *rig, w *wave, in *isa.Inst) {
	from, to := w.formatNamed(c.from), w.formatNamed(c.to)
	for lane := range w.Lanes {
		if c.byRow {
			w.set(c.scale(in), lane, 0x7c7c7c7c+r.random.Uint64()&0x07070707)
		} else if c.scaled {
			w.set(c.scale(in), lane, uint64(124+r.random.Uint32N(7))<<23)
		}
		for _, o := range in.Src[:1+bit(c.apart())] {
			for n := 0; from.bits > to.bits && n < int(o.Dwords)*32/from.bits && (lane%4 != 0 || c.count > 2); n++ {
				// A number of the narrow format, a tie between two, or one in between.
				code := r.random.Uint64N(to.largest())
				x := to.decode(code) + (to.decode(code+1)-to.decode(code))*[]float64{0, 0.5, r.random.Float64()}[r.random.IntN(3)]
				if c.scaled {
					x *= f32.decode(w.get(c.scale(in), lane))
				}
				w.setElement(o, lane, n, from.bits, from.encode(x*float64(1-2*r.random.IntN(2))))
			}
		}
	}
}

func (c conversion) run(w *wave, in *isa.Inst) {
	from, to := w.formatNamed(c.from), w.formatNamed(c.to)
	skipIf(in.SDWA && c.count == 2 && in.Src[0].Sel == isa.Byte2 || from.bits > to.bits && in.OpSel&3 != 0 && c.from == "f32")
	// Where the values take less than a register, a selector says which part.
	firstIn, firstOut := 0, 0
	switch width := c.count * from.bits; {
	case c.apart() || width >= 32:
	case in.SDWA:
		firstIn = selections[in.Src[0].Sel][0] / from.bits
	case width == 16:
		firstIn = int(in.OpSel&1|uint8(bit(in.Src[0].High))) * c.count
	case c.scaled:
		firstIn = int(in.OpSel&3) * c.count
	default:
		firstIn = int(in.ByteSel)
	}
	switch width := c.count * to.bits; {
	case width == 16:
		firstOut = int(bit(in.Dst.High)) * c.count
	case width == 8 && w.generation() == 9:
		firstOut = int(in.OpSel>>2) * c.count
	case width == 8:
		firstOut = int(in.ByteSel)
	}
	w.vector(in, func(source *wave, in *isa.Inst, lane int) bool {
		for n := range c.count {
			x := from.decode(source.element(in.Src[0], lane, (firstIn+n)>>bit(c.apart()), from.bits))
			if c.apart() && n%2 == 1 {
				x = from.decode(source.element(in.Src[1], lane, n/2, from.bits))
			}
			if scale := f32.decode(source.get(c.scale(in), lane)); c.byRow {
				x = math.Ldexp(x, int(source.element(c.scale(in), lane%16, lane/16*int(bit(from.bits < 8)), 8))-127)
			} else if c.scaled && from.bits > to.bits {
				x /= scale
			} else if c.scaled {
				x *= scale
			}
			// Past the largest number the result depends on MODE and the chip; the scenarios have those cases.
			if from.bits > to.bits && (math.Abs(x) > to.decode(to.largest()) || x != x && to.specials == allFinite) {
				w.undefined |= 1 << lane
			}
			w.setElement(in.Dst, lane, firstOut+n, to.bits, to.encode(x))
		}
		return false
	})
	w.loosen(in.Dst, to, bit(c.stochastic), to.decode(bit(c.stochastic)))
}
