package kfd_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/driver/drm"
	"github.com/softwave-gpu/softwave/internal/driver/kfd"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// warnings is an observer that keeps the first of those, and hears nothing else.
type warnings chan string

func (warnings) Attached(*kfd.Process)                                    {}
func (warnings) Failed(*kfd.Process, *gpu.Queue, *engine.Dispatch, error) {}

func (w warnings) Warn(message string) {
	select {
	case w <- message:
	default:
	}
}

// client is a driver with two GPUs, and a stopped process in whose name requests are made.
type client struct {
	driver *kfd.Driver
	pid    int
	stack  uint64 // the lowest address of the process's stack, which has 128 KiB
	files  []*os.File
	warned warnings
}

func newClient(t testing.TB) *client {
	t.Helper()
	child := exec.CommandContext(t.Context(), "sh", "-c", "trap '' SEGV BUS; while :; do kill -STOP $$; done")
	child.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = child.Wait() })
	c := &client{pid: child.Process.Pid, warned: make(warnings, 1)}
	_, waitErr := unix.Wait4(c.pid, nil, unix.WUNTRACED, nil)
	maps, mapsErr := os.ReadFile(fmt.Sprintf("/proc/%d/maps", c.pid))
	eng, poolErr := engine.New(engine.Options{Threads: 1})
	if err := errors.Join(waitErr, mapsErr, poolErr); err != nil {
		t.Fatal(err)
	}
	c.stack, _ = strconv.ParseUint(string(regexp.MustCompile(`(?m)^(\w+)-.*\[stack]`).FindSubmatch(maps)[1]), 16, 64)
	m, _ := model.Named("gfx90a")
	poller := gpu.NewPoller(t.Context())
	var err error
	if c.driver, err = kfd.New(t.Context(), gpu.NewDevices(m, 2, eng, poller), eng, poller, c.warned); err != nil {
		t.Fatal(err)
	}
	c.driver.HostMemory = 64 << 20
	return c
}

// newProcess is a new client whose process has acquired the first GPU, and ends with the test.
func newProcess(t *testing.T) (*client, *kfd.Process) {
	t.Helper()
	c := newClient(t)
	p, err := c.driver.Attach(&call{client: c})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Release)
	succeed(t, c.takeAll(t, p, acquire(gpu0)))
	return c, p
}

// call is a kfd.Caller.
type call struct {
	*client
	answers atomic.Int32
	result  chan error
}

func (c *call) Thread() int                 { return c.pid }
func (c *call) ProcessID() int              { return c.pid }
func (c *call) Memory() supervisor.Memory   { return supervisor.Memory(c.pid) }
func (c *call) Freezer() supervisor.Freezer { return supervisor.Freezer{} }
func (c *call) OnInterrupt(func())          {}
func (c *call) Waiting() bool               { return true }

func (c *call) Descriptor(fd int) string {
	if fd < 0 || fd >= len(c.files) {
		return ""
	}
	return supervisor.Descriptor(os.Getpid(), int(c.files[fd].Fd()))
}

func (c *call) Install(f *os.File, _ bool) (int, error) {
	c.files = append(c.files, f)
	return len(c.files) - 1, nil
}

func (c *call) Return(_ int, err error) {
	if c.answers.Add(1) == 1 {
		c.result <- err
	}
}

// renderNode is the descriptor that the process has for a DRM node.
const renderNode = 1000

func deviceOf(fd int) uint64 {
	if fd == renderNode {
		return unix.Mkdev(abi.MajorDRM, abi.FirstRenderMinor)
	}
	return 0
}

// request makes a request of /dev/kfd, or of the first render node.
func (c *client) request(p *kfd.Process, request abi.Request, arg uint64) *call {
	caller := &call{client: c, result: make(chan error, 1)}
	ioctl := &kfd.Ioctl{Caller: caller, Request: request, Arg: arg, DeviceOf: deviceOf}
	if request.Type() == abi.TypeDRM {
		drm.Node{Driver: c.driver, Device: c.driver.Devices[0]}.Ioctl(p, ioctl)
	} else {
		p.Ioctl(ioctl)
	}
	return caller
}
