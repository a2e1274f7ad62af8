package interpose

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// preloadLists are where glibc's dynamic loader looks for libraries to preload, whatever
// a program's environment is. The second is that of Nix. musl's loader reads neither,
// and the calls of 32-bit programs do not reach softwave, so those are left alone.
var preloadLists = []string{"/etc/ld.so.preload", "/etc/ld-nix.so.preload"}

// server stands in front of another handler, and answers for the libraries and the lists.
type server struct {
	supervisor.Handler
	setup *Setup
	files map[string]*os.File // by the path that programs use
}

func newServer(next supervisor.Handler, setup *Setup, libraries map[string][]byte) (s *server, err error) {
	s = &server{next, setup, map[string]*os.File{}}
	for _, path := range preloadLists {
		libraries[path] = nil // what stat sees; Open makes each process its own
	}
	for path, contents := range libraries {
		if s.files[path], err = memoryFile(path, contents); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func memoryFile(name string, contents []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot make %s: %w", name, err)
	}
	f := os.NewFile(uintptr(fd), name)
	if _, err := f.WriteAt(contents, 0); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func sourceOf(f *os.File) string { return supervisor.Descriptor(os.Getpid(), int(f.Fd())) }

func (s *server) Resolve(path string) (supervisor.Node, bool) {
	if f := s.files[path]; f != nil {
		return supervisor.Node{Path: sourceOf(f)}, true
	}
	return s.Handler.Resolve(path)
}

func (s *server) Open(c *supervisor.Call, n supervisor.Node, flags int) (*os.File, error) {
	for path, f := range s.files {
		switch {
		case n.Path != sourceOf(f):
		case !slices.Contains(preloadLists, path):
			return os.Open(n.Path)
		case flags&unix.O_ACCMODE != unix.O_RDONLY:
			c.Continue() // whoever writes a list means the real one
			return nil, unix.EALREADY
		default:
			return memoryFile(path, s.preloadList(c.Thread(), path))
		}
	}
	return s.Handler.Open(c, n, flags)
}

// wanted says whether the preloaded library has anything to do in a process.
func (s *server) wanted(thread int) bool {
	if len(s.setup.Functions)+len(s.setup.Forced) > 0 {
		return true
	}
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", thread))
	environment := strings.Split(string(text), "\x00")
	return slices.ContainsFunc(s.setup.Defaults, func(setting string) bool { return !slices.ContainsFunc(environment, sameVariable(setting)) })
}

// preloadList is the process's real list, and then softwave's library if that is wanted.
func (s *server) preloadList(thread int, path string) []byte {
	list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/root%s", thread, path)) // there seldom is one
	if !s.wanted(thread) {
		return list
	}
	// AddressSanitizer refuses to run unless its library is the first.
	if program, err := elf.Open(fmt.Sprintf("/proc/%d/exe", thread)); err == nil {
		needed, _ := program.ImportedLibraries()
		_ = program.Close()
		if len(needed) > 0 && strings.Contains(needed[0], "asan") {
			list = fmt.Appendf(nil, "%s\n%s", needed[0], list)
		}
	}
	return fmt.Appendf(list, "\n%s\n", preloadedPath)
}
