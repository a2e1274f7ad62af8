package supervisor

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Offsets in struct linux_dirent64.
const (
	entryNext   = 8 // the position of the entry after
	entryLength = 16
	entryType   = 18
	entryName   = 19
)

// list answers getdents64 for a folder in which the handler has entries. It reads the folder through a
// descriptor of its own, which then replaces the caller's, as that is how to move the caller's position.
// The handler's entries come with the first of the host's, and hide those of the same names.
func list(c *Call, h Handler, n Node, call pathCall) (int, error) {
	// A folder on the way to the handler's files needs adding only if the host lacks it.
	entries := slices.DeleteFunc(slices.Clone(h.Entries(n.name)), func(name string) bool {
		return !isHandlers(h, filepath.Join(n.name, name)) && !isMissing(n.Path+"/"+name)
	})
	if len(entries) == 0 {
		c.Continue()
		return 0, errAnswered
	}
	position, err := Position(c.Thread(), call.dir)
	flags, _ := strconv.ParseInt(descriptorField(c.Thread(), call.dir, "flags"), 8, 64)
	if err != nil || flags&unix.O_PATH != 0 {
		return 0, unix.EBADF
	}
	f, err := os.OpenFile(n.Path, unix.O_DIRECTORY, 0)
	if err != nil {
		return 0, err
	}
	defer func() { _ = f.Close() }()
	var added []byte
	if position == 0 {
		added = encodeEntries(h, n.name, entries)
	}
	room := min(call.operand, 64<<10) - len(added)
	if room <= 0 {
		return 0, unix.EINVAL
	}
	data, err := readEntries(int(f.Fd()), position, room, entries)
	if err != nil {
		return 0, err
	}
	next, _ := unix.Seek(int(f.Fd()), 0, unix.SEEK_CUR)
	for rest := added; len(rest) > 0; rest = rest[binary.LittleEndian.Uint16(rest[entryLength:]):] {
		binary.LittleEndian.PutUint64(rest[entryNext:], uint64(next))
	}
	data = append(data, added...)
	if _, err := c.Memory().WriteAt(data, int64(call.buffer)); err != nil {
		return 0, err
	}
	_, err = c.addDescriptor(f, unix.SECCOMP_ADDFD_FLAG_SETFD, call.dir, flags&unix.O_CLOEXEC != 0)
	return len(data), err
}

// readEntries reads from a position in a folder, leaving out some names. It gives nothing only at the end.
func readEntries(dir int, position int64, room int, hidden []string) (kept []byte, err error) {
	if _, err := unix.Seek(dir, position, unix.SEEK_SET); err != nil {
		return nil, err
	}
	for buffer := make([]byte, room); len(kept) == 0; {
		n, err := unix.Getdents(dir, buffer)
		if n <= 0 {
			return nil, err
		}
		for rest := buffer[:n]; len(rest) > 0; {
			entry := rest[:binary.LittleEndian.Uint16(rest[entryLength:])]
			name, _, _ := bytes.Cut(entry[entryName:], []byte{0})
			if rest = rest[len(entry):]; !slices.Contains(hidden, string(name)) {
				kept = append(kept, entry...)
			}
		}
	}
	return kept, nil
}

func encodeEntries(h Handler, dir string, names []string) (data []byte) {
	for _, name := range names {
		path := filepath.Join(dir, name)
		n, ours := h.Resolve(path)
		if !ours {
			n.Path = h.StandIn(path)
		}
		var s unix.Stat_t
		if unix.Lstat(n.Path, &s) != nil {
			continue
		}
		entry := make([]byte, (entryName+len(name)+1+7)&^7)
		binary.LittleEndian.PutUint64(entry, s.Ino)
		binary.LittleEndian.PutUint16(entry[entryLength:], uint16(len(entry)))
		if entry[entryType] = byte(s.Mode >> 12); n.Device != 0 { // the type is the top of the mode
			entry[entryType] = unix.DT_CHR
		}
		copy(entry[entryName:], name)
		data = append(data, entry...)
	}
	return data
}
