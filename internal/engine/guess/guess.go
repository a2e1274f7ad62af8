// Package guess specialises a hot block for what one wave does in it, and remembers which
// guesses have been wrong. Code checks each guess before it changes anything, so a wave
// that differs can deoptimise to the plain block.
package guess

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// Kind tells apart the things that may be guessed of an instruction.
type Kind = ir.Guess

// Operand is the kind that the lifter guesses.
const Operand = ir.Operand

// Record is what has been guessed in one kernel, over all its translations. The zero value is empty.
type Record struct {
	last    map[subject]uint64 // how each thing turned out
	strikes Doubts
}

// subject is the nth thing of one kind that is guessed of an instruction.
type subject struct {
	pc   uint64
	kind Kind
	n    int
}

// Doubts counts how often the guesses of each kind about each instruction have been wrong.
type Doubts map[subject]int

// Doubted says whether something is no longer to be guessed. A value may change once, from one dispatch to the next.
// Some kinds are given up for the whole kernel, since what spoils one, such as a clamp at an image's edge, as a rule spoils its neighbours.
func (d Doubts) Doubted(pc uint64, kind Kind) bool {
	n := d[subject{pc: pc, kind: kind}]
	switch kind {
	case ir.Unnamed: // a tool guesses many things at once, and anew each time
		return n > 2
	case ir.Recurring, ir.Indexed:
		return n > 0 || d[subject{kind: kind}] > 1
	case ir.Operand, ir.Shape, ir.Version:
		return n > 1
	default:
		return n > 0
	}
}

// Doubts gives them as they stand. Later strikes do not change the result.
func (r *Record) Doubts() Doubts { return r.strikes }

// Strike notes that a guess has often been wrong.
func (r *Record) Strike(pc uint64, kind Kind) {
	strikes := make(Doubts, len(r.strikes)+1)
	maps.Copy(strikes, r.strikes)
	if strikes[subject{pc: pc, kind: kind}]++; kind == ir.Recurring || kind == ir.Indexed {
		strikes[subject{kind: kind}]++
	}
	r.strikes = strikes
	maps.DeleteFunc(r.last, func(s subject, _ uint64) bool { return s.pc == pc }) // so that the change does not count twice
}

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
	if r.last == nil {
		r.last = map[subject]uint64{}
	}
	g := &Guesser{builder: b, record: r, asked: map[subject]int{}, late: map[*ir.Value]bool{}}
	g.Preview = interp.NewPreview(m, g.early)
	return g
}

// early says that no change comes before a load.
func (g *Guesser) early(load *ir.Value) bool {
	values := g.builder.Values()
	for _, v := range values[g.scanned:] {
		if g.changed = g.changed || v.Op.Changes(); g.changed && v.Op == ir.Load {
			g.late[v] = true
		}
	}
	g.scanned = len(values)
	return !g.late[load]
}

// Sample gives the inputs of a finished block what they hold: its registers, and its uniform loads.
func (g *Guesser) Sample(block *ir.Block) {
	for _, v := range block.Values {
		var seen [64]uint64
		switch {
		case v.Op != ir.GetScalar && v.Op != ir.GetVector && (v.Op != ir.Result || !v.Uniform):
			continue
		case v.Uniform:
			x, known := g.Uniform(v)
			if !known {
				continue
			}
			seen[0] = x
		default:
			for lane, x := range g.Lanes(v) {
				seen[lane] = uint64(x)
			}
		}
		v.Seen = new(seen)
	}
}

// steady notes how a thing has turned out this time, and says whether it is still worth guessing.
func (g *Guesser) steady(pc uint64, kind Kind, outcome uint64) bool {
	first, r := subject{pc: pc, kind: kind}, g.record
	s := subject{pc, kind, g.asked[first]}
	if last, known := r.last[s]; known && last != outcome {
		r.Strike(pc, kind)
	}
	g.asked[first], r.last[s] = s.n+1, outcome
	return !r.strikes.Doubted(pc, kind)
}

func (g *Guesser) require(kind Kind, c *ir.Value) {
	g.builder.Guess = kind
	g.builder.Require(c)
	g.builder.Guess = ir.Unnamed
}

// Speculate gives a uniform value as a constant, if that seems safe, and else as it is.
func (g *Guesser) Speculate(pc uint64, kind Kind, v *ir.Value) *ir.Value {
	if v.Op == ir.Const {
		return v
	}
	x, known := g.Uniform(v)
	if !known || !g.steady(pc, kind, x) {
		return v
	}
	c := g.builder.Const(v.Type, x)
	g.require(kind, g.builder.Eq(v, c))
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
	if !same || !g.steady(pc, Operand, uint64(x)) {
		return v
	}
	b := g.builder
	g.require(Operand, b.Or(b.Eq(v, b.Int(x)), b.Not(b.Unballot(active))))
	return b.Int(x)
}

// SpeculateLanes gives a varying I32 as a table, if that seems safe, and else as it is.
func (g *Guesser) SpeculateLanes(pc uint64, v *ir.Value) *ir.Value {
	if v.Uniform || v.Op == ir.Table {
		return v
	}
	lanes := g.Lanes(v)
	var digest uint64
	for _, x := range lanes {
		digest = digest*0x9e3779b97f4a7c15 + uint64(x) + 1
	}
	if lanes == nil || !Regular(lanes) || !g.steady(pc, Operand, digest) {
		return v
	}
	table := g.builder.Table(func(lane int) uint32 { return lanes[lane] })
	g.require(Operand, g.builder.Eq(v, table))
	return table
}

// Regular says that lanes are at few different distances from their neighbours,
// as they are when they were computed from the threads' numbers.
func Regular[T uint32 | int64](lanes []T) bool {
	var gaps []T
	for i := range lanes[1:] {
		if gap := lanes[i+1] - lanes[i]; !slices.Contains(gaps, gap) {
			gaps = append(gaps, gap)
		}
	}
	return len(gaps) <= len(lanes)/4
}
