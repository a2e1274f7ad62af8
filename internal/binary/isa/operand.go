package isa

import (
	"fmt"
	"math"
	"strconv"
)

// Source codes with a fixed meaning. Codes from 256 up are the vector registers.
const (
	codeVCC       = 106
	codeTTMP      = 108
	codeEXEC      = 126
	codeZero      = 128
	codeMinusOne  = 193
	codeHalf      = 240
	codeLiteral64 = 254
	codeLiteral   = 255
	codeVector    = 256
)

// inlineFloats are the constants from codeHalf on, with their bits as f16, bf16 and f32.
var inlineFloats = [...]struct {
	value       float64
	text        string
	half, brain uint16
}{
	{0.5, "0.5", 0x3800, 0x3f00}, {-0.5, "-0.5", 0xb800, 0xbf00}, {1, "1.0", 0x3c00, 0x3f80}, {-1, "-1.0", 0xbc00, 0xbf80},
	{2, "2.0", 0x4000, 0x4000}, {-2, "-2.0", 0xc000, 0xc000}, {4, "4.0", 0x4400, 0x4080}, {-4, "-4.0", 0xc400, 0xc080},
	{math.Float64frombits(0x3fc45f306dc9c882), "0.15915494", 0x3118, 0x3e22}, // 1/(2π)
}

func (t *table) nullCode() uint32 {
	if t.generation >= 11 {
		return 124
	}
	return 125
}

// offCode is the saddr that means no scalar address.
func (t *table) offCode() uint32 {
	if t.generation == 9 {
		return 127
	}
	return t.nullCode()
}

// scalarSource gives the meaning of a source code below 256. A literal is left without its value.
func (t *table) scalarSource(code uint32) (o Operand, ok bool) {
	index := func(kind Kind, first uint32) (Operand, bool) {
		return Operand{Kind: kind, Index: uint16(code - first)}, true
	}
	switch {
	case code < 102 || code < codeVCC && t.generation >= 10:
		return index(SGPR, 0)
	case code < 104:
		return index(FlatScratch, 102)
	case code < codeVCC:
		return index(XnackMask, 104)
	case code < codeTTMP:
		return index(VCC, codeVCC)
	case code < 124:
		return index(TTMP, codeTTMP)
	case code == t.nullCode():
		return Operand{Kind: Null}, t.generation >= 10
	case code < codeEXEC:
		return Operand{Kind: M0}, true
	case code < codeZero:
		return index(EXEC, codeEXEC)
	case code < codeMinusOne:
		return Operand{Kind: InlineInt, Value: uint64(code - codeZero)}, true
	case code < codeMinusOne+16:
		return Operand{Kind: InlineInt, Value: uint64(codeMinusOne - 1 - int64(code))}, true
	case (code == 230 || code == 231) && t.Arch == GFX1250:
		return index(FlatScratchBase, 230)
	case code >= 235 && code <= 238:
		return Operand{Kind: SharedBase + Kind(code-235)}, true
	case code >= codeHalf && int(code) < codeHalf+len(inlineFloats):
		return Operand{Kind: InlineFloat, Value: math.Float64bits(inlineFloats[code-codeHalf].value)}, true
	case code == 251:
		return Operand{Kind: VCCZ}, t.generation <= 10
	case code == 252:
		return Operand{Kind: EXECZ}, t.generation <= 10
	case code == 253:
		return Operand{Kind: SCC}, true
	case code == codeLiteral64 && t.Arch == GFX1250:
		return Operand{Kind: Literal64}, true
	case code == 239 || code == 254:
		return Operand{Kind: Special, Index: uint16(code)}, t.generation <= 10
	}
	return Operand{Kind: Literal}, code == codeLiteral
}

// fits reports whether a register range exists and is aligned as the hardware needs.
func (t *table) fits(o Operand) bool {
	first, end := int(o.Index), int(o.Index)+int(o.Dwords)
	aligned := o.Dwords == 1 || o.Dwords == 2 && first%2 == 0 || first%4 == 0
	switch o.Kind {
	case VGPR, AGPR:
		return end <= 256 || t.Arch == GFX1250 // whose ranges run on into the next bank
	case SGPR:
		return aligned && end <= codeVCC
	case TTMP:
		return aligned && end <= 16
	case VCC, EXEC, FlatScratch, XnackMask, FlatScratchBase:
		return aligned && end <= 2
	case M0:
		return o.Dwords == 1
	}
	return true
}

var registerNames = map[Kind]string{
	SGPR: "s", VGPR: "v", AGPR: "a", TTMP: "ttmp", VCC: "vcc", EXEC: "exec", FlatScratch: "flat_scratch",
	XnackMask: "xnack_mask", M0: "m0", Null: "null", SCC: "src_scc", VCCZ: "src_vccz", EXECZ: "src_execz",
	SharedBase: "src_shared_base", SharedLimit: "src_shared_limit", PrivateBase: "src_private_base",
	PrivateLimit: "src_private_limit", FlatScratchBase: "src_flat_scratch_base", None: "off",
}

// registerText names a register operand, without its modifiers.
func registerText(o Operand) string {
	name := registerNames[o.Kind]
	switch o.Kind {
	case SGPR, VGPR, AGPR, TTMP:
		if o.Dwords == 1 {
			return name + strconv.Itoa(int(o.Index))
		}
		return name + "[" + strconv.Itoa(int(o.Index)) + ":" + strconv.Itoa(int(o.Index)+int(o.Dwords)-1) + "]"
	case VCC, EXEC, FlatScratch, XnackMask, FlatScratchBase:
		if o.Dwords == 1 || o.Kind == FlatScratchBase {
			return name + [...]string{"_lo", "_hi"}[o.Index]
		}
	case Special:
		if o.Index == 254 {
			return "src_lds_direct"
		}
		return "src_pops_exiting_wave_id"
	}
	return name
}

func (o Operand) isConstant() bool { return o.Kind >= InlineInt && o.Kind <= Literal64 }

// inlineCode finds the inline constant that has the given bits in an operand of this type.
func (s *slot) inlineCode(bits uint64) (code uint32, ok bool) {
	n := int64(int32(bits))
	switch {
	case s.wide:
		n = int64(bits)
	case s.typ == "f16" || s.typ == "bf16":
		n = int64(int16(bits))
	}
	switch {
	case n >= 0 && n <= 64:
		return codeZero + uint32(n), true
	case n < 0 && n >= -16:
		return uint32(codeMinusOne - 1 - n), true
	}
	for i, f := range inlineFloats {
		want := uint64(math.Float32bits(float32(f.value)))
		switch {
		case s.wide:
			want = math.Float64bits(f.value)
		case s.typ == "f16" || s.typ == "pkf16":
			want = uint64(f.half)
		case s.typ == "bf16" || s.typ == "pkbf16":
			want = uint64(f.brain)
		}
		if bits == want {
			return codeHalf + uint32(i), true
		}
	}
	return 0, false
}

func (s *slot) is16Bit() bool { return s.typ == "i16" || s.typ == "f16" || s.typ == "bf16" }

// constantText prints a constant. A literal that could have been shorter is marked, so that it assembles to the same bytes.
func (s *slot) constantText(o Operand) string {
	switch o.Kind {
	case InlineInt:
		return fmt.Sprint(int64(o.Value))
	case InlineFloat:
		for i, f := range inlineFloats {
			switch {
			case math.Float64bits(f.value) != o.Value:
			case s.typ == "i16":
				return fmt.Sprintf("%#x", f.half)
			case s.wide && i == len(inlineFloats)-1:
				return "0.15915494309189532"
			default:
				return f.text
			}
		}
	case Literal64:
		if o.Value>>32 == 0 {
			return fmt.Sprintf("lit64(%#x)", o.Value)
		}
		if s.double && uint32(o.Value) == 0 {
			return fmt.Sprintf("%#x", o.Value>>32)
		}
		return fmt.Sprintf("%#x", o.Value)
	}
	shown, meant := o.Value, o.Value
	if s.is16Bit() {
		shown, meant = shown&0xffff, meant&0xffff
	} else if s.double {
		meant <<= 32
	}
	if _, inline := s.inlineCode(meant); inline && s.field != nil {
		return fmt.Sprintf("lit(%#x)", shown)
	}
	return fmt.Sprintf("%#x", shown)
}
