package driver

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/supervisor"
)

const maxRefusals = 8

// refusals is the latest ioctls that failed, each once. Runtimes and management tools
// try requests to learn what a driver has, so these are told only if the program fails.
type refusals struct {
	mu     sync.Mutex
	latest []string
}

// watched is a caller whose refusals are noted.
type watched struct {
	*supervisor.Call
	refusals *refusals
	request  abi.Request
}

func (w watched) Return(value int, err error) {
	// A wait that ends with its time, or with its event or process, has not been refused.
	ended := errors.Is(err, unix.EINTR) || errors.Is(err, unix.ETIME) || errors.Is(err, unix.EIO) || errors.Is(err, unix.ESRCH)
	routine := w.request.Type() == abi.TypeKFD && w.request.Number() == abi.KFDOldDebugger // ROCm 5 tries it whenever it starts
	if err != nil && !ended && !routine {
		w.refusals.note(w.request, err)
	}
	w.Call.Return(value, err)
}

func (r *refusals) note(request abi.Request, err error) {
	text := fmt.Sprintf("the driver refused %v: %v", request, err)
	if errors.As(err, new(kfd.Unsupported)) {
		text += "; if that is why the program failed, please report it"
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = append(slices.DeleteFunc(r.latest, func(old string) bool { return old == text }), text)
	r.latest = r.latest[max(0, len(r.latest)-maxRefusals):]
}

// Hints says what the driver has seen that may be why a program failed.
func (d *Driver) Hints() []string {
	d.refusals.mu.Lock()
	defer d.refusals.mu.Unlock()
	return slices.Clone(d.refusals.latest)
}
