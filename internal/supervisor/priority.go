package supervisor

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// The functions here only tune the scheduler, so they ignore failure.

const (
	demotion  = 12 // steps of niceness: a fifteenth of the weight
	shortTurn = 300 * time.Microsecond
)

// Demoted is a set of threads whose priority has been lowered, with the niceness that each had.
type Demoted map[int]int

// Add demotes the threads of a process that are running now. It does nothing if
// other work is waiting for the CPUs too, as that would starve them.
func (d Demoted) Add(pid int) {
	var running []int
	for _, thread := range threads(pid) {
		if _, done := d[thread]; !done && isRunning(thread) {
			running = append(running, thread)
		}
	}
	own, err := niceness(0)
	if err != nil || len(running) == 0 || runnable() > runtime.NumCPU()+len(running)+2 {
		return
	}
	for _, thread := range running {
		if before, err := niceness(thread); err == nil && before < own+demotion {
			d[thread] = before
			_ = unix.Setpriority(unix.PRIO_PROCESS, thread, own+demotion)
		}
	}
}

// Restore undoes the demotions, where RLIMIT_NICE or privilege allows it, and empties the set.
func (d Demoted) Restore() {
	for thread, before := range d {
		_ = unix.Setpriority(unix.PRIO_PROCESS, thread, before)
	}
	clear(d)
}

func isRunning(thread int) bool { return strings.HasPrefix(Status(thread, "State"), "R") }

func niceness(thread int) (int, error) {
	raw, err := unix.Getpriority(unix.PRIO_PROCESS, thread)
	return 20 - raw, err
}

// runnable is how many threads of the whole host want a CPU.
func runnable() (n int) {
	text, _ := os.ReadFile("/proc/loadavg")
	var average float64
	_, _ = fmt.Sscanf(string(text), "%f %f %f %d/", &average, &average, &average, &n)
	return n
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
