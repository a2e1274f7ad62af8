package instructions

import (
	"regexp"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// update gives an atomic's new value from the old one and its two operands.
type update func(k kind, old, a, b uint64) uint64

func pick(first bool, a, b uint64) uint64 {
	if first {
		return a
	}
	return b
}

func (k kind) order(a, b uint64) int {
	switch {
	case k.format != nil:
		return order(k.decode(a), k.decode(b))
	case k.signed:
		return order(k.integer(a), k.integer(b))
	}
	return order(a, b)
}

func add(k kind, old, a, _ uint64) uint64 {
	if k.format != nil {
		return k.encode(k.decode(old) + k.decode(a))
	}
	return old + a
}

var updates = map[string]update{
	"add":   add,
	"sub":   func(_ kind, old, a, _ uint64) uint64 { return old - a },
	"rsub":  func(_ kind, old, a, _ uint64) uint64 { return a - old },
	"and":   func(_ kind, old, a, _ uint64) uint64 { return old & a },
	"or":    func(_ kind, old, a, _ uint64) uint64 { return old | a },
	"xor":   func(_ kind, old, a, _ uint64) uint64 { return old ^ a },
	"mskor": func(_ kind, old, a, b uint64) uint64 { return old&^a | b },
	"swap":  func(_ kind, _, a, _ uint64) uint64 { return a },
	"inc":   func(_ kind, old, a, _ uint64) uint64 { return pick(old >= a, 0, old+1) },
	"dec":   func(_ kind, old, a, _ uint64) uint64 { return pick(old == 0 || old > a, a, old-1) },
	"min":   func(k kind, old, a, _ uint64) uint64 { return pick(k.order(a, old) == 1, a, old) },
	"max":   func(k kind, old, a, _ uint64) uint64 { return pick(k.order(a, old) == 4, a, old) },
	"wrap":  func(_ kind, old, a, b uint64) uint64 { return pick(old >= a, old-a, old+b) },
	"csub":  func(_ kind, old, a, _ uint64) uint64 { return old - min(a, old) },

	"cond_sub": func(_ kind, old, a, _ uint64) uint64 { return pick(old >= a, old-a, old) },
	"cmpswap":  func(k kind, old, a, b uint64) uint64 { return pick(k.order(old, b) == 2, a, old) },
	"cmpst":    func(k kind, old, a, b uint64) uint64 { return pick(k.order(old, a) == 2, b, old) },
	"pk_add": func(k kind, old, a, _ uint64) uint64 {
		return add(k, old&0xffff, a&0xffff, 0) | add(k, old>>16, a>>16, 0)<<16
	},
	"condxchg32": func(_ kind, old, a, _ uint64) uint64 {
		written := (a >> 31 & 0x100000001) * 0xffffffff
		return old&^written | a&written&0x7fffffff7fffffff
	},
}

var (
	atomicName  = regexp.MustCompile(`^(?:\w+_atomic|ds)_(\w+)$`)
	atomicWords = strings.NewReplacer("_rtn", "", "_num", "", "_src2", "", "sub_clamp", "csub", "cmpstore", "cmpswap",
		"wrxchg", "swap", "storexchg", "swap", "write_src2", "swap", "ordered_add", "")
)

func atomicReference(mnemonic string) *reference {
	m := atomicName.FindStringSubmatch(mnemonic)
	if m == nil {
		return nil
	}
	name, kinds := splitName(atomicWords.Replace(m[1]))
	if kinds == nil { // gfx9's names: smin_x2, fmax, add
		width, letter := "32", "u"
		if base, wide := strings.CutSuffix(name, "_x2"); wide {
			name, width = base, "64"
		}
		if updates[name] == nil {
			name, letter = name[1:], strings.Replace(name[:1], "s", "i", 1)
		}
		kinds = []kind{kindNamed(letter + width)}
	}
	k, f := kinds[0], updates[name]
	if f == nil {
		return nil
	}
	size := max(k.bits, 32) / 8
	// The src2 forms take their operand from LDS too, offset dwords further on.
	inLDS := strings.Contains(mnemonic, "_src2")
	return &reference{
		prepare: func(r *rig, w *wave, in *isa.Inst) {
			point(r, w, in)
			for _, o := range []isa.Operand{in.Data, in.Data1} {
				if k.format != nil {
					r.smallIntegers(w, o, k.format, 100)
				}
			}
			for lane := range w.Lanes {
				if in.Format == isa.SMEM && lane > 0 {
					break
				}
				at := w.locate(in, lane, size)
				for i := 0; k.format != nil && i < size; i += k.bits / 8 {
					store(at[i:], k.bits/8, k.encode(r.random.NormFloat64()))
					if inLDS {
						store(w.lds[w.get(in.Addr, lane):], size, k.encode(r.random.NormFloat64()))
						store(w.lds[w.get(in.Addr, lane)+4*uint64(in.Offset):], size, k.encode(r.random.NormFloat64()))
					}
				}
				if a, b := operandsOfAtomic(w, in, lane, size); r.random.IntN(2) == 0 && !inLDS { // so that comparisons often succeed
					store(at, size, []uint64{a, b}[r.random.Uint64N(2)*bit(strings.HasPrefix(name, "cmp"))])
				}
			}
		},
		run: func(w *wave, in *isa.Inst) {
			w.eachAccess(in, func(from *wave, lane int) {
				at := from.locate(in, lane, size)
				a, b := operandsOfAtomic(from, in, lane, size)
				if inLDS {
					at = w.lds[from.get(in.Addr, lane):]
					a = load(at[4*in.Offset:], size)
				}
				old := load(at, size)
				store(at, size, f(k, old, a, b))
				w.set(in.Dst, lane, old)
			})
		},
		variants: func(in *isa.Inst, text string) []string {
			if inLDS {
				return []string{text + " offset:4"}
			}
			return addressing(in, text)
		},
	}
}

func operandsOfAtomic(w *wave, in *isa.Inst, lane, size int) (a, b uint64) {
	if b = w.get(in.Data1, lane); int(in.Data.Dwords)*4 > size {
		b = w.element(in.Data, lane, 1, 8*size)
	}
	return w.element(in.Data, lane, 0, 8*size), b
}
