package engine

import (
	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// Registers is how the waves of a PM4 dispatch start. Such a dispatch has no descriptor
// in memory and no packet, and its Descriptor is the address of its first instruction.
type Registers struct {
	Kernel   amdhsa.Descriptor
	UserData [amdhsa.MaxUserSGPRs]uint32
}

// ReadDescriptor gives the kernel's descriptor, or what stands for it.
func (d *Dispatch) ReadDescriptor(memory vm.Memory, k *amdhsa.Descriptor) error {
	if d.Registers == nil {
		return vm.Read(memory, d.Descriptor, k[:])
	}
	*k = d.Registers.Kernel
	return nil
}
