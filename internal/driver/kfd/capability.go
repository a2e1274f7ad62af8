package kfd

import (
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/gpu/savearea"
)

// Bits of a node's capability, from kfd_sysfs.h.
const (
	capWatchPoints   = 1<<7 | 2<<8 // four of them
	capDoorbell64    = 2 << 12
	capDebugger      = 0xf << 15 // with overrides of traps, modes of launch and precise faults
	capSRAMECC       = 1 << 26
	capSVM           = 1 << 27
	capCoherentHost  = 1 << 28
	capRuntimeEnable = 1 << 29 // "the firmware supports debugging"; without it, hsa_shut_down does not finish its work
	capQueueReset    = 1 << 31 // a queue that hangs is stopped alone
)

// DebugProperties says that a watchpoint's mask has bits 0 to 31, so that it can be of single bytes, and that each wave says which dispatch it is of.
const DebugProperties = 0 | 31<<4 | 1<<10

// Capability is what the topology says that a GPU can do.
func Capability(m *model.Model) uint32 {
	capability := uint32(capWatchPoints | capDoorbell64 | capSVM | capRuntimeEnable | capQueueReset)
	if savearea.Supports(m.Arch) {
		capability |= capDebugger
	}
	if m.Integrated {
		capability |= capCoherentHost
	}
	if m.SRAMECC {
		capability |= capSRAMECC
	}
	return capability
}
