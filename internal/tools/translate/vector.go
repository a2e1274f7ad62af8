package translate

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file expands the vector instructions that a target lacks, where a few others do their work.

func init() {
	expansions = append(expansions,
		expansion{"v_(mad|mac|madak|madmk|mad_legacy)_f32", nil, (*step).unfused},
		expansion{"v_fma(ak|mk)_f32", nil, (*step).fusedWithConstant},
		expansion{"v_fma(ak|mk)_f16", onlyTo(isa.GFX1100), (*step).fusedWithConstant},
		expansion{"v_fmac_(f64|dx9_zero_f32)", nil, func(t *step) { t.untied(strings.Replace(t.Name, "fmac", "fma", 1)) }},
		expansion{"v_dot2acc_f32_f16", nil, func(t *step) { t.untied("v_dot2_f32_f16") }},
		expansion{"v_dot4c_i32_i8", nil, func(t *step) { t.untied("v_dot4_i32_iu8", signedFactors) }},
		expansion{"v_dot4_i32_i8|v_dot8_i32_i4", nil, func(t *step) {
			x := t.From.Text(t.Inst)
			x.Name, x.Modifiers = strings.Replace(t.Name, "i32_i", "i32_iu", 1), append([]string{signedFactors}, x.Modifiers...)
			t.write(x.String())
		}},
		expansion{"v_dot2_[iu]32_[iu]16", nil, (*step).dotOfHalves},
		expansion{"v_lshl_add_u64", nil, (*step).shiftAndAdd},
		expansion{"v_mov_b64", nil, (*step).moveWide},
		expansion{"v_pk_(add_f32|mul_f32|fma_f32|mov_b32)", nil, (*step).unpacked},
		expansion{"v_accvgpr_(mov|write)_b32", onlyTo(isa.GFX908), func(t *step) { t.copyTo(t.Dst, t.Src[0]) }},
		expansion{"v_cmpx?_[ft]_\\w+", nil, (*step).constantComparison},
	)
}

const signedFactors = "neg_lo:[1,1,0]"

// spare gives the destination if it can hold a value on the way, which some operands must outlast. Otherwise it lends registers.
func (t *step) spare(outlast ...isa.Operand) isa.Operand {
	if t.Dst.Kind == isa.VGPR && !overlap(t.Dst, outlast...) {
		return part(t.Dst, 0, int(t.Dst.Dwords))
	}
	return t.VGPRs(int(t.Dst.Dwords))
}

// unfused writes a product and a sum, which are rounded as the old instruction's were.
func (t *step) unfused() {
	x := t.From.Text(t.Inst)
	w := append(x.Operands, wordOf(t.Dst)) //nolint:gocritic // the addend of v_mac is its destination
	if set, unknown := t.mode(); (set|unknown)&denormal32 != 0 {
		t.rounds("%s flushed subnormals, and what stands for it does not", t.Name)
	}
	a, b, multiply := w[1], w[2], "v_mul_f32"
	if b.Kind == isa.Literal && a.Kind != isa.VGPR {
		a = wordOf(t.inVGPRs(a.Operand))
	}
	if b.Kind == isa.Literal {
		a, b = b, a
	}
	if a.Kind == isa.Literal && b.Kind != isa.VGPR && t.to.Generation() == 9 { // only the short encoding has a literal
		b = wordOf(t.inVGPRs(b.Operand))
	}
	if strings.Contains(t.Name, "legacy") {
		multiply = "v_mul_legacy_f32"
	}
	product := t.spare(w[3].Operand)
	t.Emit("%s %v, %s, %s", multiply, product, a.Text, b.Text)
	x.Name, x.Suffix, x.Operands = "v_add_f32", "", []isa.Word{w[0], w[3], wordOf(product)}
	t.write(x.String())
}

func (t *step) fusedWithConstant() {
	if t.Precision == isa.Half && t.Try(t.renamed(t.Inst).String()) == nil {
		return
	}
	x := t.From.Text(t.Inst)
	x.Name, x.Suffix = "v_fma_"+t.Name[len("v_fmaak_"):], ""
	for i, w := range x.Operands {
		if w.Kind == isa.Literal && t.to.Generation() == 9 { // whose long encodings have no literal
			x.Operands[i] = wordOf(t.inVGPRs(w.Operand))
		}
	}
	t.write(x.String())
}

// untied writes an instruction that names as its last source what the old one accumulated in.
func (t *step) untied(name string, modifiers ...string) {
	x := t.From.Text(t.Inst)
	x.Name, x.Suffix, x.Operands, x.Modifiers = name, "", append(x.Operands, wordOf(t.Dst)), append(modifiers, x.Modifiers...)
	if t.Src[0].Kind == isa.Literal && t.to.Generation() == 9 {
		wide := t.VGPRs(2)
		t.setWide(wide, t.Src[0].Value<<32)
		x.Operands[1] = wordOf(wide)
	}
	t.write(x.String())
}

func (t *step) setWide(to isa.Operand, bits uint64) {
	t.Emit("v_mov_b32 %v, %#x", part(to, 0, 1), uint32(bits))
	t.Emit("v_mov_b32 %v, %#x", part(to, 1, 1), uint32(bits>>32))
}

// half gives one of the words of a 64-bit integer.
func half(o isa.Operand, i int) isa.Operand {
	if _, register := o.Register(); register || i == 0 && o.Kind != isa.InlineFloat {
		return part(o, i, 1)
	}
	bits := uint32(o.Value >> (32 * i))
	if bits == 0 || bits == math.MaxUint32 {
		return isa.Operand{Kind: isa.InlineInt, Dwords: 1, Value: uint64(int32(bits))}
	}
	return isa.Operand{Kind: isa.Literal, Dwords: 1, Value: uint64(bits)}
}

func (t *step) wholeSources() {
	if slices.ContainsFunc(t.Src[:], func(o isa.Operand) bool { return o.Kind >= isa.SCC && o.Kind < isa.InlineInt }) {
		t.Refuse("softwave does not divide one of its sources into words")
	}
}

func (t *step) moveWide() {
	t.wholeSources()
	if from := t.Src[0]; has(t.to, "v_pk_mov_b32") && (from.Kind == isa.VGPR || from.Kind == isa.SGPR || from.Value == 0 && from.Kind == isa.InlineInt) {
		t.Emit("v_pk_mov_b32 %v, %[2]v, %[2]v op_sel:[0,1]", t.Dst, from)
		return
	}
	for i := range 2 {
		t.copyTo(part(t.Dst, i, 1), half(t.Src[0], i))
	}
}

func (t *step) shiftAndAdd() {
	const longestShift = 7
	t.wholeSources()
	a, shift, b := t.Src[0], t.Src[1], t.Src[2]
	if shift.Kind == isa.InlineInt && shift.Value < longestShift && t.multiplyAndAdd(a, shift.Value, b) {
		return
	}
	if shift.Kind != isa.InlineInt || shift.Value > longestShift {
		count := t.VGPRs(1)
		t.Emit("v_and_b32_e64 %v, %d, %v", count, longestShift, shift)
		shift = count
	}
	if shift.Kind != isa.InlineInt || shift.Value != 0 {
		shifted := t.spare(b)
		t.Emit("v_lshlrev_b64 %v, %v, %v", shifted, shift, a)
		a = shifted
	}
	t.addWide(a, b)
}

func (t *step) addWide(a, b isa.Operand) {
	// The carry takes the one scalar source that an instruction may have.
	carry, high := t.Mask(), [2]isa.Operand{half(a, 1), half(b, 1)}
	for i, o := range high {
		if o.Kind != isa.VGPR && o.Kind != isa.InlineInt {
			high[i] = t.inVGPRs(o)
		}
	}
	t.Emit("v_add_co_u32 %v, %v, %v, %v", part(t.Dst, 0, 1), carry, half(a, 0), half(b, 0))
	t.Emit("v_addc_co_u32 %v, %v, %v, %v, %[2]v", part(t.Dst, 1, 1), carry, high[0], high[1])
}

// multiplyAndAdd writes a<<shift + b as a product with a's low word, and a sum with its high one, if that is shorter than with a carry.
func (t *step) multiplyAndAdd(a isa.Operand, shift uint64, b isa.Operand) bool {
	if shift == 0 && a.Kind == isa.VGPR && b.Kind != isa.VGPR {
		a, b = b, a
	}
	switch high := part(t.Dst, 1, 1); {
	case a.Kind == isa.InlineInt:
		t.Emit("v_mad_i64_i32 %v, %v, %v, %d, %v", t.Dst, t.Mask(), half(a, 0), 1<<shift, b)
	case a.Kind != isa.VGPR && (a.Kind != isa.SGPR || b.Kind != isa.VGPR), shift == 0 && a.Kind == isa.VGPR:
		return false
	case !overlap(t.Dst, a):
		t.Emit("v_mad_u64_u32 %v, %v, %v, %d, %v", t.Dst, t.Mask(), half(a, 0), 1<<shift, b)
		t.Emit("v_lshl_add_u32 %[1]v, %v, %d, %[1]v", high, half(a, 1), shift)
	case b.Kind == isa.VGPR:
		return false
	default:
		t.Emit("v_lshlrev_b64 %v, %d, %v", t.Dst, shift, a)
		if !t.multiplyAndAdd(b, 0, part(t.Dst, 0, 2)) {
			t.addWide(part(t.Dst, 0, 2), b)
		}
	}
	return true
}

// unpacked writes an instruction for each half of one that works on pairs of registers.
func (t *step) unpacked() {
	t.wholeSources()
	name, sources := strings.Replace(t.Name, "pk_", "", 1), slices.IndexFunc(t.Src[:], func(o isa.Operand) bool { return o.Kind == isa.None })
	var texts [2]string
	var read []isa.Operand // by the second
	for h, picks := range [2]uint8{t.OpSel, t.OpSelHi} {
		for i, o := range t.Src[:sources] {
			pick := int(picks >> i & 1)
			if name == "v_mov_b32" {
				if pick = int(t.OpSel >> i & 1); i != h {
					continue
				}
			}
			if _, register := o.Register(); register || pick == 0 {
				o = part(o, pick, 1)
			} else {
				o = isa.Operand{Kind: isa.InlineInt, Dwords: 1}
			}
			text := o.String()
			if [2]uint8{t.NegLo, t.NegHi}[h]>>i&1 != 0 {
				text = fmt.Sprintf("neg(%s)", text)
			}
			if texts[h] += ", " + text; h == 1 {
				read = append(read, o)
			}
		}
		if t.Clamp {
			texts[h] += " clamp"
		}
	}
	low := part(t.Dst, 0, 1)
	if overlap(low, read...) {
		low = t.VGPRs(1)
	}
	for h, to := range []isa.Operand{low, part(t.Dst, 1, 1)} {
		t.spreadScalars(name, to, texts[h])
	}
	t.copyTo(part(t.Dst, 0, 1), low)
}

var scalarName = regexp.MustCompile(`\b(s\d+|vcc_lo|vcc_hi)\b`)

// spreadScalars writes an instruction whose sources may name both halves of a pair of SGPRs, which gfx9 does not allow.
func (t *step) spreadScalars(name string, to isa.Operand, sources string) {
	t.Lending(func() {
		first := scalarName.FindString(sources)
		t.Emit("%s %v%s", name, to, scalarName.ReplaceAllStringFunc(sources, func(s string) string {
			if s == first {
				return s
			}
			spare := t.VGPRs(1)
			t.Emit("v_mov_b32 %v, %s", spare, s)
			return spare.String()
		}))
	})
}

func (t *step) dotOfHalves() {
	if t.Clamp || t.OpSel != 0 || t.OpSelHi&3 != 3 || t.NegLo|t.NegHi != 0 {
		t.Refuse("softwave does not expand it with modifiers")
	}
	a, b := t.Src[0], t.Src[1]
	for _, o := range []*isa.Operand{&a, &b} {
		if _, register := o.Register(); !register {
			*o = t.inVGPRs(*o)
		}
	}
	name, sum := strings.Replace(t.Name, "dot2", "mad", 1), t.spare(a, b)
	t.Emit("%s %v, %v, %v, %v", name, sum, a, b, t.Src[2])
	t.Emit("%s %v, %v, %v, %v op_sel:[1,1,0,0]", name, t.Dst, a, b, sum)
}

func (t *step) constantComparison() {
	if t.DPP.Kind != isa.NoDPP {
		t.Refuse("softwave does not expand it with DPP")
	} else if strings.Contains(t.Name, "_t_") {
		t.Emit("s_mov_b%d %v, %v", t.To.Lanes, t.SDst, t.Exec())
	} else {
		t.Emit("s_mov_b%d %v, 0", t.To.Lanes, t.SDst)
	}
}
