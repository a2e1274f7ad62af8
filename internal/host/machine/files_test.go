package machine_test

import (
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestFiles(t *testing.T) {
	t.Parallel()
	program := host(t, "files.cpp", "-static")
	for name := range strings.FieldsSeq("descriptors folders openat2 errors attributes listings") {
		t.Run(name, func(t *testing.T) { expectOutput(t, run(t, program, name), "ok\n") })
	}
}

const fileCommands = `ls -ld /dev/kfd /dev/dri/* /sys/class/drm/card0 | cut -c1-10
	find /dev -maxdepth 2 -type c \( -name kfd -o -name 'render*' \) | sort
	find /sys/devices -name gpu_id | sort
	cd -P /sys/class/kfd/kfd/topology/nodes && cat 1/name && cd -P ../../../.. && /bin/pwd`

const fileCommandsOutput = `crw-rw-rw-
crw-rw-rw-
crw-rw-rw-
lrwxrwxrwx
/dev/dri/renderD128
/dev/kfd
/sys/devices/virtual/kfd/kfd/topology/nodes/0/gpu_id
/sys/devices/virtual/kfd/kfd/topology/nodes/1/gpu_id
gfx90a
/sys/devices/virtual
`

func TestFileCommands(t *testing.T) {
	t.Parallel()
	expectOutput(t, run(t, "sh", "-c", fileCommands), fileCommandsOutput)
}

// The container has its own /dev and process IDs, and nothing in /sys.
func TestInAContainer(t *testing.T) {
	t.Parallel()
	inside := []string{testkit.Tool(t, "bwrap", "bubblewrap"), "--bind", "/", "/", "--dev", "/dev", "--unshare-pid", "--proc", "/proc", "--tmpfs", "/sys"}
	if r := testkit.Exec(t, inside[0], append(inside[1:], "true")...); r.Code != 0 {
		t.Skipf("this host allows no container: %v", r)
	}
	expectOutput(t, run(t, append(inside, "sh", "-c", fileCommands)...), fileCommandsOutput)
	for _, name := range []string{"storm", "debuggers", "waits_are_interrupted"} {
		expectOutput(t, run(t, append(inside, host(t, "signals.cpp", "-static"), name)...), "ok\n")
	}
}
