package machine_test

import (
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

// host builds a C++ program that needs no GPU compiler.
func host(t *testing.T, name string, flags ...string) string {
	t.Helper()
	return testkit.Compile(t, testkit.Tool(t, "g++", "g++"), "testdata/"+name, append([]string{"-std=c++17", "-pthread", "-Itestdata"}, flags...)...)
}

func TestDriverCalls(t *testing.T) {
	t.Parallel()
	program := host(t, "driver.cpp")
	for name := range strings.FieldsSeq("metadata creation ipc_flags cpu_node fences timelines runtime_enable firmware") {
		t.Run(name, func(t *testing.T) { expectOutput(t, run(t, "--gpu=gfx942", program, name), "ok\n") })
	}
}

func TestRefusalsAreNamedIfTheProgramFails(t *testing.T) {
	t.Parallel()
	program := host(t, "driver.cpp")
	expectOutput(t, run(t, "env", "CODE=0", program, "refused"), "")
	r := run(t, "env", "CODE=3", program, "refused")
	expectMatches(t, r.Stderr, `refused AMDKFD_IOC_CRIU_OP: softwave does not support it`, `refused ioctl 0x7f of /dev/kfd`,
		`refused AMDKFD_IOC_FREE_MEMORY_OF_GPU: invalid argument\n`, `refused DRM_IOCTL_AMDGPU_INFO: softwave does not support query 0x7777`,
		`refused AMDKFD_IOC_ACQUIRE_VM: drm_fd is not open on`, `refused AMDKFD_IOC_CREATE_QUEUE: ACQUIRE_VM for that GPU must come first`)
	if r.Code != 3 || strings.Count(r.Stderr, "\n") != 6 {
		t.Errorf("want exit code 3, and each refusal once; got %v", r)
	}
	// What a runtime asks in any case must not be blamed for a program's own failure.
	eachHIP(t, func(t *testing.T, h hip) {
		if r := run(t, "--gpu="+h.target, "sh", "-c", `"$0" streams && exit 3`, h.build(t, "runtime.hip")); r.Code != 3 || r.Stderr != "" {
			t.Error(r)
		}
	})
}

func TestLowAddressLimitIsNamed(t *testing.T) {
	t.Parallel()
	r := run(t, "--gpu="+hip63.target, "sh", "-c", `ulimit -v 2097152; "$0" streams && exit 1`, hip63.build(t, "runtime.hip"))
	expectMatches(t, r.Stderr, "softwave: `ulimit -v` allows 2.0 GiB .* about 33 GiB")
}
