package engine

import (
	"fmt"
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file refuses the kernel descriptors that softwave cannot honour.
//
// The fields that it neither honours nor refuses cannot change a result. They tune speed (PRIORITY, BULKY,
// WG_RR_EN, FWD_PROGRESS, INST_PREF_SIZE, GLG_EN, TCP_SPLIT, ENABLE_DIDT_THROTTLE, FLAT_SCRATCH_IS_NV, IMAGE_OP,
// and DISABLE_PERF, which the runtime sets in its own kernels for gfx12), allow orders that softwave does not take (MEM_ORDERED), or are replaced by the command processor
// (ENABLE_TRAP_HANDLER, GRANULATED_LDS_SIZE). Named barriers are refused when a wave uses one.

// refusal is the error for a kernel that cannot be started.
func refusal(format string, args ...any) error {
	return &Unsupported{Reason: fmt.Sprintf(format, args...)}
}

// exceptionNames holds the directives for bits 24 to 30 of Resources2.
var exceptionNames = [...]string{
	"fp_ieee_invalid_op", "fp_denorm_src", "fp_ieee_div_zero", "fp_ieee_overflow", "fp_ieee_underflow", "fp_ieee_inexact", "int_div_zero",
}

// reserved gives the bits of Resources1, Resources2, Resources3 and Properties that mean nothing on an instruction set.
func reserved(a isa.Arch) [4]uint32 {
	r := [4]uint32{3 << 27, 1 << 31, ^uint32(0), 0xf380}
	switch g := a.Generation(); {
	case a == isa.GFX1250:
		r[0], r[2] = 1<<28, 0x7fc0100f
	case g == 12:
		r[2] = 0x7fffd00f
	case g == 11:
		r[2] = 0x7ffff000
	case g == 10:
		r[2] = ^uint32(15)
	default:
		if r[0], r[3] = 31<<27, r[3]|wave32; a.Has(isa.UnifiedRegisters) {
			r[2] = ^uint32(1<<16 | 63)
		}
	}
	return r
}

// check refuses a descriptor that asks for what softwave cannot do, or that no manual gives a meaning.
func (k *descriptor) check(d *Dispatch) error {
	a := d.Device.Arch
	g, mostUser := a.Generation(), uint32(16)
	if a == isa.GFX1250 {
		mostUser = 32
	}
	if enabled := k.Resources2 >> 24 & 0x7f; enabled != 0 {
		return refusal("its descriptor sets .amdhsa_exception_%s, and softwave raises no arithmetic exceptions; set it to 0",
			exceptionNames[bits.TrailingZeros32(enabled)])
	}
	const debugger, undefined = "which is for a debugger to set", "which this target does not have"
	for _, rule := range [...]struct {
		broken     bool
		field, why string
	}{
		{k.Resources1>>20&1 != 0, "PRIV", debugger},
		{k.Resources1>>22&1 != 0, "DEBUG_MODE", debugger},
		{k.Resources1>>25&1 != 0, "CDBG_USER", debugger},
		{k.wants(1 << 13), "ENABLE_EXCEPTION_ADDRESS_WATCH", debugger},
		{k.wants(1 << 14), "ENABLE_EXCEPTION_MEMORY", debugger},
		{g == 11 && k.Resources3>>10&1 != 0, "TRAP_ON_START", debugger},
		{g == 11 && k.Resources3>>11&1 != 0, "TRAP_ON_END", debugger},
		{a == isa.GFX1200 && k.wants(1<<6) || a == isa.GFX1250 && k.Resources3>>17&1 != 0, "ENABLE_DYNAMIC_VGPR", "which softwave does not implement"},
		{(g == 10 || g == 11) && k.Resources3&15 != 0, ".amdhsa_shared_vgpr_count", "which softwave does not implement"},
		{a.Has(isa.UnifiedRegisters) && k.Resources3>>16&1 != 0 && d.GroupSize != 0, ".amdhsa_tg_split", "with which a group cannot use LDS; build without -mtgsplit"},
		{k.threadIDs() > 3, ".amdhsa_system_vgpr_workitem_id to 3", "which is undefined"},
		{k.userScalars(a) > mostUser, ".amdhsa_user_sgpr_count", "to more than the hardware can fill"},
		{a.Has(isa.ArchitectedScratch) && k.Properties&wantsScratchDescriptor != 0, ".amdhsa_user_sgpr_private_segment_buffer", undefined},
		{a.Has(isa.ArchitectedScratch) && k.Properties&wantsFlatScratch != 0, ".amdhsa_user_sgpr_flat_scratch_init", undefined},
		{(d.Descriptor+k.EntryOffset)%256 != 0, "KERNEL_CODE_ENTRY_BYTE_OFFSET", "so that the code does not start at a multiple of 256; put .p2align 8 before it"},
	} {
		if rule.broken {
			return refusal("its descriptor sets %s, %s", rule.field, rule.why)
		}
	}
	words := [...]uint32{k.Resources1, k.Resources2, k.Resources3, uint32(k.Properties)}
	for i, mask := range reserved(a) {
		if set := words[i] & mask; set != 0 {
			name := [...]string{"COMPUTE_PGM_RSRC1", "COMPUTE_PGM_RSRC2", "COMPUTE_PGM_RSRC3", "KERNEL_CODE_PROPERTIES"}[i]
			return refusal("its descriptor sets bit %d of %s, which is reserved on %v", bits.TrailingZeros32(set), name, a)
		}
	}
	return nil
}
