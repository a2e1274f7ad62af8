package supervisor

import "golang.org/x/sys/unix"

// registers is a copy of those of a thread in a ptrace stop. Reading and writing
// them fails only if the thread has been killed, which the tracer hears of next.
type registers struct {
	thread int
	unix.PtraceRegs
}

func (e *tracee) registers() *registers {
	r := &registers{thread: e.id}
	_ = unix.PtraceGetRegs(e.id, &r.PtraceRegs)
	return r
}

func (r *registers) store() { _ = unix.PtraceSetRegs(r.thread, &r.PtraceRegs) }
