package supervisor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func isAbsolute(path string) bool { return strings.HasPrefix(path, "/") }

// root is a path by which the supervisor can reach the caller's root folder.
func (c *Call) root() string { return fmt.Sprintf("/proc/%d/root", c.thread) }

// place is Descriptor for a number that may be AT_FDCWD.
func (c *Call) place(fd int) string {
	if fd == unix.AT_FDCWD {
		return fmt.Sprintf("/proc/%d/cwd", c.thread)
	}
	return c.Descriptor(fd)
}

// nameOf gives the path by which the caller knows an open file or its own folder, and
// whether that file is the handler's. The path is empty if there is none, as for a pipe.
func (c *Call) nameOf(h Handler, fd int) (path string, ours bool) {
	file, _ := os.Readlink(c.place(fd))
	if !isAbsolute(file) {
		return "", false
	}
	// A stand-in for a folder that the host has was reached by its real path, as by `find /tmp`.
	if path, ours = h.NameOf(file); ours && !isHandlers(h, path) && !isMissing(c.root()+path) {
		return file, false
	}
	return path, ours
}

func isHandlers(h Handler, path string) bool {
	_, ours := h.Resolve(path)
	return ours
}

func isMissing(file string) bool { return errors.Is(unix.Access(file, unix.F_OK), unix.ENOENT) }

// readArguments fetches what a call has in the caller's memory. If it cannot, the kernel will say why.
func (c *Call) readArguments(call *pathCall) bool {
	if call.how != 0 {
		le, how := binary.LittleEndian, make([]byte, unix.SizeofOpenHow)
		if _, err := c.Memory().ReadAt(how, int64(call.how)); err != nil || call.operand < len(how) {
			return false
		}
		call.flags, call.resolve = int(le.Uint64(how)), le.Uint64(how[16:])
	}
	var err error
	if call.path != 0 {
		call.name, err = c.Memory().String(call.path)
	}
	return err == nil
}

// lookUp finds the file that a call means. If ours is false, the kernel will find the same by itself.
func (c *Call) lookUp(h Handler, call pathCall) (n Node, ours bool, err error) {
	if call.name == "" {
		return c.lookUpDescriptor(h, call)
	}
	dir, path := c.throughProc(call.dir, call.name)
	var base string
	var astray bool // the kernel would go another way, since the path starts among the handler's files
	if inRoot := call.resolve&unix.RESOLVE_IN_ROOT != 0; inRoot || !isAbsolute(path) {
		if !h.MayMean(path) {
			return Node{}, false, nil
		}
		if base, astray = c.nameOf(h, dir); base == "" {
			return Node{}, false, nil
		}
		if inRoot {
			path = filepath.Clean("/" + path)
		}
	}
	written := path
	if base != "" {
		base = strings.TrimSuffix(base, "/") + "/"
		path = base + path
	}
	final, through := h.Follow(path, call.follows())
	if n, ours = h.Resolve(final); !ours {
		switch ours = astray || through; {
		case !ours && len(h.Entries(final)) == 0:
			return Node{}, false, nil
		case ours || base == "":
			n = Node{Path: c.root() + final, theirs: true}
		default:
			n = Node{Path: c.place(dir) + "/" + written, theirs: true}
		}
		if len(h.Entries(final)) > 0 && isMissing(n.Path) {
			n, ours = Node{Path: h.StandIn(final)}, true
		}
	}
	n.name = filepath.Clean(final)
	switch {
	case !ours:
	case call.resolve&unix.RESOLVE_NO_SYMLINKS != 0 && n.name != filepath.Clean(path):
		err = unix.ELOOP
	case call.resolve&unix.RESOLVE_BENEATH != 0 && (base == "" || !strings.HasPrefix(n.name+"/", base)):
		err = unix.EXDEV
	}
	return n, ours, err
}

// throughProc sees through the links of /proc/self to the caller's folder and descriptors.
func (c *Call) throughProc(dir int, path string) (int, string) {
	rest, ok := strings.CutPrefix(path, "/proc/self/")
	if !ok {
		return dir, path
	}
	if below, ok := strings.CutPrefix(rest, "cwd/"); ok {
		return unix.AT_FDCWD, "./" + below
	}
	if link, ok := strings.CutPrefix(rest, "fd/"); ok {
		number, below, isFolder := strings.Cut(link, "/")
		if fd, err := strconv.Atoi(number); err == nil && isFolder {
			return fd, "./" + below
		}
	}
	if rest == "cwd" || strings.HasPrefix(rest, "fd") {
		return dir, fmt.Sprintf("/proc/%d/%s", c.thread, rest)
	}
	return dir, path
}

// lookUpDescriptor is lookUp for a call with no path, such as fstat.
func (c *Call) lookUpDescriptor(h Handler, call pathCall) (n Node, ours bool, _ error) {
	n.Path = c.place(call.dir)
	switch {
	case c.number == unix.SYS_GETDENTS64:
		n.name, _ = c.nameOf(h, call.dir)
		ours = len(h.Entries(n.name)) > 0
	case call.byName && h.MayMean("."):
		n.name, ours = c.nameOf(h, call.dir)
	case !call.opens && call.buffer != 0 && call.flags&unix.AT_EMPTY_PATH != 0:
		n.Device = h.DeviceOf(c, call.dir)
		ours = n.Device != 0
	}
	return n, ours, nil
}
