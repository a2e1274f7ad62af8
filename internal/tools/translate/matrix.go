package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
)

// This file translates CDNA's matrix products.
//
// A and B deal k out to the lanes in the same way, so a product may be made of several that each take some of both's
// registers, or of one that takes more, which are zero.

// shape is a product that an instruction set has.
type shape struct {
	name string
	isa.Product
	dwords int // of each factor
}

var knownShapes sync.Map // isa.Arch to []shape

func shapesOf(a isa.Arch) []shape {
	if known, ok := knownShapes.Load(a); ok {
		return known.([]shape)
	}
	var all []shape
	for _, m := range isa.Names(a) {
		if !strings.Contains(m.Name, "mfma") {
			continue
		}
		if examples := (isa.Target{Arch: a, Lanes: 64}).Examples(m.Name); len(examples) > 0 && examples[0].Product != nil {
			all = append(all, shape{m.Name, *examples[0].Product, int(examples[0].Src[0].Dwords)})
		}
	}
	knownShapes.Store(a, all)
	return all
}

// nearestShape finds the target's product that differs from one in no more than K: the deepest that is no deeper, or else the shallowest.
func nearestShape(a isa.Arch, p isa.Product) (nearest shape, ok bool) {
	var like []shape
	for _, s := range shapesOf(a) {
		other := s.Product
		if other.K = p.K; other == p {
			like = append(like, s)
		}
	}
	if len(like) == 0 {
		return shape{}, false
	}
	rank := func(s shape) int { return max(p.K-s.K, (s.K-p.K)<<16) }
	return slices.MinFunc(like, func(a, b shape) int { return cmp.Compare(rank(a), rank(b)) }), true
}

// Expanded begins the note of a kernel that has a matrix shape for which the target needs several instructions.
const Expanded = "has matrix products that are expanded"

func (t *step) noteExpansion() {
	t.Note(rewrite.Note{Text: fmt.Sprintf("%s: %s", Expanded, t.Name)})
}

func (t *step) product() {
	if t.from.Generation() > 9 {
		t.noteExpansion()
		t.AllLanes(func(isa.Operand) { t.waveProduct() })
		return
	}
	p := *t.Product
	s, ok := nearestShape(t.to, p)
	otherBytes := strings.HasSuffix(p.Factors[0], "8") && p.Sum == "f32" && differIn(isa.FNUZ)(t.from, t.to)
	negates := p.Sum == "f64" && t.BLGP != 0 && t.from.Has(isa.NegatingBLGP) && !t.to.Has(isa.NegatingBLGP)
	x := t.From.Text(t.Inst)
	if x.Name, x.Suffix = s.name, ""; p.Sum == "f64" && !t.from.Has(isa.NegatingBLGP) {
		modifier(x, "cbsz", "abid", "blgp") // which meant nothing
	}
	switch {
	case p.Sparse && (!ok || otherBytes || s.K != p.K):
		t.Refuse("%s has no such sparse product, and softwave does not expand those", t.target)
	case !ok || otherBytes || negates:
		t.noteExpansion()
		t.spellOut()
	case s.K == p.K:
		t.write(x.String())
	case s.K > p.K:
		t.noteExpansion()
		t.AllLanes(func(isa.Operand) { t.padded(x, s) })
	case overlap(t.Dst, t.Src[0], t.Src[1]):
		t.AllLanes(func(isa.Operand) { t.like("%v", t.factorsApart()) })
	default:
		t.noteExpansion()
		for first := 0; first < int(t.Src[0].Dwords); first += s.dwords {
			x.Operands[1], x.Operands[2] = wordOf(part(t.Src[0], first, s.dwords)), wordOf(part(t.Src[1], first, s.dwords))
			t.write(x.String())
			x.Operands[3] = wordOf(t.Dst)
		}
	}
}

func (t *step) padded(x *isa.Text, s shape) {
	for i, factor := range t.Src[:2] {
		wide, n := t.VGPRs(s.dwords), int(factor.Dwords)
		t.copyTo(part(wide, 0, n), factor)
		t.copyTo(part(wide, n, s.dwords-n), isa.Operand{Kind: isa.InlineInt})
		x.Operands[1+i] = wordOf(wide)
	}
	t.write(x.String())
}

// factorsApart gives the instruction with copies of the factors and scales that its result overlaps.
func (t *step) factorsApart() *isa.Text {
	x := t.From.Text(t.Inst)
	for i, w := range x.Operands {
		if i != 0 && i != 3 && overlap(t.Dst, w.Operand) {
			x.Operands[i] = w.Replace(t.inVGPRs(w.Operand))
		}
	}
	return x
}
