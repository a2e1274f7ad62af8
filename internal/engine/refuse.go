package engine

import (
	"fmt"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file refuses the kernel descriptors that softwave cannot honour.
//
// The fields that it neither honours nor refuses cannot change a result. They tune speed (PRIORITY, BULKY,
// WG_RR_EN, FWD_PROGRESS, INST_PREF_SIZE, GLG_EN, TCP_SPLIT, ENABLE_DIDT_THROTTLE, FLAT_SCRATCH_IS_NV, IMAGE_OP,
// and DISABLE_PERF, which the runtime sets in its own kernels for gfx12), allow orders that softwave does not
// take (MEM_ORDERED), or are replaced by the command processor (ENABLE_TRAP_HANDLER, GRANULATED_LDS_SIZE).

// refusal is the error for a kernel that cannot be started.
func refusal(format string, args ...any) error {
	return &Unsupported{Reason: fmt.Sprintf(format, args...)}
}

// checkDescriptor refuses a descriptor that asks for what softwave cannot do, or that no manual gives a meaning.
func checkDescriptor(k *amdhsa.Descriptor, d *Dispatch) error {
	a := d.Device.Arch
	for i, name := range amdhsa.ArithmeticExceptions {
		if k.Has(amdhsa.ArithmeticException(i)) {
			return refusal("its descriptor sets .amdhsa_exception_%s, and softwave raises no arithmetic exceptions; set it to 0", name)
		}
	}
	const debugger, undefined = "which is for a debugger to set", "which this target does not have"
	for _, rule := range [...]struct {
		broken     bool
		field, why string
	}{
		{k.Has(amdhsa.Privileged), "PRIV", debugger},
		{k.Has(amdhsa.DebugMode), "DEBUG_MODE", debugger},
		{k.Has(amdhsa.DebugUser), "CDBG_USER", debugger},
		{k.Has(amdhsa.AddressWatchException), "ENABLE_EXCEPTION_ADDRESS_WATCH", debugger},
		{k.Has(amdhsa.MemoryException), "ENABLE_EXCEPTION_MEMORY", debugger},
		{a.Generation() == 11 && k.Has(amdhsa.TrapOnStart), "TRAP_ON_START", debugger},
		{a.Generation() == 11 && k.Has(amdhsa.TrapOnEnd), "TRAP_ON_END", debugger},
		{k.DynamicVGPRs(a), "ENABLE_DYNAMIC_VGPR", "which softwave does not implement"},
		{a.Has(isa.SharedVGPRs) && k.Has(amdhsa.SharedVGPRCount), ".amdhsa_shared_vgpr_count", "which softwave does not implement"},
		{a.Has(isa.UnifiedRegisters) && k.Has(amdhsa.SplitGroups) && d.GroupSize != 0, ".amdhsa_tg_split", "with which a group cannot use LDS; build without -mtgsplit"},
		{k.Get(amdhsa.LastThreadID) == 3, ".amdhsa_system_vgpr_workitem_id to 3", "which is undefined"},
		{k.Barriers(a) > maxNamedBarriers, ".amdhsa_named_barrier_count", "to more than the hardware has"},
		{k.UserSGPRs(a) > amdhsa.UserSGPRLimit(a), ".amdhsa_user_sgpr_count", "to more than the hardware can fill"},
		{a.Has(isa.ArchitectedScratch) && k.Has(amdhsa.WantsScratchDescriptor), ".amdhsa_user_sgpr_private_segment_buffer", undefined},
		{a.Has(isa.ArchitectedScratch) && k.Has(amdhsa.WantsFlatScratch), ".amdhsa_user_sgpr_flat_scratch_init", undefined},
		{k.Entry(d.Descriptor)%amdhsa.EntryAlignment != 0, "KERNEL_CODE_ENTRY_BYTE_OFFSET", "so that the code does not start at a multiple of 256; put .p2align 8 before it"},
	} {
		if rule.broken {
			return refusal("its descriptor sets %s, %s", rule.field, rule.why)
		}
	}
	if register, number := k.ReservedBit(a); register != "" {
		return refusal("its descriptor sets bit %d of %s, which is reserved on %v", number, register, a)
	}
	return nil
}
