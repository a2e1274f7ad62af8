package isa

import (
	"slices"
	"strings"
)

// Number is the type of an operand's elements, as far as a mnemonic tells it.
type Number uint8

// The types.
const (
	RawBits     Number = iota // such as b32, or no type at all
	OtherNumber               // an integer, or a float of eight bits or fewer
	Float16
	BFloat16
	Float32
	Float64
)

var numbers = rules[Number]{
	{Float16, "f16"}, {BFloat16, "bf16"}, {Float32, "f32 xf32 bf16f32"}, {Float64, "f64"},
	{OtherNumber, "[iu][0-9]* iu[48] [bf][fp][468] f4 f8f6f4 ubyte?"},
}

const (
	// These have a second source that is an integer.
	scalesByInteger patterns = "v_ldexp_* v_trig_preop_* v_cvt_sr_[bf][f1]* v_cmp*_class_*"
	// These have f32 or f16 for each source, as op_sel_hi says.
	mixes patterns = "v_fma_mix* v_mad_mix*"
)

// Numbers describes the operands of an ALU instruction. A Pair has its own.
type Numbers struct {
	Result  Number
	Sources [3]Number
	// Packed says that both halves of a register hold elements of 16 bits. If not, High says which one does: for each source, and last for the result.
	Packed bool
	High   [4]bool
}

// Numbers works them out from the mnemonic, which names the result's type first and the sources' last. It is slow.
func (in *Inst) Numbers() (n Numbers) {
	var types []Number
	words := strings.Split(in.Single, "_")
	for _, word := range words {
		if t := numbers.of(word); t != RawBits || word == "b32" {
			types = append(types, t)
		}
	}
	if p := in.Product; p != nil {
		types = []Number{numbers.of(p.Sum), numbers.of(p.Factors[0])}
	}
	if len(types) == 0 || in.Unit != VectorALU && in.Unit != ScalarALU {
		return n
	}
	source := types[len(types)-1]
	n.Result, n.Sources = types[0], [3]Number{source, source, source}
	n.Packed = in.Product != nil || in.Is(Dot) || slices.Contains(words, "pk") || slices.Contains(words, "pkrtz")
	for i, o := range []Operand{in.Src[0], in.Src[1], in.Src[2], in.Dst} {
		n.High[i] = o.High || o.Sel == Word1
	}
	switch {
	case words[1] == "cmp" || words[1] == "cmpx":
		n.Result = OtherNumber
	case in.Product != nil && in.Product.Sparse:
		n.Sources[2] = OtherNumber
	case in.Product != nil || in.Is(Dot):
		n.Sources[2] = n.Result
	case mixes.match(in.Name):
		for i := range n.Sources {
			if n.Sources[i], n.High[i] = Float32, in.OpSel>>i&1 != 0; in.OpSelHi>>i&1 != 0 {
				n.Sources[i] = map[bool]Number{false: Float16, true: BFloat16}[source == BFloat16]
			}
		}
		n.High[3] = words[2] == "mixhi"
	}
	if scalesByInteger.match(in.Name) {
		n.Sources[1] = OtherNumber
	}
	return n
}

// Exponent gives the bits that are all set in a NaN or an infinity: for an f64, those of its high word. It is zero for what is no float.
func (n Number) Exponent() uint32 {
	return [...]uint32{Float16: 0x7c00, BFloat16: 0x7f80, Float32: 0x7f800000, Float64: 0x7ff00000}[n]
}
