package supervisor

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const traceOptions = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACESYSGOOD

// syscallStop is the signal that marks a stop at the entry or exit of a system call.
const syscallStop = unix.SIGTRAP | 0x80

// tracer does with ptrace the things that a seccomp listener cannot: it restarts calls that a signal
// has interrupted (signals.go), changes a thread's folder (chdir.go), and freezes a process (freeze.go).
// It holds only the threads that need it, and gives those up to debuggers (debuggers.go).
//
// Linux takes ptrace requests from one thread only, so all its work is done as jobs on that thread.
type tracer struct {
	off        bool
	ioctlTypes []byte
	begin      sync.Once
	begun      atomic.Bool
	jobs       chan func()
	calls      openCalls
	halted     chan struct{}          // gets a token when a thread that is wanted stops
	frozen     atomic.Pointer[Frozen] // takes the stops of its thread, while a job waits for them

	mu      sync.Mutex // held during each job
	threads map[int]*tracee
	lent    map[int]time.Time // when a debugger last asked for each thread
	failure error             // the last that the user should hear of
}

// tracee is a thread that the tracer holds.
type tracee struct {
	id int
	// last is the latest call that the supervisor has received from it.
	last notification
	wait timedWait
	// atHandler, if set, is called when the thread is about to run a signal handler.
	atHandler func()
	errand    *errand
	// borrowed says that it is held only for its errand.
	borrowed bool
	// released is closed when it has been let go. It is nil until that is asked for.
	released chan struct{}
	// wantedIn is its process, while that is being frozen. halted is then the signal of the stop that it is kept in, or zero.
	wantedIn int
	halted   unix.Signal
	// rewatch says that the thread has yet to be given what is watched.
	watched []Watchpoint
	rewatch bool
}

func newTracer(o Options) *tracer {
	return &tracer{
		off: o.NoPtrace, ioctlTypes: o.IoctlTypes, jobs: make(chan func(), 4096), halted: make(chan struct{}, 1),
		calls: openCalls{byThread: map[int]*Call{}}, threads: map[int]*tracee{}, lent: map[int]time.Time{},
	}
}

// do has a job done on the tracer's thread, after those that were asked for before.
func (t *tracer) do(job func()) {
	t.begin.Do(func() {
		t.begun.Store(true)
		go func() {
			runtime.LockOSThread()
			for job := range t.jobs {
				t.mu.Lock()
				job()
				t.mu.Unlock()
			}
		}()
	})
	t.jobs <- job
}

// ptrace makes a request that has no address. Those on a stopped thread fail only if it has been killed.
func ptrace(request, thread int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(thread), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// seize begins to trace a thread, without disturbing it.
func (t *tracer) seize(id int) error {
	if t.off {
		return errors.New("SOFTWAVE_PTRACE is 0")
	}
	err := ptrace(unix.PTRACE_SEIZE, id, traceOptions)
	// A new thread is traced from birth if its maker is, but is listed only from its first stop.
	if err != nil && Status(id, "TracerPid") != fmt.Sprint(unix.Gettid()) {
		return fmt.Errorf("ptrace: %w", err)
	}
	t.tracee(id)
	return nil
}

func (t *tracer) tracee(id int) *tracee {
	if t.threads[id] == nil {
		t.threads[id] = &tracee{id: id}
	}
	return t.threads[id]
}

// forget drops a thread that has ended, or has been let go.
func (t *tracer) forget(id int) {
	if e := t.threads[id]; e != nil && e.released != nil {
		close(e.released)
	}
	delete(t.threads, id)
}

// changed takes what wait4 has said of a thread or process.
func (t *tracer) changed(id int, status unix.WaitStatus) {
	f := t.frozen.Load()
	awaited := f != nil && f.thread.id == id
	if awaited {
		f.stops <- status
	}
	switch {
	case !t.begun.Load():
	case !status.Stopped():
		t.do(func() { t.forget(id) })
	case !awaited:
		t.do(func() { t.stopped(t.tracee(id), status.StopSignal(), int(status>>16)) })
	}
}

// stopped looks at a thread in a ptrace stop, and lets it go on.
func (t *tracer) stopped(e *tracee, signal unix.Signal, event int) {
	if e.wantedIn != 0 && event == unix.PTRACE_EVENT_STOP && e.errand == nil {
		e.halted = signal
		select {
		case t.halted <- struct{}{}:
		default:
		}
		return
	}
	request, deliver, atHandler := unix.PTRACE_CONT, unix.Signal(0), e.atHandler
	e.atHandler = nil
	switch {
	case event == unix.PTRACE_EVENT_EXEC: // which has reset the handlers
		if former, err := unix.PtraceGetEventMsg(e.id); err == nil && int(former) != e.id {
			t.forget(int(former)) // it was not the first thread, and has taken that one's ID
		}
		request, e.errand = unix.PTRACE_DETACH, nil
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP: // job control has stopped the process
		request = unix.PTRACE_LISTEN
	case e.errand != nil && (event == unix.PTRACE_EVENT_STOP || signal == syscallStop):
		e.runErrand(signal == syscallStop)
	case event == unix.PTRACE_EVENT_STOP:
		t.wokenInVain(e)
	case event != 0: // it has made a thread or a process
	case atHandler != nil && signal == unix.SIGTRAP:
		atHandler()
	case signal == unix.SIGTRAP && e.hitWatchpoints():
	default:
		deliver = signal
		t.signalled(e, signal)
	}
	switch {
	case e.atHandler != nil:
		request = unix.PTRACE_SINGLESTEP
	case e.errand != nil:
		if e.errand.begun && request == unix.PTRACE_CONT {
			request = unix.PTRACE_SYSCALL
		}
	case e.borrowed || e.released != nil:
		request = unix.PTRACE_DETACH
	}
	if request == unix.PTRACE_DETACH && e.watched != nil {
		e.watched, e.rewatch = nil, true
	}
	if e.rewatch {
		e.loadWatchpoints()
		e.rewatch = false
	}
	if ptrace(request, e.id, uintptr(deliver)) == nil && request == unix.PTRACE_DETACH {
		t.forget(e.id)
	}
}
