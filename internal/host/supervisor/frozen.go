package supervisor

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Frozen is a process none of whose threads runs. It is valid until the work of Freeze returns.
type Frozen struct {
	tracer *tracer
	thread *tracee // makes the calls
	site   uint64
	stops  chan unix.WaitStatus // of that thread

	saved *registers // nil until the first call
	mask  uint64     // of blocked signals
	gone  bool
}

// Read fills p from the process's memory, or fails.
func (f *Frozen) Read(address uint64, p []byte) error {
	_, err := Memory(f.thread.id).transfer(unix.ProcessVMReadv, p, int64(address))
	return err
}

// Write stores all of p, or fails.
func (f *Frozen) Write(address uint64, p []byte) error {
	_, err := Memory(f.thread.id).transfer(unix.ProcessVMWritev, p, int64(address))
	return err
}

// Call has the process make one of the system calls that change its mappings. The Handler does not hear of it.
func (f *Frozen) Call(number int, args ...uint64) (uint64, error) {
	all := arguments{5: ownCall}
	if copy(all[:], args); number == unix.SYS_MMAP {
		all[3] |= ownMapping
	}
	if f.saved == nil {
		f.saved, f.mask = f.thread.registers(), f.thread.blockSignals(^uint64(0)) // no handler may see the borrowed registers
		f.tracer.frozen.Store(f)
	}
	f.saved.makeCall(f.site, number, all)
	for range 2 { // the call's entry and its exit
		f.runUntil(func(s unix.WaitStatus) bool { return s.StopSignal() == syscallStop })
	}
	if f.gone {
		return 0, unix.ESRCH
	}
	const maxErrno = 4095
	errno := f.thread.registers().result()
	if errno-1 < maxErrno {
		return 0, errno
	}
	return -uint64(errno), nil
}

// runUntil lets the thread run to a stop of some kind, and gives that stop's signal.
func (f *Frozen) runUntil(wanted func(unix.WaitStatus) bool) unix.Signal {
	for deliver := unix.Signal(0); !f.gone; {
		_ = ptrace(unix.PTRACE_SYSCALL, f.thread.id, uintptr(deliver)) // if it has been killed, that is heard next
		status := <-f.stops
		switch deliver = 0; {
		case !status.Stopped():
			f.gone = true
		case wanted(status):
			return status.StopSignal()
		case status>>16 == 0 && status.StopSignal() != syscallStop: // SIGSTOP cannot be blocked
			deliver = status.StopSignal()
		}
	}
	return 0
}

// finish puts the thread back in the kind of stop that it was in. Only from there does Linux restart the call that was interrupted.
func (f *Frozen) finish() {
	if f.saved == nil {
		return
	}
	_ = ptrace(unix.PTRACE_INTERRUPT, f.thread.id, 0)
	f.thread.halted = f.runUntil(func(s unix.WaitStatus) bool { return s>>16 == unix.PTRACE_EVENT_STOP })
	f.tracer.frozen.Store(nil)
	f.saved.store()
	f.thread.blockSignals(f.mask)
}

// BusyAddress is one that Linux writes between the calls, or zero. Its page must not be missing or replaced at such a time.
func (f *Frozen) BusyAddress() uint64 {
	var rseq struct{ address, _, _ uint64 }
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_RSEQ_CONFIGURATION, uintptr(f.thread.id), unsafe.Sizeof(rseq), uintptr(unsafe.Pointer(&rseq)), 0, 0)
	return rseq.address
}
