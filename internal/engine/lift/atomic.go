package lift

import (
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// atomic is one read-modify-write operation.
type atomic struct {
	names    string // after "_atomic_"
	shared   string // after "ds_"; "%" stands where "_rtn" goes
	dwords   int
	compares bool  // the second operand is what memory is compared with
	like     ir.Op // see ir.Access
	float    kind  // for an operation on floats
	formulas map[flushing]func() *ir.Formula
}

// flushing says which subnormals a float atomic takes for zeros.
type flushing struct{ inputs, result bool }

// formulaOf makes a formula when it is first needed. The update gets a lifter that has no instruction and no wave.
func formulaOf(k kind, update ternaryFunc) func() *ir.Formula {
	return sync.OnceValue(func() *ir.Formula {
		return ir.NewFormula(k.irType(), func(b *ir.Builder, m, a, c value) value { return update(&lifter{Builder: b}, m, a, c) })
	})
}

// onIntegers completes an atomic from what it makes of memory and its two operands.
func (a atomic) onIntegers(k kind, update ternaryFunc) atomic {
	a.dwords, a.formulas = int(k.irType()), map[flushing]func() *ir.Formula{{}: formulaOf(k, update)}
	return a
}

// onFloats completes an atomic from an update that is told what to flush.
func (a atomic) onFloats(k kind, update func(l *lifter, f flushing, m, a, c value) value) atomic {
	a.float, a.dwords, a.formulas = k, int(k.irType()), map[flushing]func() *ir.Formula{}
	for _, f := range []flushing{{false, false}, {false, true}, {true, false}, {true, true}} {
		a.formulas[f] = formulaOf(k, func(l *lifter, m, a, c value) value { return update(l, f, m, a, c) })
	}
	return a
}

// withOperand is an update that has no use for the second operand.
func withOperand(f binaryFunc) ternaryFunc {
	return func(l *lifter, m, a, _ value) value { return f(l, m, a) }
}

func swapped(_ *lifter, _, a, _ value) value { return a }

func integerAtomics(unsigned, signed kind, old string) (all []atomic) {
	u, i, b := "_"+unsigned.name, "_"+signed.name, "_b"+unsigned.name[1:]
	ternary := func(like ir.Op, names, shared string, update ternaryFunc) {
		all = append(all, atomic{names: names, shared: shared, like: like, compares: like == ir.Select}.onIntegers(unsigned, update))
	}
	binary := func(like ir.Op, names, shared string, update binaryFunc) {
		ternary(like, names, shared, withOperand(update))
	}
	binary(ir.Add, "add"+old+" add"+u, "add%"+u, (*lifter).Add)
	binary(ir.Sub, "sub"+old+" sub"+u, "sub%"+u, (*lifter).Sub)
	binary(ir.MinS, "smin"+old+" min"+i, "min%"+i, of(signed, (*lifter).minimum))
	binary(ir.MaxS, "smax"+old+" max"+i, "max%"+i, of(signed, (*lifter).maximum))
	binary(ir.MinU, "umin"+old+" min"+u, "min%"+u, of(unsigned, (*lifter).minimum))
	binary(ir.MaxU, "umax"+old+" max"+u, "max%"+u, of(unsigned, (*lifter).maximum))
	binary(ir.And, "and"+old+" and"+b, "and%"+b, (*lifter).And)
	binary(ir.Or, "or"+old+" or"+b, "or%"+b, (*lifter).Or)
	binary(ir.Xor, "xor"+old+" xor"+b, "xor%"+b, (*lifter).Xor)
	ternary(ir.Splat, "swap"+old+" swap"+b, "wrxchg%"+b+" storexchg%"+b, swapped)
	ternary(ir.Select, "cmpswap"+old+" cmpswap"+b, "cmpst%"+b+" cmpstore%"+b, func(l *lifter, m, a, c value) value {
		return l.Select(l.Eq(m, c), a, m)
	})

	const other = ir.Const
	binary(other, "", "rsub%"+u, reversed((*lifter).Sub))
	binary(other, "inc"+old+" inc"+u, "inc%"+u, func(l *lifter, m, a value) value {
		return l.Select(l.LeU(a, m), l.Const(m.Type, 0), l.Add(m, l.Const(m.Type, 1)))
	})
	binary(other, "dec"+old+" dec"+u, "dec%"+u, func(l *lifter, m, a value) value {
		return l.minimum(unsigned, l.Sub(m, l.Const(m.Type, 1)), a)
	})
	binary(other, "csub"+old+" csub"+u+" sub_clamp"+u, "sub_clamp%"+u, func(l *lifter, m, a value) value {
		return l.Sub(m, l.minimum(unsigned, m, a))
	})
	binary(other, "cond_sub"+u, "cond_sub%"+u, func(l *lifter, m, a value) value { return l.Select(l.LeU(a, m), l.Sub(m, a), m) })
	ternary(other, "", "mskor%"+b, then((*lifter).AndNot, (*lifter).Or))
	ternary(other, "", "wrap%"+b, func(l *lifter, m, a, c value) value { return l.Select(l.LeU(a, m), l.Sub(m, a), l.Add(m, c)) })
	return all
}

func (l *lifter) flushedIf(flush bool, k kind, v value) value {
	if flush {
		return l.flush(v, k.format)
	}
	return v
}

// atomicSum adds two encoded floats. It rounds to nearest, whatever MODE says.
func (l *lifter) atomicSum(k kind, f flushing, m, a value) value {
	sum := l.FAdd(l.widened(l.flushedIf(f.inputs, k, m), k), l.widened(l.flushedIf(f.inputs, k, a), k))
	switch k {
	case f16:
		sum = l.ToHalf(sum, ir.Nearest)
	case bf16:
		sum = l.narrowed(sum, k)
	}
	return l.flushedIf(f.result, k, sum)
}

func floatAtomics(k kind, old string) []atomic {
	s := "_" + k.name
	// These flush only to compare: the result is one of the two, as it was.
	extreme := func(word string, r ir.Relation) atomic {
		return atomic{
			names: "f" + word + old + " " + word + s + " " + word + "_num" + s, shared: word + "%" + s + " " + word + "_num%" + s,
		}.onFloats(k, func(l *lifter, f flushing, m, a, _ value) value {
			x, y := l.flushedIf(f.inputs, k, m), l.flushedIf(f.inputs, k, a)
			losesTie := l.Xor(l.LtS(x, l.Const(x.Type, 0)), l.Bool(r == ir.Less))
			loses := l.Or(l.FCmp(r, y, x), l.And(l.FCmp(ir.Equal, y, x), losesTie))
			return l.Select(l.Or(loses, l.AndNot(l.IsNaN(x), l.IsNaN(y))), a, m)
		})
	}
	return []atomic{
		extreme("min", ir.Less), extreme("max", ir.Greater),
		atomic{like: ir.FAdd, names: "add" + s, shared: "add%" + s}.onFloats(k, func(l *lifter, f flushing, m, a, _ value) value {
			return l.atomicSum(k, f, m, a)
		}),
		atomic{names: "fcmpswap" + old + " cmpswap" + s, shared: "cmpst%" + s + " cmpstore%" + s, compares: true}.onFloats(k,
			func(l *lifter, f flushing, m, a, c value) value {
				equal := l.FCmp(ir.Equal, l.flushedIf(f.inputs, k, m), l.flushedIf(f.inputs, k, c))
				return l.flushedIf(f.inputs, k, l.Select(equal, a, m))
			}),
	}
}

// atomics is made once, so that every kind of memory shares the formulas.
var atomics = sync.OnceValue(func() []atomic {
	all := append(integerAtomics(u32, i32, ""), integerAtomics(u64, i64, "_x2")...)
	all = append(append(all, floatAtomics(f32, "")...), floatAtomics(f64, "_x2")...)
	for _, k := range []kind{f16, bf16} {
		all = append(all, atomic{names: "pk_add_" + k.name, shared: "pk_add%_" + k.name}.onFloats(k, func(l *lifter, f flushing, m, a, _ value) value {
			return l.halves(l.atomicSum(k, f, m, a), l.atomicSum(k, f, l.Shr(m, l.Int(16)), l.Shr(a, l.Int(16))))
		}))
	}
	return all
})

// flushesIn says whether a float atomic flushes subnormal inputs and results, by the manuals' "Float Memory Atomics".
func (l *lifter) flushesIn(space ir.Space, a *atomic) (inputs, result bool) {
	adds := a.like == ir.FAdd || a.float.bits == 16
	switch {
	case a.float.format == nil, adds && a.float == f64:
		return false, false
	case space == ir.Shared:
		return l.flushesInput(a.float), adds && l.flushesOutput(a.float)
	case !adds:
		return l.arch.Generation() > 9 && l.flushesInput(a.float), false
	}
	// LLVM knows the sums of later targets to keep them.
	return a.float == f32 && l.arch.Has(isa.FlushingAtomics), false
}

// update applies an atomic, and gives the old value.
func (l *lifter) update(at location, a atomic, data []value) []value {
	if at.spread != nil {
		at = at.spread(at.offset, 4*a.dwords)
	}
	l.touch(&at, present(&l.in.Dst), true)
	access, mask := l.access(&at, 4, a.dwords)
	inputs, result := l.flushesIn(at.space, &a)
	access.Update, access.Like = a.formulas[flushing{inputs, result}](), a.like
	if at.space == ir.Global {
		access.Weak = l.weakness(&a)
	}
	old := l.zeroOutOfRange(&at, l.Atomic(access, mask, at.Address, data))
	for i := range old {
		if at.scalar {
			l.everyLane = true
			old[i] = l.ReadLane(old[i], l.Int(0))
		}
	}
	return old
}

// atomic is an atomic instruction.
func (l *lifter) atomic(at location, a atomic, data []value) {
	old := l.update(at, a, data)
	if present(&l.in.Dst) {
		l.block.Polls = l.block.Polls || at.space == ir.Global
		l.write(&l.in.Dst, old...)
	}
}
