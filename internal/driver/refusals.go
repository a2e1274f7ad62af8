package driver

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

const maxRefusals = 8

// refusals is the latest things that a program was denied, each once. Runtimes and management tools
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
	routine := w.request.Type() == abi.TypeKFD && w.request.Number() == abi.KFDOldDebugger     // ROCm 5 tries it whenever it starts
	routine = routine || w.request.Number() == abi.KFDDebugTrap && errors.Is(err, unix.EAGAIN) // a debugger has had every event
	if err != nil && !ended && !routine || errors.As(err, new(kfd.Mistake)) {
		w.refusals.note(w.request, err)
	}
	w.Call.Return(value, err)
}

func (r *refusals) note(request abi.Request, err error) {
	text := fmt.Sprintf("the driver refused %v: %v", request, err)
	if errors.As(err, new(kfd.Unsupported)) {
		text += "; if that is why the program failed, please report it"
	}
	r.add(text)
}

func (r *refusals) add(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = append(slices.DeleteFunc(r.latest, func(old string) bool { return old == text }), text)
	r.latest = r.latest[max(0, len(r.latest)-maxRefusals):]
}

// checkAddressSpace notes a limit under which the runtime cannot start.
func (d *Driver) checkAddressSpace(thread int) {
	// The runtime reserves 4 GiB for the scratch of each die, and the libraries take up to about one more.
	need := uint64(4*len(d.kfd.Devices)*d.kfd.Devices[0].Model.Dies + 1)
	var limit unix.Rlimit
	if unix.Prlimit(thread, unix.RLIMIT_AS, nil, &limit) == nil && limit.Cur>>30 < need {
		d.refusals.add(fmt.Sprintf("`ulimit -v` allows %.1f GiB of addresses, and the runtime reserves about %d GiB for these GPUs before any buffer; raise the limit",
			float64(limit.Cur)/(1<<30), need))
	}
}

// Hints says what the driver has seen that may be why a program failed.
func (d *Driver) Hints() []string {
	d.refusals.mu.Lock()
	defer d.refusals.mu.Unlock()
	return slices.Clone(d.refusals.latest)
}
