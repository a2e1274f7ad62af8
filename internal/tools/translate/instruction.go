package translate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
)

// This file chooses how each instruction is translated.

// step is the translation of one instruction: the old one, or one that stands for a part of it.
type step struct {
	*rewrite.Site
	*pass
	*isa.Inst
	from, to isa.Arch
	own      bool // the instruction is the Site's
}

var part = rewrite.Part

// Instruction implements rewrite.Pass.
func (p *pass) Instruction(s *rewrite.Site) {
	t := &step{Site: s, pass: p, Inst: &s.Op.Inst, from: s.From.Arch, to: s.To.Arch, own: true}
	switch {
	case t.from == t.to:
		s.Again()
	case !s.MovesAddress():
		t.translate()
	}
}

func (t *step) translate() {
	if t.Class != isa.Compute {
		t.Refuse("softwave does not translate instructions for %v", t.Class)
	}
	t.noteRounding()
	if t.relocated() || t.dropsScratchBase() {
		return
	}
	switch expand := expansionOf(t.Name, t.from, t.to); {
	case t.Product != nil:
		t.product()
	case t.DPP.Kind == isa.DPP16 && t.to.Generation() == 9 && (expand != nil || t.to == isa.GFX908 && t.DPP.Ctrl&^15 == rowBroadcast):
		t.acrossLanes()
	case expand != nil:
		expand(t)
	case t.SDWA && t.to.Generation() > 10:
		t.subDword()
	case t.Unit == isa.VectorMemory || t.Unit == isa.DataShare || t.Unit == isa.ScalarMemory:
		t.memory()
	default:
		t.plain()
	}
}

// plain writes an instruction that the target has, perhaps by another name.
func (t *step) plain() {
	if t.own && (t.Unit != isa.Sequencer || t.from.Generation() == t.to.Generation()) && t.Keep() {
		return
	}
	text := t.renamed(t.Inst).String()
	if t.Pair != nil {
		text += " :: " + t.renamed(t.Pair).String()
	}
	t.write(text)
}

// write emits an instruction that should stand for the old one.
func (t *step) write(text string) {
	if err := t.Try(text); err != nil {
		t.Refuse("%s has nothing that stands for it (%v)", t.target, err)
	}
}

// renamed gives the text of an instruction with the target's name for it, and leaves its encoding open.
func (t *step) renamed(in *isa.Inst) *isa.Text {
	const largestInline = 64
	if in.Is(isa.Doubles) && slices.ContainsFunc(in.Src[:], func(o isa.Operand) bool { return o.Kind == isa.Literal && o.Value <= largestInline }) {
		t.Refuse("its literal is the high word of a double, and would be taken for an integer")
	}
	x := t.From.Text(in)
	if x.Name, x.Suffix = rename(x.Name, t.from, t.to), ""; in.SDWA && t.to.Generation() < 11 {
		x.Suffix = "_sdwa"
	}
	return x
}

// like translates an instruction of the old target that stands for the old one, or for a part of it.
func (t *step) like(format string, args ...any) {
	code, err := t.From.Assemble(fmt.Sprintf(format, args...))
	if err != nil {
		t.Refuse("%v", err)
	}
	other := *t
	other.Inst, other.own = new(isa.Inst), false
	if err := other.Decode(t.From, code); err != nil {
		t.Refuse("%v", err)
	}
	t.Lending(other.translate)
}

// expansion is how some mnemonics are translated where the target lacks them, or where a condition holds.
type expansion struct {
	names  string // a regular expression
	when   func(from, to isa.Arch) bool
	expand func(*step)
}

type pairedName struct {
	name     string
	from, to isa.Arch
}

var (
	expansions      []expansion
	knownExpansions sync.Map // pairedName to func(*step)
)

func expansionOf(name string, from, to isa.Arch) func(*step) {
	key := pairedName{name, from, to}
	if known, ok := knownExpansions.Load(key); ok {
		return known.(func(*step))
	}
	var found func(*step)
	for _, e := range expansions {
		if e.when == nil && has(to, rename(name, from, to)) || e.when != nil && !e.when(from, to) {
			continue
		}
		if regexp.MustCompile("^(" + e.names + ")$").MatchString(name) {
			found = e.expand
			break
		}
	}
	knownExpansions.Store(key, found)
	return found
}

func always(_, _ isa.Arch) bool { return true }

func differIn(f isa.Feature) func(from, to isa.Arch) bool {
	return func(from, to isa.Arch) bool { return from.Has(f) != to.Has(f) }
}

func onlyTo(a isa.Arch) func(from, to isa.Arch) bool {
	return func(_, to isa.Arch) bool { return to == a }
}

func acrossGenerations(from, to isa.Arch) bool { return from.Generation() != to.Generation() }

// modifier takes those with some names out of a text, and says whether it had any.
func modifier(x *isa.Text, names ...string) (had bool) {
	x.Modifiers = slices.DeleteFunc(x.Modifiers, func(m string) bool {
		name, _, _ := strings.Cut(m, ":")
		found := slices.Contains(names, name)
		had = had || found
		return found
	})
	return had
}

func wordOf(o isa.Operand) isa.Word { return isa.Word{Text: o.String(), Operand: o} }

func isVector(o isa.Operand) bool { return o.Kind == isa.VGPR || o.Kind == isa.AGPR }

func overlap(a isa.Operand, others ...isa.Operand) bool {
	return slices.ContainsFunc(others, func(b isa.Operand) bool { return rewrite.SpanOf(a).Meet(rewrite.SpanOf(b)).Any() })
}

// copyTo moves vector registers, scalar ones or a constant to vector registers that do not overlap them.
func (t *step) copyTo(to, from isa.Operand) {
	for i := range int(to.Dwords) {
		d, s := part(to, i, 1), part(from, i, 1)
		switch direct := t.to.Has(isa.UnifiedRegisters); {
		case d == s:
		case d.Kind == isa.VGPR && s.Kind == isa.AGPR:
			t.Emit("v_accvgpr_read_b32 %v, %v", d, s)
		case d.Kind == isa.VGPR:
			t.Emit("v_mov_b32 %v, %v", d, s)
		case s.Kind == isa.AGPR && direct:
			t.Emit("v_accvgpr_mov_b32 %v, %v", d, s)
		case s.Kind == isa.VGPR || s.Kind == isa.InlineInt || s.Kind == isa.InlineFloat || direct && s.Kind != isa.Literal:
			t.Emit("v_accvgpr_write_b32 %v, %v", d, s)
		default:
			t.Lending(func() { t.copyTo(d, t.inVGPRs(s)) })
		}
	}
}

// inVGPRs gives a copy of an operand.
func (t *step) inVGPRs(o isa.Operand) isa.Operand {
	spare := t.VGPRs(int(max(o.Dwords, 1)))
	t.copyTo(spare, o)
	return spare
}

// laneNumber gives a VGPR that holds that, in a wave of 64.
func (t *step) laneNumber() isa.Operand {
	lane := t.VGPRs(1)
	t.Emit("v_mbcnt_lo_u32_b32 %v, -1, 0", lane)
	t.Emit("v_mbcnt_hi_u32_b32 %[1]v, -1, %[1]v", lane)
	return lane
}

// setMask puts a constant in the SGPRs of a mask of lanes.
func (t *step) setMask(mask isa.Operand, lanes uint64) {
	for i := range int(mask.Dwords) {
		t.Emit("s_mov_b32 %v, %#x", part(mask, i, 1), uint32(lanes>>(32*i)))
	}
}

// rounds notes that results may differ in their last places.
func (t *step) rounds(format string, args ...any) {
	t.Note(rewrite.Note{Rounding: true, Text: fmt.Sprintf(format, args...)})
}

var extremes = regexp.MustCompile(`^(v_|v_pk_|v_dual_|ds_|\w+_atomic_)(min|max|med)\w*_f(16|32|64)$`)

// noteRounding notes the instructions that both targets have, but work out in their own ways.
func (t *step) noteRounding() {
	for in := t.Inst; in != nil; in = in.Pair {
		switch {
		case in.Product != nil && in.Precision != isa.Double && in.Product.Factors[0] != "f32" && in.Product.Sum != "i32":
			t.rounds("its matrix products of %s are summed in another order", in.Product.Factors[0])
		case in.Product != nil && in.Clamp:
			t.rounds("its clamped products of integers saturate at other steps")
		case in.Is(isa.Dot) && in.Is(isa.Float):
			t.rounds("its dot products of 16-bit floats are rounded otherwise")
		case strings.HasPrefix(in.Name, "v_fma_mix") && in.Name != "v_fma_mix_f32" && differIn(isa.MixRoundsOnce)(t.from, t.to):
			t.rounds("%s rounds once, and not twice", in.Name)
		case in.Update == isa.FloatAdd && in.Space != isa.SharedSpace && !strings.HasSuffix(in.Name, "f64") && differIn(isa.FlushingAtomics)(t.from, t.to):
			t.rounds("its atomic sums treat subnormals otherwise")
		case !t.to.Has(isa.IEEEMode) && extremes.MatchString(in.Name):
			t.rounds("its minima and maxima treat NaNs as IEEE 754-2019 does")
		}
	}
	if !t.to.Has(isa.IEEEMode) && t.Is(isa.Float) && (t.Clamp || t.Omod != 0) {
		t.checkOutputModifiers()
	}
}
