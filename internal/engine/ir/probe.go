package ir

// This file is what tools add to blocks.

// Probe calls a tool, unless the uniform value when is zero; its results are
// then undefined. The engine says what type call must have. The results are I32.
func (b *Builder) Probe(call any, when *Value, results int, uniform bool, args ...*Value) []*Value {
	return b.results(b.add(&Value{Op: Probe, Uniform: uniform, Imm: uint64(b.Tool), Args: append([]*Value{when}, args...), Aux: call}), results)
}

// Consult calls a tool, which may deoptimise the block, unless the uniform value when is zero. It is made after
// the checks that come before it. The engine says what type call must have.
func (b *Builder) Consult(call any, when *Value, args ...*Value) {
	b.add(&Value{Op: Consult, Uniform: true, Imm: uint64(b.Tool), Args: append([]*Value{when}, args...), Aux: call})
}

// Tally adds a uniform I64 to one of the counters that the tool has for the host thread.
func (b *Builder) Tally(counter uint32, amount *Value) {
	b.add(&Value{Op: Tally, Uniform: true, Imm: uint64(b.Tool)<<32 | uint64(counter), Args: []*Value{amount}})
}

// Counter says which counter of which tool a Tally adds to.
func (v *Value) Counter() (tool, counter uint32) { return uint32(v.Imm >> 32), uint32(v.Imm) }

// Reopen gives a builder with which to make a block again, with more in it. Pass
// each of the block's values to Keep, in order, and then the block to Finish.
func Reopen(block *Block) *Builder { return NewBuilder(block.Lanes) }

// Keep puts a value of a reopened block, and its results, after those made so far.
func (b *Builder) Keep(v *Value) {
	if v.Op == Result {
		return
	}
	b.PC, b.Guess = v.PC, v.Guess
	b.add(v)
	b.Guess = Unnamed
	for _, r := range v.Results {
		if r != nil {
			b.add(r)
		}
	}
}

// Anchor is the address that the Pattern of an access counts from.
func Anchor(access *Value) *Value { return access.Args[ArgBase].Args[0] }

// Scattered is the active lanes of an access that are not where they would be if all lay end to end.
func (b *Builder) Scattered(access *Value) *Value {
	mask, low, high, a := access.Args[ArgMask], access.Args[ArgLow], access.Args[ArgHigh], access.Aux.(*Access)
	from, to := a.Span()
	size := uint32(to - from)
	if low.Uniform || size>>a.Shift<<a.Shift != size {
		return mask
	}
	first := b.Count(TrailingZeros, mask)
	start := b.Sub(low, b.Table(func(lane int) uint32 { return uint32(lane) * size >> a.Shift }))
	return b.AndNot(mask, b.Ballot(b.And(b.Eq(start, b.ReadLane(start, first)), b.Eq(high, b.ReadLane(high, first)))))
}
