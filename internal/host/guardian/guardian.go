// Package guardian cleans up after a softwave that had no chance to: one that
// got SIGKILL, or crashed. The guardian is a second copy of the executable, in a
// process group of its own, which sleeps until its parent has died.
//
// By then the program's descendants belong to init. They are known by a mark: a
// random soft RLIMIT_LOCKS. Linux has ignored that limit since 2.4, and unlike a
// variable, a descriptor or a session, it is kept by whatever a process starts.
//
// Few packages are imported, so that init runs before the others' do.
package guardian

import (
	"math/rand/v2"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const name = "softwave-guardian"

// Mark tells one run's processes and files from those of any other.
type Mark uint64

// NewMark picks a mark at random.
func NewMark() Mark { return Mark(1<<62 | rand.Uint64()>>2) }

// TempPrefix begins the names in os.TempDir that the run's guardian would remove.
func (m Mark) TempPrefix() string { return "softwave-" + strconv.FormatUint(uint64(m), 36) + "-" }

func init() {
	if len(os.Args) != 2 || os.Args[0] != name {
		return
	}
	if mark, err := strconv.ParseUint(os.Args[1], 10, 64); err == nil && awaitDeath(unix.Stdin) {
		Mark(mark).killProcesses()
		Mark(mark).removeFiles()
	}
	unix.Exit(0)
}

// Guardian is the process that watches this one.
type Guardian struct {
	PID    int
	handle int // a pidfd
}

// Start starts the guardian, and marks this process and all that it starts from now on.
func Start(mark Mark) (*Guardian, error) {
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(self) }()
	g := new(Guardian)
	g.PID, err = syscall.ForkExec("/proc/self/exe", []string{name, strconv.FormatUint(uint64(mark), 10)}, &syscall.ProcAttr{
		Env: []string{"TMPDIR=" + os.TempDir(), "GOMAXPROCS=1"}, Files: []uintptr{uintptr(self)},
		Sys: &syscall.SysProcAttr{Setpgid: true, PidFD: &g.handle},
	})
	if err != nil {
		return nil, err
	}
	// Under a hard limit this fails, and only the files are looked after.
	_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(mark), Max: unix.RLIM_INFINITY})
	return g, nil
}

// Dismiss ends the guardian, once there is nothing left to clean up.
func (g *Guardian) Dismiss() {
	// These fail only if it has ended already.
	_ = unix.PidfdSendSignal(g.handle, unix.SIGKILL, nil, 0)
	_ = unix.Waitid(unix.P_PIDFD, g.handle, nil, unix.WEXITED, nil)
	_ = unix.Close(g.handle)
}
