package ir

// Finish completes a block whose Puts, Exit and Active are set, and drops the values that nothing needs.
func (b *Builder) Finish(block *Block) {
	block.Lanes, block.Values = b.Lanes, b.values
	block.Prune()
	if block.Active != nil {
		block.Hoist() // which can fail only if there are checks, and then the caller hoists again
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
