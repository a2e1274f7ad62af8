package supervisor

import "encoding/binary"

// restartAfterChildSignal adds SA_RESTART to a handler for SIGCHLD as it is installed.
//
// A signal that comes before the supervisor has received a call interrupts it,
// even one such as stat that programs never expect to fail that way. Without
// this, `test -f` in a shell with background jobs would now and then be wrong.
// Programs wait for SIGCHLD in calls that are never restarted, so little else changes.
func (c *Call) restartAfterChildSignal() {
	const ignore, restart = 1, 0x10000000
	defer c.Continue()
	le, action := binary.LittleEndian, make([]byte, 16) // the handler and the flags
	if _, err := c.Memory().ReadAt(action, int64(c.args[1])); err != nil || le.Uint64(action) <= ignore {
		return
	}
	le.PutUint64(action[8:], le.Uint64(action[8:])|restart)
	_, _ = c.Memory().WriteAt(action, int64(c.args[1])) // if it is read-only, it stays as it is
}
