package instructions

import (
	"math/bits"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// scalarCall is a scalar integer instruction: its sources, and its destination as it was.
type scalarCall struct {
	*wave
	k       kind
	a, b, d int64
}

// nonzero sets SCC from a result.
func (c *scalarCall) nonzero(n int64) int64 {
	c.scc = uint64(n)&ones(c.k.bits) != 0
	return n
}

func (c *scalarCall) counted(n int) int64 {
	c.scc = n != 0
	return int64(n)
}

// overflowing sets SCC if an exact result does not fit: a carry, a borrow or a signed overflow.
func (c *scalarCall) overflowing(n int64) int64 {
	if c.k.bits == 32 {
		c.scc = c.k.saturate(n) != n
	}
	return n
}

func (c *scalarCall) choose(first bool) int64 {
	if c.scc = first; first {
		return c.a
	}
	return c.b
}

func (c *scalarCall) position(n int64) int64 { return n & int64(c.k.bits-1) }
func (c *scalarCall) carry() int64           { return int64(bit(c.scc)) }
func (c *scalarCall) quad(i int) int64       { return int64(bit(c.a>>(4*i)&15 != 0)) }

var bitwise = map[string]func(a, b int64) int64{
	"and": func(a, b int64) int64 { return a & b }, "nand": func(a, b int64) int64 { return ^(a & b) },
	"or": func(a, b int64) int64 { return a | b }, "nor": func(a, b int64) int64 { return ^(a | b) },
	"xor": func(a, b int64) int64 { return a ^ b }, "xnor": func(a, b int64) int64 { return ^(a ^ b) },
	"andn1": func(a, b int64) int64 { return b &^ a }, "andn2": func(a, b int64) int64 { return a &^ b },
	"orn1": func(a, b int64) int64 { return ^a | b }, "orn2": func(a, b int64) int64 { return a | ^b },
}

var scalarOperations = map[string]func(c *scalarCall) int64{
	"mov":       func(c *scalarCall) int64 { return c.a },
	"movk":      func(c *scalarCall) int64 { return c.b },
	"cmov":      func(c *scalarCall) int64 { return []int64{c.d, c.a}[c.carry()] },
	"cmovk":     func(c *scalarCall) int64 { return []int64{c.d, c.b}[c.carry()] },
	"cselect":   func(c *scalarCall) int64 { return c.choose(c.scc) },
	"add":       func(c *scalarCall) int64 { return c.overflowing(c.a + c.b) },
	"addk":      func(c *scalarCall) int64 { return c.overflowing(c.d + c.b) },
	"sub":       func(c *scalarCall) int64 { return c.overflowing(c.a - c.b) },
	"addc":      func(c *scalarCall) int64 { return c.overflowing(c.a + c.b + c.carry()) },
	"subb":      func(c *scalarCall) int64 { return c.overflowing(c.a - c.b - c.carry()) },
	"lshl1_add": func(c *scalarCall) int64 { return c.overflowing(c.a<<1 + c.b) },
	"lshl2_add": func(c *scalarCall) int64 { return c.overflowing(c.a<<2 + c.b) },
	"lshl3_add": func(c *scalarCall) int64 { return c.overflowing(c.a<<3 + c.b) },
	"lshl4_add": func(c *scalarCall) int64 { return c.overflowing(c.a<<4 + c.b) },
	"mul":       func(c *scalarCall) int64 { return c.a * c.b },
	"mulk":      func(c *scalarCall) int64 { return c.d * c.b },
	"mul_hi":    func(c *scalarCall) int64 { return c.a * c.b >> 32 },
	"abs":       func(c *scalarCall) int64 { return c.nonzero(max(c.a, -c.a)) },
	"absdiff":   func(c *scalarCall) int64 { n := int64(int32(c.a - c.b)); return c.nonzero(max(n, -n)) },
	"min":       func(c *scalarCall) int64 { return c.choose(c.a < c.b) },
	"max":       func(c *scalarCall) int64 { skipIf(c.a == c.b); return c.choose(c.a > c.b) }, // the manuals differ on a tie
	"not":       func(c *scalarCall) int64 { return c.nonzero(^c.a) },
	"lshl":      func(c *scalarCall) int64 { return c.nonzero(c.a << c.position(c.b)) },
	"lshr":      func(c *scalarCall) int64 { return c.nonzero(int64(uint64(c.a) >> c.position(c.b))) },
	"ashr":      func(c *scalarCall) int64 { return c.nonzero(c.a >> c.position(c.b)) },
	"bfm":       func(c *scalarCall) int64 { return (1<<c.position(c.a) - 1) << c.position(c.b) },
	"bfe":       func(c *scalarCall) int64 { return c.nonzero(bitField(c.a, c.position(c.b), c.b>>16&127, c.k.signed)) },
	"brev":      func(c *scalarCall) int64 { return int64(bits.Reverse64(uint64(c.a)) >> (64 - c.k.bits)) },
	"bcnt0":     func(c *scalarCall) int64 { return c.counted(c.k.bits - bits.OnesCount64(uint64(c.a))) },
	"bcnt1":     func(c *scalarCall) int64 { return c.counted(bits.OnesCount64(uint64(c.a))) },
	"ff0":       func(c *scalarCall) int64 { return trailingZeros(^c.a, c.k.bits) },
	"ff1":       func(c *scalarCall) int64 { return trailingZeros(c.a, c.k.bits) },
	"flbit":     func(c *scalarCall) int64 { return leadingZeros(c.a^-int64(bit(c.k.signed && c.a < 0)), c.k.bits) },
	"sext":      func(c *scalarCall) int64 { return c.a },
	"bitset0":   func(c *scalarCall) int64 { return c.d &^ (1 << c.position(c.a)) },
	"bitset1":   func(c *scalarCall) int64 { return c.d | 1<<c.position(c.a) },
	"bitcmp0":   func(c *scalarCall) int64 { return c.nonzero(^c.a >> c.position(c.b) & 1) },
	"bitcmp1":   func(c *scalarCall) int64 { return c.nonzero(c.a >> c.position(c.b) & 1) },
	"wqm":       func(c *scalarCall) int64 { return c.nonzero(fields(16, 4, func(i int) int64 { return -c.quad(i) })) },
	"quadmask":  func(c *scalarCall) int64 { return c.nonzero(fields(16, 1, c.quad)) },
	"pack_ll":   func(c *scalarCall) int64 { return c.a&0xffff | c.b<<16 },
	"pack_lh":   func(c *scalarCall) int64 { return c.a&0xffff | c.b&^0xffff },
	"pack_hl":   func(c *scalarCall) int64 { return c.a>>16 | c.b<<16 },
	"pack_hh":   func(c *scalarCall) int64 { return c.a>>16 | c.b&^0xffff },

	"bitreplicate": func(c *scalarCall) int64 { return fields(64, 1, func(i int) int64 { return c.a >> (i / 2) }) },
}

// olderNames gives gfx9's names for the instructions that gfx11 and gfx12 renamed.
var olderNames = strings.NewReplacer("add_co_ci", "addc", "sub_co_ci", "subb", "_co_", "_", "_nc_", "_",
	"_not0", "n1", "_not1", "n2", "ctz", "ff1", "clz", "flbit", "cls", "flbit")

func scalarReference(mnemonic string) *reference {
	rest, ok := strings.CutPrefix(olderNames.Replace(mnemonic), "s_")
	name, kinds := splitName(rest)
	if !ok || kinds == nil || kinds[len(kinds)-1].format != nil {
		return nil
	}
	k := kinds[len(kinds)-1]
	if strings.HasPrefix(name, "pack") {
		k = kinds[0]
	}
	f := scalarOperations[name]
	base, onExec, _ := strings.Cut(name, "_")
	if op := bitwise[base]; op != nil {
		f = func(c *scalarCall) int64 {
			if onExec == "" {
				return c.nonzero(op(c.a, c.b))
			}
			old := int64(c.exec & ones(k.bits))
			now := c.nonzero(op(c.a, old))
			c.exec = insert(c.exec, 0, k.bits, uint64(now)) & c.allLanes()
			return map[string]int64{"saveexec": old, "wrexec": now}[onExec]
		}
	}
	if f == nil {
		return nil
	}
	ref := &reference{run: func(w *wave, in *isa.Inst) {
		read := func(o isa.Operand) int64 {
			as := k
			if o.Dwords == 1 && k.bits == 64 {
				as = kindNamed("u32")
			}
			return as.integer(w.source(o, as, 0))
		}
		c := &scalarCall{w, k, read(in.Src[0]), read(in.Src[1]), read(in.Dst)}
		if in.Format == isa.SOPK {
			c.b = int64(int16(in.Imm))
		}
		w.set(in.Dst, 0, uint64(f(c)))
	}}
	ref.prepare = func(r *rig, w *wave, in *isa.Inst) {
		switch pick := r.random.IntN(6); {
		case in.Src[0].Kind != isa.SGPR:
		case strings.HasSuffix(onExec, "exec") && pick < 4: // so that the new EXEC is often zero
			w.set(in.Src[0], 0, []uint64{0, ^uint64(0), w.exec, ^w.exec}[pick])
		case name == "bfe" && in.Src[1].Kind == isa.SGPR:
			w.set(in.Src[1], 0, r.random.Uint64()&uint64(k.bits-1)*0x10001)
		}
	}
	return ref
}
