package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

const (
	registerProbe = 16 // aligned for any width
	literalProbe  = 0x12345678
)

// operand is one operand of a shape; package isa describes the notation.
type operand struct {
	field, kinds, typ string
	flags             []string
}

func (o operand) String() string {
	return strings.Join(append([]string{o.field + ":" + o.kinds + ":" + o.typ}, o.flags...), "+")
}

var (
	carryIn   = regexp.MustCompile(`^v_(dual_)?(cndmask|addc|subb|subbrev|\w+_co_ci)_`)
	storeName = regexp.MustCompile(`store|^s_atc|^s_prefetch|^s_buffer_prefetch`)
	// LLVM crashes on a floating-point constant in these places.
	vectorOnly = regexp.MustCompile(`(mfma|wmma)_.* src[01]$|(smfmac|swmmac)_`)
	branchName = regexp.MustCompile(`branch|^s_call|^s_subvector`)
)

func (p *probe) findOperands() error {
	p.operands = make([]operand, len(p.plain.operands))
	next := p.base
	for _, f := range p.enc.Operands {
		if strings.Contains(f.Name, ".") {
			continue
		}
		o, at, valid := p.follow(f)
		if at == len(p.operands) && o.kinds == "n" { // left out when it is zero
			p.operands = append(p.operands, operand{})
			o.flags = append(o.flags, "optional")
		}
		if at < 0 || at >= len(p.operands) || p.operands[at].field != "" {
			continue
		}
		p.operands[at] = p.refine(o)
		p.used = p.used.Or(f.Mask())
		if f.Name != "saddr" {
			f.Set(&next.words, valid)
		}
	}
	for i, o := range p.operands {
		if o.field != "" {
			continue
		}
		switch s := p.plain.operand(i); {
		case (s == "vcc" || s == "vcc_lo") && i < 2:
			p.operands[i] = operand{field: "vccdst", kinds: "s", typ: "mask"}
		case s == "vcc" || s == "vcc_lo":
			p.operands[i] = operand{field: "vccsrc", kinds: "s", typ: "mask"}
		case s == "0x5678" || s == "0x12345678" || s == "0x1234567812345678":
			p.operands[i] = operand{field: "literal", kinds: "k", typ: "b32"}
			if strings.HasSuffix(p.name, "_f16") {
				p.operands[i].typ = "f16"
			} else if strings.HasSuffix(p.name, "_f64") {
				p.operands[i].typ, p.operands[i].flags = "b64", []string{"double"}
			}
		case p.enc.Format == "MIMG" && strings.HasPrefix(s, "["):
			p.operands[i] = operand{field: "addr", kinds: "v", typ: "b32"}
		default:
			return fmt.Errorf("no field gives operand %q", s)
		}
	}
	p.base = next
	if p.plain = p.read(next); p.plain.mnemonic == "" {
		return fmt.Errorf("its operands %v are not valid together", p.operands)
	}
	return nil
}

// follow finds the operand that a field gives, its place (or -1), and a value that is valid for it.
func (p *probe) follow(f layout.Named) (o operand, at int, valid uint32) {
	o = operand{field: f.Name}
	scale := map[string]uint32{"sbase": 2, "srsrc": 4, "ssamp": 4}[f.Name]
	low := registerProbe / max(scale, 1)
	values := []uint32{low}
	if f.Width() == 9 {
		values = []uint32{256 + low, low}
	}
	at = -1
	var dwords int
	for _, v := range values {
		t := p.with(f.Field, v)
		for i, s := range t.operands {
			r := parseRegister(s)
			if r.file != "" && r.first&^1 == registerProbe && (at < 0 || at == i) && !strings.Contains(o.kinds, r.file) {
				if at < 0 {
					at, valid, dwords = i, v, r.dwords
				}
				o.kinds += r.file
				break
			}
		}
	}
	if at < 0 {
		return p.followNumber(f)
	}
	if o.kinds != "a" && strings.Contains(o.kinds, "a") {
		o.kinds = strings.ReplaceAll(o.kinds, "a", "v")
	}
	o.typ = fmt.Sprint("b", 32*dwords)
	scalar := p.enc.Field(f.Name + ".scalar")
	if scalar != nil && parseRegister(p.with(scalar, 1).operand(at)).file == "s" {
		o.kinds += "s"
	}
	if f.Width() == 9 || f.Width() == 8 && strings.Contains(o.kinds, "s") && f.Name != "vdst" {
		p.findConstants(&o, f.Field, scalar, at)
	}
	return o, at, valid
}

// findConstants finds whether a source takes inline constants and literals, and of what type.
func (p *probe) findConstants(o *operand, f, scalar layout.Field, at int) {
	show := func(code, literal uint32) string {
		q := p.base
		scalar.Set(&q.words, 1)
		f.Set(&q.words, code)
		if code == 255 {
			q.words[p.enc.Size/4], q.size = literal, max(q.size, p.enc.Size+4)
		}
		return p.read(q).operand(at)
	}
	if vectorOnly.MatchString(p.name+" "+o.field) || show(129, 0) != "1" {
		return
	}
	o.kinds += "i"
	one := show(242, 0)
	var wide, half, brain string
	if p.enc.Literal && !strings.Contains(p.name, "barrier") { // a literal there crashes LLVM
		wide, half, brain = show(255, literalProbe), show(255, 0x3c00), show(255, 0x3f80)
	}
	if strings.HasPrefix(wide, "0x") && !strings.Contains(wide, "!") {
		o.kinds += "k"
	}
	inverse2Pi := show(248, 0)
	switch {
	case o.typ == "b32" && one == "0x3c00":
		o.typ = "i16"
	case o.typ == "b32" && (half == "lit(0x3c00)" || brain == "lit(0x3f80)"):
		if o.typ = "f16"; half != "lit(0x3c00)" {
			o.typ = "bf16"
		}
		if wide == "0x12345678" {
			o.typ = "pk" + o.typ
		}
	case len(inverse2Pi) > len("0.15915494"):
		o.flags = append(o.flags, "wide")
		if strings.Contains(o.kinds, "k") && show(255, 0x3ff00000) != "0x3ff00000" {
			o.flags[len(o.flags)-1] = "double"
		}
	}
}

// followNumber finds an operand that is not a register, and the syntax that it is printed in.
func (p *probe) followNumber(f layout.Named) (o operand, at int, valid uint32) {
	small, large := p.with(f.Field, 1), p.with(f.Field, 0x1261&f.Max())
	at = -1
	for i, s := range small.operands {
		if s != p.plain.operand(i) {
			at = i
			break
		}
	}
	o = operand{field: f.Name, kinds: "n"}
	if at < 0 || f.Overlaps(p.used) {
		return o, -1, 0
	}
	s := small.operands[at]
	for _, syntax := range [][2]string{
		{"hwreg(", "hwreg"}, {"sendmsg(", "sendmsg"}, {"vmcnt(", "waitcnt"}, {"lgkmcnt(", "waitcnt"}, {"depctr_", "depctr"},
		{"instid0(", "delay"}, {"gpr_idx(", "gpr_idx"}, {"attr", "attr"}, {"p20", "param"}, {"mrt", "target"},
	} {
		if strings.HasPrefix(s, syntax[0]) {
			o.typ = syntax[1]
		}
	}
	switch {
	case o.typ == "attr" && f.Name != "attr":
		return o, -1, 0
	case o.typ != "":
	case f.Name == "ioffset":
		o.typ = "signed"
	case p.name == "s_version":
		o.typ = "version"
	case branchName.MatchString(p.name):
		o.typ = "label"
	case s == "0x1":
		o.typ = "hex"
	case s == "1" && strings.HasPrefix(large.operand(at), "0x"):
		o.typ = "number"
	case s == "1":
		o.typ = "decimal"
	default:
		return o, -1, 0
	}
	return o, at, 1
}

// refine adds what the text of one instance cannot show: which scalars are lane
// masks, and which way data moves.
func (p *probe) refine(o operand) operand {
	vector := strings.HasPrefix(p.name, "v_")
	atomic := strings.Contains(p.name, "atomic")
	switch {
	case vector && (o.field == "sdst" || o.field == "vdst" && strings.HasPrefix(p.name, "v_cmp")),
		o.field == "src2" && carryIn.MatchString(p.name):
		o = operand{field: o.field, kinds: "s", typ: "mask"}
	case o.field == "addr" && p.enc.Format == "MIMG" && p.target.generation > 9:
		o.typ = "b32" // the count follows from the name and dim
	case p.enc.Name == "tensor" && o.field >= "ssrc2":
		o.flags = append(o.flags, "optional")
	case o.field == "vdata" || o.field == "sdata":
		if atomic {
			o.flags = append(o.flags, "atomic")
		} else if storeName.MatchString(p.name) {
			o.flags = append(o.flags, "store")
		}
	case o.field == "vdst" && atomic && slices.Contains([]string{"FLAT", "GLOBAL"}, p.enc.Format):
		o.flags = append(o.flags, "returned")
	}
	return o
}
