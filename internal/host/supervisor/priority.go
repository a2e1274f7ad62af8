package supervisor

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const shortTurn = 300 * time.Microsecond

// PreferShortTurns asks that the supervisor's threads, and those that they
// start, get the CPU sooner and for less time. From Linux 6.12 that lets one
// preempt a program that spins while it waits for the supervisor. This only
// tunes the scheduler, so it ignores failure.
func PreferShortTurns() {
	for _, thread := range threads(os.Getpid()) {
		if attr, err := unix.SchedGetAttr(thread, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
			attr.Runtime = uint64(shortTurn)
			_ = unix.SchedSetAttr(thread, attr, 0)
		}
	}
}
