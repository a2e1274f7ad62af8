package instructions

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// kind is the type of an operand, as in a mnemonic: u16, i24, f32, b64...
type kind struct {
	bits   int
	signed bool
	*format
}

var kindName = regexp.MustCompile(`^(i|u|b|f|bf)(4|8|16|24|32|64|96|128|256|512)$`)

func kindNamed(name string) kind {
	if f := formats[name]; f != nil {
		return kind{bits: f.bits, format: f}
	}
	bits, _ := strconv.Atoi(name[1:])
	return kind{bits: bits, signed: name[0] == 'i'}
}

// splitName parts a mnemonic, less its prefix, into an operation and the types at its end.
func splitName(name string) (operation string, kinds []kind) {
	words := strings.Split(name, "_")
	for len(words) > 1 && kindName.MatchString(words[len(words)-1]) {
		kinds = append([]kind{kindNamed(words[len(words)-1])}, kinds...)
		words = words[:len(words)-1]
	}
	return strings.Join(words, "_"), kinds
}

func (k kind) integer(raw uint64) int64 {
	if k.signed {
		return signExtend(raw, k.bits)
	}
	return int64(raw & ones(k.bits))
}

func (k kind) limits() (low, high int64) {
	if k.signed {
		return -1 << (k.bits - 1), int64(ones(k.bits - 1))
	}
	return 0, int64(ones(k.bits))
}

func (k kind) saturate(n int64) int64 {
	low, high := k.limits()
	return min(max(n, low), high)
}

// truncate converts as the hardware does: toward zero, saturating, and NaN to zero.
func (k kind) truncate(x float64) int64 {
	if x != x {
		return 0
	}
	return k.saturate(int64(min(max(x, -1e18), 1e18)))
}

// selections gives the first bit and the width of each SDWA selection.
var selections = [...][2]int{{0, 32}, {0, 8}, {8, 8}, {16, 8}, {24, 8}, {0, 16}, {16, 16}}

// source reads an operand as a type, with its modifiers.
func (w *wave) source(o isa.Operand, k kind, lane int) (raw uint64) {
	constant := o.Kind >= isa.InlineInt
	skipIf(o.High && (constant || k.bits != 16) || o.Sel != isa.Whole && constant || o.Sext && (o.Sel == isa.Whole || k.format != nil))
	switch {
	case o.Kind == isa.InlineFloat:
		f := k.format
		if f == nil {
			f = map[int]*format{24: f32, 32: f32, 64: f64}[k.bits]
		}
		skipIf(f == nil || f == bf16)
		raw = f.encode(math.Float64frombits(o.Value))
	case o.Kind == isa.Literal && k.bits == 64:
		skipIf(k.format == nil && o.Value>>31 != 0)
		raw = o.Value << (32 * bit(k.format != nil))
	default:
		raw = w.get(o, lane)
	}
	if at, width := selections[o.Sel][0], selections[o.Sel][1]; o.Sel != isa.Whole {
		if raw = raw >> at & ones(width); o.Sext {
			raw = uint64(signExtend(raw, width))
		}
	}
	if o.High {
		raw >>= 16
	}
	sign := uint64(1) << (k.bits - 1)
	return (raw&^(sign*bit(o.Abs)) ^ sign*bit(o.Neg)) & ones(k.bits)
}

// keepsUpperHalf lists the 16-bit results that leave bits 31:16 alone on gfx9. Later, all do.
var keepsUpperHalf = regexp.MustCompile(`^v_(ma[cd]|madak|madmk|fma|div_fixup|m..3)_[fiu]16$|^v_(add|sub)_i16$|^v_ashr_pk|^v_bitop3`)

// result writes a lane's result, as SDWA and op_sel direct.
func (w *wave) result(in *isa.Inst, k kind, lane int, raw uint64) {
	d := in.Dst
	raw &= ones(k.bits)
	old := w.get(d, lane)
	switch at, width := selections[d.Sel][0], selections[d.Sel][1]; {
	case in.SDWA && d.Sel != isa.Whole:
		skipIf(k.format != nil && k.bits != width)
		switch in.DstUnused {
		case isa.UnusedPad:
			old = 0
		case isa.UnusedSext:
			skipIf(k.format != nil)
			old = uint64(signExtend(raw, width)) << at
		}
		raw = insert(old, at, width, raw)
	case in.SDWA:
		if k.bits == 16 && (k.signed || w.generation() > 9 || keepsUpperHalf.MatchString(in.Name)) { // the manual is silent on the upper half
			w.undefined |= 1 << lane
		}
	case k.bits == 16 && d.Kind != isa.VGPR:
	case k.bits == 16 && (d.High || w.generation() > 9 || keepsUpperHalf.MatchString(in.Name)):
		raw = insert(old, 16*int(bit(d.High)), 16, raw)
	default:
		skipIf(d.High)
	}
	w.set(d, lane, raw)
}

// dppSource says which lane's first source a lane reads. If it reads none, it
// gets zero (from is -1), or is not written at all.
func (w *wave) dppSource(d isa.DPP, lane int) (from int, written bool) {
	row, n, ctrl := lane&^15, int(d.Ctrl&15), d.Ctrl
	from = -1
	within := func(i, low, high int) {
		if i >= low && i < high {
			from = i
		}
	}
	switch {
	case d.Kind == isa.NoDPP:
		return lane, true
	case d.Kind == isa.DPP8:
		if from = lane&^7 | int(ctrl>>(lane&7*3)&7); !w.active(from) && !d.FetchInactive {
			from = -1
		}
		return from, true
	case ctrl <= 0xff:
		from = lane&^3 | int(ctrl>>(lane&3*2)&3)
	case ctrl>>4 == 0x10 && n > 0:
		within(lane+n, row, row+16)
	case ctrl>>4 == 0x11 && n > 0:
		within(lane-n, row, row+16)
	case ctrl>>4 == 0x12 && n > 0:
		from = row | (lane-n)&15
	case ctrl>>4 == 0x13 && n%4 == 0 && w.generation() == 9:
		within([]int{lane + 1, (lane + 1) & 63, lane - 1, (lane - 1) & 63}[n/4], 0, 64)
	case ctrl == 0x140:
		from = lane ^ 15
	case ctrl == 0x141:
		from = lane ^ 7
	case (ctrl == 0x142 || ctrl == 0x143) && w.generation() == 9:
		if from = []int{row - 1, 31}[n-2]; from < 0 || from >= row { // as in rocWMMA's reference, which is checked on cards
			from = lane
		}
	case ctrl>>4 == 0x15 && w.Arch >= isa.GFX90A:
		from = row | n
	case ctrl>>4 == 0x16 && w.generation() > 9:
		from = lane ^ n
	default:
		skipIf(true)
	}
	if from >= 0 && !w.active(from) && !d.FetchInactive {
		from = -1
	}
	return from, d.RowMask>>(lane/16)&1 != 0 && d.BankMask>>(lane/4%4)&1 != 0 && (from >= 0 || d.BoundCtrl)
}

// vector runs a lane-wise instruction. Each lane reads the wave as it was, with
// DPP applied to the first source, and gives its bit of the mask in SDst.
func (w *wave) vector(in *isa.Inst, each func(from *wave, in *isa.Inst, lane int) bool) {
	from := &wave{Target: w.Target, v: append(w.v[:len(w.v):len(w.v)], register{}, register{}), a: append([]register(nil), w.a...),
		s: w.s, vcc: w.vcc, exec: w.exec, m0: w.m0, scc: w.scc}
	moved := *in
	if in.DPP.Kind != isa.NoDPP {
		moved.Src[0].Index = uint16(len(w.v))
	}
	if in.Dst.Kind != isa.VGPR && in.Dst.Kind != isa.AGPR && in.Dst.Kind != isa.None || in.Format <= isa.SOPP {
		each(from, in, 0)
		if w.undefined != 0 {
			w.undefined = math.MaxUint64
		}
		return
	}
	var mask uint64
	from.eachLane(func(lane int) {
		source, written := from.dppSource(in.DPP, lane)
		if !written {
			skipIf(in.SDst.Kind != isa.None && in.Dst.Kind != isa.None) // the carry of such a lane
			return
		}
		if in.DPP.Kind != isa.NoDPP && source >= 0 {
			from.set(moved.Src[0], lane, from.get(in.Src[0], source))
		}
		mask |= bit(each(from, &moved, lane)) << lane
	})
	if in.SDst.Kind != isa.None {
		w.set(in.SDst, 0, mask)
	}
	if strings.HasPrefix(in.Name, "v_cmpx") {
		w.exec = mask
	}
}
