package kfd

import (
	"cmp"
	"os"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// Caller is a thread that waits in a system call; see supervisor.Call.
type Caller interface {
	Thread() int
	ProcessID() int
	Memory() supervisor.Memory
	Descriptor(fd int) string
	Install(f *os.File, closeOnExec bool) (int, error)
	Freezer() supervisor.Freezer
	Waiting() bool
	OnInterrupt(end func())
	Return(value int, err error)
}

// Ioctl is a request under way.
type Ioctl struct {
	Caller
	Request abi.Request
	Arg     uint64
	// DeviceOf gives the number of the device that one of the caller's descriptors is open on, or zero.
	DeviceOf func(fd int) uint64

	data      []byte // the caller's struct
	unmapping unmapping
}

// Unsupported is the error for a request that a real driver may answer, and softwave does not.
// If it is not empty, it names the part of the request that is the reason. The program gets EINVAL.
type Unsupported string

func (u Unsupported) Error() string { return "softwave does not support " + cmp.Or(string(u), "it") }
func (u Unsupported) Unwrap() error { return unix.EINVAL }

// Mistake is the error for a request that Linux refuses too, where its number does not tell why.
type Mistake struct {
	Errno  unix.Errno
	Reason string
}

func (m Mistake) Error() string { return m.Reason }
func (m Mistake) Unwrap() error { return m.Errno }

// Load reads the request's struct into args.
func (c *Ioctl) Load(args any) error {
	c.data = make([]byte, c.Request.Size())
	if c.Request.In() {
		if err := c.Read(c.Arg, c.data); err != nil {
			return err
		}
	}
	abi.Decode(c.data, args)
	return nil
}

// Finish writes args back and ends the request.
func (c *Ioctl) Finish(args any, err error) { c.finishWith(0, args, err) }

// finishWith is Finish for a request that has a value.
func (c *Ioctl) finishWith(value int, args any, err error) {
	if c.Request.Out() {
		copy(c.data, abi.Encode(args))
		if failure := c.Write(c.Arg, c.data); err == nil {
			err = failure
		}
	}
	c.Return(value, err)
}

// Read copies from the caller.
func (c *Ioctl) Read(address uint64, p []byte) error {
	if _, err := c.Memory().ReadAt(p, int64(address)); err != nil {
		return unix.EFAULT
	}
	return nil
}

// Write copies to the caller.
func (c *Ioctl) Write(address uint64, p []byte) error {
	if _, err := c.Memory().WriteAt(p, int64(address)); err != nil {
		return unix.EFAULT
	}
	return nil
}

// Answer ends a request with a function of its struct. If that unmaps memory, the request may end after Answer returns.
func Answer[T any](c *Ioctl, f func(args *T) error) {
	args := new(T)
	if err := c.Load(args); err != nil {
		c.Return(0, err)
		return
	}
	err := f(args)
	c.unmapping.finish(func() { c.Finish(args, err) })
}

type handler func(*Process, *Ioctl)

// locked makes a handler of a method that needs Process.mu.
func locked[T any](f func(*Process, *Ioctl, *T) error) handler {
	return func(p *Process, c *Ioctl) {
		Answer(c, func(args *T) error {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.released {
				return unix.ESRCH
			}
			return f(p, c, args)
		})
	}
}

// unlocked makes a handler of a method that does its own locking.
func unlocked[T any](f func(*Process, *T) error) handler {
	return func(p *Process, c *Ioctl) { Answer(c, func(args *T) error { return f(p, args) }) }
}

// slow keeps a handler from holding up other callers.
func slow(h handler) handler { return func(p *Process, c *Ioctl) { go h(p, c) } }

var handlers = map[uint8]handler{
	abi.KFDGetVersion:          unlocked((*Process).version),
	abi.KFDGetClockCounters:    unlocked((*Process).clockCounters),
	abi.KFDSetMemoryPolicy:     unlocked((*Process).acceptPolicy),
	abi.KFDSetTrapHandler:      unlocked((*Process).setTrapHandler),
	abi.KFDGetTileConfig:       unlocked((*Process).tileConfig),
	abi.KFDAcquireVM:           locked((*Process).acquireVM),
	abi.KFDSetXnackMode:        locked((*Process).xnackMode),
	abi.KFDRuntimeEnable:       slow((*Process).enableRuntime),
	abi.KFDDebugTrap:           (*Process).debugTrap,
	abi.KFDGetApertures:        locked((*Process).apertures),
	abi.KFDSetScratchBackingVA: locked((*Process).setScratch),

	abi.KFDAvailableMemory: unlocked((*Process).availableMemory),
	abi.KFDAllocMemory:     locked((*Process).allocate),
	abi.KFDFreeMemory:      locked((*Process).free),
	abi.KFDMapMemory:       locked((*Process).mapMemory),
	abi.KFDUnmapMemory:     locked((*Process).unmapMemory),
	abi.KFDSVM:             locked((*Process).svm),
	abi.KFDGetDMABufInfo:   locked((*Process).dmabufInfo),
	abi.KFDImportDMABuf:    locked((*Process).importDMABuf),
	abi.KFDExportDMABuf:    locked((*Process).exportDMABuf),
	abi.KFDImportIPC:       locked((*Process).importIPC),
	abi.KFDExportIPC:       locked((*Process).exportIPC),

	abi.KFDCreateQueue:   locked((*Process).createQueue),
	abi.KFDDestroyQueue:  slow(locked((*Process).destroyQueue)),
	abi.KFDUpdateQueue:   locked((*Process).updateQueue),
	abi.KFDSetCUMask:     locked((*Process).setCUMask),
	abi.KFDAllocQueueGWS: locked((*Process).allocateGWS),
	abi.KFDPCSample:      locked((*Process).pcSample),

	abi.KFDCreateEvent:  locked((*Process).createEvent),
	abi.KFDDestroyEvent: unlocked((*Process).destroyEvent),
	abi.KFDSetEvent:     unlocked((*Process).setEvent),
	abi.KFDResetEvent:   unlocked((*Process).resetEvent),
	abi.KFDWaitEvents:   (*Process).waitEvents,
}

// Ioctl answers a request on /dev/kfd, now or later.
func (p *Process) Ioctl(c *Ioctl) {
	if c.Request.Number() != abi.KFDWaitEvents { // which idle threads repeat
		p.driver.poller.Expect()
	}
	if h, ok := handlers[c.Request.Number()]; ok {
		h(p, c)
	} else {
		c.Return(0, Unsupported(""))
	}
}
