package isa

// Feature is something that only some instruction sets have. Its value is the set of those, with a bit for each Arch.
type Feature uint16

// Has reports whether an instruction set has a feature.
func (a Arch) Has(f Feature) bool { return f>>a&1 != 0 }

const (
	gfx900 Feature = 1 << iota
	gfx906
	gfx908
	gfx90a
	gfx942
	gfx950
	gfx1010
	gfx1030
	gfx1100
	gfx1150
	gfx1200
	gfx1250

	gfx94x = gfx942 | gfx950
	gfx9   = gfx900 | gfx906 | gfx908 | gfx90a | gfx94x
	gfx10  = gfx1010 | gfx1030
	gfx11  = gfx1100 | gfx1150
	gfx12  = gfx1200 | gfx1250
)

// What becomes of atomics on fine-grained memory. gfx1150 shares the host's memory, so it has no bus between them.
const (
	CachedFloatAtomics = gfx908 | gfx90a | gfx10 | gfx11 // only the L2 cache does those on floats, so they are dropped
	DroppingBus        = gfx9&^gfx94x | gfx10 | gfx1100  // those that PCIe lacks are dropped
	SplittingBus       = gfx94x | gfx12                  // they become a load and a store
)

// What a target ID may turn on or off.
const (
	SRAMECC = gfx9&^gfx900 | gfx1250
	XNACK   = gfx9 | gfx1010 | gfx1250
)

// Waves and their registers.
const (
	Wave32               = gfx10 | gfx11 | gfx12
	Wave64               = gfx9 | gfx10 | gfx11 | gfx1200
	PairedUnits          = gfx10 | gfx11 | gfx12     // two compute units make a work-group processor
	AllocatedSGPRs       = gfx9                      // a wave has only the SGPRs that its kernel asks for
	SeparateAccumulators = gfx908                    // AGPRs are a file of their own, as large as that of the VGPRs
	UnifiedRegisters     = gfx90a | gfx94x           // AGPRs follow the VGPRs in one file
	AlignedRegisters     = gfx90a | gfx94x | gfx1250 // a range of vector registers starts at an even one
	RegisterBanks        = gfx1250                   // MODE holds the high bits of the numbers of up to 1,024 VGPRs
	IndexingMode         = gfx9                      // MODE can add M0 to the numbers of VGPRs
	SharedVGPRs          = gfx10 | gfx11             // the halves of a wave of 64 may share some VGPRs
	Clusters             = gfx1250                   // groups may be launched in clusters, which have a barrier
	NamedBarriers        = gfx1250                   // some of a group's waves may have a barrier of their own
	Literals64           = gfx1250                   // a literal may have 64 bits
)

// The first state of a wave.
const (
	ArchitectedScratch    = gfx94x | gfx11 | gfx12          // the hardware sets FLAT_SCRATCH; elsewhere the kernel does, from SGPRs
	PreloadsArguments     = gfx90a | gfx94x | gfx1250       // a kernel may ask for arguments in its user SGPRs
	PreloadPrologue       = gfx90a | gfx94x                 // such a kernel begins with code for firmware that does not preload
	UserSGPRs32           = gfx1250                         // there may be 32 user SGPRs; elsewhere, 16
	PackedThreadIDs       = gfx90a | gfx94x | gfx11 | gfx12 // a thread's x, y and z share v0
	GroupIDInTemporaries  = gfx12                           // a group's ID is in TTMP9 and TTMP7, and not in SGPRs
	FirstWaveInGroupInfo  = gfx9 | gfx10 | gfx11            // the SGPR that describes the group marks its first wave
	WaveNumberInGroupInfo = gfx1030 | gfx11                 // that SGPR has the wave's number
)

// Memory.
const (
	ScopeBits      = gfx94x                         // sc0 and sc1 give an access's scope
	ScopeField     = gfx12                          // a field of its own does
	CachePerDie    = gfx94x                         // plain stores stay in a cache that the device's other dies do not see
	SplitCounters  = gfx12                          // scalar loads and samples have wait counters of their own
	GlobalScratch  = gfx1250                        // a flat address of scratch holds its lane, and is not in the private aperture
	SignedOffsets  = gfx1250                        // the vector offset that a global access adds to a scalar base is signed
	LargeBuffers   = gfx1250                        // a buffer descriptor has 45 bits of size and no format, and offsets carry past 32 bits
	Images         = gfx9 | gfx10 | gfx11 | gfx1200 // there are image descriptors
	LDSBanks64     = gfx950                         // LDS has 64 banks; elsewhere, 32
	CrossedLDSRows = gfx90a | gfx942                // a cycle of a 16-byte read of LDS serves four lanes from each of two rows
)

// Arithmetic.
const (
	IEEEMode         = gfx9 | gfx10 | gfx11              // MODE has the bits IEEE and DX10_CLAMP
	FNUZ             = gfx942                            // fp8 and bf8 have one NaN, and no negative zero
	E5M3             = gfx1250                           // clamp turns a conversion's fp8 into the format E5M3
	UnfusedMix       = gfx900                            // v_mad_mix rounds its product
	MixRoundsOnce    = gfx11 | gfx1200                   // v_fma_mixlo and _mixhi do not round to f32 first
	PlainByteAddend  = gfx1200                           // a matrix product of 8-bit floats ignores the modifiers of its addend
	FlushingProducts = gfx90a                            // dot and matrix products of 16-bit floats flush subnormals
	FlushingBF16     = gfx908 | gfx90a                   // matrix products of bf16 do
	FlushingAtomics  = gfx900 | gfx906 | gfx908 | gfx90a // an atomic sum of f32 in global memory flushes its inputs
	NegatingBLGP     = gfx94x                            // the blgp of an f64 matrix product negates its operands
	MaxPrefersFirst  = gfx94x | gfx11 | gfx12            // s_max sets SCC if its sources are equal
	PackedScalars    = gfx1250                           // both halves of a packed f32 source in SGPRs read the first
)

// The speed of the ALUs, as LLVM's scheduling models give it.
const (
	FastMultiplies = gfx90a | gfx94x // a product of 32-bit integers takes one pass, and not four
)

// The groups of hazards that software must avoid. Package cfg has their rules.
const (
	WaitStates        = gfx9                    // the hardware leaves many dependences to be counted out with s_nop
	ForwardingStates  = gfx94x                  // more of them, between vector instructions
	SwapStates        = gfx950                  // and before v_permlane
	DoubleProductBug  = gfx90a                  // a product of doubles hides a dependence of the instructions around it
	ScalarReuseBugs   = gfx1010                 // a register may be overwritten before an earlier instruction has read it
	DenormalModeBug   = gfx10                   // s_denorm_mode may change an atomic that has been issued
	PermuteAfterCmpx  = gfx1010 | gfx11 | gfx12 // v_permlane misses the EXEC of the instruction before it
	TranscendentalUse = gfx1100                 // nothing waits for a transcendental result
	HalfWaveBugs      = gfx11                   // the halves of a wave of 64 may see different values
	WaveProducts      = gfx11 | gfx12           // v_wmma does not wait for its factors
	ScalarReadBug     = gfx1200                 // an SGPR that a vector instruction has read may stay stale
	Coexecution       = gfx1250                 // vector instructions run beside products and transcendentals
)

// LDSAllocUnit is the bytes that the hardware register LDS_ALLOC counts in.
func (a Arch) LDSAllocUnit() int {
	switch {
	case a.Has(gfx1250):
		return 1024
	case a.Has(gfx1200):
		return 512
	}
	return 256
}
