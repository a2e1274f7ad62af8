// Package interpose gives programs small libraries, which it writes itself.
//
// The HSA runtime loads one, which changes how it waits and copies. The other is preloaded. It supplies
// the variables that softwave needs to a program that has lost them, and has
// stubs of the functions of HIP and HSA that a tool wants to follow. A stub
// decides nothing: it asks softwave, by an ioctl, what to call, until it is told to return.
package interpose

import (
	"errors"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// The libraries' paths are not real files, so they are there in any container that a program enters.
const (
	tablePath     = "/softwave/libtable.so"
	preloadedPath = "/softwave/libinterpose.so"
)

// Setup is what every process of a run is to have.
type Setup struct {
	// Defaults and Forced are settings of the form NAME=VALUE. A program's own value replaces only a default.
	Defaults, Forced []string
	// Functions are called in place of those with their names, however the program finds them.
	Functions map[string]Function
	// FirstEngineBusy has the runtime tell HIP that each GPU's first copy engine is in use.
	FirstEngineBusy bool
}

// Include adds another setup to s. Where both have a function of one name, the other's
// is called first, and its Forward calls the one that s had.
func (s *Setup) Include(other Setup) {
	s.Defaults, s.Forced = slices.Concat(s.Defaults, other.Defaults), slices.Concat(s.Forced, other.Forced)
	s.FirstEngineBusy = s.FirstEngineBusy || other.FirstEngineBusy
	if s.Functions == nil {
		s.Functions = map[string]Function{}
	}
	for name, f := range other.Functions {
		if inner := s.Functions[name]; inner != nil {
			f = around(f, inner)
		}
		s.Functions[name] = f
	}
}

// Install arranges for a run's processes to have the setup. After an error the programs still inherit the settings, but get no library.
func (s Setup) Install(o *supervisor.Options) error {
	for _, setting := range s.Forced {
		o.Env = append(slices.DeleteFunc(o.Env, sameVariable(setting)), setting)
	}
	if runtime.GOARCH != "amd64" {
		return errors.New("softwave's libraries are for x86-64 only")
	}
	const toolsSetting = "HSA_TOOLS_LIB=" + tablePath
	s.Defaults = append(slices.Clip(s.Defaults), toolsSetting)
	calls := &handler{Handler: o.Handler, functions: maps.Clone(s.Functions), processes: map[int]*Process{}, calls: map[int]*Call{}, files: map[string]*File{}}
	if len(s.Functions) > 0 {
		calls.functions["dlsym"] = calls.dlsym
	}
	image, exported := preloaded(&s, slices.Sorted(maps.Keys(calls.functions)))
	calls.stubs = exported[:len(calls.functions)]
	files, err := newServer(calls, &s, map[string][]byte{tablePath: tableLibrary(&s), preloadedPath: image})
	if err != nil {
		return err
	}
	o.Handler, o.IoctlTypes = files, append(slices.Clip(o.IoctlTypes), ioctlType)
	if i := slices.IndexFunc(o.Env, sameVariable(toolsSetting)); i >= 0 {
		o.Env[i] += " " + tablePath
	} else {
		o.Env = append(o.Env, toolsSetting)
	}
	return nil
}

// sameVariable gives a test for settings of the variable that one sets.
func sameVariable(setting string) func(string) bool {
	prefix := setting[:strings.IndexByte(setting, '=')+1]
	return func(other string) bool { return strings.HasPrefix(other, prefix) }
}
