// Package amdhsa holds the structures that a runtime and a GPU share in memory: kernel descriptors, AQL
// packets, queues and signals. LLVM's AMDGPUUsage defines the first, and ROCr's hsa.h, hsa_ext_amd.h,
// amd_hsa_queue.h and amd_hsa_signal.h the others.
package amdhsa

import (
	"encoding/binary"
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

var le = binary.LittleEndian

const (
	// DescriptorSize is the size of a kernel descriptor in bytes, and its alignment.
	DescriptorSize = 64
	// EntryAlignment is what the address of a kernel's first instruction is a multiple of.
	EntryAlignment = 256
	// MaxGroupThreads is the most threads that a work-group may have.
	MaxGroupThreads = 1024
)

// Descriptor is a kernel descriptor, which says how a kernel's waves start.
type Descriptor [DescriptorSize]byte

// Field is some bits in one dword of a Descriptor. Its value is the number of the first, plus its width times bit.
type Field uint16

const bit Field = 8 * DescriptorSize

// Where the parts of a descriptor begin.
const (
	entryOffset       = 16 // in bytes; the others are in bits
	rsrc3       Field = 44 * 8
	rsrc1       Field = 48 * 8
	rsrc2       Field = 52 * 8
	properties  Field = 56 * 8
	preload     Field = 58 * 8
)

// The sizes of a kernel's segments, in bytes.
const (
	GroupSize   = 0*8 + 32*bit
	PrivateSize = 4*8 + 32*bit
	KernargSize = 8*8 + 32*bit
)

// The fields of COMPUTE_PGM_RSRC1.
const (
	vgprBlocks        = rsrc1 + 0 + 6*bit
	sgprBlocks        = rsrc1 + 6 + 4*bit
	floatMode         = rsrc1 + 12 + 8*bit // the next four
	RoundMode32       = rsrc1 + 12 + 2*bit
	RoundMode16And64  = rsrc1 + 14 + 2*bit
	DenormMode32      = rsrc1 + 16 + 2*bit
	DenormMode16And64 = rsrc1 + 18 + 2*bit
	Privileged        = rsrc1 + 20 + bit
	DX10Clamp         = rsrc1 + 21 + bit // before gfx12
	RoundRobin        = rsrc1 + 21 + bit // on gfx12
	DebugMode         = rsrc1 + 22 + bit
	IEEEMode          = rsrc1 + 23 + bit // before gfx12
	DebugUser         = rsrc1 + 25 + bit
	FP16Overflow      = rsrc1 + 26 + bit
	ProcessorMode     = rsrc1 + 29 + bit // WGP_MODE: a group may use both compute units of a work-group processor
	MemoryOrdered     = rsrc1 + 30 + bit
	ForwardProgress   = rsrc1 + 31 + bit
)

// The fields of COMPUTE_PGM_RSRC2.
const (
	WantsScratch          = rsrc2 + 0 + bit
	userSGPRCount16       = rsrc2 + 1 + 5*bit
	UserSGPRCount         = rsrc2 + 1 + 6*bit // where there are only 16, the top bit is another field's: see UserSGPRs
	dynamicVGPRs1200      = rsrc2 + 6 + bit
	WantsGroupX           = rsrc2 + 7 + bit
	WantsGroupY           = rsrc2 + 8 + bit
	WantsGroupZ           = rsrc2 + 9 + bit
	WantsGroupInfo        = rsrc2 + 10 + bit
	LastThreadID          = rsrc2 + 11 + 2*bit // 0 for x alone, 1 for y too, and 2 for all three
	AddressWatchException = rsrc2 + 13 + bit
	MemoryException       = rsrc2 + 14 + bit
	firstException        = rsrc2 + 24 + bit
)

// ArithmeticExceptions holds the names that follow .amdhsa_exception_, in the order of their bits.
var ArithmeticExceptions = [...]string{
	"fp_ieee_invalid_op", "fp_denorm_src", "fp_ieee_div_zero", "fp_ieee_overflow", "fp_ieee_underflow", "fp_ieee_inexact", "int_div_zero",
}

// ArithmeticException is the bit that enables one of ArithmeticExceptions.
func ArithmeticException(i int) Field { return firstException + Field(i) }

// The fields of COMPUTE_PGM_RSRC3, which differs most between targets.
const (
	accumOffset      = rsrc3 + 0 + 6*bit  // with isa.UnifiedRegisters
	SplitGroups      = rsrc3 + 16 + bit   // the same
	SharedVGPRCount  = rsrc3 + 0 + 4*bit  // with isa.SharedVGPRs
	PrefetchSize     = rsrc3 + 4 + 8*bit  // from gfx11 on, where the top two bits are the next two fields
	TrapOnStart      = rsrc3 + 10 + bit   // gfx11
	TrapOnEnd        = rsrc3 + 11 + bit   // gfx11
	NamedBarriers    = rsrc3 + 14 + 3*bit // gfx1250
	dynamicVGPRs1250 = rsrc3 + 17 + bit
)

// The fields of KERNEL_CODE_PROPERTIES, and those that ask for arguments in user SGPRs.
const (
	WantsScratchDescriptor = properties + 0 + bit
	WantsPacket            = properties + 1 + bit
	WantsQueue             = properties + 2 + bit
	WantsKernarg           = properties + 3 + bit
	WantsDispatchID        = properties + 4 + bit
	WantsFlatScratch       = properties + 5 + bit
	WantsPrivateSize       = properties + 6 + bit
	Wave32                 = properties + 10 + bit
	DynamicStack           = properties + 11 + bit
	PreloadLength          = preload + 0 + 7*bit // in dwords
	PreloadOffset          = preload + 7 + 9*bit // in dwords
)

// Max is the greatest value that the field holds.
func (f Field) Max() uint32 { return 1<<(f/bit) - 1 }

// Get reads a field.
func (d *Descriptor) Get(f Field) uint32 { return le.Uint32(d[f%bit/32*4:]) >> (f % 32) & f.Max() }

// Has reports whether a field is other than zero.
func (d *Descriptor) Has(f Field) bool { return d.Get(f) != 0 }

// Set sets the bits of a field that are set in v. It clears none, since some fields share their bits.
func (d *Descriptor) Set(f Field, v uint32) {
	word := d[f%bit/32*4:]
	le.PutUint32(word, le.Uint32(word)|v&f.Max()<<(f%32))
}

// Replace gives a field a value, whatever it held.
func (d *Descriptor) Replace(f Field, v uint32) {
	word := d[f%bit/32*4:]
	le.PutUint32(word, le.Uint32(word)&^(f.Max()<<(f%32)))
	d.Set(f, v)
}

// Portable gives the descriptor without the fields that differ between instruction sets: the numbers of registers and the tuning.
func (d *Descriptor) Portable() Descriptor {
	portable := *d
	for _, f := range []Field{vgprBlocks, sgprBlocks, rsrc3 + 32*bit} {
		portable.Replace(f, 0)
	}
	return portable
}

// SetUserSGPRs says how many there are, where that is at most 16.
func (d *Descriptor) SetUserSGPRs(count uint32) { d.Replace(userSGPRCount16, count) }

// Entry is the address of the kernel's code, given that of the descriptor.
func (d *Descriptor) Entry(address uint64) uint64 { return address + le.Uint64(d[entryOffset:]) }

// SetEntry says how far the kernel's code is from the descriptor.
func (d *Descriptor) SetEntry(distance int64) { le.PutUint64(d[entryOffset:], uint64(distance)) }

// DynamicVGPRs reports whether the kernel allocates its VGPRs as it runs.
func (d *Descriptor) DynamicVGPRs(a isa.Arch) bool {
	return a == isa.GFX1200 && d.Has(dynamicVGPRs1200) || a == isa.GFX1250 && d.Has(dynamicVGPRs1250)
}

// ReservedBit finds a bit that is set though it means nothing on an instruction set. The register's name is empty if there is none.
func (d *Descriptor) ReservedBit(a isa.Arch) (register string, number int) {
	registers := [...]struct {
		name  string
		field Field
	}{
		{"COMPUTE_PGM_RSRC1", rsrc1 + 32*bit}, {"COMPUTE_PGM_RSRC2", rsrc2 + 32*bit},
		{"COMPUTE_PGM_RSRC3", rsrc3 + 32*bit}, {"KERNEL_CODE_PROPERTIES", properties + 16*bit},
	}
	for i, mask := range reserved(a) {
		if set := d.Get(registers[i].field) & mask; set != 0 {
			return registers[i].name, bits.TrailingZeros32(set)
		}
	}
	return "", 0
}

// reserved gives the reserved bits of each of the registers that ReservedBit lists.
func reserved(a isa.Arch) [4]uint32 {
	switch {
	case a == isa.GFX1250:
		return [4]uint32{0x10000000, 1 << 31, 0x7fc0100f, 0xf380}
	case a.Generation() == 12:
		return [4]uint32{0x18000000, 1 << 31, 0x7fffd00f, 0xf380}
	case a.Generation() == 11:
		return [4]uint32{0x18000000, 1 << 31, 0x7ffff000, 0xf380}
	case a.Generation() == 10:
		return [4]uint32{0x18000000, 1 << 31, 0xfffffff0, 0xf380}
	case a.Has(isa.UnifiedRegisters):
		return [4]uint32{0xf8000000, 1 << 31, 0xfffeffc0, 0xf780}
	}
	return [4]uint32{0xf8000000, 1 << 31, 0xffffffff, 0xf780}
}
