package supervisor

import (
	"maps"

	"golang.org/x/sys/unix"
)

const auditArch = unix.AUDIT_ARCH_X86_64

// These calls are those of other architectures, with the caller's own folder.
func init() {
	remapCalls[unix.SYS_FORK] = remapCalls[unix.SYS_CLONE]
	like := func(number int32, convert func(a arguments) arguments) func(arguments) pathCall {
		general := pathCalls[number]
		return func(a arguments) pathCall {
			call := general(convert(a))
			call.dir = cwd
			return call
		}
	}
	maps.Copy(pathCalls, map[int32]func(a arguments) pathCall{
		unix.SYS_OPEN:     like(unix.SYS_OPENAT, func(a arguments) arguments { return arguments{1: a[0], a[1]} }),
		unix.SYS_STAT:     like(unix.SYS_NEWFSTATAT, func(a arguments) arguments { return arguments{1: a[0], a[1]} }),
		unix.SYS_LSTAT:    like(unix.SYS_NEWFSTATAT, func(a arguments) arguments { return arguments{1: a[0], a[1], noFollow} }),
		unix.SYS_ACCESS:   like(unix.SYS_FACCESSAT, func(a arguments) arguments { return arguments{1: a[0], a[1]} }),
		unix.SYS_READLINK: like(unix.SYS_READLINKAT, func(a arguments) arguments { return arguments{1: a[0], a[1], a[2]} }),
	})
}
