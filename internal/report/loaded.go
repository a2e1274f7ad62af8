package report

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/codeobject"
	"github.com/softwave-gpu/softwave/internal/supervisor"
)

const (
	maxLoaded     = 1 << 16
	maxObjectSize = 2 << 30
)

// InProcess finds code through the list that a process's HSA runtime keeps for
// debuggers: _amdgpu_r_debug, a link map whose names say where each file is.
func InProcess(pid int) Locator {
	memory := supervisor.Memory(pid)
	word := func(address uint64) uint64 {
		var b [8]byte
		_, _ = memory.ReadAt(b[:], int64(address)) // zero ends the list
		return binary.LittleEndian.Uint64(b[:])
	}
	parsed := map[uint64]*codeobject.Object{}
	var debug uint64
	return func(address uint64) (*codeobject.Object, uint64) {
		if debug == 0 {
			debug = runtimeSymbol(pid, "_amdgpu_r_debug")
		}
		var base, name uint64
		for entry, n := word(debug+8), 0; entry != 0 && n < maxLoaded; entry, n = word(entry+24), n+1 {
			if b := word(entry); b <= address && b > base {
				base, name = b, word(entry+8)
			}
		}
		o, seen := parsed[base]
		if !seen {
			uri, _ := memory.String(name)
			o, _ = codeobject.Parse(readURI(pid, uri)) // without it the report gives addresses
			parsed[base] = o
		}
		if o == nil || o.BytesAt(address-base) == nil {
			return nil, 0
		}
		return o, base
	}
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
