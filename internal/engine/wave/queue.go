package wave

// MaxWaves is the most waves that a group can have.
const MaxWaves = 32

// Queue is the waves of one group that a host thread runs in turn, each until it ends, waits or pauses.
type Queue struct {
	// Waves[:Count] are run from Position on.
	Waves           [MaxWaves]State
	Position, Count uint64
	// Absent counts the live waves of the group that have yet to arrive at the barrier.
	// If it is 0 at the end of the queue, compiled code runs the queue again by itself.
	Absent uint64
	// Fuel brings compiled code to a safepoint, as Go cannot preempt it: each backward or
	// indirect jump burns one unit, and pauses the wave if that leaves less than none.
	Fuel int32
	// Polled is not zero once a wave has read what another may be about to write, or a clock.
	Polled uint32
}

// PollCost is the fuel that a block burns if it polls.
const PollCost = 64

// Current is the wave at Position.
func (q *Queue) Current() State { return q.Waves[q.Position] }

// Pause says why the waves of a queue have stopped running, and the scheduler must act.
type Pause uint32

// The pauses. For all but QueueEnded, the wave at Position goes on from its Resume.
const (
	Continues     Pause = iota // nothing is needed, unless the next block has yet to be translated
	QueueEnded                 // each wave has ended, or waits
	OutOfFuel                  // see Queue.Fuel
	Sleeps                     // the wave has run s_sleep
	GivesWay                   // the rest of the queue should run first
	Gated                      // a tool's scheduler does not let it go on yet
	Hot                        // its next block has been run often
	Deoptimised                // the trace that stands in for its next block has often been left
	UnknownTarget              // it jumps to an address that compiled code has no link for

	Pauses // how many there are
)

// Handover is what the end of a block does to its wave and the queue.
type Handover struct {
	Polls bool // set Polled, and burn PollCost
	// Status, if it is not Runnable, becomes the wave's, and the next wave of the queue runs.
	Status  Status
	Arrives bool  // one wave fewer is Absent
	Pause   Pause // for a wave that stays Runnable
}

// Burns says whether going from a block to another burns a unit of fuel.
func (h Handover) Burns(from, to uint64) bool {
	return to <= from && h.Status == Runnable && h.Pause == Continues
}

// Leave carries out a handover for the current wave, which goes from one address to another.
func (q *Queue) Leave(h Handover, from, to uint64) Pause {
	if h.Polls {
		q.Polled, q.Fuel = 1, q.Fuel-PollCost
	}
	if h.Arrives {
		q.Absent--
	}
	if h.Status != Runnable {
		q.Current().Scalars().Status = h.Status
		q.Position++
	}
	if h.Burns(from, to) {
		if q.Fuel--; q.Fuel < 0 {
			return OutOfFuel
		}
	}
	return h.Pause
}
