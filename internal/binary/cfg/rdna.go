package cfg

import (
	"cmp"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// RDNA's hardware waits for most dependences itself. The rules in this file are the exceptions that LLVM works around,
// in GCNHazardRecognizer and AMDGPUWaitSGPRHazards. Few of them are cured by distance.

var rdnaRules = []rule{
	{
		on: isa.PermuteAfterCmpx, first: valuExec, second: permute, link: always, states: 1, counts: nothing,
		ends: func(_, op *Instruction, _ bool) bool { return op.class&valu != 0 && op.Name != "v_nop" },
		deed: "permuted lanes in the first vector instruction after one wrote exec", cure: anyVector,
	},
	{
		on: isa.ScalarReuseBugs, first: memory, second: saluScalar | smem, link: overwrittenOrMasked, states: 1, counts: nothing,
		ends: func(first, op *Instruction, _ bool) bool {
			return op.class&valu != 0 || op.Drains(isa.MemoryReads) || completes(first, op, false) || op.Name == "s_waitcnt" && op.Imm == 0
		},
		deed: "overwrote %s before a memory instruction had read it", cure: "s_wait_alu depctr_vm_vsrc(0)",
	},
	{
		on: isa.ScalarReuseBugs, first: smem, second: valuScalar, link: overwritten(isa.AnyRole, scalars), states: 1, counts: nothing,
		ends: func(first, op *Instruction, _ bool) bool {
			return op.Unit == isa.ScalarALU || completes(first, op, false)
		},
		deed: "overwrote %s before a scalar load had read it", cure: "s_mov_b32 null, 0",
	},
	{
		on: isa.ScalarReuseBugs, first: readsExec | masked | memory, second: valuExec, link: always, states: 1, counts: nothing,
		cautious: func(first, _ *Instruction, _ bool) bool { return first.class&readsExec == 0 },
		ends: func(_, op *Instruction, _ bool) bool {
			return op.class&(valuScalar|picksLane) == valuScalar || op.Drains(isa.ScalarWrites)
		},
		deed: "overwrote exec before an earlier instruction had read it", cure: drainScalars,
	},
	branchRule(lds, vmem), branchRule(vmem, lds),
	{
		on: isa.ScalarReuseBugs, first: longImage, second: vmem, states: 1,
		link: link(always).only(func(_, second *Instruction) bool { return second.Space == isa.BufferSpace && second.Offset&6 != 0 }),
		deed: "used a buffer too soon after an image instruction with scattered addresses",
	},
	{
		on: isa.DenormalModeBug, first: floatAtomic, second: setsDenormals, link: always, states: 3,
		ends: func(_, op *Instruction, _ bool) bool { return op.class&valu != 0 || op.waits != nil },
		deed: "changed the denormal mode too soon after an atomic on floats",
	},

	{
		on: isa.TranscendentalUse, first: transcendental, second: valu, link: readAs(isa.AnyRole, vgprs), states: 6, counts: valu, cure: drainVectors,
		ends: func(_, op *Instruction, armed bool) bool {
			return drainsVectors(op) || armed && op.class&transcendental != 0
		},
		arms: ofClass(transcendental),
		deed: "used %s too soon after a transcendental instruction wrote it",
	},
	{
		on: isa.HalfWaveBugs, wave64: true, first: takesMask, second: valu | salu, states: 1, counts: nothing,
		via:  func(first, op *Instruction) bool { return op.class&salu != 0 && op.writes(maskOf(first)) },
		link: func(first, second *Instruction) isa.Span { return find(second.Reads, isa.AnyRole, maskOf(first)) },
		ends: func(first, op *Instruction, armed bool) bool {
			return op.Drains(isa.ScalarWrites) || !armed && op.class&valu != 0 && (op.reads(plainScalars) || hasLiteral(op))
		},
		deed: "used %s after a scalar instruction overwrote it while it was a lane mask", cure: drainScalars,
	},
	{
		on: isa.WaveProducts, first: product, second: product, link: readAsFactor, states: 9, need: betweenWaveProducts, counts: valu,
		deed: "used %s too soon after a matrix instruction wrote it",
	},

	{
		on: isa.ScalarReadBug, first: saluScalar, second: valu | salu, link: readAs(isa.AnyRole, plainScalars), states: 1, counts: nothing,
		starts: func(s *hazardSearch, op int) bool { return s.Ops[op].class&call == 0 && s.writesStale(op) },
		ends: func(first, op *Instruction, _ bool) bool {
			return settlesScalars(op) || op.Drains(isa.ScalarWrites) || op.class&valu != 0 && op.writes(vcc) && first.writes(vcc)
		},
		deed: "used %s before a scalar instruction's write to it had settled", cure: drainScalars,
	},
	staleRule(sgprs, isa.VectorSGPRWrites, "s_wait_alu depctr_va_sdst(0)"),
	staleRule(vcc, isa.VectorVCCWrites, "s_wait_alu depctr_va_vcc(0)"),

	{
		on: isa.Coexecution, first: transcendental, second: valu, states: 1, counts: valu,
		link: readAs(isa.AnyRole, vectors).or(overwritten(isa.AnyRole, vectors)).
			only(func(_, second *Instruction) bool { return second.class&transcendental == 0 }),
		deed: "used %s while a transcendental instruction still had it",
	},
	{
		on: isa.Coexecution, first: product, second: valu, states: 8, counts: valu,
		link: link(func(first, second *Instruction) isa.Span {
			return cmp.Or(touched(first, second), overwritten(sources&^sumRole(first), vectors)(first, second))
		}).only(func(_, second *Instruction) bool { return second.class&(transcendental|product) == 0 }),
		need: func(a isa.Arch, first, _ *Instruction) int { return besideProduct(a, first) },
		deed: "used %s while a matrix instruction still had it",
	},
}

const (
	anyVector    = "a vector instruction other than v_nop"
	drainVectors = "s_wait_alu depctr_va_vdst(0)"
	drainScalars = "s_wait_alu depctr_sa_sdst(0)"
)

// drainsVectors reports whether an instruction is issued only when all earlier writes of VGPRs are done.
func drainsVectors(op *Instruction) bool { return op.class&memory != 0 || op.Drains(isa.VectorWrites) }

// overwrittenOrMasked links a memory instruction to a write of one of its scalar operands, or of the EXEC that masks it.
func overwrittenOrMasked(first, second *Instruction) isa.Span {
	return cmp.Or(meet(first.Reads, isa.AnyRole, second.Writes, isa.AsDst, scalars), find(second.Writes, isa.AsDst, exec))
}

// branchRule is for an access to one kind of memory, a branch, and an access to the other. A flat access is taken to end it.
func branchRule(from, to class) rule {
	counts := func(in *Instruction) bool { return in.Format != isa.FLAT }
	return rule{
		on: isa.ScalarReuseBugs, first: from, second: to, via: ofClass(branch), states: 1, counts: nothing,
		link: link(always).only(func(first, second *Instruction) bool { return counts(first) && counts(second) }),
		ends: func(_, op *Instruction, _ bool) bool { return op.class&memory != 0 || op.DrainsStores() },
		cautious: func(first, second *Instruction, _ bool) bool {
			return first.Access == isa.NoAccess || second.Access == isa.NoAccess
		},
		deed: "went between LDS and other memory across a branch", cure: "s_waitcnt_vscnt null, 0",
	}
}

// maskOf is the registers from which an instruction takes a bit for each lane.
func maskOf(in *Instruction) isa.Span {
	if in.class&divFMAS != 0 {
		return vcc
	}
	return find(in.Reads, isa.AsSrc2, plainScalars)
}

func hasLiteral(in *Instruction) bool {
	return in.Src[0].Kind == isa.Literal || in.Src[1].Kind == isa.Literal || in.Src[2].Kind == isa.Literal
}

func readAsFactor(first, second *Instruction) isa.Span {
	return find(second.Reads, sources&^sumRole(second), first.result())
}

// besideProduct counts the vector instructions that may run while a product does.
func besideProduct(a isa.Arch, in *Instruction) int {
	if !a.Has(isa.Coexecution) || !in.Product.Narrow() {
		return 0
	}
	return in.passes / 2 >> one(in.Product.Sparse)
}

func betweenWaveProducts(a isa.Arch, first, second *Instruction) int {
	return 1 + besideProduct(a, first)*one(second.Product.Narrow())
}

// forwardingRule describes what followForwarding finds.
var forwardingRule = rule{deed: "used %s together with a register that was written under another exec", cure: drainVectors}

// followForwarding finds an instruction that reads two recent results, between which a scalar instruction has written EXEC.
// At most two vector instructions stand between the results, and four after the second.
func (s *hazardSearch) followForwarding() {
	const between, after = 2, 4
	rest := s.Graph.walker()
	for at := range s.Ops {
		first := &s.Ops[at]
		if first.class&valuVector == 0 {
			continue
		}
		s.from(at, func(t trail, middle int) (trail, bool) {
			second := &s.Ops[middle]
			if drainsVectors(second.Instruction) || second.writes(first.result()) {
				return t, false
			}
			if t.armed && second.class&valuVector != 0 {
				rest.from(middle, func(t trail, i int) (trail, bool) {
					op := &s.Ops[i]
					if op.class&valu != 0 && op.reads(first.result()) && op.reads(second.result()) {
						s.found = append(s.found, Hazard{op.PC, first.PC, 1, 0, false, first.result().First, &forwardingRule, s.Target.Arch})
						return t, false
					}
					t.count += one(op.class&valu != 0)
					return t, t.count <= after && !drainsVectors(op.Instruction) && !op.writes(first.result()) && !op.writes(second.result())
				})
			}
			t.armed, t.count = t.armed || second.class&salu != 0 && second.writes(exec), t.count+one(second.class&valu != 0)
			return t, t.count <= between
		})
	}
}
