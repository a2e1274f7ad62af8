package hsaruntime

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

const (
	maxLoaded     = 1 << 16
	maxObjectSize = 2 << 30
)

// linkMap is the list of loaded code objects that a process's HSA runtime keeps for
// debuggers, in _amdgpu_r_debug. Each object's name says where its file is.
type linkMap struct {
	pid   int
	debug uint64 // the address of _amdgpu_r_debug, once it is known
}

// entries gives each object's base, and the address of its name.
func (l *linkMap) entries(yield func(base, name uint64) bool) {
	if l.debug == 0 {
		l.debug = runtimeSymbol(l.pid, "_amdgpu_r_debug")
	}
	words := func(address uint64) (w [4]uint64) {
		_ = binary.Read(io.NewSectionReader(supervisor.Memory(l.pid), int64(address), 32), binary.LittleEndian, &w) // zero ends the list
		return w
	}
	for at, n := words(l.debug)[1], 0; at != 0 && n < maxLoaded; n++ {
		entry := words(at)
		if at = entry[3]; !yield(entry[0], entry[1]) {
			return
		}
	}
}

// read gives the file that a name stands for.
func (l *linkMap) read(name uint64) []byte {
	uri, _ := supervisor.Memory(l.pid).String(name)
	return readURI(l.pid, uri)
}

// runtimeSymbol gives the address of a symbol of the process's HSA runtime, or zero.
func runtimeSymbol(pid int, name string) uint64 {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	for line := range strings.Lines(string(maps)) {
		i := strings.IndexByte(line, '/')
		if i < 0 || !strings.Contains(line[i:], "libhsa-runtime64") {
			continue
		}
		start, _, _ := strings.Cut(line, "-")
		base, _ := strconv.ParseUint(start, 16, 64)
		library, err := elf.Open(fmt.Sprintf("/proc/%d/root%s", pid, strings.TrimSpace(line[i:])))
		if err != nil {
			return 0
		}
		symbols, _ := library.DynamicSymbols()
		_ = library.Close()
		for _, s := range symbols {
			if s.Name == name {
				return base + s.Value
			}
		}
		break
	}
	return 0
}

// readURI reads file://PATH#offset=N&size=N or memory://PID#offset=N&size=N.
func readURI(pid int, uri string) []byte {
	place, fragment, _ := strings.Cut(uri, "#")
	query, _ := url.ParseQuery(fragment)
	offset, _ := strconv.ParseInt(query.Get("offset"), 0, 64)
	size, err := strconv.ParseInt(query.Get("size"), 0, 64)
	if err != nil || size <= 0 || size > maxObjectSize {
		size = maxObjectSize
	}
	var source io.ReaderAt = supervisor.Memory(pid)
	if path, ok := strings.CutPrefix(place, "file://"); ok {
		path, _ = url.PathUnescape(path)
		f, err := os.Open(fmt.Sprintf("/proc/%d/root%s", pid, path))
		if err != nil {
			return nil
		}
		defer func() { _ = f.Close() }()
		source = f
	}
	data, _ := io.ReadAll(io.NewSectionReader(source, offset, size))
	return data
}
