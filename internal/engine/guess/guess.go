// Package guess specialises a hot block for what one wave does in it: which way
// it branches, and where its lanes go in memory. The block checks each guess
// before it changes anything, so a wave that differs can run a plain block instead.
package guess

import (
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// Record is what has been guessed for one block, over all its translations. The zero value is empty.
type Record struct {
	seen map[subject]*history
}

// subject is the nth thing of one kind that is guessed of an instruction.
type subject struct {
	pc   uint64
	kind Kind
	n    int
}

// Kind tells apart the things that may be guessed of an instruction.
type Kind uint8

// The kinds.
const (
	Direction Kind = iota
	Mask
	Operand
	addresses
)

type history struct {
	last    uint64
	changes int
}

// maxChanges is how often a thing may turn out otherwise before it is no longer guessed.
const maxChanges = 2

// Guesser makes the guesses of one translation.
type Guesser struct {
	*interp.Preview
	builder *ir.Builder
	record  *Record
	asked   map[subject]int

	scanned int // how many of the builder's values have been searched for a change
	late    map[*ir.Value]bool
	changed bool
}

// New starts guessing for the wave that a machine holds, which is at the start of the block.
func New(m *interp.Machine, b *ir.Builder, r *Record) *Guesser {
	if r.seen == nil {
		r.seen = map[subject]*history{}
	}
	g := &Guesser{builder: b, record: r, asked: map[subject]int{}, late: map[*ir.Value]bool{}}
	g.Preview = interp.NewPreview(m, g.early)
	return g
}

// early says that no change comes before a load.
func (g *Guesser) early(load *ir.Value) bool {
	g.scan()
	return !g.late[load]
}

func (g *Guesser) scan() {
	values := g.builder.Values()
	for _, v := range values[g.scanned:] {
		if g.changed = g.changed || v.Op.Changes(); g.changed && v.Op == ir.Load {
			g.late[v] = true
		}
	}
	g.scanned = len(values)
}

// Steady notes how a thing has turned out this time, and says whether it is still worth guessing.
func (g *Guesser) Steady(pc uint64, kind Kind, outcome uint64) bool {
	first := subject{pc: pc, kind: kind}
	s := subject{pc, kind, g.asked[first]}
	g.asked[first]++
	h := g.record.seen[s]
	switch {
	case h == nil:
		h = &history{last: outcome}
		g.record.seen[s] = h
	case h.last != outcome:
		h.last = outcome
		h.changes++
	}
	return h.changes < maxChanges
}

// Speculate gives a uniform value as a constant, if that seems safe, and else as it is.
func (g *Guesser) Speculate(pc uint64, kind Kind, v *ir.Value) *ir.Value {
	if v.Op == ir.Const {
		return v
	}
	x, known := g.Uniform(v)
	if !known || !g.Steady(pc, kind, x) {
		return v
	}
	b := g.builder
	c := b.Const(v.Type, x)
	b.Require(b.Eq(v, c))
	return c
}

// SpeculateRegister is Speculate for the active lanes of a vector register, in which
// compilers keep constants too. It takes none above a limit.
func (g *Guesser) SpeculateRegister(pc uint64, v, active *ir.Value, limit uint32) *ir.Value {
	mask, known := g.Uniform(active)
	if v.Op != ir.GetVector || !known || mask == 0 {
		return v
	}
	lanes := g.Lanes(v)
	x := lanes[bits.TrailingZeros64(mask)]
	same := x <= limit
	for lane, element := range lanes {
		same = same && (element == x || mask>>lane&1 == 0)
	}
	if !same || !g.Steady(pc, Operand, uint64(x)) {
		return v
	}
	b := g.builder
	b.Require(b.Or(b.Eq(v, b.Int(x)), b.Not(b.Unballot(active))))
	return b.Int(x)
}

// SpeculateLanes gives a varying I32 as a table, if that seems safe, and else as it is.
func (g *Guesser) SpeculateLanes(pc uint64, v *ir.Value) *ir.Value {
	if v.Uniform || v.Op == ir.Table {
		return v
	}
	lanes := g.Lanes(v)
	if lanes == nil || !regular(lanes) || !g.Steady(pc, Operand, digest(lanes)) {
		return v
	}
	b := g.builder
	table := b.Table(func(lane int) uint32 { return lanes[lane] })
	b.Require(b.Eq(v, table))
	return table
}

func digest[T int32 | uint32](words []T) (sum uint64) {
	for _, w := range words {
		sum = sum*0x9e3779b97f4a7c15 + uint64(w) + 1
	}
	return sum
}
