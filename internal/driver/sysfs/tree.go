// Package sysfs generates the files under /sys, /dev and /proc by which
// libraries find and manage AMD GPUs. They are real files in a temporary folder,
// so that the kernel can read them, list them and be in their folders. Those whose
// contents change are made afresh each time they are opened.
package sysfs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/kfd"
)

// Tree is the generated files.
type Tree struct {
	driver  *kfd.Driver
	prefix  string // of the temporary folder's name
	claimed []string
	entries map[string][]string // for each folder above a claimed path, the names that lead to one
	names   map[string]bool     // all of those names
	entered atomic.Bool         // a program has opened one of the tree's folders

	mu       sync.Mutex
	root     string // empty until a program first looks
	err      error  // the first failure to write
	live     map[string]func() string
	settings map[string]func(string)
	written  []writtenSetting
	listed   []int // the processes under kfdDir/proc
}

// writtenSetting is a file that a program was given to write a setting into.
type writtenSetting struct {
	file  *os.File
	apply func(string)
}

// New makes the tree for a driver's devices. The name of its temporary folder begins with tempPrefix.
func New(d *kfd.Driver, tempPrefix string) *Tree {
	t := &Tree{driver: d, prefix: tempPrefix, entries: map[string][]string{}, names: map[string]bool{namesFile[1:]: true},
		live: map[string]func() string{}, settings: map[string]func(string){}}
	paths := slices.Clone(claimed)
	for _, device := range d.Devices {
		paths = append(append(paths, deviceLinks(device)...), Nodes(device)...)
	}
	for _, path := range paths {
		t.claim(path)
	}
	return t
}

func (t *Tree) build() {
	root, err := os.MkdirTemp("", t.prefix)
	if err == nil {
		t.root, err = filepath.EvalSymlinks(root)
	}
	if t.err = err; err != nil {
		return
	}
	t.addModule()
	t.addTopology()
	for _, d := range t.driver.Devices {
		t.addDevice(d)
		t.addDiscovery(d)
	}
	for path := range t.settings {
		t.check(os.Chmod(t.root+path, 0o644))
	}
}

// Open opens a file that Resolve gave.
func (t *Tree) Open(file string, flags int) (*os.File, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.applySettings()
	info, err := os.Stat(file) // it gives the errno that a program expects
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		t.entered.Store(true)
	}
	file, err = filepath.EvalSymlinks(file)
	if err != nil {
		return nil, err
	}
	name := strings.TrimPrefix(file, t.root)
	if flags&unix.O_ACCMODE != unix.O_RDONLY {
		apply := t.settings[name]
		if apply == nil {
			return nil, unix.EACCES
		}
		f, err := MemoryFile("")
		if err != nil {
			return nil, err
		}
		t.written = append(t.written, writtenSetting{f, apply})
		return os.OpenFile(fmt.Sprintf("/proc/self/fd/%d", f.Fd()), os.O_RDWR, 0)
	}
	if contents := t.live[name]; contents != nil && flags&unix.O_DIRECTORY == 0 {
		return MemoryFile(contents())
	}
	return os.OpenFile(file, flags&unix.O_DIRECTORY, 0)
}

// MemoryFile makes an open file that has no name.
func MemoryFile(contents string) (*os.File, error) {
	fd, err := unix.MemfdCreate("softwave-sysfs", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), "sysfs")
	if _, err := f.WriteAt([]byte(contents), 0); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Settle makes the settings that programs have written take effect.
func (t *Tree) Settle() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.applySettings()
}

func (t *Tree) applySettings() {
	const maxUnwritten = 64 // a program may open a setting and never write it
	surplus := len(t.written) - maxUnwritten
	t.written = slices.DeleteFunc(t.written, func(w writtenSetting) bool {
		text, _ := io.ReadAll(io.LimitReader(w.file, 4096))
		if surplus--; len(text) == 0 && surplus < 0 {
			return false
		}
		w.apply(strings.Trim(string(text), " \n\x00"))
		_ = w.file.Close()
		return true
	})
}

// Close removes the files.
func (t *Tree) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.err = os.ErrClosed
	return os.RemoveAll(t.root)
}

func (t *Tree) check(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *Tree) dir(path string) { t.check(os.MkdirAll(t.root+path, 0o755)) }

// file adds a file of one value and a newline.
func (t *Tree) file(path string, value any) {
	t.dir(filepath.Dir(path))
	t.check(os.WriteFile(t.root+path, fmt.Appendln(nil, value), 0o444))
}

// liveFile adds a file whose value changes.
func (t *Tree) liveFile(path string, value func() any) {
	t.file(path, value())
	t.live[path] = func() string { return fmt.Sprintln(value()) }
}

func (t *Tree) link(path, target string) {
	t.dir(filepath.Dir(path))
	relative, err := filepath.Rel(filepath.Dir(path), target)
	t.check(err)
	t.check(os.Symlink(relative, t.root+path))
}
