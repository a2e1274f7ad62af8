package supervisor

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification is struct seccomp_notif.
type notification struct {
	id        uint64
	thread, _ uint32
	number    int32
	_         uint32
	after     uint64 // the address after the call instruction
	args      [6]uint64
}

// Call is a system call that a thread is waiting in.
type Call struct {
	listener int
	tracer   *tracer
	notification
	interrupt atomic.Pointer[func()] // see OnInterrupt
}

// control makes a request of the listener. arg points to the request's struct.
func control[T any](listener int, request uintptr, arg *T) (int, error) {
	for {
		r, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), request, uintptr(unsafe.Pointer(arg)))
		if errno == 0 {
			return int(r), nil
		}
		if errno != unix.EINTR {
			return 0, errno
		}
	}
}

func serve(listener int, h Handler, t *tracer) {
	for {
		c := &Call{listener: listener, tracer: t}
		_, err := control(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notification)
		switch {
		case errors.Is(err, unix.ENOENT): // the caller has died, or every caller has
			state := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
			if _, err := unix.Poll(state, 0); err == nil && state[0].Revents&unix.POLLHUP != 0 {
				return
			}
		case err != nil:
			_ = unix.Close(listener) // so that calls fail, and do not hang
			return
		default:
			t.calls.add(c)
			c.answer(h)
		}
	}
}

func (c *Call) answer(h Handler) {
	switch traced := c.tracer.received(c); {
	case c.number == unix.SYS_IOCTL:
		h.Ioctl(c, fd(c.args[0]), uint32(c.args[1]), c.args[2])
	case c.number == unix.SYS_RT_SIGACTION && !traced:
		c.tracer.sigaction(c)
	case c.number == unix.SYS_PTRACE:
		c.tracer.stepAside(c, h)
	case remapCalls[c.number] != nil:
		c.whenReady(h, c.Thread(), func() []Change { return remapCalls[c.number](c) }, func() { c.send(0, 0, unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE) })
	case pathCalls[c.number] != nil:
		c.answerPathCall(h)
	default:
		c.Continue()
	}
}

// Thread is the ID of the calling thread.
func (c *Call) Thread() int { return int(c.thread) }

// Address is that of the instruction after the call.
func (c *Call) Address() uint64 { return c.after }

// Memory is the caller's memory.
func (c *Call) Memory() Memory { return Memory(c.thread) }

// Descriptor is a path by which the supervisor can reach one of the caller's descriptors.
func (c *Call) Descriptor(fd int) string { return Descriptor(c.Thread(), fd) }

// Waiting reports whether the thread still waits for the answer.
func (c *Call) Waiting() bool {
	_, err := control(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id)
	return err == nil
}

// Continue lets the kernel carry out the call.
func (c *Call) Continue() { c.respond(0, 0, unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE) }

// Return ends the call with a value, or with the errno in err. Other errors become EIO.
func (c *Call) Return(value int, err error) {
	if err == nil {
		c.respond(int64(value), 0, 0)
		return
	}
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		errno = unix.EIO
	}
	c.respond(0, -int32(errno), 0)
}

func (c *Call) respond(value int64, errno int32, flags uint32) {
	thawed.RLock()
	defer thawed.RUnlock()
	c.send(value, errno, flags)
}

// send is respond for a caller that has locked thawed.
func (c *Call) send(value int64, errno int32, flags uint32) {
	defer c.tracer.calls.remove(c)
	response := struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}{c.id, value, errno, flags}
	_, _ = control(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &response) // it fails only if nobody waits
}

// Install gives the caller a descriptor for f, and closes f.
func (c *Call) Install(f *os.File, closeOnExec bool) (int, error) {
	defer func() { _ = f.Close() }()
	return c.addDescriptor(f, 0, 0, closeOnExec)
}

func (c *Call) addDescriptor(f *os.File, flags uint32, target int, closeOnExec bool) (int, error) {
	request := struct {
		id                             uint64
		flags, source, target, fdFlags uint32
	}{id: c.id, flags: flags, source: uint32(f.Fd()), target: uint32(target)}
	if closeOnExec {
		request.fdFlags = unix.O_CLOEXEC
	}
	return control(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &request)
}
