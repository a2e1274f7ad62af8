package supervisor

import (
	"fmt"
	"os"
	"strings"
)

// Sleeper is the system call that a thread sleeps in.
type Sleeper struct {
	Number int
	Args   [4]uint64
}

// PollMark is a third argument of nanosleep, which takes only two. By it softwave's own library shows that the thread waits for a GPU.
const PollMark = 0x736f667477617665

// Sleepers has an entry for each thread of a process. It is nil if the thread is running or stopped, or cannot be looked at.
func Sleepers(pid int) (all []*Sleeper) {
	for _, id := range threads(pid) {
		s := new(Sleeper)
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/syscall", pid, id))
		_, err := fmt.Sscan(string(text), &s.Number, &s.Args[0], &s.Args[1], &s.Args[2], &s.Args[3])
		if err != nil || strings.IndexAny(Status(id, "State"), "SD") != 0 {
			s = nil
		}
		all = append(all, s)
	}
	return all
}
