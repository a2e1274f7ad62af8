package lift

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// Some instructions take several rounds: they branch to themselves until they are done, and keep in wave.Progress how far
// they have come. A round may also find that the instruction cannot be run. The next round is then lifted as a refusal.

// Objection is why an instruction is refused, where that is known only once it runs.
type Objection uint8

// The objections.
const (
	TrapBarrier Objection = 1 + iota
	NoSuchBarrier
	NotNamed
	NoMembers
	TooFewMembers
	SignalledTwice
	tensorCount
	tensorIndices
	tensorRank
	tensorIteration
	tensorSize
)

var objections = map[Objection]string{
	TrapBarrier:     "it names a barrier of the trap handler's, or one that does not exist",
	NoSuchBarrier:   "it names a barrier past those that the kernel's descriptor asks for, four for each of .amdhsa_named_barrier_count",
	NotNamed:        "only a named barrier can be initialised or joined",
	NoMembers:       "the barrier has no members, so what a card does is undefined; give it some with s_barrier_init",
	TooFewMembers:   "it gives the barrier no more members than have already signalled, so what a card does is undefined",
	SignalledTwice:  "the group has already signalled its cluster's barrier, which only one of its waves may do",
	tensorCount:     "the count of its descriptor is neither 0 nor 1",
	tensorIndices:   "its descriptor has more indices than it has room for, or gives their size though it does not gather",
	tensorRank:      "its descriptor's tile has a dimension of 0 below one that is not",
	tensorIteration: "softwave iterates only over tensors of two or three dimensions, each of whose strides is past the one before",
	tensorSize:      "its descriptor moves more than 16 MiB",
}

// objects marks a wave.Progress whose low byte is an Objection.
const objects = 1 << 31

// inRounds lifts one round. That is given the progress so far, and gives the next, or zero if it is the last.
func (l *lifter) inRounds(round func(progress value) value) {
	progress, again := l.Int(0), !l.holds(wave.Progress, ir.I32, 1<<32-1, 0)
	if again && l.assume(wave.Progress, objects) != 0 {
		l.refuse("%s", objections[Objection(l.assume(wave.Progress, 0xff))])
	}
	if again || l.typical {
		progress = l.GetScalar(wave.Progress)
	}
	progress = round(progress)
	// Tools are not shown the write, which is no operand's.
	l.scalars[wave.Progress], l.changed[wave.Progress] = progress, true
	l.exit(ir.Exit{Kind: ir.Branch, Value: l.Not(l.NonZero(progress)), Taken: l.next(), Next: l.pc})
	if l.listing != nil {
		l.listing.current.Again = again
	}
}
