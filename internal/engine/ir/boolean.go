package ir

import "slices"

// Compilers keep track of divergent lanes with long chains of bitwise operations on a few masks.
// This file compares such expressions by their truth tables.

// truths holds the tables of some values, over the first six that are not themselves bitwise operations.
type truths struct {
	values [maxTruths]*Value
	tables [maxTruths]uint64
	n      int
	atoms  int
	full   bool // the tables mean nothing
}

const maxTruths, truthDepth = 24, 5

var columns = [...]uint64{0xaaaaaaaaaaaaaaaa, 0xcccccccccccccccc, 0xf0f0f0f0f0f0f0f0, 0xff00ff00ff00ff00, 0xffff0000ffff0000, 0xffffffff00000000}

func apply(op Op, x, y uint64) uint64 {
	switch op {
	case And:
		return x & y
	case Or:
		return x | y
	case Xor:
		return x ^ y
	default:
		return x &^ y
	}
}

func (t *truths) of(v *Value, depth int) (table uint64) {
	switch at := slices.Index(t.values[:t.n], v); {
	case at >= 0:
		return t.tables[at]
	case v.IsConst(0) || t.full:
		return 0
	case v.IsConst(v.Type.Ones()):
		return I64.Ones()
	case v.Op.Bitwise() && depth > 0:
		table = apply(v.Op, t.of(v.Args[0], depth-1), t.of(v.Args[1], depth-1))
	default:
		table, t.atoms = columns[t.atoms%len(columns)], t.atoms+1
	}
	if t.full = t.full || t.atoms > len(columns) || t.n == maxTruths; !t.full {
		t.values[t.n], t.tables[t.n], t.n = v, table, t.n+1
	}
	return table
}

// Implies says that x has no bit that y lacks.
func Implies(x, y *Value) bool {
	var t truths
	return t.of(x, truthDepth)&^t.of(y, truthDepth) == 0 && !t.full
}

// Excludes says that x and y have no bit in common.
func Excludes(x, y *Value) bool {
	var t truths
	return t.of(x, truthDepth)&t.of(y, truthDepth) == 0 && !t.full
}

// equivalent gives a constant or a part of its arguments that a bitwise operation always equals, or nil.
func (b *Builder) equivalent(op Op, x, y *Value) *Value {
	for _, depth := range [...]int{truthDepth, 2} {
		var t truths
		switch table := apply(op, t.of(x, depth), t.of(y, depth)); {
		case t.full:
			continue
		case table == 0 || table == I64.Ones():
			return b.Const(x.Type, table)
		case slices.Contains(t.tables[:t.n], table):
			if v := t.values[slices.Index(t.tables[:t.n], table)]; b.usable(v) {
				return v
			}
		}
		break
	}
	return nil
}
