package guardian

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// awaitDeath waits for the process behind a pidfd, and reports whether it has ended.
func awaitDeath(handle int) bool {
	state := []unix.PollFd{{Fd: int32(handle), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(state, -1); err != unix.EINTR { //nolint:errorlint // it is a bare errno
			return err == nil && state[0].Revents&unix.POLLIN != 0
		}
	}
}

// killProcesses goes on until a round finds no process that is new: one that has been killed cannot fork.
func (m Mark) killProcesses() {
	killed := map[int]bool{}
	for before := -1; len(killed) > before; {
		before = len(killed)
		entries, _ := os.ReadDir("/proc")
		for _, e := range entries {
			pid, err := strconv.Atoi(e.Name())
			var limit unix.Rlimit
			if err == nil && unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur == uint64(m) {
				_ = unix.Kill(pid, unix.SIGKILL) // it may just have ended
				killed[pid] = true
			}
		}
	}
}

func (m Mark) removeFiles() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), m.TempPrefix()) {
			_ = os.RemoveAll(os.TempDir() + "/" + e.Name()) // there is nobody left to tell
		}
	}
}
