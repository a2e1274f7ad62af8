package engine

import (
	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// The flat apertures. The driver reports these to the runtime; each is 4 GiB.
const (
	SharedAperture  = lift.SharedAperture
	PrivateAperture = lift.PrivateAperture
)

// Device is what a dispatch must know of the GPU that runs it.
type Device struct {
	Arch    isa.Arch
	Chip    isa.Chip
	LDSSize uint32 // the most that one group may use
	// Clock reads the constant-rate counter that s_memrealtime gives.
	Clock func() uint64
	// Resident, if set, says how many groups of so many threads and bytes of LDS the GPU holds at once.
	Resident func(kernel *amdhsa.Descriptor, threads, lds int) uint64
	// Shares, if set, says what part of each of the GPU's resources one such group takes.
	Shares func(kernel *amdhsa.Descriptor, threads, lds int) [3]float64
	// Index is the GPU's number in vm.Rights. Those matter only if it HasPeers.
	Index    int
	HasPeers bool
}

// Dispatch is one launch of a kernel.
type Dispatch struct {
	Device *Device
	Space  *vm.Space

	Descriptor uint64 // address of the kernel descriptor
	Kernarg    uint64
	Packet     uint64 // address of the AQL packet
	Queue      uint64 // address of the runtime's queue structure
	ID         uint64 // the packet's index in its queue

	Grid        [3]uint32 // in threads
	Block       [3]uint16
	Cluster     amdhsa.Cluster
	GroupSize   uint32 // bytes of LDS a group
	PrivateSize uint32 // bytes of scratch a thread

	// Units is how many compute units the queue's mask allows, or zero for all.
	Units uint32

	// Registers is nil unless PM4 commands have set up the dispatch.
	Registers *Registers

	// LacksLDS says that the kernel may need more LDS than it has been given. What the hardware lets
	// pass is then a Fault: a store past the end, and any load if there is no LDS at all.
	LacksLDS bool

	// Debugger, if set, is that of the dispatch's queue.
	Debugger *Debugger

	// Interrupt is called when a wave sends an interrupt message, with the wave's M0.
	Interrupt func(m0 uint32)
}

// GroupThreads is how many threads a whole group has.
func (d *Dispatch) GroupThreads() int { return int(d.Block[0]) * int(d.Block[1]) * int(d.Block[2]) }
