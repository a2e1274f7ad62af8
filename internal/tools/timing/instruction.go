package timing

import (
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// kind is how the simulation treats an instruction. Those up to vectorOp wait for nothing but an ALU.
type kind uint8

const (
	plainOp kind = iota
	scalarOp
	vectorOp
	matrixOp
	waitOp
	barrierOp
	scalarLoad
	sharedOp
	memoryOp
)

// instruction is what the model knows of one, whatever its operands hold.
type instruction struct {
	pc uint64
	// reads and writes have a bit for each vector register, modulo 64.
	reads, writes uint64
	waits         []isa.Wait
	// issue is the cycles until the wave's next instruction, and busy those for which it holds its ALU.
	issue, busy float32
	// work is a rough measure of its time, in issue slots.
	work    uint32
	size    uint8
	kind    kind
	counter isa.Counter
	// setsMask says that a vector instruction writes a scalar register, and usesScalars that an instruction would then wait for that.
	setsMask, usesScalars bool
	flat, bypassesL1      bool
	// polls says that a wave may repeat the access until another wave has done something.
	polls bool
	// takesTicket says that it is an atomic that counts, and gives the count.
	takesTicket bool
}

// speeds is the pace of a card's ALUs, for waves of some size.
type speeds struct {
	*model.Model
	lanes int
	// slot is the cycles between two instructions of a wave, and pass those that a plain vector instruction takes.
	slot, pass float32
}

func speedsOf(m *model.Model, lanes int) speeds {
	if m.Arch.Has(isa.Wave32) {
		return speeds{m, lanes, 1, float32(lanes) / 32}
	}
	return speeds{m, lanes, 4, 4}
}

const (
	slowPasses = 4 // of a transcendental, and on most cards of a product of integers
	sleepUnit  = 64
)

// accessCycles is what a vector access to memory counts in a wave's work. Some of its latency is usually hidden.
func (s speeds) accessCycles() float32 { return float32(s.L2Latency) / 2 }

func (s speeds) describe(in *isa.Inst, pc uint64) instruction {
	out := instruction{pc: pc, size: uint8(in.Size), issue: s.slot, waits: in.Waits(), flat: in.Format == isa.FLAT}
	out.counter, _ = in.Counter()
	extra := float32(0) // cycles that its work counts, besides those of its issue
	switch {
	case in.Unit == isa.VectorALU:
		s.arithmetic(in, &out)
		extra = out.busy - out.issue
	case in.Unit == isa.ScalarMemory:
		out.kind = scalarLoad
	case in.Unit == isa.DataShare:
		out.kind, extra = sharedOp, float32(s.LDSLatency)/4
	case in.Unit == isa.VectorMemory:
		out.kind, out.bypassesL1 = memoryOp, in.Access == isa.Atomic || in.Coherence() == isa.DeviceScope
		out.polls = in.Access == isa.Load && in.Coherent() || in.Update == isa.CompareSwap
		out.takesTicket = in.Returns() && (in.Update == isa.Add || in.Update == isa.Count)
		extra = s.accessCycles()
	case out.waits != nil:
		out.kind = waitOp
	case in.Barrier.Waits() && !in.UsesOtherBarrier():
		out.kind = barrierOp
	case in.Is(isa.Sleeps):
		out.issue += sleepUnit * float32(in.Imm&127)
	case in.Unit == isa.ScalarALU:
		out.kind, out.busy, out.usesScalars = scalarOp, s.slot, true
	default:
		out.issue, out.usesScalars = s.slot*float32(in.WaitStates()), in.Flow == isa.Branch
	}
	out.work = uint32((out.issue + extra) / s.slot)
	return out
}

func (s speeds) arithmetic(in *isa.Inst, out *instruction) {
	reads, writes := in.Uses(s.lanes, 0)
	out.kind, out.reads, out.writes, out.busy = vectorOp, vectorsOf(reads), vectorsOf(writes), s.pass
	for _, use := range writes {
		out.setsMask = out.setsMask || use.First < isa.RegVGPR
	}
	const fullRate = 128 // flops of a compute unit in a cycle, if each lane does a multiply-add in a pass
	switch {
	case in.Product != nil:
		out.kind, out.busy = matrixOp, s.product(in)
		return
	case in.Is(isa.Doubles) && in.Is(isa.Transcendental):
		out.busy *= max(slowPasses, fullRate/float32(s.VectorFlops[2]))
	case in.Is(isa.Doubles):
		out.busy *= max(1, fullRate/float32(s.VectorFlops[2]))
	case in.Is(isa.Transcendental), in.Is(isa.Multiplies) && !s.Arch.Has(isa.FastMultiplies):
		out.busy *= slowPasses
	}
	out.issue = out.busy
}

// product is the cycles for which a matrix instruction holds its unit.
func (s speeds) product(in *isa.Inst) float32 {
	if !s.Arch.Has(isa.WaveProducts) {
		return s.pass * float32(in.Passes())
	}
	// RDNA's rates are those of f16, but for narrower factors: from gfx12 on, 8 bits double them, and the longest forms of 4 bits do so again.
	rate, p := float32(max(s.MatrixFlops[0], 1))/float32(s.SIMDsPerCU), in.Product
	if in.Precision == isa.OtherPrecision && s.Arch.Generation() >= 12 {
		rate *= 2
	}
	depth := p.K
	if p.Sparse {
		rate, depth = 2*rate, depth/2
	}
	if p.Factors[0] == "iu4" && (s.Arch.Generation() < 12 || depth > 16) {
		rate *= 2
	}
	return float32(p.Operations()) / rate
}

func vectorsOf(uses []isa.Use) (set uint64) {
	for _, use := range uses {
		for r := max(use.First, isa.RegVGPR); r < use.End; r++ {
			set |= 1 << (r % 64)
		}
	}
	return set
}
