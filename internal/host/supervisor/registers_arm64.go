package supervisor

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// On arm64, Linux has prepared a restart before a tracer sees the signal: the thread is back at
// its call instruction, with its arguments. It undoes that if the handler lacks SA_RESTART.
// A call that fails with EINTR has lost its first argument, so it cannot be restarted at all.

const (
	callSize        = 4
	callInstruction = 0xd4000001 // svc #0
)

var timedWaits []int32

// call gives the system call that the thread is about to make, for the first time or again.
func (r *registers) call() (int32, arguments, unix.Errno) {
	var code [callSize]byte
	if _, err := Memory(r.thread).ReadAt(code[:], int64(r.Pc)); err != nil || binary.LittleEndian.Uint32(code[:]) != callInstruction {
		return 0, arguments{}, 0
	}
	return int32(r.Regs[8]), arguments(r.Regs[:6]), restartIfAsked
}

// inCall takes every thread to be in a call, since Linux has already forgotten whether it was.
func (r *registers) inCall() bool { return true }

func (r *registers) result() unix.Errno { return unix.Errno(-r.Regs[0]) }

func (r *registers) setResult(errno unix.Errno) {
	r.Regs[0] = -uint64(errno)
	r.store()
}

// restartAfterHandler gives what to do when the signal's handler is about to run:
// put the call back among the registers that are saved on the handler's stack.
func (r *registers) restartAfterHandler(signal unix.Signal) func() {
	const savedX0, savedPC = 312, 568 // in struct rt_sigframe
	if !catches(r.thread, signal) {
		return nil
	}
	return func() {
		var now unix.PtraceRegs
		if unix.PtraceGetRegs(r.thread, &now) == nil && now.Sp != r.Sp {
			le := binary.LittleEndian
			_, _ = Memory(r.thread).WriteAt(le.AppendUint64(nil, r.Regs[0]), int64(now.Sp+savedX0))
			_, _ = Memory(r.thread).WriteAt(le.AppendUint64(nil, r.Pc), int64(now.Sp+savedPC))
		}
	}
}

// makeCall has the thread run the call instruction that ends at an address, for another system call.
func (r registers) makeCall(end uint64, number int, a arguments) {
	r.Pc, r.Regs[8] = end-callSize, uint64(number)
	copy(r.Regs[:], a[:])
	r.store()
}

// returnTo has the thread go on at an address, as from a call with this result.
func (r registers) returnTo(address uint64, errno unix.Errno) {
	r.Pc = address
	r.setResult(errno)
}
