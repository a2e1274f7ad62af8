package supervisor

import "golang.org/x/sys/unix"

const (
	callSize = 2          // of the instruction syscall
	noCall   = ^uint64(0) // in Orig_rax, which otherwise holds the number of the call that the thread is in
)

// timedWaits are the calls that wokenInVain ends on time. Their fourth argument is a timeout in milliseconds.
var timedWaits = []int32{unix.SYS_EPOLL_WAIT, unix.SYS_EPOLL_PWAIT}

// call gives the system call that the thread is returning from, and its errno. That is zero if there is no call.
func (r *registers) call() (int32, arguments, unix.Errno) {
	const code64 = 0x33 // calls of 32-bit code have other numbers
	if r.Orig_rax == noCall || r.Cs != code64 {
		return 0, arguments{}, 0
	}
	return int32(r.Orig_rax), arguments{r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9}, r.result()
}

func (r *registers) inCall() bool { return r.Orig_rax != noCall }

func (r *registers) result() unix.Errno { return unix.Errno(-r.Rax) }

func (r *registers) setResult(errno unix.Errno) {
	r.Rax = -uint64(errno)
	r.store()
}

// restartAfterHandler has an interrupted call made again, whatever the flags of the signal's handler.
// It gives what, if anything, is left to do when the handler is about to run.
func (r *registers) restartAfterHandler(unix.Signal) func() {
	r.setResult(restartAlways)
	return nil
}

// makeCall has the thread run the call instruction that ends at an address, for another system call.
func (r registers) makeCall(end uint64, number int, a arguments) {
	r.Rip, r.Orig_rax, r.Rax = end-callSize, noCall, uint64(number)
	r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9 = a[0], a[1], a[2], a[3], a[4], a[5]
	r.store()
}

// returnTo has the thread go on at an address, as from a call with this result.
func (r registers) returnTo(address uint64, errno unix.Errno) {
	r.Rip, r.Orig_rax = address, noCall
	r.setResult(errno)
}
