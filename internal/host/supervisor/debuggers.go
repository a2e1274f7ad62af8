package supervisor

import (
	"maps"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// releaseTime is how long a debugger is kept waiting for a thread that does not stop, and how
// long after that the tracer keeps away. A thread may wait a second for the answer to an ioctl.
const releaseTime = 3 * time.Second

// debuggerRequests are the ptrace requests that begin tracing.
var debuggerRequests = []uint32{unix.PTRACE_TRACEME, unix.PTRACE_ATTACH, unix.PTRACE_SEIZE}

// stepAside lets gdb, strace or a sanitizer have a thread. A thread can have only one tracer.
func (t *tracer) stepAside(c *Call, h Handler) {
	self, id := c.args[0] == unix.PTRACE_TRACEME, c.Thread()
	if !self {
		id = OuterID(c.Thread(), fd(c.args[1]))
	}
	c.whenReady(h, id, func() []Change { return everything }, func() { t.lend(c, h, id, self) })
}

func (t *tracer) lend(c *Call, h Handler, id int, self bool) {
	before := freezes.Load()
	t.do(func() {
		if freezes.Load() != before {
			go t.stepAside(c, h)
			return
		}
		maps.DeleteFunc(t.lent, func(id int, _ time.Time) bool { return !t.isLent(id) })
		t.lent[id] = time.Now()
		if ptrace(unix.PTRACE_INTERRUPT, id, 0) != nil { // it is not this tracer's
			c.Continue()
			return
		}
		e := t.tracee(id)
		if e.released == nil {
			e.released = make(chan struct{})
		}
		if self { // it can stop only once it has an answer, and will then ask again
			c.Return(0, restartAlways)
			return
		}
		go func(released <-chan struct{}) {
			select {
			case <-released:
			case <-time.After(releaseTime):
			}
			c.Continue()
		}(e.released)
	})
}

func (t *tracer) isLent(id int) bool { return time.Since(t.lent[id]) < 2*releaseTime }

// OuterID gives the supervisor's ID for a thread that a caller, perhaps in a container, knows by another.
func OuterID(caller, inner int) int {
	depth := len(strings.Fields(Status(caller, "NSpid"))) - 1
	if depth <= 0 {
		return inner
	}
	namespace := func(id int) string {
		name, _ := os.Readlink("/proc/" + strconv.Itoa(id) + "/ns/pid")
		return name
	}
	own := namespace(caller)
	for _, pid := range numbered("/proc") {
		if namespace(pid) != own {
			continue
		}
		for _, id := range threads(pid) {
			if ids := strings.Fields(Status(id, "NSpid")); len(ids) > depth && ids[depth] == strconv.Itoa(inner) {
				return id
			}
		}
	}
	return 0
}
