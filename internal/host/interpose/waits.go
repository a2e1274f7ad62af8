package interpose

import (
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// HIP waits for a GPU by spinning, on a core that the kernel could use. The function
// here makes long waits sleep, as they do for a program that asks for blocking waits.

// The values of hsa_wait_state_t.
const blocked, spin = 0, 1

// The runtime's timeouts are in nanoseconds.
const (
	spinTime = 100 * time.Microsecond
	// napTime bounds the delay if a signal changes with no interrupt, as it does when a kernel sets it.
	napTime = 20 * time.Millisecond
	// shortestWait is the least timeout that may sleep. HIP 7 waits in rounds of 4 ms, so
	// a timeout below napTime is lengthened to it. HSA's timeouts are only hints.
	shortestWait = time.Millisecond
	// A signal with no mailbox never interrupts, and the runtime spins for it whatever the hint. HIP 6.4
	// uses those. The library polls them itself, with sleeps that grow by an eighth each time.
	firstSleep, lastSleep = 10 * time.Microsecond, time.Millisecond
)

// writeWait writes a function that takes a signal, a condition, a value, a timeout and a hint, and gives the signal's value.
func writeWait(a *x86.Asm, original x86.Operand) {
	const qword, dword, nanosleep = x86.Qword, x86.Dword, 35
	signal, value, left := x86.At(x86.RBP, -8), x86.At(x86.RBP, -16), x86.At(x86.RBP, -24)
	sleep := x86.At(x86.RBP, -32) // the nanoseconds of a timespec

	forward, long, poll, done := a.NewLabel(), a.NewLabel(), a.NewLabel(), a.NewLabel()
	a.Imm(x86.Cmp, dword, x86.Direct(x86.R8), spin)
	a.JumpIf(x86.NotEqual, forward)
	a.Imm(x86.Cmp, dword, x86.Direct(x86.RSI), int32(amdhsa.Less))
	a.JumpIf(x86.NotEqual, forward)
	a.Imm(x86.Cmp, qword, x86.Direct(x86.RCX), int32(shortestWait))
	a.JumpIf(x86.Below, forward)
	a.Imm(x86.Cmp, qword, x86.Direct(x86.RCX), int32(napTime))
	a.JumpIf(x86.AboveEqual, long)
	a.Const(x86.RCX, uint64(napTime))
	a.Bind(long)
	a.Bytes(0x55, 0x48, 0x89, 0xe5, 0x57, 0x52, 0x51) // push rbp; mov rbp, rsp; push rdi, rdx, rcx
	a.Bytes(0x6a, 0, 0x6a, 0, 0x6a, 0)                // push 0 three times, which aligns the stack
	a.Imm(x86.Mov, qword, sleep, int32(firstSleep))
	a.Const(x86.RCX, uint64(spinTime))
	again := a.Here()
	a.Call(forward)
	a.Op(x86.Cmp, qword, x86.RAX, value)
	a.JumpIf(x86.Less, done)
	a.Op(x86.Mov, qword, x86.RDI, signal)
	a.Imm(x86.Cmp, qword, x86.At(x86.RDI, amdhsa.SignalMailbox), 0)
	a.JumpIf(x86.Equal, poll)
	a.Const(x86.RSI, uint64(amdhsa.Less))
	a.Op(x86.Mov, qword, x86.RDX, value)
	a.Const(x86.RCX, uint64(napTime))
	a.Const(x86.R8, blocked)
	a.Imm(x86.Sub, qword, left, int32(napTime))
	a.JumpIf(x86.AboveEqual, again)
	a.Bind(done)
	a.Bytes(0xc9, 0xc3) // leave; ret

	a.Bind(forward)
	a.JumpThrough(original)

	a.Bind(poll)
	a.Op(x86.Lea, qword, x86.RDI, sleep.Plus(-8))
	a.Const(x86.RSI, 0)
	a.Const(x86.RDX, supervisor.PollMark)
	a.Const(x86.RAX, nanosleep)
	a.Bytes(0x0f, 0x05) // syscall
	a.Op(x86.Mov, qword, x86.RAX, signal)
	a.Op(x86.Mov, qword, x86.RAX, x86.At(x86.RAX, amdhsa.SignalValue))
	a.Op(x86.Cmp, qword, x86.RAX, value)
	a.JumpIf(x86.Less, done)
	a.Op(x86.Mov, qword, x86.RCX, left)
	a.Op(x86.Sub, qword, x86.RCX, sleep)
	a.JumpIf(x86.Below, done)
	a.Op(x86.Store, qword, x86.RCX, left)
	a.Imm(x86.Cmp, qword, sleep, int32(lastSleep))
	a.JumpIf(x86.AboveEqual, poll)
	a.Op(x86.Mov, qword, x86.RCX, sleep)
	a.ShiftImm(x86.Shr, qword, x86.RCX, 3)
	a.Op(x86.Add, qword, x86.RCX, sleep)
	a.Op(x86.Store, qword, x86.RCX, sleep)
	a.Jump(poll)
}
