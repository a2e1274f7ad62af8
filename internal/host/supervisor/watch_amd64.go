package supervisor

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// debugRegister is the offset of one in struct user.
func debugRegister(n int) uintptr { return 848 + 8*uintptr(n) }

const debugStatus, debugControl = 6, 7

func (e *tracee) setDebugRegister(n int, value uint64) {
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_POKEUSR, uintptr(e.id), debugRegister(n), uintptr(value), 0, 0)
}

// loadWatchpoints gives them to a stopped thread.
func (e *tracee) loadWatchpoints() {
	const enabled, writes, readsAndWrites = 1, 1 << 16, 3 << 16
	var control uint64
	for i, point := range e.watched {
		if point.Hit == nil {
			continue
		}
		e.setDebugRegister(i, point.Address)
		if control |= enabled<<(2*i) | writes<<(4*i); point.Reads {
			control |= readsAndWrites << (4 * i)
		}
	}
	e.setDebugRegister(debugControl, control)
}

// takeHits has a bit for each watchpoint that has stopped the thread.
func (e *tracee) takeHits() uint64 {
	var status [8]byte
	_, _ = unix.PtracePeekUser(e.id, debugRegister(debugStatus), status[:])
	e.setDebugRegister(debugStatus, 0)
	return uint64(status[0]) & (1<<MaxWatchpoints - 1)
}

func (r *registers) top() uint64 {
	var word [8]byte
	_, _ = Memory(r.thread).ReadAt(word[:], int64(r.Rsp))
	return binary.LittleEndian.Uint64(word[:])
}
