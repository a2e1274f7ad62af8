package ir

import "slices"

// Finish completes a block whose Puts, Exit and Active are set: it joins loads
// and products, and drops the values that nothing needs.
func (b *Builder) Finish(block *Block) {
	joinLoads(b.values)
	b.FinishApart(block)
	block.joinProducts()
}

// FinishApart is Finish, but leaves each access to its own instruction.
func (b *Builder) FinishApart(block *Block) {
	block.Lanes, block.Values = b.Lanes, b.values
	if block.Active != nil {
		block.hoist(block.Active)
	}
	block.Prune()
}

// hoist moves a pure value, and those that it needs, to the front. An engine
// must know the active lanes before it computes any vector, even one made of scalars.
func (block *Block) hoist(v *Value) {
	var front []*Value
	var visit func(*Value)
	visit = func(v *Value) {
		for _, a := range v.Args {
			visit(a)
		}
		if !slices.Contains(front, v) {
			front = append(front, v)
		}
	}
	visit(v)
	rest := slices.DeleteFunc(slices.Clone(block.Values), func(v *Value) bool { return slices.Contains(front, v) })
	block.Values = append(front, rest...)
	for i, v := range block.Values {
		v.ID = int32(i)
	}
}

// Prune drops the values that nothing needs, and numbers the rest anew.
func (block *Block) Prune() {
	values := block.Values
	block.Values = nil
	needed := make([]bool, len(values))
	for _, p := range block.Puts {
		needed[p.Value.ID] = true
	}
	for _, v := range []*Value{block.Exit.Value, block.Active} {
		if v != nil {
			needed[v.ID] = true
		}
	}
	for i := len(values) - 1; i >= 0; i-- {
		v := values[i]
		if needed[i] = needed[i] || v.Op.Effect(); !needed[i] {
			if v.Op == Result {
				v.Args[0].Results[v.Imm] = nil
			}
			continue
		}
		for _, a := range v.Args {
			needed[a.ID] = true
		}
	}
	for i, v := range values {
		if needed[i] {
			v.ID = int32(len(block.Values))
			block.Values = append(block.Values, v)
		}
	}
}

// maxJoined bounds the elements of a joined load.
const maxJoined = 16

// joinLoads makes one load of those from shared memory that differ only in
// their offsets, with no write between them, so that their addresses are
// examined once. Such loads cannot fault, so no report loses its instruction.
func joinLoads(values []*Value) {
	var open []*Value
	for _, v := range values {
		switch {
		case v.Op == Load && v.Aux.(*Access).Space == Shared:
			if !joinToOneOf(open, v) {
				open = append(open, v)
			}
		case v.Op.Changes():
			open = open[:0]
		}
	}
}

func joinToOneOf(loads []*Value, v *Value) bool {
	add := v.Aux.(*Access)
	for _, first := range loads {
		to := first.Aux.(*Access)
		if [ArgData]*Value(first.Args) != [ArgData]*Value(v.Args) || to.Size != add.Size ||
			len(to.Offsets)+len(add.Offsets) > maxJoined {
			continue
		}
		to.Offsets = append(to.Offsets[:len(to.Offsets):len(to.Offsets)], add.Offsets...)
		for _, r := range v.Results {
			r.Args[0], r.Imm = first, uint64(len(first.Results))
			first.Results = append(first.Results, r)
		}
		*v = Value{Op: Const, ID: v.ID}
		return true
	}
	return false
}
