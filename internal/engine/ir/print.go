package ir

import (
	"fmt"
	"strings"
)

// String gives the block as text, one value a line. Uniform values are named s1, s2 and so on, the others v1, v2:
//
//	block 0x1600, 64 lanes
//	  guard word 126 & 0xffffffffffffffff == 0xffffffffffffffff
//	  v0 = vector.i32 0
//	  v2 = shl.i32 v0, 2
//	  put vector 1, v2
//	  jump 0x1610
func (b *Block) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "block %#x, %d lanes%s%s\n", b.PC, b.Lanes, mention(b.Hot, ", trace"), mention(b.Polls, ", polls"))
	for _, g := range b.Guards {
		fmt.Fprintf(&out, "  guard word %d & %#x %s %#x\n", g.Word, g.Mask, map[bool]string{true: "==", false: "!="}[g.Equal], g.Want)
	}
	for _, v := range b.Values {
		if v.Op != Const && v.Op != Result {
			fmt.Fprintf(&out, "  %s\n", v.line(b.Lanes))
		}
	}
	if b.Active != nil {
		fmt.Fprintf(&out, "  active %v\n", b.Active)
	}
	for _, p := range b.Puts {
		fmt.Fprintf(&out, "  put %s %d, %v\n", map[bool]string{true: "vector", false: "scalar"}[p.Vector], p.Index, p.Value)
	}
	fmt.Fprintf(&out, "  %v\n", &b.Exit)
	return out.String()
}

func mention(set bool, words string) string {
	if set {
		return words
	}
	return ""
}

func (e *Exit) String() string {
	var parts []string
	if e.Value != nil {
		parts = append(parts, e.Value.String())
	}
	if e.Kind == Branch {
		parts = append(parts, fmt.Sprintf("%#x", e.Taken))
	}
	if len(e.Targets()) > 0 {
		parts = append(parts, fmt.Sprintf("%#x", e.Next))
	}
	if e.Err != nil {
		parts = append(parts, fmt.Sprintf("%q", e.Err))
	}
	return strings.TrimSpace(e.Kind.String() + " " + strings.Join(parts, ", "))
}

func (t Type) String() string { return [...]string{Void: "void", I32: "i32", I64: "i64"}[t] }

func (s Space) String() string {
	return [...]string{Global: "global", Shared: "shared", Private: "private"}[s]
}

// String is the value's name or, for a constant, its number.
func (v *Value) String() string {
	switch {
	case v == nil:
		return "_"
	case v.Op == Const && v.Imm < 1024:
		return fmt.Sprint(v.Imm)
	case v.Op == Const:
		return fmt.Sprintf("%#x", v.Imm)
	case v.Uniform:
		return fmt.Sprint("s", v.ID)
	}
	return fmt.Sprint("v", v.ID)
}

func names(values []*Value) []string {
	all := make([]string, len(values))
	for i, v := range values {
		all[i] = v.String()
	}
	return all
}

func (v *Value) line(lanes int) string {
	text, operands := v.Op.String(), names(v.Args)
	if v.Type != Void {
		text = fmt.Sprintf("%v = %s.%v", v, text, v.Type)
	} else if len(v.Results) > 0 {
		text = strings.Join(names(v.Results), ", ") + " = " + text
	}
	if v.Imm != 0 || v.Op.Homed() {
		operands = append(operands, fmt.Sprint(v.Imm))
	}
	switch aux := v.Aux.(type) {
	case *[64]uint32:
		operands = append(operands, fmt.Sprint(aux[:lanes]))
	case fmt.Stringer:
		operands = append(operands, "{"+aux.String()+"}")
	}
	return strings.TrimSpace(text + " " + strings.Join(operands, ", "))
}

func (a *Access) String() string {
	return fmt.Sprintf("%v, %d bytes at %v", a.Space, a.Size, a.Offsets) +
		mention(a.Signed, ", signed") + mention(a.Shift != 0, fmt.Sprint(", shift ", a.Shift)) + mention(a.Limited, ", limited") +
		mention(a.Indivisible, ", indivisible") + mention(a.Like != Const, ", like "+a.Like.String()) +
		mention(a.Scattered, ", scattered") + mention(a.Pattern != nil, fmt.Sprint(", pattern ", a.Pattern)) + fmt.Sprintf(", pc %#x", a.PC)
}

func (r *Range) String() string {
	return fmt.Sprintf("%v, %d to %d", r.Space, r.Low, r.High) + mention(r.Write, ", write")
}

func (p *Product) String() string {
	return fmt.Sprintf("%d sums, %d left, %d right, depth %d", p.Sums, p.Left, p.Right, p.Depth) + mention(p.Integer, ", integer")
}
