package supervisor

import (
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// With cgo, Go's mappings do not come from softwave's own code, which is why the filter is told of none here.
func TestTheFilterLetsGosHeapGrow(t *testing.T) {
	heap := findOwnMemory().heap &^ (heapChunk - 1)
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good, so that the thread ends with its filter
		listener, err := installFilter(filter(nil, true, ownMemory{heap: heap}))
		if err != nil {
			t.Error(err)
			return
		}
		_ = unix.Close(listener) // each trapped call now fails with ENOSYS
		for _, c := range []struct {
			address uint64
			flags   uintptr
			want    unix.Errno
		}{
			// The length is zero, so a call that gets through changes nothing.
			{heap + 1<<30, heapMapping, unix.EINVAL},
			{heap + 1<<30 + 4096, heapMapping, unix.ENOSYS},
			{heap + 1<<30, unix.MAP_ANON | unix.MAP_FIXED | unix.MAP_SHARED, unix.ENOSYS},
			{heap + 2<<32, heapMapping, unix.ENOSYS},
			{heap - 1<<32, heapMapping, unix.ENOSYS},
			{heap + 2<<32, unix.MAP_ANON | unix.MAP_PRIVATE, unix.EINVAL},
		} {
			if _, _, got := unix.Syscall6(unix.SYS_MMAP, uintptr(c.address), 0, unix.PROT_READ|unix.PROT_WRITE, c.flags, ^uintptr(0), 0); got != c.want {
				t.Errorf("mmap at %#x with flags %#x gives %v, want %v", c.address, c.flags, got, c.want)
			}
		}
	}()
	<-done
}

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
