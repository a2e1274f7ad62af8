package instructions

import (
	"math"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// call is one lane of an arithmetic instruction: its sources as bits, as integers and as floats.
type call struct {
	*wave
	in      *isa.Inst
	lane    int
	d, k    kind // of the result, and of the first source
	raw     [3]uint64
	a, b, c int64
	x, y, z float64

	flag     bool // the lane's bit of SDst
	open     bool // the manual does not fix this result
	ulps     uint64
	absolute float64
}

// operation is the meaning of a mnemonic without its types. It has one of the two functions.
type operation struct {
	integer func(c *call) int64
	float   func(c *call) float64
	kinds   string // of the result and each source, where the name does not tell; T is the name's last type
}

var operations = map[string]operation{}

// define adds operations. A name that ends in ":f" is for sources of a floating-point type.
func define(names, kinds string, f any) {
	for name := range strings.FieldsSeq(names) {
		op := operation{kinds: kinds}
		op.integer, _ = f.(func(*call) int64)
		op.float, _ = f.(func(*call) float64)
		operations[name] = op
	}
}

// arithmetic is an operation with its types settled.
type arithmetic struct {
	operation
	kinds       [4]kind
	accumulates bool // the third source is the destination
}

var plainNames = strings.NewReplacer("_nc_", "_", "_num_", "_", "_dx9_zero_", "_legacy_", "v_dual_", "v_", "v_s_", "v_")

func arithmeticFor(mnemonic string) (a arithmetic, ok bool) {
	plain := plainNames.Replace(mnemonic)[2:]
	name, kinds := splitName(strings.TrimPrefix(plain, "pk_"))
	if kinds == nil {
		kinds = []kind{kindNamed("u32")}
	}
	first, last := kinds[0], kinds[len(kinds)-1]
	if first.bits == 16 {
		name = strings.TrimSuffix(name, "_legacy")
	}
	if base, found := map[string]string{"fmac": "fma", "mac": "mad", "fmac_legacy": "fma_legacy", "mac_legacy": "mad_legacy"}[name]; found {
		name, a.accumulates = base, true
	}
	if last.format != nil {
		name += ":f"
	}
	if a.operation, ok = operations[plain]; !ok {
		a.operation, ok = operations[name]
	}
	a.kinds = [4]kind{first, last, last, last}
	for i, word := range strings.Fields(a.operation.kinds) {
		switch word {
		case "T":
			a.kinds[i] = last
		case "D":
			a.kinds[i] = first
		default:
			a.kinds[i] = kindNamed(word)
		}
	}
	return a, ok
}

// apply computes a result from the bits of the sources.
func (a *arithmetic) apply(w *wave, c *call) uint64 {
	c.d, c.k = a.kinds[0], a.kinds[1]
	for i, to := range [...]struct {
		n *int64
		x *float64
	}{{&c.a, &c.x}, {&c.b, &c.y}, {&c.c, &c.z}} {
		k := a.kinds[i+1]
		if *to.n = k.integer(c.raw[i]); k.format != nil {
			*to.x = k.decode(c.raw[i])
		} else {
			*to.x = float64(*to.n)
		}
	}
	defer func() { w.undefined |= bit(c.open) << c.lane }()
	if a.float == nil {
		n := a.integer(c)
		skipIf(c.in.Omod != 0 || c.in.Clamp && !saturating.MatchString(c.in.Name))
		if c.in.Clamp {
			n = c.d.saturate(n)
		}
		return uint64(n)
	}
	x := a.float(c)
	skipIf(c.in.Omod != 0) // which depends on MODE: see the scenarios
	if c.in.Clamp {
		c.open = c.open || x == 0 && math.Signbit(x) || x < 0 && c.d.round(x) == 0
		if x = min(max(x, 0), 1); x != x {
			x = 0
		}
	}
	w.loosen(c.in.Dst, c.d.format, c.ulps, c.absolute)
	return c.d.encode(x)
}

func aluReference(name string) *reference {
	if strings.HasPrefix(name, "v_dual_") {
		return &reference{prepare: prepareDual, run: runDual}
	}
	if strings.Contains(name, "_mix") {
		return &reference{run: runMixed}
	}
	if strings.Contains(name, "_cmp") && name[1] == '_' {
		return &reference{run: runCompare}
	}
	a, ok := arithmeticFor(name)
	switch {
	case !ok || name[0] != 'v' && a.kinds[0].format == nil && a.kinds[1].format == nil:
		return nil
	case strings.HasPrefix(name, "v_pk_"):
		return &reference{run: a.runPacked}
	case name == "v_lshl_add_u64":
		return &reference{prepare: prepareShortShifts, run: a.run}
	}
	return &reference{run: a.run}
}

func (a arithmetic) run(w *wave, in *isa.Inst) {
	w.vector(in, func(from *wave, in *isa.Inst, lane int) bool {
		c := call{wave: from, in: in, lane: lane}
		sources := in.Src
		if a.accumulates {
			skipIf(in.Dst.Sel != isa.Whole || in.Dst.High && w.generation() < 11 || in.Format == isa.VOP3 && in.OpSel&4 != 0)
			sources[2] = in.Dst
		}
		for i := range c.raw {
			if o := sources[i]; i == 2 && usesLaneMask.MatchString(in.Name) {
				c.raw[i] = from.get(o, 0) >> lane & 1
			} else if o.Kind != isa.None {
				c.raw[i] = from.source(o, a.kinds[i+1], lane)
			}
		}
		w.result(in, a.kinds[0], lane, a.apply(w, &c))
		return c.flag
	})
}

// prepareShortShifts keeps each lane's count to those that the manuals define.
func prepareShortShifts(r *rig, w *wave, in *isa.Inst) {
	if count := in.Src[1]; count.Kind == isa.VGPR || count.Kind == isa.SGPR {
		for lane := range w.Lanes {
			w.setDword(count, 0, lane, r.random.Uint32N(5))
		}
	}
}

func prepareDual(r *rig, w *wave, in *isa.Inst) {
	for _, half := range []*isa.Inst{in, in.Pair} {
		if ref := referenceFor(strings.Replace(half.Name, "dual_", "", 1)); ref.prepare != nil {
			ref.prepare(r, w, half)
		}
	}
}

// runDual runs both halves on the wave as it was.
func runDual(w *wave, in *isa.Inst) {
	y := w.clone()
	for half, on := range map[*isa.Inst]*wave{in: w, in.Pair: y} {
		single := *half
		single.Name = strings.Replace(half.Name, "dual_", "", 1)
		referenceFor(single.Name).run(on, &single)
	}
	dx, dy := in.Dst, in.Pair.Dst
	skipIf(dx.Index < dy.Index+uint16(dy.Dwords) && dy.Index < dx.Index+uint16(dx.Dwords))
	copy(w.v[dy.Index:][:dy.Dwords], y.v[dy.Index:])
	w.loose, w.undefined = append(w.loose, y.loose...), w.undefined|y.undefined
}

// half reads the part of a packed source that op_sel or op_sel_hi picks, negated as neg_lo or neg_hi says.
func (w *wave) half(in *isa.Inst, o isa.Operand, i int, k kind, lane, half int) uint64 {
	sel, neg := []uint8{in.OpSel, in.OpSelHi}[half]>>i&1, []uint8{in.NegLo, in.NegHi}[half]>>i&1
	if in.Format != isa.VOP3P {
		skipIf(o.Neg || o.Abs || o.High)
		sel = uint8(half)
	}
	skipIf(o.Kind == isa.InlineInt || o.Kind == isa.InlineFloat || neg != 0 && k.format == nil || k.bits == 32 && o.Kind != isa.VGPR)
	return w.element(o, lane, int(sel), k.bits) ^ uint64(neg)<<(k.bits-1)
}

func (a arithmetic) runPacked(w *wave, in *isa.Inst) {
	skipIf(in.SDWA)
	w.vector(in, func(from *wave, in *isa.Inst, lane int) bool {
		sources := in.Src
		if a.accumulates {
			sources[2] = in.Dst
		}
		for half := range 2 {
			c := call{wave: from, in: in, lane: lane}
			for i := range c.raw {
				if sources[i].Kind != isa.None {
					c.raw[i] = from.half(in, sources[i], i, a.kinds[i+1], lane, half)
				}
			}
			if in.Name == "v_pk_mov_b32" { // each half of the result has a source of its own
				c.raw[0] = from.half(in, in.Src[half], half, a.kinds[1], lane, 0)
			}
			w.setElement(in.Dst, lane, half, a.kinds[0].bits, a.apply(w, &c))
		}
		return false
	})
}

// runMixed is v_fma_mix and v_mad_mix, where op_sel_hi says which sources are 16-bit and neg_hi is abs.
func runMixed(w *wave, in *isa.Inst) {
	narrow := f16
	if strings.HasSuffix(in.Name, "bf16") {
		narrow = bf16
	}
	w.vector(in, func(from *wave, in *isa.Inst, lane int) bool {
		var v [3]float64
		for i, o := range in.Src[:3] {
			skipIf(o.Kind >= isa.InlineInt)
			if v[i] = f32.decode(from.get(o, lane)); in.OpSelHi>>i&1 != 0 {
				v[i] = narrow.decode(from.element(o, lane, int(in.OpSel>>i&1), 16))
			}
			if in.NegHi>>i&1 != 0 {
				v[i] = math.Abs(v[i])
			}
			if in.NegLo>>i&1 != 0 {
				v[i] = -v[i]
			}
		}
		c := call{d: kindNamed("f32"), x: v[0], y: v[1], z: v[2]}
		x := f32.fma(c.x, c.y, c.z)
		if strings.Contains(in.Name, "mix_") || w.Arch < isa.GFX1100 || w.Arch > isa.GFX1200 {
			x = f32.round(x)
		}
		if strings.HasPrefix(in.Name, "v_mad") {
			x = f32.round(unfused(&c))
		}
		if in.Clamp {
			if c.open = c.open || x == 0; x != x {
				x = 0
			}
			x = min(max(x, 0), 1)
		}
		if w.undefined |= bit(c.open) << lane; strings.Contains(in.Name, "mix_") {
			w.set(in.Dst, lane, f32.encode(x))
			w.loosen(in.Dst, f32, 0, 0)
		} else {
			w.setElement(in.Dst, lane, int(bit(strings.Contains(in.Name, "hi"))), 16, narrow.encode(x))
			w.loosen(in.Dst, narrow, 0, 0)
		}
		return false
	})
}

// relations gives each comparison's result for less, equal, greater and unordered, from bit 0 up.
var relations = map[string]int{
	"f": 0, "lt": 1, "eq": 2, "le": 3, "gt": 4, "lg": 5, "ne": 5, "ge": 6, "o": 7, "t": 15,
	"u": 8, "nge": 9, "nlg": 10, "ngt": 11, "nle": 12, "neq": 13, "nlt": 14, "tru": 15,
}

func runCompare(w *wave, in *isa.Inst) {
	words := strings.Split(in.Name, "_")
	k := kindNamed(words[3])
	skipIf(in.Clamp)
	holds := func(from *wave, in *isa.Inst, lane int) bool {
		var a, b uint64
		switch {
		case in.Format == isa.SOPK:
			a, b = from.get(in.Dst, 0), uint64(kind{bits: 16, signed: k.signed}.integer(uint64(in.Imm)))
		case words[2] == "class":
			mask := from.source(in.Src[1], kind{bits: min(k.bits, 32)}, lane)
			return mask>>classOf(k.format, from.source(in.Src[0], k, lane))&1 != 0
		default:
			a, b = from.source(in.Src[0], k, lane), from.source(in.Src[1], k, lane)
		}
		outcome := order(k.integer(a), k.integer(b))
		if k.format != nil {
			outcome = order(k.decode(a), k.decode(b))
		} else if !k.signed {
			outcome = order(a&ones(k.bits), b&ones(k.bits))
		}
		return relations[words[2]]&outcome != 0
	}
	if words[0] == "s" {
		w.scc = holds(w, in, 0)
		return
	}
	w.vector(in, holds)
}

func order[T int64 | uint64 | float64](a, b T) int {
	switch {
	case a < b:
		return 1
	case a == b:
		return 2
	case a > b:
		return 4
	}
	return 8
}

func classOf(f *format, raw uint64) int {
	x := f.decode(raw)
	if x != x {
		return int(bit(!f.signalling(raw)))
	}
	rank := int(bit(x != 0) + bit(math.Abs(x) >= f.smallestNormal()) + bit(math.IsInf(x, 0))) // zero, subnormal, normal, infinite
	if math.Signbit(x) {
		return 5 - rank
	}
	return 6 + rank
}
