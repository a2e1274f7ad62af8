package ir

import "math/bits"

// Space is a kind of memory.
type Space uint8

// The spaces.
const (
	// Global addresses are 64 bits, and include windows on the other two spaces.
	Global Space = iota
	// Shared belongs to a group of waves. Addresses wrap at 32 bits. Past its
	// end loads give zero and stores do nothing.
	Shared
	// Private belongs to a lane. Addresses wrap at 32 bits.
	Private
)

// The arguments of Load, Store and Atomic. Element i of a lane is at
// Base + (High<<32 | Low) + Offsets[i], but see Access.Shift.
const (
	ArgMask  = iota // uniform I64: the lanes that take part; the others' results are undefined
	ArgBase         // uniform I64
	ArgLimit        // uniform I64: see Access.Limited
	ArgLow          // I32; varying unless the operation is Uniform, or moves private dwords
	ArgHigh         // I32; varying, or the constant zero
	ArgData         // and on: varying I32, one an element; for Atomic, two operands' worth at most
)

// Access describes a Load, a Store or an Atomic.
type Access struct {
	Space   Space
	Size    int     // bytes an element: 1, 2 or 4; loads extend with zeros
	Offsets []int32 // an Atomic has one or two elements, which form one number
	// Low is extended with its sign if Signed, and then shifted left by Shift.
	// Neither is used with High or Limited.
	Signed bool
	Shift  uint8
	// Limited says that an element is skipped, and loads as zero, unless
	// Low + Offsets[i] + Size <= Limit.
	Limited bool
	// Indivisible says that a lane's elements are 2 or 4 dwords of global memory, end to end, which move
	// in one host access. So no thread sees part of another's store.
	Indivisible bool
	// Update gives an Atomic's new value from the old and the two operands.
	Update *Formula
	// Like, if not Const, is the operation that Update does to the old value and
	// the first operand. Splat stands for a swap, and Select for a swap that
	// happens if the old value equals the second operand.
	Like Op
	Weak Weakness
	PC   uint64

	// Pattern, if set, is added to each lane's address. Base is then a RangeCheck
	// that covers all lanes, whether they take part or not, and Low and High are zero.
	Pattern []int32
	// Indexed says that Base is a RangeCheck, and that other checks have shown Low to be within its Room in all lanes.
	// In private memory, Low counts the bytes of the whole wave's, in which the lanes' dwords are interleaved.
	Indexed bool
	// InARow is a hint that most slices of an Indexed load lie end to end.
	InARow bool
}

// Weakness is the kinds of memory in which an Atomic falls short, with a bit for each vm.Grain.
type Weakness struct {
	// Where it is Ignored, it changes nothing and gives 0. Where it is Downgraded, the user is only told.
	Ignored, Downgraded uint8
	Name                string // of the instruction
}

// Grains is all those kinds.
func (w *Weakness) Grains() uint8 { return w.Ignored | w.Downgraded }

// Range is the bytes around the address of a RangeCheck. The block deoptimises
// unless they lie in one piece of plain memory.
type Range struct {
	Space     Space
	Low, High int32
	Write     bool
	// Avoids is the kinds of memory, as in a Weakness, that do not count as plain.
	Avoids uint8
	// Unchecked says that other checks have shown the range to lie within LDS, give or take SharedSlack.
	Unchecked bool
}

// SharedSlack is how many bytes before and after a group's LDS can be read and written, by lanes that do not take part.
const SharedSlack = 2048

// Span is the range of offsets that the elements cover.
func (a *Access) Span() (low, high int32) {
	low, high = a.Offsets[0], a.Offsets[0]
	for _, o := range a.Offsets {
		low, high = min(low, o), max(high, o)
	}
	return low, high + int32(a.Size)
}

// Address is where an access goes. Only Low is required.
type Address struct {
	Base, Low, High *Value
	Limit           *Value
}

// maxShift is the largest scale of an index.
const maxShift = 4

// address gives the operands of an access to base + (high<<32 | low), and sets its Shift and Signed. Most
// addresses are a uniform base plus a scaled 32-bit index, and then the 64-bit arithmetic need never be done.
func (b *Builder) address(a *Access, base, low, high *Value) (_, _, _ *Value) {
	v, shift := b.Pack(low, high), uint64(0)
	for sum := base; !v.Uniform && v.Op.Elementwise() && v.Op != Splat; v = v.Args[0] {
		x, y := v.Args[0], v.Args[len(v.Args)-1]
		scale := uint64(bits.TrailingZeros64(y.Imm))
		switch {
		case v.Op == Add && y.Uniform:
			if sum = b.Add(sum, b.Shl(y, b.Int(uint32(shift)))); shift == 0 && y.Op == Const && x.Op == Pack && !x.Args[1].Uniform && !x.ExtendsSign() {
				return sum, x.Args[0], x.Args[1]
			}
			continue
		case v.Op == Shl && y.Op == Const && shift+y.Imm <= maxShift:
			shift += y.Imm
			continue
		case v.Op == Pack && y.Uniform:
			sum = b.Add(sum, b.Shl(b.Pack(b.Int(0), y), b.Int(uint32(shift))))
		case v.ExtendsSign():
		case (v.Op == MulWideU || v.Op == MulWideS) && y.IsConst(1<<scale) && shift+scale <= maxShift:
			shift += scale
		default:
			return base, low, high
		}
		a.Shift, a.Signed = uint8(shift), v.Op == MulWideS || v.Op == Pack && !y.Uniform
		return sum, x, b.Int(0)
	}
	if high.Uniform {
		return b.Add(base, b.Pack(b.Int(0), high)), low, b.Int(0)
	}
	return base, low, high
}

func (b *Builder) access(op Op, a Access, mask *Value, at Address, data []*Value, results int) []*Value {
	zero := b.Int(0)
	base, limit, low, high := b.Long(0), b.Long(0), at.Low, zero
	if at.Base != nil {
		base = at.Base
	}
	if at.Limit != nil {
		limit, a.Limited = at.Limit, true
	}
	if at.High != nil {
		base, low, high = b.address(&a, base, low, at.High)
	}
	uniform := op == Load && low.Uniform && high.Uniform && a.Space != Private &&
		mask.Op == Const && mask.Imm != 0
	if spill := a.Space == Private && a.Size == 4 && op != Atomic; !uniform && !spill {
		low = b.Splat(low)
	}
	args := []*Value{mask, base, limit, low, high}
	for _, d := range data {
		if a.Size < 4 {
			d = b.narrowed(d, 1<<(8*a.Size)-1)
		}
		args = append(args, b.Splat(d))
	}
	v := b.add(&Value{Op: op, Uniform: uniform, Args: args, Aux: &a})
	return b.results(v, results)
}

// Load reads one value for each of a.Offsets.
func (b *Builder) Load(a Access, mask *Value, at Address) []*Value {
	return b.access(Load, a, mask, at, nil, len(a.Offsets))
}

// Store writes one value for each of a.Offsets. Higher lanes write later.
func (b *Builder) Store(a Access, mask *Value, at Address, data []*Value) {
	b.access(Store, a, mask, at, data, 0)
}

// Atomic updates memory a lane at a time, lowest first, and gives the old values.
func (b *Builder) Atomic(a Access, mask *Value, at Address, data []*Value) []*Value {
	return b.access(Atomic, a, mask, at, data, len(a.Offsets))
}

// Fence orders all earlier accesses before all later ones.
func (b *Builder) Fence() { b.add(&Value{Op: Fence}) }
