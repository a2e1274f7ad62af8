package isa

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

// splitWords cuts text at the spaces and commas that are outside brackets.
func splitWords(text string) []string {
	var words []string
	depth, start := 0, 0
	for i := range len(text) + 1 {
		switch {
		case i == len(text) || depth <= 0 && strings.IndexByte(" \t,", text[i]) >= 0:
			if i > start {
				words = append(words, text[start:i])
			}
			start = i + 1
		case text[i] == '(' || text[i] == '[':
			depth++
		case text[i] == ')' || text[i] == ']':
			depth--
		}
	}
	return words
}

func withoutSpaces(s string) string { return strings.Join(strings.Fields(s), "") }

// unwrap removes a prefix and a suffix if text has both.
func unwrap(text, open, closing string) (string, bool) {
	if len(text) < len(open)+len(closing) || !strings.HasPrefix(text, open) || !strings.HasSuffix(text, closing) {
		return text, false
	}
	return strings.TrimSpace(text[len(open) : len(text)-len(closing)]), true
}

func parseInteger(text string) (int64, bool) {
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return n, true
	}
	n, err := strconv.ParseUint(text, 0, 64)
	return int64(n), err == nil
}

// fitsBits reports whether n is a signed or an unsigned number of that width.
func fitsBits(n int64, width int) bool { return n >= -(1<<(width-1)) && n < 1<<width }

var (
	rangeKinds = map[string]Kind{"v": VGPR, "s": SGPR, "a": AGPR, "acc": AGPR, "ttmp": TTMP}

	// namedRegisters holds the registers that have no number. Dwords is zero for those of any width.
	namedRegisters = sync.OnceValue(func() map[string]Operand {
		all := map[string]Operand{}
		for kind, name := range registerNames {
			switch {
			case kind >= VCC && kind <= XnackMask || kind == FlatScratchBase:
				all[name] = Operand{Kind: kind, Dwords: 2}
				all[name+"_lo"] = Operand{Kind: kind, Dwords: 1}
				all[name+"_hi"] = Operand{Kind: kind, Dwords: 1, Index: 1}
			case kind == None || kind >= M0:
				all[name] = Operand{Kind: kind}
			}
		}
		all["src_flat_scratch_base_lo"] = Operand{Kind: FlatScratchBase}
		all["src_lds_direct"] = Operand{Kind: Special, Index: 254}
		all["src_pops_exiting_wave_id"] = Operand{Kind: Special, Index: 239}
		return all
	})
)

// parseRange reads numbered registers, such as v7, v7.h or s[2:3].
func parseRange(text string) (Operand, bool) {
	rest := strings.TrimLeft(text, "acmpstv")
	kind, known := rangeKinds[text[:len(text)-len(rest)]]
	if !known {
		return Operand{}, false
	}
	rest, high := strings.CutSuffix(rest, ".h")
	if !high {
		rest = strings.TrimSuffix(rest, ".l")
	}
	from, bracketed := unwrap(rest, "[", "]")
	to := from
	if before, after, both := strings.Cut(from, ":"); both && bracketed {
		from, to = strings.TrimSpace(before), strings.TrimSpace(after)
	}
	first, badFirst := strconv.ParseUint(from, 10, 14)
	last, badLast := strconv.ParseUint(to, 10, 14)
	o := Operand{Kind: kind, Index: uint16(first), Dwords: uint8(last - first + 1), High: high}
	return o, badFirst == nil && badLast == nil && last-first < 32
}

func parseRegister(text string) (Operand, bool) {
	if o, ok := parseRange(text); ok {
		return o, true
	}
	o, ok := namedRegisters()[text]
	if !ok {
		o, ok = namedRegisters()["src_"+text]
	}
	return o, ok
}

// parseOperand reads a register or a constant, with the modifiers around it.
func (t *table) parseOperand(s *slot, text string) (Operand, error) {
	inner, sext := unwrap(text, "sext(", ")")
	inner, neg := unwrap(inner, "neg(", ")")
	if len(inner) > 1 && inner[0] == '-' && inner[1] > '9' {
		inner, neg = inner[1:], true
	}
	inner, abs := unwrap(inner, "|", "|")
	if !abs {
		inner, abs = unwrap(inner, "abs(", ")")
	}
	o, ok := parseRegister(inner)
	if !ok {
		var err error
		if o, err = t.parseConstant(s, inner); err != nil {
			return o, err
		}
	}
	o.Neg, o.Abs, o.Sext = neg, abs, sext
	return o, nil
}

// parseConstant picks the shortest encoding of a number, unless lit() or lit64() asks for another.
func (t *table) parseConstant(s *slot, text string) (Operand, error) {
	text, literal := unwrap(text, "lit(", ")")
	text, literal64 := unwrap(text, "lit64(", ")")
	n, integer := parseInteger(text)
	bits := uint64(n)
	switch {
	case !integer:
		x, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
			return Operand{}, errors.New("it is not a register or a number")
		}
		if bits, err = s.floatBits(x); err != nil {
			return Operand{}, err
		}
	case s.is16Bit() && !fitsBits(n, 16), !s.wide && !fitsBits(n, 32):
		return Operand{}, errors.New("the number is too large")
	case s.double && !literal64 && fitsBits(n, 32) && (literal || n > 64 || n < -16 || s.field == nil):
		bits <<= 32 // a short number is the high half of a double
	case s.typ == "f16" || s.typ == "bf16":
		bits &= 0xffff
	case !s.wide:
		bits &= math.MaxUint32
	}
	if code, ok := s.inlineCode(bits); ok && !literal && !literal64 && s.takes('i') {
		o, _ := t.scalarSource(code)
		return o, nil
	}
	if code, ok := (&slot{typ: "f16"}).inlineCode(bits); ok && s.typ == "i16" && !s.takes('k') && code >= codeHalf {
		o, _ := t.scalarSource(code) // printed as the bits of a half
		return o, nil
	}
	has64 := t.Arch == GFX1250 && s.wide
	switch {
	case s.is16Bit():
		bits &= 0xffff
	case literal64 || s.wide && s.field == nil:
		return Operand{Kind: Literal64, Value: bits}, nil
	case s.double && uint32(bits) == 0:
		bits >>= 32
	case has64 && (s.double || bits > math.MaxInt32 && s.shortEncoding):
		return Operand{Kind: Literal64, Value: bits}, nil
	case s.double || s.wide && !fitsBits(int64(bits), 32):
		return Operand{}, errors.New("a literal holds only 32 bits of it; put it in registers")
	}
	return Operand{Kind: Literal, Value: bits & math.MaxUint32}, nil
}

// floatBits rounds a number to the operand's type.
func (s *slot) floatBits(x float64) (uint64, error) {
	var bits, infinity uint64
	switch {
	case s.wide:
		return math.Float64bits(x), nil
	case s.typ == "f16" || s.typ == "pkf16":
		bits, infinity = narrow(x, 5, 10), 0x7c00
	case s.typ == "bf16" || s.typ == "pkbf16":
		bits, infinity = narrow(x, 8, 7), 0x7f80
	default:
		bits, infinity = uint64(math.Float32bits(float32(x))), 0x7f800000
		if _, inline := s.inlineCode(bits); s.typ == "i16" && !inline {
			bits, infinity = narrow(x, 5, 10), 0x7c00
		}
	}
	if bits&infinity == infinity {
		return 0, errors.New("the number is too large")
	}
	return bits, nil
}

// narrow rounds to the nearest number of a 16-bit floating-point format.
func narrow(x float64, exponentBits, fractionBits int) uint64 {
	sign := math.Float64bits(x) >> 63 << 15
	least := 2 - 1<<(exponentBits-1)
	exponent := least
	if x != 0 {
		exponent = max(math.Ilogb(x), least)
	}
	steps := uint64(math.RoundToEven(math.Ldexp(math.Abs(x), fractionBits-exponent)))
	return sign | min(uint64(exponent-least)<<fractionBits+steps, (1<<exponentBits-1)<<fractionBits)
}

// parseNumber reads an operand that is not a register or a constant.
func (t *table) parseNumber(s *slot, text string) (uint32, error) {
	if n, ok := parseInteger(text); ok {
		if !fitsBits(n, s.field.Width()) {
			return 0, fmt.Errorf("it does not fit in %d bits", s.field.Width())
		}
		return uint32(n) & s.field.Max(), nil
	}
	switch s.typ {
	case "waitcnt", "depctr":
		return parseCounters(t.counters(s.typ), text, true)
	case "delay":
		return parseCounters(delayParts, text, false)
	case "hwreg":
		return t.parseHardwareRegister(text)
	case "sendmsg", "gpr_idx", "version", "attr", "param", "target":
		if v, ok := search(s.field.Max(), text, func(v uint32) string { return t.numberText(s, v) }); ok {
			return v, nil
		}
	}
	return 0, fmt.Errorf("expected a number, or something like %s", t.numberText(s, 1))
}

// search finds the value that is printed as text.
func search(last uint32, text string, show func(uint32) string) (uint32, bool) {
	text = withoutSpaces(text)
	for v := range last + 1 {
		if withoutSpaces(show(v)) == text {
			return v, true
		}
	}
	return 0, false
}

// parseCounters reads a list such as "vmcnt(0) & lgkmcnt(1)". Those left out are zero, or full.
func parseCounters(all []counter, text string, full bool) (uint32, error) {
	var w layout.Words
	var names []string
	for _, c := range all {
		if names = append(names, c.name); full {
			c.field.Set(&w, c.field.Max())
		}
	}
	for _, word := range splitWords(strings.ReplaceAll(strings.ReplaceAll(text, "&", " "), "|", " ")) {
		name, _, _ := strings.Cut(word, "(")
		value, ok := unwrap(word, name+"(", ")")
		i := slices.Index(names, name)
		if !ok || i < 0 {
			return 0, fmt.Errorf("expected one of %s, with a value in parentheses", strings.Join(names, ", "))
		}
		n, ok := parseInteger(value)
		if !ok && !full {
			n = int64(slices.Index(delayNames(all[i]), value))
			ok = true
		}
		if !ok || n < 0 || n > int64(all[i].field.Max()) {
			return 0, fmt.Errorf("%s cannot be %s", name, value)
		}
		all[i].field.Set(&w, uint32(n))
	}
	return w[0], nil
}

func (t *table) parseHardwareRegister(text string) (uint32, error) {
	inner, ok := unwrap(text, "hwreg(", ")")
	args := splitWords(inner)
	if len(args) == 1 {
		args = append(args, "0", "32")
	}
	if !ok || len(args) != 3 {
		return 0, errors.New("expected hwreg(REGISTER) or hwreg(REGISTER, FIRST_BIT, BITS)")
	}
	id, ok := parseInteger(args[0])
	for v, name := range t.symbols["hwreg"] {
		if name == args[0] || strings.Replace(name, "_WAVE", "", 1) == args[0] {
			id, ok = int64(v), true
		}
	}
	if !ok || id < 0 || id > 63 {
		return 0, fmt.Errorf("%v has no hardware register %s", t.Arch, args[0])
	}
	first, isNumber := parseInteger(args[1])
	size, _ := parseInteger(args[2])
	if !isNumber || first < 0 || first > 31 || size < 1 || size > 32 {
		return 0, errors.New("the first bit must be from 0 to 31, and the size from 1 to 32")
	}
	return uint32(id | first<<6 | (size-1)<<11), nil
}

// modifierName gives the field that a modifier sets.
func modifierName(word string) string {
	name, _, _ := strings.Cut(word, ":")
	switch {
	case name == "mul" || name == "div":
		return "omod"
	case name == "row_mask" || name == "row_en":
	case name == "quad_perm" || strings.HasPrefix(name, "row_") || strings.HasPrefix(name, "wave_"):
		return "dpp_ctrl"
	}
	return name
}

// parseList reads a list such as [1,0,1] of at most count numbers of a width.
func parseList(text string, count, width int) (v uint32, length int, ok bool) {
	inner, ok := unwrap(text, "[", "]")
	words := splitWords(inner)
	for i, word := range words {
		n, isNumber := parseInteger(word)
		ok = ok && isNumber && n >= 0 && n < 1<<width && i < count
		v |= uint32(n) << (i * width)
	}
	return v, len(words), ok
}

// modifierValue reads a modifier, given the words with those that it depends on set.
func (p printer) modifierValue(m *modifier, word string) (uint32, error) {
	name, value, hasValue := strings.Cut(word, ":")
	n, isNumber := parseInteger(value)
	width := m.field.Width()
	switch {
	case m.text == nil:
		if !hasValue {
			return 1, nil
		}
	case m.list:
		if v, length, ok := parseList(value, width, 1); ok {
			return v | m.usual>>length<<length, nil
		}
	case m.name == "dpp8":
		if v, length, ok := parseList(value, 8, 3); ok && length == 8 {
			return v, nil
		}
	case m.name == "bound_ctrl" && (value == "0" || value == "1"): // both set it
		return 1, nil
	case isNumber && name == m.name:
		low, high := int64(0), int64(m.field.Max())
		if m.signed {
			low, high = -high/2-1, high/2
		}
		if n < low || n > high {
			return 0, fmt.Errorf("%s must be from %d to %d", name, low, high)
		}
		return uint32(n) & m.field.Max(), nil
	case strings.Contains(value, "BITMASK_PERM"):
		return parseSwizzleMask(value)
	case width <= 9 || p.form.name == "ds_swizzle_b32":
		last := m.field.Max()
		if m.limit != 0 {
			last = m.limit - 1
		}
		if v, ok := search(last, word, func(v uint32) string { return m.text(p, m, v) }); ok {
			return v, nil
		}
	}
	return 0, fmt.Errorf("%s is not valid here; write something like %s", word, p.modifierText(m, 1))
}

// parseSwizzleMask reads a pattern that says what becomes of each bit of the lane number.
func parseSwizzleMask(text string) (uint32, error) {
	pattern, ok := unwrap(withoutSpaces(text), `swizzle(BITMASK_PERM,"`, `")`)
	var v uint32
	for _, c := range pattern {
		bits, known := map[rune]uint32{'0': 0, '1': 1 << 5, 'p': 1, 'i': 1 | 1<<10}[c]
		v, ok = v<<1|bits, ok && known
	}
	if !ok || len(pattern) != 5 {
		return 0, fmt.Errorf("%s is not a number or a swizzle pattern", text)
	}
	return v, nil
}
