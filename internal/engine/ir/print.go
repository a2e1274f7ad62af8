package ir

import (
	"fmt"
	"slices"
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
	fmt.Fprintf(&out, "block %#x, %d lanes%s%s\n", b.PC, b.Lanes, mention(b.Hot, ", hot"), mention(b.Polls, ", polls"))
	printGuards(&out, b.Guards)
	printNode(&out, &Node{Values: b.Values, Active: b.Active, Puts: b.Puts, Ending: Leave, Exit: b.Exit}, b.Lanes)
	return out.String()
}

// String gives the region as text, in the same way. A phi's arguments are in the order of the nodes that its own follows.
func (r *Region) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "region %#x, %d lanes\n", r.PC, r.Lanes)
	printGuards(&out, r.Guards)
	for _, n := range r.Nodes {
		fmt.Fprintf(&out, "%v at %#x%s%s%s\n", n, n.PC, mention(len(n.Preds) > 0, fmt.Sprint(", from ", n.Preds)),
			mention(n.Burns, ", burns"), mention(n.Checks(), fmt.Sprint(", deoptimises to ", n.Deopt)))
		printNode(&out, n, r.Lanes)
	}
	return out.String()
}

func (n *Node) String() string { return fmt.Sprint("node", n.Index) }

func printGuards(out *strings.Builder, guards []Guard) {
	for _, g := range guards {
		fmt.Fprintf(out, "  guard word %d & %#x %s %#x\n", g.Word, g.Mask, map[bool]string{true: "==", false: "!="}[g.Equal], g.Want)
	}
}

func printNode(out *strings.Builder, n *Node, lanes int) {
	for _, v := range slices.Concat(n.Phis, n.Values) {
		if v.Op != Const && v.Op != Result {
			fmt.Fprintf(out, "  %s\n", v.line(lanes))
		}
	}
	if n.Active != nil {
		fmt.Fprintf(out, "  active %v\n", n.Active)
	}
	for _, p := range n.Puts {
		fmt.Fprintf(out, "  put %s %d, %v\n", map[bool]string{true: "vector", false: "scalar"}[p.Vector], p.Index, p.Value)
	}
	switch n.Ending {
	case Goto:
		fmt.Fprintf(out, "  goto %v\n", n.Next[0])
	case If:
		fmt.Fprintf(out, "  if %v, %v, %v\n", n.Cond, n.Next[0], n.Next[1])
	case Park:
		fmt.Fprintf(out, "  park for %v, %v\n", n.Exit.Kind, n.Next[0])
	default:
		fmt.Fprintf(out, "  %v\n", &n.Exit)
	}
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

// list prints some numbers, and leaves out the middle of those that go up evenly.
func list[T int32 | uint32](all []T) string {
	for i := 2; i < len(all); i++ {
		if all[i]-all[i-1] != all[1]-all[0] {
			break
		} else if i == len(all)-1 && i > 3 {
			return fmt.Sprintf("[%d %d ... %d]", all[0], all[1], all[i])
		}
	}
	return fmt.Sprint(all)
}

func (v *Value) line(lanes int) string {
	text, operands := v.Op.String(), names(v.Args)
	if v.Type != Void {
		text = fmt.Sprintf("%v = %s.%v", v, text, v.Type)
	} else if len(v.Results) > 0 {
		text = strings.Join(names(v.Results), ", ") + " = " + text
	}
	if v.Imm != 0 && v.Op != Phi || v.Op.Homed() {
		operands = append(operands, fmt.Sprint(v.Imm))
	}
	switch aux := v.Aux.(type) {
	case *[64]uint32:
		operands = append(operands, list(aux[:lanes]))
	case fmt.Stringer:
		operands = append(operands, "{"+aux.String()+"}")
	}
	return strings.TrimSpace(text + " " + strings.Join(operands, ", "))
}

func (a *Access) String() string {
	return fmt.Sprintf("%v, %d bytes at %v", a.Space, a.Size, a.Offsets) +
		mention(a.Signed, ", signed") + mention(a.Shift != 0, fmt.Sprint(", shift ", a.Shift)) + mention(a.Limited, ", limited") +
		mention(a.Indexed, ", indexed") + mention(a.InARow, ", in a row") + mention(a.Indivisible, ", indivisible") + mention(a.Like != Const, ", like "+a.Like.String()) +
		mention(a.Pattern != nil, ", pattern "+list(a.Pattern)) + fmt.Sprintf(", pc %#x", a.PC)
}

func (r *Range) String() string {
	return fmt.Sprintf("%v, %d to %d", r.Space, r.Low, r.High) + mention(r.Write, ", write")
}

func (p *Product) String() string {
	return fmt.Sprintf("%d sums, %d left, %d right, depth %d", p.Sums, p.Left, p.Right, p.Depth) + mention(p.Integer, ", integer")
}
