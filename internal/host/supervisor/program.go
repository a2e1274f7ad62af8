package supervisor

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// lingerTime is how long descendants may outlive the program. They cannot be
// left running: without a supervisor they could not open a file.
const lingerTime = 2 * time.Second

// Program is a running program and its descendants.
type Program struct {
	pid         int
	bystander   int
	tracer      *tracer
	signals     chan os.Signal
	interrupted atomic.Bool
	status      unix.WaitStatus
	exited      chan struct{} // the program has ended
	gone        chan struct{} // and so has every descendant
}

func newProgram(o Options) *Program {
	p := &Program{bystander: o.Bystander, tracer: newTracer(o), signals: make(chan os.Signal, 16), exited: make(chan struct{}), gone: make(chan struct{})}
	for _, s := range []os.Signal{unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM} {
		if !o.Apart && !signal.Ignored(s) { // the program inherits those that are ignored
			signal.Notify(p.signals, s)
		}
	}
	return p
}

func (p *Program) stopSignals() { signal.Stop(p.signals) }

func (p *Program) reap() {
	defer close(p.gone)
	for exited := false; !exited || p.hasChildren(); {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WALL, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return
		}
		if err == nil {
			p.tracer.changed(pid, status)
		}
		if pid == p.pid && !exited && !status.Stopped() {
			p.status, exited = status, true
			close(p.exited)
		}
	}
}

// hasChildren reports whether any child but the bystander has yet to be reaped.
func (p *Program) hasChildren() bool {
	for _, thread := range threads(os.Getpid()) {
		list, err := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/children", thread))
		if err != nil { // not every kernel has that file
			return len(p.descendants()) > 0
		}
		for child := range strings.FieldsSeq(string(list)) {
			if child != strconv.Itoa(p.bystander) {
				return true
			}
		}
	}
	return false
}

func (p *Program) forwardSignals() {
	for {
		select {
		case <-p.exited:
			return
		case received := <-p.signals:
			s := received.(unix.Signal)
			if s == unix.SIGINT || s == unix.SIGTERM {
				p.interrupted.Store(true)
			}
			// The terminal sends these to the program too, and a handler must not run twice.
			if (s == unix.SIGINT || s == unix.SIGQUIT) && inForeground() && catches(p.pid, s) {
				continue
			}
			_ = unix.Kill(p.pid, s) // it may just have ended
		}
	}
}

func inForeground() bool {
	tty, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(tty) }()
	group, err := unix.IoctlGetUint32(tty, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// Trouble is the last thing that the supervisor could not do for want of ptrace, or nil.
func (p *Program) Trouble() error {
	p.tracer.mu.Lock()
	defer p.tracer.mu.Unlock()
	return p.tracer.failure
}

// Exited is closed when the program has ended.
func (p *Program) Exited() <-chan struct{} { return p.exited }

// Wait waits for the program, and ends what it has left running. It gives the
// exit code as a shell does, and the names of the processes that it had to end.
func (p *Program) Wait() (code int, leftovers []string) {
	defer p.stopSignals()
	<-p.exited
	code = p.status.ExitStatus()
	if p.status.Signaled() {
		code = 128 + int(p.status.Signal())
	}
	if !p.interrupted.Load() && !p.status.Signaled() {
		select {
		case <-p.gone:
			return code, nil
		case <-p.signals:
		case <-time.After(lingerTime):
			for _, pid := range p.descendants() {
				leftovers = append(leftovers, Status(pid, "Name"))
			}
		}
	}
	p.Kill()
	return code, leftovers
}

// Kill ends the program and all its descendants.
func (p *Program) Kill() {
	// Each round reaches those that were forked during the one before.
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); {
		for _, pid := range p.descendants() {
			_ = unix.Kill(pid, unix.SIGKILL) // it may just have ended
		}
		select {
		case <-p.gone:
			return
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// descendants lists all generations at once: on a busy host a parent may take
// long to die, and to leave its children to the supervisor.
func (p *Program) descendants() []int {
	children := map[int][]int{}
	for _, pid := range numbered("/proc") {
		if parent, err := strconv.Atoi(Status(pid, "PPid")); err == nil && pid != p.bystander {
			children[parent] = append(children[parent], pid)
		}
	}
	all := children[os.Getpid()]
	for i := 0; i < len(all); i++ {
		all = append(all, children[all[i]]...)
	}
	return all
}
