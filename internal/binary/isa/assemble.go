package isa

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

// Assemble encodes one instruction, written as Print and LLVM write it. With no
// suffix such as _e64 it takes the shortest encoding that holds the operands.
// A branch's operand is a number: labels are the business of package asm.
func (target Target) Assemble(line string) ([]byte, error) {
	t, err := target.table()
	if err != nil {
		return nil, err
	}
	first, second, dual := strings.Cut(line, "::")
	forms, rest, err := t.candidates(first)
	if err != nil {
		return nil, err
	}
	if dual != (forms[0].format == VOPD) {
		return nil, errors.New("the :: must join two v_dual_ instructions, which never stand alone")
	}
	// Of the reasons why the encodings do not fit, the best is that of the one that got furthest.
	var best *assembly
	for _, f := range forms {
		if dual && f.second == nil {
			continue
		}
		a := &assembly{table: t}
		if a.err = a.encode(f, rest); a.err == nil && dual {
			a.err = a.encodeSecond(f, second)
		}
		if a.err == nil {
			in := Inst{words: a.words}
			if a.err = a.verify(&in); a.err == nil {
				return in.Bytes(), nil
			}
		}
		if best == nil || a.progress > best.progress {
			best = a
		}
	}
	if best == nil {
		return nil, fmt.Errorf("%s can only be the second of a pair", forms[0].name)
	}
	return nil, fmt.Errorf("%s: %w", forms[0].name, best.err)
}

// candidates finds the forms that a line's mnemonic may stand for, and the text after it.
func (t *table) candidates(line string) (forms []*form, rest string, err error) {
	line = strings.TrimSpace(strings.ReplaceAll(line, "\t", " "))
	mnemonic, rest, _ := strings.Cut(line, " ")
	if forms = t.byName()[mnemonic]; forms != nil {
		return forms, rest, nil
	}
	for _, suffix := range []string{"_e64_dpp", "_e32", "_e64", "_sdwa", "_dpp"} {
		name, ok := strings.CutSuffix(mnemonic, suffix)
		if all := t.byName()[name]; ok && all != nil {
			forms = slices.DeleteFunc(slices.Clone(all), func(f *form) bool { return f.Suffix != suffix })
			if len(forms) == 0 {
				return nil, "", fmt.Errorf("%s has no %s encoding on %v", name, suffix, t.Arch)
			}
			return forms, rest, nil
		}
	}
	return nil, "", fmt.Errorf("%v has no instruction %q", t.Arch, mnemonic)
}

// assembly is an attempt to encode a line in one form. It sets fields from the
// text, then decodes the result to see that it means what was written.
type assembly struct {
	*table
	words    layout.Words
	forms    []*form
	written  []writtenOperand
	seen     map[string]bool // the modifiers that are written
	progress int
	err      error
}

type writtenOperand struct {
	form *form
	slot *slot
	text string
	Operand
}

func (a *assembly) encodeSecond(x *form, line string) error {
	forms, rest, err := a.candidates(line)
	if err != nil {
		return err
	}
	y := a.dualPartner(x, forms[0].name)
	if y == nil {
		return fmt.Errorf("it cannot be paired with %s", forms[0].name)
	}
	return a.encode(y, rest)
}

func (a *assembly) encode(f *form, rest string) error {
	a.forms = append(a.forms, f)
	a.words = a.words.Or(f.blank())
	operands := splitWords(rest)
	var modifiers []string
	if f.format == SOPP && len(operands) > 1 {
		operands = []string{strings.TrimSpace(rest)}
	} else if i := slices.IndexFunc(operands, func(word string) bool { return f.isModifier(word, len(operands)) }); i >= 0 {
		operands, modifiers = operands[:i], operands[i:]
	}
	if err := a.setModifiers(f, modifiers); err != nil {
		return err
	}
	a.progress += 100
	slots, err := a.writtenSlots(f, len(operands))
	if err != nil {
		return err
	}
	for i, s := range slots {
		a.progress++
		if err := a.setOperand(f, s, operands[i]); err != nil {
			return fmt.Errorf("operand %s: %w", operands[i], err)
		}
	}
	return nil
}

// isModifier tells a modifier, of this form or another, from an operand.
func (f *form) isModifier(word string, words int) bool {
	name := modifierName(word)
	if name == "scc" { // also a source
		return f.format >= DS && words > 1
	}
	if name == "a16" { // also an AGPR
		return f.format == MIMG
	}
	_, known := syntaxes[name]
	return known || slices.ContainsFunc(f.Modifiers, func(m layout.Named) bool { return m.Name == name })
}

func (a *assembly) setModifiers(f *form, words []string) error {
	// The names of th depend on the scope, which is written after it.
	seen := map[string]bool{}
	a.seen = seen
	for _, word := range slices.Backward(words) {
		name := modifierName(word)
		i := slices.IndexFunc(f.modifiers, func(m modifier) bool { return m.name == name })
		if word == "fi:0" && i < 0 {
			continue
		}
		if i < 0 || seen[name] {
			return fmt.Errorf("it does not take %s here", word)
		}
		seen[name] = true
		a.progress++
		m := &f.modifiers[i]
		v, err := printer{a.table, f, &a.words}.modifierValue(m, word)
		if err != nil {
			return err
		}
		m.field.Set(&a.words, v)
		if m.field.Get(&a.words) != v {
			return fmt.Errorf("it does not take %s", word)
		}
	}
	for _, m := range f.modifiers {
		if !seen[m.name] && (m.name == "dpp_ctrl" || m.name == "dpp8" || m.field.Overlaps(f.Mask)) {
			return errors.New("it needs a lane control such as quad_perm:[1,0,3,2]")
		}
	}
	return nil
}

// writtenSlots picks the operands that the text has, and encodes the others as absent.
func (a *assembly) writtenSlots(f *form, count int) ([]*slot, error) {
	var slots []*slot
	for i := range f.slots {
		s := &f.slots[i]
		switch {
		case s.role == roleDst && a.width(f, s, &a.words) == 0:
		case len(slots) == count && s.optional && s.kinds == "n":
		case len(slots) == count && (s.optional || s.name == "saddr" && f.format == FLAT):
			s.field.Set(&a.words, a.nullCode())
		default:
			slots = append(slots, s)
		}
	}
	if len(slots) == count-1 && f.slots != nil && f.slots[0].returned {
		return nil, errors.New("an atomic that returns a value needs glc, sc0 or th:TH_ATOMIC_RETURN")
	}
	if len(slots) != count {
		return nil, fmt.Errorf("it takes %d operands, not %d", len(slots), count)
	}
	return slots, nil
}

func (a *assembly) setOperand(f *form, s *slot, text string) error {
	w := &a.words
	if s.kinds == "n" {
		v, err := a.parseNumber(s, text)
		s.field.Set(w, v)
		return err
	}
	if f.format == MIMG && s.role == roleAddr && a.generation > 9 {
		return a.setImageAddress(f, s, text)
	}
	if s.role == roleSOffset && f.scalarOffset {
		if n, ok := parseInteger(text); ok {
			if width := f.offset.Width(); !fitsBits(n, width) || n >= 1<<(width-1) {
				return fmt.Errorf("the offset does not fit in %d bits", width)
			}
			a.setScalarOffset(f, w, noRegister, uint32(n))
			return nil
		}
	}
	o, err := a.parseOperand(s, text)
	if err != nil {
		return err
	}
	code := a.codeOf(o)
	switch {
	case o.Kind == None:
		if code = 0; s.name == "saddr" {
			code = a.offCode()
		}
	case code == noRegister:
		return fmt.Errorf("%v has no such register", a.Arch)
	case s.role == roleSOffset && f.scalarOffset && a.generation == 9:
		if offset := f.offset.Get(w); a.seen["offset"] {
			a.setScalarOffset(f, w, code, offset)
		} else {
			f.offset.Set(w, code)
		}
		return nil
	case s.role == roleSDst && s.enable != nil && o.Kind == VCC && o.Index == 0:
		code = 0
	case code < codeVector && s.scalar != nil:
		s.scalar.Set(w, 1)
	default:
		s.enable.Set(w, 1)
	}
	if o.Kind == Null && s.role == roleSOffset && f.scalarOffset {
		o.Kind = None
	}
	a.written = append(a.written, writtenOperand{f, s, text, o})
	s.field.Set(w, code/s.scale)
	switch o.Kind {
	case Literal:
		w[min(f.Size/4, len(w)-1)] = uint32(o.Value)
	case Literal64:
		if f.Size == 4 {
			w[1], w[2] = uint32(o.Value), uint32(o.Value>>32)
		}
	}
	for _, q := range []struct {
		field layout.Field
		set   bool
	}{{s.neg, o.Neg}, {s.abs, o.Abs}, {s.sext, o.Sext}, {s.acc, o.Kind == AGPR}, {s.high, o.High}} {
		if q.set {
			q.field.Set(w, 1)
		}
	}
	return nil
}

// codeOf is the 9-bit source code of an operand, or noRegister.
func (t *table) codeOf(o Operand) uint32 {
	if o.Kind == VGPR || o.Kind == AGPR {
		if o.Index > 255 {
			return noRegister
		}
		return codeVector + uint32(o.Index)
	}
	first := uint32(0)
	if o.Kind == SGPR { // whose code is its number, if it has one
		first = uint32(o.Index)
	} else if o.isConstant() {
		first = codeZero
	}
	for code := first; code < codeVector; code++ {
		x, ok := t.scalarSource(code)
		if ok && x.Kind == o.Kind && x.Index == o.Index && (x.Value == o.Value || o.Kind >= Literal) {
			return code
		}
	}
	return noRegister
}

func (a *assembly) setImageAddress(f *form, s *slot, text string) error {
	inner, _ := unwrap(text, "[", "]")
	list := splitWords(inner)
	f.Field("addr.words").Set(&a.words, uint32(len(list)+2)/4)
	fields, _ := a.imageAddressFields(f, &a.words)
	if len(list) > len(fields) {
		return errors.New("it lists too many registers")
	}
	for i, word := range list {
		o, ok := parseRegister(word)
		if !ok || o.Kind != VGPR {
			return errors.New("an address is made of VGPRs")
		}
		fields[i].Set(&a.words, uint32(o.Index))
	}
	a.written = append(a.written, writtenOperand{form: f, slot: s, text: text})
	return nil
}

// verify decodes the result into in, and compares it with what was written.
func (a *assembly) verify(in *Inst) error {
	if a.Arch == GFX1030 && a.forms[0].format == SCRATCH && !slices.ContainsFunc(a.written, func(o writtenOperand) bool {
		return (o.slot.role == roleAddr || o.slot.role == roleBase) && o.Kind != None
	}) {
		a.forms[0].saddr.Set(&a.words, 127)
	}
	in.words = a.words
	for _, o := range a.written {
		a.progress++
		if err := a.verifyOperand(o); err != nil {
			return fmt.Errorf("operand %s: %w", o.text, err)
		}
	}
	if err := a.decode(in); err != nil {
		return err
	}
	if in.form != a.forms[0] {
		return errors.New("these operands would encode another instruction")
	}
	for _, o := range a.written {
		if want := registerList(in.Image.Addr); o.slot.role == roleAddr && in.Image.Addr != nil && a.generation > 9 &&
			withoutSpaces(o.text) != withoutSpaces(want) {
			return fmt.Errorf("operand %s: with these modifiers the address has the shape %s", o.text, want)
		}
	}
	return a.checkScalarSources(in)
}

func (a *assembly) verifyOperand(o writtenOperand) error {
	f, s := o.form, o.slot
	if f.format == MIMG && s.role == roleAddr && (a.generation > 9 || o.Kind == VGPR) {
		return nil
	}
	got, ok := a.operand(f, s, &a.words)
	want := o.Operand
	if want.Dwords == 0 || got.Kind == None {
		want.Dwords = got.Dwords
	}
	// An op_sel modifier may pick the half in place of ".h".
	want.High = want.High || got.High && f.format > VOPC && !strings.Contains(o.text, ".l")
	switch {
	case ok && got == want:
		vector := got.Kind == VGPR || got.Kind == AGPR
		if vector && got.Dwords > 1 && got.Index%2 != 0 && a.Arch.Has(AlignedRegisters) && !strings.HasSuffix(f.name, "_tr_b6") && !strings.HasSuffix(f.name, "_tr6_b96") {
			return fmt.Errorf("on %v a range of vector registers starts at an even one", a.Arch)
		}
		return nil
	case ok && got.Kind == None:
		return errors.New(`with these modifiers it must be "off"`)
	case ok && got.Kind == want.Kind && got.Dwords != want.Dwords:
		return fmt.Errorf("it must be %d registers wide", got.Dwords)
	case ok && got.Kind == want.Kind && got.Value != want.Value:
		return errors.New("an instruction holds only one literal")
	case ok && (got.Neg != want.Neg || got.Abs != want.Abs || got.Sext != want.Sext || got.High != want.High):
		return errors.New("that modifier is not allowed here")
	case want.Kind != None && !a.fits(want):
		return errors.New("the range is misaligned, or runs past the last register")
	case s.field == nil && s.typ == "mask":
		return fmt.Errorf("this encoding needs %s", registerText(got))
	}
	return fmt.Errorf("expected %s", s.describe())
}

func (s *slot) describe() string {
	var list []string
	for _, kind := range s.kinds {
		list = append(list, map[rune]string{
			'v': "a VGPR", 'a': "an AGPR", 's': "a scalar register", 'i': "an inline constant", 'k': "a literal",
		}[kind])
	}
	return strings.Join(list, " or ")
}

// checkScalarSources holds a vector instruction to the number of scalar values that the hardware can feed it.
func (t *table) checkScalarSources(in *Inst) error {
	if in.Format < VOP1 || in.Format > VOP3P || strings.HasPrefix(in.Name, "v_writelane") || strings.Contains(in.Name, "_scale") && in.Format == VOP3P {
		return nil
	}
	distinct := map[Operand]bool{}
	for _, o := range in.Src {
		if o.Kind != None && o.Kind != VGPR && o.Kind != AGPR && o.Kind != Null && o.Kind != Special && o.Kind != InlineInt && o.Kind != InlineFloat {
			distinct[Operand{Kind: o.Kind, Index: o.Index}] = true
		}
	}
	if limit := min(t.generation-8, 2); len(distinct) > limit {
		return fmt.Errorf("%v can read only %d scalar register or literal in a vector instruction; move one to a VGPR", t.Arch, limit)
	}
	return nil
}
