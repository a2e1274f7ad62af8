package ir

// Most addresses are a uniform base plus a scaled 32-bit index. The builder
// notes which 64-bit values have that form, so that an access can use the index
// and the 64-bit arithmetic need never be done.

// linear is base + index<<shift, with the index extended to 64 bits first.
type linear struct {
	base, index *Value
	shift       uint8
	signed      bool
	// high, if set, is the upper half of an index that is a pointer already.
	high *Value
}

// maxShift is the largest scale of an index.
const maxShift = 4

// linearForm finds the form of a varying I64.
func (b *Builder) linearForm(v *Value) (linear, bool) {
	if form, ok := b.linear[v]; ok || v.Uniform {
		return form, ok
	}
	switch x, y := v.Args, v.Op; {
	case y == Pack && x[1].IsConst(0):
		return linear{base: b.Long(0), index: x[0]}, true
	case v.ExtendsSign():
		return linear{base: b.Long(0), index: x[0], signed: true}, true
	case y == MulWideU || y == MulWideS:
		for shift := range uint8(maxShift + 1) {
			if x[1].IsConst(1 << shift) {
				return linear{base: b.Long(0), index: x[0], shift: shift, signed: y == MulWideS}, true
			}
		}
	}
	return linear{}, false
}

func (b *Builder) noteLinear(v *Value, form linear) {
	if b.linear == nil {
		b.linear = map[*Value]linear{}
	}
	b.linear[v] = form
}

// noteSum notes the form of sum, which is x + y.
func (b *Builder) noteSum(sum, x, y *Value) *Value {
	switch form, ok := b.linearForm(x); {
	case ok && y.Uniform:
		form.base = b.Add(form.base, y)
		b.noteLinear(sum, form)
	case y.Op == Const && x.Op == Pack && !x.Args[1].Uniform:
		b.noteLinear(sum, linear{base: y, index: x.Args[0], high: x.Args[1]})
	}
	return sum
}

// noteShift notes the form of shifted, which is x << n.
func (b *Builder) noteShift(shifted, x, n *Value) *Value {
	if form, ok := b.linearForm(x); ok && form.high == nil && n.Op == Const && n.Imm+uint64(form.shift) <= maxShift {
		form.base, form.shift = b.Shl(form.base, n), form.shift+uint8(n.Imm)
		b.noteLinear(shifted, form)
	}
	return shifted
}
