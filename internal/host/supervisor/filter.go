package supervisor

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data.
const (
	dataNumber    = 0
	dataArch      = 4
	dataPC        = 8
	dataArguments = 16
)

// isTrapped reports whether the filter may have sent a call to the listener.
func isTrapped(number int32, args arguments, ioctlTypes []byte) bool {
	if number == unix.SYS_IOCTL {
		return uint32(args[1])>>16 != 0 && slices.Contains(ioctlTypes, byte(args[1]>>8))
	}
	return pathCalls[number] != nil || remapCalls[number] != nil || number == unix.SYS_RT_SIGACTION || number == unix.SYS_PTRACE || slices.Contains(timedWaits, number)
}

// filter sends the listener the path calls, the ioctls of the given types, what the tracer must know of, and if asked the remapCalls.
func filter(ioctlTypes []byte, remaps bool, own ownMemory) []unix.SockFilter {
	const remap, allow, notify = 0xfd, 0xfe, 0xff // jump targets, resolved below
	var code []unix.SockFilter
	load := func(offset uint32) {
		code = append(code, unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset})
	}
	branch := func(test uint16, k uint32, yes, no uint8) {
		code = append(code, unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jt: yes, Jf: no})
	}
	// when adds the tests for one call. They begin with the low half of an argument, and allow what they do not send on.
	when := func(number int32, argument uint32, tests func()) {
		start := len(code)
		branch(unix.BPF_JEQ, uint32(number), 0, 0)
		load(dataArguments + 8*argument)
		tests()
		code[len(code)-1].Jf = allow
		code[start].Jf = uint8(len(code) - start - 1)
	}
	load(dataArch)
	branch(unix.BPF_JEQ, auditArch, 0, allow)
	load(dataNumber)
	for number := range pathCalls {
		branch(unix.BPF_JEQ, uint32(number), notify, 0)
	}
	when(unix.SYS_IOCTL, 1, func() {
		branch(unix.BPF_JSET, 0xffff0000, 0, allow) // old terminal requests have no size or direction
		code = append(code, unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: 0xff00})
		for _, t := range ioctlTypes {
			branch(unix.BPF_JEQ, uint32(t)<<8, notify, 0)
		}
	})
	when(unix.SYS_RT_SIGACTION, 1, func() { // with a new action
		branch(unix.BPF_JGT, 0, notify, 0)
		load(dataArguments + 8 + 4)
		branch(unix.BPF_JGT, 0, notify, 0)
	})
	when(unix.SYS_PTRACE, 0, func() {
		for _, request := range debuggerRequests {
			branch(unix.BPF_JEQ, request, notify, 0)
		}
	})
	for _, number := range timedWaits {
		when(number, 3, func() { // with a timeout above zero
			branch(unix.BPF_JSET, 1<<31, allow, 0)
			branch(unix.BPF_JGT, 0, notify, 0)
		})
	}
	if remaps {
		for number := range remapCalls {
			branch(unix.BPF_JEQ, uint32(number), remap, 0)
		}
		code[len(code)-1].Jf = allow
		for i := range code {
			if code[i].Jt == remap {
				code[i].Jt = uint8(len(code) - i - 1)
			}
		}
		load(dataPC + 4)
		branch(unix.BPF_JEQ, uint32(own.code.Start>>32), 0, 3)
		load(dataPC)
		branch(unix.BPF_JGE, uint32(own.code.Start), 0, 1)
		branch(unix.BPF_JGE, uint32(own.code.End), 0, allow)
		load(dataArguments + 8*5)
		branch(unix.BPF_JEQ, ownCall, allow, 0)
		load(dataNumber)
		when(unix.SYS_MMAP, 3, func() {
			branch(unix.BPF_JSET, ownMapping, allow, 0)
			branch(unix.BPF_JSET, unix.MAP_FIXED, 0, allow)
			branch(unix.BPF_JEQ, heapMapping, 0, notify)
			load(dataArguments)
			branch(unix.BPF_JSET, heapChunk-1, notify, 0)
			load(dataArguments + 4)
			branch(unix.BPF_JGE, uint32(own.heap>>32), 0, notify)
			branch(unix.BPF_JGT, uint32(own.heap>>32)+1, notify, 0)
		})
		when(unix.SYS_MPROTECT, 2, func() { // malloc makes pages writable very often, and that takes nothing away
			branch(unix.BPF_JEQ, unix.PROT_READ|unix.PROT_WRITE, allow, 0)
			branch(unix.BPF_JGE, 0, notify, 0)
		})
		when(unix.SYS_MADVISE, 2, func() {
			for _, advice := range alteringAdvice {
				branch(unix.BPF_JEQ, advice, notify, 0)
			}
		})
		when(unix.SYS_CLONE, 0, func() {
			branch(unix.BPF_JSET, unix.CLONE_VM, allow, 0)
			branch(unix.BPF_JGE, 0, notify, 0)
		})
		branch(unix.BPF_JGE, 0, notify, 0)
	}
	for i := range code {
		for _, jump := range []*uint8{&code[i].Jt, &code[i].Jf} {
			if *jump >= allow {
				*jump = uint8(len(code)-i-1) + *jump - allow
			}
		}
	}
	return append(code,
		unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
}

// installFilter filters the calling thread.
func installFilter(code []unix.SockFilter) (listener int, err error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("cannot set no_new_privs: %w", err)
	}
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	install := func(flags uintptr) (uintptr, unix.Errno) {
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
		return fd, errno
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	// From Linux 5.19, a signal need not interrupt a call that is being answered.
	fd, errno := install(flags | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errno == unix.EINVAL {
		fd, errno = install(flags)
	}
	runtime.KeepAlive(code)
	if errno != 0 {
		var host unix.Utsname
		_ = unix.Uname(&host) // it cannot fail with a good pointer
		return 0, whyNoListener(errno, unix.ByteSliceToString(host.Release[:])+" "+unix.ByteSliceToString(host.Version[:]))
	}
	// From Linux 6.6, caller and supervisor can take turns on one CPU. It is only a speed-up.
	_ = unix.IoctlSetInt(int(fd), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	return int(fd), nil
}

// whyNoListener explains a failure to get a listener, given the kernel's release and version as uname has them.
func whyNoListener(errno unix.Errno, kernel string) error {
	const taken = "this process already has a seccomp supervisor, and Linux allows only one; if that is another softwave, run the program directly"
	const gVisorsDate = "Sun Jan 10 15:06:54 PST 2016" // which it gives as the time of its build
	switch {
	case errno == unix.EBUSY && strings.Contains(strings.ToLower(kernel), "microsoft"):
		return errors.New(taken + "; otherwise it is WSL 2's mirrored networking: set networkingMode=nat in .wslconfig, and run `wsl --shutdown`")
	case errno == unix.EBUSY:
		return errors.New(taken)
	case strings.Contains(kernel, "gvisor") || strings.Contains(kernel, gVisorsDate):
		return errors.New("this container runs under gVisor, which has no seccomp listener to give; use another container runtime, such as runc, or a virtual machine")
	}
	return fmt.Errorf("cannot install a seccomp listener: %w; softwave needs Linux 5.9 or later, and a container that allows seccomp(2)", errno)
}
