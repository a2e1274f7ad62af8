package kfd

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// HostState says whether anything but kernels can still write some address spaces, of which each is that of one dispatch under way.
func (d *Driver) HostState(spaces []*vm.Space) engine.HostState {
	if !d.poller.Still(len(spaces)) {
		return engine.HostBusy
	}
	state := engine.HostWaits
	for _, p := range d.Processes() {
		if slices.Contains(spaces, &p.Space) {
			state = min(state, p.hostState())
		}
	}
	return state
}

func (p *Process) hostState() engine.HostState {
	if p.shares.Load() {
		return engine.HostBusy
	}
	state := engine.HostWaits
	for _, call := range supervisor.Sleepers(p.Image.PID) {
		switch {
		case call == nil:
			state = engine.HostUnknown
		case !waitsForGood(call):
			return engine.HostBusy
		}
	}
	return state
}

// waitsForGood says whether a thread waits for the GPU, or for another thread with no timeout.
func waitsForGood(call *supervisor.Sleeper) bool {
	switch call.Number {
	case unix.SYS_FUTEX:
		return call.Args[3] == 0
	case unix.SYS_IOCTL:
		return uint16(call.Args[1]) == abi.TypeKFD<<8|abi.KFDWaitEvents
	}
	return call.Number == unix.SYS_NANOSLEEP && call.Args[2] == supervisor.PollMark
}
