package interpose

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/supervisor"
)

// server stands in front of another handler, and answers for one library.
type server struct {
	supervisor.Handler
	path string
	file *os.File
}

// serve gives the program a library. Its path is not a real file, so it is there in any container that the program enters.
func serve(o *supervisor.Options, path string, image []byte) error {
	if runtime.GOARCH != "amd64" {
		return errors.New("its libraries are for x86-64 only")
	}
	fd, err := unix.MemfdCreate(path, unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("cannot make %s: %w", path, err)
	}
	s := &server{o.Handler, path, os.NewFile(uintptr(fd), path)}
	if _, err := s.file.Write(image); err != nil {
		return err
	}
	o.Handler = s
	return nil
}

func (s *server) source() string { return supervisor.Descriptor(os.Getpid(), int(s.file.Fd())) }

func (s *server) Resolve(path string) (supervisor.Node, bool) {
	if path == s.path {
		return supervisor.Node{Path: s.source()}, true
	}
	return s.Handler.Resolve(path)
}

func (s *server) Open(c *supervisor.Call, n supervisor.Node, flags int) (*os.File, error) {
	if n.Path == s.source() {
		return os.Open(n.Path)
	}
	return s.Handler.Open(c, n, flags)
}

// extend adds to a variable that holds a list.
func extend(env []string, name, separator, item string) []string {
	for i, setting := range env {
		if strings.HasPrefix(setting, name+"=") {
			env[i] += separator + item
			return env
		}
	}
	return append(env, name+"="+item)
}
