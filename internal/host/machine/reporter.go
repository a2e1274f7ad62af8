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
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// reporter tells the user what the driver observes.
type reporter struct {
	config    Config
	mu        sync.Mutex
	hasStatus bool     // a line of progress is showing
	seen      sync.Map // the executables whose targets have been checked

	timedOut, sawWork, unsupported atomic.Bool
}

func (r *reporter) Warn(message string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replaceStatus("")
	_, _ = fmt.Fprintln(r.config.Log, "softwave:", message) // there is nowhere else to say it
}

// Attached checks the targets of programs that a script or a test runner starts.
func (r *reporter) Attached(p *kfd.Process) {
	if r.config.Tool != nil {
		report.Follow(p.Image)
		r.config.Tool.Attached(p)
	}
	exe := fmt.Sprintf("/proc/%d/exe", p.Image.PID)
	name, _ := os.Readlink(exe)
	if _, seen := r.seen.LoadOrStore(name, true); seen {
		return
	}
	if err := CheckTargets(name, TargetsOf(exe), r.config.Model); err != nil {
		r.Warn(err.Error())
	}
}

func (r *reporter) Failed(p *kfd.Process, q *gpu.Queue, d *engine.Dispatch, err error) {
	switch err.(type) {
	case *engine.Stopped, *gpu.Blocked:
		if !r.timedOut.Load() {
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
		message = fmt.Sprintf("%s used address %#x, %s", subject, unmapped.Address, report.Address(&p.Space, unmapped.Address))
	} else if blocked {
		message = fmt.Sprintf("%s was %v", subject, err)
	} else if d == nil {
		message = fmt.Sprintf("%s stopped: %v", subject, err)
	} else {
		message = report.Dispatch(d, err, report.InProcess(p.Image.PID))
	}
	if _, refused := err.(*gpu.PacketError); r.config.Tool != nil && !blocked && (d == nil || refused) {
		first, _, _ := strings.Cut(message, "\n")
		r.config.Tool.Failed(p, first)
	}
	if r.config.GPUs > 1 {
		message += fmt.Sprintf("\n  on GPU %d, in process %d", q.Device.Index, p.Image.PID)
	}
	r.Warn(message)
}
