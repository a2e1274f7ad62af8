package cfg

import "github.com/softwave-gpu/softwave/internal/binary/isa"

// The rules in this file are those of CDNA's matrix and dot instructions, from "Dependency Resolution" in AMD's manuals
// and from LLVM's GCNHazardRecognizer. Most count from the first instruction's passes.

const (
	firstMatrixUnit = isa.SeparateAccumulators
	laterMatrixUnit = isa.UnifiedRegisters

	// longestWait is the most wait states that any product needs.
	longestWait = 20
)

var matrixRules = []rule{
	{
		on: firstMatrixUnit, first: valuExec, second: product | accWrite, link: always, states: 4,
		deed: "used the matrix unit too soon after a vector instruction wrote exec",
	},
	{
		on: firstMatrixUnit, first: valuVector, second: product | accWrite, link: readAs(isa.AnyRole, vgprs), states: 2,
		arms: ofClass(product), cautious: unitIsBusy,
		deed: "gave %s to the matrix unit too soon after it was written",
	},
	{
		on: firstMatrixUnit, first: product, second: product | accRead | accWrite, link: touched, states: longestWait, need: afterFirstProduct, replaceable: true,
		deed: "used %s too soon after a matrix instruction wrote it",
	},
	{
		on: firstMatrixUnit, first: accWrite, second: product | accRead, link: readAs(isa.AnyRole, vectors), states: 3,
		need: func(_ isa.Arch, first, second *Instruction) int { return 1 + 2*one(readsFactor(first, second)) },
		deed: "used %s too soon after it was written",
	},
	{
		on: firstMatrixUnit, first: accWrite, second: accWrite, link: touched, states: 3, cautious: allPairs,
		deed: "overwrote %s too soon after it was written",
	},
	{
		on: firstMatrixUnit, first: product, second: accWrite, link: overwritten(isa.AsSrc2, vectors), states: longestWait, ends: readsSameSum,
		need: func(_ isa.Arch, first, _ *Instruction) int { return first.passes - 3 },
		deed: "overwrote %s before a matrix instruction had read it",
	},
	{
		on: firstMatrixUnit, first: accRead, second: memory, link: readAs(isa.AnyRole, vgprs), states: 2,
		deed: "used %s in a memory instruction too soon after it was read from an accumulator",
	},
	{
		on: firstMatrixUnit, first: plainVector, second: memory, link: readAs(isa.AnyRole, vgprs), states: 2, via: ofClass(accRead | accWrite),
		deed: "used %s in a memory instruction too soon after it was written, with a move of an accumulator between",
	},

	{
		on: laterMatrixUnit, first: valuExec, second: product, link: always, states: 4,
		deed: "used the matrix unit too soon after a vector instruction wrote exec",
	},
	{
		on: laterMatrixUnit, first: plainVector, second: product, link: readAs(isa.AnyRole, vectors), states: 2,
		arms: ofClass(product), cautious: unitIsBusy,
		deed: "gave %s to the matrix unit too soon after it was written",
	},
	{
		on: laterMatrixUnit, first: product, second: valu | memory, link: touched, states: longestWait, need: afterProduct, replaceable: true,
		deed: "used %s too soon after a matrix instruction wrote it",
	},
	{
		on: laterMatrixUnit, first: product, second: valu | memory, link: overwritten(isa.AsSrc2, vectors), states: longestWait, ends: readsSameSum,
		need: func(a isa.Arch, first, second *Instruction) int {
			return (first.passes - 1) * one(usesXDL(a, first) && !first.Product.Sparse && second.class&product == 0)
		},
		deed: "overwrote %s before a matrix instruction had read it",
	},
	{
		on: laterMatrixUnit, first: dot, second: valu | memory, link: touched, states: 3, need: afterDot, replaceable: true,
		deed: "used %s too soon after a dot product wrote it",
	},
	{
		on: laterMatrixUnit, first: doubleProduct, second: doubleFMA, link: always, states: 2,
		deed: "multiplied doubles too soon after a matrix product of doubles",
	},
	{
		on: isa.DoubleProductBug, first: valuVector, second: memory, link: readAs(isa.AnyRole, vectors), states: 2, via: ofClass(doubleProduct),
		deed: "used %s in a memory instruction too soon after it was written, with a matrix product of doubles between",
	},
}

func ofClass(c class) func(_, op *Instruction) bool {
	return func(_, op *Instruction) bool { return op.class&c != 0 }
}

// unitIsBusy says that a product stands between. It holds the next one back for at least two wait states, and Tensile counts on that.
func unitIsBusy(_, second *Instruction, armed bool) bool { return armed && second.class&product != 0 }

// readsSameSum says that a later product adds to some of the same registers. The wait states then count from that one.
func readsSameSum(first, op *Instruction, _ bool) bool {
	return op.class&product != 0 && sumOf(op).Meet(sumOf(first)).Any()
}

// sumRole is the role in which a product reads the matrix that it adds to. A sparse one has an index for its third source.
func sumRole(in *Instruction) isa.Role {
	if in.Product != nil && in.Product.Sparse {
		return isa.AsDst
	}
	return isa.AsSrc2 | isa.AsDst
}

// readsFactor reports whether the second instruction reads the first's result as anything but a sum.
func readsFactor(first, second *Instruction) bool {
	return find(second.Reads, ^sumRole(second), first.result()).Any()
}

// sumOf is the registers that a product adds to.
func sumOf(in *Instruction) isa.Span { return find(in.Reads, sumRole(in), vectors) }

// usesXDL reports whether a product runs in the unit for narrow factors. Before gfx942, that unit also takes those of f32.
func usesXDL(a isa.Arch, in *Instruction) bool {
	return in.Product.Narrow() || !a.Has(isa.ForwardingStates) && in.class&doubleProduct == 0
}

func afterFirstProduct(_ isa.Arch, first, second *Instruction) int {
	switch sum := sumOf(second); {
	case second.class&accRead != 0:
		return first.passes + 2
	case second.class&accWrite != 0:
		return first.passes - 1
	case readsFactor(first, second):
		return 4
	case sum != first.result() && sum.Meet(first.result()).Any():
		return 2
	}
	return 0
}

func afterProduct(a isa.Arch, first, second *Instruction) int {
	reads := second.reads(first.result())
	switch {
	case second.class&product != 0 && !reads:
		return 0
	case second.class&product != 0 && !readsFactor(first, second):
		return beforeSum(a, first, second)
	case first.class&doubleProduct == 0:
		return first.passes + 2 + one(usesXDL(a, first)) + slower(a, first)
	case first.Product.M == 4:
		return 6 + 3*one(reads && second.class&memory != 0)
	case !reads:
		return 11
	case second.class&memory != 0:
		return 18
	}
	return first.passes + 3
}

// slower is the one more wait state that gfx950 needs after most products of narrow factors.
func slower(a isa.Arch, first *Instruction) int {
	return one(a == isa.GFX950 && first.Product.Narrow() && first.passes != 2)
}

// beforeSum is the wait states before a product that adds to some of the first's result.
func beforeSum(a isa.Arch, first, second *Instruction) int {
	later := a.Has(isa.ForwardingStates)
	switch double := first.class&doubleProduct != 0; {
	case double && !later && second.class&doubleProduct == 0:
		return 0
	case sumOf(second) == first.result():
		if double && first.Product.M == 4 && first.Name == second.Name {
			return 4
		}
		return 2 * one(later && first.passes == 2)
	case later && usesXDL(a, second) && !usesXDL(a, first):
		return 0
	case double:
		return first.passes + one(first.Product.M == 16)
	case !later:
		return first.passes + one(second.class&doubleProduct != 0)
	case !usesXDL(a, first):
		return first.passes
	case usesXDL(a, second):
		return first.passes + 1 + one(a == isa.GFX950)
	}
	return first.passes + 1 + slower(a, first)
}

// afterDot lets a dot product add to the result of one of its own opcode at once.
func afterDot(_ isa.Arch, first, second *Instruction) int {
	return 3 * one(second.class&product == 0 && (first.Name != second.Name || readsFactor(first, second)))
}
