package isa

import "strings"

// Space is the memory that an instruction's address is in.
type Space uint8

// The spaces.
const (
	NoSpace      Space = iota
	GlobalSpace        // by a 64-bit address
	FlatSpace          // global memory, LDS or scratch, as each lane's address says
	BufferSpace        // through a buffer descriptor, which may describe scratch
	ImageSpace         // through an image or tensor descriptor
	ScratchSpace       // the lane's or the wave's own
	SharedSpace        // LDS, or GDS if the instruction says so
)

var spaces = rules[Space]{
	{ScratchSpace, "scratch_* s_scratch_*"},
	{BufferSpace, "buffer_* tbuffer_* s_buffer_*"},
	{ImageSpace, "image_* tensor_*"},
	{FlatSpace, "flat_*"},
	{SharedSpace, "ds_*"},
	{GlobalSpace, "*"},
}

// Access is what an instruction does to memory.
type Access uint8

// The kinds of access.
const (
	NoAccess Access = iota
	Load
	Store
	Atomic
	Sample      // it computes its result from an image, as a filter or a ray's intersection does
	GridBarrier // it waits for waves of other groups, and touches no memory
)

var accesses = rules[Access]{
	{GridBarrier, "ds_gws_barrier"},
	{NoAccess, "ds_gws_* ds_nop ds_permute_* ds_bpermute_* ds_swizzle_*"},
	{Load, "*_load *_load_* ds_read*"},
	{Store, "*_store *_store_* ds_write*"},
	{Atomic, "*_atomic_* ds_*"},
	{Sample, "image_*"},
}

// Update is what an atomic computes.
type Update uint8

// The updates. All but FloatAdd, CompareSwap and OtherUpdate are of integers.
const (
	OtherUpdate Update = iota
	Add
	FloatAdd
	Count // it subtracts, steps with a wrap, or moves by the number of active lanes
	MinMax
	And
	Or
	Xor
	Swap
	CompareSwap
)

// These match what follows "_atomic_" or "ds_".
var updates = rules[Update]{
	{CompareSwap, "cmpswap* fcmpswap* cmpst*"},
	{Swap, "swap* *xchg*"},
	{FloatAdd, "add_*f* pk_add_*"},
	{OtherUpdate, "min_*f* max_*f*"},
	{Add, "add add_*"},
	{Count, "sub sub_* cond_sub_* inc inc_* dec dec_* append consume"},
	{MinMax, "min_* max_* [su]min* [su]max*"},
	{And, "and and_*"},
	{Or, "or or_*"},
	{Xor, "xor xor_*"},
}

func (x *Facts) findAccess(f *form) {
	x.Access, x.cache = accesses.of(f.name), cacheControls.of(f.name)
	if x.Access != NoAccess && x.Access != GridBarrier {
		x.Space = spaces.of(f.name)
	}
	if x.Access == Atomic {
		_, operation, named := strings.Cut(f.name, "_atomic_")
		if !named {
			operation = strings.TrimPrefix(f.name, "ds_")
		}
		x.Update = updates.of(operation)
	}
}

// Returns reports whether the instruction is an atomic that gives the value that it found.
func (in *Inst) Returns() bool { return in.Access == Atomic && in.Dst.Kind != None }
