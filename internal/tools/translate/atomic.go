package translate

import (
	"regexp"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file expands an atomic on floats into a loop that compares and swaps.

// floatUpdate matches the operation and the type.
var floatUpdate = regexp.MustCompile(`^(?:ds|(?:global|flat|buffer)_atomic)_(pk_add|add|min|max)_(?:rtn_)?(b?f\d\d)$`)

// exchangeUntilDone first takes the old value to be zero. The lanes that were wrong try again with what they found.
func (t *step) exchangeUntilDone(x *isa.Text, operation, number string) {
	n := int(t.Data.Dwords)
	if n == 1 {
		t.rounds("its atomic sums treat subnormals otherwise")
	}
	pair, active, again := t.VGPRs(2*n), t.Mask(), t.Mask()
	next, expected, found := part(pair, 0, n), part(pair, n, n), part(pair, 0, n)
	spare := t.VGPRs(2)
	if t.Space != isa.BufferSpace {
		found = part(spare, 0, n)
	}
	t.Emit("s_mov_b%d %v, %v", t.To.Lanes, active, t.Exec())
	t.copyTo(expected, isa.Operand{Kind: isa.InlineInt})
	loop := t.Here()
	if number == "bf16" {
		t.addBrainFloats(next, expected, t.Data, spare)
	} else {
		t.Emit("v_%s_%s %v, %v, %v", operation, number, next, expected, t.Data)
	}
	t.write(t.exchange(x, found, pair).String())
	t.Emit("v_cmp_ne_u%d %v, %v, %v", 32*n, again, found, expected)
	t.copyTo(expected, found)
	t.Emit("s_mov_b%d %v, %v", t.To.Lanes, t.Exec(), again)
	t.Branch("s_cbranch_execnz", loop)
	t.Emit("s_mov_b%d %v, %v", t.To.Lanes, t.Exec(), active)
	if t.Returns() {
		t.copyTo(part(t.Dst, 0, n), expected)
	}
}

// exchange gives the comparison and swap at the atomic's address. The pair is the new value and then the expected one.
func (t *step) exchange(x *isa.Text, found, pair isa.Operand) *isa.Text {
	n := int(found.Dwords)
	bits := [...]string{1: "_b32", 2: "_b64"}[n]
	prefix, _, _ := strings.Cut(x.Name, "_")
	swap := &isa.Text{Name: prefix + "_atomic_cmpswap" + [...]string{2: "_x2"}[n], Modifiers: x.Modifiers}
	swap.Name = rename(swap.Name, t.from, t.to)
	rest := x.Operands
	if t.Returns() && t.Space != isa.BufferSpace {
		rest = rest[1:]
	}
	switch t.Space {
	case isa.SharedSpace:
		swap.Name, swap.Operands = "ds_cmpst_rtn"+bits, []isa.Word{wordOf(found), rest[0], wordOf(part(pair, n, n)), wordOf(part(pair, 0, n))}
		return swap
	case isa.BufferSpace:
		swap.Operands = slices.Concat([]isa.Word{wordOf(pair)}, rest[1:])
	default:
		swap.Operands = slices.Concat([]isa.Word{wordOf(found), rest[0], wordOf(pair)}, rest[2:])
	}
	if returns := map[bool]string{true: "sc0", false: "glc"}[t.to.Has(isa.ScopeBits)]; !t.Returns() {
		swap.Modifiers = append(swap.Modifiers, returns)
	}
	return swap
}

// addBrainFloats adds pairs of bf16 as f32, which holds enough bits that to round twice does no harm.
func (t *step) addBrainFloats(to, a, b, spare isa.Operand) {
	x, y := part(spare, 0, 1), part(spare, 1, 1)
	for _, widen := range []string{"v_lshlrev_b32 %v, 16, %v", "v_and_b32 %v, 0xffff0000, %v"} {
		t.Emit("v_mov_b32 %v, %v", to, x) // the first sum, the second time
		t.Emit(widen, x, a)
		t.Emit(widen, y, b)
		t.Emit("v_add_f32 %[1]v, %[1]v, %v", x, y)
		t.Emit("v_bfe_u32 %v, %v, 16, 1", y, x)
		t.Emit("v_add_u32 %[1]v, %[1]v, %v", x, y)
		t.Emit("v_add_u32 %[1]v, 0x7fff, %[1]v", x)
	}
	t.Emit("v_lshrrev_b32 %[1]v, 16, %[1]v", x)
	t.Emit("v_alignbit_b32 %[1]v, %v, %[1]v, 16", to, x)
}
