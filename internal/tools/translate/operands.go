package translate

import (
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
)

// This file moves operands out of registers that the target cannot name for them.

// misplaced gives the kind of register in which an operand must be put, or isa.None if it can stay.
func (t *step) misplaced(o isa.Operand) isa.Kind {
	switch sum := t.Product != nil && (o == t.Dst || o == t.Src[2]) && !t.Product.Sparse && t.Precision != isa.Double; {
	case !isVector(o):
	case t.to.Has(isa.AlignedRegisters) && o.Dwords > 1 && o.Index%2 != 0:
		return o.Kind
	case t.to.Has(isa.SeparateAccumulators) && o.Kind == isa.AGPR && t.Unit != isa.VectorALU:
		return isa.VGPR
	case t.to.Has(isa.SeparateAccumulators) && o.Kind == isa.VGPR && sum:
		return isa.AGPR
	case t.to == isa.GFX1100 && strings.Contains(t.Name, "64_") && t.Is(isa.Multiplies) && o == t.Dst && overlap(o, t.Src[:]...):
		return isa.VGPR // it may read what it has begun to write (LLVM's MADIntraFwdBug)
	}
	return isa.None
}

// relocated translates the instruction with copies of the operands that are misplaced, if any is.
func (t *step) relocated() bool {
	operands := [...]isa.Operand{t.Dst, t.Src[0], t.Src[1], t.Src[2], t.Addr, t.Data, t.Data1}
	if !t.own || !slices.ContainsFunc(operands[:], func(o isa.Operand) bool { return t.misplaced(o) != isa.None }) {
		return false
	}
	if t.Product != nil {
		t.AllLanes(func(isa.Operand) { t.withCopies() })
	} else {
		t.withCopies()
	}
	return true
}

func (t *step) withCopies() {
	x := t.From.Text(t.Inst)
	reads, _ := t.Uses(t.From.Lanes, 0)
	copies, filled := map[isa.Operand]isa.Operand{}, map[isa.Operand]bool{}
	var result isa.Operand
	for i, w := range x.Operands {
		kind, old := t.misplaced(w.Operand), part(w.Operand, 0, int(w.Dwords))
		if kind == isa.None || t.to == isa.GFX1100 && !w.Result {
			continue
		}
		if _, ok := copies[old]; !ok && kind == isa.AGPR {
			copies[old] = t.AGPRs(int(w.Dwords))
		} else if !ok {
			copies[old] = t.VGPRs(int(w.Dwords))
		}
		read := slices.ContainsFunc(reads, func(u isa.Use) bool { return u.Span == rewrite.SpanOf(old) && u.Role&(isa.AsDst|isa.AsData) != 0 })
		if (!w.Result || read || t.Is(isa.D16)) && !filled[old] {
			t.copyIn(copies[old], old)
			filled[old] = true
		}
		if x.Operands[i] = w.Replace(copies[old]); w.Result {
			result = old
		}
	}
	if result.Kind != isa.None && t.Data == result { // an atomic that compares gives back only the first half
		copies[t.Dst], result = part(copies[result], 0, int(t.Dst.Dwords)), t.Dst
	}
	t.like("%v", x)
	t.copyTo(result, copies[result])
}

// copyIn is copyTo for registers that start at an even one. It takes two VGPRs at a time, if it can.
func (t *step) copyIn(to, from isa.Operand) {
	done := 0
	for ; to.Kind == isa.VGPR && from.Kind == isa.VGPR && from.Index%2 == 1 && done+2 <= int(to.Dwords) && has(t.to, "v_pk_mov_b32"); done += 2 {
		pair := isa.Operand{Kind: isa.VGPR, Index: from.Index - 1 + uint16(done), Dwords: 4}
		t.Emit("v_pk_mov_b32 %v, %v, %v op_sel:[1,0]", part(to, done, 2), part(pair, 0, 2), part(pair, 2, 2))
	}
	t.copyTo(part(to, done, int(to.Dwords)-done), part(from, done, int(to.Dwords)-done))
}

// dropsScratchBase translates an instruction that writes FLAT_SCRATCH, where the hardware has set that. Only its SCC matters.
func (t *step) dropsScratchBase() bool {
	if t.Dst.Kind != isa.FlatScratch || !t.to.Has(isa.ArchitectedScratch) {
		return false
	}
	if t.Unit != isa.ScalarALU {
		t.Refuse("only the hardware may set FLAT_SCRATCH on %s", t.target)
	}
	if t.Is(isa.WritesSCC) && t.NeededAfter(rewrite.SCC) {
		x := t.From.Text(t.Inst)
		x.Operands[0] = x.Operands[0].Replace(t.SGPRs(int(t.Dst.Dwords)))
		t.like("%v", x)
	}
	return true
}
