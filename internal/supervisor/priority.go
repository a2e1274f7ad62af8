package supervisor

import (
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Both functions here only tune the scheduler, so they ignore failure.

const (
	demotion  = 12 // steps of niceness: a fifteenth of the weight
	shortTurn = 300 * time.Microsecond
)

// DemoteRunningThreads makes the threads of a process that are running now nicer than the supervisor.
func DemoteRunningThreads(pid int) {
	own, err := unix.Getpriority(unix.PRIO_PROCESS, 0) // 20 minus the niceness
	if err != nil {
		return
	}
	for _, thread := range threads(pid) {
		theirs, err := unix.Getpriority(unix.PRIO_PROCESS, thread)
		if err == nil && theirs > max(own-demotion, 1) && strings.HasPrefix(Status(thread, "State"), "R") {
			_ = unix.Setpriority(unix.PRIO_PROCESS, thread, 20-own+demotion)
		}
	}
}

// PreferShortTurns asks that the supervisor's threads, and those that they
// start, get the CPU sooner and for less time. From Linux 6.12 that lets one
// preempt a program that spins while it waits for the supervisor.
func PreferShortTurns() {
	for _, thread := range threads(os.Getpid()) {
		if attr, err := unix.SchedGetAttr(thread, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
			attr.Runtime = uint64(shortTurn)
			_ = unix.SchedSetAttr(thread, attr, 0)
		}
	}
}
