// Package opt joins hot blocks into a region, and improves that. It knows nothing of AMD's machine code, nor of the host's.
//
// The builder of package ir folds, shares and hoists each value as it is made. So each pass here
// makes the whole region again, with some values replaced, and what follows from that comes by itself.
package opt

import "github.com/softwave-gpu/softwave/internal/engine/ir"

// Version is a hot block, and how its plain code has run. A block's guards tell it from the other versions at its address.
type Version struct {
	*ir.Block
	Runs, Taken uint32
	// Mask is the active lanes of the wave that it was lifted for.
	Mask uint64
}

// Liveness says which registers may yet be read at an address.
type Liveness interface {
	Scalar(word uint32) bool
	// VectorGiven may count on some masks, named by their first words, having every lane.
	// Outside says that there is something to gain if one has.
	VectorGiven(register uint32, full func(word uint32) bool) bool
	Outside(word uint32) bool
	// Inactive says that a vector register may be read in a lane that is not active now.
	Inactive(register uint32) bool
}

// Options say what may be assumed.
type Options struct {
	// Doubted says that something must not be guessed of an instruction.
	Doubted func(pc uint64, guess ir.Guess) bool
	// SharedSize is that of the LDS of the group that was watched.
	SharedSize int
	// Start, if set, says that the region is entered only by waves that have yet to run. It must not be Reentered.
	Start *Start
	// NoParks makes a wave leave the region whenever another is to run.
	NoParks bool
	// AfterPass, if set, is shown the region after each.
	AfterPass func(pass string, r *ir.Region)
}

var passes = []struct {
	name string
	run  func(*ir.Region, *Options)
}{
	{"simplify", simplify},
	{"shapes", findPatterns},
	{"simplify", simplify},
	{"products", joinProducts},
	{"sink", sink},
	{"merges", dropMerges},
}

// guessingPasses is how many of those keep every Deopt, since checks may yet be added or moved.
const guessingPasses = 3

// Compile makes the graph's region. It does not change the blocks, and may be called again.
func (g *Graph) Compile(o Options) *ir.Region {
	r := g.stitch(&o)
	o.passed("stitch", r)
	for i, pass := range passes {
		r.Guessing = i < guessingPasses
		pass.run(r, &o)
		o.passed(pass.name, r)
	}
	return r
}

func (o *Options) passed(pass string, r *ir.Region) {
	if o.AfterPass != nil {
		o.AfterPass(pass, r)
	}
}

// FindPatterns gives patterns to the accesses of one hot block in which every lane takes part, so that a tool can see them.
func FindPatterns(b *ir.Block, o Options) {
	r := b.Region()
	newShaper(r, &o, true).run()
	n := r.Nodes[0]
	b.Values, b.Puts, b.Exit, b.Active = n.Values, n.Puts, n.Exit, n.Active
	for _, v := range b.Values {
		v.Node = nil
	}
}
