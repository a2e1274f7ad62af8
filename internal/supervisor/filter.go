package supervisor

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data.
const (
	dataNumber = 0
	dataArch   = 4
	dataFirst  = 16 // the low half of the first argument
	dataSecond = 24
)

// filter sends the path calls, sigaction for SIGCHLD, and the ioctls of the given types to the listener.
func filter(ioctlTypes []byte) []unix.SockFilter {
	const allow, notify = 0xfe, 0xff // jump targets, resolved below
	var code []unix.SockFilter
	load := func(offset uint32) {
		code = append(code, unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset})
	}
	branch := func(test uint16, k uint32, yes, no uint8) {
		code = append(code, unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jt: yes, Jf: no})
	}
	load(dataArch)
	branch(unix.BPF_JEQ, auditArch, 0, allow)
	load(dataNumber)
	for number := range pathCalls {
		branch(unix.BPF_JEQ, uint32(number), notify, 0)
	}
	branch(unix.BPF_JEQ, unix.SYS_RT_SIGACTION, 0, 2)
	load(dataFirst)
	branch(unix.BPF_JEQ, uint32(unix.SIGCHLD), notify, allow)
	branch(unix.BPF_JEQ, unix.SYS_IOCTL, 0, allow)
	load(dataSecond)
	branch(unix.BPF_JSET, 0xffff0000, 0, allow) // old terminal requests have no size or direction
	code = append(code, unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: 0xff00})
	for _, t := range ioctlTypes {
		branch(unix.BPF_JEQ, uint32(t)<<8, notify, 0)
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
func installFilter(ioctlTypes []byte) (listener int, err error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("cannot set no_new_privs: %w", err)
	}
	code := filter(ioctlTypes)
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
	switch errno {
	case 0:
		// From Linux 6.6, caller and supervisor can take turns on one CPU. It is only a speed-up.
		_ = unix.IoctlSetInt(int(fd), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
		return int(fd), nil
	case unix.EBUSY:
		return 0, errors.New("this process already has a seccomp supervisor; if that is another softwave, run the program directly")
	}
	return 0, fmt.Errorf("cannot install a seccomp listener: %w; softwave needs Linux 5.9 or later, and a container that allows seccomp(2)", errno)
}
