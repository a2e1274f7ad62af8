package kfd

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// exception is an error as the driver tells of it.
type exception struct {
	raised abi.Exceptions
	memory abi.MemoryException // with abi.DeviceMemory
}

// Failed passes a queue's failure to the observer, and then to a debugger or the runtime as the hardware would.
func (p *Process) Failed(q *gpu.Queue, d *engine.Dispatch, err error) {
	if p.Image.Ending() || p.faulted.Load() {
		return
	}
	p.driver.observer.Failed(p, q, d, err)
	switch err.(type) {
	case *engine.Stopped, *gpu.Blocked:
		return
	case *engine.Unsupported:
		p.Image.Signal(unix.SIGKILL)
		return
	case *engine.Trap:
		p.trapped(q)
	}
	// A debugger that hears of a queue's exception looks for a wave to blame, and has none here. So it is told only of a fault.
	switch e := p.exceptionOf(q, err); {
	case e.raised != abi.DeviceMemory:
		p.tellOfQueue(q, e.raised)
	case !p.tellDebugger(p.debuggedQueueOf(q), e, nil):
		p.faulted.Store(true) // before the other queues stop
		p.cancel()
		p.tellOfFault(e.memory)
	}
}

// exceptions gives the one that kfd_ioctl.h has for each cause.
var exceptions = map[gpu.Cause]abi.Exceptions{
	gpu.WaveTrapped: abi.WaveAbort, gpu.ApertureViolation: abi.WaveAperture, gpu.BadDimensions: abi.PacketDimensions, gpu.BadGroupMemory: abi.PacketGroupMemory,
	gpu.BadCode: abi.PacketCode, gpu.BadPacket: abi.PacketUnsupported, gpu.BadGroupSize: abi.PacketGroupSize, gpu.BadVendorPacket: abi.PacketVendor,
}

func (p *Process) exceptionOf(q *gpu.Queue, err error) exception {
	cause := gpu.BadCode
	switch e := err.(type) {
	case *engine.Trap:
		cause = gpu.WaveTrapped
	case *gpu.PacketError:
		cause = e.Cause
	case *engine.Fault:
		if e.Unmapped() {
			return p.memoryFault(q.Device, e.Address)
		}
		cause = gpu.ApertureViolation
	default:
		if unmapped, ok := errors.AsType[*vm.Unmapped](err); ok {
			return p.memoryFault(q.Device, unmapped.Address)
		}
	}
	return exception{raised: exceptions[cause]}
}

func (p *Process) memoryFault(d *gpu.Device, address uint64) exception {
	e := exception{abi.DeviceMemory, abi.MemoryException{NotPresent: 1, Address: address &^ (abi.PageSize - 1), GPU: d.ID()}}
	if r := p.Space.Find(address); r != nil && r.Allows(d.Index, false) && !r.Allows(d.Index, true) {
		e.memory.NotPresent, e.memory.ReadOnly = 0, 1
	}
	return e
}

// tellOfFault gives the runtime a memory fault.
func (p *Process) tellOfFault(fault abi.MemoryException) {
	if p.faulted.Store(true); !p.events.memoryFault(fault) {
		p.Image.Signal(unix.SIGSEGV)
	}
}

// tellOfQueue gives the runtime a queue's exceptions.
func (p *Process) tellOfQueue(q *gpu.Queue, raised abi.Exceptions) {
	if !p.raise(q, raised) && !p.hang(q) {
		p.Image.Signal(unix.SIGBUS) // or the program would wait for ever
	}
}

// raise tells the runtime why a queue has stopped, and reports whether it could.
func (p *Process) raise(q *gpu.Queue, raised abi.Exceptions) bool {
	if q.Ring.SaveArea == 0 {
		for cause, exception := range exceptions {
			if exception == raised {
				return q.Raise(cause)
			}
		}
		return false
	}
	var header abi.SaveArea
	data := abi.Encode(&header)
	if p.Space.Read(q.Ring.SaveArea, data) != nil {
		return false
	}
	abi.Decode(data, &header)
	_, err := supervisor.Memory(p.Image.PID).WriteAt(abi.Encode(raised), int64(header.Payload))
	return err == nil && p.setEvent(&abi.ID{ID: header.Event}) == nil
}
