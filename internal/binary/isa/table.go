package isa

import (
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

//go:generate go run ./gen

// tableFiles holds one table a generation. A table is a list of sections. Each
// has a heading that gives a shape, and then one indented row for each
// instruction of that shape:
//
//	vop3 vdst:v:b32 src0:vsi:b32+neg+abs src1:vsi:b32 | op_sel@11,12,14 clamp | 57
//		288 v_ldexp_f32 900 906
//
// A row is the opcode in hexadecimal, LLVM's mnemonic, and the targets that
// have it ("1100/32" is one wave size); with none, all of the generation do.
//
// A heading is an encoding of package layout, the operands, the modifiers, and
// the unused bits that are set. An operand is field:kinds:type+flag+...
//
//	kinds   v VGPR, a AGPR, s scalar register, i inline constant, k literal, n number
//	type    bN is N bits; i16, f16, bf16, pkf16 and pkbf16 fill one register and differ in
//	        their constants; mask has a bit a lane; a number's type is its syntax
//	flags   neg, abs, sext, acc, high: the layout's bit of that name applies
//	        wide, double: constants are 64-bit integers, or doubles
//	        store, atomic: data is sent; returned: there only if the atomic returns
//	        optional: may be left out
//
// The fields vccdst, vccsrc and literal are implied by the opcode. A modifier is
// the name of a field; "@" lists its bits where they vary, "=" gives the value
// that is not printed, "!" says that it must be set, and "/" picks th's names.
//
// A "symbols" section names the values of a field, such as the hardware registers.
//
//go:embed tables/*.txt
var tableFiles embed.FS

// form is one row: an instruction in one encoding.
type form struct {
	*shape
	opcode   uint32
	mnemonic string // as printed
	name     string // without the encoding's suffix
	class    Class
	toLDS    bool // loads to LDS, whatever its modifiers

	once  sync.Once // guards known
	known *Facts
}

// encoding is a layout, and the instructions that a target has in it.
type encoding struct {
	*layout.Encoding
	format Format
	forms  []*form   // by opcode
	second *encoding // the Y half, if this is the X half of VOPD

	opSel, opSelHi, negLo, negHi, lds, tfe, returns, offen, idxen, saddr, offset layout.Field
}

// table is everything that is known of one target.
type table struct {
	Target
	generation int
	byPrefix   [512][]*encoding // by the top nine bits of the first word
	forms      []*form
	symbols    map[string]map[uint32]string
	byName     func() map[string][]*form // by name, in the order that the assembler prefers
}

var tables [numArchs][2]struct {
	once sync.Once
	*table
}

// WaveSizes lists the wave sizes that an instruction set has, the usual one first.
func (a Arch) WaveSizes() []int {
	switch {
	case !a.Has(Wave32):
		return []int{64}
	case !a.Has(Wave64):
		return []int{32}
	}
	return []int{32, 64}
}

func (t Target) String() string { return fmt.Sprintf("%v/wave%d", t.Arch, t.Lanes) }

func (t Target) table() (*table, error) {
	if t.Arch >= numArchs {
		return nil, fmt.Errorf("there is no instruction set number %d", t.Arch)
	}
	if (t.Lanes != 32 || !t.Arch.Has(Wave32)) && (t.Lanes != 64 || !t.Arch.Has(Wave64)) {
		return nil, fmt.Errorf("%v has no waves of %d lanes", t.Arch, t.Lanes)
	}
	entry := &tables[t.Arch][t.Lanes/64]
	entry.once.Do(func() { entry.table = load(t) })
	return entry.table, nil
}

var formatNames = []string{
	"SOP1", "SOP2", "SOPC", "SOPK", "SOPP", "SMEM", "VOP1", "VOP2", "VOPC", "VOP3", "VOP3P", "VOPD",
	"DS", "FLAT", "GLOBAL", "SCRATCH", "MUBUF", "MTBUF", "MIMG", "EXP", "VINTERP", "LDSDIR",
}

func (f Format) String() string { return formatNames[f] }

func load(target Target) *table {
	t := &table{Target: target, generation: target.Arch.Generation(), symbols: map[string]map[uint32]string{}}
	encodings := t.loadEncodings()
	text, err := tableFiles.ReadFile(fmt.Sprintf("tables/gfx%d.txt", t.generation))
	if err != nil {
		panic(err) // the file is embedded
	}
	arch := target.Arch.String()[len("gfx"):]
	wave := fmt.Sprint(arch, "/", target.Lanes)
	var heading string
	var current *shape
	for line := range strings.Lines(string(text)) {
		if line[0] != '\t' {
			heading, current = line, nil
			continue
		}
		row := strings.Fields(line)
		if len(row) > 2 && !slices.Contains(row[2:], arch) && !slices.Contains(row[2:], wave) {
			continue
		}
		opcode, _ := strconv.ParseUint(row[0], 16, 32)
		name, rest, _ := strings.Cut(strings.TrimSpace(heading), " ")
		if name == "symbols" {
			if t.symbols[rest] == nil {
				t.symbols[rest] = map[uint32]string{}
			}
			t.symbols[rest][uint32(opcode)] = row[1]
			continue
		}
		if current == nil {
			current = t.parseShape(encodings[name], rest)
		}
		f := &form{shape: current, opcode: uint32(opcode), mnemonic: row[1], name: strings.TrimSuffix(row[1], current.Suffix)}
		f.class = classOf(f)
		f.toLDS = f.format >= FLAT && (strings.Contains(f.name, "_load_lds_") || strings.Contains(f.name, "_to_lds"))
		current.forms[opcode] = f
		t.forms = append(t.forms, f)
	}
	t.byName = sync.OnceValue(t.indexNames)
	return t
}

func (t *table) loadEncodings() map[string]*encoding {
	byName := map[string]*encoding{}
	for _, l := range layout.Of(t.Arch.String(), t.generation) {
		e := &encoding{
			Encoding: l, format: Format(slices.Index(formatNames, l.Format)), forms: make([]*form, l.Opcode.Max()+1),
			opSel: l.Field("op_sel"), opSelHi: l.Field("op_sel_hi"), negLo: l.Field("neg_lo"), negHi: l.Field("neg_hi"),
			lds: l.Field("lds"), tfe: l.Field("tfe"), offen: l.Field("offen"), idxen: l.Field("idxen"),
			saddr: l.Field("saddr"), offset: l.Field("offset"),
			returns: slices.Concat(l.Field("glc"), l.Field("sc0"), l.Field("th")),
		}
		byName[l.Name] = e
		if pair, isY := strings.CutSuffix(l.Name, "_y"); isY {
			byName[pair+"_x"].second = e
			continue
		}
		for prefix := range uint32(len(t.byPrefix)) {
			if (prefix^l.Match[0]>>23)&(l.Mask[0]>>23) == 0 {
				t.byPrefix[prefix] = append(t.byPrefix[prefix], e)
			}
		}
	}
	return byName
}

func classOf(f *form) Class {
	switch {
	case strings.HasPrefix(f.name, "image_"):
		return Image
	case f.format >= EXP || strings.HasPrefix(f.name, "v_interp_"):
		return Graphics
	case f.format == DS && graphicsOnly.MatchString(f.name):
		return Graphics
	case f.format == DS && strings.HasPrefix(f.name, "ds_bvh_"): // the stack of the ray-tracing image instructions
		return Image
	}
	return Compute
}

// graphicsOnly matches the DS instructions that serve the geometry pipeline.
var graphicsOnly = regexp.MustCompile(`_gs_reg_|^ds_ordered_count`)

// indexNames orders each name's forms shortest first, and plain before SDWA and DPP.
func (t *table) indexNames() map[string][]*form {
	index := map[string][]*form{}
	for _, f := range t.forms {
		index[f.name] = append(index[f.name], f)
	}
	rank := func(f *form) int {
		if strings.HasSuffix(f.Suffix, "dpp") || f.Suffix == "_sdwa" {
			return 100 + f.Size
		}
		return f.Size
	}
	for _, forms := range index {
		slices.SortStableFunc(forms, func(a, b *form) int { return rank(a) - rank(b) })
	}
	return index
}

// Mnemonic is an instruction's name, as in Inst.Name, and its class.
type Mnemonic struct {
	Name  string
	Class Class
}

// Names lists the instructions of an instruction set, sorted by name.
func Names(a Arch) []Mnemonic {
	t, err := Target{a, a.WaveSizes()[0]}.table()
	if err != nil {
		return nil
	}
	var all []Mnemonic
	for name, forms := range t.byName() {
		all = append(all, Mnemonic{name, forms[0].class})
	}
	slices.SortFunc(all, func(a, b Mnemonic) int { return strings.Compare(a.Name, b.Name) })
	return all
}
