package ir

import "github.com/softwave-gpu/softwave/internal/engine/wave"

// ExitKind says what a wave does at the end of a block.
type ExitKind uint8

// The exits.
const (
	Jump     ExitKind = iota // to Next
	Branch                   // to Taken if Value is true, else to Next
	Indirect                 // to the address Value
	Wait                     // to Next, once the scheduler releases the wave
	Yield                    // to Next, after others have had a turn if the wave seems to wait for them
	GiveWay                  // to Next, after each other wave of its group has run until it ends, waits or gives way
	End
	Fail // with Err
)

var exits = [...]struct {
	name    string
	targets int // how many of Next and Taken it has
	wave.Handover
}{
	Jump:     {"jump", 1, wave.Handover{}},
	Branch:   {"branch", 2, wave.Handover{}},
	Indirect: {"indirect", 0, wave.Handover{}},
	Wait:     {"wait", 1, wave.Handover{Status: wave.Waiting}},
	Yield:    {"yield", 1, wave.Handover{Pause: wave.Sleeps}},
	GiveWay:  {"giveway", 1, wave.Handover{Rejoins: true}},
	End:      {"end", 0, wave.Handover{Status: wave.Ended}},
	Fail:     {"fail", 0, wave.Handover{}},
}

func (k ExitKind) String() string { return exits[k].name }

// Exit is the end of a block.
type Exit struct {
	Kind        ExitKind
	Value       *Value
	Taken, Next uint64
	Err         error
	// Together says, of a Wait, that it may end as soon as every live wave of
	// the group has come to such a Wait.
	Together bool
	// Skips says, of a Branch, that it is taken just if no lane is active.
	Skips bool
}

// Targets lists the addresses that the exit names: none, Next, or Next and Taken.
func (e *Exit) Targets() []uint64 { return []uint64{e.Next, e.Taken}[:exits[e.Kind].targets] }

// Handover is what the exit of a block, which may have polled, does to the wave and its queue. The
// interpreter and compiled code both carry out this answer, and know nothing more of scheduling.
func (e *Exit) Handover(polls bool) wave.Handover {
	h := exits[e.Kind].Handover
	h.Polls, h.Arrives = polls, e.Together
	return h
}
