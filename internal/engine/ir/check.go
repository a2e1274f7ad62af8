package ir

import "slices"

// This file makes the operations with which code checks what it has guessed.

// Guess is a kind of thing that may be guessed of an instruction.
type Guess uint8

// The kinds.
const (
	// Unnamed is a tool's guess, or that an access before a check does not fault.
	Unnamed   Guess = iota
	Version         // that a wave passes the guards of a block
	Direction       // which way a branch goes
	Operand         // that it is a constant
	Ordinary        // that no float is so small that it needs scaling
	Unpatched       // that no lane needs a Patch
	Shape           // that a value's lanes are at fixed distances from each other
	Recurring       // the same, of a value that the region computes in some way which no rule covers
	Unwrapped       // that those lanes neither wrap around nor carry into other bits
	InRange         // that all of an access's pattern lies in one allocation
	Overhang        // that the lanes which take part do
	Indexed         // that an access stays in the allocation of its base
	Converted       // that code which was to be skipped passes its guards
)

func (g Guess) String() string {
	return [...]string{"unnamed", "version", "direction", "operand", "ordinary", "unpatched", "shape", "recurring", "unwrapped", "inrange", "overhang", "indexed", "converted"}[g]
}

// Require deoptimises unless c is true in every lane. It gives nil if that is certain.
func (b *Builder) Require(c *Value) *Value {
	switch {
	case c.IsConst(I32.Ones()):
		return nil
	case c.Op == Splat:
		return b.Require(c.Args[0])
	case c.Op == Eq && c.Uniform && c.Args[1].Op == Const && b.fromBallot(c.Args[0], ballotDepth):
		// Staying in vectors spares gathering the bits.
		if mask, want := c.Args[0], c.Args[1].Imm; (want == 0 || want == b.AllLanes()) && b.Node.everyLane() {
			return b.Require(b.Xor(b.Unballot(mask), b.Bool(want == 0)))
		}
	}
	return b.pure(Require, Void, 0, c)
}

// everyLane says that a node, which is nil in a block, is known to compute all lanes.
func (n *Node) everyLane() bool { return n != nil && n.Active == nil }

// RangeCheck gives the base for accesses that lie in a range around an address.
// Those around one address share it.
func (b *Builder) RangeCheck(address *Value, r Range) *Value {
	v := b.pure(RangeCheck, I64, uint64(r.Space)|maskOf(r.Unchecked)&0x100, address)
	if old, ok := v.Aux.(*Range); ok {
		r.Low, r.High, r.Write = min(r.Low, old.Low), max(r.High, old.High), r.Write || old.Write
		r.Avoids |= old.Avoids
	}
	v.Aux = &r
	return v
}

// Room gives the bytes from the address of a range check to the end of its memory.
func (b *Builder) Room(check *Value) *Value { return b.pure(Room, I64, 0, check) }

// Hoist moves the block's checks, and what they need, ahead of all else.
// It says no, and does nothing, if they need the result of a change.
func (block *Block) Hoist() bool {
	values, ok := checksFirst(block.Values, block.Active)
	block.Values = values
	for i, v := range values {
		v.ID = int32(i)
	}
	return ok
}

// checksFirst is Hoist for a list of values, which may use others. The mask of active lanes, if any, goes
// first of all, since it says which slices the others are computed for. Values stay where they are if they can.
// Checks go ahead of products too, so that no deoptimisation needs an addend which its sum could replace.
func checksFirst(values []*Value, active *Value) (ordered []*Value, ok bool) {
	const mask, early = 1, 2
	firstChange := slices.IndexFunc(values, func(v *Value) bool { return v.Op.Changes() || v.Op == MatMul })
	if firstChange < 0 {
		firstChange = len(values)
	}
	if active == nil && !slices.ContainsFunc(values[firstChange:], func(v *Value) bool { return v.Op.Checks() }) {
		return values, true
	}
	// A load may go ahead of a tool's changes, which are not to memory.
	firstWrite := slices.IndexFunc(values, func(v *Value) bool { return v.Op.Changes() && v.Op != Tally && v.Op != Probe })
	rank := map[*Value]int{active: mask}
	for i, v := range slices.Backward(values) {
		if rank[v] == 0 && (v.Op.Checks() || i < firstChange) {
			rank[v] = early
		}
		if r := rank[v]; r != 0 && (v.Op.Changes() || v.Op == Load && firstWrite >= 0 && i > firstWrite) {
			return values, false
		} else if r == mask || r == early && i >= firstChange {
			for _, a := range v.Args {
				if rank[a] != mask {
					rank[a] = r
				}
			}
		}
	}
	for _, want := range [...]int{mask, early, 0} {
		for _, v := range values {
			if v.Op == Result && rank[v.Args[0]] == want || v.Op != Result && rank[v] == want {
				ordered = append(ordered, v)
			}
		}
	}
	return ordered, true
}

// Retract takes back a Require that a later one in the same node implies.
func (b *Builder) Retract(check *Value) { check.Op, check.Args = WaveCall, nil }
