package kfd

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/engine"
)

// This file tells a debugger of exceptions, and passes on to the runtime those that it sends.

// raise adds to the exceptions of a source, and says whether the debugger wants any of them. It needs debugging.mu.
func (s *session) raise(source *abi.Exceptions, exceptions abi.Exceptions) bool {
	*source |= exceptions
	if s.wanted&exceptions == 0 {
		return false
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return true
}

// release lets the runtime go on.
func (s *session) release() {
	if s.released != nil {
		close(s.released)
		s.released = nil
	}
}

// tellDebugger raises a queue's exceptions, if there is a debugger and it wants them. report is for when it sends them on.
func (p *Process) tellDebugger(q *debuggedQueue, e exception, report func()) bool {
	p.debug.mu.Lock()
	defer p.debug.mu.Unlock()
	s := p.debug.session
	if s == nil || q == nil || s.wanted&e.raised == 0 {
		return false
	}
	if d := &s.devices[q.Device.Index]; e.raised&abi.DeviceMemory != 0 && d.raised&abi.DeviceMemory == 0 {
		d.fault = e.memory
		s.raise(&d.raised, abi.DeviceMemory)
	}
	if s.raise(&q.raised, e.raised&abi.OfQueues); report != nil {
		q.report = report
	}
	return true
}

// stopped hears that a wave has halted itself. softwave explains an error only when the debugger lets the program see it.
func (p *Process) stopped(q *debuggedQueue, d *engine.Dispatch, stop engine.Stop) bool {
	p.trapped(q.Queue)
	e := exception{raised: abi.WaveTrap}
	switch err := stop.Err.(type) {
	case *engine.Trap:
		if err.ID == abortTrap {
			e.raised = abi.WaveAbort
		}
	case *engine.Unsupported:
		e.raised = abi.WaveIllegal
	case *engine.Fault:
		if e = p.exceptionOf(q.Queue, err); err.Unmapped() {
			e.raised |= abi.WaveMemory
		}
	}
	if e.raised == abi.WaveTrap { // a breakpoint, a step or a watchpoint
		return p.tellDebugger(q, e, nil)
	}
	return p.tellDebugger(q, e, func() { p.driver.observer.Failed(p, q.Queue, d, stop.Err) })
}

// abortTrap is the ID of the trap for abort and a failed assert.
const abortTrap = 2

func (p *Process) setExceptions(_ *Ioctl, args *abi.DebugEvent) error {
	s := p.debug.session
	s.wanted = args.Exceptions
	if _, source := p.nextEvent(); source != nil {
		s.raise(source, *source)
	}
	return nil
}

// nextEvent finds a source that has an exception which the debugger wants: a queue, or else a device, or else the process.
func (p *Process) nextEvent() (at abi.DebugEvent, source *abi.Exceptions) {
	s := p.debug.session
	for _, q := range p.debuggedQueues() {
		if q.raised&s.wanted != 0 {
			return abi.DebugEvent{GPU: q.Device.ID(), Queue: q.id}, &q.raised
		}
	}
	for i := range s.devices {
		if d := &s.devices[i]; d.raised&s.wanted != 0 {
			return abi.DebugEvent{GPU: p.driver.Devices[i].ID()}, &d.raised
		}
	}
	if s.raised&s.wanted != 0 {
		return at, &s.raised
	}
	return at, nil
}

func (p *Process) queryEvent(_ *Ioctl, args *abi.DebugEvent) error {
	at, source := p.nextEvent()
	if source == nil {
		return unix.EAGAIN
	}
	at.Exceptions = *source
	*source &^= args.Exceptions
	*args = at
	return nil
}

func (p *Process) queryException(c *Ioctl, args *abi.ExceptionQuery) error {
	s, asked := p.debug.session, abi.Exceptions(1)<<(args.Code-1)
	var source *abi.Exceptions
	var info any = struct{}{}
	switch q := p.debug.queues[args.Source]; {
	case asked&abi.OfQueues != 0 && q != nil:
		source = &q.raised
	case asked&abi.OfDevices != 0:
		_, d, err := p.debuggedDevice(args.Source)
		if err != nil {
			return err
		}
		if source = &d.raised; asked == abi.DeviceMemory {
			info = &d.fault
		}
	case asked == abi.ProcessRuntime:
		source, info = &s.raised, &p.debug.runtime
	default:
		return unix.EINVAL
	}
	if *source&asked == 0 {
		return unix.ENODATA
	}
	if args.Clear != 0 {
		*source &^= asked
	}
	return c.writePrefix(args.Info, &args.Size, info)
}

func (p *Process) sendToRuntime(_ *Ioctl, args *abi.DebugEvent) (int, error) {
	e := exception{raised: args.Exceptions &^ abi.ProcessRuntime}
	p.debug.mu.Lock()
	if args.Exceptions&abi.ProcessRuntime != 0 {
		p.debug.session.release()
	}
	_, d, err := p.debuggedDevice(args.GPU)
	q, report := p.debug.queues[args.Queue], func() {}
	if err == nil {
		e.memory = d.fault
	}
	if q != nil && q.report != nil && e.raised != 0 {
		report, q.report = q.report, nil
	}
	p.debug.mu.Unlock()
	switch {
	case e.raised == 0:
		return 0, nil
	case err != nil:
		return 0, err
	case q == nil && e.raised&abi.OfQueues != 0:
		return 0, unix.EINVAL
	}
	report()
	if e.raised&abi.DeviceMemory != 0 {
		p.tellOfFault(e.memory)
	}
	if queues := e.raised & abi.OfQueues; queues != 0 {
		p.tellOfQueue(q.Queue, queues)
	}
	return 0, nil
}

// enableRuntime hears that the runtime starts or ends, and keeps it waiting until a debugger has seen that. One that says so takes its
// queues' exceptions through their save areas. It is told to leave core dumps to the driver, so that a fault writes no file as large as the GPU's memory.
func (p *Process) enableRuntime(c *Ioctl) {
	var args abi.RuntimeEnable
	err := c.Load(&args)
	for err == nil {
		var released <-chan struct{}
		if released, err = p.switchRuntime(&args); released == nil {
			break
		}
		err = awaitDebugger(released)
	}
	args.Capabilities = abi.DriverDumpsCore
	c.Finish(&args, err)
}

func (p *Process) switchRuntime(args *abi.RuntimeEnable) (released <-chan struct{}, err error) {
	p.debug.mu.Lock()
	defer p.debug.mu.Unlock()
	var next abi.RuntimeInfo
	if args.Mode&abi.RuntimeEnabled != 0 {
		next = abi.RuntimeInfo{Debug: args.Debug, Enabled: 1, Temporaries: 1}
	}
	s, again := p.debug.session, p.debug.runtime.Enabled == next.Enabled
	switch {
	case again && p.debug.interrupted:
	case again && next.Enabled != 0:
		return nil, unix.EBUSY
	case !again && s != nil && s.raise(&s.raised, abi.ProcessRuntime):
		s.release()
		s.released = make(chan struct{})
	}
	p.debug.runtime = next
	p.runtimeEnabled.Store(next.Enabled != 0)
	if p.debug.interrupted = s != nil && s.released != nil; p.debug.interrupted {
		return s.released, nil
	}
	return nil, nil
}

// awaitDebugger waits for a moment. Then the thread is told to ask again, because the debugger cannot stop it until it has an answer.
func awaitDebugger(over <-chan struct{}) error {
	select {
	case <-over:
		return nil
	case <-time.After(debuggedSlice):
		return unix.EINTR
	}
}

// writePrefix copies as much of a struct as the caller has room for, and gives its whole size in place of that room.
func (c *Ioctl) writePrefix(address uint64, size *uint32, v any) error {
	data := abi.Encode(v)
	room := min(int(*size), len(data))
	*size = uint32(len(data))
	return c.Write(address, data[:room])
}
