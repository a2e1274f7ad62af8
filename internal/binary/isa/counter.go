package isa

import "slices"

// Counter is one of a wave's counts of instructions that have not completed.
type Counter uint8

// The counters, as gfx12 has them. Before that, ScalarCounter is part of SharedCounter, and SampleCounter
// of LoadCounter. On gfx9, StoreCounter is part of LoadCounter too.
const (
	NoCounter Counter = iota
	LoadCounter
	StoreCounter
	SharedCounter
	ScalarCounter
	SampleCounter
	AsyncCounter
	TensorCounter
)

// Name is the counter as an instruction set's assembly has it.
func (c Counter) Name(a Arch) string {
	if a.Has(SplitCounters) {
		return [...]string{"", "loadcnt", "storecnt", "dscnt", "kmcnt", "samplecnt", "asynccnt", "tensorcnt"}[c]
	}
	return [...]string{"", "vmcnt", "vscnt", "lgkmcnt"}[c]
}

// Capacity is the most that the counter holds. A wave stalls rather than exceed it.
func (c Counter) Capacity(a Arch) int {
	if c == SharedCounter && a.Generation() == 9 {
		return 15
	}
	return 63
}

// The counters of vector memory instructions. Inst.Counter moves those that bring data to LoadCounter.
var vectorCounters = rules[Counter]{
	{AsyncCounter, "*_async_*"},
	{TensorCounter, "tensor_*"},
	{SampleCounter, "image_msaa_load"},
	{LoadCounter, "*inv*"},
	{StoreCounter, "*"},
}

func (x *Facts) findCounter(name string) Counter {
	switch {
	case x.Unit == ScalarMemory, x.Is(AsksMessage | readsBarrier):
		return ScalarCounter
	case x.Is(arrivesInLDS) && vectorCounters.of(name) == AsyncCounter:
		return AsyncCounter
	case x.Unit == DataShare:
		return SharedCounter
	case x.Unit == VectorMemory:
		return vectorCounters.of(name)
	}
	return NoCounter
}

// Counter says which counter the instruction raises, and whether it lowers it in its turn.
// A flat instruction raises SharedCounter too.
func (in *Inst) Counter() (c Counter, inOrder bool) {
	split := in.arch.Has(SplitCounters)
	switch c = in.counter; {
	case c == ScalarCounter && !split:
		return SharedCounter, false
	case in.Unit != VectorMemory, c == AsyncCounter, c == TensorCounter:
		return c, c != NoCounter && c != ScalarCounter
	case split && (c == SampleCounter || in.Image.Sampler.Kind != None):
		return SampleCounter, true
	case c == LoadCounter, in.Dst.Kind != None, in.LDS:
		return LoadCounter, true
	}
	return in.arch.counterOfStores(), true
}

// counterOfStores is the counter that a store to global memory raises.
func (a Arch) counterOfStores() Counter {
	if a.Generation() == 9 {
		return LoadCounter
	}
	return StoreCounter
}

// Wait says that a wave goes on only when a counter is no higher than Left.
type Wait struct {
	Counter Counter
	Left    int
}

// waitForm says how a waiting instruction's Imm is read.
type waitForm struct {
	high, low Counter // those whose limits are in bits 13:8 and 5:0
	packed    bool    // each generation has its own layout
	all       bool
	alu       bool // it has a field for each ALUCounter
}

// The waits for exports, ray tracing and address translation are left out.
var waitForms = rules[waitForm]{
	{waitForm{packed: true}, "s_waitcnt"},
	{waitForm{all: true}, "s_wait_idle"},
	{waitForm{alu: true}, "s_waitcnt_depctr s_wait_alu"},
	{waitForm{low: LoadCounter}, "s_waitcnt_vmcnt s_wait_loadcnt"},
	{waitForm{low: StoreCounter}, "s_waitcnt_vscnt s_wait_storecnt"},
	{waitForm{low: SharedCounter}, "s_waitcnt_lgkmcnt s_wait_dscnt"},
	{waitForm{low: ScalarCounter}, "s_wait_kmcnt"},
	{waitForm{low: SampleCounter}, "s_wait_samplecnt"},
	{waitForm{low: AsyncCounter}, "s_wait_asynccnt"},
	{waitForm{low: TensorCounter}, "s_wait_tensorcnt"},
	{waitForm{high: LoadCounter, low: SharedCounter}, "s_wait_loadcnt_dscnt"},
	{waitForm{high: StoreCounter, low: SharedCounter}, "s_wait_storecnt_dscnt"},
}

// Waits lists what the instruction waits for.
func (in *Inst) Waits() []Wait {
	n, w := int(in.Imm), in.waits
	switch generation := in.arch.Generation(); {
	case w.packed && generation == 9:
		return []Wait{{LoadCounter, n&15 | n>>14<<4}, {SharedCounter, n >> 8 & 15}}
	case w.packed && generation == 10:
		return []Wait{{LoadCounter, n&15 | n>>14<<4}, {SharedCounter, n >> 8 & 63}}
	case w.packed && generation == 11:
		return []Wait{{LoadCounter, n >> 10}, {SharedCounter, n >> 4 & 63}}
	case w.packed, w.all: // gfx12 ignores the operand of s_waitcnt
		return []Wait{{LoadCounter, 0}, {StoreCounter, 0}, {SharedCounter, 0}, {ScalarCounter, 0}, {SampleCounter, 0}}
	case w.high != NoCounter:
		return []Wait{{w.high, n >> 8 & 63}, {w.low, n & 63}}
	case w.low != NoCounter:
		return []Wait{{w.low, n & 63}}
	}
	return nil
}

// DrainsStores reports whether the instruction waits for all the wave's stores to global memory.
func (in *Inst) DrainsStores() bool {
	return slices.Contains(in.Waits(), Wait{in.arch.counterOfStores(), 0})
}

// ALUCounter is a count of unfinished work within the ALUs, from gfx10 on. Its value is its bits in the operand of s_wait_alu.
type ALUCounter uint16

// The counters, with their names in assembly.
const (
	ScalarWrites     ALUCounter = 0x0001 // sa_sdst: of SGPRs, by the scalar ALU
	VectorVCCWrites  ALUCounter = 0x0002 // va_vcc
	MemoryReads      ALUCounter = 0x001c // vm_vsrc: of their own operands, by memory instructions
	VectorSGPRWrites ALUCounter = 0x0e00 // va_sdst
	VectorWrites     ALUCounter = 0xf000 // va_vdst: of VGPRs
)

// Drains reports whether the instruction waits until a counter of the ALUs is zero.
func (in *Inst) Drains(c ALUCounter) bool {
	return in.waits.all || in.waits.alu && in.Imm&uint16(c) == 0
}

// WaitStates counts those that the instruction puts between its neighbours: one, or more for s_nop.
func (in *Inst) WaitStates() int {
	if in.Name == "s_nop" {
		return int(in.Imm&15) + 1
	}
	return 1
}
