package engine

import (
	"encoding/binary"
	"fmt"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// readDescriptor reads the kernel's descriptor, and refuses one that softwave cannot honour.
func (j *job) readDescriptor() error {
	if err := j.ReadDescriptor(j.memory, &j.kernel); err != nil {
		return &Invalid{fmt.Sprintf("cannot read the kernel's descriptor: %v", err)}
	}
	return checkDescriptor(&j.kernel, j.Dispatch)
}

// fillUserData works out the user SGPRs, and gives the address that every wave starts at.
func (j *job) fillUserData() (entry uint64, err error) {
	if j.Registers != nil {
		j.userData = j.Registers.UserData
		return j.Descriptor, nil
	}
	k, arch := &j.kernel, j.Device.Arch
	next := len(k.AppendUserData(j.userData[:0], &amdhsa.UserData{
		ScratchDescriptor: lift.ScratchDescriptor(), Packet: j.Packet, Queue: j.Queue, Kernarg: j.Kernarg,
		DispatchID: j.ID, FlatScratch: lift.ScratchBase, PrivateSize: j.PrivateSize,
	}))
	offset, count, skip := k.Preload(arch)
	if user := int(k.UserSGPRs(arch)); next+count > user {
		return 0, refusal("its descriptor asks for %d user SGPRs, but .amdhsa_user_sgpr_count is %d", next+count, user)
	}
	if entry = k.Entry(j.Descriptor) + skip; count == 0 {
		return entry, nil
	}
	arguments := make([]byte, 4*count)
	if err := vm.Read(j.memory, j.Kernarg+offset, arguments); err != nil {
		return 0, &Invalid{fmt.Sprintf("cannot read the kernel's arguments: %v", err)}
	}
	for i := range count {
		j.userData[next+i] = binary.LittleEndian.Uint32(arguments[4*i:])
	}
	return entry, nil
}
