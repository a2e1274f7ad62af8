package wave

// MaxWaves is the most waves that a group can have.
const MaxWaves = 32

// Queue is the waves of one group that a host thread runs in turn, each until it ends, waits or gives way.
type Queue struct {
	// Current is the wave that runs. It is nil if there is none.
	Current *Scalars
	// Ring holds those that follow: from Head up to Tail, which are taken modulo its length.
	Ring       [MaxWaves]*Scalars
	Head, Tail uint64
	// Rejoins is 1 if a wave that gives way goes to the end of the ring, and 0 if it drops out until the scheduler queues it.
	Rejoins uint64
	// Live[:Count] is the waves that have not ended, and Absent counts those that have yet to arrive at
	// the barrier. If it is 0 once the ring is empty, compiled code queues them all again by itself.
	Live          [MaxWaves]*Scalars
	Count, Absent uint64
	// Fuel brings compiled code to a safepoint, as Go cannot preempt it: each backward or
	// indirect jump burns one unit, and pauses the wave if that leaves less than none.
	Fuel int32
	// Polled is not zero once a wave has read what another may be about to write, or a clock.
	Polled uint32
}

// PollCost is the fuel that a block burns if it polls.
const PollCost = 64

// Push puts a wave at the end of the ring.
func (q *Queue) Push(w *Scalars) {
	q.Ring[q.Tail%MaxWaves] = w
	q.Tail++
}

// Advance makes the next wave the current one.
func (q *Queue) Advance() {
	if q.Current = nil; q.Head != q.Tail {
		q.Current = q.Ring[q.Head%MaxWaves]
		q.Head++
	}
}

// Pause says why the waves of a queue have stopped running, and the scheduler must act.
type Pause uint32

// The pauses. For all but QueueEnded, the current wave goes on from its Resume.
const (
	Continues     Pause = iota // nothing is needed, unless the next block has yet to be translated
	QueueEnded                 // each wave has ended, or waits
	OutOfFuel                  // see Queue.Fuel
	Sleeps                     // the wave has run s_sleep
	Gated                      // a tool's scheduler does not let it go on yet
	Hot                        // its next block has been run often
	Deoptimised                // a check in a region has failed
	UnknownTarget              // it jumps to an address that compiled code has no link for

	Pauses // how many there are
)

// Handover is what the end of a block does to its wave and the queue.
type Handover struct {
	Polls bool // set Polled, and burn PollCost
	// Status, if it is not Runnable, becomes the wave's, and the next wave of the queue runs.
	Status  Status
	Arrives bool  // one wave fewer is Absent
	Rejoins bool  // the wave stays Runnable, but the next one runs
	Pause   Pause // for a wave that stays Runnable
}

// Switches says that another wave runs next.
func (h Handover) Switches() bool { return h.Status != Runnable || h.Rejoins }

// Burns says whether going from a block to another burns a unit of fuel.
func (h Handover) Burns(from, to uint64) bool {
	return to <= from && !h.Switches() && h.Pause == Continues
}

// Leave carries out a handover for the current wave, which goes from one address to another.
func (q *Queue) Leave(h Handover, from, to uint64) Pause {
	if h.Polls {
		q.Polled, q.Fuel = 1, q.Fuel-PollCost
	}
	if h.Arrives {
		q.Absent--
	}
	if h.Switches() {
		if q.Current.Status = h.Status; h.Rejoins && q.Rejoins != 0 {
			q.Push(q.Current)
		}
		q.Advance()
	}
	if h.Burns(from, to) {
		if q.Fuel--; q.Fuel < 0 {
			return OutOfFuel
		}
	}
	return h.Pause
}
