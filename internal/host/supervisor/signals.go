package supervisor

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Until the supervisor has received a call, Linux lets a signal interrupt it, and if the
// handler lacks SA_RESTART the call fails with EINTR. No program expects that of stat.
// Adding the flag would change what read does, and what sigaction reports; a wrapper for
// handlers cannot reach static programs; and a mount namespace, which would spare the
// trap, is lost to any container that the program enters. So a process is traced from
// when it installs such a handler until it runs another program, and as each signal
// is delivered, an interrupted call is marked to be made again.

// Results of system calls that only the kernel and tracers see.
const (
	restartIfAsked           unix.Errno = 512 // ERESTARTSYS: EINTR if a handler runs that lacks SA_RESTART
	restartAlways            unix.Errno = 513 // ERESTARTNOINTR
	restartUnlessHandlerRuns unix.Errno = 514 // ERESTARTNOHAND
)

// crashSignals are those that a thread brings on itself, and so not while it waits in a call.
// Many libraries catch them to print a backtrace, which is no reason to trace a process.
var crashSignals = []unix.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGFPE, unix.SIGILL, unix.SIGTRAP, unix.SIGSYS, unix.SIGABRT}

// received notes a call, and reports whether its thread is traced.
func (t *tracer) received(c *Call) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.threads[c.Thread()]
	if e == nil {
		return false
	}
	if !e.wait.again && slices.Contains(timedWaits, c.number) {
		e.wait.deadline = time.Now().Add(time.Duration(int32(c.args[3])) * time.Millisecond)
	}
	e.last, e.wait.again = c.notification, false
	return !e.borrowed
}

// sigaction lets an untraced thread install a handler, once its process is traced if need be.
func (t *tracer) sigaction(c *Call) {
	const ignore, restart = 1, 0x10000000
	le, action := binary.LittleEndian, make([]byte, 16) // the handler and the flags
	_, err := c.Memory().ReadAt(action, int64(c.args[1]))
	if err != nil || t.off || le.Uint64(action) <= ignore || le.Uint64(action[8:])&restart != 0 || slices.Contains(crashSignals, unix.Signal(c.args[0])) {
		c.Continue()
		return
	}
	t.do(func() {
		defer c.Continue()
		if t.seizeProcess(c.Thread()) > 1 {
			// A thread that was being made just then is neither traced from birth nor listed yet.
			time.AfterFunc(20*time.Millisecond, func() {
				t.do(func() {
					if e := t.threads[c.Thread()]; e != nil && !e.borrowed {
						t.seizeProcess(e.id)
					}
				})
			})
		}
	})
}

// seizeProcess traces all the threads of the process that has this one, and counts them.
func (t *tracer) seizeProcess(thread int) int {
	all := threads(thread)
	for _, id := range all {
		if e := t.threads[id]; e != nil {
			e.borrowed = false
		} else if !t.isLent(id) {
			if err := t.seize(id); err != nil && id == thread && Status(id, "TracerPid") == "0" && !isDead(id) {
				t.failure = fmt.Errorf("cannot trace %s (%w), so a signal may make its calls on files fail with EINTR; allow ptrace in the container's seccomp profile", Status(id, "Name"), err)
			}
		}
	}
	return len(all)
}

// signalled is called as a signal is delivered to a thread.
func (t *tracer) signalled(e *tracee, signal unix.Signal) {
	r := e.registers()
	number, args, result := r.call()
	switch {
	case result == restartIfAsked && isTrapped(number, args, t.ioctlTypes) && !e.waitedForFIFO(number, args):
		e.atHandler = r.restartAfterHandler(signal)
	case result == unix.EINTR && ignores(e.id, signal):
		t.wokenInVain(e)
	default:
		e.wait.again = e.wait.again && !catches(e.id, signal)
	}
}

// waitedForFIFO reports whether an interrupted call had gone on to the kernel, to open a
// named pipe and wait for its other end. Linux lets a signal end that wait.
func (e *tracee) waitedForFIFO(number int32, args arguments) bool {
	if pathCalls[number] == nil || e.last.number != number || e.last.args != args {
		return false
	}
	c := &Call{notification: e.last}
	call := pathCalls[number](args)
	if !call.opens || !c.readArguments(&call) || call.flags&(unix.O_NONBLOCK|unix.O_PATH|unix.O_RDWR) != 0 {
		return false
	}
	// An unnamed pipe, as in /dev/stdout, never waits. It is reached by a link of /proc, which this does not follow.
	start, how := c.place(call.dir), unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if isAbsolute(call.name) {
		start, how.Resolve = c.root(), how.Resolve|unix.RESOLVE_IN_ROOT
	}
	dir, err := unix.Open(start, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(dir) }()
	file, err := unix.Openat2(dir, call.name, &how)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(file) }()
	var s unix.Stat_t
	return unix.Fstat(file, &s) == nil && s.Mode&unix.S_IFMT == unix.S_IFIFO
}

// timedWait is a thread's latest epoll_wait with a timeout. The filter traps those only so that their start is known.
type timedWait struct {
	deadline time.Time
	again    bool // the next such call is this one, restarted
}

// wokenInVain hides a side effect of tracing: a signal wakes a traced thread even if it is ignored,
// and the few calls that Linux never restarts, such as epoll_wait and sigwaitinfo, fail with EINTR.
// A restarted call begins its timeout anew, which would upset an event loop, so epoll_wait is ended on time.
func (t *tracer) wokenInVain(e *tracee) {
	r := e.registers()
	number, args, result := r.call()
	if result != unix.EINTR || number == unix.SYS_CLOSE { // which has closed the descriptor all the same
		return
	}
	if !slices.Contains(timedWaits, number) || e.last.number != number || e.last.args != args {
		r.setResult(restartUnlessHandlerRuns)
		return
	}
	deadline := e.wait.deadline
	if time.Now().After(deadline) {
		r.setResult(0)
		return
	}
	r.setResult(restartUnlessHandlerRuns)
	e.wait.again = true
	t.wakeAt(e, deadline)
}

// wakeAt interrupts a restarted wait when its time is up, if the thread is still in it.
func (t *tracer) wakeAt(e *tracee, deadline time.Time) {
	time.AfterFunc(max(time.Until(deadline), time.Millisecond), func() {
		t.do(func() {
			switch {
			case t.threads[e.id] != e || e.wait.deadline != deadline:
			case e.wait.again: // it has yet to come back to the call
				t.wakeAt(e, deadline)
			default:
				_ = ptrace(unix.PTRACE_INTERRUPT, e.id, 0)
			}
		})
	})
}
