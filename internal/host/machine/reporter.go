package machine

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/host/hsaruntime"
)

// Describer puts a run's errors into words.
type Describer interface {
	// Dispatch describes an error from running d, in lines with no newline at the end.
	Dispatch(p *hsaruntime.Process, d *engine.Dispatch, err error) string
	// Kernel names the kernel of d, in one line.
	Kernel(p *hsaruntime.Process, d *engine.Dispatch) string
	// Address says what is wrong with an address that could not be used.
	Address(space *vm.Space, gpu int, address uint64) string
}

// reporter tells the user what the driver observes.
type reporter struct {
	config    Config
	runtimes  hsaruntime.Table
	mu        sync.Mutex
	hasStatus bool     // a line of progress is showing
	seen      sync.Map // the executables whose targets have been checked

	// cutShort says that the run is being ended, at its timeout or for a deadlock.
	cutShort, sawWork, unsupported atomic.Bool
	deadlocked                     chan struct{} // gets a token when a kernel is
}

func (r *reporter) Warn(message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replaceStatus("")
	_, _ = fmt.Fprintln(r.config.Log, "softwave:", message) // there is nowhere else to say it
}

// Attached tells the tools of a process, and checks the targets of programs that a script or a test runner starts.
func (r *reporter) Attached(p *kfd.Process) {
	if len(r.config.Tools) > 0 {
		r.runtimes.Follow(p.Image)
	}
	for _, tool := range r.config.Tools {
		tool.Attached(p, r.runtimes.Process(p.Image.PID))
	}
	exe := fmt.Sprintf("/proc/%d/exe", p.Image.PID)
	name, _ := os.Readlink(exe)
	if _, seen := r.seen.LoadOrStore(name, true); seen || r.config.Loader != nil { // which names the code that it cannot mend
		return
	}
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.Image.PID))
	targets, _ := TargetsOf(exe) // the process may see archives that softwave does not
	if err := CheckTargets(name, targets, WithMode(r.config.Model, strings.Split(string(environment), "\x00"))); err != nil {
		r.Warn(err.Error())
	}
}

func (r *reporter) Failed(p *kfd.Process, q *gpu.Queue, d *engine.Dispatch, err error) {
	if s, ok := err.(*engine.Stopped); ok && s.Deadlocked && !r.cutShort.Swap(true) {
		defer func() { r.deadlocked <- struct{}{} }()
	}
	switch err.(type) {
	case *engine.Stopped, *gpu.Blocked:
		if !r.cutShort.Load() {
			return // the program has destroyed the queue
		}
		r.sawWork.Store(true)
	case *engine.Unsupported:
		r.unsupported.Store(true)
	}
	subject := "a queue"
	if q.Ring.SDMA {
		subject = "a copy"
	}
	var message string
	_, blocked := err.(*gpu.Blocked)
	if unmapped, ok := errors.AsType[*vm.Unmapped](err); ok && d == nil {
		message = fmt.Sprintf("%s used address %#x, %s", subject, unmapped.Address, r.config.Describer.Address(&p.Space, q.Device.Index, unmapped.Address))
	} else if blocked {
		message = fmt.Sprintf("%s was %v", subject, err)
	} else if d == nil {
		message = fmt.Sprintf("%s stopped: %v", subject, err)
	} else {
		message = r.config.Describer.Dispatch(r.runtimes.Process(p.Image.PID), d, err)
	}
	if _, refused := err.(*gpu.PacketError); !blocked && (d == nil || refused) {
		first, _, _ := strings.Cut(message, "\n")
		for _, tool := range r.config.Tools {
			tool.Failed(p, first)
		}
	}
	if r.config.GPUs > 1 {
		message += fmt.Sprintf("\n  on GPU %d, in process %d", q.Device.Index, p.Image.PID)
	}
	r.Warn(message)
}
