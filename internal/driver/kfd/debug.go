package kfd

import (
	"context"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/gpu/savearea"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// This file begins and ends a debugger's session with a process, and keeps its settings. It follows Linux's kfd_debug.c.

// debugging is what a debugger can learn and change of a process.
type debugging struct {
	// busy is held through each of the debugger's requests. It is taken before any other lock.
	busy sync.Mutex

	// warned holds the messages that have been given.
	warned sync.Map

	mu      sync.Mutex // guards the rest; no other lock of the driver's is taken under it
	runtime abi.RuntimeInfo
	// interrupted says that the runtime has yet to have the answer to its last change of that.
	interrupted bool
	queues      map[uint32]*debuggedQueue
	session     *session // nil without a debugger
}

// session is the state that ends with a debugger's stay.
type session struct {
	debugger *Process
	wake     chan struct{} // a token has the debugger's descriptor written; closed at the end
	forget   func() bool   // stops waiting for the debugger's end

	wanted, raised abi.Exceptions // the second is the process's own
	devices        []debuggedDevice
	// released is not nil while the runtime must wait, for the debugger to see it start or end. It is closed when that is over.
	released                     chan struct{}
	launchMode, traps, precision uint32
}

type debuggedDevice struct {
	raised      abi.Exceptions
	fault       abi.MemoryException // the first that is still raised
	watchpoints [engine.MaxWatchpoints]engine.Watchpoint
}

// debugOp is an operation on a process with a session. It may change its arguments, and gives the value of the call.
type debugOp func(p *Process, c *Ioctl, args []byte) (int, error)

func withArgs[T any](f func(*Process, *Ioctl, *T) (int, error)) debugOp {
	return func(p *Process, c *Ioctl, data []byte) (int, error) {
		args := new(T)
		abi.Decode(data, args)
		value, err := f(p, c, args)
		copy(data, abi.Encode(args))
		return value, err
	}
}

// inSession makes an operation of a method that needs debugging.mu.
func inSession[T any](f func(*Process, *Ioctl, *T) error) debugOp {
	return withArgs(func(p *Process, c *Ioctl, args *T) (int, error) {
		p.debug.mu.Lock()
		defer p.debug.mu.Unlock()
		return 0, f(p, c, args)
	})
}

// setting makes an operation of a method that changes what waves do.
func setting[T any](f func(*Process, *T) error) debugOp {
	return inSession(func(p *Process, _ *Ioctl, args *T) error {
		defer p.attachQueues()
		return f(p, args)
	})
}

var debugOps = map[uint32]debugOp{
	abi.DebugDisable:           withArgs(func(p *Process, _ *Ioctl, _ *abi.ID) (int, error) { p.endSession(); return 0, nil }),
	abi.DebugSendRuntimeEvent:  withArgs((*Process).sendToRuntime),
	abi.DebugSetExceptions:     inSession((*Process).setExceptions),
	abi.DebugSetLaunchOverride: setting((*Process).overrideLaunch),
	abi.DebugSetLaunchMode:     setting((*Process).setLaunchMode),
	abi.DebugSuspendQueues:     withArgs((*Process).suspendQueues),
	abi.DebugResumeQueues:      withArgs((*Process).resumeQueues),
	abi.DebugSetWatch:          setting((*Process).setWatch),
	abi.DebugClearWatch:        setting((*Process).clearWatch),
	abi.DebugSetFlags:          setting((*Process).setPrecision),
	abi.DebugQueryEvent:        inSession((*Process).queryEvent),
	abi.DebugQueryException:    inSession((*Process).queryException),
	abi.DebugQueueSnapshot:     inSession((*Process).queueSnapshot),
	abi.DebugDeviceSnapshot:    inSession((*Process).deviceSnapshot),
}

// debugTrap answers a debugger. The process that it names need not have opened a device.
func (p *Process) debugTrap(c *Ioctl) {
	var args abi.DebugTrap
	if err := c.Load(&args); err != nil {
		c.Return(0, err)
		return
	}
	target, err := p.debuggee(c, &args)
	if err != nil {
		c.Return(0, err)
		return
	}
	go func() { // a suspension takes a while
		target.debug.busy.Lock()
		defer target.debug.busy.Unlock()
		op, err := target.debugOp(p, args.Op)
		value := 0
		if err == nil {
			value, err = op(target, c, args.Args[:])
		}
		if err != nil && !target.Image.Live() { // it has ended meanwhile, and a debugger takes any other error as fatal
			err = unix.ESRCH
		}
		c.finishWith(value, &args, err)
	}()
}

// debuggee finds the process that a request names. To begin a session, the caller must be that process or trace it.
func (p *Process) debuggee(c *Ioctl, args *abi.DebugTrap) (*Process, error) {
	thread := supervisor.OuterID(c.Thread(), int(args.PID))
	if target := p.driver.processWith(thread); args.Op != abi.DebugEnable {
		if target == nil || !target.Image.Live() {
			return nil, unix.ESRCH
		}
		return target, nil
	}
	switch pid, tracer := supervisor.Relations(thread); {
	case pid == 0:
		return nil, unix.ESRCH
	case pid != p.Image.PID && (tracer == 0 || !p.Image.Has(tracer)):
		return nil, unix.EPERM
	default:
		return p.driver.attach(pid)
	}
}

// debugOp gives an operation, if a debugger may ask for it now.
func (p *Process) debugOp(debugger *Process, number uint32) (debugOp, error) {
	p.debug.mu.Lock()
	defer p.debug.mu.Unlock()
	switch s, op := p.debug.session, debugOps[number]; {
	case number == abi.DebugEnable:
		return inSession(func(p *Process, c *Ioctl, args *abi.DebugSession) error { return p.beginSession(debugger, c, args) }), nil
	case s == nil:
		return nil, unix.EINVAL
	case op == nil:
		return nil, Unsupported("that operation")
	case s.debugger != debugger:
		return nil, unix.EPERM
	case number >= abi.DebugSetLaunchOverride && number <= abi.DebugClearWatch && p.debug.runtime.Enabled == 0:
		return nil, unix.EACCES
	default:
		return op, nil
	}
}

func (p *Process) beginSession(debugger *Process, c *Ioctl, args *abi.DebugSession) error {
	if p.debug.session != nil {
		return unix.EALREADY
	}
	if m := p.driver.Devices[0].Model; !savearea.Supports(m.Arch) {
		p.driver.observer.Warn("softwave does not know how " + m.Target + " saves its waves, so no debugger can attach; use `softwave record` and `softwave debug`")
		return unix.ENODEV
	}
	if err := c.writePrefix(args.Runtime, &args.Size, &p.debug.runtime); err != nil {
		return err
	}
	notify, err := debugger.Image.Descriptor(int(args.Notify))
	if err != nil {
		return unix.EBADF
	}
	s := &session{debugger: debugger, wake: make(chan struct{}, 1), wanted: args.Exceptions, devices: make([]debuggedDevice, len(p.driver.Devices))}
	go announce(s.wake, notify)
	s.forget = context.AfterFunc(debugger.ctx, func() { p.abandon(s) })
	p.debug.session = s
	p.events.hurry.Store(true)
	p.attachQueues()
	return nil
}

// announce writes a byte for each token. The debugger's descriptor may block.
func announce(tokens <-chan struct{}, to *os.File) {
	for range tokens {
		_, _ = to.WriteString(".") // it is full, or nobody listens
	}
	_ = to.Close()
}

// abandon ends a session, if it is still the process's, or any if s is nil.
func (p *Process) abandon(s *session) {
	p.debug.busy.Lock()
	defer p.debug.busy.Unlock()
	// Only one who holds busy changes the session.
	if now := p.debug.session; now != nil && (s == nil || s == now) {
		p.endSession()
	}
}

// endSession needs debugging.busy.
func (p *Process) endSession() {
	p.debug.mu.Lock()
	s, queues := p.debug.session, p.debuggedQueues()
	p.debug.session = nil
	s.forget()
	s.release()
	close(s.wake)
	p.events.hurry.Store(false)
	p.attachQueues()
	p.debug.mu.Unlock()
	for _, q := range queues {
		p.resume(q)
	}
	p.driver.engine.CodeChanged(&p.Space)
}

// attachQueues gives each queue the session's settings, or none. It needs debugging.mu.
func (p *Process) attachQueues() {
	for _, q := range p.debug.queues {
		s := p.debug.session
		if s == nil {
			q.Debugger.Detach()
			continue
		}
		q.Debugger.Attach(&engine.DebugSettings{
			Stopped:     func(d *engine.Dispatch, stop engine.Stop) bool { return p.stopped(q, d, stop) },
			Watchpoints: s.devices[q.Device.Index].watchpoints, Watches: s.traps&abi.TrapWatch != 0, HoldsLaunch: s.launchMode == abi.LaunchHalt,
		})
	}
}

// overrideLaunch says which exceptions trap in new waves. A fault always does, and arithmetic never.
func (p *Process) overrideLaunch(args *abi.LaunchOverride) error {
	const supported = abi.TrapWatch | abi.TrapViolation
	s, asked := p.debug.session, *args
	switch {
	case asked.Mode > abi.OverrideReplace:
		return unix.EINVAL
	case asked.Enabled&^supported != 0:
		return unix.EACCES
	}
	args.Enabled, args.Supported = s.traps, supported
	s.traps = s.traps&^asked.Supported | asked.Enabled&asked.Supported
	return nil
}

func (p *Process) setLaunchMode(mode *uint32) error {
	if *mode > abi.LaunchHalt {
		return Unsupported("that mode of launching waves")
	}
	p.debug.session.launchMode = *mode
	return nil
}

// setPrecision changes nothing: a wave always stops just after the instruction at fault.
func (p *Process) setPrecision(flags *uint32) error {
	if *flags&^abi.PreciseMemory != 0 {
		return unix.EACCES
	}
	s := p.debug.session
	*flags, s.precision = s.precision, *flags
	return nil
}

func (p *Process) debuggedDevice(id uint32) (*gpu.Device, *debuggedDevice, error) {
	d, err := p.driver.device(id)
	if err != nil {
		return nil, nil, unix.ENODEV
	}
	return d, &p.debug.session.devices[d.Index], nil
}

func (p *Process) setWatch(args *abi.SetWatch) error {
	_, d, err := p.debuggedDevice(args.GPU)
	if err != nil {
		return err
	} else if args.Mode > abi.WatchAll {
		return unix.EINVAL
	}
	for i, w := range d.watchpoints {
		if w == (engine.Watchpoint{}) {
			args.ID, d.watchpoints[i] = uint32(i), engine.Watchpoint{
				Address: args.Address, Mask: 0xffffffff<<32 | uint64(args.Mask), Atomics: args.Mode != abi.WatchLoads,
				Loads: args.Mode == abi.WatchLoads || args.Mode == abi.WatchAll, Stores: args.Mode == abi.WatchChanges || args.Mode == abi.WatchAll,
			}
			return nil
		}
	}
	return unix.ENOMEM
}

func (p *Process) clearWatch(args *abi.ClearWatch) error {
	_, d, err := p.debuggedDevice(args.GPU)
	if err != nil {
		return err
	} else if args.ID >= engine.MaxWatchpoints || d.watchpoints[args.ID] == (engine.Watchpoint{}) {
		return unix.EINVAL
	}
	d.watchpoints[args.ID] = engine.Watchpoint{}
	return nil
}
