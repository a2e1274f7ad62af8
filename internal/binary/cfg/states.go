package cfg

import (
	"cmp"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// The rules in this file are those of "Manually Inserted Wait States" in AMD's manuals for Vega and CDNA, and of LLVM's GCNHazardRecognizer.
// Where LLVM pads a pair that the manuals exempt, such as a carry that is read at once, the hazard is a cautious one.

const (
	sources = isa.AsSrc0 | isa.AsSrc1 | isa.AsSrc2

	modeRegister   = 1
	statusRegister = 3 // TRAPSTS
)

var waitStateRules = []rule{
	{
		on: isa.WaitStates, first: valuScalar, second: vmem, link: readAs(isa.AnyRole, scalars).or(masks), states: 5,
		arms: func(first, op *Instruction) bool { // the scalar ALU has replaced the value
			return op.class&salu != 0 && meet(first.Writes, isa.AnyRole, op.Writes, isa.AnyRole, scalars).Any()
		},
		cautious: func(first, second *Instruction, armed bool) bool {
			return armed || readAs(isa.AnyRole, scalars).fails(first, second, armed)
		},
		deed: "used %s in a memory instruction too soon after a vector instruction wrote it",
	},
	{
		on: isa.WaitStates, first: valuVector, second: dpp, link: touched, states: 2, cautious: readAs(isa.AnyRole, vgprs).fails,
		deed: "used %s with DPP too soon after it was written",
	},
	{
		on: isa.WaitStates, first: valuExec, second: dpp, link: always, states: 5,
		deed: "used DPP too soon after a vector instruction wrote exec",
	},
	{
		on: isa.WaitStates, first: valuScalar, second: divFMAS, link: readAs(isa.Implied, vcc), states: 4,
		deed: "used %s in a division too soon after a vector instruction wrote it",
	},
	{
		on: isa.WaitStates, first: valuScalar, second: picksLane, link: readAs(isa.AsSrc1, scalars), states: 4,
		deed: "picked a lane by %s too soon after a vector instruction wrote it",
	},
	{
		on: isa.WaitStates, first: valuScalar, second: testsZero, link: testedForZero, states: 5,
		deed: "tested %s for zero too soon after a vector instruction wrote it",
	},
	{
		on: isa.WaitStates, first: wideStore, second: valuVector, link: overwritten(isa.AsData, vectors), states: 2,
		need: func(a isa.Arch, _, _ *Instruction) int { return 1 + one(a.Has(isa.ForwardingStates)) },
		ends: completes,
		deed: "overwrote %s before a wide store had read it",
	},
	{
		on: isa.WaitStates, first: saluM0, second: needsM0, link: readAs(isa.Implied, m0), states: 1,
		cautious: func(_, second *Instruction, _ bool) bool { return second.LDS && second.Space == isa.BufferSpace },
		deed:     "used %s too soon after it was written",
	},
	{
		on: isa.WaitStates, first: setsHardware, second: setsHardware | getsHardware, states: 2,
		link: link(always).only(func(first, second *Instruction) bool { return first.HardwareRegister() == second.HardwareRegister() }),
		deed: "used a hardware register too soon after it was set",
	},
	{
		on: isa.WaitStates, first: skipsVectors, second: getsHardware, states: 2,
		link: link(always).only(func(_, second *Instruction) bool { return second.HardwareRegister() == modeRegister }),
		deed: "read MODE too soon after s_setvskip",
	},
	{
		on: isa.WaitStates, first: setsHardware, second: resumes, states: 1,
		link: link(always).only(func(first, _ *Instruction) bool { return first.HardwareRegister() == statusRegister }),
		deed: "left the trap handler too soon after TRAPSTS was set",
	},

	{
		on: isa.ForwardingStates, first: transcendental, second: valu, states: 1,
		link: readAs(isa.AnyRole, vectors).only(func(_, second *Instruction) bool { return second.class&transcendental == 0 }),
		deed: "used %s too soon after a transcendental instruction wrote it",
	},
	{
		on: isa.ForwardingStates, first: partial, second: valu, link: touched, states: 1,
		deed: "used %s too soon after a part of it was written",
	},
	{
		on: isa.ForwardingStates, first: packed, second: valu, link: touched, states: 1, cautious: allPairs,
		deed: "used %s too soon after a packed instruction wrote it",
	},
	{
		on: isa.ForwardingStates, first: valuScalar, second: valu, link: readAs(isa.AnyRole, scalars), states: 2, cautious: link(readAsConstant).fails,
		deed: "used %s too soon after a vector instruction wrote it",
	},
	{
		on: isa.ForwardingStates, first: valuVector, second: picksLane, link: readAs(isa.AsSrc0, vectors), states: 1,
		deed: "read a lane of %s too soon after it was written",
	},
	{
		on: isa.ForwardingStates, first: valuExec, second: picksLane, link: always, states: 4,
		deed: "picked a lane too soon after a vector instruction wrote exec",
	},

	{
		on: isa.SwapStates, first: valuVector, second: permute, link: readAs(isa.AnyRole, vgprs), states: 2,
		deed: "permuted %s too soon after it was written",
	},
	{
		on: isa.SwapStates, first: valuExec, second: permute, link: always, states: 4,
		deed: "permuted lanes too soon after a vector instruction wrote exec",
	},
}

// completes says that an instruction waits until the first is done, and so has read its operands.
func completes(first, op *Instruction, _ bool) bool { return first.issued.CoveredBy(op.waits) }

func allPairs(_, _ *Instruction, _ bool) bool { return true }

func one(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// masks links a write of EXEC to whatever vector instruction follows.
func masks(first, _ *Instruction) isa.Span { return find(first.Writes, isa.AnyRole, exec) }

// readAsConstant leaves out a lane mask, which takes the path of a carry.
func readAsConstant(first, second *Instruction) isa.Span {
	roles := isa.AnyRole
	if second.class&takesMask != 0 && second.class&divFMAS == 0 {
		roles &^= isa.AsSrc2
	}
	return meet(first.Writes, isa.AnyRole, second.Reads, roles, scalars)
}

func testedForZero(first, second *Instruction) isa.Span {
	for _, o := range second.Src {
		if o.Kind == isa.VCCZ && first.writes(vcc) {
			return vcc
		}
		if o.Kind == isa.EXECZ && first.writes(exec) {
			return exec
		}
	}
	return isa.Span{}
}

// Memory instructions of one kind that follow each other are a clause. With XNACK, a page fault runs a clause again,
// so none of several may overwrite what one of them reads.
var clauseRules = []rule{
	clauseRule(isa.XNACK&isa.WaitStates, vmem), clauseRule(isa.XNACK, smem),
	{
		on: isa.XNACK & isa.WaitStates, xnack: true, first: vmem, second: vmem, states: 1,
		link: link(always).only(func(first, second *Instruction) bool {
			return len(first.Writes) > 0 && (second.Data.Kind != isa.None || second.LDS)
		}),
		cautious: allPairs,
		deed:     "wrote memory in a clause of loads, which XNACK may run again",
	},
	afterStoreRule(func(_, op *Instruction) bool { return len(op.Writes) > 0 }, overwritten(isa.AnyRole, vectors)),
	afterStoreRule(func(first, op *Instruction) bool { return overwritten(isa.AnyRole, vectors)(first, op).Any() }, always),
}

// clauseWindow is how many instructions back LLVM always looks for the rest of a clause.
const clauseWindow = 5

// afterStoreRule is for a clause that begins with a store. LLVM breaks it only if it has two more instructions, either of which overwrites an operand of the store.
func afterStoreRule(via func(first, op *Instruction) bool, l link) rule {
	return rule{
		on: isa.XNACK & isa.WaitStates, xnack: true, first: vmem, second: vmem, via: via, link: l, states: clauseWindow, cautious: allPairs,
		starts: func(s *hazardSearch, op int) bool { return len(s.Ops[op].Writes) == 0 },
		ends:   func(_, op *Instruction, _ bool) bool { return op.class&vmem == 0 },
		deed:   "overwrote an operand of a store in the same clause, which XNACK may run again", cure: "s_nop 0",
	}
}

func clauseRule(on isa.Feature, kind class) rule {
	spoils := overwritten(isa.AnyRole, isa.Span{End: vectors.End})
	return rule{
		on: on, xnack: true, first: kind, second: kind, states: clauseWindow,
		starts: func(s *hazardSearch, op int) bool { return len(s.Ops[op].Writes) > 0 },
		link: func(first, second *Instruction) isa.Span {
			return cmp.Or(spoils(first, second), spoils(first, first), spoils(second, second))
		},
		ends: func(_, op *Instruction, _ bool) bool { return op.class&kind == 0 },
		deed: "overwrote %s in a clause of loads that reads it, which XNACK may run again", cure: "s_nop 0",
	}
}
