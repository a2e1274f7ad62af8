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

// Failed passes a queue's failure to the observer, and then to the runtime as the hardware would.
func (p *Process) Failed(q *gpu.Queue, d *engine.Dispatch, err error) {
	if p.Image.Ending() || p.faulted.Load() {
		return
	}
	p.driver.observer.Failed(p, q, d, err)
	cause := gpu.BadCode
	switch e := err.(type) {
	case *engine.Stopped, *gpu.Blocked:
		return
	case *engine.Unsupported:
		p.Image.Signal(unix.SIGKILL)
		return
	case *engine.Trap:
		cause = gpu.WaveTrapped
	case *gpu.PacketError:
		cause = e.Cause
	case *engine.Fault:
		if e.Segment == engine.Global || e.Segment == engine.Code {
			p.memoryFault(q.Device, e.Address)
			return
		}
		cause = gpu.ApertureViolation
	default:
		if unmapped, ok := errors.AsType[*vm.Unmapped](err); ok {
			p.memoryFault(q.Device, unmapped.Address)
			return
		}
	}
	if !p.raise(q, cause) && !p.hang(q) {
		p.Image.Signal(unix.SIGBUS) // or the program would wait for ever
	}
}

// exceptionCodes gives the number that kfd_ioctl.h has for each cause.
var exceptionCodes = map[gpu.Cause]int{
	gpu.WaveTrapped: 1, gpu.ApertureViolation: 6, gpu.BadDimensions: 16, gpu.BadGroupMemory: 17, gpu.BadCode: 18,
	gpu.BadPacket: 20, gpu.BadGroupSize: 21, gpu.BadVendorPacket: 23,
}

// raise tells the runtime why a queue has stopped, and reports whether it could.
func (p *Process) raise(q *gpu.Queue, cause gpu.Cause) bool {
	if q.Ring.SaveArea == 0 {
		return q.Raise(cause)
	}
	var header abi.SaveArea
	data := abi.Encode(&header)
	if p.Space.Read(q.Ring.SaveArea, data) != nil {
		return false
	}
	abi.Decode(data, &header)
	_, err := supervisor.Memory(p.Image.PID).WriteAt(abi.Encode(uint64(1)<<(exceptionCodes[cause]-1)), int64(header.Payload))
	return err == nil && p.setEvent(&abi.ID{ID: header.Event}) == nil
}

// memoryFault stops all the process's queues and tells its runtime.
func (p *Process) memoryFault(d *gpu.Device, address uint64) {
	p.faulted.Store(true)
	p.cancel()
	exception := abi.MemoryException{NotPresent: 1, Address: address &^ (abi.PageSize - 1), GPU: d.ID()}
	if r := p.Space.Find(address); r != nil && r.Allows(d.Index, false) && !r.Allows(d.Index, true) {
		exception.NotPresent, exception.ReadOnly = 0, 1
	}
	if !p.events.memoryFault(exception) {
		p.Image.Signal(unix.SIGSEGV)
	}
}
