package ir

import "slices"

// This file makes the operations with which a block checks what it has guessed.

// Require deoptimises unless c is true in every lane.
func (b *Builder) Require(c *Value) {
	if !c.IsConst(I32.Ones()) {
		b.pure(Require, Void, 0, c)
	}
}

// RequireMask deoptimises unless two masks of lanes agree. It stays in
// vectors if the first has just been made from them.
func (b *Builder) RequireMask(mask, want *Value) {
	if narrow := mask.Op == Pack && b.Lanes == 32; fromBallot(mask, 4) || narrow && fromBallot(mask.Args[0], 4) {
		b.Require(b.Xor(b.Unballot(mask), b.Not(b.Unballot(want))))
	} else {
		b.Require(b.Eq(mask, want))
	}
}

// RangeCheck gives the base for accesses that lie in a range around an address.
// Those around one address share it.
func (b *Builder) RangeCheck(address *Value, r Range) *Value {
	v := b.pure(RangeCheck, I64, uint64(r.Space), address)
	if old, ok := v.Aux.(*Range); ok {
		r.Low, r.High, r.Write = min(r.Low, old.Low), max(r.High, old.High), r.Write || old.Write
	}
	v.Aux = &r
	return v
}

// Hoist moves the block's checks, and what they need, ahead of all else.
// It says no, and does nothing, if they need the result of a change.
func (block *Block) Hoist() bool {
	early := make([]bool, len(block.Values))
	for _, v := range slices.Backward(block.Values) {
		if early[v.ID] = early[v.ID] || v.Op.Checks() || v == block.Active; early[v.ID] {
			if v.Op.Changes() {
				return false
			}
			for _, a := range v.Args {
				early[a.ID] = true
			}
		}
	}
	var first, rest []*Value
	for _, v := range block.Values {
		if early[v.ID] || v.Op == Result && early[v.Args[0].ID] {
			first = append(first, v)
		} else {
			rest = append(rest, v)
		}
	}
	block.Values = append(first, rest...)
	for i, v := range block.Values {
		v.ID = int32(i)
	}
	return true
}
