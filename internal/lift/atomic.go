package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/ir"
	"github.com/softwave-gpu/softwave/internal/softfloat"
)

// atomic is one read-modify-write operation.
type atomic struct {
	names    string // after "_atomic_"
	shared   string // after "ds_"; "%" stands where "_rtn" goes
	dwords   int
	compares bool  // the second operand is what memory is compared with
	like     ir.Op // see ir.Access
	update   ir.LaneFunc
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

func floatSum(f *softfloat.Format, x, y uint64) uint64 {
	if sum := f.Value(x) + f.Value(y); !math.IsNaN(sum) {
		return f.Round(sum, softfloat.Nearest)
	}
	return f.Propagate(x, y)
}

func floatAtomics(k kind, old string) []atomic {
	f, s, dwords := k.format, "_"+k.name, int(k.bits/32)
	extreme := func(word string, sign float64) atomic {
		return atomic{
			names: "f" + word + old + " " + word + s + " " + word + "_num" + s, shared: word + "%" + s + " " + word + "_num%" + s, dwords: dwords,
			update: func(m, a, _ uint64) uint64 {
				x, y := sign*f.Value(m), sign*f.Value(a)
				return choose(y > x || math.IsNaN(x) && !math.IsNaN(y) || y == x && math.Signbit(x), a, m)
			},
		}
	}
	return []atomic{
		extreme("min", -1), extreme("max", 1),
		{like: ir.FAdd, names: "add" + s, shared: "add%" + s, dwords: dwords, update: func(m, a, _ uint64) uint64 { return floatSum(f, m, a) }},
		{names: "fcmpswap" + old + " cmpswap" + s, shared: "cmpst%" + s + " cmpstore%" + s, dwords: dwords, compares: true,
			update: func(m, a, c uint64) uint64 { return choose(f.Value(m) == f.Value(c), a, m) }},
	}
}

func atomics() []atomic {
	all := append(integerAtomics(b32, ""), integerAtomics(b64, "_x2")...)
	all = append(append(all, floatAtomics(f32, "")...), floatAtomics(f64, "_x2")...)
	for _, k := range []kind{f16, bf16} {
		all = append(all, atomic{names: "pk_add_" + k.name, shared: "pk_add%_" + k.name, dwords: 1, update: func(m, a, _ uint64) uint64 {
			return floatSum(k.format, m&0xffff, a&0xffff) | floatSum(k.format, m>>16, a>>16)<<16
		}})
	}
	return all
}

// update applies an atomic, and gives the old value.
func (l *lifter) update(at location, a atomic, data []value) []value {
	if at.spread != nil {
		at = at.spread(at.offset, 4*a.dwords)
	}
	access, mask := l.access(&at, 4, a.dwords)
	access.Update, access.Like = a.update, a.like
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
