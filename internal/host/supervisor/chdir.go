package supervisor

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// errand is a chdir that a thread carries out as fchdir and close, on a descriptor that it has been
// given. A listener can neither change a call's path nor another process's folder.
type errand struct {
	fd     int
	resume uint64 // the address after the instruction that called chdir

	begun  bool
	stops  int // at the entries and exits of the two calls
	saved  *registers
	mask   uint64 // of blocked signals
	result unix.Errno
}

func chdir(c *Call, h Handler, n Node, _ pathCall) (int, error) {
	f, err := c.open(h, n, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return 0, err
	}
	t := c.tracer
	t.do(func() {
		e := t.threads[c.Thread()]
		if e == nil {
			if err := t.seize(c.Thread()); err != nil {
				_ = f.Close()
				t.failure = fmt.Errorf("cannot change to the folder %s: that needs ptrace, which a debugger or the host keeps from softwave (%w); name the files by their whole paths", n.name, err)
				c.Return(0, unix.EPERM)
				return
			}
			e = t.tracee(c.Thread())
			e.borrowed = true
		}
		fd, err := c.Install(f, true)
		if err == nil {
			e.errand = &errand{fd: fd, resume: c.after}
		}
		_ = ptrace(unix.PTRACE_INTERRUPT, e.id, 0) // it stops as the call returns
		c.Return(0, err)
	})
	return 0, errAnswered
}

// runErrand takes the next step, at the stop that chdir asked for or at one in a system call.
func (e *tracee) runErrand(inCall bool) {
	job := e.errand
	switch {
	case !job.begun:
		// Before Linux 5.19, a signal may have taken the thread out of the call, which it will make again.
		if job.begun, job.saved = true, e.registers(); job.resume-job.saved.PC() > callSize {
			e.errand = nil
			return
		}
		job.mask = e.blockSignals(^uint64(0)) // no handler may see the borrowed registers
		job.saved.makeCall(job.resume, unix.SYS_FCHDIR, arguments{uint64(job.fd)})
	case !inCall:
	default:
		switch job.stops++; job.stops {
		case 2:
			job.result = e.registers().result()
			job.saved.makeCall(job.resume, unix.SYS_CLOSE, arguments{uint64(job.fd)})
		case 4:
			job.saved.returnTo(job.resume, job.result)
			e.blockSignals(job.mask)
			e.errand = nil
		}
	}
}

// blockSignals sets a stopped thread's signal mask, and gives the old one.
func (e *tracee) blockSignals(mask uint64) (old uint64) {
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGMASK, uintptr(e.id), 8, uintptr(unsafe.Pointer(&old)), 0, 0)
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SETSIGMASK, uintptr(e.id), 8, uintptr(unsafe.Pointer(&mask)), 0, 0)
	return old
}
