package supervisor

import (
	"fmt"
	"os"
	"sort"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Mapping is a line of /proc/PID/maps.
type Mapping struct {
	Start, End    uint64
	Protection    uint64 // as mmap takes it
	Shared        bool
	Offset        uint64
	Device, Inode uint64 // zero for memory with no file
	Name          string
}

// Mappings lists those of a process, by address. It is empty if the process has died.
func Mappings(pid int) (all []Mapping) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	for line := range strings.Lines(string(text)) {
		var m Mapping
		var rights string
		var major, minor uint32
		if _, err := fmt.Sscanf(line, "%x-%x %s %x %x:%x %d", &m.Start, &m.End, &rights, &m.Offset, &major, &minor, &m.Inode); err != nil {
			continue
		}
		for i, right := range []uint64{unix.PROT_READ, unix.PROT_WRITE, unix.PROT_EXEC} {
			if rights[i] != '-' {
				m.Protection |= right
			}
		}
		m.Shared, m.Device = rights[3] == 's', unix.Mkdev(major, minor)
		if i := strings.IndexAny(line, "/["); i >= 0 {
			m.Name = strings.TrimSuffix(line[i:], "\n")
		}
		all = append(all, m)
	}
	return all
}

// Layout answers questions about a process's mappings, while they stay as they are.
// Listing them all takes milliseconds in a large process, so it does that only before Linux 6.11, which can be asked for one.
type Layout struct {
	PID  int
	list []Mapping
}

// From gives the mapping that holds an address, or else the next one, if there is any.
func (l *Layout) From(address uint64) (Mapping, bool) {
	if l.list == nil {
		m, err := queryMapping(l.PID, address)
		if err == 0 || err == unix.ENOENT {
			return m, err == 0
		}
		l.list = Mappings(l.PID)
	}
	if i := sort.Search(len(l.list), func(i int) bool { return l.list[i].End > address }); i < len(l.list) {
		return l.list[i], true
	}
	return Mapping{}, false
}

// At gives the mapping that holds an address, if there is any.
func (l *Layout) At(address uint64) (Mapping, bool) {
	m, ok := l.From(address)
	return m, ok && m.Start <= address
}

// queryMapping makes the request PROCMAP_QUERY.
func queryMapping(pid int, address uint64) (Mapping, unix.Errno) {
	const request, orNext, shared = 0xc0686611, 0x10, 8
	maps, err := unix.Open(fmt.Sprintf("/proc/%d/maps", pid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return Mapping{}, unix.ENOENT
	}
	defer func() { _ = unix.Close(maps) }()
	query := struct {
		size, flags, address                  uint64
		start, end, rights, _, offset, inode  uint64
		major, minor, nameSize, buildIDLength uint32
		name                                  *[unix.PathMax]byte
		_                                     uint64
	}{flags: orNext, address: address, nameSize: unix.PathMax, name: new([unix.PathMax]byte)}
	query.size = uint64(unsafe.Sizeof(query))
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(maps), request, uintptr(unsafe.Pointer(&query)))
	return Mapping{
		Start: query.start, End: query.end, Protection: query.rights &^ shared, Shared: query.rights&shared != 0,
		Offset: query.offset, Device: unix.Mkdev(query.major, query.minor), Inode: query.inode, Name: unix.ByteSliceToString(query.name[:]),
	}, errno
}
