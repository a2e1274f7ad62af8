package translate

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
)

// This file translates code as a program hands it to HIP or HSA.

// For gives code for a GPU, made from the best of the code objects of a bundle. It is nil if one suits the GPU as it is, or none can be translated.
func For(m *model.Model, entries []codeobject.Entry) (r *rewrite.Result, from string, err error) {
	ids := codeobject.TargetIDs(entries)
	from, ok := Best(ids, m.ID())
	if !ok || slices.ContainsFunc(ids, m.Loads) {
		return nil, "", nil
	}
	o, err := codeobject.Parse(entries[slices.IndexFunc(entries, func(e codeobject.Entry) bool { return e.Target+e.Features == from })].Data)
	if err == nil {
		r, err = Object(o, m.Target)
	}
	return r, from, err
}

// Loader translates for the processes of a run.
type Loader struct {
	GPU *model.Model
	Say func(message string)

	mu    sync.Mutex
	made  map[[sha256.Size]byte][]byte // by the hash of the old code
	tally rewrite.Tally
	// placed holds where each process has been given some code.
	placed map[placing]uint64
}

type placing struct {
	process *interpose.Process
	code    [sha256.Size]byte
}

// Setup gives the functions by which programs load code.
func (l *Loader) Setup() interpose.Setup {
	l.made, l.placed = map[[sha256.Size]byte][]byte{}, map[placing]uint64{}
	functions := map[string]interpose.Function{
		"__hipRegisterFatBinary": l.fatBinary,
		"hipModuleLoad":          l.fromPath("hipModuleLoadData"),
		"hipLibraryLoadFromFile": l.fromPath("hipLibraryLoadData"),
		"hsa_code_object_reader_create_from_memory": func(c *interpose.Call) uint64 {
			if code := l.translated(c, inMemory(c, c.Args[0])); code != nil {
				c.Args[0], c.Args[1] = l.place(c, code), uint64(len(code))
			}
			return c.Forward()
		},
		"hsa_code_object_reader_create_from_file": func(c *interpose.Call) uint64 {
			if code := l.translated(c, inFile(supervisor.Descriptor(c.Process.PID, int(int32(c.Args[0]))))); code != nil {
				return c.Invoke("hsa_code_object_reader_create_from_memory", l.place(c, code), uint64(len(code)), c.Args[1])
			}
			return c.Forward()
		},
	}
	for _, name := range []string{"hipModuleLoadData", "hipModuleLoadDataEx", "hipModuleLoadFatBinary", "hipLibraryLoadData"} {
		functions[name] = func(c *interpose.Call) uint64 {
			if code := l.translated(c, inMemory(c, c.Args[1])); code != nil {
				c.Args[1] = l.place(c, codeobject.Bundle(code))
			}
			return c.Forward()
		}
	}
	return interpose.Setup{Functions: functions}
}

// fatBinary is given a magic number and a version, then the address of a bundle, and then a word that is not used.
func (l *Loader) fatBinary(c *interpose.Call) uint64 {
	const wrapperSize = 24
	if code := l.translated(c, inMemory(c, c.Word(c.Args[0]+8))); code != nil {
		bundle := codeobject.Bundle(code)
		at := l.place(c, append(bundle, make([]byte, wrapperSize+7)...))
		wrapper := (at + uint64(len(bundle)) + 7) &^ 7
		c.Store(wrapper, c.Word(c.Args[0]), at)
		c.Args[0] = wrapper
	}
	return c.Forward()
}

// fromPath stands in for a function whose second argument is a path. It calls another, which takes the code there.
func (l *Loader) fromPath(fromMemory string) interpose.Function {
	return func(c *interpose.Call) uint64 {
		path, _ := supervisor.Memory(c.Process.PID).String(c.Args[1]) // if it is empty, HIP says so
		within := "cwd"
		if filepath.IsAbs(path) {
			within = "root"
		}
		if code := l.translated(c, inFile(fmt.Sprintf("/proc/%d/%s/%s", c.Process.PID, within, path))); code != nil {
			c.Args[1] = l.place(c, codeobject.Bundle(code))
			return c.Invoke(fromMemory, c.Args[:]...)
		}
		return c.Forward()
	}
}

// source reads the code objects that a program means. What cannot be read is left for the runtime to refuse.
type source func(suits func(id string) bool) []codeobject.Entry

func inMemory(c *interpose.Call, address uint64) source {
	return func(suits func(string) bool) []codeobject.Entry {
		return codeobject.ReadUnless(io.NewSectionReader(supervisor.Memory(c.Process.PID), int64(address), 1<<40), suits)
	}
}

func inFile(path string) source {
	return func(suits func(string) bool) []codeobject.Entry {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return nil
		}
		f, err := os.Open(path)
		if err != nil {
			return nil
		}
		defer func() { _ = f.Close() }()
		return codeobject.ReadUnless(f, suits)
	}
}

// translated gives the code to load in place of some, or nil.
func (l *Loader) translated(c *interpose.Call, read source) (code []byte) {
	c.Await(func() {
		entries := read(l.GPU.Loads)
		hash := sha256.New()
		for _, e := range entries {
			hash.Write(e.Data)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		key, known := [sha256.Size]byte(hash.Sum(nil)), false
		if code, known = l.made[key]; !known {
			code = l.translate(entries)
			l.made[key] = code
		}
	})
	return code
}

func (l *Loader) translate(entries []codeobject.Entry) []byte {
	r, from, err := For(l.GPU, entries)
	switch {
	case err != nil:
		l.Say(fmt.Sprintf("cannot translate the code for %s: %v", from, err))
		return nil
	case r == nil && entries != nil:
		l.Say(fmt.Sprintf("cannot translate code for %v to %s; softwave covers %s", codeobject.TargetIDs(entries), l.GPU.ID(), Pairs))
		fallthrough
	case r == nil:
		return nil
	}
	for i := range r.Kernels {
		if k := &r.Kernels[i]; k.Refusal != "" {
			l.Say(k.Messages()[0])
		}
	}
	l.tally.Add(r)
	return r.Data
}

// Finish says how much was translated.
func (l *Loader) Finish() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tally != (rewrite.Tally{}) {
		l.Say(fmt.Sprintf("translated to %s: %v; `softwave translate` lists them", l.GPU.Target, l.tally))
	}
}

// place copies bytes to new memory of the process, which stays. It gives zero if there is none, and the runtime then fails.
func (l *Loader) place(c *interpose.Call, data []byte) uint64 {
	key := placing{c.Process, sha256.Sum256(data)}
	if l.placed[key] == 0 {
		at := c.Invoke("mmap", 0, uint64(len(data)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS, ^uint64(0), 0)
		if _, err := supervisor.Memory(c.Process.PID).WriteAt(data, int64(at)); err != nil {
			l.Say(fmt.Sprintf("cannot give the program its translated code: %v", err))
			return 0
		}
		l.placed[key] = at
	}
	return l.placed[key]
}
