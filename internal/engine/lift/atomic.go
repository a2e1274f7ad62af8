package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// atomic is one read-modify-write operation.
type atomic struct {
	names    string // after "_atomic_"
	shared   string // after "ds_"; "%" stands where "_rtn" goes
	dwords   int
	compares bool  // the second operand is what memory is compared with
	like     ir.Op // see ir.Access
	update   ir.LaneFunc
	// An operation on floats has their kind, and gives its update for when subnormal inputs or results are flushed.
	float    kind
	flushing func(inputs, result bool) ir.LaneFunc
}

func choose(c bool, a, b uint64) uint64 {
	if c {
		return a
	}
	return b
}

func integerAtomics(k kind, old string) []atomic {
	n, u, i := k.name[1:], "_u"+k.name[1:], "_i"+k.name[1:]
	b, shift := "_b"+n, 64-k.bits
	less := func(x, y uint64) bool { return int64(x<<shift) < int64(y<<shift) }
	all := []atomic{
		{names: "add" + old + " add" + u, shared: "add%" + u, like: ir.Add, update: func(m, a, _ uint64) uint64 { return m + a }},
		{like: ir.Sub, names: "sub" + old + " sub" + u, shared: "sub%" + u, update: func(m, a, _ uint64) uint64 { return m - a }},
		{shared: "rsub%" + u, update: func(m, a, _ uint64) uint64 { return a - m }},
		{like: ir.Splat, names: "swap" + old + " swap" + b, shared: "wrxchg%" + b + " storexchg%" + b, update: func(_, a, _ uint64) uint64 { return a }},
		{like: ir.Select, names: "cmpswap" + old + " cmpswap" + b, shared: "cmpst%" + b + " cmpstore%" + b, compares: true,
			update: func(m, a, c uint64) uint64 { return choose(m == c, a, m) }},
		{like: ir.MinS, names: "smin" + old + " min" + i, shared: "min%" + i, update: func(m, a, _ uint64) uint64 { return choose(less(a, m), a, m) }},
		{like: ir.MaxS, names: "smax" + old + " max" + i, shared: "max%" + i, update: func(m, a, _ uint64) uint64 { return choose(less(m, a), a, m) }},
		{like: ir.MinU, names: "umin" + old + " min" + u, shared: "min%" + u, update: func(m, a, _ uint64) uint64 { return min(m, a) }},
		{like: ir.MaxU, names: "umax" + old + " max" + u, shared: "max%" + u, update: func(m, a, _ uint64) uint64 { return max(m, a) }},
		{like: ir.And, names: "and" + old + " and" + b, shared: "and%" + b, update: func(m, a, _ uint64) uint64 { return m & a }},
		{like: ir.Or, names: "or" + old + " or" + b, shared: "or%" + b, update: func(m, a, _ uint64) uint64 { return m | a }},
		{like: ir.Xor, names: "xor" + old + " xor" + b, shared: "xor%" + b, update: func(m, a, _ uint64) uint64 { return m ^ a }},
		{names: "inc" + old + " inc" + u, shared: "inc%" + u, update: func(m, a, _ uint64) uint64 { return choose(m >= a, 0, m+1) }},
		{names: "dec" + old + " dec" + u, shared: "dec%" + u, update: func(m, a, _ uint64) uint64 { return choose(m == 0 || m > a, a, m-1) }},
		{names: "csub" + old + " csub" + u + " sub_clamp" + u, shared: "sub_clamp%" + u, update: func(m, a, _ uint64) uint64 { return m - min(m, a) }},
		{names: "cond_sub" + u, shared: "cond_sub%" + u, update: func(m, a, _ uint64) uint64 { return choose(m >= a, m-a, m) }},
		{shared: "mskor%" + b, update: func(m, mask, a uint64) uint64 { return m&^mask | a }},
		{shared: "wrap%" + b, update: func(m, a, c uint64) uint64 { return choose(m >= a, m-a, m+c) }},
	}
	for j := range all {
		all[j].dwords = int(k.bits / 32)
	}
	return all
}

// flushedIf is a float, or the zero of its sign if it is subnormal and that is asked for.
func flushedIf(flush bool, f *softfloat.Format, x uint64) uint64 {
	return choose(flush && x&f.Infinity() == 0, x&f.Sign(), x)
}

func floatSum(f *softfloat.Format, x, y uint64, inputs, result bool) uint64 {
	if sum := f.Value(flushedIf(inputs, f, x)) + f.Value(flushedIf(inputs, f, y)); !math.IsNaN(sum) {
		return flushedIf(result, f, f.Round(sum, softfloat.Nearest))
	}
	return f.Propagate(x, y)
}

// onFloats completes an atomic from an update that is told what to flush.
func (a atomic) onFloats(k kind, update func(m, a, c uint64, inputs, result bool) uint64) atomic {
	a.float, a.dwords = k, int(k.irType())
	a.flushing = func(inputs, result bool) ir.LaneFunc {
		return func(m, a, c uint64) uint64 { return update(m, a, c, inputs, result) }
	}
	a.update = a.flushing(false, false)
	return a
}

func floatAtomics(k kind, old string) []atomic {
	f, s := k.format, "_"+k.name
	// These flush only to compare: the result is one of the two, as it was.
	extreme := func(word string, sign float64) atomic {
		return atomic{
			names: "f" + word + old + " " + word + s + " " + word + "_num" + s, shared: word + "%" + s + " " + word + "_num%" + s,
		}.onFloats(k, func(m, a, _ uint64, inputs, _ bool) uint64 {
			x, y := sign*f.Value(flushedIf(inputs, f, m)), sign*f.Value(flushedIf(inputs, f, a))
			return choose(y > x || math.IsNaN(x) && !math.IsNaN(y) || y == x && math.Signbit(x), a, m)
		})
	}
	return []atomic{
		extreme("min", -1), extreme("max", 1),
		atomic{like: ir.FAdd, names: "add" + s, shared: "add%" + s}.onFloats(k, func(m, a, _ uint64, inputs, result bool) uint64 {
			return floatSum(f, m, a, inputs, result)
		}),
		atomic{names: "fcmpswap" + old + " cmpswap" + s, shared: "cmpst%" + s + " cmpstore%" + s, compares: true}.onFloats(k,
			func(m, a, c uint64, inputs, _ bool) uint64 {
				return flushedIf(inputs, f, choose(f.Value(flushedIf(inputs, f, m)) == f.Value(flushedIf(inputs, f, c)), a, m))
			}),
	}
}

func atomics() []atomic {
	all := append(integerAtomics(b32, ""), integerAtomics(b64, "_x2")...)
	all = append(append(all, floatAtomics(f32, "")...), floatAtomics(f64, "_x2")...)
	for _, k := range []kind{f16, bf16} {
		all = append(all, atomic{names: "pk_add_" + k.name, shared: "pk_add%_" + k.name}.onFloats(k, func(m, a, _ uint64, inputs, result bool) uint64 {
			return floatSum(k.format, m&0xffff, a&0xffff, inputs, result) | floatSum(k.format, m>>16, a>>16, inputs, result)<<16
		}))
	}
	return all
}

// flushesIn says whether a float atomic flushes subnormal inputs and results, by the manuals' "Float Memory Atomics".
func (l *lifter) flushesIn(space ir.Space, a *atomic) (inputs, result bool) {
	adds := a.like == ir.FAdd || a.float.bits == 16
	switch {
	case adds && a.float == f64:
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
	access, mask := l.access(&at, 4, a.dwords)
	access.Update, access.Like = a.update, a.like
	if a.flushing != nil {
		if inputs, result := l.flushesIn(at.space, &a); inputs || result {
			access.Update, access.FlushesInputs, access.FlushesResult = a.flushing(inputs, result), inputs, result
		}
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
		l.fetched(&at, true)
	}
}
