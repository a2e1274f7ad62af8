package engine

import (
	"encoding/binary"
	"fmt"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// descriptor is the parts of a kernel's 64 bytes that say how its waves start.
// LLVM's AMDGPUUsage, under "Kernel Descriptor", defines each field.
type descriptor struct {
	PrivateSize                        uint32
	EntryOffset                        uint64
	Resources1, Resources2, Resources3 uint32
	Properties, Preload                uint16
}

func parseDescriptor(b *[64]byte) descriptor {
	le := binary.LittleEndian
	return descriptor{
		PrivateSize: le.Uint32(b[4:]), EntryOffset: le.Uint64(b[16:]),
		Resources3: le.Uint32(b[44:]), Resources1: le.Uint32(b[48:]), Resources2: le.Uint32(b[52:]),
		Properties: le.Uint16(b[56:]), Preload: le.Uint16(b[58:]),
	}
}

// Bits of descriptor.Properties. The first seven ask for user SGPRs, in this order.
const (
	wantsScratchDescriptor = 1 << iota
	wantsPacket
	wantsQueue
	wantsKernarg
	wantsDispatchID
	wantsFlatScratch
	wantsPrivateSize
	wave32 = 1 << 10
)

// Bits of descriptor.Resources2.
const (
	wantsScratch   = 1 << 0
	wantsGroupX    = 1 << 7 // Y and Z follow
	wantsGroupY    = 1 << 8
	wantsGroupZ    = 1 << 9
	wantsGroupInfo = 1 << 10
)

func (k *descriptor) wants(bits uint32) bool { return k.Resources2&bits != 0 }

// threadIDs is how many of a thread's x, y and z the kernel is told.
func (k *descriptor) threadIDs() int { return int(k.Resources2>>11&3) + 1 }

func packedThreadIDs(a isa.Arch) bool { return a.Has(isa.UnifiedRegisters) || a.Generation() >= 11 }

func (k *descriptor) lanes(a isa.Arch) int {
	if a == isa.GFX1250 || a.Generation() > 9 && k.Properties&wave32 != 0 {
		return 32
	}
	return 64
}

// vectorRegisters is how many a wave has, and which is its first AGPR.
func (k *descriptor) vectorRegisters(a isa.Arch) (count, accumulators uint32) {
	blocks := k.Resources1&63 + 1
	switch {
	case a.Has(isa.UnifiedRegisters):
		return blocks * 8, (k.Resources3&63 + 1) * 4
	case a == isa.GFX908:
		return blocks * 8, blocks * 4
	case a == isa.GFX1250:
		return blocks * 16, 0
	case k.lanes(a) == 32:
		return blocks * 8, 0
	}
	return blocks * 4, 0
}

// scalarRegisters is how many SGPRs a wave has. gfx9 gives them in sixteens, and later generations give all.
func (k *descriptor) scalarRegisters(a isa.Arch) uint32 {
	if a.Generation() > 9 {
		return 128
	}
	return (k.Resources1>>7&7 + 1) * 16
}

func (k *descriptor) mode(a isa.Arch) uint32 {
	r := k.Resources1
	mode := r>>12&0xff | r>>26&1<<23
	if a.Generation() < 12 {
		mode |= r>>21&1<<8 | r>>23&1<<9
	}
	return mode
}

func (k *descriptor) userScalars(a isa.Arch) uint32 {
	if a == isa.GFX1250 {
		return k.Resources2 >> 1 & 63
	}
	return k.Resources2 >> 1 & 31
}

// userData is the scalar registers that every wave of a dispatch starts with,
// and the address that it starts at.
func (k *descriptor) userData(d *Dispatch, memory vm.Memory, words []uint32) (entry uint64, err error) {
	next, arch := words[:0], d.Device.Arch
	if scratch := lift.ScratchDescriptor(); k.Properties&wantsScratchDescriptor != 0 {
		next = append(next, scratch[:]...)
	}
	for i, pair := range [...]uint64{d.Packet, d.Queue, d.Kernarg, d.ID, lift.ScratchBase} {
		if k.Properties&(wantsPacket<<i) != 0 {
			next = append(next, uint32(pair), uint32(pair>>32))
		}
	}
	if k.Properties&wantsPrivateSize != 0 {
		next = append(next, (d.PrivateSize+3)&^3)
	}
	count, from := int(k.Preload&0x7f), uint64(k.Preload>>7)
	if !arch.Has(isa.PreloadsArguments) { // the firmware does not look, and the oldest code objects have flags there
		count = 0
	}
	if user := int(k.userScalars(arch)); len(next)+count > user {
		return 0, refusal("its descriptor asks for %d user SGPRs, but .amdhsa_user_sgpr_count is %d", len(next)+count, user)
	}
	if entry = d.Descriptor + k.EntryOffset; count == 0 {
		return entry, nil
	}
	arguments := make([]byte, 4*count)
	if err := vm.Read(memory, d.Kernarg+4*from, arguments); err != nil {
		return 0, &Invalid{fmt.Sprintf("cannot read the kernel's arguments: %v", err)}
	}
	for i := range count {
		words[len(next)+i] = binary.LittleEndian.Uint32(arguments[4*i:])
	}
	if arch != isa.GFX1250 {
		entry += 256 // past the code that loads them where the hardware does not
	}
	return entry, nil
}
