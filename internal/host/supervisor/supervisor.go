// Package supervisor starts a program under a seccomp filter and receives the
// file, ioctl and mapping system calls of it and all its descendants, so that a Handler
// can stand in for files and devices. It knows nothing of GPUs.
// It also traces some of them, to hide that their calls wait for it; see signals.go.
//
// It is not a sandbox: calls that the Handler does not claim go on to the kernel.
package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"syscall"

	"golang.org/x/sys/unix"
)

// Handler supplies the files and devices that the programs see. Its methods are
// called one at a time, and every program waits meanwhile.
type Handler interface {
	// Resolve says whether the handler stands in for an absolute path.
	Resolve(path string) (Node, bool)
	// Follow works out where an absolute path leads if it passes through the handler's files, by their
	// links and by "..", and says whether it does. A link at its end is followed only if last is set.
	Follow(path string, last bool) (final string, through bool)
	// MayMean says whether a relative path could lead to the handler's files from any folder that a
	// program has. If not, the supervisor is spared asking which folder that is.
	MayMean(relative string) bool
	// NameOf gives the path by which programs know a real file, and whether that is one of the handler's.
	NameOf(file string) (path string, ours bool)
	// Entries names the handler's files in a folder that also has the host's, and the folders there
	// that lead to such files. It also names devices, of which the real files have the wrong type.
	Entries(dir string) []string
	// StandIn gives a real folder to use for one that has Entries, if the host lacks it.
	StandIn(dir string) string
	// Open opens a node that Resolve gave. The supervisor closes the file.
	Open(c *Call, n Node, flags int) (*os.File, error)
	// DeviceOf gives the device number of a descriptor that Open made, or zero.
	DeviceOf(c *Call, fd int) uint64
	// Ioctl must end c with Return or Continue, now or later.
	Ioctl(c *Call, fd int, request uint32, arg uint64)
	// Remapping comes before changes to the memory of a thread's process, and may be called beside the other methods.
	// If it gives a function, that is called while other calls go on, and Remapping is then called again.
	Remapping(thread int, changes func() []Change) (prepare func())
}

// Node is a file that stands in for another.
type Node struct {
	Path   string // a real file
	Device uint64 // if not zero, it appears as this character device
	Link   string // if not empty, what readlink gives for it

	name   string // its absolute path, for the program
	theirs bool   // it is not the handler's, though the path to it led through one that is
}

// Options say what to run.
type Options struct {
	Args, Env []string
	Handler   Handler
	// IoctlTypes are the type bytes of the ioctl requests that Handler is to get.
	IoctlTypes []byte
	// Bystander, if not zero, is a child that is no part of the program.
	Bystander int
	// Apart keeps signals for softwave, and from its terminal, away from the program.
	Apart bool
	// NoPtrace leaves every process free for a debugger outside the run; see tracer for what is lost.
	NoPtrace bool
}

// ExecError says that the program could not be started.
type ExecError struct {
	Program string
	Err     error
}

func (e *ExecError) Error() string { return fmt.Sprintf("cannot run %s: %v", e.Program, e.Err) }
func (e *ExecError) Unwrap() error { return e.Err }

// NotFound reports whether there is no such program.
func (e *ExecError) NotFound() bool {
	return errors.Is(e.Err, exec.ErrNotFound) || errors.Is(e.Err, os.ErrNotExist)
}

// LookPath finds a program as a shell does. The error is an *ExecError.
func LookPath(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err == nil || errors.Is(err, exec.ErrDot) {
		return path, nil
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	if _, here := os.Stat(program); here == nil && errors.Is(err, exec.ErrNotFound) {
		err = fmt.Errorf("%w; did you mean ./%s?", err, program)
	}
	return "", &ExecError{program, err}
}

// Start starts the program, with softwave's standard streams. A process can
// supervise only one program, and must have no other child but the Bystander.
// GOMAXPROCS must be at least two, because calls are answered while a thread forks.
func Start(o Options) (*Program, error) {
	if runtime.GOMAXPROCS(0) < 2 {
		return nil, errors.New("cannot supervise a program while GOMAXPROCS is 1")
	}
	path, err := LookPath(o.Args[0])
	if err != nil {
		return nil, err
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("cannot adopt orphaned processes: %w", err)
	}
	p, code := newProgram(o), filter(o.IoctlTypes, !o.NoPtrace, findOwnMemory())
	started := make(chan error)
	go func() {
		// The filter binds this thread alone, and the child inherits it. The
		// thread must outlive the child, whose death signal is tied to it.
		runtime.LockOSThread()
		listener, err := installFilter(code)
		if err != nil {
			started <- err
			return
		}
		go serve(listener, o.Handler, p.tracer)
		attr := &syscall.ProcAttr{Env: o.Env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL, Setpgid: o.Apart}}
		// Before its exec the child makes a call that serve must answer, while this
		// thread cannot be stopped. A garbage collection then would stop serve for good.
		percent := debug.SetGCPercent(-1)
		p.pid, err = syscall.ForkExec(path, o.Args, attr)
		debug.SetGCPercent(percent)
		if err != nil {
			started <- &ExecError{o.Args[0], err}
			return
		}
		started <- nil
		<-p.gone
	}()
	if err := <-started; err != nil {
		p.stopSignals()
		return nil, err
	}
	go p.reap()
	go p.forwardSignals()
	if !o.Apart {
		go suspendLate(p.gone)
	}
	return p, nil
}
