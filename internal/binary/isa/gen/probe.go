package main

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

// probe works out the form of one opcode of one encoding, by changing one
// field at a time and watching which part of the printed text follows it.
type probe struct {
	*oracle
	enc    *layout.Encoding
	opcode uint32

	base      question // a valid instance
	plain     text     // as base is printed
	name      string
	operands  []operand
	modifiers []string
	used      layout.Words // the bits that opcode, operands and modifiers take
}

// form is a row of the table.
type form struct {
	opcode          uint32
	mnemonic, shape string
}

// run returns nil if there is no such instruction, or if the oracle has yet to answer.
func (p *probe) run() (*form, error) {
	misses := p.misses
	if !p.findBase() || p.misses > misses {
		return nil, nil
	}
	err := p.findOperands()
	if p.misses > misses {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%v %s %#x %q: %w", p.target, p.enc.Name, p.opcode, p.ask(p.base).text, err)
	}
	p.findQualifiers()
	p.findModifiers()
	if p.misses > misses {
		return nil, nil
	}
	var shape []string
	for _, o := range p.operands {
		shape = append(shape, o.String())
	}
	if len(p.modifiers) > 0 {
		shape = append(append(shape, "|"), p.modifiers...)
	}
	if ones := p.spareOnes(); ones != "" {
		shape = append(shape, "| "+ones)
	}
	return &form{p.opcode, p.plain.mnemonic, strings.Join(shape, " ")}, nil
}

func (p *probe) read(q question) text {
	t := parseText(p.enc, p.ask(q).text)
	if p.plain.mnemonic != "" && t.mnemonic != p.plain.mnemonic {
		return text{}
	}
	return t
}

// with reads the base instruction with one field changed.
func (p *probe) with(f layout.Field, v uint32) text {
	q := p.base
	f.Set(&q.words, v)
	return p.read(q)
}

// seeds lists field settings of which one should make any opcode valid, with
// all of its operands shown. The first that does is taken.
func (p *probe) seeds() []string {
	off := map[int]string{9: "127", 10: "125", 11: "124", 12: "124"}[p.target.generation]
	const returning = " glc=1 sc0=1 th=1"
	switch p.enc.Format {
	case "SMEM":
		return []string{"soffset.imm=1 soffset.enable=1 offset=4", "soffset.imm=1", "soffset=" + off, ""}
	case "DS":
		return []string{"", "gds=1"}
	case "FLAT", "GLOBAL":
		return []string{returning, "", "saddr=" + off + returning, "saddr=" + off}
	case "SCRATCH":
		return []string{"addr.enable=1 saddr=" + off}
	case "MUBUF", "MTBUF":
		return []string{"offen=1", "offen=1" + returning, "offen=1 lds=1", "", "lds=1", returning}
	case "MIMG":
		return []string{"dmask=1", "dmask=15 unorm=1 r128=1", "dmask=15 r128=1", ""}
	case "EXP":
		return []string{"src0.enable=1 src1.enable=1 src2.enable=1 src3.enable=1"}
	case "VOP3P":
		return []string{"op_sel_hi=7", "", "op_sel_hi=3", "op_sel_hi=4", "matrix_b_fmt=7", "src2=256"}
	}
	const common = "dst_sel=6 src0_sel=6 src1_sel=6 sdst.enable=1 row_mask=15 bank_mask=15"
	return []string{common, common + " vdst=126", "src0_sel=6 row_mask=15 bank_mask=15", ""}
}

func (p *probe) findBase() bool {
	e := p.enc
	misses := p.misses
	for _, seed := range p.seeds() {
		q := question{e.Match, e.Size}
		e.Opcode.Set(&q.words, p.opcode)
		// The other half of a VOPD instruction is v_dual_mov_b32.
		if other, ok := map[string]string{"vopd_x": "21:17", "vopd_y": "25:22", "vopd3_x": "17:12", "vopd3_y": "23:18"}[e.Name]; ok {
			layout.ParseField(other).Set(&q.words, 8)
		}
		if e.Name == "tensor" {
			q.words[0] |= 0x00400001
			q.words[1] |= 0x7c000000
		}
		if e.Name == "mubuf" && p.target.generation >= 12 { // LLVM's assembler leaves format at 1
			q.words[1] |= 0x800000
		} else if e.Name == "mfma_scale" {
			q.words[2] |= 0x800
		} else if strings.HasPrefix(e.Name, "wmma_scale") {
			q.words[1] |= 0x04000000
		}
		for item := range strings.FieldsSeq(seed) {
			name, value, _ := strings.Cut(item, "=")
			v, _ := strconv.Atoi(value)
			if !e.Field(name).Overlaps(e.Mask) {
				e.Field(name).Set(&q.words, uint32(v))
			}
		}
		tries := []question{q}
		if e.Literal { // some opcodes always have a constant after them
			q.words[e.Size/4], q.size = literalProbe, q.size+4
			tries = append(tries, q)
			if p.target.arch == "gfx1250" && e.Name == "vop2" {
				q.words[2], q.size = literalProbe, q.size+4
				tries = append(tries, q)
			}
		}
		for _, q := range tries {
			if t := p.read(q); t.mnemonic != "" && p.misses == misses && p.belongs(t) {
				p.base, p.plain = q, t
				p.name = strings.TrimSuffix(t.mnemonic, e.Suffix)
				p.used = e.Mask.Or(e.Opcode.Mask())
				return true
			}
		}
	}
	return false
}

// belongs tells apart the encodings that share their leading bits.
func (p *probe) belongs(t text) bool {
	name := p.enc.Name
	matrix := strings.Contains(t.mnemonic, "mfma") && !strings.Contains(t.mnemonic, "_ld_")
	_, dpp16 := t.modifier("dpp_ctrl")
	_, dpp8 := t.modifier("dpp8")
	switch {
	case strings.HasPrefix(name, "mfma") != matrix,
		strings.Contains(name, "_scale") && !strings.Contains(t.mnemonic, "ma_scale"),
		strings.Contains(name, "_dpp") && !dpp16 && !dpp8,
		strings.HasSuffix(name, "_sdwa") && t.mnemonic != "v_nop" && !strings.HasSuffix(t.mnemonic, "_sdwa"),
		name == "mubuf" && strings.HasPrefix(t.mnemonic, "tbuffer"),
		name == "vop3" && p.target.generation == 9 && p.opcode >= 0x380,
		strings.HasPrefix(name, "vop2") && p.opcode >= 0x3e,
		name == "sop2" && p.opcode >= 0x60,
		name == "sopk" && p.opcode >= 0x1d:
		return false
	}
	return true
}

// findQualifiers finds the bits that negate an operand, move it to the AGPRs and so on.
func (p *probe) findQualifiers() {
	taken := p.used
	for i := range p.operands {
		o := &p.operands[i]
		for _, q := range []struct {
			name  string
			shows func(string) bool
		}{
			{"neg", func(s string) bool { return strings.HasPrefix(s, "-") || strings.HasPrefix(s, "neg(") }},
			{"abs", func(s string) bool { return strings.HasPrefix(s, "|") }},
			{"sext", func(s string) bool { return strings.HasPrefix(s, "sext(") }},
			{"acc", func(s string) bool { return strings.HasPrefix(s, "a") && o.kinds != "a" }},
			{"high", func(s string) bool { return strings.HasSuffix(s, ".h") }},
		} {
			f := p.enc.Field(o.field + "." + q.name)
			if f == nil || f.Overlaps(taken) && q.name != "high" {
				continue
			}
			if q.shows(p.with(f, 1).operand(i)) {
				o.flags = append(o.flags, q.name)
				p.used = p.used.Or(f.Mask())
			}
		}
		for _, name := range []string{".scalar", ".enable", ".imm", ".words"} {
			p.used = p.used.Or(p.enc.Field(o.field + name).Mask())
		}
	}
}

func (p *probe) findModifiers() {
	all := p.base // the base with every modifier shown
	found := map[string]string{}
	var names []string
	for _, m := range p.enc.Modifiers {
		spec, shown := m.Name, p.base.words
		if m.Varies {
			if spec = p.varying(m, &shown); spec == "" {
				continue
			}
		} else {
			_, always := p.plain.modifier(m.Name)
			var flipped text
			if !strings.HasSuffix(m.Name, "_sel") { // LLVM crashes on selection 7
				flipped = p.with(m.Field, m.Get(&shown)^1)
			}
			value, appears := flipped.modifier(m.Name)
			if m.Name == "th" {
				other, _ := p.plain.modifier(m.Name)
				if kind := strings.Split(value+other, "_"); len(kind) > 1 {
					spec += "/" + strings.ToLower(kind[1])
				}
			}
			switch {
			case !always && !appears:
				continue
			case !always:
				m.Set(&shown, m.Get(&shown)^1)
			case m.Width() == 1 && !m.Overlaps(p.enc.Mask) && (appears || flipped.mnemonic == ""):
				spec += "!" // required
			}
			p.used = p.used.Or(m.Mask())
		}
		for i := range shown {
			changed := shown[i] ^ p.base.words[i]
			all.words[i] = all.words[i]&^changed | shown[i]&changed
		}
		found[m.Name] = spec
		names = append(names, m.Name)
	}
	if t := p.read(all); len(t.modifiers) == len(names) {
		for i, word := range t.modifiers {
			names[i] = modifierName(word)
		}
	}
	for _, name := range names {
		p.modifiers = append(p.modifiers, found[name])
	}
}

// varying finds which bit stands behind each element of a list such as
// op_sel:[0,1,0], or behind each binary digit of a number such as byte_sel:2.
func (p *probe) varying(m layout.Named, shown *layout.Words) string {
	var places []string
	_, always := p.plain.modifier(m.Name)
	for _, bit := range m.Bits() {
		f := layout.ParseField(strconv.Itoa(bit))
		now := 1 - f.Get(&p.base.words)
		value, ok := p.with(f, now).modifier(m.Name)
		if !ok {
			continue
		}
		at, count := -1, 0
		if list, isList := strings.CutPrefix(value, "["); isList {
			elements := strings.Split(strings.TrimSuffix(list, "]"), ",")
			at, count = slices.Index(elements, fmt.Sprint(now)), len(elements)
		} else if n, _ := strconv.ParseUint(value, 0, 8); n != 0 {
			at = bits.TrailingZeros64(n)
			count = at + 1
		}
		if at < 0 {
			continue
		}
		if len(places) == 0 {
			f.Set(shown, now)
		}
		for len(places) < count {
			places = append(places, "-")
		}
		if places[at] == "-" || bit == 14 {
			places[at] = strconv.Itoa(bit)
		}
	}
	if places == nil {
		return ""
	}
	spec := strings.Join(places, ",")
	f := layout.ParseField(spec)
	p.used = p.used.Or(f.Mask())
	if v := f.Get(&p.base.words); v != 0 && !always {
		spec += fmt.Sprint("=", v) // the value that is not printed
	}
	return m.Name + "@" + spec
}

// spareOnes lists the bits that LLVM sets though no operand or modifier has them.
func (p *probe) spareOnes() string {
	if p.enc.Format == "VOPD" {
		return ""
	}
	spare := p.ask(p.base).canonical.Without(p.used)
	var list []string
	for bit := range p.enc.Size * 8 {
		if spare.Bit(bit) {
			list = append(list, strconv.Itoa(bit))
		}
	}
	return strings.Join(list, ",")
}
