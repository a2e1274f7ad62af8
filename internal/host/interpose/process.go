package interpose

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// Process is one process, running one executable.
type Process struct {
	PID int

	image    *supervisor.Image
	mappings []mapping        // those that hold code
	files    map[string]*File // those of the whole run, by a mapping's identity; only the supervisor's goroutine uses it
	entries  map[string]entry
	traces   map[string]*Trace // by their addresses and Python's lines
	python   *python           // nil until it has been looked for
}

// entry is where a real function is, and its first bytes, which show whether it is still there.
type entry struct{ address, code uint64 }

type mapping = supervisor.Mapping

// Site is a return address.
type Site struct {
	File   *File // nil if it is in none
	Offset uint64
}

// File is an executable or a library. It stays open, since a report may outlive it.
type File struct {
	Path    string
	elf     *elf.File
	lines   func() *codeobject.Lines
	exports func() map[string]uint64
}

func (p *Process) readMappings() {
	all := supervisor.Mappings(p.PID)
	if all == nil { // the process has ended, and a report may still ask about it
		return
	}
	p.mappings = slices.DeleteFunc(all, func(m mapping) bool {
		return m.Protection&unix.PROT_EXEC == 0 || !strings.HasPrefix(m.Name, "/")
	})
}

func (p *Process) open(m *mapping) *File {
	identity := fmt.Sprint(m.Device, m.Inode, m.Name)
	f, seen := p.files[identity]
	if !seen {
		if e, err := elf.Open(fmt.Sprintf("/proc/%d/root%s", p.PID, m.Name)); err == nil {
			f = &File{Path: m.Name, elf: e, lines: sync.OnceValue(func() *codeobject.Lines { return codeobject.ReadLines(e) })}
			f.exports = sync.OnceValue(func() map[string]uint64 { return readExports(e) })
		}
		p.files[identity] = f
	}
	return f
}

// Site finds an address of code.
func (p *Process) Site(address uint64) Site {
	if p.site(address).File == nil {
		p.readMappings()
	}
	return p.site(address)
}

// site finds an address among the mappings already read.
func (p *Process) site(address uint64) Site {
	for i := range p.mappings {
		if m := &p.mappings[i]; m.Start <= address && address < m.End {
			return Site{p.open(m), address - m.Start + m.Offset}
		}
	}
	return Site{}
}

// address is where a file's offset is if the file is loaded at zero.
func (f *File) address(offset uint64) uint64 {
	for _, s := range f.elf.Progs {
		if s.Type == elf.PT_LOAD && s.Flags&elf.PF_X != 0 && s.Off&^4095 <= offset && offset < s.Off+s.Filesz {
			return s.Vaddr + offset - s.Off
		}
	}
	return offset
}

func (f *File) export(name string) uint64 { return f.exports()[name] }

func readExports(file *elf.File) map[string]uint64 {
	exports := map[string]uint64{}
	symbols, _ := file.DynamicSymbols()
	for _, s := range symbols {
		if s.Section != elf.SHN_UNDEF && !s.VersionIndex.IsHidden() {
			exports[s.Name] = s.Value
		}
	}
	return exports
}

// Library is how the name of a library's file begins.
type Library string

// The libraries whose functions softwave stands in for or calls.
const (
	HIP  Library = "libamdhip64"
	HSA  Library = "libhsa-runtime64"
	libc Library = "libc"
)

func libraryOf(function string) Library {
	switch {
	case strings.HasPrefix(function, "hsa_"):
		return HSA
	case strings.HasPrefix(function, "GOMP_"):
		return "libgomp"
	case strings.Contains(function, "hip"):
		return HIP
	}
	return libc
}

// is matches names such as libc.so.6 and libc-2.31.so.
func (l Library) is(path string) bool {
	rest, ok := strings.CutPrefix(filepath.Base(path), string(l))
	return ok && strings.IndexAny(rest, ".-") == 0
}

// LoadedIn says whether a process has the library.
func (l Library) LoadedIn(pid int) bool {
	p := Process{PID: pid}
	p.readMappings()
	return slices.ContainsFunc(p.mappings, func(m mapping) bool { return l.is(m.Name) })
}

// In says whether the site is in a library.
func (s Site) In(l Library) bool { return s.File != nil && l.is(s.File.Path) }

// word reads eight bytes of the process's memory. It gives zero if they are not there.
func (p *Process) word(address uint64) uint64 {
	var b [8]byte
	_, _ = supervisor.Memory(p.PID).ReadAt(b[:], int64(address))
	return le.Uint64(b[:])
}

// function is the address of a real function, or zero. It is looked for in its usual library, and then in all others.
func (p *Process) function(name string) uint64 {
	if e, ok := p.entries[name]; ok && p.word(e.address) == e.code {
		return e.address
	}
	p.readMappings()
	for _, usual := range []bool{true, false} {
		for _, m := range p.mappings {
			if libraryOf(name).is(m.Name) != usual || p.open(&m) == nil {
				continue
			}
			if f := p.open(&m); f.export(name) != 0 {
				address := m.Start - f.address(m.Offset) + f.export(name)
				p.entries[name] = entry{address, p.word(address)}
				return address
			}
		}
	}
	return 0
}

// Frames says where in the source the call is. It is empty without debug information.
func (s Site) Frames() []codeobject.Frame {
	if s.File == nil {
		return nil
	}
	return s.File.lines().Frames(s.File.address(s.Offset) - 1)
}

func (s Site) String() string {
	if s.File == nil {
		return "an unknown place"
	}
	return fmt.Sprintf("%s+%#x", filepath.Base(s.File.Path), s.File.address(s.Offset))
}
