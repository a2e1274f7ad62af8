package supervisor

import (
	"maps"

	"golang.org/x/sys/unix"
)

const auditArch = unix.AUDIT_ARCH_X86_64

func init() {
	const cwd = unix.AT_FDCWD
	maps.Copy(pathCalls, map[int32]func(a arguments) pathCall{
		unix.SYS_OPEN:     func(a arguments) pathCall { return pathCall{open, cwd, a[0], int(a[1]), 0, 0} },
		unix.SYS_STAT:     func(a arguments) pathCall { return pathCall{stat, cwd, a[0], 0, a[1], 0} },
		unix.SYS_LSTAT:    func(a arguments) pathCall { return pathCall{stat, cwd, a[0], unix.AT_SYMLINK_NOFOLLOW, a[1], 0} },
		unix.SYS_ACCESS:   func(a arguments) pathCall { return pathCall{access, cwd, a[0], 0, 0, int(a[1])} },
		unix.SYS_READLINK: func(a arguments) pathCall { return pathCall{readlink, cwd, a[0], 0, a[1], fd(a[2])} },
	})
}
