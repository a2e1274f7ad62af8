package supervisor

import (
	"os"
	"os/signal"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// suspendDelay is how long the supervisor goes on after Ctrl-Z.
const suspendDelay = 200 * time.Millisecond

// suspendLate makes the supervisor the last of its job to stop. A pager or a Python prompt catches
// SIGTSTP, tidies the terminal and then stops itself, and needs the supervisor for that. Were
// that stopped already, the program would stop only after `fg`, and stay so.
func suspendLate(done <-chan struct{}) {
	if ignores(os.Getpid(), unix.SIGTSTP) {
		return
	}
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGTSTP, unix.SIGCONT)
	defer signal.Stop(signals)
	var due <-chan time.Time
	var continued time.Time
	for {
		select {
		case <-done:
			return
		case s := <-signals:
			if s == unix.SIGCONT {
				due, continued = nil, time.Now()
			} else if due == nil && time.Since(continued) > 10*time.Millisecond { // Go does not keep the order of signals that come together
				due = time.After(suspendDelay)
			}
		case <-due:
			suspend()
			due, continued = nil, time.Now()
		}
	}
}

// suspend takes the default action of SIGTSTP, which package signal cannot bring back.
func suspend() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var action [4]uint64 // struct sigaction, with SIG_DFL
	swap := func() {
		next := action
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP), uintptr(unsafe.Pointer(&next)), uintptr(unsafe.Pointer(&action)), 8, 0, 0)
	}
	swap()
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGTSTP)
	swap()
}
