package isa

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

// ErrTruncated says that the code ends in the middle of an instruction.
var ErrTruncated = errors.New("the code ends in the middle of an instruction")

// MaxSize is the length in bytes of the longest instruction.
const MaxSize = 20

// Decode reads the instruction at the start of code.
func Decode(target Target, code []byte) (Inst, error) {
	var in Inst
	if err := in.Decode(target, code); err != nil {
		return Inst{}, err
	}
	return in, nil
}

// Decode is the function of that name, for an Inst that the caller has. After an error, that holds nothing of use.
func (in *Inst) Decode(target Target, code []byte) error {
	t, err := target.table()
	if err != nil {
		return err
	}
	if len(code) < 4 {
		return ErrTruncated
	}
	*in = Inst{}
	for i := range min(len(code), MaxSize) / 4 {
		in.words[i] = binary.LittleEndian.Uint32(code[4*i:])
	}
	if err := t.decode(in); err != nil {
		return err
	}
	if in.Size > len(code) {
		return ErrTruncated
	}
	return nil
}

// decode fills an instruction from its words.
func (t *table) decode(in *Inst) error {
	w := &in.words
	for _, e := range t.byPrefix[w[0]>>23] {
		if !w.Matches(&e.Mask, &e.Match) {
			continue
		}
		f := e.forms[e.Opcode.Get(w)]
		if f == nil {
			continue
		}
		if err := t.fill(in, f); err != nil {
			return err
		}
		if e.second != nil {
			y := e.second.forms[e.second.Opcode.Get(w)]
			if y == nil {
				break
			}
			in.Pair = &Inst{words: *w}
			if err := t.fill(in.Pair, y); err != nil {
				return err
			}
			in.Size = max(in.Size, in.Pair.Size)
			in.Pair.Size = in.Size
			in.Pair.trim()
		}
		in.trim()
		return nil
	}
	return fmt.Errorf("%#08x is not an instruction of %v", w[0], t.Arch)
}

// trim forgets the words that belong to the next instruction.
func (in *Inst) trim() { clear(in.words[in.Size/4:]) }

// Bytes returns the machine code of an instruction that came from Decode or Examples.
func (in *Inst) Bytes() []byte { return in.AppendBytes(make([]byte, 0, in.Size)) }

// AppendBytes appends that.
func (in *Inst) AppendBytes(code []byte) []byte {
	for _, word := range in.words[:in.Size/4] {
		code = binary.LittleEndian.AppendUint32(code, word)
	}
	return code
}

// Same reports whether the bytes of another instruction, which may be of another instruction set, mean what this one's do.
func (in *Inst) Same(other *Inst) bool {
	if in.words != other.words || in.Name != other.Name || in.Size != other.Size || (in.Pair == nil) != (other.Pair == nil) {
		return false
	}
	fields := func(x *Inst) any {
		return struct {
			operands [7]Operand
			sources  [5]Operand
			numbers  [3]int32
			bits     [6]uint8
			flags    [6]bool
			dpp      DPP
		}{
			[...]Operand{x.Dst, x.SDst, x.Addr, x.Base, x.SOffset, x.Data, x.Data1}, x.Src, [...]int32{x.Offset, x.Offset1, int32(x.Imm)},
			[...]uint8{x.OpSel, x.OpSelHi, x.NegLo, x.NegHi, x.Omod, x.Cache}, [...]bool{x.Clamp, x.Offen, x.Idxen, x.LDS, x.GDS, x.TFE}, x.DPP,
		}
	}
	return in.arch == other.arch || fields(in) == fields(other) && (in.Pair == nil || in.Pair.Same(other.Pair))
}

func (t *table) fill(in *Inst, f *form) error {
	w := &in.words
	in.form, in.Name, in.Class, in.Format, in.Size, in.LDS = f, f.name, f.class, f.format, f.Size, f.toLDS
	in.arch, in.Facts = t.Arch, *f.facts()
	if !w.Matches(&f.strict, &f.spare) {
		return fmt.Errorf("%s has a modifier set that it does not take on %v", f.mnemonic, t.Arch)
	}
	sources := 0
	for i := range f.slots {
		s := &f.slots[i]
		o, ok := t.operand(f, s, w)
		if !ok {
			return fmt.Errorf("operand %d of %s is not valid on %v", i+1, f.mnemonic, t.Arch)
		}
		switch o.Kind {
		case Literal:
			in.Size = max(in.Size, f.Size+4)
		case Literal64:
			in.Size = f.Size + 8
		}
		if f.format == VOP3P {
			o.Neg, o.Abs = false, false
		}
		switch s.role {
		case roleSrc:
			in.Src[sources] = o
			sources++
		case roleDst:
			in.Dst = o
		case roleSDst:
			in.SDst = o
		case roleImm:
			in.Imm = uint16(o.Value)
		case roleAddr:
			in.Addr = o
		case roleBase:
			in.Base = o
		case roleSOffset:
			in.SOffset = o
		case roleOffset:
			in.Offset = signExtend(uint32(o.Value), s.field.Width())
		case roleData:
			in.Data = o
		case roleData1:
			in.Data1 = o
		case roleSampler:
			in.Image.Sampler = o
		case roleAtomic:
			if in.Data = o; f.returns.Get(w)&1 != 0 {
				if in.Dst = o; in.Update == CompareSwap {
					in.Dst.Dwords = max(o.Dwords/2, 1)
				}
			}
		}
	}
	for i := range f.modifiers {
		m := &f.modifiers[i]
		v := m.field.Get(w)
		if m.required && v == 0 || m.limit != 0 && v >= m.limit {
			return fmt.Errorf("%s of %s cannot be %d", m.name, f.mnemonic, v)
		}
		if m.apply != nil {
			m.apply(in, m.number(v))
		}
	}
	return t.complete(in)
}

// complete fills in what the encoding implies.
func (t *table) complete(in *Inst) error {
	f, w := in.form, &in.words
	mask := uint8(t.Lanes / 32)
	switch f.format {
	case SMEM:
		if f.scalarOffset {
			if _, shown := t.scalarOffset(f, w); !shown {
				in.Offset = 0
			}
		}
	case VOP3, VINTERP:
		if in.SDst.Kind == None || strings.HasPrefix(f.name, "v_cmp") {
			in.OpSel = uint8(f.opSel.Get(w))
			for i := range 3 {
				in.Src[i].High = in.OpSel>>i&1 != 0 && in.Src[i].Kind != None
			}
			in.Dst.High = in.OpSel&8 != 0 && in.Dst.Kind != None
		}
	case VOP3P:
		in.OpSel, in.OpSelHi = uint8(f.opSel.Get(w)), uint8(f.opSelHi.Get(w))
		if f.negLo != nil {
			in.NegLo, in.NegHi = uint8(f.negLo.Get(w)), uint8(f.negHi.Get(w))
		}
	case VOPD:
		if f.name == "v_dual_cndmask_b32" && in.Src[2].Kind == None {
			in.Src[2] = Operand{Kind: VCC, Dwords: mask}
		}
	case MIMG:
		if f.class == Image {
			return t.imageAddress(in)
		}
	}
	if in.SDst.Kind == None && strings.HasPrefix(f.name, "v_cmpx_") {
		in.SDst = Operand{Kind: EXEC, Dwords: mask}
	}
	in.SDWA = f.Suffix == "_sdwa"
	return nil
}

func signExtend(v uint32, width int) int32 { return int32(v<<(32-width)) >> (32 - width) }

// operand reads one operand. Its Kind is None if the other fields leave it out.
func (t *table) operand(f *form, s *slot, w *layout.Words) (o Operand, ok bool) {
	code := s.field.Get(w)
	switch {
	case s.kinds == "n":
		return Operand{Kind: InlineInt, Value: uint64(code)}, true
	case s.name == "literal":
		if code = codeLiteral; s.wide {
			code = codeLiteral64
		}
	case s.field == nil, s.role == roleSDst && s.enable != nil && s.enable.Get(w) == 0:
		code = codeVCC
	case f.Name == "vopd_y" && s.role == roleDst: // of the other parity than X's
		code = codeVector + code | ^w[1]>>24&1
	case s.scalar.Get(w) == 0:
		code = code*s.scale + s.bias
	}
	dwords := t.width(f, s, w)
	if dwords == 0 {
		return Operand{}, true
	}
	if f.scalarOffset && s.role == roleSOffset {
		if code, _ = t.scalarOffset(f, w); code == noRegister {
			return Operand{}, true
		}
	}
	if code >= codeVector {
		o = Operand{Kind: VGPR, Index: uint16(code - codeVector), High: s.high.Get(w) != 0}
		if s.high != nil && f.format <= VOPC { // the half is the top bit of the register number
			o.Index &= 127
		}
		if s.takes('a') || s.acc.Get(w) != 0 {
			o.Kind = AGPR
		}
		ok = s.takes('v') || s.takes('a')
	} else {
		o, ok = t.scalarSource(code)
		switch o.Kind {
		case InlineInt, InlineFloat:
			ok = s.takes('i')
		case Literal:
			if ok = ok && s.takes('k'); ok {
				o.Value = uint64(w[f.Size/4])
			}
		case Literal64:
			if ok = s.takes('k') && s.wide && f.Size == 4; ok {
				o.Value = uint64(w[1]) | uint64(w[2])<<32
			}
		default:
			ok = ok && s.takes('s')
		}
	}
	o.Dwords, o.Neg, o.Abs, o.Sext = dwords, s.neg.Get(w) != 0, s.abs.Get(w) != 0, s.sext.Get(w) != 0
	return o, ok && t.fits(o)
}

const noRegister = ^uint32(0)

// scalarOffset gives the code of the register that a scalar load adds to its
// address, and says whether it adds the offset field too.
func (t *table) scalarOffset(f *form, w *layout.Words) (code uint32, immediate bool) {
	code = w[1] >> 25
	if t.generation >= 10 {
		if code == t.nullCode() {
			code = noRegister
		}
		return code, true
	}
	immediate = w.Bit(17)
	switch {
	case w.Bit(14):
	case immediate:
		code = noRegister
	default:
		code = f.offset.Get(w) & 0x7f
	}
	return code, immediate
}

// matrixFormatBits is the size of an element in each format of the f8f6f4 instructions.
var matrixFormatBits = [8]uint8{8, 8, 6, 6, 4, 8, 8, 8}

// width counts the registers of an operand, which other fields may change. Zero means that it is absent.
func (t *table) width(f *form, s *slot, w *layout.Words) uint8 {
	if f.format < DS {
		if f.format == VOP3P && (s.name == "src0" || s.name == "src1") && strings.HasSuffix(f.name, "f8f6f4") {
			format := f.Field("cbsz").Get(w) | f.Field("matrix_a_fmt").Get(w)
			if s.name == "src1" {
				format = f.Field("blgp").Get(w) | f.Field("matrix_b_fmt").Get(w)
			}
			return s.dwords * matrixFormatBits[format] / 8
		}
		return s.dwords
	}
	saddr := f.saddr.Get(w)
	noBase := saddr == t.offCode()
	noAddress := f.format == SCRATCH && t.Arch == GFX1030 && saddr == 127 // neither register is used
	switch {
	case f.class == Image && f.format == MIMG && s.name == "vdata":
		return t.imageDataWidth(f, w)
	case s.role == roleDst && (f.lds.Get(w) != 0 || s.returned && f.returns.Get(w)&1 == 0),
		s.name == "saddr" && (noBase || noAddress),
		s.optional && s.field.Get(w) == t.nullCode(),
		s.enable != nil && s.enable.Get(w) == 0:
		return 0
	case s.name == "vdata":
		return s.dwords + uint8(f.tfe.Get(w))
	case s.role != roleAddr:
	case f.format == MUBUF || f.format == MTBUF:
		return uint8(f.offen.Get(w) + f.idxen.Get(w))
	case f.format == SCRATCH:
		if s.enable == nil && !noBase {
			return 0
		}
	case f.saddr != nil && noBase:
		return 2
	}
	return s.dwords
}
