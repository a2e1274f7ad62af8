package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Status reads a field of /proc/ID/status. It is empty if the thread is gone.
func Status(id int, field string) string { return procField(fmt.Sprintf("/proc/%d/status", id), field) }

func procField(path, field string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, field+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func numbered(dir string) []int {
	entries, _ := os.ReadDir(dir)
	var numbers []int
	for _, e := range entries {
		if n, err := strconv.Atoi(e.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func threads(pid int) []int { return numbered(fmt.Sprintf("/proc/%d/task", pid)) }

// ProcessID is the ID of the caller's process, or zero if it has died.
func (c *Call) ProcessID() int {
	pid, _ := strconv.Atoi(Status(c.Thread(), "Tgid"))
	return pid
}

// Relations gives the process that a thread belongs to, and the thread that traces it. Either is zero if there is none.
func Relations(thread int) (pid, tracer int) {
	pid, _ = strconv.Atoi(Status(thread, "Tgid"))
	tracer, _ = strconv.Atoi(Status(thread, "TracerPid"))
	return pid, tracer
}

// Descriptor is a path by which the supervisor can reach a descriptor of a thread or process.
func Descriptor(id, fd int) string { return fmt.Sprintf("/proc/%d/fd/%d", id, fd) }

// FindDescriptor gives the first of a process's descriptors whose path passes a test.
func FindDescriptor(pid int, is func(path string) bool) (int, bool) {
	for _, fd := range numbered(fmt.Sprintf("/proc/%d/fd", pid)) {
		if is(Descriptor(pid, fd)) {
			return fd, true
		}
	}
	return 0, false
}

// Position is the file offset of a descriptor of a thread or process.
func Position(id, fd int) (int64, error) {
	return strconv.ParseInt(descriptorField(id, fd, "pos"), 10, 64)
}

func descriptorField(id, fd int, field string) string {
	return procField(fmt.Sprintf("/proc/%d/fdinfo/%d", id, fd), field)
}

func isDead(id int) bool { return strings.IndexAny(Status(id, "State")+"X", "ZX") == 0 }

func inSet(id int, field string, s unix.Signal) bool {
	mask, _ := strconv.ParseUint(Status(id, field), 16, 64)
	return mask>>(s-1)&1 != 0
}

func catches(id int, s unix.Signal) bool { return inSet(id, "SigCgt", s) }

// ignores reports whether a signal would do nothing to a process, because it has said so or by default.
func ignores(id int, s unix.Signal) bool {
	harmless := s == unix.SIGCHLD || s == unix.SIGURG || s == unix.SIGWINCH || s == unix.SIGCONT
	return inSet(id, "SigIgn", s) || harmless && !catches(id, s)
}

// Image is one process running one executable.
type Image struct {
	PID    int
	handle *os.File // a pidfd
	memory *os.File // bound to the address space that the process had when it was opened
}

// OpenImage begins to watch a process.
func OpenImage(pid int) (*Image, error) {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return nil, err
	}
	fd, err := unix.PidfdOpen(pid, 0)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		return nil, errors.Join(err, memory.Close())
	}
	return &Image{pid, os.NewFile(uintptr(fd), "pidfd"), memory}, nil
}

// Has reports whether a thread belongs to the process.
func (i *Image) Has(thread int) bool { return !errors.Is(unix.Tgkill(i.PID, thread, 0), unix.ESRCH) }

// Live reports whether the process has neither ended nor run another executable.
func (i *Image) Live() bool {
	// Address zero gives an I/O error while the address space exists, and nothing after.
	_, err := i.memory.ReadAt(make([]byte, 1), 0)
	return !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrClosed)
}

// Ending reports whether the process has begun to exit, so that its memory can no longer be read.
func (i *Image) Ending() bool {
	_, err := Memory(i.PID).ReadAt(make([]byte, 1), 0)
	return errors.Is(err, unix.ESRCH) || !i.Live()
}

// Wait returns when the process ends, or Close is called.
func (i *Image) Wait() {
	if conn, err := i.handle.SyscallConn(); err == nil {
		_ = conn.Read(func(fd uintptr) bool {
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return err == nil && n > 0
		})
	}
}

// Signal sends a signal to the process, if it is still there.
func (i *Image) Signal(s unix.Signal) {
	if conn, err := i.handle.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), s, nil, 0) })
	}
}

// Descriptor gives a copy of one of the process's descriptors.
func (i *Image) Descriptor(fd int) (f *os.File, err error) {
	conn, err := i.handle.SyscallConn()
	if err != nil {
		return nil, err
	}
	failure := conn.Control(func(handle uintptr) { fd, err = unix.PidfdGetfd(int(handle), fd, 0) })
	if err = errors.Join(err, failure); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "descriptor"), nil
}

// Forced opens the process's memory as a debugger does, so that pages can be used whatever their protection.
func (i *Image) Forced() (*os.File, error) {
	return os.OpenFile(fmt.Sprintf("/proc/%d/mem", i.PID), os.O_RDWR, 0)
}

// Close stops watching.
func (i *Image) Close() {
	_ = i.handle.Close()
	_ = i.memory.Close()
}
