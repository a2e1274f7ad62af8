package supervisor

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestHostsWithNoListenerAreNamed(t *testing.T) {
	for _, c := range []struct {
		errno        unix.Errno
		kernel, want string
	}{
		{unix.EBUSY, "5.15.146.1-microsoft-standard-WSL2 #1 SMP", "mirrored networking"},
		{unix.EINVAL, "4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016", "gVisor"},
		{unix.EINVAL, "4.19.0-gvisor #1 SMP", "gVisor"},
		{unix.EINVAL, "4.19.128-microsoft-standard #1 SMP", "Linux 5.9"},
		{unix.EBUSY, "6.1.0-18-amd64 #1 SMP", "run the program directly"},
	} {
		got := whyNoListener(c.errno, c.kernel).Error()
		if !strings.Contains(got, c.want) || strings.Contains(got, "WSL") != (c.want == "mirrored networking") {
			t.Errorf("%v on %s: want %q, got %q", c.errno, c.kernel, c.want, got)
		}
	}
}
