package supervisor

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pathCall is a call on a file, whichever system call it came as.
type pathCall struct {
	answer  func(*Call, Handler, Node, pathCall) (int, error)
	dir     int
	path    uint64 // an address; zero if dir is the file
	flags   int    // those of open if opens is set, and otherwise the AT_ flags
	buffer  uint64
	operand int // a size, a mode or a mask
	opens   bool
	byName  bool   // it has no path, but the answer depends on where dir is
	how     uint64 // the address of openat2's struct

	// readArguments fills these in.
	name    string
	resolve uint64
}

// follows says whether the call means the target of a link that ends its path.
func (p pathCall) follows() bool {
	if p.opens { // a descriptor for a link itself cannot be handed over
		return p.flags&(unix.O_NOFOLLOW|unix.O_PATH) != unix.O_NOFOLLOW
	}
	return p.flags&noFollow == 0
}

// errAnswered is from an answer that has ended the call itself, or will.
var errAnswered = errors.New("answered")

type arguments = [6]uint64

func fd(arg uint64) int { return int(int32(arg)) }

const cwd, noFollow = unix.AT_FDCWD, unix.AT_SYMLINK_NOFOLLOW

// pathCalls has the calls of every architecture; init adds the older ones of some.
var pathCalls = map[int32]func(a arguments) pathCall{
	unix.SYS_OPENAT: func(a arguments) pathCall {
		return pathCall{answer: open, opens: true, dir: fd(a[0]), path: a[1], flags: int(a[2])}
	},
	unix.SYS_OPENAT2: func(a arguments) pathCall {
		return pathCall{answer: open, opens: true, dir: fd(a[0]), path: a[1], how: a[2], operand: int(a[3])}
	},
	unix.SYS_FSTAT: func(a arguments) pathCall {
		return pathCall{answer: stat, dir: fd(a[0]), flags: unix.AT_EMPTY_PATH, buffer: a[1]}
	},
	unix.SYS_NEWFSTATAT: func(a arguments) pathCall {
		return pathCall{answer: stat, dir: fd(a[0]), path: a[1], flags: int(a[3]), buffer: a[2]}
	},
	unix.SYS_STATX: func(a arguments) pathCall {
		return pathCall{answer: statx, dir: fd(a[0]), path: a[1], flags: int(a[2]), buffer: a[4], operand: int(a[3])}
	},
	unix.SYS_FACCESSAT: func(a arguments) pathCall {
		return pathCall{answer: access, dir: fd(a[0]), path: a[1], operand: int(a[2])}
	},
	unix.SYS_FACCESSAT2: func(a arguments) pathCall {
		return pathCall{answer: access, dir: fd(a[0]), path: a[1], flags: int(a[3]), operand: int(a[2])}
	},
	unix.SYS_READLINKAT: func(a arguments) pathCall {
		return pathCall{answer: readlink, dir: fd(a[0]), path: a[1], flags: noFollow, buffer: a[2], operand: fd(a[3])}
	},
	unix.SYS_GETDENTS64: func(a arguments) pathCall {
		return pathCall{answer: list, dir: fd(a[0]), buffer: a[1], operand: int(uint32(a[2]))}
	},
	unix.SYS_GETCWD: func(a arguments) pathCall {
		return pathCall{answer: getcwd, byName: true, dir: cwd, buffer: a[0], operand: int(min(a[1], unix.PathMax))}
	},
	unix.SYS_CHDIR:   func(a arguments) pathCall { return pathCall{answer: chdir, dir: cwd, path: a[0]} },
	unix.SYS_STATFS:  func(a arguments) pathCall { return pathCall{answer: statfs, dir: cwd, path: a[0], buffer: a[1]} },
	unix.SYS_FSTATFS: func(a arguments) pathCall { return pathCall{answer: statfs, byName: true, dir: fd(a[0]), buffer: a[1]} },

	unix.SYS_GETXATTR:  func(a arguments) pathCall { return pathCall{answer: getxattr, dir: cwd, path: a[0]} },
	unix.SYS_LGETXATTR: func(a arguments) pathCall { return pathCall{answer: getxattr, dir: cwd, path: a[0], flags: noFollow} },
	unix.SYS_GETXATTRAT: func(a arguments) pathCall {
		return pathCall{answer: getxattr, dir: fd(a[0]), path: a[1], flags: int(a[2])}
	},
	unix.SYS_LISTXATTR:  func(a arguments) pathCall { return pathCall{answer: access, dir: cwd, path: a[0]} },
	unix.SYS_LLISTXATTR: func(a arguments) pathCall { return pathCall{answer: access, dir: cwd, path: a[0], flags: noFollow} },
	unix.SYS_LISTXATTRAT: func(a arguments) pathCall {
		return pathCall{answer: access, dir: fd(a[0]), path: a[1], flags: int(a[2])}
	},
}

func (c *Call) answerPathCall(h Handler) {
	call := pathCalls[c.number](c.args)
	if !c.readArguments(&call) {
		c.Continue()
		return
	}
	node, ours, err := c.lookUp(h, call)
	if !ours {
		c.Continue()
		return
	}
	if call.name == "" {
		call.flags = 0 // the node is a link of /proc, which is to be followed
	}
	value := 0
	if err == nil {
		value, err = call.answer(c, h, node, call)
	}
	if !errors.Is(err, errAnswered) {
		c.Return(value, err)
	}
}

func open(c *Call, h Handler, n Node, call pathCall) (int, error) {
	var s unix.Stat_t
	if exists := unix.Lstat(n.Path, &s) == nil; exists && call.flags&(unix.O_CREAT|unix.O_EXCL) == unix.O_CREAT|unix.O_EXCL {
		return 0, unix.EEXIST
	} else if exists && !call.follows() && s.Mode&unix.S_IFMT == unix.S_IFLNK {
		return 0, unix.ELOOP
	}
	if call.flags&unix.O_PATH != 0 { // such a descriptor cannot be handed over
		call.flags &= unix.O_DIRECTORY | unix.O_CLOEXEC
	}
	f, err := c.open(h, n, call.flags)
	if err != nil {
		return 0, err
	}
	return c.Install(f, call.flags&unix.O_CLOEXEC != 0)
}

func (c *Call) open(h Handler, n Node, flags int) (*os.File, error) {
	if n.Device != 0 && flags&unix.O_DIRECTORY != 0 {
		return nil, unix.ENOTDIR
	}
	if !n.theirs {
		return h.Open(c, n, flags)
	}
	// The supervisor must not wait for a FIFO, gain a terminal, or make a file with its own umask.
	fd, err := unix.Open(n.Path, flags&^unix.O_CREAT|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(fd, flags&unix.O_NONBLOCK != 0) // it cannot fail on a good descriptor
	return os.NewFile(uintptr(fd), n.Path), nil
}

func stat(c *Call, _ Handler, n Node, call pathCall) (int, error) {
	var s unix.Stat_t
	if err := unix.Fstatat(unix.AT_FDCWD, n.Path, &s, call.flags&noFollow); err != nil {
		return 0, err
	}
	if n.Device != 0 && s.Mode&unix.S_IFMT == unix.S_IFREG {
		s.Mode, s.Rdev, s.Size, s.Blocks = unix.S_IFCHR|0o666, n.Device, 0, 0
	}
	return 0, writeStruct(c, call.buffer, &s)
}

func statx(c *Call, _ Handler, n Node, call pathCall) (int, error) {
	var s unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, n.Path, call.flags&noFollow, call.operand, &s); err != nil {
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

// access also answers listxattr, for which zero means that the file has no attributes.
func access(_ *Call, _ Handler, n Node, call pathCall) (int, error) {
	if n.Device != 0 && call.operand&unix.X_OK == 0 {
		call.operand = unix.F_OK // anyone may read and write it
	}
	return 0, unix.Faccessat(cwd, n.Path, uint32(call.operand), call.flags&noFollow)
}

func getxattr(c *Call, h Handler, n Node, call pathCall) (int, error) {
	_, err := access(c, h, n, call)
	return 0, cmp.Or(err, error(unix.ENODATA))
}

// statfs describes the file system that the handler's file would be on: that of its top folder, such as /sys.
func statfs(c *Call, _ Handler, n Node, call pathCall) (int, error) {
	var s unix.Statfs_t
	if err := unix.Statfs(n.Path, &s); err != nil {
		return 0, err
	}
	if top, _, _ := strings.Cut(n.name[1:], "/"); !n.theirs {
		_ = unix.Statfs(c.root()+"/"+top, &s) // if there is no such folder, the real file's is as good as any
	}
	return 0, writeStruct(c, call.buffer, &s)
}

func getcwd(c *Call, _ Handler, n Node, call pathCall) (int, error) {
	if len(n.name) >= call.operand {
		return 0, unix.ERANGE
	}
	return c.Memory().WriteAt([]byte(n.name+"\x00"), int64(call.buffer))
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
