package supervisor

import (
	"cmp"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pathCall is a call on a file, whichever system call it came as.
type pathCall struct {
	answer  func(*Call, Handler, Node, pathCall) (int, error)
	dir     int
	path    uint64
	flags   int
	buffer  uint64
	operand int // a size, a mode or a mask
}

type arguments = [6]uint64

func fd(arg uint64) int { return int(int32(arg)) }

// pathCalls has the calls of every architecture; init adds the older ones of some.
var pathCalls = map[int32]func(a arguments) pathCall{
	unix.SYS_OPENAT:     func(a arguments) pathCall { return pathCall{open, fd(a[0]), a[1], int(a[2]), 0, 0} },
	unix.SYS_FSTAT:      func(a arguments) pathCall { return pathCall{stat, fd(a[0]), 0, unix.AT_EMPTY_PATH, a[1], 0} },
	unix.SYS_NEWFSTATAT: func(a arguments) pathCall { return pathCall{stat, fd(a[0]), a[1], int(a[3]), a[2], 0} },
	unix.SYS_STATX:      func(a arguments) pathCall { return pathCall{statx, fd(a[0]), a[1], int(a[2]), a[4], int(a[3])} },
	unix.SYS_FACCESSAT:  func(a arguments) pathCall { return pathCall{access, fd(a[0]), a[1], 0, 0, int(a[2])} },
	unix.SYS_FACCESSAT2: func(a arguments) pathCall { return pathCall{access, fd(a[0]), a[1], 0, 0, int(a[2])} },
	unix.SYS_READLINKAT: func(a arguments) pathCall { return pathCall{readlink, fd(a[0]), a[1], 0, a[2], fd(a[3])} },
}

func (c *Call) answerPathCall(h Handler) {
	call := pathCalls[c.number](c.args)
	var path string
	if call.path != 0 {
		var err error
		if path, err = c.Memory().String(call.path); err != nil {
			c.Continue()
			return
		}
	}
	var node Node
	var ours bool
	switch {
	case strings.HasPrefix(path, "/"):
		node, ours = h.Resolve(path)
	case path == "" && call.buffer != 0 && call.flags&unix.AT_EMPTY_PATH != 0:
		if device := h.DeviceOf(c, call.dir); device != 0 {
			node, ours, call.flags = Node{Path: c.Descriptor(call.dir), Device: device}, true, 0
		}
	}
	if !ours {
		c.Continue()
		return
	}
	c.Return(call.answer(c, h, node, call))
}

func open(c *Call, h Handler, n Node, call pathCall) (int, error) {
	// A descriptor opened with O_PATH cannot be handed over.
	f, err := h.Open(c, n, call.flags&^unix.O_PATH)
	if err != nil {
		return 0, err
	}
	return c.Install(f, call.flags&unix.O_CLOEXEC != 0)
}

func stat(c *Call, _ Handler, n Node, call pathCall) (int, error) {
	var s unix.Stat_t
	if err := unix.Fstatat(unix.AT_FDCWD, n.Path, &s, call.flags&unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return 0, err
	}
	if n.Device != 0 && s.Mode&unix.S_IFMT == unix.S_IFREG {
		s.Mode, s.Rdev, s.Size, s.Blocks = unix.S_IFCHR|0o666, n.Device, 0, 0
	}
	return 0, writeStruct(c, call.buffer, &s)
}

func statx(c *Call, _ Handler, n Node, call pathCall) (int, error) {
	var s unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, n.Path, call.flags&unix.AT_SYMLINK_NOFOLLOW, call.operand, &s); err != nil {
		return 0, err
	}
	if n.Device != 0 && s.Mode&unix.S_IFMT == unix.S_IFREG {
		s.Mode, s.Rdev_major, s.Rdev_minor, s.Size, s.Blocks = unix.S_IFCHR|0o666, unix.Major(n.Device), unix.Minor(n.Device), 0, 0
	}
	return 0, writeStruct(c, call.buffer, &s)
}

// writeStruct is for structs that have the kernel's layout and hold no pointers.
func writeStruct[T any](c *Call, address uint64, s *T) error {
	_, err := c.Memory().WriteAt(unsafe.Slice((*byte)(unsafe.Pointer(s)), unsafe.Sizeof(*s)), int64(address))
	return err
}

func access(_ *Call, _ Handler, n Node, call pathCall) (int, error) {
	return 0, unix.Access(n.Path, uint32(call.operand))
}

func readlink(c *Call, _ Handler, n Node, call pathCall) (int, error) {
	target, err := os.Readlink(n.Path)
	if err != nil {
		return 0, err
	}
	target = cmp.Or(n.Link, target)
	if call.operand <= 0 {
		return 0, unix.EINVAL
	}
	return c.Memory().WriteAt([]byte(target[:min(len(target), call.operand)]), int64(call.buffer))
}
