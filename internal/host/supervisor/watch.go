package supervisor

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// This file has the processor's debug registers tell of a thread's accesses to a few bytes.

// MaxWatchpoints is how many a thread can have.
const MaxWatchpoints = 4

// Watchpoint is one byte. It is hit once, and then removed.
type Watchpoint struct {
	Address uint64
	// Reads says that a read hits it too, and not only a write.
	Reads bool
	// Hit is given the address after the instruction, and the word on top of the stack. The thread is stopped meanwhile.
	Hit func(after, top uint64)
}

// Watch replaces the watchpoints of the calling thread, from when the call returns. The thread stays traced.
func (c *Call) Watch(points []Watchpoint) error {
	t, result := c.tracer, make(chan error)
	t.do(func() {
		var err error
		switch id := c.Thread(); {
		case t.isLent(id):
			err = errors.New("a debugger has it")
		case t.threads[id] == nil:
			err = t.seize(id)
		}
		if err == nil {
			e := t.tracee(c.Thread())
			same := slices.EqualFunc(e.watched, points, func(a, b Watchpoint) bool { return a.Address == b.Address && a.Reads == b.Reads && a.Hit != nil })
			if e.watched, e.borrowed = slices.Clone(points), false; !same {
				e.rewatch = true
				err = ptrace(unix.PTRACE_INTERRUPT, e.id, 0) // it stops as the call returns
			}
		}
		result <- err
	})
	return <-result
}

// hitWatchpoints says whether a SIGTRAP is for any, and calls those.
func (e *tracee) hitWatchpoints() bool {
	if e.watched == nil {
		return false
	}
	hits, r := e.takeHits(), e.registers()
	for i := range e.watched {
		if point := &e.watched[i]; hits>>i&1 != 0 && point.Hit != nil {
			point.Hit(r.PC(), r.top())
			point.Hit, e.rewatch = nil, true
		}
	}
	return hits != 0
}
